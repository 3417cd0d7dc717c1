"""From a region to curved patches: mesh it straight, bend it, and mend what folds or misses."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from symde.meshing import figures, simplex
from symde.meshing.coarse import GEOMETRY_DEGREE, Coarse, MeshingError, Seam
from symde.meshing.contours import trace
from symde.meshing.curving import Bent, bend
from symde.meshing.cutting import cut
from symde.meshing.exact import EMPTY, mesh_figures
from symde.meshing.figures import Figure
from symde.meshing.levels import Level, Quadric, gaps, project, walls
from symde.meshing.mending import mend
from symde.meshing.placed import Skin
from symde.meshing.regions import EVERYWHERE, NOWHERE, Join, Region, Side, leaves, replace, sides
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import (
    Straight,
    diameters,
    distinct,
    halve,
    holders,
    keys,
    lengths,
    parts,
)
from symde.meshing.traced import mesh_skin

# The `error` that is aimed at, by dimension, and the one above which a mesh is refused.
AIM, WORST = {2: 2e-11, 3: 3e-8}, 1e-2
# A patch whose Jacobian varies more than this is meshed again. Higher costs patches and time.
FAIR = 0.1
# A finer mesh must improve its worst patch by this factor to be worth its patches.
PROGRESS = 1.5
# How often a mesh is made, and edges are halved for poor patches and for facets that miss.
# More would rescue narrower gaps, and waste time at every cusp and apex.
ATTEMPTS, MENDINGS, HALVINGS = 5, 3, 6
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
    surfaces: Sequence[Level | Skin],
    size: float,
    rounding: float,
    seams: tuple[Seam, ...] = (),
) -> Coarse:
    """Patches in a box around the origin, whose longest side is 1. Shape: (axis, end).

    The leaves are levels or figures. No distance is known better than to `rounding`. The facets
    on the two ends of each of the `seams` match, if the leaves are figures.
    """
    levels, mesher = _mesher(box, region, splits, seams)

    def fit(finer: Array) -> Bent:
        return _fit(_tidy(mesher(size / OVERSHOOT, finer), levels), levels, size, rounding)

    return handed_over(settled(fit, len(box)), surfaces, rounding)


def settled(fit: Callable[[Array], Bent], dimension: int) -> Bent:
    """The best of some attempts, each of them finer where the one before was poor."""
    finer, best = np.zeros((0, dimension + 1)), None
    for _ in range(ATTEMPTS):
        try:
            bent = fit(finer)
        except MeshingError:
            if not best:
                raise
            break
        if not best or _better(bent, best):
            best = bent
        elif _worst(best) > 0:
            break
        if _worst(best) >= FAIR:
            break
        finer = np.concatenate([finer, _finer(bent)])
    assert best
    return best


def handed_over(best: Bent, surfaces: Sequence[Level | Skin], rounding: float) -> Coarse:
    error = float(_errors(best, rounding).max())
    if _worst(best) <= 0 or not error < WORST:
        raise MeshingError("The patches cannot follow the sides: one may have a cusp or a spike.")
    on = tuple(_facets_on(best, surface, rounding) for surface in surfaces)
    return Coarse(best.mesh.vertices, best.mesh.cells, best.curved, best.nodes, on, error)


def _mesher(
    box: Array, region: Region, splits: Sequence[Region], seams: tuple[Seam, ...]
) -> tuple[list[Level], Mesher]:
    if len(box) == 3 and not all(as_figure(Side(leaf), box) for leaf in leaves(region, *splits)):
        return _tracer(box, region, splits)
    # Two traces of one curve would differ a little, and leave slivers between them.
    bounds = {*region.parts} if isinstance(region, Join) and region.every else {region}
    known, shape = {*sides(region)}, cache(partial(_shape, box=box))
    needed: dict[Region, None] = {}
    for own in splits:
        needed[~own if ~own in known or ~own in needed else own] = None
    splits = [own for own in needed if own not in bounds]
    region, *splits = (replace(own, shape) for own in (region, *splits))
    if region == NOWHERE:
        raise MeshingError(EMPTY)
    splits = [own for own in splits if own not in (EVERYWHERE, NOWHERE)]
    found = (level for leaf in leaves(region, *splits) for level in leaf.levels)
    levels = [*walls(box), *dict.fromkeys(found)]
    return levels, partial(mesh_figures, box, region, splits, levels, seams)


def _tracer(box: Array, region: Region, splits: Sequence[Region]) -> tuple[list[Level], Mesher]:
    own = leaves(region, *splits)
    if any(isinstance(leaf, Figure) for leaf in own):
        raise MeshingError(
            "A solid from a file can be cut only by planes, ellipsoids, cylinders and cones."
        )
    levels = [*walls(box), *own, *(switch for leaf in own for switch in leaf.switches)]
    return levels, partial(mesh_skin, cut(box, region, splits, levels), levels)


def _shape(side: Side, box: Array) -> Region:
    return as_figure(side, box) or trace(side.leaf, side.inside, box)


def as_figure(side: Side, box: Array) -> Region | None:
    leaf = side.leaf
    if isinstance(leaf, Figure):
        return side
    if leaf.flat:
        return figures.half_space(leaf, side.inside, box)
    if isinstance(leaf, Quadric) and (found := figures.round_figure(leaf)):
        return found if side.inside else ~found
    return None


def _tidy(mesh: Straight, levels: Sequence[Level]) -> Straight:
    """With no spare vertices, positive cells, and the vertices on their levels."""
    mesh = mesh.compact()
    vertices, cells, facets = mesh.vertices, mesh.cells, mesh.facets
    turned = np.linalg.det(vertices[cells[:, 1:]] - vertices[cells[:, :1]]) < 0
    cells[turned, :2] = cells[turned, 1::-1]
    vertices = project(levels, holders(mesh.which, facets, len(vertices)), vertices)
    return Straight(vertices, cells, facets, mesh.which, mesh.seams)


def _fit(mesh: Straight, levels: Sequence[Level], size: float, rounding: float) -> Bent:
    """Halve the edges that are too long, and the facets that miss their levels."""
    while True:
        edges = distinct(mesh.cells, 2)[0]
        if not (long := lengths(mesh.vertices, edges) > size * (1 + 1e-9)).any():
            break
        mesh = halve(mesh, edges[long], levels)
    best = bent = bend(mend(mesh, levels, size), levels)
    # In a cusp, halving a poor patch leaves one that is as poor.
    for _ in range(MENDINGS):
        poor = parts(bent.mesh.cells[_shapes(bent) < FAIR], 2)
        curved = np.isin(keys(poor), bent.edges)
        if not curved.any():
            break
        rows = curved.any(axis=1)
        bent = _halved(bent.mesh, poor[rows], curved[rows], levels, size)
        best = bent if _better(bent, best) else best
    for _ in range(HALVINGS if _worst(best) > 0 else 0):
        wide = parts(best.mesh.facets[_errors(best, rounding) > AIM[mesh.facets.shape[1]]], 2)
        if not len(wide):
            break
        best = _halved(best.mesh, wide, np.True_, levels, size)
    return best


def _halved(
    mesh: Straight, edges: Indices, allowed: Any, levels: Sequence[Level], size: float
) -> Bent:
    """With the longest allowed edge of each row cut in the middle."""
    longest = edges[np.arange(len(edges)), (allowed * lengths(mesh.vertices, edges)).argmax(axis=1)]
    return bend(mend(halve(mesh, np.unique(longest, axis=0), levels), levels, size), levels)


def _better(new: Bent, old: Bent) -> bool:
    return _worst(new) > min(FAIR, max(_worst(old), PROGRESS * _worst(old)))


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


def _facets_on(bent: Bent, surface: Level | Skin, rounding: float) -> Indices:
    facets, dimension = bent.mesh.facets, bent.mesh.facets.shape[1]
    if isinstance(surface, Skin):
        return facets[surface.holds(bent.facet_nodes, bent.misses)]
    slack = ON * diameters(bent.mesh.vertices, facets) + 2 * bent.misses + rounding
    rows = np.flatnonzero(abs(gaps(surface, bent.facet_nodes[:, -1])[0]) <= slack)
    inner = simplex.lattice(dimension - 1, GEOMETRY_DEGREE[dimension]).all(axis=1)
    distance = abs(gaps(surface, bent.facet_nodes[rows][:, inner])[0]).max(axis=1)
    return facets[rows[distance <= slack[rows]]]
