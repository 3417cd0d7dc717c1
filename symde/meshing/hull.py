"""A closed surface of segments or triangles, and the way from any point to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from symde.meshing.simplex import Array, Indices

# Points searched at once: more call NumPy less often, and fewer stay in the cache.
BATCH = 2048
# A first guess may be this much further than the best: it is found sooner, and prunes less.
SLACK = 0.1
TINY = 1e-200


class Nearest(NamedTuple):
    """For each point, the nearest facet, the place on it, and the distance, negative inside."""

    facet: Indices
    shares: Array
    distance: Array


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(TINY)


def areas(corners: Array) -> Array:
    """Each facet's normal, as long as the facet is large. Shape: (facet, corner, axis)."""
    edges = corners[:, 1:] - corners[:, :1]
    if corners.shape[-1] == 2:
        return edges[:, 0, ::-1] * [1, -1]
    return np.cross(edges[:, 0], edges[:, 1]) / 2


@dataclass(frozen=True, eq=False)
class Hull:
    """`facets` list their `vertices` anticlockwise, and each is a piece of one of the `faces`.

    Where it stands for a curved surface, `leanings` holds that surface's normal at each corner of
    each facet.
    """

    vertices: Array
    facets: Indices
    faces: Indices
    leanings: Array | None = None

    @cached_property
    def corners(self) -> Array:
        return self.vertices[self.facets]

    @cached_property
    def normals(self) -> Array:
        return unit(areas(self.corners))

    def nearest(self, points: Array) -> Nearest:
        batches = [
            self._nearest(points[at : at + BATCH]) for at in range(0, len(points) or 1, BATCH)
        ]
        return Nearest(*map(np.concatenate, zip(*batches, strict=True)))

    def normal(self, nearest: Nearest) -> Array:
        if self.leanings is None:
            return self.normals[nearest.facet]
        return unit(np.einsum("nc,nca->na", nearest.shares, self.leanings[nearest.facet]))

    def _nearest(self, points: Array) -> Nearest:
        lost = ~np.isfinite(points.sum(axis=1))
        points = np.where(lost[:, None], 0, points)
        facet = self._search(points)
        shares, away = self._feet(points.T, facet)
        spans = 2 ** np.arange(len(shares)) @ (shares > 0)
        outward = _dot(away, self._pseudonormals[facet, spans].T)
        distance = np.copysign(np.sqrt(_dot(away, away)), outward)
        return Nearest(facet, shares.T, np.where(lost, np.nan, distance))

    def _search(self, points: Array) -> Indices:
        """Guess by the facets' middles, and then try every facet whose disc is nearer."""
        order, levels = self._tree
        guess, places = self._middles.query(points, eps=SLACK)[1], points.T.copy()
        reach = self._squares(places, guess)
        point, node = np.arange(len(points)), np.zeros(len(points), int)
        for discs in levels:
            own = discs.take(node, axis=2)
            offset = places.take(point, axis=1)[:, None] - own[: len(places)]
            height = _dot(offset, own[len(places) : -2])
            aside = (np.sqrt(abs(_dot(offset, offset) - height**2)) - own[-2]).clip(0)
            child, pair = np.nonzero(aside**2 + (abs(height) - own[-1]).clip(0) ** 2 < reach[point])
            point, node = point[pair], node[pair] * discs.shape[1] + child
        untried = order[node] != guess[point]
        point, facet = point[untried], order[node[untried]]
        squares = self._squares(places.take(point, axis=1), facet)
        np.minimum.at(reach, point, squares)
        best = squares == reach[point]
        guess[point[best]] = facet[best]
        return guess

    def _squares(self, places: Array, facet: Indices) -> Array:
        away = self._feet(places, facet)[1]
        return _dot(away, away)

    def _feet(self, places: Array, facet: Indices) -> tuple[Array, Array]:
        """Each facet's nearest point, and the way from there. Shapes: (corner or axis, point)."""
        corners, ahead, inward = self._frames.take(facet, axis=3)
        offset = places[:, None] - corners
        along = (_dot(offset, ahead) / _dot(ahead, ahead).clip(TINY)).clip(0, 1)
        away = offset - along * ahead
        closest = _dot(away, away).argmin(axis=0) == np.arange(len(along))[:, None]
        shares = closest * (1 - along) + np.roll(closest * along, 1, axis=0)
        if len(places) == 3:
            inner = np.roll(_dot(offset, inward), -1, axis=0)
            shares = np.where((inner > 0).all(axis=0), inner / inner.sum(axis=0).clip(TINY), shares)
        return shares, np.einsum("cn,acn->an", shares, offset)

    @cached_property
    def _frames(self) -> Array:
        """Corners, the edges that leave them, and those turned inward: (3, axis, corner, facet)."""
        ahead = np.roll(self.corners, -1, axis=1) - self.corners
        inward = np.cross(self.normals[:, None], ahead) if ahead.shape[1] == 3 else ahead
        return np.stack([self.corners.T, ahead.T, inward.T]).copy()

    @cached_property
    def _middles(self) -> cKDTree:
        return cKDTree(self.corners.mean(axis=1))

    @cached_property
    def _tree(self) -> tuple[Indices, list[Array]]:
        """The facets in the order of a balanced tree, and the discs that hold its nodes.

        A disc has a centre, an axis, a radius and half a thickness. Unlike a box, it lies close
        to a slanted surface. Shape of a level: (those numbers, child, parent).
        """
        depth = (len(self.facets) - 1).bit_length()
        order = np.arange(2**depth) * len(self.facets) >> depth
        # Facets that face the same way stay together, so that their discs are thin.
        middles = self.corners.mean(axis=1)
        for level in range(depth):
            groups = order.reshape(2**level, -1)
            spans = np.ptp(middles[groups], axis=1).max(axis=1)[:, None, None]
            keys = np.concatenate([middles[groups], self.normals[groups] * spans / 2], axis=2)
            widest = keys[np.arange(len(keys)), :, keys.var(axis=1).argmax(axis=1)]
            order = np.take_along_axis(groups, widest.argsort(axis=1), axis=1).ravel()
        levels, parents, axes = [], 1, self.vertices.shape[1]
        for level in range(2 - depth % 2, depth + 1, 2):
            held = self.corners[order].reshape(2**level, -1, axes)
            axis = unit(self.normals[order].reshape(2**level, -1, axes).sum(axis=1))
            centre = (held.min(axis=1) + held.max(axis=1)) / 2
            height = np.einsum("nka,na->nk", held - centre[:, None], axis)
            aside = np.linalg.norm(
                held - centre[:, None] - height[..., None] * axis[:, None], axis=2
            )
            centre += axis * (height.min(axis=1) + height.max(axis=1))[:, None] / 2
            discs = np.column_stack([centre, axis, aside.max(axis=1), np.ptp(height, axis=1) / 2])
            levels.append(discs.reshape(parents, -1, 2 * axes + 2).T.copy())
            parents = 2**level
        return order, levels

    @cached_property
    def _pseudonormals(self) -> Array:
        """The direction that tells outside from inside, by facet and by set of its corners."""
        count, size = self.facets.shape
        table = np.repeat(self.normals[:, None], 2**size, axis=1)
        angles = np.ones((count, size))
        if size == 3:
            ahead = unit(np.roll(self.corners, -1, axis=1) - self.corners)
            angles = np.arccos(-(ahead * np.roll(ahead, 1, axis=1)).sum(axis=2).clip(-1, 1))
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
    return np.einsum("a...,a...->...", a, b)
