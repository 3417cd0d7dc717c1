"""Read the formulas that a user gives as the exact solution."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from symde.errors import ProblemError
from symde.language.nodes import Given, Value
from symde.problem.model import Problem
from symde.results.constants import put_in
from symde.results.exact.check import Formulas
from symde.results.vectors import flattened, stems

Exact = str | Mapping[str, str | float]

HEAD = r"\s*(\w+(?:\[[-\d\s,]+\])?)\s*(?:\([\w\s,]*\))?\s*=(?!=)"
NAMED = re.compile(HEAD + "(.*)", re.DOTALL)


def read_formulas(problem: Problem, exact: Exact, constants: Formulas) -> Formulas:
    """The user's formulas by unknown, from `"sin(x)"`, `"u = ..; v = .."` or a mapping.

    An unknown constant in a formula has the value that the user gives it, or else the one found.
    """
    names = [unknown.name for unknown in problem.unknowns]
    functions = stems([name for name in names if name not in constants])
    if isinstance(exact, str):
        pairs = _split(exact, functions)
    elif isinstance(exact, Mapping):
        pairs = list(exact.items())
    else:
        raise ProblemError(f'Give the exact solution as text, such as "{functions[0]} = ...".')
    formulas = {}
    for name, node, formula in (own for pair in pairs for own in _components(problem, *pair)):
        if not isinstance(node, Value) or any(node.orders):
            listed = ", ".join(stems(names))
            raise ProblemError(f"{name} is not an unknown. The unknowns are {listed}.")
        if put_in(formula, constants).has(Value, Given):
            raise ProblemError(
                f"The formula for {name} must be a closed form, "
                "with no unknown and no given function or table in it."
            )
        if node.name in constants and formula.free_symbols:
            raise ProblemError(f"{name} is a constant, so its formula must be a number.")
        if node.name in formulas:
            raise ProblemError(f"There are two formulas for {name}.")
        formulas[node.name] = formula
    if not formulas:
        raise ProblemError("The exact solution is empty.")
    numbers = {name: put_in(formulas.get(name, one), constants) for name, one in constants.items()}
    return {name: put_in(formula, numbers) for name, formula in formulas.items()}


def _components(problem: Problem, name: str, text: Any) -> Iterator[tuple[str, Any, Any]]:
    """The unknown and the formula of each component. A list is the text of a vector."""
    nodes, shape = flattened(problem.quantity(str(name)))
    formulas, found = flattened(problem.quantity(_written(text)))
    if found != shape and isinstance(nodes[0], Value):
        raise ProblemError(f"{name} is {_kind(shape)}, and its formula is {_kind(found)}.")
    return ((name, node, formula) for node, formula in zip(nodes, formulas, strict=False))


def _written(text: Any) -> str:
    return f"[{', '.join(map(_written, text))}]" if isinstance(text, list | tuple) else str(text)


def _kind(shape: tuple[int, ...]) -> str:
    sizes = " by ".join(map(str, shape))
    return ("a scalar", f"a vector of {sizes}", f"a matrix of {sizes}")[min(len(shape), 2)]


def _split(text: str, names: Sequence[str]) -> list[tuple[str, str | float]]:
    # A new line starts a new formula only if it starts with `name =`: a long one may run on.
    parts = re.split(f";|\\n(?={HEAD.replace('(', '(?:', 1)})", re.sub("#.*", "", text))
    pairs: list[tuple[str, str | float]] = []
    for part in filter(str.strip, parts):
        if named := NAMED.fullmatch(part):
            pairs.append((named[1], named[2].strip()))
        elif len(names) == 1:
            pairs.append((names[0], part.strip()))
        else:
            example = "; ".join(f"{name} = ..." for name in names)
            raise ProblemError(f'There are several unknowns, so name each formula: "{example}".')
    return pairs
