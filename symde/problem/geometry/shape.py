"""The sides of the domain: faces of the box, walls along an axis, and curves."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.functions import substitute
from symde.language.limits import Refusal
from symde.language.nodes import Distance, find
from symde.problem.geometry.bounds import bounds_below
from symde.problem.geometry.domain import Domain, Fixed
from symde.problem.geometry.inequalities import extent, level_of, plane_of, solid_of
from symde.problem.geometry.masks import along, lies_on
from symde.problem.geometry.numeric import Array, evaluate, margin
from symde.problem.geometry.samples import SLACK, Piece, Samples
from symde.problem.geometry.terms import overlaps, widened

# From this many sides on, it pays to sort out those that are far from a curve.
MANY_SIDES = 16


@dataclass(frozen=True)
class Shape:
    domain: Domain

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.domain)

    @property
    def is_box(self) -> bool:
        return self.domain.region == sympy.true

    @cached_property
    def sides(self) -> list[Piece]:
        """The spatial boundary: faces of the box, then walls along an axis, then levels."""
        faces = filter(None, map(self._face, self.domain.faces()))
        return [*faces, *self.walls, *self._curves]

    @cached_property
    def walls(self) -> list[Piece]:
        """The sides that run along an axis inside the box."""
        planes: dict[tuple[sympy.Symbol, sympy.Expr], list[sympy.Expr]] = defaultdict(list)
        for level in self.samples.levels:
            if plane := plane_of(level):
                planes[plane].append(level)
        walls = (wall for (x, at), levels in planes.items() for wall in self._walls(x, at, levels))
        return list(filter(self.samples.touches, walls))

    @property
    def levels(self) -> tuple[sympy.Expr, ...]:
        return tuple(curve.level for curve in self._curves)

    def sides_near(self, curve: sympy.Expr) -> list[Piece]:
        """Those of which some part may lie on a curve."""
        axes = list(self.domain.variables)
        if len(self.sides) < MANY_SIDES or not curve.free_symbols <= {*axes}:
            return self.sides
        boxes = [bounds_below(curve, axes, below) for below in (True, False)]
        near = [overlaps(self._boxes, widened(box, self.samples.terms.margin)) for box in boxes]
        return [self.sides[index] for index in np.flatnonzero(near[0] & near[1])]

    @cached_property
    def _boxes(self) -> Array:
        return np.array([self.samples.terms.box_of(self.samples.points(s)) for s in self.sides])

    @cached_property
    def _curves(self) -> list[Piece]:
        curves = []
        for level in self.samples.levels:
            if plane_of(level) or level.free_symbols.isdisjoint(self.domain.spatial):
                continue
            # Where the region lies on both sides of one curve, in turn, each has its own normal.
            is_twice = -level in self.samples.levels
            where = extent(self.domain.region, level) if is_twice else sympy.true
            curves.append(Piece({}, where, level, self.domain.normal_of(level)))
        return list(filter(self.samples.touches, curves))

    def _face(self, face: Fixed) -> Piece | None:
        """A face of the box, if the region meets it in more than a point."""
        if self.is_box:
            return Piece(face)
        ((x, end),) = face.items()
        if self.samples.star:
            is_met = not self.domain.region.has(x) or self.samples.rays_reach(x, float(end))
            return Piece(face) if is_met else None
        inward = 1 if end == self.domain.variables[x].low else -1
        within = self._beside(self.samples.terms.across(x, end), x, end, inward)
        if not self.samples.reach(face, within):
            return None
        solids = (curve for curve in self._curves if solid_of(curve.level))
        if any(along(x - end, side, self.samples) for side in solids):
            return Piece(face, within, normal=self.domain.normal_on(face))
        return Piece(face)

    def _walls(self, x: sympy.Symbol, at: sympy.Expr, levels: list[sympy.Expr]) -> Iterator[Piece]:
        low, high = self.domain.ends(x)
        if x in self.domain.spatial and low < float(at) < high:
            near = self.samples.terms.across(x, at, levels)
            for sign in (1, -1):
                behind, beyond = (self._beside(near, x, at, own * sign, own > 0) for own in (-1, 1))
                normal = self.domain.axis_normal(x, sign)
                yield Piece({x: at}, sympy.to_nnf(behind & ~beyond, False), normal=normal)

    def _beside(
        self,
        terms: Sequence[Boolean],
        x: sympy.Symbol,
        at: sympy.Expr,
        direction: int,
        with_faces: bool = False,
    ) -> Boolean:
        """Some terms of the region, just to one side of the plane `x = at`.

        A face of a solid that lies in the plane is a side of the solid alone: it is left out of
        the region behind the plane, and `with_faces` adds it to what lies beyond.
        """

        def limit(inequality: sympy.Rel) -> Boolean:
            level = level_of(inequality)
            if solid := solid_of(level):
                return self._solid_beside(inequality, solid, {x: at}, with_faces)
            value = substitute(level, {x: at})
            if x in level.free_symbols and value.is_zero:
                value = direction * substitute(level.diff(x), {x: at})
            if value.has(sympy.nan, sympy.zoo, sympy.I):
                return substitute(inequality, {x: at + direction * sympy.Float(SLACK)})
            return _is_negative(value)

        try:
            limits = ({a: limit(a) for a in find(term, sympy.Rel)} for term in terms)
            return sympy.And(*(term.xreplace(own) for term, own in zip(terms, limits, strict=True)))
        except (Refusal, TypeError):
            # SymPy cannot order complex numbers.
            raise ProblemError(f"The region's inequalities are not real at {x} = {at}.") from None

    def _solid_beside(
        self, inequality: sympy.Rel, solid: Distance, plane: Fixed, with_faces: bool
    ) -> Boolean:
        ((x, at),) = plane.items()
        if x not in solid.point:
            return inequality
        low, high = solid.solid.bounds[solid.point.index(x)]
        if level_of(inequality) == solid and not with_faces and not low < float(at) < high:
            return sympy.false
        own, distance = (substitute(each, plane) for each in (inequality, solid))
        if (np.abs(evaluate(distance, self.samples.box)) > margin(solid)).all():
            return own
        flush = lies_on(distance, self.samples)
        return own | flush if with_faces else own & ~flush


@lru_cache(maxsize=8192)
def _is_negative(value: sympy.Expr) -> Boolean:
    return (value < 0).canonical
