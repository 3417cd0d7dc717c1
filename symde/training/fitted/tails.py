"""What a solution says about its own resolution, and the mesh that would resolve it."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.spatial import KDTree
from torch import Tensor

from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.meshing.simplex import Array, Indices
from symde.training.fitted import layers
from symde.training.fitted.corners import Corners
from symde.training.fitted.space import Space, State, elevation

# Each layer toward a corner is this part of the last. Thin ones are fewer, but hard to resolve.
GRADING = {2: 0.3, 3: 0.17}
# The most layers that one refinement adds. The power of a singularity is only a guess.
MOST_LAYERS = {2: 10, 3: 2}
# A tail is a corner's if this part of it has the shape that a singularity there leaves.
COHERENT = 0.75
# And if it falls by less than this factor from one degree to the next.
SLOW = 0.3
# The energy that a singularity's tail leaves out, over the tail times the degree squared.
ENERGY = 0.7
# A singularity under this power fades too slowly for the difference of two solves to show it.
STRONG = 0.3
# Tails under this part of a field's size are rounding.
ROUNDING = 1e-13
# A layer is sought only in patches with this part of the largest error. Others hold its ripples.
WORST = 0.1
# No patch is split below this part of its coordinates.
SMALLEST = 1e-12
# A field is unbounded at a corner if it is this much larger there than in any patch that is not
# within that part of the domain's length. That neighbourhood is left out of its error.
UNBOUNDED, NEIGHBOURHOOD = 3.0, 1 / 300


def modal(space: Space, vector: Tensor) -> list[Array]:
    """Per field, the weights (patch, polynomial) of the orthonormal polynomials."""
    pairs = zip(space.nodal(vector), space.degrees, strict=True)
    return [own @ simplex.analysis(space.mesh.dimension, degree).T for own, degree in pairs]


@cache
def _by_degree(dimension: int, degree: int) -> Array:
    """Sums the polynomials of each total degree. Shape: (polynomial, degree)."""
    return np.eye(degree + 1)[simplex.lattice(dimension, degree)[:, 1:].sum(axis=1)]


@cache
def _singular_tails(dimension: int, degree: int, first: int, second: int) -> Array:
    """An orthonormal basis of the top polynomials that peak on an edge, or at one corner."""
    shares = np.linspace(0, 1, degree + 1 if first != second else 1)[:, None]
    unit, top = np.eye(dimension + 1), _by_degree(dimension, degree)[:, -1]
    points = unit[first] + shares * (unit[second] - unit[first])
    return np.linalg.qr((simplex.orthogonal(degree, points) * top).T)[0]


@dataclass(frozen=True, eq=False)
class Tails:
    state: State
    corners: Corners

    @cached_property
    def weights(self) -> list[Array]:
        return modal(self.state.space, self.state.vector)[
            : len(self.state.space.parts.program.fields)
        ]

    @cached_property
    def _touching(self) -> tuple[Indices, Indices, Indices]:
        return self.corners.touching(self.state.space.mesh)

    @cached_property
    def poles(self) -> dict[int, Array]:
        """For each field that is unbounded, the points at which it is."""
        space, (cells, corners, which) = self.state.space, self._touching
        mesh, found = space.mesh, {}
        is_small = (
            np.sqrt(mesh.edge_lengths.min(axis=1) * mesh.edge_lengths.max(axis=1))
            < NEIGHBOURHOOD * mesh.length
        )
        forced = {field for load in space.form.loads if load.is_force for field in load.tests}
        if forced and space.form.shown < len(self.weights):  # A plate bends, but stays finite.
            forced = {*range(space.form.shown, len(self.weights))}
        for field, weights in enumerate(self.weights):
            heights = np.linalg.norm(weights, axis=1)
            is_pole = is_small[cells] & (
                heights[cells] > UNBOUNDED * heights[~is_small].max(initial=0)
            )
            if field in forced:
                is_pole = self.corners.is_force[which]
            if is_pole.any() and not is_small.all():
                found[field] = mesh.vertices[
                    np.unique(mesh.cells[cells[is_pole, None], corners[is_pole]])
                ]
        return found

    @cached_property
    def shares(self) -> Array:
        """How much each patch counts in each field's error. Shape: (patch, field)."""
        space = self.state.space
        shares, mesh = space.shares[:, : len(self.weights)].copy(), space.mesh
        for field, points in self.poles.items():
            distances = KDTree(points).query(mesh.vertices)[0][mesh.cells]
            shares[distances.max(axis=1) < NEIGHBOURHOOD * mesh.length, field] = 0
        return shares

    def sizes(self, weights: list[Array]) -> Array:
        """The root mean square of each unknown."""
        squares = [
            np.einsum("cn,cn->c", w, w) @ s for w, s in zip(weights, self.shares.T, strict=False)
        ]
        return np.sqrt(self.state.space.parts.kin[: len(squares), : len(squares)] @ squares)

    @property
    def notes(self) -> list[str]:
        program, length = self.state.space.parts.program, self.state.space.mesh.length
        notes = []
        for field, points in self.poles.items():
            if field >= self.state.space.form.shown:
                continue
            places = [
                ", ".join(
                    f"{a.name} = {x:.6g}"
                    for a, x in zip(program.axes, own.round(12) + 0, strict=True)
                )
                for own in points[:2]
            ]
            notes.append(
                f"{program.fields[field].unknown} is unbounded at {' and at '.join(places)}"
                f"{' and more' * (len(points) > 2)}: its error is measured beyond "
                f"{NEIGHBOURHOOD * length:.2g} from there."
            )
        return list(dict.fromkeys(notes))

    def _last(self, scales: Array) -> tuple[Array, Array]:
        """The last weights against the `scales`, and their decay per degree: (patch, field)."""
        space = self.state.space
        tails, decays = np.zeros((2, *self.shares.shape))
        for field, (weights, degree) in enumerate(zip(self.weights, space.degrees, strict=False)):
            if degree:
                sizes = np.sqrt(weights**2 @ _by_degree(space.mesh.dimension, degree)) + 1e-300
                last, before = (
                    np.hypot(sizes[:, -1], sizes[:, -2]),
                    np.hypot(sizes[:, -2], sizes[:, -3]),
                )
                decays[:, field] = np.sqrt(sizes[:, -1] / sizes[:, -3] * last / before).clip(
                    0, 1
                ) ** (2 / 3)
                tails[:, field] = np.maximum(sizes[:, -1], sizes[:, -2] * decays[:, field]) / max(
                    scales[field], 1e-300
                )
        return (tails - ROUNDING).clip(0), decays.clip(max=0.9)

    def _is_singular(self, scales: Array, decays: Array) -> Mask:
        """For each corner: whether its power says so, or the shape of the tails around it."""
        space, (cells, corners, which) = self.state.space, self._touching
        dimension, count = space.mesh.dimension, len(self.corners.powers)
        own, whole = np.zeros((2, len(cells)))
        for field in sorted(space.form.diffusing):
            weights = self.weights[field][cells] / max(scales[field], 1e-300)
            whole += weights**2 @ _by_degree(dimension, space.degree)[:, -1]
            for pair in np.unique(corners, axis=0):
                rows = (corners == pair).all(axis=1)
                basis = _singular_tails(dimension, space.degree, *pair.tolist())
                own[rows] += np.square(weights[rows] @ basis).sum(axis=1)
        is_coherent = np.bincount(which, own, count) > COHERENT**2 * np.bincount(
            which, whole, count
        )
        slowest = decays[cells][:, sorted(space.form.diffusing)].max(axis=1)
        is_slow = np.bincount(which, whole * (slowest - SLOW), count) > 0
        return (is_coherent & is_slow) | self.corners.is_sharp

    def errors(self, scales: Array, degree: int) -> tuple[Array, Array]:
        """The relative errors that a degree would leave, by patch and by singular corner."""
        space, (cells, _, which) = self.state.space, self._touching
        mesh, (tails, decays) = space.mesh, self._last(scales)
        by_patch = (tails * decays ** (1 + degree - space.degree) * np.sqrt(self.shares)).max(
            axis=1
        )
        rows = self._is_singular(scales, decays)[which]
        cells, which = cells[rows], which[rows]
        # The energy that is missed at a singularity moves the whole solution.
        largest = tails[cells][:, sorted(space.form.diffusing)].max(axis=1)
        heights = mesh.edge_lengths[cells].min(axis=1) / mesh.length
        shares = space.volumes[cells] / space.volumes.sum()
        energy = (ENERGY * space.degree**2 * largest / heights) ** 2 * shares / self._energy(scales)
        local = (tails[cells] * np.sqrt(self.shares[cells])).max(axis=1)
        count = len(self.corners.powers)
        # Under a power of one half, most of it lies deeper than the tails can see.
        rates = np.minimum(2 * self.corners.powers[which], 1)
        most = (np.sqrt(shares) / space.degree**2) ** rates
        far = np.bincount(which, np.minimum(energy / rates, most), count)
        by_corner = np.maximum(far, np.sqrt(np.bincount(which, local**2, count)))
        by_patch[cells] = 0
        return by_patch, by_corner * (space.degree / degree) ** np.minimum(
            4 * self.corners.powers, 2
        )

    def _energy(self, scales: Array) -> float:
        """Roughly the mean square of the slopes, against the fields' scales over the length."""
        space = self.state.space
        lengths = space.mesh.edge_lengths.mean(axis=1) / space.mesh.length
        changes = [
            np.linalg.norm(self.weights[field][:, 1:], axis=1) / max(scales[field], 1e-300)
            for field in space.form.diffusing
        ]
        return max(
            float(16 * (np.max(changes, axis=0) / lengths) ** 2 @ space.shares.mean(axis=1)), 1
        )

    def hidden(self, scales: Array) -> float:
        """The error at corners so singular that two solves miss nearly the same there."""
        by_corner = self.errors(scales, self.state.space.degree)[1]
        return float(np.linalg.norm(by_corner[self.corners.powers < STRONG]))

    def total(self, scales: Array) -> float:
        """The relative error that all the tails stand for."""
        return float(np.linalg.norm(np.concatenate(self.errors(scales, self.state.space.degree))))

    def refined(self, by_patch: Array, by_corner: Array, tolerance: float, deepen: bool) -> Mesh:
        """The mesh on which those errors would meet a tolerance, or come as near as one step can.

        With `deepen`, each singular corner that could matter gets one more layer at least.
        """
        space, corners, (cells, _, which) = self.state.space, self.corners, self._touching
        # Around a force the layers themselves are hard to resolve, and they cost little.
        mesh, kind = space.mesh, 2 if corners.is_force.any() else space.mesh.dimension
        ratio = GRADING[kind]
        lengths = mesh.edge_lengths
        is_large = lengths.min(axis=1) > SMALLEST * np.abs(mesh.vertices).max()
        excess = by_corner / tolerance * np.sqrt(np.count_nonzero(by_corner > tolerance / 30) + 1)
        gain = ratio ** -np.minimum(
            2 * corners.powers.clip(max=1.5), corners.powers + mesh.dimension / 2
        )
        levels = np.ceil(np.log(excess.clip(1e-300)) / np.log(gain)).clip(0, MOST_LAYERS[kind])
        levels = np.maximum(levels, deepen * (excess > 10.0 ** (2 * mesh.dimension - 7))).astype(
            np.int64
        )
        levels[which[~is_large[cells]]] = 0
        order = np.argsort(by_patch)
        marked = np.zeros(len(order), dtype=bool)
        if np.linalg.norm(by_patch) > tolerance:
            marked[order] = np.cumsum(by_patch[order] ** 2) > tolerance**2 / 2
            marked &= is_large & (by_patch > by_patch.max() / 2**space.degree)
        mesh = self._split(marked, by_patch, tolerance)
        return (
            corners.graded(corners.separated(mesh, levels > 0), levels, ratio)
            if levels.any()
            else mesh
        )

    def _split(self, marked: Mask, errors: Array, tolerance: float) -> Mesh:
        """Marked patches are halved along their length, or across a layer if they lie in one."""
        space, mesh = self.state.space, self.state.space.mesh
        lengths = mesh.edge_lengths
        long = lengths >= (0.5 if mesh.dimension == 2 else 0.8) * lengths.max(axis=1, keepdims=True)
        # Where halving the longest edge alone gains enough, that makes half as many patches.
        is_near = errors * np.sqrt(marked.sum()) < tolerance * 2 ** (space.degree / 2 - 2)
        long &= ~is_near[:, None] | (lengths >= 0.9 * lengths.max(axis=1, keepdims=True))
        worst = marked & (errors > WORST * errors.max())
        # Eddies come to the walls of a flow in time, and thin patches cannot follow them.
        is_round = space.form.stretch or (space.form.pressures and space.form.rates)
        if mesh.dimension == 2 and marked.any() and not is_round:
            fields, degree = space.nodal(self.state.vector), space.degree
            nodal = np.stack([fields[own] for own in space.form.diffusing])
            # An unresolved layer spoils all other patches, so their tails mean nothing yet.
            if (tips := layers.layer_tips(mesh, nodal, degree, worst)).any():
                return layers.graded(mesh, tips, GRADING[2])
            if (thin := marked & layers.beside_thin(mesh, space.volumes)).any():
                lower = [
                    fields[f] @ elevation(2, degree - 1, degree).T for f in space.form.pressures
                ]
                nodal = np.stack([*nodal, *(own for own in lower if own.any())])
                across = layers.crossing(mesh, nodal, degree, thin)
                return mesh.halved((marked & ~thin)[:, None] & long).bisected(across, 0.5)
        return mesh.halved(marked[:, None] & long)
