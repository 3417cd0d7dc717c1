"""A term's probes at its collocation points, as linear maps of the weight vector.

The points form a grid in each patch that the term's place touches (a cell), so each map is a
product of one small table per axis and is never written out unless its rows are asked for.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from math import prod

import numpy as np
import torch
from torch import Tensor

from symde.compiler.evaluation import read_probes
from symde.compiler.program import Term
from symde.networks.features import Array, gauss
from symde.training.gains import gains
from symde.training.pieces import Past
from symde.training.shapes import table
from symde.training.space import Space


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
    spare = len(space.orders) == 1 or max(space.orders[axis]) < 1
    return space.mesh.widths[axis] + 2 * spare


@lru_cache(maxsize=256)
def _gauss_tables(width: int, count: int, kinds: tuple[tuple[int, int], ...]) -> Array:
    nodes = tuple(gauss(count)[0])
    return np.stack([table(width, order, derivative, nodes) for order, derivative in kinds])


def _locate(space: Space, axis: int, spot: float) -> tuple[int, float]:
    """As `Mesh.locate`, with a limit from one side of an edge put on the edge itself."""
    about, edges = space.program.axes[axis], space.mesh.edges[axis]
    for side, ends in ((1, edges[:-1]), (-1, edges[1:])):
        for interval in np.flatnonzero(ends + about.beside(0.0, side) == spot):
            return int(interval), float(-side)
    interval, position = space.mesh.locate(axis, np.array(spot))
    return int(interval), float(position)


def _line(space: Space, term: Term, axis: int) -> Line:
    mesh, fixed = space.mesh, term.place.fixed[axis]
    width = mesh.widths[axis]
    fields = np.array([probe.field for probe in term.probes])
    kinds = tuple((space.orders[axis][probe.field], probe.orders[axis]) for probe in term.probes)
    spots = [fixed if probe.at[axis] is None else probe.at[axis] for probe in term.probes]
    if fixed is None:
        nodes, quadrature = gauss(point_count(space, axis))
        coordinates = mesh.points(axis, nodes)
        intervals = np.arange(len(coordinates)) + np.zeros((len(fields), 1), dtype=np.int64)
        tables = _gauss_tables(width, len(nodes), kinds).copy()
    else:
        coordinates, quadrature = np.array([[fixed]]), np.ones(1)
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
        self.fields = np.array([probe.field for probe in term.probes])
        self.index = space.tensor(space.numbering.index[self.patches, self.fields[:, None]])
        self.tables = [space.tensor(line.tables[:, cell]).flatten(0, 1) for line, cell in pairs]
        self.gains = gains(space, term, intervals)
        self.coordinates = [
            space.tensor(line.coordinates[cell[:, None], point])
            for (line, cell), point in zip(pairs, points, strict=True)
        ]
        quadrature = reduce(np.multiply.outer, [line.quadrature for line in lines])
        self.measure = space.tensor(np.sqrt(quadrature).reshape(1, -1))
        if term.place.mask:
            self.measure = self.measure * term.place.mask(self.coordinates, ())[0]
        self.known: Tensor | None = None
        if past and (behind := lines[past.axis].behind):
            self.known = space.zeros(*self.shape)
            points_ = torch.stack(self.coordinates, dim=-1).flatten(0, 1)
            values = read_probes([term.probes[probe] for probe in behind], past.network, points_)
            self.known[behind] = torch.stack(values).view(-1, *self.shape[1:])

    def read(self, vector: Tensor) -> Tensor:
        """The probes' values: what the weights give, and what is known from the slabs before."""
        return self.apply(vector) if self.known is None else self.apply(vector) + self.known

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
        product, *others = (tables[own][cells] for tables in self.tables)
        for tables in others:
            product = (product[:, :, None, :, None] * tables[:, None, :, None, :]).flatten(3)
            product = product.flatten(1, 2)
        return product

    @cached_property
    def support(self) -> np.ndarray:
        """The entries of the vector that the probes depend on."""
        used = np.ones((len(self.fields),), dtype=bool)
        for axis, line in enumerate(self.lines):
            shapes = np.abs(line.tables).sum(axis=(1, 2)) > 0
            used = used[..., None] & shapes.reshape(len(shapes), *(1,) * axis, -1)
        index = self.space.numbering.index[self.patches, self.fields[:, None]]
        return np.unique(index[np.broadcast_to(used[:, None], index.shape)])

    def cells_in(self, patches: slice) -> tuple[slice, Tensor]:
        """The cells that lie in a run of patches, and the place of each in that run."""
        cells = slice(*np.searchsorted(self.patches[0], [patches.start, patches.stop]))
        return cells, self.space.tensor(self.patches[0, cells] - patches.start)
