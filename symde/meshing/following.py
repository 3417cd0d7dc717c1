"""Bend straight patches onto the charts of a CAD part, and halve those that miss them.

Netgen's own maps of the patches' degree would miss by ten times more.
"""

from dataclasses import replace

import numpy as np

from symde.meshing import curving, simplex
from symde.meshing.charts import Charts
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.curving import Bent
from symde.meshing.mending import mend_for
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import (
    Straight,
    bisect,
    diameters,
    distinct,
    keys,
    lengths,
    lookup,
    parts,
)

# The miss that is aimed at, as a part of a facet's diameter. A tenth costs twice the patches.
AIM = {2: 1e-10, 3: 1e-7}
HALVINGS = 5

# The charts of the edges and, in space, of the triangles.
Atlas = list[Charts]


def follow(mesh: Straight, triangles: Charts, size: float) -> Bent:
    """The cells must be positive. `triangles` has all of the mesh's that are curved."""
    dimension = mesh.vertices.shape[1]
    atlas = [triangles.parts(count) for count in range(2, dimension + 1)]
    while (long := lengths(mesh.vertices, edges := distinct(mesh.cells, 2)[0]) > size).any():
        mesh, atlas = _halved(mesh, atlas, edges[long])
    for _ in range(HALVINGS + 1):
        mesh, atlas = _mended(mesh, atlas, size)
        shifts: curving.Shifts = []
        misses, wide = np.zeros(len(mesh.facets)), []
        for count, charts in enumerate(atlas, 2):
            own = _bend(mesh.vertices, charts, shifts)
            places = lookup(keys(charts.corners), keys(parts(mesh.facets, count)))
            misses = np.maximum(misses, np.append(own + charts.doubts, 0)[places].max(axis=1))
            aim = np.maximum(
                AIM[dimension] * diameters(mesh.vertices, charts.corners), charts.doubts
            )
            edges = parts(charts.corners[own > aim], 2)
            wide.append(edges[np.arange(len(edges)), lengths(mesh.vertices, edges).argmax(axis=1)])
        bent = replace(curving.shifted(mesh, shifts), misses=misses)
        if not len(edges := np.unique(np.vstack(wide), axis=0)):
            break
        mesh, atlas = _halved(mesh, atlas, edges)
    return bent


def _halved(mesh: Straight, atlas: Atlas, edges: Indices) -> tuple[Straight, Atlas]:
    edges, first = (
        edges[np.argsort(-lengths(mesh.vertices, edges), kind="stable")],
        len(mesh.vertices),
    )
    cells, facets = (bisect(own, edges, first)[0] for own in (mesh.cells, mesh.facets))
    arcs, *faces = (own.halved(edges, first) for own in atlas)
    vertices = np.vstack([mesh.vertices, mesh.vertices[edges].mean(axis=1)])
    new = arcs.corners[:, 1] >= first
    vertices[arcs.corners[new, 1]] = arcs.nodes[new, 1]
    for own in faces:
        arcs = arcs.joined(own.parts(2))
    return Straight(vertices, cells, facets, facets[:, :0]), [arcs, *faces]


def _mended(mesh: Straight, atlas: Atlas, size: float) -> tuple[Straight, Atlas]:
    edges, arcs = distinct(mesh.facets, 2)[0], atlas[0]
    middles = mesh.vertices[arcs.corners].mean(axis=1)
    sags = np.zeros((len(edges), middles.shape[1]))
    feet = arcs.feet(middles[:, None], np.full((1, 2), 0.5))[:, 0]
    sags[lookup(keys(edges), keys(arcs.corners))] = feet - middles
    mended, numbers = mend_for(mesh, sags, size), np.zeros(len(mesh.vertices), np.int64)
    numbers[mesh.facets] = mended.facets
    return mended, [replace(own, corners=numbers[own.corners]) for own in atlas]


def _bend(vertices: Array, charts: Charts, shifts: curving.Shifts) -> Array:
    """Add the shifts of the charts' inner nodes to those of their edges, and return the misses."""
    dimension, last = charts.corners.shape[1] - 1, GEOMETRY_DEGREE[vertices.shape[1]]
    nodes = curving.blend(vertices, charts.corners, shifts, last)
    shift, before = nodes[:, :0], 1
    # Each degree starts from the map of the one before, which keeps the parametrisation smooth.
    for degree in (*(own for own in curving.STAGES if own > dimension), last):
        shares = simplex.nodes(dimension, degree)[_inner(dimension, degree)]
        start = simplex.values(last, shares) @ nodes
        guess = start + simplex.values(before, shares)[:, _inner(dimension, before)] @ shift
        shift, before = charts.feet(guess, shares) - start, degree
    shifts.append((keys(charts.corners), shift))
    nodes[:, _inner(dimension, last)] += shift
    checks = simplex.quadrature(dimension, last)[0]
    probes = simplex.values(last, checks) @ nodes
    return np.linalg.norm(charts.feet(probes, checks, 2) - probes, axis=2).max(axis=1)


def _inner(dimension: int, degree: int) -> Indices:
    return np.flatnonzero(simplex.lattice(dimension, degree).all(axis=1))
