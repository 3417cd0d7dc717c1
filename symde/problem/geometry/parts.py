"""The parts that unknowns live on, and the seams: their sides that lie inside the domain."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.language.nodes import find
from symde.problem.geometry.domain import normal_component
from symde.problem.geometry.inequalities import level_of, plane_of, smooth_sides
from symde.problem.geometry.masks import along, lies_on
from symde.problem.geometry.numeric import Points, evaluate, size
from symde.problem.geometry.samples import INEQUALITIES, Piece, Samples
from symde.problem.geometry.shape import Shape

# An inequality ends on a side if it changes across this share of the side's samples, and on all
# of the side if it changes across all but this share.
FLUSH = 0.004
INSIDE, OUTSIDE = -1, 1


@dataclass(frozen=True)
class Part(Shape):
    """Where the unknown `owner` lives: the points of the `whole` at which `where` is true.

    `inner` gives, for each level of any part, the one level that stands for its curve.
    """

    whole: Shape
    owner: str
    where: Boolean
    inner: Mapping[sympy.Expr, sympy.Expr]

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.domain, frozenset(self.inner.values()))

    @property
    def is_box(self) -> bool:
        return False

    @cached_property
    def normals(self) -> dict[sympy.Symbol, sympy.Symbol]:
        """The components of the normal that points out of this part, until the side is known."""
        return {x: normal_component(x, self.owner) for x in self.domain.spatial}

    @cached_property
    def sides(self) -> list[Piece]:
        return [*filter(self.samples.touches, map(self._share, self.whole.sides)), *self.seams]

    @cached_property
    def walls(self) -> list[Piece]:
        return [side for side in self.sides if side.fixed and side.normal]

    @cached_property
    def seams(self) -> list[Piece]:
        seams = []
        for side in self._candidates():
            masks = [self.seen(self._smooth, side, INSIDE), ~self.seen(self._smooth, side, OUTSIDE)]
            masks += [self._kept_in(side, direction) for direction in (INSIDE, OUTSIDE)]
            seams.append(side._replace(where=_all_of(masks)))
        return list(filter(self.samples.touches, seams))

    def beside(self, side: Piece) -> dict[int, Boolean]:
        """The directions, along a side's normal, in which the part lies, and for each, where."""
        found = {}
        for direction in (INSIDE, OUTSIDE):
            points = self._nudged(side, direction)
            within = evaluate(sympy.And(*self._bounds), points)
            if (holds := within & evaluate(self._smooth, points)).mean() > FLUSH:
                is_all = holds.all() and side.where != sympy.true
                found[direction] = (
                    sympy.true if is_all else self.seen(self._smooth, side, direction)
                )
        return found

    def seen(self, condition: Boolean, side: Piece, direction: int) -> Boolean:
        """What a condition is just off a side, written so that it has that value on the side."""
        bare = side._replace(where=sympy.true)
        near, far = (self._nudged(bare, each) for each in (direction, -direction))
        values = {}
        for inequality in find(condition, *INEQUALITIES) if size(near) else ():
            here = evaluate(inequality, near)
            flips = here != evaluate(inequality, far)
            if flips.mean() > FLUSH:
                holds = bool(here[flips].mean() > 0.5)
                flush = lies_on(level_of(inequality), self.samples)
                partly = inequality | flush if holds else inequality & ~flush
                values[inequality] = sympy.sympify(holds) if flips.mean() > 1 - FLUSH else partly
        return sympy.sympify(condition.xreplace(values))

    @cached_property
    def _smooth(self) -> Boolean:
        return smooth_sides(self.where)

    @cached_property
    def _bounds(self) -> list[Boolean]:
        """The inequalities of the region, and those of the box."""
        faces = (item for face in self.domain.faces() for item in face.items())
        walls = [x > end if end == self.domain.variables[x].low else x < end for x, end in faces]
        return [*sympy.And.make_args(self.domain.region), *walls]

    def _kept_in(self, side: Piece, direction: int) -> Boolean:
        """Where the domain goes on beside a side, leaving out what holds on all of its boundary."""
        seen = ((bound, self.seen(bound, side, direction)) for bound in self._bounds)
        return sympy.And(*(own for bound, own in seen if own != bound))

    def _share(self, side: Piece) -> Piece:
        where = side.where & self.seen(self._smooth, side, INSIDE)
        if side.level in self.inner.values():
            where &= self._kept_in(side, INSIDE) & ~self._kept_in(side, OUTSIDE)
        return side._replace(where=sympy.to_nnf(where, False))

    def _candidates(self) -> Iterator[Piece]:
        for level in _levels(self._smooth):
            if plane := plane_of(level):
                x, at = plane
                low, high = self.domain.ends(x)
                if x in self.domain.spatial and at.is_number and low < float(at) < high:
                    sign = 1 if level.diff(x) > 0 else -1
                    yield Piece({x: at}, normal=self.domain.axis_normal(x, sign))
            elif level in self.inner:
                yield Piece({}, level=self.inner[level], normal=self.domain.normal_of(level))

    def _nudged(self, side: Piece, direction: int) -> Points:
        """Samples of a side, moved off it along its normal."""
        points = self.samples.evenly(side)
        step = direction * self.samples.step(self.where)
        normal = self.domain.normal_on(side.fixed) if side.normal is None else side.normal
        with np.errstate(all="ignore"):
            pairs = self.domain.normals.items()
            moved = {x: points[x] + step * evaluate(normal[n], points) for x, n in pairs}
        return {**points, **moved}


def as_parts(wheres: Mapping[str, Boolean], whole: Shape) -> dict[str, Part]:
    """The part of each unknown. Unknowns that live together share one."""
    spatial, inner = whole.domain.spatial, dict[sympy.Expr, sympy.Expr]()
    levels = (level for where in wheres.values() for level in _levels(smooth_sides(where)))
    curved = [own for own in dict.fromkeys(levels) if own.has(*spatial) and not plane_of(own)]
    samples = Samples(whole.domain, frozenset(curved))
    for level in curved:
        side = Piece({}, level=level, normal=whole.domain.normal_of(level))
        alike = (
            other
            for other in dict.fromkeys([*whole.samples.levels, *inner.values()])
            if other in (level, -level)
            or (
                other in inner
                and along(other, side, samples) == side
                and _covers(side, other, samples)
            )
        )
        inner[level] = next(alike, level)
    parts: dict[Boolean, Part] = {}
    for name, where in wheres.items():
        parts.setdefault(where, Part(whole.domain, whole, name, where, inner))
    return {name: parts[where] for name, where in wheres.items()}


def _all_of(masks: Sequence[Boolean]) -> Boolean:
    """Their conjunction, without the alternatives of which one is demanded anyway."""
    terms = {*sympy.And.make_args(sympy.to_nnf(sympy.And(*masks), False))}
    return sympy.And(*(t for t in terms if not isinstance(t, sympy.Or) or terms.isdisjoint(t.args)))


def _covers(side: Piece, level: sympy.Expr, samples: Samples) -> bool:
    """Whether all of a level lies on a side."""
    other = Piece({}, level=level, normal=samples.domain.normal_of(level))
    return along(side.level, other, samples) == other


def _levels(condition: Boolean) -> list[sympy.Expr]:
    return list(dict.fromkeys(map(level_of, sympy.ordered(find(condition, *INEQUALITIES)))))
