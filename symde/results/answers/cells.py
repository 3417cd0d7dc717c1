"""A solution's domain as small straight simplices, whose outer corners lie on its true sides."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symde.meshing import simplex
from symde.meshing.bisection import Mesh, fingerprints
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.results.answers.line import bisected
from symde.results.sampling import grid

# By dimension, the most pieces along a patch's edge, and the simplices at which there are fewer.
PIECES, SIMPLICES = {2: 12, 3: 5}, {2: 60_000, 3: 250_000}


class Cells(NamedTuple):
    """`points` (point, axis), and the `corners` (cell, corner) of each simplex among them."""

    points: NDArray
    corners: NDArray

    def tidied(self) -> "Cells":
        """Without unused points and flat cells, and with every volume positive."""
        edges = self.points[self.corners[:, 1:]] - self.points[self.corners[:, :1]]
        volumes, corners = np.linalg.det(edges), self.corners.copy()
        corners[volumes < 0, :2] = corners[volumes < 0, 1::-1]
        used, corners = np.unique(corners[volumes != 0], return_inverse=True)
        return Cells(self.points[used], corners.reshape(-1, self.corners.shape[1]))


def of_mesh(mesh: Mesh) -> Cells:
    """Each curved patch, divided."""
    size = mesh.dimension
    pieces = int(np.clip((SIMPLICES[size] / len(mesh.cells)) ** (1 / size), 2, PIECES[size]))
    lattice, corners = _divided(size, pieces)
    points, bent = (lattice / pieces) @ mesh.vertices[mesh.cells], mesh.bent
    table = simplex.values(GEOMETRY_DEGREE[size], lattice / pieces)
    points[bent >= 0] = table @ mesh.nodes[bent[bent >= 0]]
    keys = fingerprints(len(mesh.vertices))[mesh.cells] @ lattice.T.astype(np.uint64)
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    corners = numbers.reshape(keys.shape)[:, corners].reshape(-1, size + 1)
    return Cells(points.reshape(-1, size)[first], corners).tidied()


def of_box(ticks: Sequence[NDArray], inside: Callable[[NDArray], NDArray]) -> Cells:
    """A grid, cut off where its edges leave the region."""
    points, corners = grid(ticks), _kuhn([len(own) for own in ticks])
    holds, size = inside(points), len(ticks)
    # Inner corners first, and in the same order in every cell, so that neighbours are cut alike.
    corners = np.take_along_axis(corners, np.argsort(~holds[corners], axis=1, kind="stable"), 1)
    counts = holds[corners].sum(axis=1)
    parts = [corners[counts == size + 1] * (len(points) + 1)]
    for inner in range(1, size + 1):
        # What is left is a product of two simplices, which its staircases divide.
        own = corners[counts == inner]
        ends = np.dstack([own[:, :inner], own[:, None, inner:].repeat(inner, 1)])
        keys = own[:, :inner, None] * len(points) + ends
        for rises in combinations(range(size), inner - 1):
            rows = np.cumsum([0, *(step in rises for step in range(size))])
            parts.append(keys[:, rows, np.arange(size + 1) - rows])
    keys, corners = np.unique(np.vstack(parts), return_inverse=True)
    near, far = np.divmod(keys, len(points))
    placed, is_cut = points[near], near != far
    placed[is_cut] = bisected(inside, placed[is_cut], points[far[is_cut]], 44)[0]
    return Cells(placed, corners.reshape(-1, size + 1)).tidied()


def _kuhn(counts: Sequence[int]) -> NDArray:
    """The simplices (cell, corner) of a grid with these counts of points. Their corners rise."""
    numbers = np.arange(np.prod(counts)).reshape(counts)
    strides = np.array(numbers.strides) // numbers.itemsize
    paths = [np.cumsum([0, *strides[[*order]]]) for order in permutations(range(len(counts)))]
    firsts = numbers[(slice(-1),) * len(counts)].reshape(-1, 1, 1)
    return (firsts + np.array(paths)).reshape(-1, len(counts) + 1)


@cache
def _divided(size: int, pieces: int) -> tuple[NDArray, NDArray]:
    """The lattice (node, corner) of a simplex, and its small simplices (cell, corner)."""
    points = grid([np.arange(pieces + 1)] * size)
    lattice = np.diff(points, prepend=0, append=pieces)
    holds, corners = lattice.min(axis=1) >= 0, _kuhn([pieces + 1] * size)
    return lattice[holds], (holds.cumsum() - 1)[corners[holds[corners].all(axis=1)]]
