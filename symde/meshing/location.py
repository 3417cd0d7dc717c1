"""The patch that holds a point, and the point's barycentric place in it."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.simplex import Array, Indices

# The numbers of nearest patches that are tried in turn, and how far outside the best a point may be.
ROUNDS = ((1, 0.0), (6, 1e-12), (48, 1e-7), (512, 0.0))
# A point lies outside a part beyond this, in barycentric coordinates.
OUTSIDE = 1e-6
# A curved patch reaches at most this far beyond the straight one with its corners.
BULGE = 0.7
NEWTON_STEPS = 12


class Found(NamedTuple):
    roots: Indices
    places: Array
    is_outside: Mask


@cache
def bernstein_table(dimension: int, degree: int) -> Indices:
    """For each corner and feature, its factor's row in a table of (corner, power)."""
    return simplex.lattice(dimension, degree).T + (degree + 1) * np.arange(dimension + 1)[:, None]


def _bernstein(degree: int, places: Array) -> Array:
    powers = np.ones((places.shape[1], degree + 1, len(places)))
    for power in range(degree):
        powers[:, power + 1] = powers[:, power] * places.T
    table = powers.reshape(places.shape[1] * (degree + 1), len(places))
    return table[bernstein_table(places.shape[1] - 1, degree)].prod(axis=0).T


@cache
def to_bernstein(dimension: int, degree: int) -> Array:
    """From the values at the nodes to the weights of products of powers of the coordinates."""
    return np.linalg.inv(_bernstein(degree, simplex.nodes(dimension, degree)))


class Locator:
    """Searches the coarse patches, which are well shaped, and then follows their splits."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, coarse = mesh, mesh.coarse
        self.bent, self._degree = Mesh.of(coarse).bent, GEOMETRY_DEGREE[mesh.dimension]
        corners = coarse.vertices[coarse.cells]
        self._origins, self._centres = corners[:, 0], corners.mean(axis=1)
        self._inverses = _inverse(corners[:, 1:] - corners[:, :1])
        self._trees: dict[bytes, KDTree] = {}

    @cached_property
    def maps(self) -> Array:
        """Each curved patch's map from its first corner, and its slopes, as Bernstein weights.

        Shape: (curved patch, feature, value and slopes, axis).
        """
        dimension, nodes = self.mesh.dimension, self.mesh.coarse.nodes
        jets = simplex.jets(self._degree, simplex.nodes(dimension, self._degree))
        table = to_bernstein(dimension, self._degree) @ jets
        return np.einsum("jfn,kna->kfja", table, nodes - nodes[:, :1], optimize=True).copy()

    def roots(self, points: Array, part: Mask) -> Found:
        """Among the coarse patches of a part. A point outside gets one that it is near."""
        allowed = np.flatnonzero(part)
        if (key := part.tobytes()) not in self._trees:
            self._trees[key] = KDTree(self._centres[allowed])
        points = np.nan_to_num(points)
        roots, depths = np.zeros(len(points), dtype=np.int64), np.full(len(points), -np.inf)
        places, pending = np.zeros((len(points), self.mesh.dimension + 1)), np.arange(len(points))
        tried = 0
        for count, slack in ROUNDS:
            if not len(pending) or tried == (count := min(count, len(allowed))):
                break
            ranks = list(range(tried + 1, count + 1))
            near = allowed[self._trees[key].query(points[pending], ranks)[1]]
            own = self._places(points[pending].repeat(len(ranks), axis=0), near.ravel())
            own = own.reshape(*near.shape, -1)
            rows = np.arange(len(pending)), own.min(axis=2).argmax(axis=1)
            better = own[rows].min(axis=1) > depths[pending]
            chosen = pending[better]
            roots[chosen], places[chosen] = near[rows][better], own[rows][better]
            depths[chosen] = places[chosen].min(axis=1)
            pending, tried = pending[depths[pending] < -slack], count
        inward = places.clip(-0.01)
        places = np.where(depths[:, None] < -0.01, inward / inward.sum(1, keepdims=True), places)
        return Found(roots, places, depths < -OUTSIDE)

    def inverses(self, roots: Indices, places: Array) -> Array:
        """The slopes of the barycentric coordinates. Shape: (point, axis, corner)."""
        inverses, rows = self._inverses[roots], np.flatnonzero(self.bent[roots] >= 0)
        inverses[rows] = _inverse(self._jets(roots[rows], places[rows])[:, 1:])
        return inverses

    def _jets(self, roots: Indices, places: Array) -> Array:
        maps = self.maps[self.bent[roots]]
        flat = maps.reshape(*maps.shape[:2], maps.shape[2] * maps.shape[3])
        return (_bernstein(self._degree, places)[:, None] @ flat).reshape(-1, *maps.shape[2:])

    def _places(self, points: Array, roots: Indices) -> Array:
        offsets = points - self._origins[roots]
        places = (offsets[:, None] @ self._inverses[roots])[:, 0]
        places[:, 0] += 1
        rows = np.flatnonzero((self.bent[roots] >= 0) & (places.min(axis=1) > -BULGE))
        for _ in range(NEWTON_STEPS):
            if not len(rows):
                break
            jets = self._jets(roots[rows], places[rows])
            step = ((offsets[rows] - jets[:, 0])[:, None] @ _inverse(jets[:, 1:]))[:, 0]
            sizes = np.abs(step).max(axis=1)
            places[rows] += step * np.minimum(1, 0.3 / sizes.clip(1e-300))[:, None]
            # Newton's next step would be the square of this one.
            rows = rows[(sizes > 1e-8) & (places[rows].min(axis=1) > -0.02 - sizes)]
        places[rows] = np.minimum(places[rows], -BULGE)
        return places

    @cached_property
    def _tree(self) -> tuple[Indices, Indices, Array]:
        """Each coarse patch's first split; each split's next on both halves; and their corners.

        Where no split follows, the entry is -1 less the patch's number.
        """
        mesh, count = self.mesh, len(self.mesh.coarse.cells)
        upcoming, end = -1 - np.arange(len(mesh.cells)), len(mesh.cells)
        following = np.zeros((end - count, 2), dtype=np.int64)
        for split in reversed(mesh.splits):
            new = np.arange(end - len(split.cells), end)
            following[new - count] = np.stack([upcoming[split.cells], upcoming[new]], axis=1)
            upcoming[split.cells], end = new - count, new[0]
        cuts = np.concatenate([np.zeros((0, 3)), *(np.stack(own[1:], 1) for own in mesh.splits)])
        return upcoming[:count], following, cuts

    @cached_property
    def to_leaf(self) -> Array:
        """For each patch, the matrix from places in its coarse patch to its own."""
        dimension = self.mesh.dimension
        matrices = np.tile(np.eye(dimension + 1), (len(self.mesh.coarse.cells), 1, 1))
        for split in self.mesh.splits:
            kept, added = matrices[split.cells] @ np.linalg.inv(split.corners(dimension))
            matrices[split.cells] = kept
            matrices = np.concatenate([matrices, added])
        return matrices

    def leaves(self, roots: Indices, places: Array) -> Indices:
        first, following, cuts = self._tree
        state, places = first[roots], places.copy()
        while len(rows := np.flatnonzero(state >= 0)):
            (near, far), ratio = cuts[state[rows], :2].T.astype(np.int64), cuts[state[rows], 2]
            a, b = places[rows, near] / (1 - ratio), places[rows, far] / ratio
            places[rows, near] = np.where(b > a, a, (a - b) * (1 - ratio))
            places[rows, far] = np.where(b > a, (b - a) * ratio, b)
            state[rows] = following[state[rows], (b > a).astype(np.int64)]
        return -1 - state


def _inverse(slopes: Array) -> Array:
    """From the map's slopes (point, coordinate, axis) to those of all barycentric coordinates."""
    inverse = np.linalg.inv(slopes)
    return np.concatenate([-inverse.sum(axis=2, keepdims=True), inverse], axis=2)
