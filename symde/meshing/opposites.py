"""The vertices and edges that are one, on the two ends of each periodic axis."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from symde.meshing.coarse import MeshingError, Seam
from symde.meshing.simplex import Array, Indices

# Two vertices are one if they are this near, as a part of the domain's length.
SAME = 1e-9
DIFFERS = "The region differs on the two ends of a periodic range."

# For each seam, the vertices on its low end, and those on its high end in the same order.
Opposites = list[tuple[Indices, Indices]]


def on_end(vertices: Array, axis: int, end: float) -> np.ndarray:
    return np.abs(vertices[:, axis] - end) <= SAME * np.ptp(vertices, axis=0).max()


def paired(vertices: Array, facets: Indices, seams: Sequence[Seam]) -> Opposites:
    """From facets (facet, corner) among which are all that lie on the ends, and no inner ones."""
    found = []
    for axis, *ends in seams:
        sides = (facets[on_end(vertices, axis, end)[facets].all(axis=1)] for end in ends)
        low, high = map(np.unique, sides)
        across = np.delete(vertices, axis, axis=1)
        if len(low) != len(high):
            raise MeshingError(DIFFERS)
        found.append((low, high[KDTree(across[high]).query(across[low])[1]]))
    return found


def names(count: int, opposites: Opposites) -> Indices:
    """For each vertex, the one that stands for it and for its opposites."""
    found = np.arange(count)
    for low, high in opposites:
        found[high] = found[low]
    return found


def in_order(vertices: Array, edges: Indices, opposites: Opposites) -> Indices:
    """Edges (edge, end) and their opposites, the longest first, and in one order on both ends."""
    for low, high in opposites:
        other = np.full(len(vertices), -1)
        other[low], other[high] = high, low
        is_along = np.isin(edges, low).all(axis=1) | np.isin(edges, high).all(axis=1)
        edges = np.concatenate([edges, other[edges[is_along]]])
        edges = edges[np.unique(np.sort(edges, axis=1), return_index=True, axis=0)[1]]
    lengths = np.linalg.norm(np.diff(vertices[edges], axis=1)[:, 0], axis=1)
    if not opposites:
        return edges[np.argsort(-lengths, kind="stable")]
    named = np.sort(names(len(vertices), opposites)[edges], axis=1) @ [1 << 31, 1]
    _, first, kind = np.unique(named, return_index=True, return_inverse=True)
    return edges[np.lexsort((kind, -lengths[first][kind]))]
