"""Sample points of the domain, and of its pieces."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.language.nodes import Distance, Marks, find
from symde.problem.geometry import moving, numeric
from symde.problem.geometry.bounds import bounds_below
from symde.problem.geometry.domain import Domain, Fixed
from symde.problem.geometry.inequalities import extent, level_of, solid_of
from symde.problem.geometry.intervals import cells_on, enclose
from symde.problem.geometry.numeric import Points, evaluate, select, size
from symde.problem.geometry.polynomials import ellipsoid_of
from symde.problem.geometry.rays import MANY_VARIABLES, THIN, Function, Star, find_star
from symde.problem.geometry.terms import Terms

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
# Many ellipsoids share so many samples, but each has the least. If the box holds less than enough
# of an ellipsoid's, it is sampled like any other level.
ON_ALL_LEVELS, LEAST, ENOUGH = 65536, 256, 0.1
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
    _on_piece: dict[object, Points] = field(default_factory=dict)
    _on_level: dict[sympy.Expr, Points] = field(default_factory=dict)

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.domain)

    @property
    def levels(self) -> Collection[sympy.Expr]:
        """Those of all the region's inequalities, whether they bound it or not."""
        return self.terms.holders.keys()

    def points(self, piece: Piece) -> Points:
        """Samples of the part of the closed domain that lies on a piece."""
        key = (*piece.fixed.items(), piece.where, piece.level)
        if key not in self._on_piece:
            self._on_piece[key] = self._sampled(piece)
        return self._on_piece[key]

    def evenly(self, piece: Piece) -> Points:
        """As `points`, but with none crowded at the ends of its mask, unless it has no others."""
        points = self.points(piece._replace(where=sympy.true))
        points = select(points, evaluate(piece.where, points))
        return points if size(points) else self.points(piece)

    def _sampled(self, piece: Piece) -> Points:
        if piece.where == sympy.false:
            return select(self.box, np.s_[:0])
        if self.star:
            points = self._along_rays(piece)
        else:
            points = self.box if piece.level is None else self._project(piece.level)
            if piece.level is None and piece.where != sympy.true:
                points = self.beside(piece.where)
        points = {**points, **{x: evaluate(at, points) for x, at in piece.fixed.items()}}
        if piece.where != sympy.true:
            points = select(points, evaluate(piece.where, points))
        return select(points, self.terms.hold(points, SLACK)) if piece.level is None else points

    def beside(self, conditions: sympy.Basic) -> Points:
        """Samples of the box, with more on both sides of where each of the conditions changes."""
        groups, few = [self.box], {x: own[:FEW] for x, own in self.box.items()}
        levels = [level_of(each) for each in find(conditions, *INEQUALITIES)]
        if len(conditions.free_symbols) > 1 and levels:
            groups.append(self._between(levels))
        for level in levels:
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

    def _between(self, levels: Collection[sympy.Expr]) -> Points:
        """Samples that fill the cells between the ends of the levels equally, however small."""
        axes = list(self.domain.variables)
        known = (level for level in levels if level.free_symbols <= {*axes})
        boxes = [bounds_below(level, axes, below) for level in known for below in (True, False)]
        points = dict(self.box)
        for axis, x in enumerate(axes):
            low, high = self.domain.ends(x)
            if np.isfinite(high - low):
                cuts = np.clip([low, high, *(end for box in boxes for end in box[axis])], low, high)
                cuts = np.unique(cuts)
                points[x] = np.interp(numeric.shares(axis), np.linspace(0, 1, len(cuts)), cuts)
        return points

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
        margins = [
            self.terms.margin,
            *map(numeric.margin, find(sympy.Tuple(*conditions), Distance)),
        ]
        least = DIFFERENCE * min(np.nan_to_num(widths, posinf=1.0), default=1.0)
        return max(least, MARGINS * max(margins))

    def reach(self, face: Fixed, within: Boolean) -> bool:
        """Whether a condition holds on some of a face. However little that is, it gets samples."""
        if within == sympy.false or evaluate(within, self.box).any():
            return within != sympy.false
        cells = {x: self.domain.ends(x) for x in self.domain.variables}
        terms = (term for term in sympy.And.make_args(within) if term.is_Relational)
        if any(enclose(level_of(term), cells)[0] >= 0 for term in terms):
            return False
        points = self.beside(within)
        points = select(points, evaluate(within, points, -SLACK))
        points = {**points, **{x: evaluate(at, points) for x, at in face.items()}}
        if size(points):
            self._on_piece[*face.items(), sympy.true, None] = points
        return size(points) > 0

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
        pairs = dict(zip(self.domain.variables, shares, strict=True))
        spread = {x: numeric.spread(share, *self.domain.ends(x)) for x, share in pairs.items()}
        points = moving.with_starts(spread, self.domain.starts)
        return {**points} | {
            own.symbol: numeric.spread(pairs[own.symbol], *moving.ends_at(own, points))
            for own in moving.moving(self.domain.variables.values())
        }

    @cached_property
    def is_elusive(self) -> bool:
        """Whether the region has many variables, and too few samples of the box fall into it."""
        region = self.domain.region
        if len(self.domain.variables) < MANY_VARIABLES or len(region.free_symbols) < MANY_VARIABLES:
            return False
        return evaluate(region, self.box).mean() < THIN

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
            solid = solid_of(level)
            points = select(*(self._on_solid(solid) if solid else self._on_curve(level)))
            if level in self.inner or level not in self.levels:
                points = select(points, self.terms.hold(points, SLACK))
            elif solid:
                points = select(points, self._bounds_at(level, solid.point, points))
            elif not size(points := self._bounding(level, points)):
                points = self._bounding(level, self._searched(level))
            self._on_level[level] = points
        return self._on_level[level]

    def _on_curve(self, level: sympy.Expr) -> tuple[Points, numeric.Array]:
        """Points near a level, and which of them lie on it within the box."""
        count = max(LEAST, min(numeric.SAMPLES, ON_ALL_LEVELS // max(1, len(self.levels))))
        ellipsoid = ellipsoid_of(level)
        points = {x: values[:count] for x, values in self.box.items()}
        if ellipsoid:
            directions = numeric.directions(len(ellipsoid.axes))[:, :count]
            found = ellipsoid.centre[:, None] + ellipsoid.frame @ directions
            points |= dict(zip(ellipsoid.axes, found, strict=True))
            # Of a large one, the box may hold too small a share.
            if (kept := self._in_box(points, ellipsoid.axes, 0.0)).mean() > ENOUGH:
                return points, kept
        return self._onto(level, self.box)

    def _bounding(self, level: sympy.Expr, points: Points) -> Points:
        """Those of some points on a level at which the region ends."""
        own = self.terms.around(level)
        kept = self.terms.hold(points, but=own)
        if len(own) > 1 or not own[0].is_Relational:
            kept &= evaluate(extent(sympy.And(*own), level), points)
        return select(points, kept)

    def _searched(self, level: sympy.Expr) -> Points:
        """Points of a side that is too small to be hit by chance, from cells that may hold it."""
        own = extent(sympy.And(*self.terms.around(level)), level)
        axes = [x for x in self.domain.variables if x in level.free_symbols | own.free_symbols]
        box = np.array([self.domain.ends(x) for x in axes])
        found = cells_on(level, own, axes, box, numeric.SAMPLES)
        starts = {x: values[: found.shape[1]] for x, values in self.box.items()}
        return select(*self._onto(level, starts | dict(zip(axes, found, strict=True))))

    def _on_solid(self, distance: Distance) -> tuple[Points, numeric.Array]:
        """The samples of a solid's sides, and which of them lie in the closed box."""
        own, margin = distance.solid.samples(), numeric.margin(distance)
        points = {x: np.resize(values, len(own)) for x, values in self.box.items()}
        points |= dict(zip(distance.point, own.T, strict=True))
        return points, self._in_box(points, distance.point, margin)

    def _in_box(self, points: Points, axes: Iterable[sympy.Symbol], slack: float) -> numeric.Array:
        ends = ((points[x], *self.domain.ends(x)) for x in axes)
        return np.all([(low - slack < at) & (at < high + slack) for at, low, high in ends], axis=0)

    def _bounds_at(
        self, level: sympy.Expr, axes: Collection[sympy.Symbol], points: Points
    ) -> numeric.Array:
        """Where the region ends on a solid. Its faces may be flush with other sides."""
        step = self.step()
        own = self.terms.around(level)
        is_alone = len(own) == 1 and own[0].is_Relational
        normal = {x: step * evaluate(level.diff(x), points) for x in axes}
        near, far = (
            {**points, **{x: points[x] + sign * normal[x] for x in axes}} for sign in (-1, 1)
        )
        within = self._in_box(near, axes, 0.0) & self.terms.hold(near, but=own * is_alone)
        return within if is_alone else within & ~self.terms.hold(far)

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
