"""Obstacles and fronts where no space is made for them: off a line, or on an endless one."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import sympy

from symde.compiler.form import UnfitError
from symde.compiler.layout import Layout
from symde.compiler.timed.fronts import branches, top_rates
from symde.compiler.timed.outset import initial_value
from symde.errors import ProblemError
from symde.language.nodes import Value, find
from symde.problem.geometry.numeric import Array, Points, evaluate, shares, spread
from symde.problem.model import Problem, Relation

# The edge of what is dry is sought between so many pairs of points, by so many halvings.
PAIRS, HALVINGS = 32, 40
# A front moves at once if the diffusivity rises no more gently than the distance to this power.
# At the square it waits, and the solution may be smooth enough for any space.
WAITING = 1.5
# The part of the way between such a pair at which that rise is measured.
NEAR = 1e-6


def obstacle_in(problem: Problem) -> Relation | None:
    """An equation that settles a rate in one branch of a `min` or a `max`, and not in another."""
    for equation in problem.equations:
        if not find(equation.residual, sympy.Min, sympy.Max):
            continue
        table = {own: sympy.Dummy(real=True) for own in top_rates(equation.residual, problem)}
        rates = [*table.values()]
        plain = equation.residual.xreplace(table)
        if rates and not all(own.has(*rates) for own in branches(plain, rates)):
            return equation
    return None


def refuse_out_of_reach(problem: Problem) -> None:
    is_wide = len(problem.spatial) > 1
    is_endless = any(
        own.symbol in problem.spatial and (own.high - own.low).is_infinite
        for own in problem.variables
    )
    if not (is_wide or is_endless):
        return
    limit = "in only one space variable" if is_wide else "only on a finite range"
    if equation := obstacle_in(problem):
        way = "Use a symmetry" if is_wide else "End the range where the solution is known"
        raise ProblemError(
            f"This holds an obstacle in time, which can be followed {limit}. {way}, or replace "
            "the obstacle by a steep but smooth force.",
            equation.span,
        )
    if is_endless and (equation := _front_in(problem)):
        raise ProblemError(
            "The diffusivity vanishes on a part of the initial values. That makes a sharp front, "
            "which can be followed only on a finite range. It has a finite speed, so end the range "
            "beyond its reach.",
            equation.span,
        )


def has_wide_front(problem: Problem) -> bool:
    return len(problem.spatial) > 1 and _front_in(problem) is not None


def _front_in(problem: Problem) -> Relation | None:
    """An equation of first order in time whose diffusivity starts with a front."""
    point = tuple(own.symbol for own in problem.variables)
    curvature = tuple(2 * (own == problem.spatial[0]) for own in point)
    for equation in problem.equations:
        values = {(own.name, own.orders): own for own in find(equation.residual, Value)}
        for rate in top_rates(equation.residual, problem):
            if sum(rate.orders) > 1 or not (curved := values.get((rate.name, curvature))):
                continue
            symbol, field = sympy.Dummy(real=True), sympy.Dummy(real=True)
            table = {own: sympy.Dummy(real=True) for own in find(equation.residual, Value)}
            table |= {curved: symbol, values.get((rate.name, (0,) * len(point)), field): field}
            diffusion = equation.residual.xreplace(table).diff(symbol)
            if diffusion.atoms(sympy.Dummy) == {field} and any(
                _is_sharp(problem, diffusion, field, *own) for own in _starts(problem, rate.name)
            ):
                return equation
    return None


def _starts(problem: Problem, name: str) -> Iterator[tuple[sympy.Expr, sympy.Expr]]:
    """The time and the values, if one condition gives them everywhere."""
    layout = Layout(problem)
    for own in problem.conditions:
        if own.where == sympy.true and {v.name for v in find(own.residual, Value)} == {name}:
            with suppress(UnfitError):
                value, start = initial_value(own, problem, layout)
                yield layout.arguments(value)[layout.axis[problem.time]], start


def _is_sharp(
    problem: Problem, diffusion: sympy.Expr, u: sympy.Symbol, time: sympy.Expr, start: sympy.Expr
) -> bool:
    """Whether the start is flat where nothing diffuses, and the diffusivity rises steeply there."""
    symbols = [own.symbol for own in problem.variables]
    rows = zip(symbols, Layout(problem).bounds, strict=True)
    places = np.array(
        [
            0 * shares(axis) + float(time) if own == problem.time else spread(shares(axis), *ends)
            for axis, (own, ends) in enumerate(rows)
        ]
    )

    def at(places: Array) -> Points:
        points: dict[sympy.Expr, Array] = dict(zip(symbols, places, strict=True))
        return {**points, u: evaluate(start, points)}

    def sizes(places: Array) -> Array:
        is_inside = evaluate(problem.region, at(places)) == 1
        return np.where(is_inside, np.abs(evaluate(diffusion, at(places))), np.nan)

    found = sizes(places)
    dry, wet = places[:, found == 0], places[:, found > 0]
    if not (count := min(PAIRS, dry.shape[1], wet.shape[1])):
        return False
    dry, wet = dry[:, :count], wet[:, :count]
    level, step = at(dry)[u], NEAR * (wet - dry)
    for _ in range(HALVINGS):
        is_dry = sizes(middle := (dry + wet) / 2) == 0
        dry, wet = np.where(is_dry, middle, dry), np.where(is_dry, wet, middle)
    near, far = sizes(wet + step), sizes(wet + 4 * step)
    # A tail that merely underflows has no height beside its edge.
    is_steep = (far < 4**WAITING * near) & (near > NEAR**2 * np.nanmax(found))
    return bool((is_steep & (at(dry)[u] == level)).mean() > 0.5)
