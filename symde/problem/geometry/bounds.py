"""Boxes that surely hold the points at which a condition is true. Shape: (axis, end)."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import reduce

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.problem.geometry.inequalities import level_of, plane_of, solid_of
from symde.problem.geometry.intervals import MOST_AXES, enclose, may_hold
from symde.problem.geometry.numeric import Array
from symde.problem.geometry.polynomials import Polynomial, ellipsoid_of, polynomial_of

Axes = Sequence[sympy.Symbol]

# Eliminating a variable from half-spaces squares their number; beyond this, it is given up.
MAX_HALF_SPACES = 100_000
# The cells that are tested at once, and how often the box of those that are left is divided anew.
CELLS, ROUNDS = 32768, 12
# An infinite range is first divided at the powers of ten up to this one.
FARTHEST = 12
# An end is rounded outward at this digit of its range's length, unless it is that round already.
DIGITS, ROUNDING = 3, 1e-12


def plain_bounds(condition: Boolean, axes: Axes, holds: bool = True) -> Array:
    """From solids, ellipsoids and planes across an axis. Without `holds`, where it is false."""
    if isinstance(condition, sympy.And | sympy.Or):
        boxes = np.array([plain_bounds(part, axes, holds) for part in condition.args])
        return _common(boxes) if isinstance(condition, sympy.And) == holds else hull(boxes)
    if not condition.is_Relational:
        return everywhere(axes)
    return bounds_below(level_of(condition), axes, holds)


def bounds_below(level: sympy.Expr, axes: Axes, below: bool = True) -> Array:
    """Where a level is negative, or without `below`, positive."""
    box = everywhere(axes)
    if solid := solid_of(level):
        if (solid == level) == below:
            box[[*map(axes.index, solid.point)]] = solid.solid.bounds
    elif ellipsoid := ellipsoid_of(level):
        if ellipsoid.is_hole != below:
            box[[*map(axes.index, ellipsoid.axes)]] = ellipsoid.bounds
    elif (found := polynomial_of(level)) and {*found[1]} - {(0,)} == {(1,)}:
        ((x,), terms) = found
        box[axes.index(x), int((terms[1,] > 0) == below)] = -terms.get((0,), 0) / terms[1,]
    return box


def find_bounds(region: Boolean, axes: Axes, box: Array) -> Array:
    """The box, with as many of its infinite ends drawn in as can be. It may come out empty."""
    box = _closed_form(region, axes, box, loosely=False)
    if len(loose := np.flatnonzero(np.isinf(box).any(axis=1))):
        box = _pruned(region, axes, _closed_form(region, axes, box, loosely=True), loose)
    return box


def place_bounds(where: Boolean, level: sympy.Expr | None, axes: Axes, box: Array) -> Array:
    """As `find_bounds`, for the part of a surface. Across a plane, the box keeps some width."""
    box = box.copy()
    if level is not None and (plane := plane_of(level)):
        box[axes.index(plane[0])] = float(plane[1]) + np.array([-1, 1])
        level = None
    sides = (sympy.true,) if level is None else (level <= 0, level >= 0)
    return _common(np.array([find_bounds(where & own, axes, box.copy()) for own in sides]))


def rounded_outward(low: float, high: float) -> tuple[sympy.Rational, sympy.Rational]:
    unit = Fraction(10) ** (math.floor(math.log10(high - low)) + 1 - DIGITS)
    slack = Fraction(ROUNDING * max(abs(low), abs(high)))
    ends = math.floor((Fraction(low) + slack) / unit), math.ceil((Fraction(high) - slack) / unit)
    return sympy.Rational(ends[0] * unit), sympy.Rational(ends[1] * unit)


def everywhere(axes: Axes) -> Array:
    return np.full((len(axes), 2), [-np.inf, np.inf])


def _common(boxes: Array) -> Array:
    return np.stack([boxes[..., 0].max(0), boxes[..., 1].min(0)], axis=1)


def hull(boxes: Array) -> Array:
    filled = boxes[(boxes[..., 0] <= boxes[..., 1]).all(1)]
    own = filled if len(filled) else boxes[:1]
    return np.stack([own[..., 0].min(0), own[..., 1].max(0)], axis=1)


def _closed_form(condition: Boolean, axes: Axes, box: Array, loosely: bool) -> Array:
    """With `loosely`, also from the highest terms of polynomials, which only give a rough size."""
    if isinstance(condition, sympy.Or):
        return hull(np.array([_closed_form(part, axes, box, loosely) for part in condition.args]))
    terms = sympy.And.make_args(condition)
    levels = [level_of(term) for term in terms if term.is_Relational]
    boxes = [box, *(bounds_below(level, axes) for level in levels)]
    boxes += [_polynomial_bounds(level, axes) for level in levels if loosely]
    box = _polytope_bounds(levels, axes, _common(np.array(boxes)))
    unions = [_closed_form(t, axes, box, loosely) for t in terms if isinstance(t, sympy.Or)]
    return _common(np.array([box, *unions]))


def _polytope_bounds(levels: Sequence[sympy.Expr], axes: Axes, box: Array) -> Array:
    """By Fourier and Motzkin's elimination. A row stands for `row @ (point, 1) <= 0`."""
    rows = [*_half_spaces(levels, axes)]
    if not any(np.count_nonzero(row[:-1]) > 1 for row in rows):
        return box
    for axis, end in zip(*np.nonzero(np.isfinite(box)), strict=True):
        rows.append((2 * end - 1) * np.append(np.eye(len(axes))[axis], -box[axis, end]))
    box = box.copy()
    for axis in range(len(axes)):
        others = (other for other in range(len(axes)) if other != axis)
        slope, offset = reduce(_eliminated, others, np.array(rows))[:, [axis, -1]].T
        below, above = (-offset[side] / slope[side] for side in (slope < 0, slope > 0))
        box[axis] = below.max(initial=box[axis, 0]), above.min(initial=box[axis, 1])
    return box


def _half_spaces(levels: Sequence[sympy.Expr], axes: Axes) -> Iterator[Array]:
    for own, terms in filter(None, map(polynomial_of, levels)):
        if max(map(sum, terms), default=0) == 1:
            row = np.zeros(len(axes) + 1)
            for powers, coefficient in terms.items():
                row[axes.index(own[powers.index(1)]) if any(powers) else -1] = coefficient
            yield row


def _eliminated(rows: Array, axis: int) -> Array:
    above, below = (rows[sign * rows[:, axis] > 0] for sign in (1, -1))
    kept = rows[rows[:, axis] == 0]
    if len(above) * len(below) > MAX_HALF_SPACES:
        return kept
    one, other = (above / above[:, [axis]])[:, None], (below / -below[:, [axis]])[None]
    sums = one + other
    sums[np.abs(sums) < ROUNDING * np.abs(one)] = 0
    return np.vstack([kept, sums.reshape(-1, rows.shape[1])])


def _polynomial_bounds(level: sympy.Expr, axes: Axes) -> Array:
    """If its highest terms are positive in every direction, they outgrow the others."""
    box = everywhere(axes)
    own, terms = polynomial_of(level) or ((), {})
    degree = max(map(sum, terms), default=0)
    if degree % 2 or not degree:
        return box
    least = _least_on_cube({p: c for p, c in terms.items() if sum(p) == degree}, own)
    if least > 0:
        sizes = [sum(abs(c) for p, c in terms.items() if sum(p) == k) for k in range(degree)]
        radius = 2 * max((size / least) ** (1 / (degree - k)) for k, size in enumerate(sizes))
        box[[*map(axes.index, own)]] = -radius, radius
    return box


def _least_on_cube(form: Polynomial, axes: Axes) -> float:
    """A lower bound of an even form on the surface of the cube [-1, 1]^n."""
    expression = sympy.Add(*(c * sympy.Mul(*map(pow, axes, p)) for p, c in form.items()))
    least = np.inf
    for x in axes:
        others = [other for other in axes if other != x]
        edges = np.linspace(-1, 1, _per_axis(len(others)) + 1)
        cells = {x: (1.0, 1.0), **_cells(others, [edges] * len(others))}
        least = min(least, float(enclose(expression, cells)[0].min()))
    return least


def _per_axis(count: int) -> int:
    return min(256, round(CELLS ** (1 / max(count, 1))))


def _cells(axes: Axes, edges: Sequence[Array]) -> dict[sympy.Symbol, tuple[Array, Array]]:
    lows, highs = (np.ix_(*(own[part] for own in edges)) for part in (np.s_[:-1], np.s_[1:]))
    return dict(zip(axes, zip(lows, highs, strict=True), strict=True))


def _pruned(region: Boolean, axes: Axes, box: Array, loose: Array) -> Array:
    """Divide the loose axes into cells, and keep the box of those that may meet the region."""
    divided = loose[:MOST_AXES]
    for _ in range(ROUNDS):
        if (box[:, 0] >= box[:, 1]).any():
            break
        edges = [_edges(box[axis], _per_axis(len(divided))) for axis in divided]
        cells = dict(zip(axes, map(tuple, box), strict=True))
        cells |= _cells([axes[axis] for axis in divided], edges)
        kept = np.broadcast_to(may_hold(region, cells), [len(own) - 1 for own in edges])
        before, box = box, box.copy()
        for axis, own, index in zip(divided, edges, np.nonzero(kept), strict=True):
            box[axis] = (own[index.min()], own[index.max() + 1]) if len(index) else (0, 0)
        if np.array_equal(before, box):
            break
    return box


def _edges(ends: Array, count: int) -> Array:
    low, high = ends
    if math.isfinite(high - low):
        return np.linspace(low, high, count + 1)
    powers = 10.0 ** np.arange(-3, FARTHEST + 1)
    return np.unique(np.clip([-np.inf, *-powers, 0, *powers, np.inf], low, high))
