"""Texts that have been read and compiled once, with their given numbers left open.

That is right only where no choice of the compiler hangs on a number's size. The signs may matter,
so each pattern of them is first read the ordinary way.
"""

from collections import OrderedDict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import sympy
import torch
from torch import nn

from symde.compiler.binding import Binding
from symde.compiler.choice import reusable_program, rival_of
from symde.compiler.program import Program
from symde.errors import ProblemError
from symde.language.nodes import Given, Parameter, find
from symde.problem import parameters
from symde.problem.given import bind
from symde.problem.model import Problem, Table

# So many texts are remembered.
KEPT = 16


class Prepared(NamedTuple):
    """From a template: the problem with parameters, their values, and perhaps its program."""

    problem: Problem
    program: Program | None
    binding: Binding
    open: Problem | None = None


@dataclass
class Template:
    problem: Problem
    coefficients: list[sympy.Expr]
    program: Program | None = None
    # The patterns of signs with which the text has passed all checks.
    vetted: set[tuple[bool, ...]] = field(default_factory=set)

    def signs(self, numbers: parameters.Numbers) -> tuple[bool, ...] | None:
        """None if a coefficient vanishes or has no value, which may change the kind of problem."""
        rule = {Parameter.of(name, ()): value for name, value in numbers.items()}
        values = [own.xreplace(rule) for own in self.coefficients]
        if all(own.is_positive or own.is_negative for own in values):
            return tuple(bool(own.is_positive) for own in values)
        return None


_TEMPLATES: OrderedDict[Hashable, Template | None] = OrderedDict()
_LOCK = Lock()


def known(text: str, given: Mapping[str, Any] | None, edition: int) -> Prepared | None:
    """Without reading the text, if it has been read before."""
    if not _TEMPLATES or not (key := _key(text, given, edition)):
        return None
    template, numbers = _TEMPLATES.get(key), bind(given).numbers
    if not template or template.signs(numbers := _open(numbers)) not in template.vetted:
        return None
    with _LOCK, suppress(KeyError):
        _TEMPLATES.move_to_end(key)
    return _prepared(template, numbers)


def prepared(problem: Problem) -> Prepared:
    """For a problem that has just been read, whose text is then remembered."""
    is_plain = not (problem.measurements or problem.is_long or problem.arrays)
    if is_plain and (key := _key(problem.text, problem.given, problem.edition)):
        template = _TEMPLATES[key] if key in _TEMPLATES else _template(problem)
        with _LOCK:
            _TEMPLATES[key] = template
            _TEMPLATES.move_to_end(key)
            if len(_TEMPLATES) > KEPT:
                _TEMPLATES.popitem(last=False)
        if template and (signs := template.signs(numbers := _open(problem.numbers))) is not None:
            template.vetted.add(signs)
            return _prepared(template, numbers)
    return Prepared(problem, None, Binding())


def _open(numbers: parameters.Numbers) -> dict[str, sympy.Expr]:
    return {name: own for name, own in numbers.items() if own.is_real and own != 0}


def _key(text: str, given: Mapping[str, Any] | None, edition: int) -> Hashable:
    """None if there is nothing to change, or a function that is new each time, as a closure is."""
    try:
        bindings = bind(given)
    except ProblemError:
        return None
    functions, open_ = bindings.functions.items(), _open(bindings.numbers)
    if (
        bindings.solids
        or bindings.arrays
        or not all(isinstance(own, nn.Module | Table) for _, own in functions)
    ):
        return None
    fixed = [(name, None if name in open_ else own) for name, own in bindings.numbers.items()]
    return (text, edition, frozenset(fixed), *functions) if given else None


def _template(problem: Problem) -> Template | None:
    numbers = _open(problem.numbers)
    try:
        open_ = parameters.opened(problem, numbers)
    except ProblemError:
        return None
    if any(parameters.moves(open_)) or parameters.shapes_features(open_) or open_.demands:
        return None
    twin = parameters.closed(open_, numbers)
    if _outline(twin) != _outline(problem):
        return None
    text = parameters.stated(open_)
    # A module of the variables is searched for narrow features, which move as it learns.
    is_searched = any(
        parameters.varying(open_, own) and isinstance(problem.functions[own.name], nn.Module)
        for own in find(text, Given)
    )
    with _binding(numbers).bound():
        program = None if is_searched else reusable_program(open_)
    return Template(open_, [*parameters.coefficients(text)], program)


def _outline(problem: Problem) -> tuple[object, ...]:
    counts = len(problem.equations), len(problem.conditions), problem.normalisation is None
    return problem.variables, problem.unknowns, problem.eigenvalue, problem.notes, counts


def _binding(numbers: parameters.Numbers) -> Binding:
    with torch.inference_mode(False):
        values = torch.tensor([*map(float, numbers.values())], dtype=torch.float64, device="cpu")
        return Binding(dict(zip(numbers, values.unbind(), strict=True)))


def _prepared(template: Template, numbers: parameters.Numbers) -> Prepared:
    problem = parameters.closed(template.problem, numbers)
    if (program := template.program) and program.rival:
        program = replace(program, rival=partial(rival_of, problem))
    return Prepared(problem, program, _binding(numbers), template.problem)
