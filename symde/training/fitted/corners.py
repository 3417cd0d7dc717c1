"""The corners and edges at which a solution may be singular. The shape says where they are."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from scipy.linalg import eigh

from symde.compiler.form import UnfitError
from symde.meshing.bisection import Mask, Mesh, fingerprints
from symde.meshing.location import Locator
from symde.meshing.simplex import Array, Indices
from symde.training.fitted.integrands import keys_of
from symde.training.fitted.parts import Parts

# Two facets continue each other if they differ by less than this angle.
FLAT = 2e-3
# The power that is assumed where a force acts.
FORCE_POWER = 0.5
# A mode around a corner whose squared power is under this is a constant.
LEVEL = 1e-12


@dataclass(frozen=True)
class Corners:
    """Each has the two coarse `ends` of an edge, or one vertex twice.

    The solution goes like the distance to the power `powers` there, as far as the angles, the
    kinds of condition and the materials tell.
    """

    ends: Indices
    powers: Array
    is_force: Mask

    @property
    def is_sharp(self) -> Mask:
        """Whether the slope is infinite there, beyond doubt."""
        return self.powers < 0.98

    def touching(self, mesh: Mesh) -> tuple[Indices, Indices, Indices]:
        """Each patch that has a vertex or an edge on one: the patch, its corners, and which."""
        width, found = mesh.dimension + 1, []
        keys = self.ends @ [1 << 31, 1]
        order, spans = np.argsort(keys), mesh.spans[mesh.cells]
        own = [(i, i) for i in range(width)] + list(combinations(range(width), 2)) * (width > 3)
        for pair in own if len(keys) else ():
            ends = spans[:, pair].reshape(-1, 4)
            low, high = ends.min(axis=1), ends.max(axis=1)
            on_one = ((ends == low[:, None]) | (ends == high[:, None])).all(axis=1)
            key = np.where(on_one & ((low == high) == (pair[0] == pair[1])), (low << 31) + high, -1)
            which = order[np.searchsorted(keys, key, sorter=order) % len(keys)]
            cells = np.flatnonzero(keys[which] == key)
            found.append(np.column_stack([cells, np.tile(pair, (len(cells), 1)), which[cells]]))
        table = np.concatenate([np.zeros((0, 4), dtype=np.int64), *found])
        return table[:, 0], table[:, 1:3], table[:, 3]

    def graded(self, mesh: Mesh, levels: Indices, ratio: float) -> Mesh:
        """With so many more layers of patches around each."""
        for is_edge in (False, True):
            for level in range(int(levels.max(initial=0))):
                chosen = levels > level
                cells, corners, which = self.touching(mesh)
                rows = chosen[which] & ((corners[:, 0] != corners[:, 1]) == is_edge)
                tips = np.zeros(len(mesh.vertices), dtype=bool)
                tips[mesh.cells[cells[rows, None], corners[rows]]] = True
                mesh = mesh.graded(tips, ratio)
        return mesh

    def separated(self, mesh: Mesh, chosen: Mask) -> Mesh:
        """Halve the edges that lead from one to another, which grading would leave whole."""
        cells, corners, which = self.touching(mesh)
        ends = np.sort(mesh.cells[cells[chosen[which], None], corners[chosen[which]]], axis=1)
        edges = np.unique(np.sort(mesh.edges, axis=2).reshape(-1, 2), axis=0)
        along = np.isin(edges @ [1 << 31, 1], ends @ [1 << 31, 1])
        vertices = np.isin(edges, ends[ends[:, 0] == ends[:, 1]]).all(axis=1)
        return mesh.bisected(edges[np.isin(edges, ends).all(axis=1) & (~along | vertices)], 0.5)


def find_corners(parts: Parts) -> Corners:
    mesh, form = parts.mesh, parts.form
    marks = fingerprints(len(form.conditions) + 1)
    conditions, kinds = np.zeros((2, *mesh.cells.shape), dtype=np.uint64)
    for mark, condition, held in zip(marks, form.conditions, parts.held, strict=False):
        conditions[held] += mark
        kinds[held] += np.uint64(sum(3**field for field in condition.fixes))
    is_inner = np.any([conditions > 0, *map(parts.on, form.splits)], axis=0) & (
        mesh.neighbours >= 0
    )
    cells, facets = np.nonzero(is_inner | (mesh.neighbours < 0))
    ridges, angles, normals = _ridges(mesh)
    ends, ridge = np.unique(ridges.reshape(-1, 2), axis=0, return_inverse=True)
    ridge, count = ridge.reshape(angles.shape), len(ends)
    others = ~np.eye(mesh.dimension + 1, dtype=bool)
    opening = np.bincount(ridge[:, others].ravel(), angles[:, others].ravel(), count) / 2

    # Each ridge of each special facet, against one facet that stands for all at that ridge.
    rows, second = np.nonzero(others[facets])
    cells, facets = cells[rows], facets[rows]
    at, normals = ridge[cells, facets, second], normals[cells, facets, second]
    first = np.zeros(count, dtype=np.int64)
    first[at] = np.arange(len(at))

    def anywhere(values: Mask) -> Mask:
        return np.bincount(at, values, count) > 0

    def differ(values: np.ndarray) -> Mask:
        return anywhere(values[cells, facets] != values[cells, facets][first[at]])

    inner, outer = anywhere(is_inner[cells, facets]), anywhere(~is_inner[cells, facets])
    bends = anywhere(np.abs((normals * normals[first[at]]).sum(axis=1)) < np.cos(FLAT))
    is_tip = inner & ~outer & (np.bincount(at, minlength=count) == 2)
    is_corner = bends | differ(conditions) | is_tip | (outer & (np.abs(opening - np.pi) > FLAT))
    on_side = np.zeros((2, count), dtype=np.uint64)
    sides = ~is_inner[cells, facets]
    on_side[0, at[sides]], on_side[1, at[sides][::-1]] = (
        kinds[cells, facets][sides][::s] for s in (1, -1)
    )
    powers = np.where(outer, np.pi / opening.clip(1e-300) / (1 + (on_side[0] != on_side[1])), 1.0)
    powers = np.where(inner, powers.clip(max=1), powers)
    powers[inner & differ(conditions) & ~outer | is_tip] = 0.5
    for field, conductances in () if form.is_squared else _conductances(parts).items():
        for own in np.flatnonzero(is_corner & inner):
            around = np.nonzero((ridge == own) & np.triu(others))
            if np.ptp(conductances[around[0]]) > conductances[around[0]].min() / 2:
                power = _power(parts, field, around, angles[around], conductances[around[0]])
                powers[own] = min(powers[own], power)
    return _with_vertices(parts, ends[is_corner], powers[is_corner])


def refuse_hinged_corners(parts: Parts, corners: Corners) -> None:
    """At a re-entrant corner, giving the Laplacian leads to a solution of infinite energy."""
    sharp = corners.ends[corners.is_sharp]
    laplacians = {*range(parts.form.shown, len(parts.program.fields))}
    for condition, marks in zip(parts.form.conditions, parts.held, strict=True):
        is_hinged = any(probe.field in laplacians for probe in condition.rows.probes)
        if is_hinged and np.isin(sharp, parts.mesh.facets[marks]).any():
            raise UnfitError("Fitted patches cannot take a hinged side at a re-entrant corner.")


def _conductances(parts: Parts) -> dict[int, Array]:
    """How readily each field diffuses in the middle of each patch, where it is one and flat."""
    form, width = parts.form, parts.mesh.dimension + 1
    found = {field: np.zeros(len(parts.centres)) for field in form.diffusing if form.splits}
    for law, cells in zip(form.laws, parts.cells, strict=True):
        x = torch.as_tensor(parts.centres[cells], device="cpu").unbind(1)
        for row, field in enumerate(law.tests):
            for axis in range(1, width) if field in found else ():
                for slope in (1, -1):
                    jets = [
                        (key == (field, axis)) * slope + (not key[1]) for key in keys_of(law.rows)
                    ]
                    outputs = law.rows.kernel(x, [torch.full_like(x[0], own) for own in jets])
                    found[field][cells] += slope * outputs[row * width + axis].numpy()
    return {field: np.nan_to_num(np.abs(own), posinf=0.0) for field, own in found.items()}


def _power(
    parts: Parts, field: int, around: tuple[Indices, ...], angles: Array, conductances: Array
) -> float:
    """The lowest power at a ridge: that of the slowest mode of the ring of patches around it.

    `around` lists those patches, and the two facets of each. A mode is linear between facets.
    """
    cells, facets, width = (
        around[0][:, None],
        np.stack(around[1:], axis=1),
        parts.mesh.dimension + 1,
    )
    is_fixed = np.zeros(facets.shape, dtype=bool)
    for condition, held in zip(parts.form.conditions, parts.held, strict=True):
        is_fixed |= held[cells, facets] & (field in condition.fixes)
    names = np.maximum(cells * width + facets, parts.mesh.twins[cells, facets])
    nodes = np.unique(names, return_inverse=True)[1].reshape(names.shape)
    angles = angles.clip(FLAT)  # A cusp has none.
    stiffness, mass = np.zeros((2, nodes.max() + 1, nodes.max() + 1))
    for pair, angle, own in zip(nodes, angles, conductances, strict=True):
        stiffness[np.ix_(pair, pair)] += own / angle * np.array([[1, -1], [-1, 1]])
        mass[np.ix_(pair, pair)] += own * angle / 12 * np.array([[5, 1], [1, 5]])
    free = np.setdiff1d(np.flatnonzero(mass.diagonal()), nodes[is_fixed])
    if not len(free):
        return 1.0
    squares = eigh(stiffness[np.ix_(free, free)], mass[np.ix_(free, free)], eigvals_only=True)
    return float(np.sqrt(squares[squares > LEVEL].min(initial=1.0)))


def _ridges(mesh: Mesh) -> tuple[Indices, Array, Array]:
    """Where each two facets of each patch meet: the ends, the angle, and the first one's normal."""
    width, locator = mesh.dimension + 1, Locator(mesh)
    shape, cells = (len(mesh.cells), width, width), np.arange(len(mesh.cells))
    ridges = np.zeros((*shape, 2), dtype=np.int64) + mesh.cells[:, :1, None, None]
    angles, normals = np.zeros(shape), np.zeros((*shape, mesh.dimension))
    for pair in combinations(range(width), 2):
        rest = np.delete(np.arange(width), pair)
        places = np.tile(np.eye(width)[rest].mean(axis=0), (len(cells), 1))
        slopes = locator.inverses(cells, places)[:, :, pair]
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
        for i, j, normal in ((*pair, slopes[..., 0]), (*pair[::-1], slopes[..., 1])):
            ridges[:, i, j], normals[:, i, j] = np.sort(mesh.cells[:, rest[[0, -1]]]), normal
            angles[:, i, j] = np.arccos(np.clip(-slopes.prod(axis=2).sum(axis=1), -1, 1))
    return ridges, angles, normals


def _with_vertices(parts: Parts, ends: Indices, powers: Array) -> Corners:
    """With the points where edges end, turn or meet, and those at which forces act."""
    mesh = parts.mesh
    least = np.full(len(mesh.vertices), np.inf)
    np.minimum.at(least, ends.ravel(), powers.repeat(2))
    is_vertex = np.isfinite(least)
    if mesh.dimension == 3:
        steps = np.diff(mesh.vertices[ends], axis=1)[:, 0]
        steps /= np.linalg.norm(steps, axis=1, keepdims=True)
        turn = np.zeros(mesh.vertices.shape)
        np.add.at(turn, ends.T.ravel(), np.concatenate([steps, -steps]))
        meeting = np.bincount(ends.ravel(), minlength=len(least))
        is_vertex &= (meeting != 2) | (np.linalg.norm(turn, axis=1) > 0.9)
        # Where one singular edge ends, the solution is no worse than along it.
        alone = np.bincount(ends[powers < 1].ravel(), minlength=len(least)) < 2
        least[alone] = least[alone].clip(1)
    is_force = np.zeros(len(least), dtype=bool)
    for load in parts.form.loads:
        if load.is_force and load.point:
            distances = np.linalg.norm(mesh.vertices - load.point, axis=1)
            is_force |= distances < 1e-9 * mesh.length
    least[is_force] = FORCE_POWER
    vertices, is_edge = np.flatnonzero(is_vertex | is_force), ends[:, 0] != ends[:, 1]
    # The planes that meet at a force make edges, which its tails would pass off as singular.
    is_edge &= ~(is_force[ends].any(axis=1) & (powers >= 1))
    return Corners(
        np.concatenate([ends[is_edge], vertices[:, None].repeat(2, axis=1)]),
        np.concatenate([powers[is_edge], least[vertices]]),
        np.concatenate([np.zeros(is_edge.sum(), dtype=bool), is_force[vertices]]),
    )
