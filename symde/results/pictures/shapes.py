"""The lines and surfaces of a fitted network's mesh, as straight pieces that can be drawn."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.typing import NDArray

from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh, fingerprints
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.simplex import Array, Indices
from symde.networks.fitted import FittedNetwork
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Series

# By dimension, the corners of each facet: anticlockwise, as seen from outside.
CORNERS = {
    2: np.array([[1, 2], [2, 0], [0, 1]]),
    3: np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]]),
}
# By dimension, the pieces along an edge, and the most that a zoom raises them to.
PIECES = {2: (24, 400), 3: (8, 24)}
# A plane that holds a face is moved off it by this share of the mesh's length.
NUDGE = 1e-7
# Patches of each part that tell whether a series lives there.
WITNESSES = 16


class Facets(NamedTuple):
    """`points` (facet, node, axis) of a lattice, with `keys` that are equal where they meet."""

    points: Array
    keys: NDArray[np.uint64]


def fitted(scene: Scene) -> FittedNetwork | None:
    network = scene.solved.fit.network
    return network if isinstance(network, FittedNetwork) else None


def part_of(scene: Scene, series: Series) -> Mask | None:
    """The coarse patches on which a series has values, unless that is all or none of them."""
    if not (network := fitted(scene)) or network.present.all():
        return None
    kind = np.unique(network.present, axis=0, return_inverse=True)[1].ravel()
    groups = [np.flatnonzero(kind == own) for own in range(kind.max() + 1)]
    cells = np.concatenate([own[:: -(-len(own) // WITNESSES)] for own in groups])
    (values,) = scene.showing([series]).within(centres(network.mesh, cells)).values()
    part = np.isin(kind, kind[cells[np.isfinite(values)]])
    return part if part.any() and not part.all() else None


def centres(mesh: Mesh, roots: Indices) -> Array:
    """Of some coarse patches."""
    middle = np.full((1, mesh.dimension + 1), 1 / (mesh.dimension + 1))
    return _mapped(Mesh.of(mesh.coarse), roots, middle)[:, 0]


def sides(mesh: Mesh, part: Mask | None) -> Mask:
    """The facets (patch, facet) that bound some of the coarse patches, or all of them."""
    inside = np.ones(len(mesh.cells), dtype=bool) if part is None else part[mesh.roots]
    return inside[:, None] & ((mesh.twins < 0) | ~inside[mesh.twins // (mesh.dimension + 1)])


def divided(mesh: Mesh, marks: Mask, pieces: int, depth: float = 0.0) -> Facets:
    """The marked facets, drawn in toward the middles of their patches by the share `depth`."""
    lattice, (cells, facets) = _lattice(mesh.dimension, pieces), np.nonzero(marks)
    corners = CORNERS[mesh.dimension]
    points = np.empty((len(cells), len(lattice), mesh.dimension))
    for facet, own in enumerate(corners):
        places = np.full((len(lattice), len(corners)), depth / len(corners))
        places[:, own] += (1 - depth) * lattice / pieces
        points[facets == facet] = _mapped(mesh, cells[facets == facet], places)
    vertices = mesh.cells[cells[:, None], corners[facets]]
    return Facets(points, fingerprints(len(mesh.vertices))[vertices] @ lattice.T.astype(np.uint64))


@cache
def triangles(pieces: int) -> Indices:
    """The nodes of the small triangles of a `divided` facet, in the facet's own sense."""
    rows = {(i, j): row for row, (_, i, j) in enumerate(_lattice(3, pieces).tolist())}
    upright = ([(i, j), (i + 1, j), (i, j + 1)] for i, j in rows)
    turned = ([(i + 1, j), (i + 1, j + 1), (i, j + 1)] for i, j in rows)
    whole = (own for own in (*upright, *turned) if {*own} <= rows.keys())
    return np.array([[rows[corner] for corner in own] for own in whole])


def boundary(scene: Scene, mesh: Mesh, part: Mask | None) -> Path:
    """Around the mesh or a part of it, in the plane of a scene."""
    mesh = Mesh.of(mesh.coarse)
    points, keys = facets = divided(mesh, sides(mesh, part), _pieces(scene, mesh))
    if mesh.dimension == 2:
        return _loops(points[:, :, scene.plane], keys[:, [0, -1]])
    return _loops(*_cut(scene, facets, _level(scene, mesh)))


def edges(scene: Scene, mesh: Mesh, part: Mask | None) -> tuple[Array, int]:
    """The lines (line, point, axis) between patches in a scene's plane, and the count of those."""
    inside = np.ones(len(mesh.cells), dtype=bool) if part is None else part[mesh.roots]
    points = _mapped(mesh, np.arange(len(mesh.cells)), simplex.nodes(mesh.dimension, 3))
    window = np.array(scene.window)
    if mesh.dimension == 3:
        window[_across(scene)] = level = _level(scene, mesh)
    inside &= ((points.max(axis=1) > window[:, 0]) & (points.min(axis=1) < window[:, 1])).all(1)
    is_first = mesh.twins < np.arange(mesh.cells.size).reshape(mesh.cells.shape)
    marks = inside[:, None] & (is_first | ~inside[mesh.twins // (mesh.dimension + 1)])
    facets = divided(mesh, marks, _pieces(scene, mesh))
    if mesh.dimension == 2:
        return facets.points[:, :, scene.plane], int(inside.sum())
    return _cut(scene, facets, level)[0], int(inside.sum())


def _lattice(dimension: int, pieces: int) -> Indices:
    """On a facet. Along an edge, it runs from end to end."""
    lattice = simplex.lattice(dimension - 1, pieces)
    return lattice[np.argsort(lattice[:, 1], kind="stable")]


def _mapped(mesh: Mesh, cells: Indices, places: Array) -> Array:
    """Shape: (patch, place, axis)."""
    points, bent = places @ mesh.vertices[mesh.cells[cells]], mesh.bent[cells]
    table = simplex.values(GEOMETRY_DEGREE[mesh.dimension], places)
    points[bent >= 0] = table @ mesh.nodes[bent[bent >= 0]]
    return points


def _pieces(scene: Scene, mesh: Mesh) -> int:
    usual, most = PIECES[mesh.dimension]
    zoom = mesh.length / max(np.ptp(scene.window[axis]) for axis in scene.plane)
    return int(np.clip(usual * np.sqrt(zoom), usual, most)) if len(mesh.nodes) else 1


def _across(scene: Scene) -> int:
    return 3 - sum(scene.plane)


def _level(scene: Scene, mesh: Mesh) -> float:
    """Where the plane cuts: next to where it is held, on the side that has more of the solid."""
    coarse, held = Mesh.of(mesh.coarse), scene.placed({})[0, _across(scene)]
    facets = divided(coarse, sides(coarse, None), 2)
    levels = held + NUDGE * mesh.length * np.array([1, -1])
    cuts = (_cut(scene, facets, level)[0] for level in levels)
    areas = [abs(np.linalg.det(lines - lines[:1, :1]).sum()) for lines in cuts]
    return float(levels[np.argmax(areas)])


def _cut(scene: Scene, facets: Facets, level: float) -> tuple[Array, NDArray]:
    """Where facets cross a level: lines (line, end, axis) of one sense, and their ends' keys."""
    # A node lies on the same side for all facets that have it, whatever their rounding.
    keys, first, nodes = np.unique(facets.keys, return_index=True, return_inverse=True)
    points, count = facets.points.reshape(-1, 3)[first], facets.keys.shape[1]
    pieces = round(np.sqrt(2 * count + 0.25) - 1.5)
    corners = nodes.reshape(-1, count)[:, triangles(pieces)].reshape(-1, 3)
    heights = points[:, _across(scene)] - level
    corners = corners[(heights > 0)[corners].sum(axis=1) % 3 > 0]
    above, rows = heights[corners] > 0, np.arange(len(corners))[:, None]
    changes = np.roll(above, -1, axis=1).astype(int) - above
    crossed = np.stack([changes.argmin(axis=1), changes.argmax(axis=1)], axis=1)
    near, far = corners[rows, crossed], corners[rows, (crossed + 1) % 3]
    shares = (heights[near] / (heights[near] - heights[far]))[:, :, None]
    lines = points[near] + shares * (points[far] - points[near])
    # Keys of nodes are sums themselves, so those of edges must not be.
    return lines[:, :, scene.plane], np.minimum(near, far) * len(keys) + np.maximum(near, far)


def _loops(lines: Array, ends: NDArray) -> Path:
    """Lines (line, point, axis) joined head to tail, by the keys of their ends (line, end)."""
    starting, tails = defaultdict(list), ends[:, 1].tolist()
    for line, key in enumerate(ends[:, 0].tolist()):
        starting[key].append(line)
    loops = []
    for start, waiting in list(starting.items()):
        while waiting:
            chain = [waiting.pop()]
            while (key := tails[chain[-1]]) != start and starting[key]:
                chain.append(starting[key].pop())
            points = lines[chain, :-1].reshape(-1, 2)
            loops.append(Path(np.vstack([points, points[:1]]), closed=True))
    return Path.make_compound_path(*loops) if loops else Path(np.zeros((2, 2)))
