"""A solve whose values differentiate with respect to the tensors in `given`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy
import torch
from torch import Tensor, nn

from symde.calls.moving import solve_moving
from symde.calls.single import is_default, solve_problem, trained
from symde.calls.templates import Prepared, prepared
from symde.compiler.binding import Binding, Noticed, current
from symde.compiler.callables.live import as_function, interpolant, live_rule
from symde.compiler.choice import default_program, with_twin
from symde.compiler.ends import on_same_ranges
from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Given, Parameter, Value, find
from symde.problem import parameters
from symde.problem.geometry.moving import moving
from symde.problem.model import Problem, Table
from symde.problem.tables import GridTable
from symde.results.solution import Solution
from symde.results.tracked import TrackedSolution
from symde.training.implicit import pushed

# Narrow features are sought in a function after this part of a general change of its tensors.
SHAKE = 0.1
DETACH = "Detach it, or solve under torch.no_grad()."


def solve_given(
    problem: Problem,
    known: Prepared | None,
    given: Mapping[str, Any],
    start: Solution | None,
    modes: int | None,
    options: dict[str, Any],
) -> Any:
    """`given` holds the values as they were passed, and `known` what is left from the last time."""

    def solve(names: list[str]) -> Any:
        if moving(problem.variables):
            return solve_moving(problem, start, not names and modes is None, options)
        if names and (modes is not None or not is_default(options)):
            raise refusal(names[0], "modes gives none" if modes else "a classic network gives none")
        if modes is not None:
            from symde.calls.modes import solve_modes

            return solve_modes(problem, modes, start, options)
        if not is_default(options) or (problem.measurements and not names):
            return solve_problem(problem, start, **options)
        # A table that is being trained is another one each time.
        is_new = any(isinstance(problem.functions.get(name), Table) for name in names)
        ready = known or (Prepared(problem, None, Binding()) if is_new else prepared(problem))
        if names:
            return _tracked(ready, given, names, start, options)
        with replace(current(), numbers=ready.binding.numbers).bound():
            program = ready.program or default_program(ready.problem)
            return Solution(ready.problem, trained(ready.problem, program, start, options))

    return watching(solve, given)


def watching(solve: Callable[[list[str]], Any], given: Mapping[str, Any]) -> Any:
    """Solve for the names that need a gradient. A function may show only in use that it does."""
    names = tracked_names(given)
    while True:
        try:
            with Binding(is_watching=_is_recording(), noticed=frozenset(names), met=set()).bound():
                return solve(names)
        except Noticed as found:
            names += found.args


def _is_recording() -> bool:
    return torch.is_grad_enabled() and not torch.is_inference_mode_enabled()


def tracked_names(given: Mapping[str, Any]) -> list[str]:
    return [name for name, own in given.items() if _is_recording() and needs_gradient(own)]


def needs_gradient(value: Any) -> bool:
    if isinstance(value, nn.Module):
        return any(own.requires_grad for own in value.parameters())
    if isinstance(value, tuple | list):
        return any(map(needs_gradient, value))
    return isinstance(value, Tensor) and value.requires_grad


def _tracked(
    ready: Prepared,
    given: Mapping[str, Any],
    names: list[str],
    start: Solution | None,
    options: dict[str, Any],
) -> Solution:
    problem, program, binding, open_ = ready
    if problem.measurements:
        raise refusal(names[0], "a fit to data gives none")
    numbers = [name for name in names if name in problem.numbers]
    if not open_ or not all(find(open_.numbers[name], Parameter) for name in numbers):
        open_ = opened(problem, numbers)
    live = live_binding(problem, given, names, binding)
    still = {name: own.detach() for name, own in live.numbers.items()}
    twin = differentiable(open_, problem, names)
    with replace(current(), numbers=still).bound():
        both = with_twin(problem, twin, live, program if twin is ready.open else None)
        fit = trained(problem, both, start, options)
    return TrackedSolution(problem, fit, open_, live, {name: given[name] for name in names})


def refusal(name: str, reason: str) -> ProblemError:
    name = name.partition(".")[0]
    return ProblemError(f"There is no gradient with respect to {name}: {reason}. {DETACH}")


def opened(problem: Problem, names: Collection[str]) -> Problem:
    if not names:
        return problem
    try:
        return parameters.opened(problem, names)
    except ProblemError:
        pass
    try:
        return parameters.opened(problem, names, has_values=True)
    except ProblemError as error:
        raise refusal(min(names), f"it must be a plain number here ({error.reason})") from None


def differentiable(open_: Problem, problem: Problem, names: Collection[str]) -> Problem:
    """The open problem on the ranges of the closed one, if its solution moves smoothly."""
    twin = on_same_ranges(open_, problem)
    for name, what in parameters.moves(twin, names):
        raise refusal(name, f"it moves {what}")
    for equation in twin.equations:
        if any(own.has(Value) for own in find(equation.residual, *SWITCHES, sympy.DiracDelta)):
            reason = "a term jumps with an unknown. For a kink write max or abs, and else tanh"
            raise ProblemError(refusal(min(names), reason).args[0], equation.span)
    return twin


def live_binding(
    problem: Problem, given: Mapping[str, Any], names: Collection[str], base: Binding
) -> Binding:
    numbers, rules, tables = dict(base.numbers), {}, []
    calls = find(parameters.stated(problem), Given)
    for name in names:
        value, function = given[name], problem.functions.get(name)
        if name in problem.numbers:
            if value.is_complex() and not value.imag:
                raise refusal(name, "it is complex, with no imaginary part yet")
            numbers |= split(name, value.reshape(()))
        elif isinstance(function, Table):
            xs, ys = (as_column(own) for own in value)
            if xs.requires_grad:
                raise refusal(name, "only the values of a table have one, not its points")
            tables.append(ys.to(xs.device)[xs.argsort()])
            rules[name] = live_rule(name, interpolant(xs.sort().values, tables[-1]))
        elif isinstance(function, GridTable):
            raise refusal(name, "a table in several variables has none")
        elif function:
            reads_unknown = any(own.name == name and own.has(Value) for own in calls)
            rules[name] = live_rule(name, as_function(function), reads_unknown)
        elif name in problem.arrays:
            raise refusal(name, "an array has none. Pass its entries by name")
        else:
            raise refusal(name, "it moves a side of the region")
    binding = Binding(numbers, rules, tables=tuple(tables))
    varying = {own.name for own in calls if parameters.varying(problem, own)} & rules.keys()
    return replace(binding, searched={name: partial(_shaken, binding, name) for name in varying})


def _shaken(
    binding: Binding, name: str, plain: Callable[..., Tensor], orders: tuple[int, ...], *at: Tensor
) -> Tensor:
    values = plain(*at)
    with binding.recording():
        live = binding.rules[name](orders, *(own.detach().clone() for own in at))
    return values + SHAKE * pushed([live], binding)[0]


def split(name: str, value: Tensor) -> dict[str, Tensor]:
    """Its parameters, in float64. Each is a node of its own in the graph."""
    parts = (value.real, value.imag) if value.is_complex() else (value,)
    keys = parameters.parts(name, value.is_complex())
    return {key: own.double().clone() for key, own in zip(keys, parts, strict=True)}


def as_column(values: Any) -> Tensor:
    """A row of numbers, any of which may have a graph."""
    if isinstance(values, tuple | list):
        return torch.stack([as_column(own).reshape(()) for own in values])
    own = values if isinstance(values, Tensor) else torch.tensor(np.array(values), device="cpu")
    return own.to(torch.promote_types(own.dtype, torch.float64))
