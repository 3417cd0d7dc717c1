"""Bend straight patches onto the faces of a CAD part.

Netgen's maps of a very high degree stand for the faces. Its maps of the patches' own degree
would miss them by far more than the smooth ones that are made here.
"""

from dataclasses import dataclass, replace
from functools import cache
from math import factorial

import numpy as np

from symde.meshing import curving, simplex
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.curving import Bent
from symde.meshing.mending import mend_for
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import Straight, bisect, distinct, keys, lengths, lookup, parts

CHART_DEGREE = 20
NEWTON_STEPS = 3
# An edge or a face that strays less than this from a line or a plane is straight.
STRAIGHT = 1e-11
BATCH = 64


@dataclass(frozen=True, eq=False)
class Atlas:
    """The `nodes` of curved facets, which a mesh's `which` numbers, and how far off each is."""

    nodes: Array
    doubts: Array


@dataclass(frozen=True, eq=False)
class Charts:
    """Curved `simplices`, with the Bernstein `weights` of their maps: (simplex, weight, axis)."""

    simplices: Indices
    weights: Array

    def feet(self, points: Array, shares: Array) -> Array:
        """The nearest point of its chart to each of the points, which is near those shares."""
        count = shares.shape[-1]
        lower, raised = _lower(count - 1)
        found = np.empty_like(points)
        for rows in (slice(at, at + BATCH) for at in range(0, len(points), BATCH)):
            weights = self.weights[rows][:, raised].reshape(-1, len(lower), count * points.shape[2])
            own = shares + np.zeros((len(weights), 1, 1))
            for _ in range(NEWTON_STEPS + 1):
                # The last step of de Casteljau's scheme gives the tangents too.
                last = (_bernstein(lower, own) @ weights).reshape(*own.shape, -1)
                found[rows] = np.einsum("npc,npca->npa", own, last)
                tangents = CHART_DEGREE * (last[:, :, 1:] - last[:, :, :1])
                pull = tangents @ (points[rows] - found[rows])[..., None]
                step = np.linalg.solve(tangents @ tangents.swapaxes(2, 3), pull)[..., 0]
                own = own + np.concatenate([-step.sum(axis=2, keepdims=True), step], axis=2)
        return found


def _bernstein(orders: Indices, shares: Array) -> Array:
    degree = int(orders[0].sum())
    powers = np.cumprod(
        np.insert(shares[..., None].repeat(degree, axis=-1), 0, 1, axis=-1), axis=-1
    )
    powers /= [float(factorial(own)) for own in range(degree + 1)]
    found = float(factorial(degree)) * powers[..., 0, orders[:, 0]]
    for corner in range(1, shares.shape[-1]):
        found *= powers[..., corner, orders[:, corner]]
    return found


def _places(orders: Indices, wanted: Indices) -> Indices:
    return lookup(keys(orders), keys(wanted))


@cache
def _lower(dimension: int) -> tuple[Indices, Indices]:
    """The orders of one degree less, and the weight that each has toward each corner."""
    lower = simplex.lattice(dimension, CHART_DEGREE - 1)
    raised = lower[:, None] + np.eye(dimension + 1, dtype=int)
    return lower, _places(simplex.lattice(dimension, CHART_DEGREE), raised)


def _restricted(wholes: Indices, nodes: Array, count: int) -> tuple[Indices, Array]:
    """Each part of curved simplices once, with sorted corners, and its nodes."""
    own, numbers = distinct(wholes, count)
    owner = np.unique(numbers, return_index=True)[1] // numbers.shape[1]
    wanted = simplex.lattice(count - 1, CHART_DEGREE) @ (own[:, :, None] == wholes[owner][:, None])
    return own, nodes[
        owner[:, None], _places(simplex.lattice(wholes.shape[1] - 1, CHART_DEGREE), wanted)
    ]


def charted(facets: Indices, triangles: Indices, nodes: Array) -> tuple[Indices, Atlas]:
    """The `which` of sorted facets and their atlas, from the nodes of Netgen's curved triangles."""
    dimension = facets.shape[1] - 1
    own, nodes = _restricted(triangles, nodes, dimension + 1)
    last = simplex.lattice(dimension, CHART_DEGREE)[:, 0] < 2
    tails = np.linalg.norm(simplex.analysis(dimension, CHART_DEGREE)[last] @ nodes, axis=(1, 2))
    return lookup(keys(own), keys(facets))[:, None], Atlas(nodes, tails)


def halve(mesh: Straight, atlas: Atlas, edges: Indices) -> tuple[Straight, Atlas]:
    """Cut edges in the middle, the longest first, and their charts with them."""
    edges = edges[np.argsort(-lengths(mesh.vertices, edges), kind="stable")]
    count, dimension = len(mesh.vertices), mesh.facets.shape[1] - 1
    cells, (facets, origin) = bisect(mesh.cells, edges, count)[0], bisect(mesh.facets, edges, count)
    (rows,) = np.nonzero(mesh.which[origin, 0] >= 0)
    ends = np.vstack([np.arange(count).repeat(2).reshape(-1, 2), edges])
    shares = (ends[facets[rows], :, None] == mesh.facets[origin[rows], None, None]).mean(axis=2)
    before = mesh.which[origin[rows], 0]
    nodes = atlas.nodes[before]
    for own in np.unique(shares, axis=0):
        chosen = (shares == own).all(axis=(1, 2))
        nodes[chosen] = _piece(dimension, tuple(own.ravel())) @ nodes[chosen]
    vertices = mesh.vertices[ends].mean(axis=1)
    new = facets[rows] >= count
    vertices[facets[rows][new]] = nodes[:, : dimension + 1][new]
    which = np.full((len(facets), 1), -1)
    which[rows, 0] = np.arange(len(rows))
    return Straight(vertices, cells, facets, which), Atlas(nodes, atlas.doubts[before])


@cache
def _piece(dimension: int, corners: tuple[float, ...]) -> Array:
    places = simplex.nodes(dimension, CHART_DEGREE) @ np.reshape(corners, (dimension + 1, -1))
    return simplex.values(CHART_DEGREE, places)


def _charts(mesh: Straight, atlas: Atlas, count: int) -> Charts:
    """Those of the facets' edges, or of the facets themselves, that are curved."""
    which = mesh.which[:, 0]
    own, nodes = _restricted(mesh.facets[which >= 0], atlas.nodes[which[which >= 0]], count)
    offsets = nodes - nodes[:, :1]
    span = np.linalg.qr(offsets[:, 1:count].swapaxes(1, 2))[0]
    curved = abs(offsets - offsets @ span @ span.swapaxes(1, 2)).max(axis=(1, 2)) > STRAIGHT
    table = _bernstein(
        simplex.lattice(count - 1, CHART_DEGREE), simplex.nodes(count - 1, CHART_DEGREE)
    )
    values = np.moveaxis(nodes[curved], 1, 0)
    weights = np.linalg.solve(table, values.reshape(len(table), -1)).reshape(values.shape)
    return Charts(own[curved], np.moveaxis(weights, 0, 1))


def bend(mesh: Straight, atlas: Atlas, size: float) -> Bent:
    """As `mending.mend` and then `curving.bend`, onto the charts."""
    edges, arcs = distinct(mesh.facets, 2)[0], _charts(mesh, atlas, 2)
    sags, middles = (
        np.zeros_like(mesh.vertices[edges[:, 0]]),
        mesh.vertices[arcs.simplices].mean(axis=1),
    )
    feet = arcs.feet(middles[:, None], np.full((1, 2), 0.5))[:, 0]
    sags[lookup(keys(edges), keys(arcs.simplices))] = feet - middles
    mesh = mend_for(mesh, sags, size)
    dimension = mesh.vertices.shape[1]
    degree, misses = GEOMETRY_DEGREE[dimension], np.zeros(len(mesh.facets))
    shifts: curving.Shifts = []
    for count in range(2, dimension + 1):
        charts = _charts(mesh, atlas, count)
        nodes = curving.blend(mesh.vertices, charts.simplices, shifts, degree)
        shifts.append((keys(charts.simplices), _shift(nodes, charts, degree)))
        nodes[:, simplex.lattice(count - 1, degree).all(axis=1)] += shifts[-1][1]
        checks = simplex.quadrature(count - 1, degree)[0]
        probes = simplex.values(degree, checks) @ nodes
        own = np.linalg.norm(charts.feet(probes, checks) - probes, axis=2).max(axis=1)
        places = lookup(shifts[-1][0], keys(parts(mesh.facets, count)))
        misses = np.maximum(misses, np.append(own, 0)[places].max(axis=1))
    return replace(curving.shifted(mesh, shifts), misses=misses)


def _shift(base: Array, charts: Charts, last: int) -> Array:
    """What to add to the inner nodes. Each degree starts from the map of the one before."""
    dimension = charts.simplices.shape[1] - 1
    shift, before = np.zeros((len(base), 0, base.shape[-1])), 1
    for degree in (*(own for own in curving.STAGES if own > dimension), last):
        shares = simplex.nodes(dimension, degree)[simplex.lattice(dimension, degree).all(axis=1)]
        start = simplex.values(last, shares) @ base
        inner = simplex.lattice(dimension, before).all(axis=1)
        guess = start + simplex.values(before, shares)[:, inner] @ shift
        shift, before = charts.feet(guess, shares) - start, degree
    return shift
