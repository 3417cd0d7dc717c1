"""The cells of a mesh file as patches, where every side of a region runs between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symde.meshing import simplex
from symde.meshing.cells import facets_of, mirrored
from symde.meshing.closure import firsts, kinds
from symde.meshing.coarse import GEOMETRY_DEGREE, MeshingError
from symde.meshing.curving import Bent
from symde.meshing.exact import EMPTY
from symde.meshing.levels import Implicit, Quadric, gaps, walls
from symde.meshing.placed import NEAR, Placed
from symde.meshing.regions import Region, holds, leaves
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import Straight

# Each cell is tried at the nodes of this degree. A higher one finds a smaller inclusion.
PROBES = 3


def as_it_is(placed: Placed, box: Array, region: Region, splits: Sequence[Region]) -> Bent | None:
    """The region lies within the mesh. There is no answer if a side may cut a cell."""
    solid, axes = placed.solid, len(box)
    if solid.nodes is None or solid.cells is None:
        return None
    points, cells = placed.moved(solid.nodes), solid.cells
    degree = 1 if cells.shape[1] == axes + 1 else 2
    if np.linalg.det(placed.matrix) < 0:
        cells = cells[:, mirrored(axes, degree)]
    probes = simplex.values(degree, simplex.nodes(axes, PROBES)) @ points[cells]
    frame = [own for own in walls(box) if (own(points) > NEAR).any()]
    inside: dict[Any, Any] = {placed: np.ones(len(cells), bool)}
    for leaf in (own for own in (*frame, *leaves(region, *splits)) if own is not placed):
        if not isinstance(leaf, Quadric | Implicit):
            return None
        distance = gaps(leaf, probes)[0]
        inside[leaf], outside = (distance < -NEAR).any(axis=1), (distance > NEAR).any(axis=1)
        # A curved side that no probe has found may lie between them.
        if (inside[leaf] & outside).any() or not (leaf.flat or inside[leaf].any() & outside.any()):
            return None
    kept = np.all([holds(region, inside.__getitem__), *map(inside.__getitem__, frame)], axis=0)
    if not kept.any():
        raise MeshingError(EMPTY)
    parts = np.column_stack([kept, *(holds(own, inside.__getitem__) & kept for own in splits)])
    return _patches(points, cells[kept], kinds(parts[kept]), degree)


def _patches(points: Array, cells: Indices, parts: Indices, degree: int) -> Bent:
    """The facets are those of the boundary, and those between different `parts`."""
    axes = points.shape[1]
    facets = facets_of(cells, axes).reshape(len(cells) * (axes + 1), -1)
    same = kinds(np.sort(facets[:, :axes]))
    counts, first, parts = np.bincount(same), firsts(same), parts.repeat(axes + 1)
    facets = facets[first[(counts == 1) | (np.bincount(same, parts) != counts * parts[first])]]
    straight = simplex.nodes(axes, degree) @ points[cells[:, : axes + 1]]
    curved = np.flatnonzero(abs(points[cells] - straight).max(axis=(1, 2)) > 1e-14)
    nodes, facet_nodes = (
        simplex.values(degree, simplex.nodes(own, GEOMETRY_DEGREE[axes])) @ points[chosen]
        for own, chosen in ((axes, cells[curved]), (axes - 1, facets))
    )
    mesh = Straight(
        points, cells[:, : axes + 1], np.sort(facets[:, :axes]), facets[:, :0]
    ).compact()
    return Bent(
        mesh, curved[:0], curved, nodes, facet_nodes, np.ones(len(curved)), np.zeros(len(facets))
    )
