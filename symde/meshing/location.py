"""The patch that holds a point, and the point's barycentric place in it."""

from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.simplex import Array, Indices

# A point lies in a patch if no barycentric coordinate is below minus this.
ROUNDING = 1e-12
# A point lies outside a part beyond this, the error of its sides, and single precision.
OUTSIDE = 1e-6
SINGLE = 2.4e-7
# A patch's polynomials are followed this far beyond it, and no further.
MARGIN = 0.01
# A walk from the nearest patch takes a few steps. One that takes more gives way to a full search.
WALK_STEPS = 12
NEWTON_STEPS = 12
# With this many points to a patch, one product for each patch is quicker than one for each point.
CROWD = 6
# Numbers in one pass, so that they stay in the cache.
BLOCK = 1 << 18
# Points in one search, which bounds the memory of the patches that are tried for them.
SEARCHED = 1 << 15


class Found(NamedTuple):
    roots: Indices
    places: Array
    is_outside: Mask


@cache
def bernstein_table(dimension: int, degree: int) -> Indices:
    """For each corner and feature, its factor's row in a table of (corner, power)."""
    return simplex.lattice(dimension, degree).T + (degree + 1) * np.arange(dimension + 1)[:, None]


def _bernstein(degree: int, places: Array) -> Array:
    """Products of powers of the coordinates. Shape: (feature, point)."""
    powers = np.ones((places.shape[1], degree + 1, len(places)))
    powers[:, 1:] = places.T[:, None]
    table = powers.cumprod(axis=1).reshape(places.shape[1] * (degree + 1), len(places))
    first, *others = bernstein_table(places.shape[1] - 1, degree)
    values = table[first]
    for rows in others:
        values *= table[rows]
    return values


@cache
def to_bernstein(dimension: int, degree: int) -> Array:
    """From the values at the nodes to the weights of products of powers of the coordinates."""
    return np.linalg.inv(_bernstein(degree, simplex.nodes(dimension, degree)).T).astype(float)


@cache
def _raised(dimension: int, degree: int) -> tuple[Indices, Indices]:
    """For each feature of the degree below and each corner: its product's row, and that power."""
    rows = {tuple(own): row for row, own in enumerate(simplex.lattice(dimension, degree).tolist())}
    powers = simplex.lattice(dimension, degree - 1)
    raised = (powers[:, None] + np.eye(dimension + 1, dtype=np.int64)).tolist()
    return np.array([[rows[tuple(one)] for one in own] for own in raised]), powers + 1


def differentiated(weights: Array, dimension: int, degree: int) -> Array:
    """Weights (patch, feature, ...) as those of the slopes on the unit simplex, a degree lower.

    Shape: (patch, feature, coordinate, ...).
    """
    if degree < 1:
        return np.zeros((len(weights), 1, dimension, *weights.shape[2:]))
    rows, powers = _raised(dimension, degree)
    slopes = weights[:, rows] * powers.reshape(*powers.shape, *[1] * (weights.ndim - 2))
    return slopes[:, :, 1:] - slopes[:, :, :1]


def evaluated(weights: Array, degree: int, patches: Indices, places: Array) -> Array:
    """Polynomials (patch, feature, ...), each point on its own patch. Shape: (point, ...)."""
    flat = weights.reshape(*weights.shape[:2], np.prod(weights.shape[2:], dtype=np.int64))
    values = np.empty((len(places), flat.shape[2]))
    order, size = np.argsort(patches, kind="stable"), max(BLOCK // flat.shape[1], 1)
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        own, features = patches[rows], _bernstein(max(degree, 0), places[rows]).T
        ends = np.flatnonzero(own[1:] != own[:-1]) + 1
        if len(rows) < CROWD * len(ends):
            values[rows] = (features[:, None] @ flat[own])[:, 0]
        else:
            runs = pairwise([0, *ends.tolist(), len(rows)])
            values[rows] = np.concatenate([features[a:b] @ flat[own[a]] for a, b in runs])
    return values.reshape(len(places), *weights.shape[2:])


class Locator:
    """Searches the coarse patches, which are well shaped, and then follows their splits."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, coarse = mesh, mesh.coarse
        self._unsplit, self._degree = Mesh.of(coarse), GEOMETRY_DEGREE[mesh.dimension]
        self.bent = self._unsplit.bent
        corners = coarse.vertices[coarse.cells]
        self._origins, self._centres = corners[:, 0], corners.mean(axis=1)
        self._inverses = _inverse(corners[:, 1:] - corners[:, :1])

    @cached_property
    def maps(self) -> Array:
        """Each curved patch's map from its first corner, and its slopes, as Bernstein weights.

        Shape: (curved patch, feature, value and slopes, axis).
        """
        dimension, nodes = self.mesh.dimension, self.mesh.coarse.nodes
        jets = simplex.jets(self._degree, simplex.nodes(dimension, self._degree))
        table = to_bernstein(dimension, self._degree) @ jets
        return np.einsum("jfn,kna->kfja", table, nodes - nodes[:, :1], optimize=True).copy()

    @cached_property
    def _bends(self) -> Array:
        """The maps' second slopes. Shape: (curved patch, feature, coordinate, coordinate, axis)."""
        return differentiated(self.maps[:, :, 1:], self.mesh.dimension, self._degree)

    @cached_property
    def _floors(self) -> Array:
        """The least coordinates (patch, corner) of a patch's points, in the straight one."""
        coarse, floors = self.mesh.coarse, np.zeros(self.mesh.coarse.cells.shape)
        inverses = self._inverses[coarse.curved]
        places = (coarse.nodes - self._origins[coarse.curved, None]) @ inverses
        places[:, :, 0] += 1
        # Between its nodes a side bulges a little further than at them.
        floors[coarse.curved] = 1.5 * places.min(axis=1, initial=0)
        return floors - MARGIN

    @cached_property
    def _slacks(self) -> Array:
        """How far a point of a side may seem to lie outside each patch."""
        coarse, steepest = self.mesh.coarse, np.linalg.norm(self._inverses, axis=1).max(axis=1)
        rounding = SINGLE * np.abs(coarse.vertices).max() * steepest
        return np.fmin(OUTSIDE + 10 * coarse.error + rounding, MARGIN)

    @cached_property
    def _nearest(self) -> KDTree:
        return KDTree(self._centres)

    @cached_property
    def _balls(self) -> list[tuple[Indices, KDTree, Array]]:
        """The patches in groups of like size, with their centres, and radii that hold them."""
        corners = self.mesh.coarse.vertices[self.mesh.coarse.cells] - self._centres[:, None]
        floors = self._floors
        widened = floors[:, None] @ corners + (1 - floors.sum(axis=1))[:, None, None] * corners
        radii = np.linalg.norm(widened, axis=2).max(axis=1)
        sizes = np.frexp(radii)[1]
        groups = (np.flatnonzero(sizes == size) for size in np.unique(sizes))
        return [(own, KDTree(self._centres[own]), radii[own]) for own in groups]

    def roots(self, points: Array, part: Mask) -> Found:
        """Among the coarse patches of a part. A point outside gets a place in one of them."""
        roots, places, depths = self._best(points, part)
        if len(rows := np.flatnonzero(depths < -MARGIN)):
            inward = places[rows].clip(1e-300)
            places[rows] = inward / inward.sum(axis=1, keepdims=True)
        return Found(roots, places, depths < -self._slacks[roots])

    def verdicts(self, points: Array) -> tuple[Mask, Mask]:
        """Which points are clearly inside the mesh, and which are too near a facet to tell."""
        roots, _, depths = self._best(points, np.ones(len(self.bent), dtype=bool))
        inside = depths > self._slacks[roots]
        return inside, ~inside & (depths >= -MARGIN)

    def _best(self, points: Array, part: Mask) -> tuple[Indices, Array, Array]:
        """The patch that each point is deepest in, its place, and the least coordinate of that."""
        if len(points) > SEARCHED:
            runs = np.array_split(points, len(points) // SEARCHED + 1)
            each = zip(*(self._best(run, part) for run in runs), strict=True)
            roots, places, depths = map(np.concatenate, each)
            return roots, places, depths
        points = np.where(np.abs(points) < 1e150, points, 0)
        roots, places = self._walked(points)
        depths = places.min(axis=1)
        # A point that is deep in a patch of another part is in no other patch.
        is_open = np.where(part[roots], depths < -ROUNDING, depths < 10 * self._slacks[roots])
        if len(strays := np.flatnonzero(~part[roots])):
            roots[strays], depths[strays] = part.argmax(), -np.inf
        if len(rows := np.flatnonzero(is_open)):
            own, cells, found = self._searched(points[rows], part)
            better = found.min(axis=1) > depths[rows[own]]
            rows = rows[own[better]]
            roots[rows], places[rows] = cells[better], found[better]
            depths[rows] = places[rows].min(axis=1)
        return roots, places, depths

    def _walked(self, points: Array) -> tuple[Indices, Array]:
        """The best patch on a walk toward each point, and the place in it. Sides stop a walk."""
        roots = self._nearest.query(points)[1]
        places = self._places(points, roots)
        rows = np.flatnonzero(places.min(axis=1) < -ROUNDING)
        cells, own = roots[rows], places[rows]
        for _ in range(WALK_STEPS):
            twins = self._unsplit.twins[cells]
            own = np.where(twins < 0, 0, own)
            goes = own.min(axis=1) < -ROUNDING
            if not len(rows := rows[goes]):
                break
            cells = twins[goes, own[goes].argmin(axis=1)] // twins.shape[1]
            own = self._places(points[rows], cells)
            better = own.min(axis=1) > places[rows].min(axis=1)
            roots[rows[better]], places[rows[better]] = cells[better], own[better]
        return roots, places

    def _searched(self, points: Array, part: Mask) -> tuple[Indices, Indices, Array]:
        """The points that are near some patch of the part, the best of those, and the places."""
        tree, pairs = KDTree(points), []
        for cells, centres, radii in self._balls:
            near = tree.sparse_distance_matrix(centres, radii.max(), output_type="ndarray")
            near = near[(near["v"] <= radii[near["j"]]) & part[cells[near["j"]]]]
            pairs.append(np.stack([near["i"], cells[near["j"]]]))
        rows, roots = np.concatenate(pairs, axis=1)
        places = self._places(points[rows], roots)
        order = np.lexsort((-places.min(axis=1), rows))
        best = order[np.unique(rows[order], return_index=True)[1]]
        return rows[best], roots[best], places[best]

    def inverses(self, roots: Indices, places: Array) -> Array:
        """The slopes of the barycentric coordinates. Shape: (point, axis, corner)."""
        inverses = self._inverses[roots]
        if len(rows := np.flatnonzero(self.bent[roots] >= 0)):
            inverses[rows] = _inverse(self._jets(roots[rows], places[rows])[:, 1:])
        return inverses

    def bends(self, roots: Indices, places: Array) -> Array:
        """The second slopes of the maps. Shape: (point, coordinate, coordinate, axis)."""
        bends = np.zeros((len(roots), *[self.mesh.dimension] * 3))
        rows = np.flatnonzero(self.bent[roots] >= 0)
        bends[rows] = evaluated(self._bends, self._degree - 1, self.bent[roots[rows]], places[rows])
        return bends

    def _jets(self, roots: Indices, places: Array) -> Array:
        return evaluated(self.maps, self._degree, self.bent[roots], places)

    @np.errstate(all="ignore")
    def _places(self, points: Array, roots: Indices) -> Array:
        """Exact within a patch, and rough well outside it."""
        offsets = points - self._origins[roots]
        places = np.einsum("pa,pac->pc", offsets, self._inverses[roots])
        places[:, 0] += 1
        rows = np.flatnonzero((self.bent[roots] >= 0) & (places >= self._floors[roots]).all(axis=1))
        for _ in range(NEWTON_STEPS):
            if not len(rows):
                return places
            own = places[rows]
            jets = self._jets(roots[rows], own)
            step = np.einsum("pa,pac->pc", offsets[rows] - jets[:, 0], _inverse(jets[:, 1:]))
            step[~np.isfinite(step)] = -1
            sizes = np.abs(step).max(axis=1)
            places[rows] = own = own + step * np.minimum(1, 0.3 / sizes)[:, None]
            # Newton's next step would be the square of this one.
            rows = rows[(sizes > 1e-8) & (own.min(axis=1) > -2 * MARGIN - sizes)]
        places[rows] = np.minimum(places[rows], -1)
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
    if slopes.shape[1] == 2:
        adjugate = slopes[:, ::-1, ::-1] * np.array([[1, -1], [-1, 1]])
    else:
        rows, columns = slopes.take([1, 2, 0], axis=1), slopes.take([2, 0, 1], axis=1)
        adjugate = rows.take([1, 2, 0], axis=2) * columns.take([2, 0, 1], axis=2)
        adjugate -= rows.take([2, 0, 1], axis=2) * columns.take([1, 2, 0], axis=2)
    volumes = np.einsum("pa,pa->p", slopes[:, 0], adjugate[:, 0])
    inverse = adjugate.swapaxes(1, 2) / volumes[:, None, None]
    return np.concatenate([-inverse.sum(axis=2, keepdims=True), inverse], axis=2)
