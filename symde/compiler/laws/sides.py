"""The state beyond a side, from the conditions on it and the state inside."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy

from symde.compiler.form import UnfitError
from symde.compiler.laws.reading import ZERO, Table, solved_for
from symde.compiler.layout import Layout, real
from symde.language.nodes import Value, find
from symde.problem.model import Problem


class Stated(NamedTuple):
    """A residual in the unknowns' symbols. None stands for a normal slope that is zero."""

    residual: sympy.Expr | None
    where: sympy.Basic


def conditions_by_side(problem: Problem, symbols: Table) -> dict[tuple[int, int], list[Stated]]:
    """By the axis, and 0 or 1 for its end."""
    layout, found = Layout(problem), {}  # type: ignore[var-annotated]
    named = {value.name: symbol for value, symbol in symbols.items()}
    for condition in problem.conditions:
        values = find(residual := condition.residual, Value)
        first = next(iter(values))
        fixed = [(axis, at) for axis, at in enumerate(layout.point(first)) if at is not None]
        if condition.sides and not fixed:
            sides = [(layout.axis[x], end) for x in condition.sides for end in (0, 1)]
        elif len(fixed) == 1 and fixed[0][1] in layout.bounds[axis := fixed[0][0]]:
            sides = [(axis, layout.bounds[axis].index(real(first.point[axis])))]
        else:
            raise UnfitError("A condition of a balance law stands on a side.")
        if layout.is_shifted(first) or any(own.point != first.point for own in values):
            raise UnfitError("A condition of a balance law reads the unknowns at one point.")
        for axis, end in sides:
            is_flat = residual.as_coeff_Mul()[1] == first and first.orders[axis] == 1
            if problem.variables[axis].periodic or any(sum(v.orders) > is_flat for v in values):
                raise UnfitError("A condition of a balance law gives a value, or a slope of zero.")
            plain = None if is_flat else residual.xreplace({v: named[v.name] for v in values})
            found.setdefault((axis, end), []).append(Stated(plain, condition.where))
    return found


def state_beyond(
    stated: Sequence[Stated], unknowns: Sequence[sympy.Symbol], fluxes: Sequence[sympy.Expr]
) -> tuple[list[sympy.Expr], bool]:
    """The unknowns outside, and whether they are only mirrored. What is not stated is as inside."""
    state, is_wall = list(unknowns), True
    for where in dict.fromkeys(own.where for own in stated):
        residuals = [own.residual for own in stated if own.where in (where, sympy.true)]
        given = solved_for([*dict.fromkeys(own for own in residuals if own is not None)], unknowns)
        for unknown, value in given.items():
            if value == ZERO and len(given) < len(unknowns) and _reflects(unknown, fluxes):
                value = -unknown
            else:
                is_wall = False
            index = unknowns.index(unknown)
            state[index] = sympy.Piecewise((value, where), (state[index], True))
    return state, is_wall


def _reflects(unknown: sympy.Symbol, fluxes: Sequence[sympy.Expr]) -> bool:
    """Whether the laws look the same in a mirror that turns this unknown round.

    Then nothing crosses the side but its own density, and the other totals are kept exactly.
    """
    turned = [own.xreplace({unknown: -unknown}) for own in fluxes]
    kept = [sympy.expand(own + other) != 0 for own, other in zip(fluxes, turned, strict=True)]
    even = [sympy.expand(own - other) == 0 for own, other in zip(fluxes, turned, strict=True)]
    return sum(kept) == 1 and even[kept.index(True)]
