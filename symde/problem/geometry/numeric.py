"""Known expressions at scattered points, for the questions of shape that algebra cannot settle."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.language.nodes import Applied, Distance, Marks, OfSolid, Over, RealPower, find

Array = NDArray[Any]
# The values of the symbols and of the unknown constants, all of one length.
Points = Mapping[sympy.Expr, Array]

# A part of the domain with a smaller share than one in this many may be overlooked.
SAMPLES = 4096
# An infinite range is sampled up to the inverse of this.
FARTHEST = 1e-6
# The share of samples that lie on each end of a closed range, where a shift leaves it first.
ON_END = 0.1
# A distance is known no better than this share of its solid's coordinates.
ROUNDING = 1e-11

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


@cache
def shares(axis: int) -> Array:
    """Numbers that fill (0, 1) evenly, and independently for each axis."""
    found = (np.arange(1, SAMPLES + 1) * np.sqrt(float(sympy.prime(axis + 1)))) % 1
    found.flags.writeable = False
    return found


@cache
def directions(axes: int) -> Array:
    """Unit vectors (axis, sample) that fill a sphere, as do the first few of them."""
    if axes == 2:
        return np.stack([np.cos(2 * np.pi * shares(0)), np.sin(2 * np.pi * shares(0))])
    steps = np.stack([shares(axis) - 0.5 for axis in range(axes)])
    return steps / np.linalg.norm(steps, axis=0)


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


def select(points: Points, mask: Array | slice) -> Points:
    return {symbol: values[mask] for symbol, values in points.items()}


def size(points: Points) -> int:
    return len(next(iter(points.values())))


def evaluate(expression: sympy.Basic, points: Points, slack: float = 0.0) -> Array:
    """A value or a truth at each point, with inequalities eased by `slack`.

    What has no real value there, or comes from `given`, is NaN.
    """
    with np.errstate(all="ignore"):
        return np.broadcast_to(_evaluate(expression, points, slack), size(points))


def margin(distance: Distance) -> float:
    """How far from zero a distance may be on the true side of its solid."""
    return max(distance.solid.tolerance, ROUNDING * float(np.abs(distance.solid.bounds).max()))


def on_solid(node: OfSolid, *coordinates: Array, orders: Sequence[int] | None = None) -> Array:
    """A function of a solid, or the derivative with other `orders`, at its coordinates."""
    orders = list(node.orders if orders is None else orders)
    points = np.stack(np.broadcast_arrays(*coordinates), axis=-1)
    known = np.isfinite(points).all(-1)
    values, solid = np.where(known, 0.0, np.nan), node.solid
    if not known.any() or sum(orders) > isinstance(node, Distance):
        return values
    if any(orders):
        values[known] = _gradient(solid, points[known].astype(float).tobytes())[:, orders.index(1)]
    elif isinstance(node, Distance):
        values[known] = solid.distance(points[known])
    else:
        values[known] = ~solid.on_side(node.name.partition(".")[2], points[known])
    return values


@lru_cache(maxsize=2)
def _gradient(solid: Any, points: bytes) -> Array:
    """Its components are asked for one after the other."""
    return solid.gradient(np.frombuffer(points).reshape(-1, solid.dimension))


def _evaluate(node: sympy.Basic, points: Points, slack: float) -> Any:
    if node.is_Rational:
        return _quotient(node)
    if node in points:
        return points[node]
    if isinstance(node, sympy.logic.boolalg.BooleanAtom):
        return bool(node)
    if isinstance(node, OfSolid):
        return on_solid(node, *(evaluate(at, points) for at in node.point))
    if isinstance(node, Applied | Over | sympy.Integral | sympy.Derivative | sympy.Symbol):
        return np.nan
    if node.is_number:
        return float(node) if node.is_extended_real else np.nan
    if node.is_Pow and node.exp.is_Rational:
        # NumPy's operator has quick ways for squares and roots, which `np.power` may lack.
        return np.asarray(_evaluate(node.base, points, slack), float) ** _quotient(node.exp)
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
        if slack and not isinstance(node.lhs, Marks):
            slack += max(map(margin, find(node, Distance)), default=0.0)
        return less <= more + slack if "=" in node.rel_op else less < more + slack
    if isinstance(node, Marks):
        return np.abs(parts[0])
    if isinstance(node, RealPower):
        return np.sign(parts[0]) ** node.args[1].p * np.abs(parts[0]) ** parts[1]
    if isinstance(node, sympy.Heaviside):
        return np.heaviside(*parts)
    return _function(node.func, len(parts))(*parts)


def _quotient(number: sympy.Rational) -> float:
    try:
        return number.p / number.q
    except OverflowError:
        return float(number)


@cache
def _function(function: type, arity: int) -> Callable[..., Any]:
    arguments = sympy.symbols(f"a:{arity}", real=True)
    return sympy.lambdify(arguments, function(*arguments))
