"""Ranges whose ends move with time, as in `x in [0, 1 + t]` and `x in [0, s(t)]`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import sympy

from symde.language.functions import substitute
from symde.problem.geometry.numeric import Array, Points, evaluate, spread
from symde.problem.model import Variable

# The moments at which known ends are looked at.
MOMENTS = 2049


def clock_of(variable: Variable) -> sympy.Symbol | None:
    """The time with which an end moves, if one does."""
    return next(iter(variable.low.free_symbols | variable.high.free_symbols), None)


def moving(variables: Iterable[Variable]) -> list[Variable]:
    return [own for own in variables if clock_of(own)]


def at_moment(variable: Variable, moment: sympy.Expr) -> Variable:
    """The range as it is at one time."""
    if (time := clock_of(variable)) is None:
        return variable
    low, high = (substitute(end, {time: moment}) for end in (variable.low, variable.high))
    return replace(variable, low=low, high=high)


def moments(low: float, high: float) -> Array:
    return spread(np.linspace(0, 1, MOMENTS), low, high)


def ends_at(variable: Variable, points: Points) -> tuple[Array, Array]:
    """For sampling. An unknown end stands one unit from the other."""
    low, high = (evaluate(end, points) for end in (variable.low, variable.high))
    low = np.where(np.isnan(low), np.where(np.isfinite(high), high - 1, 0.0), low)
    return low, np.where(np.isnan(high), low + 1, high)


def with_starts(times: Points, starts: Mapping[sympy.Expr, sympy.Expr]) -> Points:
    """With each unknown constant at its guess."""
    return {**times, **{name: evaluate(own, times) for name, own in starts.items()}}


def is_endless(variable: Variable) -> bool:
    return any(end.is_number and math.isinf(end) for end in (variable.low, variable.high))


def starts_empty(name: str, time: str, moment: float) -> str:
    return (
        f"The range of {name} has no length at {time} = {moment:.6g}, so the equations are "
        f"singular there. Start a little later, from a thin layer and its values: in one that is "
        "thin enough, a straight line between the values at its ends will do."
    )


def shrinks(name: str, time: str, moment: float) -> str:
    return (
        f"The range of {name} shrinks to nothing near {time} = {moment:.6g}. "
        f"End the range of {time} before that."
    )
