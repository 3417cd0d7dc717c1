"""From a region to curved patches: mesh it straight, bend it, and mend what folds or misses."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from symde.meshing import figures, simplex
from symde.meshing.coarse import GEOMETRY_DEGREE, Coarse, MeshingError
from symde.meshing.curving import Bent, bend
from symde.meshing.exact import EMPTY, mesh_figures
from symde.meshing.figures import Figure
from symde.meshing.levels import Level, Quadric, gaps, project, walls
from symde.meshing.mending import mend
from symde.meshing.regions import EVERYWHERE, NOWHERE, Region, Side, leaves, replace
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import (
    Straight,
    diameters,
    distinct,
    halve,
    holders,
    keys,
    lengths,
    lookup,
    parts,
)

# The `error` that is aimed at, by dimension, and the one above which a mesh is refused.
AIM, WORST = {2: 2e-11, 3: 3e-8}, 1e-2
# A patch whose Jacobian varies more than this is meshed again. Higher costs patches and time.
FAIR = 0.1
# How often a mesh is made again, and how often its edges are halved. More help only at a cusp.
ATTEMPTS, HALVINGS = 5, 6
# Netgen's edges exceed the size that it is given by about this factor.
OVERSHOOT = 1.25
# A facet lies on a surface if it is within this part of its diameter, besides its own miss.
ON = 1e-6

# From a size, and rows of a point and the size that is wanted there.
Mesher = Callable[[float, Array], Straight]


def mesh(
    box: Array,
    region: Region,
    splits: Sequence[Region],
    surfaces: Sequence[Level],
    size: float,
    rounding: float,
) -> Coarse:
    """Patches in a box around the origin, whose longest side is 1. Shape: (axis, end).

    The leaves are levels or figures. No distance is known better than to `rounding`.
    """
    levels, mesher = _mesher(box, region, splits)
    finer, best = np.zeros((0, len(box) + 1)), None
    for _ in range(ATTEMPTS):
        bent = _fit(_tidy(mesher(size / OVERSHOOT, finer), levels), levels, size, rounding)
        if best and 0 < _worst(best) > _worst(bent) / 1.5:
            break
        if not best or _worst(bent) > _worst(best):
            best = bent
        if _worst(best) >= FAIR:
            break
        finer = np.concatenate([finer, _finer(bent)])
    assert best
    error = float(_errors(best, rounding).max())
    if _worst(best) <= 0 or not error < WORST:
        raise MeshingError("The patches cannot follow the sides: one may have a cusp or a spike.")
    on = tuple(_facets_on(best, surface, rounding) for surface in surfaces)
    return Coarse(best.mesh.vertices, best.mesh.cells, best.curved, best.nodes, on, error)


def _mesher(box: Array, region: Region, splits: Sequence[Region]) -> tuple[list[Level], Mesher]:
    region, *splits = (replace(own, partial(_figure, box=box)) for own in (region, *splits))
    if region == NOWHERE:
        raise MeshingError(EMPTY)
    splits = [own for own in splits if own not in (EVERYWHERE, NOWHERE)]
    found = (level for leaf in leaves(region, *splits) for level in leaf.levels)
    levels = [*walls(box), *dict.fromkeys(found)]
    return levels, partial(mesh_figures, box, region, splits, levels)


def _figure(side: Side, box: Array) -> Region:
    leaf = side.leaf
    if isinstance(leaf, Figure):
        return side
    if leaf.flat:
        return figures.half_space(leaf, side.inside, box)
    if isinstance(leaf, Quadric) and (found := figures.round_figure(leaf)):
        return found if side.inside else ~found
    raise MeshingError("A side is no plane, circle, ellipse, sphere, cylinder or cone.")


def _tidy(mesh: Straight, levels: Sequence[Level]) -> Straight:
    """With no spare vertices, positive cells, and the vertices on their levels."""
    own, numbers = distinct(mesh.cells, mesh.vertices.shape[1])
    uses = np.bincount(numbers.ravel())
    places = lookup(keys(own), keys(np.sort(mesh.facets, axis=1)))
    if (places < 0).any() or not np.isin(np.flatnonzero(uses != 2), places).all():
        raise MeshingError("The mesher could not fill the region.")
    mesh = mesh.compact()
    vertices, cells, facets = mesh.vertices, mesh.cells, mesh.facets
    turned = np.linalg.det(vertices[cells[:, 1:]] - vertices[cells[:, :1]]) < 0
    cells[turned, :2] = cells[turned, 1::-1]
    vertices = project(levels, holders(mesh.which, facets, len(vertices)), vertices)
    return Straight(vertices, cells, facets, mesh.which)


def _fit(mesh: Straight, levels: Sequence[Level], size: float, rounding: float) -> Bent:
    """Halve the edges that are too long, and the facets that miss their levels."""
    while True:
        edges = distinct(mesh.cells, 2)[0]
        if not (long := lengths(mesh.vertices, edges) > size * (1 + 1e-9)).any():
            break
        mesh = halve(mesh, edges[long], levels)
    bent = bend(mend(mesh, levels, size), levels)
    for _ in range(HALVINGS):
        mesh = bent.mesh
        edges = parts(mesh.facets[_errors(bent, rounding) > AIM[mesh.facets.shape[1]]], 2)
        if not len(edges) or _worst(bent) <= 0:
            break
        longest = edges[np.arange(len(edges)), lengths(mesh.vertices, edges).argmax(axis=1)]
        bent = bend(mend(halve(mesh, np.unique(longest, axis=0), levels), levels, size), levels)
    return bent


def _finer(bent: Bent) -> Array:
    """Points on the curved edges of the poor patches, and the sizes that are wanted there."""
    vertices, edges = bent.mesh.vertices, parts(bent.mesh.cells[_shapes(bent) < FAIR], 2)
    edges = np.unique(edges[np.isin(keys(edges), bent.edges)], axis=0)
    points = np.linspace(vertices[edges[:, 0]], vertices[edges[:, 1]], 3).reshape(
        -1, vertices.shape[1]
    )
    return np.column_stack([points, np.tile(lengths(vertices, edges) / 2, 3)])


def _shapes(bent: Bent) -> Array:
    vertices, cells = bent.mesh.vertices, bent.mesh.cells
    shapes = np.sign(np.linalg.det(vertices[cells[:, 1:]] - vertices[cells[:, :1]]))
    shapes[bent.curved] = bent.shape
    return shapes


def _worst(bent: Bent) -> float:
    return float(_shapes(bent).min())


def _errors(bent: Bent, rounding: float) -> Array:
    return (bent.misses - rounding).clip(0) / diameters(bent.mesh.vertices, bent.mesh.facets)


def _facets_on(bent: Bent, surface: Level, rounding: float) -> Indices:
    facets, dimension = bent.mesh.facets, bent.mesh.facets.shape[1]
    slack = ON * diameters(bent.mesh.vertices, facets) + 2 * bent.misses + rounding
    rows = np.flatnonzero(abs(gaps(surface, bent.facet_nodes[:, -1])[0]) <= slack)
    inner = simplex.lattice(dimension - 1, GEOMETRY_DEGREE[dimension]).all(axis=1)
    distance = abs(gaps(surface, bent.facet_nodes[rows][:, inner])[0]).max(axis=1)
    return facets[rows[distance <= slack[rows]]]
