"""Sample points of the domain, and of its pieces."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.language.nodes import Distance, Marks, find
from symde.problem.geometry import numeric
from symde.problem.geometry.domain import Domain, Fixed
from symde.problem.geometry.inequalities import extent, level_of, solid_of
from symde.problem.geometry.numeric import Points, evaluate, select, size
from symde.problem.geometry.rays import MANY_VARIABLES, THIN, Function, Star, find_star

# Rounding must not put a point of the boundary outside the region.
SLACK = 1e-12
# Newton's method halves the distance to a small hole at each step, until it is near.
NEWTON_STEPS = 60
# As shares of the box: the step of a finite difference, and the distance that is on a level.
DIFFERENCE, ARRIVED = 1e-7, 1e-12
# The directions in which an elusive region is sampled.
RAYS = 512
# So many samples stand this share of the box to each side of where a part ends.
FEW, NUDGE = 64, 1e-10
# A step off a solid's side is this many times what its distance may be off by.
MARGINS = 3
INEQUALITIES = (sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)


class Piece(NamedTuple):
    """Where some coordinates are `fixed`, `where` is true, and `level` is zero.

    A side of the region carries its outward `normal`; a face of the box needs none.
    """

    fixed: Fixed
    where: Boolean = sympy.true
    level: sympy.Expr | None = None
    normal: Fixed | None = None


@dataclass(frozen=True)
class Samples:
    """A level among the `inner` ones is also sampled where it runs through the region."""

    domain: Domain
    inner: frozenset[sympy.Expr] = frozenset()
    _sizes: dict[sympy.Expr, float] = field(default_factory=dict)
    _on_level: dict[sympy.Expr, Points] = field(default_factory=dict)

    @cached_property
    def levels(self) -> list[sympy.Expr]:
        """Those of all the region's inequalities, whether they bound it or not."""
        inequalities = sympy.ordered(find(self.domain.region, sympy.Rel))
        return list(dict.fromkeys(map(level_of, inequalities)))

    def points(self, piece: Piece) -> Points:
        """Samples of the part of the closed domain that lies on a piece."""
        if self.star:
            points = self._along_rays(piece)
        else:
            points = self.box if piece.level is None else self._project(piece.level)
            if piece.level is None and piece.where != sympy.true:
                points = self.beside(piece.where)
        points = {**points, **{x: evaluate(at, points) for x, at in piece.fixed.items()}}
        inside = evaluate(self.domain.region, points, SLACK) if piece.level is None else True
        return select(points, inside & evaluate(piece.where, points))

    def beside(self, conditions: sympy.Basic) -> Points:
        """Samples of the box, with more on both sides of where each of the conditions changes."""
        groups, few = [self.box], {x: own[:FEW] for x, own in self.box.items()}
        for level in map(level_of, find(conditions, *INEQUALITIES)):
            if find(level, Distance, Marks):
                continue
            points, _ = self._onto(level, few)
            for nudge in (-NUDGE, NUDGE):
                moved, kept = dict(points), np.full(FEW, True)
                for index, x in enumerate(filter(level.has, self.domain.variables)):
                    low, high = self.domain.ends(x)
                    moved[x] = (
                        points[x] + nudge * np.nan_to_num(high - low, posinf=1.0) / np.e**index
                    )
                    kept &= (low < moved[x]) & (moved[x] < high)
                groups.append(select(moved, kept))
        return {x: np.concatenate([group[x] for group in groups]) for x in self.box}

    def size_of(self, curve: sympy.Expr) -> float:
        """How large an expression usually is in the box; NaN if it has no value there."""
        if curve not in self._sizes:
            sizes = np.abs(evaluate(curve, self.box))
            is_known = np.isfinite(sizes).any()
            self._sizes[curve] = float(np.nanmedian(sizes)) if is_known else np.nan
        return self._sizes[curve]

    def step(self, *conditions: sympy.Basic) -> float:
        """A distance that leaves any side of the region or of the conditions, and no more."""
        widths = [high - low for low, high in map(self.domain.ends, self.domain.spatial)]
        solids = find(sympy.Tuple(self.domain.region, *conditions), Distance)
        least = DIFFERENCE * min(np.nan_to_num(widths, posinf=1.0), default=1.0)
        return max([least, *(MARGINS * numeric.margin(each) for each in solids)])

    def may_meet(self, curve: sympy.Expr, side: Piece) -> bool:
        return True

    def touches(self, piece: Piece) -> bool:
        return size(self.points(piece)) > 0

    @cached_property
    def box(self) -> Points:
        return self.scatter([numeric.shares(i) for i in range(len(self.domain.variables))])

    @cached_property
    def closed_box(self) -> Points:
        return self.scatter([numeric.closed_shares(i) for i in range(len(self.domain.variables))])

    def scatter(self, shares: list[numeric.Array]) -> Points:
        """Points of the box, from their shares of each range."""
        pairs = zip(self.domain.variables, shares, strict=True)
        points = {x: numeric.spread(share, *self.domain.ends(x)) for x, share in pairs}
        return points | {end: evaluate(start, points) for end, start in self.domain.starts.items()}

    @cached_property
    def is_elusive(self) -> bool:
        """Whether the region has many variables, and too few samples of the box fall into it."""
        region = self.domain.region
        return (
            len(region.free_symbols) >= MANY_VARIABLES and evaluate(region, self.box).mean() < THIN
        )

    @cached_property
    def star(self) -> Star | None:
        """An elusive region, as it is sampled along rays."""
        return self._slice({}) if self.is_elusive else None

    def rays_reach(self, x: sympy.Symbol, end: float) -> bool:
        """Whether a ray of the star meets a face of the box."""
        low, high = self.domain.ends(x)
        return bool((np.abs(self._exits[x] - end) < ARRIVED * (high - low)).any())

    @cached_property
    def _directions(self) -> numeric.Array:
        """Random ones, and some close to each axis, which find the faces that are barely met."""
        count = len(self.domain.variables)
        random = np.random.default_rng(0).normal(size=(count, RAYS + 2 * count))
        random[:, RAYS:] = np.hstack([np.eye(count), -np.eye(count)]) + 1e-4 * random[:, RAYS:]
        return random

    @cached_property
    def _exits(self) -> Points:
        """Where rays leave the box without having left the region."""
        assert self.star
        last, past = self.star.outline(self._directions)
        return select(dict(zip(self.domain.variables, last, strict=True)), (last == past).all(0))

    def _on_arrays(self, expression: sympy.Basic) -> Function:
        variables = self.domain.variables
        return lambda points: evaluate(expression, dict(zip(variables, points, strict=True)))

    def _slice(self, fixed: Fixed) -> Star | None:
        domain, cut = self.domain, self.domain.region.free_symbols
        at = {x: float(evaluate(fixed.get(x, x), self.box)[0]) for x in domain.variables}
        ends = [domain.ends(x) if x in cut - {*fixed} else (at[x],) * 2 for x in domain.variables]
        levels = [self._on_arrays(level) for level in self.levels]
        return find_star(self._on_arrays(domain.region), levels, *np.array(ends).T)

    def _along_rays(self, piece: Piece) -> Points:
        cut = self.domain.region.free_symbols
        star = self._slice(piece.fixed) if cut & {*piece.fixed} else self.star
        if star is None:
            return self.box
        if piece.level is None:
            found = star.interior(self._directions[:, :RAYS], numeric.shares(0)[:RAYS])
        else:
            found = star.side(self._directions[:, :RAYS], self._on_arrays(piece.level))
        points = {x: values[: found.shape[1]] for x, values in self.box.items()}
        return points | {
            x: row for x, row in zip(self.domain.variables, found, strict=True) if x in cut
        }

    def _project(self, level: sympy.Expr) -> Points:
        """The samples of the box, moved onto the part of a level that bounds the region."""
        if level not in self._on_level:
            region, solid = self.domain.region, solid_of(level)
            points, kept = self._on_solid(solid) if solid else self._onto(level, self.box)
            if level in self.inner or level not in self.levels:
                kept &= evaluate(region, points, SLACK)
            elif solid:
                kept &= self._bounds_at(level, points)
            else:
                kept &= evaluate(extent(region, level), points)
            self._on_level[level] = select(points, kept)
        return self._on_level[level]

    def _on_solid(self, distance: Distance) -> tuple[Points, numeric.Array]:
        """The samples of a solid's sides, and which of them lie in the closed box."""
        own, margin = distance.solid.samples(), numeric.margin(distance)
        points = {x: np.resize(values, len(own)) for x, values in self.box.items()}
        points |= dict(zip(distance.point, own.T, strict=True))
        return points, self._in_box(points, distance.point, margin)

    def _in_box(self, points: Points, axes: Iterable[sympy.Symbol], slack: float) -> numeric.Array:
        ends = ((points[x], *self.domain.ends(x)) for x in axes)
        return np.all([(low - slack < at) & (at < high + slack) for at, low, high in ends], axis=0)

    def _bounds_at(self, level: sympy.Expr, points: Points) -> numeric.Array:
        """Where the region ends on a solid. Its faces may be flush with other sides."""
        axes, step = solid_of(level).point, self.step()
        normal = {x: step * evaluate(level.diff(x), points) for x in axes}
        near, far = (
            {**points, **{x: points[x] + sign * normal[x] for x in axes}} for sign in (-1, 1)
        )
        within = self._in_box(near, axes, 0.0) & evaluate(self.domain.region, near)
        return within & ~evaluate(self.domain.region, far)

    def _onto(self, level: sympy.Expr, starts: Points) -> tuple[Points, numeric.Array]:
        """Points moved toward a level, and which of them have reached it within the box."""
        ends = {x: self.domain.ends(x) for x in self.domain.variables if level.has(x)}
        widths = {x: np.nan_to_num(high - low, posinf=1.0) for x, (low, high) in ends.items()}
        points = dict(starts)
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS):
                distance = _approach(level, points, widths)
                if not (distance > ARRIVED).any():
                    break
        kept = distance <= ARRIVED
        for x, (low, high) in ends.items():
            kept &= (low < points[x]) & (points[x] < high)
        return points, kept


def _approach(
    level: sympy.Expr, points: dict[sympy.Expr, numeric.Array], widths: dict[sympy.Symbol, float]
) -> numeric.Array:
    """Move the points by one step of Newton's method, and return how far they went."""
    value = evaluate(level, points)
    slopes = {
        x: (evaluate(level, {**points, x: points[x] + DIFFERENCE * width}) - value) / DIFFERENCE
        for x, width in widths.items()
    }
    square = sum(slope**2 for slope in slopes.values())
    for x, width in widths.items():
        points[x] = points[x] - width * value * slopes[x] / square
    return np.abs(value) / np.sqrt(square)
