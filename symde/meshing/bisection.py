"""Meshes that come from a coarse one by splitting edges.

A patch is split in its own coordinates, so its halves are as exact as it is, and never fold over.
Splitting near one end grades the mesh toward a corner, or in thin layers toward an edge.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from symde.meshing import simplex
from symde.meshing.coarse import GEOMETRY_DEGREE, Coarse
from symde.meshing.opposites import Opposites, in_order, names, on_end, paired
from symde.meshing.simplex import Array, Indices

Mask = NDArray[np.bool_]


class Split(NamedTuple):
    """Patches that are each cut on one edge, at a part `ratio` of the way from `near` to `far`.

    The half at the corner `near` keeps the patch's number, and the others follow all patches.
    """

    cells: Indices
    near: Indices
    far: Indices
    ratio: Array

    def corners(self, dimension: int) -> Array:
        """The corners of both halves, in the patches' coordinates. Shape: (2, patch, ., .)."""
        unit, rows = np.eye(dimension + 1), np.arange(len(self.cells))
        cut = unit[self.near] + self.ratio[:, None] * (unit[self.far] - unit[self.near])
        halves = np.tile(unit, (2, len(rows), 1, 1))
        halves[0, rows, self.far] = halves[1, rows, self.near] = cut
        return halves

    def carry(self, values: Array, dimension: int, degree: int) -> Array:
        """Values (patch, node, ...) of polynomials on all patches, after the split."""
        result = np.concatenate([values, values[self.cells]])
        kinds, kind = np.unique(np.stack(self[1:]), axis=1, return_inverse=True)
        for index, (near, far, ratio) in enumerate(kinds.T.tolist()):
            rows = np.flatnonzero(kind.ravel() == index)
            halves = _halves(dimension, degree, int(near), int(far), ratio)
            own = np.tensordot(halves, values[self.cells[rows]], (2, 1)).swapaxes(1, 2)
            result[self.cells[rows]], result[len(values) + rows] = own
        return result


@lru_cache(maxsize=256)
def _halves(dimension: int, degree: int, near: int, far: int, ratio: float) -> Array:
    split = Split(*(np.array([own]) for own in (0, near, far, ratio)))
    return simplex.values(degree, simplex.nodes(dimension, degree) @ split.corners(dimension)[:, 0])


@dataclass(frozen=True, eq=False)
class Mesh:
    """`roots` gives each patch's coarse one, and `outer` which of its facets lie on that one's.

    A facet has the number of the corner that faces it. `bent` gives the row of a curved patch in
    `nodes`, or -1. `spans` gives for each vertex the ends of the coarse edge that it lies on: twice
    the same for a coarse vertex, and -1 if there is none.
    """

    coarse: Coarse
    vertices: Array
    cells: Indices
    roots: Indices
    outer: Mask
    bent: Indices
    nodes: Array
    spans: Indices
    splits: tuple[Split, ...] = ()

    @classmethod
    def of(cls, coarse: Coarse) -> Self:
        bent = np.full(len(coarse.cells), -1)
        bent[coarse.curved] = np.arange(len(coarse.curved))
        spans = np.arange(len(coarse.vertices))[:, None].repeat(2, axis=1)
        roots, outer = np.arange(len(bent)), np.ones(coarse.cells.shape, dtype=bool)
        return cls(coarse, coarse.vertices, coarse.cells, roots, outer, bent, coarse.nodes, spans)

    @property
    def dimension(self) -> int:
        return self.vertices.shape[1]

    @cached_property
    def length(self) -> float:
        return float(np.ptp(self.coarse.vertices, axis=0).max())

    @cached_property
    def edges(self) -> Indices:
        """Shape: (patch, edge, end)."""
        return self.cells[:, _pairs(self.dimension)]

    @cached_property
    def edge_lengths(self) -> Array:
        return np.linalg.norm(np.diff(self.vertices[self.edges], axis=2)[:, :, 0], axis=2)

    @cached_property
    def facets(self) -> Indices:
        """The vertices of each facet, in rising order. Shape: (patch, facet, corner)."""
        corners = np.arange(self.dimension + 1)
        return np.sort(self.cells[:, [np.delete(corners, own) for own in corners]], axis=2)

    @cached_property
    def twins(self) -> Indices:
        """For each facet, its place in the flat list of facets as the neighbour's, or -1."""
        return _twins(fingerprints(len(self.vertices))[self.facets].sum(axis=2))

    @cached_property
    def opposites(self) -> Opposites:
        if not (seams := self.coarse.seams):
            return []
        coarse = Mesh.of(self.coarse)
        ends = [on_end(coarse.vertices, axis, end) for axis, *both in seams for end in both]
        marks = np.any([own[coarse.facets].all(axis=2) for own in ends], axis=0)
        return paired(self.vertices, self.facets[self.inherited(marks)], seams)

    @cached_property
    def marks(self) -> NDArray[np.uint64]:
        """The vertices' fingerprints, which are the same on both ends of a seam."""
        return fingerprints(len(self.vertices))[names(len(self.vertices), self.opposites)]

    @cached_property
    def neighbours(self) -> Indices:
        """As `twins`, and across the seams too."""
        return _twins(self.marks[self.facets].sum(axis=2)) if self.coarse.seams else self.twins

    def flattened(self) -> Coarse:
        """These patches as coarse ones, with the facets that lie on the same surfaces."""
        coarse, curved = self.coarse, np.flatnonzero(self.bent >= 0)
        marks = fingerprints(len(coarse.vertices))
        keys = marks[Mesh.of(coarse).facets].sum(axis=2)
        on = (self.inherited(np.isin(keys, marks[own].sum(axis=1))) for own in coarse.on)
        facets = tuple(np.unique(self.facets[own], axis=0) for own in on)
        nodes = self.nodes[self.bent[curved]]
        return replace(
            coarse, vertices=self.vertices, cells=self.cells, curved=curved, nodes=nodes, on=facets
        )

    def inherited(self, marks: Mask) -> Mask:
        """The facets that lie on marked coarse ones."""
        return marks[self.roots] & self.outer

    def halved(self, marked: Mask) -> "Mesh":
        """Halve marked edges (patch, edge), and the longest of each patch that has one of them.

        Marks by patch alone stand for all of its edges.
        """
        keys = _keys(np.sort(self.edges, axis=2))
        longest = np.take_along_axis(keys, self.edge_lengths.argmax(axis=1)[:, None], 1)[:, 0]
        chosen = np.unique(keys[marked])
        while len(more := np.union1d(chosen, longest[np.isin(keys, chosen).any(1)])) > len(chosen):
            chosen = more
        return self.bisected(np.stack(np.divmod(chosen, 1 << 31), axis=1), 0.5)

    def graded(self, tips: Mask, ratio: float) -> "Mesh":
        """Cut the edges that lead away from marked vertices, at a part `ratio` of their length."""
        edges = self.edges.reshape(-1, 2)
        edges = np.concatenate([edges, edges[:, ::-1]])
        chosen = np.unique(_keys(edges[tips[edges[:, 0]] & ~tips[edges[:, 1]]]))
        return self.bisected(np.stack(np.divmod(chosen, 1 << 31), axis=1), ratio)

    def bisected(self, edges: Indices, ratio: float) -> "Mesh":
        """Cut distinct edges (edge, end). All patches take the longest first, so they agree."""
        if not len(edges):
            return self
        edges = in_order(self.vertices, edges, self.opposites)
        starts, ends = self.vertices[edges.T]
        spans = self.spans[edges].reshape(-1, 4)
        low, high = spans.min(axis=1, keepdims=True), spans.max(axis=1, keepdims=True)
        on_edge = ((spans == low) | (spans == high)).all(axis=1, keepdims=True) & (low >= 0)
        mesh = replace(
            self,
            vertices=np.concatenate([self.vertices, starts + ratio * (ends - starts)]),
            spans=np.concatenate([self.spans, np.where(on_edge, np.hstack([low, high]), -1)]),
        )
        keys, pairs = _keys(np.sort(edges, axis=1)), _pairs(self.dimension)
        order, cells = np.argsort(keys), np.arange(len(self.cells))
        while True:
            own = _keys(np.sort(mesh.cells[cells][:, pairs], axis=2))
            ranks = order[np.searchsorted(keys, own, sorter=order) % len(keys)]
            ranks[keys[ranks] != own] = len(keys)
            if not (has := ranks.min(axis=1) < len(keys)).any():
                return mesh
            cells, rank, (near, far) = cells[has], ranks[has].min(1), pairs[ranks[has].argmin(1)].T
            turned = mesh.cells[cells, near] != edges[rank, 0]
            near, far = np.where(turned, [far, near], [near, far])
            split = Split(cells, near, far, np.full(len(cells), ratio))
            cells = np.concatenate([cells, len(mesh.cells) + np.arange(len(cells))])
            mesh = mesh.after(split, len(self.vertices) + rank)

    def after(self, split: Split, middles: Indices) -> "Mesh":
        """The mesh after a split, whose cuts are the vertices `middles`."""
        rows, (chosen, near, far, _) = len(self.cells) + np.arange(len(middles)), split
        parents = np.concatenate([np.arange(len(self.cells)), chosen])
        cells, roots = self.cells[parents], self.roots[parents]
        outer, bent = self.outer[parents], self.bent[parents]
        cells[chosen, far] = cells[rows, near] = middles
        outer[chosen, near] = outer[rows, far] = False
        is_bent = bent[chosen] >= 0
        own = Split(*(column[is_bent] for column in split._replace(cells=bent[chosen])))
        bent[rows[is_bent]] = len(self.nodes) + np.arange(len(own.cells))
        nodes = own.carry(self.nodes, self.dimension, GEOMETRY_DEGREE[self.dimension])
        vertices = self.vertices.copy()
        vertices[middles[is_bent]] = nodes[own.cells, own.far]
        splits = (*self.splits, split)
        return Mesh(self.coarse, vertices, cells, roots, outer, bent, nodes, self.spans, splits)


def _twins(keys: NDArray[np.uint64]) -> Indices:
    order = np.argsort(keys, axis=None)
    same = np.flatnonzero(np.diff(keys.flat[order]) == 0)
    twins = np.full(keys.size, -1)
    twins[order[same]], twins[order[same + 1]] = order[same + 1], order[same]
    return twins.reshape(keys.shape)


def fingerprints(count: int) -> NDArray[np.uint64]:
    """A fixed random number for each vertex. Their weighted sums tell facets and nodes apart."""
    return np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64)


@cache
def _pairs(dimension: int) -> Indices:
    return np.array(list(combinations(range(dimension + 1), 2)))


def _keys(edges: Indices) -> Indices:
    return (edges[..., 0].astype(np.int64) << 31) + edges[..., 1]
