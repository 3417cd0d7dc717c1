"""Ranges whose ends move, rewritten as fixed ones."""

from dataclasses import replace
from itertools import product

import numpy as np
import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.layout import Layout
from symde.compiler.program import Kernel
from symde.compiler.rescaling import Ranges, Rescaling
from symde.errors import ProblemError
from symde.language.nodes import End, Parameter, Value, find
from symde.problem.geometry.moving import (
    at_moment,
    clock_of,
    is_endless,
    moments,
    moving,
    starts_empty,
)
from symde.problem.geometry.numeric import evaluate
from symde.problem.model import Problem, Variable
from symde.problem.parameters import replaced


def ends_kernel(source: Source, variable: Variable) -> Kernel | None:
    """Both ends from the values of all fields, if either is unknown."""
    if not _is_open(variable):
        return None
    function = Function(source, probes=source.layout.plain_probes)
    if function.add(variable.low) + function.add(variable.high) > 2:
        raise ProblemError(f"The ends of the range of {variable.name} must be real.")
    return function.define(f"x{source.layout.axis[variable.symbol]}_ends")


def held_still(problem: Problem) -> Problem:
    """The same problem, in which each variable with an end that moves is a share of its range.

    On a half line, it is the distance from the end.
    """
    if not (variables := moving(problem.variables)):
        return problem
    rescale = Rescaling(problem, still_ranges(problem))
    for variable in variables:
        _check_uses(problem, variable, "an end that moves")
        for time in (own for own in problem.variables if own.symbol == problem.time):
            first = at_moment(variable, time.low)
            if (first.high - first.low).xreplace(rescale.known).is_nonpositive:
                raise ProblemError(starts_empty(variable.name, time.name, float(time.low)))
    demands = tuple(filter(None, map(rescale.demand, problem.demands)))
    return replace(_on_ranges(problem, rescale), demands=demands)


def refuse_outrun_waves(problem: Problem) -> None:
    """For a solve that failed: one condition is wrong on a given end that is faster than a wave."""
    point = tuple(own.symbol for own in problem.variables)
    (time,) = (own for own in problem.variables if own.symbol == problem.time)
    if not (time.high - time.low).is_number:
        return
    times = moments(float(time.low), float(time.high))
    for variable, equation in product(moving(problem.variables), problem.equations):
        table = {own: sympy.Dummy(real=True) for own in find(equation.residual, Value)}
        plain = equation.residual.xreplace(table)
        top = {own: plain.diff(table[own]) for own in table if sum(own.orders) > 1}
        factors = {own.orders: factor for own, factor in top.items() if own.point == point}
        inertia, tension = (
            factors.get(tuple(2 * (own == by) for own in point))
            for by in (time.symbol, variable.symbol)
        )
        if len(top) != 2 or inertia is None or tension is None:
            continue
        for end in (variable.low, variable.high):
            square = (-tension / inertia).xreplace({variable.symbol: end})
            squares, places = (evaluate(own, {time.symbol: times}) for own in (square, end))
            with np.errstate(all="ignore"):
                is_fast = (np.gradient(places, times) ** 2 > squares) & (squares > 0)
            if is_fast.any():
                raise ProblemError(
                    f"From {time.name} = {times[is_fast.argmax()]:.4g} on, an end of "
                    f"{variable.name} moves faster than these waves. One condition there is then "
                    "too few, or too many. Slow that end down, or end the range before that.",
                    equation.span,
                )


def still_ranges(problem: Problem) -> Ranges:
    return {
        own.symbol: ((own.low, 0) if own.low.is_infinite else (0, own.high))
        if is_endless(own)
        else (0, 1)
        for own in moving(problem.variables)
    }


def on_unit_ranges(problem: Problem) -> Problem:
    """The same problem, in which each variable with an unknown end is a share of its range."""
    scales = {v.symbol: v for v in problem.variables if _is_open(v)}
    if not scales:
        return problem
    layout = Layout(problem)
    for symbol, variable in scales.items():
        _check(problem, variable, *layout.bounds[layout.axis[symbol]])
    return _on_ranges(problem, Rescaling(problem, dict.fromkeys(scales, (0, 1))))


def on_same_ranges(open_: Problem, problem: Problem) -> Problem:
    """A problem whose ends may be parameters, on the ranges that it has with their numbers."""
    pairs = zip(open_.variables, problem.variables, strict=True)
    ranges = {a.symbol: (b.low, b.high) for a, b in pairs if a.low.has(End) or a.high.has(End)}
    for own in problem.variables:
        if own.symbol in ranges and not (own.high - own.low).is_finite:
            raise ProblemError(
                f"A tensor can end the range of {own.name} only if the other end is a number."
            )
        if own.symbol in ranges and (open_.region.has(own.symbol) or open_.exteriors):
            raise ProblemError(
                f"There is no gradient with respect to an end of {own.name}, as the problem has a "
                "region, or values outside its ranges. Detach that end."
            )
    if not any(own.has(End) for own in open_.numbers.values()):
        return open_
    moved = _on_ranges(open_, Rescaling(open_, ranges)) if ranges else open_
    return replaced(moved, _parameters(sympy.Tuple(*open_.numbers.values())))


def in_fixed_ranges(problem: Problem, expression: sympy.Basic, ranges: Ranges) -> sympy.Basic:
    """An expression of a problem with moving ends, in the variables of fixed ranges."""
    if ranges:
        rescale = Rescaling(problem, ranges, is_strict=False)
        expression = rescale.node(expression, rescale.scales)
    return expression.xreplace(_parameters(expression))


def _parameters(expression: sympy.Basic) -> dict[sympy.Basic, sympy.Expr]:
    return {own: Parameter.of(own.name, ()) for own in expression.atoms(End)}


def _on_ranges(problem: Problem, rescale: Rescaling) -> Problem:
    return replace(
        problem,
        variables=rescale.variables,
        unknowns=tuple(
            u if u.guess is None else replace(u, guess=rescale.guess(u.guess))
            for u in problem.unknowns
        ),
        equations=tuple(map(rescale.relation, problem.equations)),
        conditions=tuple(map(rescale.relation, problem.conditions)),
        normalisation=problem.normalisation and rescale.relation(problem.normalisation),
    )


def _is_open(variable: Variable) -> bool:
    return bool(variable.low.has(Value) or variable.high.has(Value))


def _check(problem: Problem, variable: Variable, low: float, high: float) -> None:
    name = variable.name
    if not 0 < high - low < float("inf"):
        raise ProblemError(
            f"With the guess for its unknown end, {name} runs from {low:g} to {high:g}. "
            "That must be a finite range, from low to high."
        )
    _check_uses(problem, variable, "an unknown end")


def _check_uses(problem: Problem, variable: Variable, end: str) -> None:
    measured = {each.name for each in problem.measurements}
    uses = {
        "data": any(
            u.name in measured and variable.symbol in u.variables for u in problem.unknowns
        ),
        "a region": problem.region.has(variable.symbol),
        "values outside it": any(
            clock_of(variable) or each.where.has(variable.symbol) for each in problem.exteriors
        ),
    }
    for what, is_used in uses.items():
        if is_used:
            raise ProblemError(f"The range of {variable.name} has {end}, and cannot have {what}.")
