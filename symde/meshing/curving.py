"""Bend straight patches onto their levels, and measure how well that went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np

from symde.meshing import simplex
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.levels import Level, gaps_from, project
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import Straight, determinants, distinct, holders, keys, lookup, parts

# Each degree starts from the map of the one before, which keeps the parametrisation smooth.
STAGES = (2, 3, 5)
# Each degree of a map is weighed this much more than the one before. Faster follows the levels
# more closely, until rounding takes over, which `SLACK` holds off.
DECAY, SLACK = {2: 8.0, 3: 16.0}, 1e-15
SLIDES = 2
# A map is checked at the nodes of these degrees: more find rarer folds, and cost time. They are
# drawn in by `INSET`, since in a cusp the Jacobian must vanish at the corner itself.
CHECKS, INSET = {1: 13, 2: 9, 3: 6}, 0.002


@dataclass(frozen=True, eq=False)
class Bent:
    """As `Coarse`, with the nodes of the facets, in the order of their sorted corners.

    `shape` is each curved patch's smallest Jacobian over its largest, and `misses` is each
    facet's distance from its level.
    """

    mesh: Straight
    edges: Indices
    curved: Indices
    nodes: Array
    facet_nodes: Array
    shape: Array
    misses: Array


# For edges and then triangles: the keys of the curved ones, and the shifts of their inner nodes.
Shifts = list[tuple[Indices, Array]]


def bend(mesh: Straight, levels: Sequence[Level]) -> Bent:
    """The cells must be positively oriented, and the vertices lie on their levels."""
    vertices, dimension = mesh.vertices, mesh.vertices.shape[1]
    degree, facets = GEOMETRY_DEGREE[dimension], np.sort(mesh.facets, axis=1)
    bending = np.array([not level.flat for level in levels] + [False])
    shifts: Shifts = []
    for count in range(2, dimension + 1):
        own, numbers = distinct(facets, count)
        held = holders(mesh.which, numbers, len(own))
        chosen = bending[held].any(axis=1)
        base = blend(vertices, own[chosen], shifts, degree)
        shifts.append((keys(own[chosen]), _shift(base, held[chosen], levels, count - 1, degree)))

    bent = shifted(mesh, shifts)
    probes = _checks(dimension - 1, degree)[0] @ bent.facet_nodes
    return replace(bent, misses=abs(gaps_from(levels, mesh.which[:, 0], probes)[0]).max(axis=1))


def shifted(mesh: Straight, shifts: Shifts) -> Bent:
    """The patches whose edges and triangles have these shifts. Their misses are left at zero."""
    vertices, degree = mesh.vertices, GEOMETRY_DEGREE[mesh.vertices.shape[1]]
    touching = [lookup(own, keys(parts(mesh.cells, n))) for n, (own, _) in enumerate(shifts, 2)]
    curved = np.flatnonzero(np.hstack(touching).max(axis=1) >= 0)
    nodes = blend(vertices, mesh.cells[curved], shifts, degree)
    facet_nodes = blend(vertices, np.sort(mesh.facets, axis=1), shifts, degree)
    misses = np.zeros(len(mesh.facets))
    return Bent(mesh, shifts[0][0], curved, nodes, facet_nodes, _shape(nodes, degree), misses)


def _shift(base: Array, held: Indices, levels: Sequence[Level], dimension: int, last: int) -> Array:
    """What to add to the inner nodes of simplices, so that they lie on their levels."""
    shift, before = np.zeros((len(base), 0, base.shape[-1])), 1
    for degree in (*(own for own in STAGES if own > dimension), last):
        start = _carry(dimension, last, degree) @ base
        guess = start + _carry(dimension, before, degree)[:, _inner(dimension, before)] @ shift
        shift, before = project(levels, held, guess) - start, degree
    return _relax(base, start + shift, held, levels, dimension) - start


def _relax(base: Array, points: Array, held: Indices, levels: Sequence[Level], own: int) -> Array:
    """Slide the inner nodes along their levels, to where the map's high degrees are smallest."""
    space, count = base.shape[-1], held.shape[1]
    rest, spread, weights = _smoothest(own, space)
    coupling = np.kron(spread, np.ones((count, count)))
    free, moved = rest @ base, points
    for _ in range(SLIDES):
        found = [gaps_from(levels, column, moved) for column in held.T]
        distance, normal = (np.stack(part, axis=2) for part in zip(*found, strict=True))
        distance = distance + (normal * (free - moved)[:, :, None]).sum(axis=-1)
        flat = normal.reshape(len(base), len(coupling), space)
        slack = np.where(flat.any(axis=-1), SLACK, 1)[:, None] * np.eye(len(coupling))
        gram = coupling * (flat @ flat.swapaxes(1, 2)) + slack
        force = np.linalg.solve(gram, distance.reshape(len(base), len(coupling), 1))
        moved = free - spread @ (force.reshape(*distance.shape, 1) * normal).sum(axis=2)
    moved = project(levels, held, moved)
    before, after = (((weights @ (each - free)) ** 2).sum(axis=(1, 2)) for each in (points, moved))
    return np.where((after < before)[:, None, None], moved, points)


@cache
def _smoothest(dimension: int, space: int) -> tuple[Array, Array, Array]:
    """The inner nodes that suit the outer ones best, how a force spreads, and what a move costs."""
    degree = GEOMETRY_DEGREE[space]
    orders, inner = simplex.lattice(dimension, degree)[:, 1:].sum(axis=1), _inner(dimension, degree)
    weights = np.where(orders > 1, DECAY[space] ** orders, 0)
    weighted = weights[:, None] * simplex.analysis(dimension, degree)
    inverse = np.linalg.pinv(weighted[:, inner])
    rest, spread = -inverse @ weighted, inverse @ inverse.T
    rest[:, inner] = 0
    return rest, spread / spread.max(), weighted[:, inner]


def blend(vertices: Array, simplices: Indices, shifts: Shifts, degree: int) -> Array:
    """The nodes of simplices, moved by the shifts of their edges and triangles."""
    dimension = simplices.shape[1] - 1
    nodes = simplex.nodes(dimension, degree) @ vertices[simplices]
    for count, (known, shift) in enumerate(shifts, 2):
        for corners in map(np.array, combinations(range(dimension + 1), count)):
            places = lookup(known, keys(np.sort(simplices[:, corners], axis=1)))
            rows = np.flatnonzero(places >= 0)
            orders = corners[np.argsort(simplices[rows][:, corners], axis=1)]
            codes = keys(orders)
            for code, first in zip(*np.unique(codes, return_index=True), strict=True):
                own = rows[codes == code]
                table = _extension(dimension, degree, tuple(orders[first].tolist()))
                nodes[own] += table @ shift[places[own]]
    return nodes


@cache
def _extension(dimension: int, degree: int, corners: tuple[int, ...]) -> Array:
    """From the inner nodes of a part to all nodes, by polynomials that vanish on other parts."""
    own = simplex.nodes(dimension, degree)[:, corners]
    onto = own + (1 - own.sum(axis=1, keepdims=True)) / len(corners)
    fade = own.prod(axis=1) / np.where(own.all(axis=1), onto.prod(axis=1), 1)
    return fade[:, None] * simplex.values(degree, onto)[:, _inner(len(corners) - 1, degree)]


@cache
def _inner(dimension: int, degree: int) -> Indices:
    return np.flatnonzero(simplex.lattice(dimension, degree).all(axis=1))


@cache
def _carry(dimension: int, degree: int, target: int) -> Array:
    """From the nodes of one degree to the inner nodes of another."""
    return simplex.values(degree, simplex.nodes(dimension, target)[_inner(dimension, target)])


@cache
def _checks(dimension: int, degree: int) -> Array:
    points = simplex.nodes(dimension, CHECKS[dimension])
    return simplex.jets(degree, (1 - INSET) * points + INSET / (dimension + 1))


def _shape(nodes: Array, degree: int) -> Array:
    dimension = nodes.shape[-1]
    tables = _checks(dimension, degree)[1:]
    volume = determinants(np.moveaxis(np.tensordot(tables, nodes, (2, 1)), 0, -2))
    return np.nan_to_num(volume.min(axis=0) / abs(volume).max(axis=0), nan=-1)
