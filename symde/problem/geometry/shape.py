"""The sides of the domain: faces of the box, walls along an axis, and curves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.functions import substitute
from symde.language.limits import Refusal
from symde.language.nodes import Distance, find
from symde.problem.geometry.domain import Domain, Fixed
from symde.problem.geometry.inequalities import extent, level_of, plane_of
from symde.problem.geometry.numeric import evaluate, margin
from symde.problem.geometry.samples import SLACK, Piece, Samples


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

    @cached_property
    def _curves(self) -> list[Piece]:
        curves = []
        for level in self.samples.levels:
            if plane_of(level) or not level.has(*self.domain.spatial):
                continue
            # Where the region lies on both sides of one curve, in turn, each has its own normal.
            where = (
                extent(self.domain.region, level) if -level in self.samples.levels else sympy.true
            )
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
        return bool(evaluate(self._beside(x, end, inward), self.samples.box).any())

    def _walls(self, x: sympy.Symbol, at: sympy.Expr) -> Iterator[Piece]:
        low, high = self.domain.ends(x)
        if x in self.domain.spatial and low < float(at) < high:
            for sign in (1, -1):
                where = self._beside(x, at, -sign) & ~self._beside(x, at, sign)
                normal = self.domain.axis_normal(x, sign)
                yield Piece({x: at}, sympy.to_nnf(where, False), normal=normal)

    def _beside(self, x: sympy.Symbol, at: sympy.Expr, direction: int) -> Boolean:
        """The region just to one side of the plane `x = at`."""

        def limit(inequality: sympy.Rel) -> Boolean:
            level = level_of(inequality)
            if solids := find(level, Distance):
                # A face of a solid that lies in the plane is a side of the solid alone.
                return substitute(level, {x: at}) < -max(margin(each) for each in solids)
            value = substitute(level, {x: at})
            if value.is_zero:
                value = direction * substitute(level.diff(x), {x: at})
            if value.has(sympy.nan, sympy.zoo, sympy.I):
                return substitute(inequality, {x: at + direction * sympy.Float(SLACK)})
            return (value < 0).canonical

        try:
            return self.domain.region.xreplace(
                {a: limit(a) for a in find(self.domain.region, sympy.Rel)}
            )
        except (Refusal, TypeError):
            # SymPy cannot order complex numbers.
            raise ProblemError(f"The region's inequalities are not real at {x} = {at}.") from None
