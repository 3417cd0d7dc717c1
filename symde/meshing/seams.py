"""A mesh whose opposite sides are one, along its periodic axes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symde.meshing.bisection import Mesh
from symde.meshing.coarse import Coarse, MeshingError, Seam
from symde.meshing.opposites import DIFFERS, SAME, on_end
from symde.meshing.straight import distinct, keys

UNMATCHED = (
    "The patches differ on the two ends of a periodic range. The region must be the same on both, "
    "and in space it must be made of planes, ellipsoids, cylinders and cones."
)


def sewn(coarse: Coarse, seams: Sequence[Seam]) -> Coarse:
    """For each axis and its two ends, give both sides the same facets, and identify them.

    In space it is the mesher that makes them the same.
    """
    mesh = Mesh.of(coarse)
    mesh = _matched(mesh, seams) if mesh.dimension == 2 else _without_chords(mesh, seams)
    coarse = replace(mesh.flattened(), seams=tuple(seams))
    try:
        _require_alike(Mesh.of(coarse))
    except MeshingError:
        raise MeshingError(UNMATCHED) from None
    return coarse


def _matched(mesh: Mesh, seams: Sequence[Seam]) -> Mesh:
    for axis, *ends in seams:
        for here, there in (ends, ends[::-1]):
            for place in mesh.vertices[on_end(mesh.vertices, axis, here), 1 - axis].tolist():
                edges = mesh.facets[mesh.twins < 0]
                edges = edges[on_end(mesh.vertices, axis, there)[edges].all(axis=1)]
                first, second = (mesh.vertices[edges, 1 - axis] - place).T
                if (np.minimum(abs(first), abs(second)) <= SAME * mesh.length).any():
                    continue
                if not len(rows := np.flatnonzero(first * second < 0)):
                    raise MeshingError(DIFFERS)
                mesh = mesh.bisected(edges[rows], float((first / (first - second))[rows[0]]))
    return mesh


def _without_chords(mesh: Mesh, seams: Sequence[Seam]) -> Mesh:
    """A curved edge that leaves an end and returns to it would pass for its opposite."""
    for axis, end in ((axis, end) for axis, *ends in seams for end in ends):
        is_on, facets = on_end(mesh.vertices, axis, end), mesh.facets[mesh.twins < 0]
        edges, flat = distinct(mesh.cells, 2)[0], distinct(facets[is_on[facets].all(axis=1)], 2)[0]
        mesh = mesh.bisected(edges[is_on[edges].all(1) & ~np.isin(keys(edges), keys(flat))], 0.5)
    return mesh


def _require_alike(mesh: Mesh) -> None:
    free = mesh.facets[mesh.neighbours < 0]
    for (axis, *ends), (low, high) in zip(mesh.coarse.seams, mesh.opposites, strict=True):
        shifts = np.delete(mesh.vertices[high] - mesh.vertices[low], axis, axis=1)
        is_open = any(on_end(mesh.vertices, axis, end)[free].all(axis=1).any() for end in ends)
        if is_open or np.abs(shifts).max(initial=0) > 2 * SAME * mesh.length:
            raise MeshingError(DIFFERS)
