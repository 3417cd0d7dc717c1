"""A plane mesh whose opposite sides are one, along its periodic axes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symde.meshing.bisection import Mesh
from symde.meshing.coarse import Coarse, MeshingError
from symde.meshing.simplex import Array

# Two vertices are one if they are this near, as a part of the domain's length.
SAME = 1e-9

Seam = tuple[int, float, float]


def sewn(coarse: Coarse, seams: Sequence[Seam]) -> Coarse:
    """For each axis and its two ends, give both sides the same vertices, and identify them."""
    mesh = Mesh.of(coarse)
    slack = SAME * mesh.length
    for axis, *ends in seams:
        for here, there in (ends, ends[::-1]):
            for place in mesh.vertices[_on(mesh.vertices, axis, here, slack), 1 - axis].tolist():
                edges = mesh.facets[mesh.twins < 0]
                edges = edges[_on(mesh.vertices, axis, there, slack)[edges].all(axis=1)]
                first, second = (mesh.vertices[edges, 1 - axis] - place).T
                if (np.minimum(abs(first), abs(second)) <= slack).any():
                    continue
                if not len(rows := np.flatnonzero(first * second < 0)):
                    raise MeshingError("The region differs on the two ends of a periodic range.")
                mesh = mesh.bisected(edges[rows], float((first / (first - second))[rows[0]]))
    return replace(mesh.flattened(), seams=tuple(seams))


def _on(vertices: Array, axis: int, end: float, slack: float) -> np.ndarray:
    return np.abs(vertices[:, axis] - end) <= slack
