"""The square system on one space: each residual, tested against each free feature."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import Load, UnfitError
from symde.errors import ProblemError
from symde.meshing import simplex
from symde.meshing.bisection import Mask
from symde.meshing.location import Locator
from symde.meshing.simplex import Array, Indices
from symde.training.fitted import site as sites
from symde.training.fitted.given import Given
from symde.training.fitted.integrands import (
    CANCELLED,
    Added,
    Integrand,
    Interior,
    Outflow,
    exact,
    run,
    slopes_of,
)
from symde.training.fitted.parts import Rim
from symde.training.fitted.remote import Remotes
from symde.training.fitted.site import Key, Site
from symde.training.fitted.space import Space
from symde.training.fitted.squares import Constraint, Gauge, Squared


class Equations:
    """The entries that conditions give, and those of the `held` constants, are not free."""

    def __init__(self, space: Space, held: Collection[int] = ()) -> None:
        self.space, self.parts, self.form = space, space.parts, space.form
        self.linear, self.given = self.form.linear, Given(space)
        self.fixed, self.values = self.given.entries, self.given.values()
        self.free = np.ones(space.size + 1, dtype=bool)
        self.free[[*map(space.entry, held), -1]] = self.free[self.fixed] = False
        self.remotes, self.held = Remotes(space), held
        self.free[self.remotes.entries] = False
        # One more point than the linear terms need keeps products and curved maps from aliasing.
        self.count = space.degree + 1 + (space.mesh.dimension == 2)
        self._sites: dict[bytes, list[Site]] = {}
        # By field, the entries that data must decide.
        self.open = {field: np.unique(space.index[field]) for field in self.form.fitted}
        if self.parts.program.has_data and not self.form.is_squared:
            self.open |= self._bare()
        for entries in self.open.values():
            self.free[entries] = False

    def _bare(self) -> dict[int, Indices]:
        """The values on the sides that need conditions, and have none."""
        found: dict[int, Indices] = {}
        on_facet = simplex.lattice(self.space.mesh.dimension, self.space.degree).T == 0
        for rim in filter(self._is_bare, self.parts.rims):
            cells, facets = np.nonzero(self.space.mesh.inherited(rim.marks))
            for field in self.form.diffusing.intersection(rim.ending) - rim.fixed:
                own = self.space.index[field][cells][on_facet[facets]]
                found[field] = np.union1d(found.get(field, own), own)
        return {field: own[self.free[own]] for field, own in found.items()}

    def _is_bare(self, rim: Rim) -> bool:
        if (
            rim.weak
            or -1 in rim.ending.values()
            or rim.ending.keys() <= rim.fixed | self.form.pressures
        ):
            return False
        return not self._is_axis(Outflow(self._on_rim(rim)[0], rim, self.form))

    def placed(self, vector: Tensor) -> Tensor:
        """The vector with the values that conditions give, and those of its integrals."""
        space = self.space
        vector = vector.index_copy(0, space.tensor(self.fixed), space.tensor(self.values))
        vector = self.remotes.filled(vector)
        if entries := list(map(space.entry, self.form.stand_ins)):
            totals = space.blank()
            for own in self.added:
                if own.load.point != () and own.load.tests[0] in self.form.stand_ins:
                    own.site.test(own(own.site.read(vector, own.keys)), totals)
            vector[entries] = totals[entries]
        return vector

    def in_cells(self, marks: Mask) -> list[Site]:
        """The sites on marked coarse patches."""
        if (key := marks.tobytes()) not in self._sites:
            self._sites[key] = sites.in_cells(self.space, marks[self.space.mesh.roots], self.count)
        return self._sites[key]

    @cached_property
    def interiors(self) -> list[Interior]:
        pairs = zip(self.form.laws, self.parts.cells, strict=True)
        return [Interior(site, law) for law, cells in pairs for site in self.in_cells(cells)]

    @cached_property
    def outflows(self) -> list[Outflow]:
        rims = [] if self.form.is_squared else self.parts.rims
        return [own for rim in rims for own in self._outflows(rim)]

    @cached_property
    def added(self) -> list[Added]:
        return [own for load in self.form.loads for own in self._added(load)]

    @property
    def integrands(self) -> list[Integrand]:
        if self.form.is_squared:
            return [*self.squares, *self.added]
        return [*self.interiors, *self.outflows, *self.added]

    @cached_property
    def gauge(self) -> Gauge:
        return Gauge(self.space, self.held)

    @cached_property
    def squares(self) -> list[Squared]:
        found = [Squared(own.site, own.law.rows, self.gauge) for own in self.interiors]
        for rim in (rim for rim in self.parts.rims if rim.weak):
            for site in self._on_rim(rim):
                found += [Squared(site, own.rows, self.gauge, sign) for own, sign in rim.weak]
        return found

    def _on_rim(self, rim: Rim) -> list[Site]:
        across = [field for field, side in rim.ending.items() if side == -1]
        return sites.on_facets(self.space, self.space.mesh.inherited(rim.marks), self.count, across)

    def _outflows(self, rim: Rim) -> list[Outflow]:
        form = self.form
        needed = len(form.diffusing.intersection(rim.ending))
        given = len(form.diffusing & rim.fixed) + sum(len(own.rows.labels) for own, _ in rim.weak)
        spare = sum(len(own.fixes) for own, _ in rim.weak)
        if given == needed and rim.ending.keys() <= rim.fixed | form.pressures:
            return []
        outflows = [Outflow(site, rim, form) for site in self._on_rim(rim)]
        is_open = self.parts.program.has_data and self._is_bare(rim)
        if given < needed and not rim.weak and (is_open or self._is_axis(outflows[0])):
            return []
        if not needed <= given <= needed + spare:
            middle = ", ".join(f"{x:.4g}" for x in self.parts.middles[rim.marks][0])
            raise UnfitError(
                f"The side through ({middle}) has {given} condition(s), and its equations "
                f"take {needed}."
            )
        for outflow in outflows:
            outflow.has_surplus = given > needed
        return outflows

    def _is_axis(self, outflow: Outflow) -> bool:
        """Whether a side needs no condition, as a cylinder's axis or the end of time does not."""
        site, probe = outflow.site, self.space.blank().add_(1.0).cumsum(0).sin_()
        jets = site.read(probe, outflow.keys)
        outputs = [
            own for law, _ in outflow.rim.laws for own in run(law.rows, site.coordinates, jets)
        ]
        is_singular = not all(own.isfinite().all() for own in outputs)
        width = len(site.coordinates) + 1
        least = CANCELLED * max(own.abs().max() for i, own in enumerate(outputs) if i % width)
        return is_singular or not any((own.abs() > least).any() for own in outflow(jets).values())

    def _added(self, load: Load) -> Iterator[Added]:
        for site, facing in self._places(load):
            is_squared = self.form.is_squared
            yield (
                Constraint(site, load, facing, self.gauge)
                if is_squared
                else Added(site, load, facing)
            )

    def _places(self, load: Load) -> Iterator[tuple[Site, Tensor | None]]:
        space, parts, rows = self.space, self.parts, load.rows
        if load.point is not None:
            if site := self.at(load):
                yield site, None
        elif rows.surface is None:
            lives = parts.present[:, [probe.field for probe in rows.probes]].all(axis=1)
            yield from ((site, None) for site in self.in_cells(parts.within(rows) & lives))
        else:
            marks, fields = parts.once(rows), np.unique([probe.field for probe in rows.probes])
            is_absent = ~parts.present[:, fields.astype(int)]
            for pattern in np.unique(is_absent[marks.any(axis=1)], axis=0):
                own = space.mesh.inherited(marks & (is_absent == pattern).all(axis=1)[:, None])
                for site in sites.on_facets(space, own, self.count, fields[pattern].tolist()):
                    facing = parts.facing(rows)[space.mesh.roots[site.frame.cells], None]
                    yield site, space.tensor(facing)

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.space.mesh)

    def at(self, load: Load) -> Site | None:
        """The site of a load at a point. A force outside the domain has none."""
        mesh, parts = self.space.mesh, self.parts
        if not load.point:
            return sites.at_point(self.space, 0, np.eye(mesh.dimension + 1)[0])
        fields = [*load.tests, *(probe.field for probe in load.rows.probes)]
        part = parts.within(load.rows) & parts.present[:, fields].all(axis=1)
        roots, places, (is_outside,) = self.locator.roots(np.array([load.point]), part)
        if is_outside and not load.is_force:
            raise ProblemError(f"{load.rows.labels[0]} is read outside the domain.")
        if is_outside:
            return None
        (cell,) = self.locator.leaves(roots, places)
        return sites.at_point(self.space, cell, places[0] @ self.locator.to_leaf[cell])

    def residual(self, vector: Tensor, more: Sequence[Integrand] = ()) -> Tensor:
        """On all entries. On those that conditions fix, it is the reaction.

        For a vector with a graph, its own is exact, also to what the kernels read.
        """
        total, vector = self.space.blank(), self.remotes.filled(vector)
        integrands = (*self.integrands, *more)
        for integrand in map(exact, integrands) if _is_recorded(vector) else integrands:
            integrand.site.test(integrand(integrand.site.read(vector, integrand.keys)), total)
        return total

    @cached_property
    def patches(self) -> tuple[Indices, Indices]:
        """The entries of each matrix's rows, and the patch that it belongs to.

        Facets that tie two patches have matrices of their own, after those of the patches.
        """
        pairs = [own.site for own in self.integrands if own.site.other]
        entries = [np.hstack(self.space.index), *(np.hstack(site.numbers) for site in pairs)]
        cells = [np.arange(len(entries[0])), *(site.frame.cells for site in pairs)]
        return np.concatenate(entries), np.concatenate(cells)

    def matrices(
        self, vector: Tensor, more: Sequence[Integrand] = (), dtype: torch.dtype = torch.float64
    ) -> tuple[Tensor, Array]:
        """The residual's slopes (patch, row, column), and their usual sizes (field, field)."""
        space, entries = self.space, self.patches[0]
        total = vector.new_zeros(*entries.shape, entries.shape[1], dtype=dtype)
        usual = np.zeros((self.form.count,) * 2)
        for integrand, cells, tested, read, slopes in self.blocks(vector, more):
            site = integrand.site
            is_inside = isinstance(integrand, Interior | Squared) and not site.rule.on_facet
            rows, columns = (slice(*space.offsets[own : own + 2]) for own in (tested, read))
            site.add_matrices(tested, read, slopes, total[:, rows, columns], cells)
            for (a, b), slope in slopes.items() if is_inside else ():
                size = float(slope[:, 0].abs() @ site.stretch[:, 0]) / space.volumes.sum()
                usual[tested, read] += size / space.mesh.length ** (bool(a) + bool(b))
        return total, usual

    def blocks(
        self, vector: Tensor, more: Sequence[Integrand] = ()
    ) -> Iterator[tuple[Integrand, Tensor, int, int, dict[Key, Tensor]]]:
        """Each integrand, its matrices, a field that it tests, one that it reads, and slopes."""
        vector, start = self.remotes.filled(vector), len(self.space.mesh.cells)
        for integrand in (*self.integrands, *more):
            site = integrand.site
            cells = start + np.arange(site.shape[0]) if site.other else site.frame.cells
            start += len(cells) * bool(site.other)
            for (tested, read), slopes in _blocks(integrand, vector).items():
                yield integrand, self.space.tensor(cells), tested, read, slopes


def _is_recorded(vector: Tensor) -> bool:
    return torch.is_grad_enabled() and vector.requires_grad


def _blocks(integrand: Integrand, vector: Tensor) -> dict[Key, dict[Key, Tensor]]:
    """An integrand's slopes by pairs of fields, and in those by pairs of jets."""
    blocks: dict[Key, dict[Key, Tensor]] = {}
    slopes = slopes_of(integrand, integrand.site.read(vector, integrand.keys))
    for ((tested, a), (read, b)), slope in slopes.items():
        if slope.abs().max() > integrand.floor * bool(b):
            blocks.setdefault((tested, read), {})[a, b] = slope
    return blocks
