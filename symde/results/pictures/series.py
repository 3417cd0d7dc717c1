"""The real quantities that a picture draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.language.nodes import Given, Value
from symde.results.quantity import labels_of, quantities
from symde.results.solved import Reading, Solved
from symde.results.vectors import flattened, stem
from symde.results.wholes import plain_names

Of = str | Sequence[str] | None


@dataclass(frozen=True)
class Series:
    """A `part` of an unknown, which is given by its name, or of an expression.

    It varies along the `axes`, and is blank where `where` is zero. A component has the label of
    its vector or family in `whole`.
    """

    label: str
    source: str | Reading
    axes: frozenset[int]
    part: Callable[[NDArray], NDArray] = np.real
    where: Reading | None = None
    exact: sympy.Expr | None = None
    whole: str | None = None


def series_of(solved: Solved, of: Of) -> tuple[Series, ...]:
    """Of the expressions, or else of the unknowns. A complex one gives its size and two parts."""
    if of is None:
        wholes = [*_unknowns(solved).values()]
    elif isinstance(of, str | list | tuple) and of:
        wholes = [
            own
            for label, quantity in quantities(solved, [of] if isinstance(of, str) else of).items()
            for own in _components(solved, label, quantity)
        ]
    else:
        example = solved.functions[0]
        raise ProblemError(f'of= takes an expression or a list of them, as in of="{example}".')
    return tuple(one for whole, split in wholes for one in (_parts(whole) if split else [whole]))


def coordinates(series: Sequence[Series]) -> tuple[Series, ...]:
    """Those that can be the axes of a plane: all but the sizes of complex ones."""
    return tuple(one for one in series if one.part is not np.abs)


def with_formula(solved: Solved, series: Series, formulas: Mapping[str, sympy.Expr]) -> Series:
    """With its exact counterpart, if the formulas of the unknowns give one."""
    from symde.results.exact.check import substitute

    if isinstance(series.source, str):
        return replace(series, exact=formulas.get(series.source))
    expression, problem = series.source.expression, solved.problem
    values = expression.atoms(Value)
    variables = {unknown.name: unknown.variables for unknown in problem.unknowns}
    # A formula does not hold outside the domain, and a series need not survive a derivative.
    is_plain = all(
        value.name in formulas
        and value.point == variables[value.name]
        and not (any(value.orders) and formulas[value.name].has(sympy.Sum))
        for value in values
    )
    if not (values and is_plain):
        return series
    exact = substitute(expression, problem, formulas)
    unfit = exact.has(sympy.Integral, sympy.Derivative) or exact.atoms(Given)
    return series if unfit else replace(series, exact=exact)


def _unknowns(solved: Solved) -> dict[str, tuple[Series, bool]]:
    """Each unknown function, and whether it is complex."""
    symbols = [variable.symbol for variable in solved.problem.variables]
    return {
        u.name: (Series(u.name, u.name, axes, whole=whole), u.is_complex)
        for u in solved.problem.unknowns
        if (axes := frozenset(map(symbols.index, u.variables)))
        for whole in [stem(u.name) if solved.shapes[stem(u.name)] else None]
    }


def _components(solved: Solved, label: str, quantity: Any) -> list[tuple[Series, bool]]:
    (parts, shape), unknowns, found = flattened(quantity), _unknowns(solved), []
    for own, part in zip(labels_of(solved, label, quantity), parts, strict=True):
        if names := plain_names(solved, [part]):
            series, is_complex = unknowns[names[0]]
        else:
            reading = solved.reading(part)
            series, is_complex = Series(own, reading, frozenset(reading.axes)), reading.is_complex
        found.append((replace(series, label=own, whole=label if shape else None), is_complex))
    # A vector is drawn over all that any of its components varies along.
    axes = frozenset().union(*(own.axes for own, _ in found))
    return [(replace(own, axes=axes), is_complex) for own, is_complex in found]


def _parts(whole: Series) -> list[Series]:
    return [
        replace(whole, label=f"|{whole.label}|", part=np.abs),
        replace(whole, label=f"re({whole.label})"),
        replace(whole, label=f"im({whole.label})", part=np.imag),
    ]
