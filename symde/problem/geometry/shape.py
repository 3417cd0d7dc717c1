"""The sides of the domain: faces of the box, walls along an axis, and curves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.functions import substitute
from symde.language.limits import Refusal
from symde.language.nodes import find
from symde.problem.geometry.bounds import bounds_below
from symde.problem.geometry.domain import Domain, Fixed
from symde.problem.geometry.inequalities import extent, level_of, plane_of, solid_of
from symde.problem.geometry.masks import lies_on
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
        faces = [Piece(face) for face in self.domain.faces() if self._reaches(face)]
        return [*faces, *self.walls, *self._curves]

    @cached_property
    def walls(self) -> list[Piece]:
        """The sides that run along an axis inside the box."""
        planes = dict.fromkeys(filter(None, map(plane_of, self.samples.levels)))
        return [
            wall for plane in planes for wall in self._walls(*plane) if self.samples.touches(wall)
        ]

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

    def _reaches(self, face: Fixed) -> bool:
        """Whether the region meets a face of the box in more than a point."""
        if self.is_box:
            return True
        ((x, end),) = face.items()
        if self.samples.star:
            return not self.domain.region.has(x) or self.samples.rays_reach(x, float(end))
        inward = 1 if end == self.domain.variables[x].low else -1
        return self.samples.reach(face, self._beside(x, end, inward))

    def _walls(self, x: sympy.Symbol, at: sympy.Expr) -> Iterator[Piece]:
        low, high = self.domain.ends(x)
        if x in self.domain.spatial and low < float(at) < high:
            for sign in (1, -1):
                where = self._beside(x, at, -sign) & ~self._beside(x, at, sign, with_faces=True)
                normal = self.domain.axis_normal(x, sign)
                yield Piece({x: at}, sympy.to_nnf(where, False), normal=normal)

    def _beside(
        self, x: sympy.Symbol, at: sympy.Expr, direction: int, with_faces: bool = False
    ) -> Boolean:
        """The region just to one side of the plane `x = at`.

        A face of a solid that lies in the plane is a side of the solid alone: it is left out of
        the region behind the plane, and `with_faces` adds it to what lies beyond.
        """

        def limit(inequality: sympy.Rel) -> Boolean:
            level = level_of(inequality)
            if solid := solid_of(level):
                own, distance = (substitute(each, {x: at}) for each in (inequality, solid))
                if (np.abs(evaluate(distance, self.samples.box)) > margin(solid)).all():
                    return own
                flush = lies_on(distance, self.samples)
                return own | flush if with_faces else own & ~flush
            value = substitute(level, {x: at})
            if value.is_zero:
                value = direction * substitute(level.diff(x), {x: at})
            if value.has(sympy.nan, sympy.zoo, sympy.I):
                return substitute(inequality, {x: at + direction * sympy.Float(SLACK)})
            return (value < 0).canonical

        try:
            near = self.samples.terms.across({x: float(at)} if at.is_number else {})
            return sympy.And(*(t.xreplace({a: limit(a) for a in find(t, sympy.Rel)}) for t in near))
        except (Refusal, TypeError):
            # SymPy cannot order complex numbers.
            raise ProblemError(f"The region's inequalities are not real at {x} = {at}.") from None
