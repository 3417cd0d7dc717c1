"""Known expressions at scattered points, for the questions of shape that algebra cannot settle."""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.language.nodes import Applied, RealPower

Array = NDArray[Any]
# The values of the symbols and of the unknown constants, all of one length.
Points = Mapping[sympy.Expr, Array]

# A part of the domain with a smaller share than one in this many may be overlooked.
SAMPLES = 4096
# An infinite range is sampled up to the inverse of this.
FARTHEST = 1e-6
# The share of samples that lie on each end of a closed range, where a shift leaves it first.
ON_END = 0.1

FOLDED: dict[type, Callable[..., Any]] = {
    sympy.Add: np.add,
    sympy.Mul: np.multiply,
    sympy.Pow: np.power,
    sympy.Max: np.maximum,
    sympy.Min: np.minimum,
    sympy.And: np.logical_and,
    sympy.Or: np.logical_or,
    sympy.Eq: np.equal,
    sympy.Ne: np.not_equal,
}


def shares(axis: int) -> Array:
    """Numbers that fill (0, 1) evenly, and independently for each axis."""
    return (np.arange(1, SAMPLES + 1) * np.sqrt(float(sympy.prime(axis + 1)))) % 1


def closed_shares(axis: int) -> Array:
    """As `shares`, with many that are exactly 0 or 1."""
    return np.clip((shares(axis) - ON_END) / (1 - 2 * ON_END), 0, 1)


def spread(share: Array, low: Array | float, high: Array | float) -> Array:
    """Shares of (0, 1) as points of a range, whose ends may be infinite."""
    far = np.clip(share, FARTHEST, 1 - FARTHEST)
    below, above = np.isinf(low), np.isinf(high)
    with np.errstate(invalid="ignore"):
        return np.select(
            [below & above, below, above],
            [np.tan(np.pi * (far - 0.5)), high - (1 - share) / far, low + share / (1 - far)],
            low + share * (high - low),
        )


def select(points: Points, mask: Array) -> Points:
    return {symbol: values[mask] for symbol, values in points.items()}


def size(points: Points) -> int:
    return len(next(iter(points.values())))


def evaluate(expression: sympy.Basic, points: Points, slack: float = 0.0) -> Array:
    """A value or a truth at each point, with inequalities eased by `slack`.

    What has no real value there, or comes from `given`, is NaN.
    """
    with np.errstate(all="ignore"):
        return np.broadcast_to(_evaluate(expression, points, slack), size(points))


def _evaluate(node: sympy.Basic, points: Points, slack: float) -> Any:
    if node in points:
        return points[node]
    if isinstance(node, sympy.logic.boolalg.BooleanAtom):
        return bool(node)
    if isinstance(node, Applied | sympy.Integral | sympy.Derivative | sympy.Symbol):
        return np.nan
    if node.is_number:
        return float(node) if node.is_extended_real else np.nan
    if isinstance(node, sympy.Not | sympy.ITE):
        return _evaluate(node.to_nnf(False), points, slack)
    if isinstance(node, sympy.Piecewise):
        values, truths = ([evaluate(pair[i], points) for pair in node.args] for i in (0, 1))
        return np.select(truths, values, np.nan)
    parts = [_evaluate(part, points, slack) for part in node.args]
    if node.func in FOLDED:
        return reduce(FOLDED[node.func], parts)
    if node.is_Relational:
        less, more = parts if "<" in node.rel_op else parts[::-1]
        return less <= more + slack if "=" in node.rel_op else less < more + slack
    if isinstance(node, RealPower):
        return np.sign(parts[0]) ** node.args[1].p * np.abs(parts[0]) ** parts[1]
    if isinstance(node, sympy.Heaviside):
        return np.heaviside(*parts)
    return _function(node.func, len(parts))(*parts)


@cache
def _function(function: type, arity: int) -> Callable[..., Any]:
    arguments = sympy.symbols(f"a:{arity}", real=True)
    return sympy.lambdify(arguments, function(*arguments))
