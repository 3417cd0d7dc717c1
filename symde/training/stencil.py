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

from symde.compiler.program import Term
from symde.networks.features import Array, gauss
from symde.training.shapes import table
from symde.training.space import Space


@dataclass(frozen=True)
class Line:
    """A stencil along one axis."""

    intervals: np.ndarray  # (probe, cell)
    tables: Array  # (probe, cell, point, shape)
    gains: Array  # (probe, cell): the size of the derivative of a typical function
    coordinates: Array  # (cell, point)
    quadrature: Array  # (point,)


def point_count(space: Space, axis: int) -> int:
    """Collocation points per interval: more than the free weights, and even, so none is central."""
    spare = len(space.orders) == 1 or max(space.orders[axis]) < 1
    return space.mesh.widths[axis] + 2 * spare


@lru_cache(maxsize=256)
def _gauss_tables(width: int, count: int, kinds: tuple[tuple[int, int], ...]) -> Array:
    nodes = tuple(gauss(count)[0])
    return np.stack([table(width, order, derivative, nodes) for order, derivative in kinds])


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
    for probe, spot in enumerate(spots):
        if spot is not None:
            intervals[probe], position = mesh.locate(axis, np.array(spot))
            tables[probe] = table(width, *kinds[probe], (float(position),))
    derivatives = np.array([[derivative] for _, derivative in kinds])
    slopes = mesh.radii[axis][intervals] ** -derivatives
    scale = space.stretches[axis][fields[:, None], intervals] * slopes[..., None]
    gains = slopes * (width / 4) ** derivatives
    return Line(intervals, tables[:, None] * scale[:, :, None], gains, coordinates, quadrature)


class Stencil:
    """Values have shape (probe, cell, point), and a Jacobian's slopes (row, probe, cell, point)."""

    def __init__(self, space: Space, term: Term) -> None:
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
        self.gains = reduce(np.multiply, [line.gains[:, cell] for line, cell in pairs])
        self.coordinates = [
            space.tensor(line.coordinates[cell[:, None], point])
            for (line, cell), point in zip(pairs, points, strict=True)
        ]
        quadrature = reduce(np.multiply.outer, [line.quadrature for line in lines])
        self.measure = space.tensor(np.sqrt(quadrature).reshape(1, -1))
        if term.place.mask:
            self.measure = self.measure * term.place.mask(self.coordinates, ())[0]

    def apply(self, vector: Tensor) -> Tensor:
        values = vector.take(self.index)
        for tables in self.tables:
            values = torch.bmm(values.view(len(tables), tables.shape[2], -1).mT, tables.mT)
        return values.view(self.shape)

    def add_adjoint(self, values: Tensor, vector: Tensor) -> None:
        for tables in self.tables:
            values = torch.bmm(values.reshape(len(tables), tables.shape[1], -1).mT, tables)
        vector.scatter_add_(0, self.index.view(-1), values.view(-1))

    def rows(self, probe: int) -> Tensor:
        """One probe's map, written out. Shape: (cell, point, shape)."""
        cells = self.shape[1]
        product, *others = (tables[probe * cells : (probe + 1) * cells] for tables in self.tables)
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

    def add_gram(self, slopes: Tensor, gram: Tensor) -> None:
        """Add the Jacobian's Gram matrices to `gram` (patch, field, *widths, field, *widths).

        The sums over points are taken one axis at a time, which saves a factor of the width.
        """
        dimension = len(self.lines)
        box = tuple(slice(line.intervals[0, 0], line.intervals[0, -1] + 1) for line in self.lines)
        target = gram.unflatten(0, self.space.mesh.counts)[box]
        parts = [self._by_order(slopes, field) for field in np.unique(self.fields)]
        axes = range(dimension)
        for i, (left, left_tables, here) in enumerate(parts):
            for right, right_tables, there in parts[: i + 1]:
                mass = (left[:, :, None] * right[:, None]).sum(0)
                kinds = [tables.shape[1] for tables in left_tables + right_tables]
                mass = mass.view(*kinds, -1, *self.points)
                order = [k for a in axes for k in (a, dimension + a, 2 * dimension + 1 + a)]
                block = mass.permute(2 * dimension, *order)
                for ours, theirs in zip(left_tables, right_tables, strict=True):
                    pairs = ours[:, :, None, :, :, None] * theirs[:, None, :, :, None, :]
                    pairs = pairs.flatten(4).flatten(1, 3)
                    block = torch.bmm(block.reshape(*pairs.shape[:2], -1).mT, pairs)
                sizes = [t.shape[3] for a in axes for t in (left_tables[a], right_tables[a])]
                block = block.view(*self.cells, *sizes)
                ours_at = [dimension + 2 * a for a in axes]
                theirs_at = [dimension + 2 * a + 1 for a in axes]
                target[(..., *here, *there)].add_(block.permute(*axes, *ours_at, *theirs_at))
                if here is not there:
                    target[(..., *there, *here)].add_(block.permute(*axes, *theirs_at, *ours_at))

    def _by_order(self, slopes: Tensor, field: int) -> tuple[Tensor, list[Tensor], tuple]:
        """One field's slopes on the full grid of its derivative orders, with tables to match.

        Shapes: (row, orders, cell, point) and (cell, order, point, shape). The last item says
        which of the patch's shapes the tables cover.
        """
        probes = np.flatnonzero(self.fields == field)
        slot, tables, where = np.zeros_like(probes), [], [int(field)]
        for axis, line in enumerate(self.lines):
            keys = [
                (self.term.probes[p].orders[axis], self.term.probes[p].at[axis]) for p in probes
            ]
            kinds = list(dict.fromkeys(keys))
            slot = slot * len(kinds) + np.array([kinds.index(key) for key in keys])
            chosen = probes[[keys.index(kind) for kind in kinds]]
            used = np.flatnonzero(line.tables[chosen].any(axis=(0, 1, 2)))
            span = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
            whole = self.tables[axis].unflatten(0, self.shape[:2])
            tables.append(whole[chosen.tolist(), :, :, span].transpose(0, 1))
            where.append(span)  # type: ignore[arg-type]
        grid = slopes.new_zeros(len(slopes), prod(t.shape[1] for t in tables), *self.shape[1:])
        grid.index_add_(1, self.space.tensor(slot), slopes[:, probes.tolist()])
        return grid, tables, tuple(where)
