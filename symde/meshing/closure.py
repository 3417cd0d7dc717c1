"""From loose segments or triangles to a hull, or to the reason why they bound nothing.

A `ProblemError` here says what is wrong with "it", and the caller says what that is.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from symde.errors import ProblemError
from symde.meshing.hull import areas, unit
from symde.meshing.simplex import Array, Indices

BLOCK = 128


def place(point: Array) -> str:
    return "(" + ", ".join(f"{own + 0:.6g}" for own in point) + ")"


def components(count: int, first: Indices, second: Indices) -> Indices:
    """A label for each of `count` things, the same for those that the pairs join."""
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def kinds(rows: NDArray) -> Indices:
    """A label for each row, the same for equal rows, counting from zero."""
    order = np.lexsort(rows.T)
    labels = np.zeros(len(rows), np.int64)
    labels[order[1:]] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1).cumsum()
    return labels


def firsts(labels: Indices) -> Indices:
    return np.unique(labels, return_index=True)[1]


def welded(corners: Array, gap: float) -> tuple[Array, Indices]:
    """The distinct points among the corners, and each corner's number among them."""
    points = corners.reshape(-1, corners.shape[-1])
    same = kinds(points)
    points = points[firsts(same)]
    near = components(len(points), *cKDTree(points).query_pairs(gap, output_type="ndarray").T)
    return points[firsts(near)], near[same].reshape(corners.shape[:-1])


def proper(simplices: Indices) -> NDArray[np.bool_]:
    """Whether each has distinct corners."""
    return np.diff(np.sort(simplices), axis=1).min(axis=1) > 0


def ridges(facets: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """The ends of each segment or the edges of each triangle, and the way it runs through them."""
    if facets.shape[1] == 2:
        return facets.reshape(-1, 1), np.tile([True, False], len(facets))
    edges = np.stack([facets, np.roll(facets, -1, axis=1)], axis=2).reshape(-1, 2)
    return np.sort(edges), edges[:, 0] < edges[:, 1]


def meetings(vertices: Array, facets: Indices) -> Indices:
    """The two `ridges` that meet at each end or edge. Shape: (2, meeting)."""
    ends = ridges(facets)[0]
    labels = kinds(ends)
    counts = np.bincount(labels)[labels]
    for fault, cause in ((counts == 1, "is open: it has a gap"), (counts > 2, "touches itself")):
        if fault.any():
            raise ProblemError(f"{cause} at {place(vertices[ends[fault.argmax()]].mean(axis=0))}.")
    return labels.argsort().reshape(-1, 2).T


def aligned(vertices: Array, facets: Indices) -> tuple[Indices, Indices]:
    """The facets, turned so that each closed shell faces one way, and the shell of each."""
    pairs, forward, count = meetings(vertices, facets), ridges(facets)[1], len(facets)
    first, second = pairs // facets.shape[1]
    clash = forward[pairs[0]] == forward[pairs[1]]
    kept, turned = components(
        2 * count,
        np.concatenate([first, first + count]),
        np.concatenate([second + count * clash, second + count * ~clash]),
    ).reshape(2, count)
    if (kept == turned).any():
        raise ProblemError("crosses itself: it has no inside and outside.")
    shells = kinds(np.minimum(kept, turned)[:, None])
    return np.where((kept < turned)[:, None], facets, facets[:, ::-1]), shells


def outward(vertices: Array, facets: Indices) -> Indices:
    """The facets of shells that do not cross, turned outward. A shell within one is a cavity."""
    facets, shells = aligned(vertices, facets)
    corners = vertices[facets] - vertices.mean(axis=0)
    signs = np.sign(np.bincount(shells, np.linalg.det(corners)))
    for shell, point in enumerate(corners[firsts(shells)].mean(axis=1)):
        around = abs(np.bincount(shells, _angles(corners - point))) > 0.5
        signs[shell] *= (-1) ** np.delete(around, shell).sum()
    return np.where(signs[shells, None] > 0, facets, facets[:, ::-1])


def _angles(corners: Array) -> Array:
    """The part of all directions that each facet covers, seen from the origin."""
    rays = unit(corners)
    cosines = (rays * np.roll(rays, 1, axis=1)).sum(axis=2)
    below = cosines[:, 0] if rays.shape[1] == 2 else 1 + cosines.sum(axis=1)
    return np.arctan2(np.linalg.det(rays), below) / (2 * np.pi)


def refuse_crossing(vertices: Array, facets: Indices, faces: Indices, gap: float) -> None:
    """Facets of different flat `faces` may come within `gap` only where they share a corner."""
    corners = vertices[facets]
    normals = unit(areas(corners))
    for first, second in _overlapping(corners.min(axis=1) - gap, corners.max(axis=1) + gap):
        shared = (facets[first, :, None] == facets[second, None]).sum(axis=(1, 2))
        apart = (shared < facets.shape[1] - 1) & (faces[first] != faces[second])
        one, other = np.hstack([[first[apart], second[apart]], [second[apart], first[apart]]])
        heights = np.einsum("nca,na->nc", corners[one] - corners[other, :1], normals[other])
        heights[abs(heights) <= gap] = 0
        beyond = np.roll(heights, -1, axis=1)
        touch = (
            (heights * beyond == 0) & (heights != beyond) & ~np.tile(shared[apart] > 0, 2)[:, None]
        )
        pair, edge = np.nonzero((heights * beyond < 0) | touch)
        start, end = corners[one[pair], edge], corners[one[pair], (edge + 1) % facets.shape[1]]
        share = heights[pair, edge] / (heights - beyond)[pair, edge]
        hits, target = start + share[:, None] * (end - start), corners[other[pair]]
        inward = unit(np.roll(target, -1, axis=1) - target)
        if facets.shape[1] == 3:
            inward = np.cross(normals[other[pair], None], inward)
        within = (((hits[:, None] - target) * inward).sum(axis=2) >= -gap).all(axis=1)
        within &= ((hits >= target.min(axis=1) - gap) & (hits <= target.max(axis=1) + gap)).all(1)
        if within.any():
            raise ProblemError(f"crosses or touches itself at {place(hits[within.argmax()])}.")


def _overlapping(low: Array, high: Array) -> Iterator[tuple[Indices, Indices]]:
    """The pairs of boxes that overlap, a block at a time."""
    order = low[:, 0].argsort()
    low, high = low[order].T.copy(), high[order].T.copy()
    for at in range(0, len(order), BLOCK):
        own = slice(at, at + BLOCK)
        rest = slice(at, np.searchsorted(low[0], high[0, own].max(), side="right"))
        meet = (low[:, own, None] <= high[:, None, rest]) & (
            high[:, own, None] >= low[:, None, rest]
        )
        first, second = np.nonzero(np.triu(meet.all(axis=0), 1))
        yield order[at + first], order[at + second]
