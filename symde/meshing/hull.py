"""A closed surface of segments or triangles, and the way from any point to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from symde.meshing.simplex import Array, Indices

# Points searched at once: more call NumPy less often, and fewer stay in the cache.
BATCH = 2048


class Nearest(NamedTuple):
    """For each point, the nearest facet and the distance from it, negative inside."""

    facet: Indices
    distance: Array


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(np.finfo(float).tiny)


def areas(corners: Array) -> Array:
    """Each facet's normal, as long as the facet is large. Shape: (facet, corner, axis)."""
    edges = corners[:, 1:] - corners[:, :1]
    if corners.shape[-1] == 2:
        return edges[:, 0, ::-1] * [1, -1]
    return np.cross(edges[:, 0], edges[:, 1]) / 2


@dataclass(frozen=True, eq=False)
class Hull:
    """`facets` list their `vertices` anticlockwise, and each is a piece of one of the `faces`."""

    vertices: Array
    facets: Indices
    faces: Indices

    @cached_property
    def corners(self) -> Array:
        return self.vertices[self.facets]

    @cached_property
    def normals(self) -> Array:
        return unit(areas(self.corners))

    def nearest(self, points: Array) -> Nearest:
        facet = np.concatenate(
            [self._search(points[at : at + BATCH]) for at in range(0, len(points) or 1, BATCH)]
        )
        shares = _closest(self.corners[facet], points)
        away = points - np.einsum("nc,nca->na", shares, self.corners[facet])
        spans = (shares > 0) @ 2 ** np.arange(shares.shape[1])
        outward = _dot(away, self._pseudonormals[facet, spans])
        return Nearest(facet, np.copysign(np.linalg.norm(away, axis=1), outward))

    def _search(self, points: Array) -> Indices:
        guess = self._middles.query(points)[1]
        reach = self._squares(points, guess)
        order, levels = self._boxes
        point, box = np.arange(len(points)), np.zeros(len(points), int)
        for low, high in levels:
            point, box = point.repeat(2), (2 * box[:, None] + [0, 1]).ravel()
            own = points[point]
            gap = np.maximum(np.maximum(low[box] - own, own - high[box]), 0)
            near = _dot(gap, gap) < reach[point]
            point, box = point[near], box[near]
        squares = self._squares(points[point], order[box])
        np.minimum.at(reach, point, squares)
        best = squares == reach[point]
        guess[point[best]] = order[box[best]]
        return guess

    def _squares(self, points: Array, facet: Indices) -> Array:
        corners = self.corners[facet]
        away = points - np.einsum("nc,nca->na", _closest(corners, points), corners)
        return _dot(away, away)

    @cached_property
    def _middles(self) -> cKDTree:
        return cKDTree(self.corners.mean(axis=1))

    @cached_property
    def _boxes(self) -> tuple[Indices, list[tuple[Array, Array]]]:
        """The facets in the order of a balanced tree, and the boxes of each level of it."""
        depth = (len(self.facets) - 1).bit_length()
        order = np.arange(2**depth) * len(self.facets) >> depth
        middles = self.corners.mean(axis=1)
        for level in range(depth):
            groups = order.reshape(2**level, -1)
            longest = np.ptp(middles[groups], axis=1).argmax(axis=1)
            ranks = middles[groups, longest[:, None]].argsort(axis=1)
            order = np.take_along_axis(groups, ranks, axis=1).ravel()
        axes = self.vertices.shape[1]
        groups_of = [self.corners[order].reshape(2 ** (n + 1), -1, axes) for n in range(depth)]
        return order, [(own.min(axis=1), own.max(axis=1)) for own in groups_of]

    @cached_property
    def _pseudonormals(self) -> Array:
        """The direction that tells outside from inside, by facet and by set of its corners."""
        count, size = self.facets.shape
        table = np.repeat(self.normals[:, None], 2**size, axis=1)
        angles = np.ones((count, size))
        if size == 3:
            ahead = unit(np.roll(self.corners, -1, axis=1) - self.corners)
            angles = np.arccos(-_dot(ahead, np.roll(ahead, 1, axis=1)).clip(-1, 1))
            ends = np.sort(np.stack([self.facets, np.roll(self.facets, -1, axis=1)]), axis=0)
            edge = np.unique(ends[0] * len(self.vertices) + ends[1], return_inverse=True)[1]
            table[:, [3, 6, 5]] = self._summed(edge.reshape(count, 3), np.ones((count, 3)))
        table[:, 2 ** np.arange(size)] = self._summed(self.facets, angles)
        return table

    def _summed(self, places: Indices, weights: Array) -> Array:
        sums = np.zeros((places.max() + 1, self.vertices.shape[1]))
        np.add.at(sums, places, weights[..., None] * self.normals[:, None])
        return sums[places]


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...a,...a->...", a, b)


def _closest(corners: Array, points: Array) -> Array:
    """The barycentric coordinates of each facet's point that is nearest to the given one."""
    tiny = np.finfo(float).tiny
    ahead, offset = np.roll(corners, -1, axis=1) - corners, points[:, None] - corners
    along = (_dot(offset, ahead) / _dot(ahead, ahead).clip(tiny)).clip(0, 1)
    away = offset - along[..., None] * ahead
    edge, rows = _dot(away, away).argmin(axis=1), np.arange(len(points))
    shares = np.zeros(along.shape)
    shares[rows, edge] = 1 - along[rows, edge]
    shares[rows, (edge + 1) % shares.shape[1]] = along[rows, edge]
    if shares.shape[1] == 3:
        normal = np.cross(ahead[:, 0], ahead[:, 1])
        inner = np.roll(_dot(np.cross(ahead, offset), normal[:, None]), -1, axis=1)
        within = (inner > 0).all(axis=1)
        shares[within] = inner[within] / inner[within].sum(axis=1, keepdims=True)
    return shares
