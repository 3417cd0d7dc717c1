"""A term's probes at its collocation points, as linear maps of the weight vector.

The points form a grid in each patch that the term's place touches (a cell), so each map is a
product of one small table per axis and is never written out unless its rows are asked for.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import product
from math import prod

import numpy as np
import torch
from torch import Tensor

from symde.compiler.evaluation import read_probes
from symde.compiler.program import Probe, Region, Term
from symde.networks.features import Array, gauss
from symde.training.collocation.gains import gains
from symde.training.collocation.remote import is_remote, remote
from symde.training.spaces.pieces import Past
from symde.training.spaces.shapes import table
from symde.training.spaces.space import Space


@dataclass(frozen=True)
class Line:
    """A stencil along one axis."""

    intervals: np.ndarray  # (probe, cell)
    tables: Array  # (probe, cell, point, shape)
    coordinates: Array  # (cell, point)
    quadrature: Array  # (point,)
    behind: list[int]  # the probes that stand before the slab


def point_count(space: Space, axis: int) -> int:
    """Collocation points per interval: more than the free weights, and even, so none is central."""
    spare = len(space.orders) == 1 or (max(space.orders[axis]) < 1 and len(space.orders) < 3)
    return space.mesh.widths[axis] + 2 * spare


@lru_cache(maxsize=256)
def _gauss_tables(width: int, count: int, kinds: tuple[tuple[int, int], ...]) -> Array:
    nodes = tuple(gauss(count)[0])
    return np.stack([table(width, order, derivative, nodes) for order, derivative in kinds])


def _on_mesh(space: Space, axis: int, spot: float) -> float:
    """Infinity stands at the mesh's own cut-off."""
    edges = space.mesh.edges[axis]
    return min(max(spot, edges[0]), edges[-1]) if space.program.axes[axis].is_far(spot) else spot


def _locate(space: Space, axis: int, spot: float) -> tuple[int, float]:
    """As `Mesh.locate`, with a limit from one side of an edge put on the edge itself."""
    about, edges = space.program.axes[axis], space.mesh.edges[axis]
    spot = _on_mesh(space, axis, spot)
    for side, ends in ((1, edges[:-1]), (-1, edges[1:])):
        for interval in np.flatnonzero(ends + about.beside(0.0, side) == spot):
            return int(interval), float(-side)
    inside, position = space.mesh.locate(axis, np.array(spot))
    return int(inside), float(position)


def near_probes(term: Term) -> list[Probe]:
    """A term's probes, with a stand-in for each that is read elsewhere."""
    dimension = len(term.place.fixed)
    stand_in = Probe(0, (0,) * dimension, (None,) * dimension)
    return [p if isinstance(p, Probe) and not p.moved else stand_in for p in term.probes]


def _line(space: Space, term: Term, axis: int) -> Line:
    mesh, fixed = space.mesh, term.place.fixed[axis]
    width = mesh.widths[axis]
    probes = near_probes(term)
    fields = np.array([probe.field for probe in probes])
    kinds = tuple((space.orders[axis][probe.field], probe.orders[axis]) for probe in probes)
    spots = [fixed if probe.at[axis] is None else probe.at[axis] for probe in probes]
    if fixed is None:
        nodes, quadrature = gauss(point_count(space, axis))
        coordinates = mesh.points(axis, nodes)
        intervals = np.arange(len(coordinates)) + np.zeros((len(fields), 1), dtype=np.int64)
        tables = _gauss_tables(width, len(nodes), kinds).copy()
    else:
        coordinates, quadrature = np.array([[_on_mesh(space, axis, fixed)]]), np.ones(1)
        intervals = np.zeros((len(fields), 1), dtype=np.int64)
        tables = np.empty((len(fields), 1, width))
    behind = []
    for probe, spot in enumerate(spots):
        if spot is not None:
            intervals[probe], position = _locate(space, axis, spot)
            tables[probe] = 0.0 if abs(position) > 1 else table(width, *kinds[probe], (position,))
            behind += [probe] * (abs(position) > 1)
    derivatives = np.array([[derivative] for _, derivative in kinds])
    slopes = mesh.radii[axis][intervals] ** -derivatives
    scale = space.stretches[axis][fields[:, None], intervals] * slopes[..., None]
    return Line(intervals, tables[:, None] * scale[:, :, None], coordinates, quadrature, behind)


class Stencil:
    """Values have shape (probe, cell, point), and a Jacobian's slopes (row, probe, cell, point)."""

    def __init__(self, space: Space, term: Term, past: Past | None) -> None:
        self.space, self.term = space, term
        self.lines = lines = [_line(space, term, axis) for axis in range(len(space.orders))]
        self.cells = tuple(len(line.coordinates) for line in lines)
        self.points = tuple(len(line.quadrature) for line in lines)
        self.shape = (len(term.probes), prod(self.cells), prod(self.points))
        cells = np.unravel_index(np.arange(self.shape[1]), self.cells)
        points = np.unravel_index(np.arange(self.shape[2]), self.points)
        pairs = list(zip(lines, cells, strict=True))
        intervals = tuple(line.intervals[:, cell] for line, cell in pairs)
        self.patches = np.ravel_multi_index(intervals, space.mesh.counts)
        self.local = bool((self.patches == self.patches[0]).all())
        self.fields = np.array([probe.field for probe in near_probes(term)])
        self.index = space.tensor(space.numbering.index[self.patches, self.fields[:, None]])
        self.tables = [space.tensor(line.tables[:, cell]).flatten(0, 1) for line, cell in pairs]
        self.gains = gains(space, term, near_probes(term), intervals)
        self.coordinates = [
            space.tensor(line.coordinates[cell[:, None], point])
            for (line, cell), point in zip(pairs, points, strict=True)
        ]
        quadrature = reduce(np.multiply.outer, [line.quadrature for line in lines])
        self.measure = space.tensor(np.sqrt(quadrature).reshape(1, -1))
        if term.place.mask:
            self.measure = self.measure * term.place.mask(self.coordinates, ())[0]
        if region := space.program.region:
            self.measure = self.measure * self._touching(region)
        self.masked = bool(term.place.mask or region)
        self.known: Tensor | None = None
        if past and (behind := lines[past.axis].behind):
            self.known = space.zeros(*self.shape)
            points_ = torch.stack(self.coordinates, dim=-1).flatten(0, 1)
            values = read_probes(
                [near_probes(term)[probe] for probe in behind], past.network, points_
            )
            self.known[behind] = torch.stack(values).view(-1, *self.shape[1:])
        self._reach_out(past)

    def _touching(self, region: Region) -> Tensor:
        """The points that lie in the region, or on a face of it."""
        term, mesh = self.term, self.space.mesh
        if not any(isinstance(probe, Probe) for probe in term.probes):
            return torch.ones_like(self.coordinates[0], dtype=torch.bool)
        nudges = [
            (-1e-9 * mesh.span(a), 1e-9 * mesh.span(a))
            if a in region.axes and x is not None
            else (0.0,)
            for a, x in enumerate(term.place.fixed)
        ]
        moved = (
            [x + d for x, d in zip(self.coordinates, own, strict=True)] for own in product(*nudges)
        )
        return reduce(torch.logical_or, [region.inside(points, ())[0] for points in moved])

    def _reach_out(self, past: Past | None) -> None:
        """Set up the probes that are read elsewhere. Their stand-ins read nothing."""
        flat = [coordinate.reshape(-1) for coordinate in self.coordinates]
        self.remotes = {
            index: remote(self.space, probe, flat, past)
            for index, probe in enumerate(self.term.probes)
            if is_remote(probe)
        }
        for index, reader in self.remotes.items():
            self.tables[0].unflatten(0, self.shape[:2])[index] = 0
            self.gains[index] = 0
            self.local = self.local and not reader.fields

    def read(self, vector: Tensor) -> Tensor:
        """The probes' values: what the weights give, and what is known from the slabs before."""
        values = self.apply(vector) if self.known is None else self.apply(vector) + self.known
        for index, reader in self.remotes.items():
            values[index] = reader.value(vector).view(self.shape[1:])
        return values

    def couplings(self, vector: Tensor) -> dict[int, Tensor]:
        """The gradients of the probes that are read elsewhere. Shapes: (cell, point, entry)."""
        count, found = prod(self.shape[1:]), {}
        for index, reader in self.remotes.items():
            if reader.fields:
                rows = self.space.zeros(count, len(vector))
                targets = torch.arange(count, device=rows.device)
                reader.add_rows(vector, rows.new_ones(count), targets, rows)
                found[index] = rows.view(*self.shape[1:], -1)
        return found

    def apply(self, vector: Tensor) -> Tensor:
        values = vector.take(self.index)
        for tables in self.tables:
            values = torch.bmm(values.view(len(tables), tables.shape[2], -1).mT, tables.mT)
        return values.view(self.shape)

    def add_adjoint(self, values: Tensor, vector: Tensor) -> None:
        for tables in self.tables:
            values = torch.bmm(values.reshape(len(tables), tables.shape[1], -1).mT, tables)
        vector.scatter_add_(0, self.index.view(-1), values.view(-1))

    def rows(self, probe: int, cells: slice = slice(None)) -> Tensor:
        """One probe's map, written out. Shape: (cell, point, shape)."""
        own = slice(probe * self.shape[1], (probe + 1) * self.shape[1])
        rows, *others = (tables[own][cells] for tables in self.tables)
        for tables in others:
            rows = (
                (rows[:, :, None, :, None] * tables[:, None, :, None, :]).flatten(3).flatten(1, 2)
            )
        return rows

    @cached_property
    def support(self) -> np.ndarray:
        """The entries of the vector that the probes depend on."""
        used = np.ones((len(self.fields),) + (1,) * len(self.tables) * (not self.lines), dtype=bool)
        for axis, line in enumerate(self.lines):
            shapes = np.abs(line.tables).sum(axis=(1, 2)) > 0
            used = used[..., None] & shapes.reshape(len(shapes), *(1,) * axis, -1)
        index = self.space.numbering.index[self.patches, self.fields[:, None]]
        fields = sorted(set().union(*(reader.fields for reader in self.remotes.values())))
        near = index[np.broadcast_to(used[:, None], index.shape)]
        return np.union1d(near, self.space.numbering.index[:, fields])

    def cells_in(self, patches: slice) -> tuple[slice, Tensor]:
        """The cells that lie in a run of patches, and the place of each in that run."""
        cells = slice(*np.searchsorted(self.patches[0], [patches.start, patches.stop]))
        return cells, self.space.tensor(self.patches[0, cells] - patches.start)
