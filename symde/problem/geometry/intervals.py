"""Interval arithmetic: what an expression can be, at most, in each of many cells."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.language.nodes import Distance, RealPower
from symde.problem.geometry.inequalities import level_of
from symde.problem.geometry.numeric import Array, margin

# The lower and the upper ends, as arrays that broadcast.
Interval = tuple[Any, Any]
Cells = Mapping[sympy.Symbol, Interval]

# A search halves the box so often, and is made in so many variables at most.
HALVINGS, MOST_AXES = 14, 3
ANY = (-np.inf, np.inf)
RISING: dict[type, Callable[[Array], Array]] = {
    sympy.exp: np.exp,
    sympy.log: lambda x: np.log(np.maximum(x, 0)),
    sympy.sinh: np.sinh,
    sympy.tanh: np.tanh,
    sympy.atan: np.arctan,
    sympy.asinh: np.arcsinh,
    sympy.floor: np.floor,
    sympy.sign: np.sign,
}
BOUNDED: dict[type, Interval] = {
    **dict.fromkeys((sympy.atan2, sympy.asin, sympy.acos), (-np.pi, np.pi)),
    **dict.fromkeys((sympy.erf, sympy.Heaviside), (-1.0, 1.0)),
}


def may_hold(condition: Boolean, cells: Cells) -> Any:
    """False for the cells in which a condition, with no negation in it, surely holds nowhere."""
    if isinstance(condition, sympy.And | sympy.Or):
        join = np.logical_and if isinstance(condition, sympy.And) else np.logical_or
        return reduce(join, (may_hold(part, cells) for part in condition.args))
    if not condition.is_Relational:
        return condition != sympy.false
    return enclose(level_of(condition), cells)[0] <= 0


def cells_on(
    level: sympy.Expr, where: Boolean, axes: Sequence[sympy.Symbol], box: Array, most: int
) -> Array:
    """The centres (axis, cell) of at `most` so many tiny cells that may hold a part of a level."""
    width = box[:, 1] - box[:, 0]
    corners, random = box[:, :1], np.random.default_rng(0)
    if len(axes) > MOST_AXES or not np.isfinite(width).all():
        return corners[:, :0]
    halves = np.indices([2] * len(axes)).reshape(len(axes), 1, -1)
    for _ in range(HALVINGS):
        width = width / 2
        corners = (corners[..., None] + width[:, None, None] * halves).reshape(len(axes), -1)
        cells = {x: (at, at + step) for x, at, step in zip(axes, corners, width, strict=True)}
        low, high = enclose(level, cells)
        kept = np.broadcast_to((low <= 0) & (high >= 0) & may_hold(where, cells), corners.shape[1])
        corners = corners[:, random.permutation(np.flatnonzero(kept))[:most]]
        if not corners.size:
            break
    return corners + width[:, None] / 2


def enclose(node: sympy.Expr, cells: Cells) -> Interval:
    """Ends between which the real values of an expression lie, up to rounding."""
    with np.errstate(all="ignore"):
        low, high = _enclose(node, cells)
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def _enclose(node: sympy.Expr, cells: Cells) -> Interval:
    if node.is_Symbol:
        return cells.get(node, ANY)
    if node.is_number:
        return (float(node),) * 2 if node.is_real else ANY
    if isinstance(node, Distance):
        return _distance(node, cells)
    if isinstance(node, sympy.Piecewise):
        lows, highs = zip(*(enclose(value, cells) for value, _ in node.args), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)
    if node.func in BOUNDED or not all(isinstance(part, sympy.Expr) for part in node.args):
        return BOUNDED.get(node.func, ANY)
    parts = [enclose(part, cells) for part in node.args]
    lows, highs = zip(*parts, strict=True)
    if node.is_Add:
        return sum(lows), sum(highs)
    if node.is_Mul:
        return reduce(_times, parts)
    if isinstance(node, sympy.Max | sympy.Min):
        pick = np.maximum if isinstance(node, sympy.Max) else np.minimum
        return reduce(pick, lows), reduce(pick, highs)
    if (node.is_Pow or isinstance(node, RealPower)) and node.args[1].is_Number:
        return _power(parts[0], node.args[1], node.args[1].is_Integer or not node.is_Pow)
    if node.func in RISING:
        return RISING[node.func](lows[0]), RISING[node.func](highs[0])
    if isinstance(node, sympy.Abs):
        return _size(parts[0])
    if isinstance(node, sympy.cosh):
        return tuple(map(np.cosh, _size(parts[0])))
    if isinstance(node, sympy.sin | sympy.cos):
        middle = (np.sin if isinstance(node, sympy.sin) else np.cos)((lows[0] + highs[0]) / 2)
        half = (highs[0] - lows[0]) / 2
        return np.fmax(middle - half, -1), np.fmin(middle + half, 1)
    return ANY


def _times(one: Interval, other: Interval) -> Interval:
    # Zero times infinity stands for the limit of products with zero.
    products = [np.where(np.isnan(own := a * b), 0, own) for a in one for b in other]
    return reduce(np.minimum, products), reduce(np.maximum, products)


def _size(of: Interval) -> Interval:
    low, high = of
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _power(base: Interval, exponent: sympy.Number, takes_negatives: bool) -> Interval:
    power = abs(float(exponent))
    if not takes_negatives:
        low, high = (np.maximum(end, 0) ** power for end in base)
    elif exponent.p % 2:
        low, high = (np.sign(end) * np.abs(end) ** power for end in base)
    else:
        low, high = (end**power for end in _size(base))
    if exponent > 0:
        return low, high
    has_pole = (low < 0) & (high >= 0)
    return np.where(has_pole, -np.inf, 1 / high), np.where(has_pole, np.inf, 1 / (low + 0.0))


def _distance(node: Distance, cells: Cells) -> Interval:
    """Positive beyond the solid's box, and else anything."""
    pairs = zip((enclose(at, cells) for at in node.point), node.solid.bounds, strict=True)
    gaps = (np.maximum(first - high, low - last) for (low, high), (first, last) in pairs)
    gap = reduce(np.maximum, gaps) - margin(node)
    return ANY if any(node.orders) else (np.where(gap > 0, gap, -np.inf), np.inf)
