"""Where on the coarse mesh each piece of a form holds. Refined meshes inherit it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from symde.compiler.form import Condition, Law, Rows, UnfitError
from symde.compiler.program import Kernel, Probe, Program
from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh, fingerprints
from symde.meshing.coarse import Coarse
from symde.meshing.cracks import cracked
from symde.meshing.simplex import Array


@dataclass(frozen=True)
class Rim:
    """Facets (coarse patch, facet) on which the same fields end, under the same conditions.

    `ending` gives each such field's side: 1 if it lives in the marked patch, and -1 if across.
    `fixed` are those whose values are given, and `weak` the other conditions, each with the sign
    that takes the marked patch's outward normal to its own.
    """

    marks: Mask
    laws: tuple[tuple[Law, int], ...]
    ending: dict[int, int]
    fixed: frozenset[int]
    weak: tuple[tuple[Condition, int], ...]


class Parts:
    """`present` (patch, field) says where fields live, and `held` where each condition holds."""

    def __init__(self, program: Program, coarse: Coarse) -> None:
        assert program.form
        self.program, self.form = program, program.form
        self._lay(coarse)
        if (cracks := self._cracks()).any():
            if coarse.seams:
                raise UnfitError("Fitted patches cannot take a crack in a periodic region.")
            self._lay(cracked(coarse, cracks))
        names = [field.unknown for field in program.fields]
        names += map(str, range(len(names), self.form.count))
        self.kin = np.equal.outer(names, names).astype(float)

    def _lay(self, coarse: Coarse) -> None:
        mesh = self.mesh = Mesh.of(coarse)
        points = coarse.images(simplex.inside(mesh.dimension))
        self.middles, self.centres = points[:, :-1], points[:, -1]
        marks = fingerprints(len(mesh.vertices))
        keys = marks[mesh.facets].sum(axis=2)
        order = np.argsort(keys, axis=None)
        self._keys, self._order, self._marks = keys.ravel()[order], order, marks
        self.cells = [self.within(law.rows) for law in self.form.laws]
        self.present = np.zeros((len(mesh.cells), self.form.count), dtype=bool)
        self.present[:, self.form.lawless] = True
        for law, cells in zip(self.form.laws, self.cells, strict=True):
            self.present[np.ix_(cells, np.array(law.tests, dtype=np.int64))] = True
        if not self.present.any(axis=0).all():
            raise UnfitError("The part of an unknown is empty.")
        self.across = mesh.neighbours // (mesh.dimension + 1)
        self.beyond = self.present[self.across] & (self.across >= 0)[..., None]
        self.held = [self.facets(own.rows) for own in self.form.conditions]

    def within(self, rows: Rows) -> Mask:
        return _known(rows.mask, self.centres) > 0

    def on(self, surface: int) -> Mask:
        """The facets on a surface, from both sides."""
        keys = self._marks[self.mesh.coarse.on[surface]].sum(axis=1)
        marks = np.zeros(self.mesh.cells.shape, dtype=bool)
        for side, shift in (("left", 0), ("right", 1)):
            marks.flat[self._order[np.searchsorted(self._keys, keys, side) - shift]] = True  # type: ignore[call-overload]
        return marks

    def facets(self, rows: Rows) -> Mask:
        """Those on which some rows hold, from both sides."""
        assert rows.surface is not None
        cells, facets = np.nonzero(marks := self.on(rows.surface))
        fields = [p.field for p in rows.probes if p.field not in self.form.lawless]
        here, there = self.present[cells][:, fields], self.beyond[cells, facets][:, fields]
        kept = (here | there).all(axis=1) & (_known(rows.mask, self.middles[cells, facets]) > 0)
        is_end = (here != there).any(axis=1) | (self.across[cells, facets] < 0)
        marks[cells, facets] = kept & (rows.inner | is_end)
        return marks

    def once(self, rows: Rows) -> Mask:
        """As `facets`, each from one side: where the fields live, or else the level is negative."""
        marks = self.facets(rows)
        score = self.present[:, [p.field for p in rows.probes]].all(axis=1) * 2.0
        score += (self.facing(rows) + np.arange(len(marks)) / len(marks)) / 4
        return marks & ((self.across < 0) | (score[:, None] > score[self.across]))

    def facing(self, rows: Rows) -> Array:
        """For each patch, the sign that takes its outward normal to that of the rows' level."""
        return (
            -np.sign(_known(rows.level, self.centres)) if rows.level else np.ones(len(self.present))
        )

    def is_strong(self, condition: Condition) -> bool:
        """Whether it is met at the nodes. A pressure's value takes its place in the flux."""
        return bool(condition.fixes) and self.form.pressures.isdisjoint(condition.fixes)

    def _cracks(self) -> Mask:
        """Where a flux is given on facets that the fields go on across."""
        cracks = np.zeros(self.mesh.cells.shape, dtype=bool)
        for condition, marks in zip(self.form.conditions, self.held, strict=True):
            # A value bends the solution, so fields that stand for its slopes break there.
            if condition.rows.inner and (self.form.slopes or not self.is_strong(condition)):
                inner = marks & (self.beyond == self.present[:, None]).all(axis=2)
                if inner.any() and not (condition.reads_slopes or self.is_strong(condition)):
                    raise UnfitError("Inside the domain, a condition must give a value or a flux.")
                cracks |= inner
        return cracks

    @cached_property
    def rims(self) -> list[Rim]:
        form, present = self.form, self.present.copy()
        present[:, form.lawless] = False
        here, there = present[:, None] & ~self.beyond, self.beyond & ~present[:, None]
        there[..., form.lawless] = False
        # Where fields end on both sides, the side of the first of them speaks for both.
        cells, facets = np.nonzero(
            here.any(axis=2) & (~there.any(axis=2) | (here.argmax(axis=2) < there.argmax(axis=2)))
        )
        across, conditions = self.across[cells, facets], form.conditions
        columns = [
            *(here[cells, facets].astype(int) - there[cells, facets]).T,
            *(own[cells] for own in self.cells),
            *(own[across] & (across >= 0) & ~own[cells] for own in self.cells),
            *(
                m[cells, facets] * self.facing(c.rows)[cells]
                for c, m in zip(conditions, self.held, strict=True)
            ),
        ]
        kinds, kind = np.unique(np.array(columns, dtype=np.int8).T, axis=0, return_inverse=True)
        rims = []
        for index, row in enumerate(kinds):
            marks = np.zeros(self.mesh.cells.shape, dtype=bool)
            marks[cells, facets] = kind.ravel() == index
            ends, near, far, signs = np.split(row, np.cumsum([form.count, *[len(form.laws)] * 2]))
            laws = [
                (form.laws[i], side)
                for side, own in ((1, near), (-1, far))
                for i in np.flatnonzero(own)
            ]
            active = [(conditions[i], int(signs[i])) for i in np.flatnonzero(signs)]
            fixed = [field for own, _ in active if self.is_strong(own) for field in own.fixes]
            if len({*fixed}) < len(fixed):
                raise UnfitError(f"Two conditions give one value: {_quoted(active)}.")
            ending = {int(field): int(ends[field]) for field in np.flatnonzero(ends)}
            if -1 in ending.values() and (self.mesh.twins[marks] < 0).any():
                raise UnfitError("Fitted patches cannot join two parts across a periodic end.")
            weak = tuple(pair for pair in active if not self.is_strong(pair[0]))
            rims.append(Rim(marks, tuple(laws), ending, frozenset(fixed), weak))
        return rims

    def smoothed(self) -> "Parts":
        """For the harmonic functions that take the given values."""
        form, dimension = self.form, self.mesh.dimension
        laws = tuple(_harmonic(law, dimension, self.mesh.length) for law in form.laws)
        other = copy(self)
        other.form = replace(form, laws=laws, loads=(), stand_ins=(), is_squared=False)
        other.rims = []
        return other


def _harmonic(law: Law, dimension: int, length: float) -> Law:
    steps = [tuple(int(a == axis) for a in range(dimension)) for axis in range(-1, dimension)]
    probes = tuple(Probe(f, step, (None,) * dimension) for f in law.tests for step in steps)
    # A field that is given nowhere stays at zero.
    factors = [1e-8 / length**2, *[1.0] * dimension] * len(law.tests)

    def kernel(_: object, values: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        return tuple(factor * value for factor, value in zip(factors, values, strict=True))

    return Law(replace(law.rows, kernel=kernel, probes=probes, linear=True), law.tests)  # type: ignore[arg-type]


def _known(kernel: Kernel | None, points: Array) -> Array:
    if kernel is None:
        return np.ones(len(points))
    values = kernel(torch.as_tensor(points, device="cpu").unbind(1), ())[0]
    return values.expand(len(points)).double().numpy()


def _quoted(conditions: list[tuple[Condition, int]]) -> str:
    return " and ".join(f"`{condition.rows.labels[0]}`" for condition, _ in conditions)
