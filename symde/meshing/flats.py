"""The flat faces of a polyhedron or a polygon, and their outlines."""

from collections import defaultdict

import numpy as np

from symde.meshing.closure import components, firsts, kinds, meetings
from symde.meshing.hull import Hull, areas, unit
from symde.meshing.simplex import Array, Indices

MAX_FLAT_FACES = 1000


def flat_faces(hull: Hull, gap: float) -> Indices:
    """A label for each facet, shared by neighbours of one face that lie in one plane."""
    corners, weighted = hull.corners, areas(hull.corners)
    pairs = meetings(hull.vertices, hull.facets) // hull.facets.shape[1]
    # The larger of two has the truer normal.
    sizes = np.linalg.norm(weighted, axis=1)
    large, small = np.where(sizes[pairs[0]] > sizes[pairs[1]], pairs, pairs[::-1])
    heights = np.einsum("nca,na->nc", corners[small] - corners[large, :1], hull.normals[large])
    level = (abs(heights).max(axis=1) <= gap) & (hull.faces[large] == hull.faces[small])
    labels = components(len(corners), large[level], small[level])
    centres, normals = planes(hull, labels)
    heights = np.einsum("nca,na->nc", corners - centres[labels, None], normals[labels])
    # Small steps can add up to a curve.
    bent = np.isin(labels, labels[abs(heights).max(axis=1) > gap])
    return kinds(np.column_stack([labels, bent * np.arange(len(labels))]))


def planes(hull: Hull, labels: Indices) -> tuple[Array, Array]:
    """A point and the normal of each label's plane."""
    sums = np.zeros((labels.max() + 1, 2, hull.vertices.shape[1]))
    np.add.at(sums, labels, np.stack([hull.corners.mean(axis=1), areas(hull.corners)], axis=1))
    return sums[:, 0] / np.bincount(labels)[:, None], unit(sums[:, 1])


def _outlines(hull: Hull, labels: Indices, gap: float) -> list[list[list[int]]]:
    """The closed lines of vertices around each flat face in space, with the face on their left."""
    pairs = meetings(hull.vertices, hull.facets)
    edge = pairs[:, labels[pairs[0] // 3] != labels[pairs[1] // 3]].ravel()
    start, end = hull.facets.ravel()[edge], np.roll(hull.facets, -1, axis=1).ravel()[edge]
    ways = np.zeros_like(hull.vertices)
    np.add.at(ways, start, unit(hull.vertices[end] - hull.vertices[start]))
    shortest = np.full(len(ways), np.inf)
    np.minimum.at(
        shortest, start, np.linalg.norm(hull.vertices[end] - hull.vertices[start], axis=1)
    )
    counts = np.bincount(start, minlength=len(ways))
    passed = (counts == 2) & (np.linalg.norm(ways, axis=1) <= gap / shortest)
    return [
        [[own for own in line if not passed[own]] for line in loops(start[mine], end[mine])]
        for mine in (labels[edge // 3] == label for label in range(len(firsts(labels))))
    ]


def panels(hull: Hull, labels: Indices, gap: float) -> list[tuple[Array, Array, list[Array]]]:
    """A point, the normal and the outlines of each flat face in space."""
    lines = [[hull.vertices[line] for line in face] for face in _outlines(hull, labels, gap)]
    return list(zip(*planes(hull, labels), lines, strict=True))


def loops(start: Indices, end: Indices) -> list[list[int]]:
    """The closed lines that directed edges form. None passes a vertex twice."""
    onward = defaultdict(list)
    for a, b in zip(start.tolist(), end.tolist(), strict=True):
        onward[a].append(b)
    found = []
    for origin in list(onward):
        path = {origin: 0}
        while onward[last := next(reversed(path))]:
            if (following := onward[last].pop()) in path:
                rest = [path.popitem()[0] for _ in range(len(path) - path[following] - 1)]
                found.append([following, *rest[::-1]])
            else:
                path[following] = len(path)
    return found
