"""Any levels in space, traced into triangles by cutting a grid of tetrahedra."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from symde.meshing.coarse import MeshingError
from symde.meshing.exact import EMPTY
from symde.meshing.levels import Level, gaps, roots
from symde.meshing.regions import Region, holds, leaves
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import Truths, bisect, determinants, distinct, keys, lengths

# Steps along the longest side before any refinement. More find narrower bumps, and cost time.
STEPS = 12
# An edge near a level is halved if the level's slope changes by this part along it.
CHANGE = 0.7
# Edges are halved down to these lengths: anywhere, and across a kink.
SHORTEST, SHORTEST_AT_KINK = 3e-4, 0.04
MOST_CELLS = 3_000_000
# A vertex that is this close to a level lies on it.
SNAP = 1e-9
# The faces of a positive tetrahedron, with their normals outward.
FACES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])


@dataclass(frozen=True, eq=False)
class Skin:
    """Triangles on the sides and splits, each in one smooth `group`.

    For each group, `which` is as in `Straight`, `signs` turns its level's normal into that of
    its triangles, and `parts` numbers the space behind and before them, with 0 for the outside.
    """

    vertices: Array
    triangles: Indices
    group: Indices
    which: Indices
    signs: Indices
    parts: Indices


def cut(box: Array, region: Region, splits: Sequence[Region], levels: Sequence[Level]) -> Skin:
    """`levels` holds the walls, the leaves and their switches."""
    own = sorted(leaves(region, *splits), key=lambda level: not level.flat)
    switches = [switch for level in own for switch in level.switches]
    vertices, cells = _grid(box)
    for level in own:
        if not level.flat:
            vertices, cells = _resolve(vertices, cells, level)
    negative = np.zeros((len(cells), len(levels)), bool)
    for level in (*switches, *own):
        vertices, cells, origin, below = _cut(vertices, cells, level)
        negative = negative[origin]
        negative[:, levels.index(level)] = below

    def truth(tree: Region) -> Truths:
        return holds(tree, lambda leaf: negative[:, levels.index(leaf)]) | np.zeros(
            len(cells), bool
        )

    part = np.zeros(len(cells), int)
    for split in splits:
        part = np.unique(2 * part + truth(split), return_inverse=True)[1]
    if not (inside := truth(region)).any():
        raise MeshingError(EMPTY)
    part[inside], part[~inside] = np.unique(part[inside], return_inverse=True)[1] + 1, 0
    triangles, behind, before = _between(cells, part)

    numbers = np.array([levels.index(level) for level in own])
    middles = vertices[triangles].mean(axis=1)
    wall = abs(middles[..., None] - box).reshape(-1, 6).argmin(axis=1)
    changed = (negative[behind] != negative[before])[:, numbers].argmax(axis=1)
    number = np.where(before < 0, wall, numbers[changed])
    which = np.full((len(number), 1 + max(len(level.switches) for level in own)), -1)
    which[:, 0] = number
    for level in own:
        rows = np.flatnonzero(number == levels.index(level))
        for column, switch in enumerate(map(levels.index, level.switches), 1):
            which[rows, column] = 2 * switch + negative[behind[rows], switch]
    signs = np.where((before < 0) | negative[behind, number], 1, -1)
    rows = np.column_stack([signs, part[behind], np.append(part, 0)[before], which])
    table, group = np.unique(rows, axis=0, return_inverse=True)
    used, triangles = np.unique(triangles, return_inverse=True)
    triangles = triangles.reshape(-1, 3)
    return Skin(vertices[used], triangles, group.ravel(), table[:, 3:], table[:, 0], table[:, 1:3])


def _grid(box: Array) -> tuple[Array, Indices]:
    counts = np.ceil(STEPS * np.diff(box)[:, 0] - 1e-9).astype(int).clip(2) + 1
    axes = [np.linspace(low, high, count) for (low, high), count in zip(box, counts, strict=True)]
    vertices = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    firsts = np.arange(len(vertices)).reshape(counts)[:-1, :-1, :-1].ravel()
    paths = [np.cumsum([0, *own]) for own in permutations([counts[1] * counts[2], counts[2], 1])]
    cells = (firsts[:, None, None] + np.array(paths)).reshape(-1, 4)
    turned = determinants(vertices[cells[:, 1:]] - vertices[cells[:, :1]]) < 0
    cells[turned, :2] = cells[turned, 1::-1]
    return vertices, cells


def _resolve(vertices: Array, cells: Indices, level: Level) -> tuple[Array, Indices]:
    """Halve edges until the level is nearly linear wherever it may be zero."""
    fresh, (value, slope) = cells, level.jet(vertices)
    while True:
        edges, steep = distinct(fresh, 2)[0], np.linalg.norm(slope, axis=1)
        length = lengths(vertices, edges)
        near = (abs(value) / steep)[edges].min(axis=1) < length / 2
        near |= value[edges].prod(axis=1) < 0
        bends = lengths(slope, edges) > CHANGE * steep[edges].max(axis=1)
        chosen = near & bends & (length > SHORTEST)
        for switch in level.switches:
            across = switch(vertices[edges[chosen]]).prod(axis=1) <= SNAP**2
            chosen[chosen] = ~across | (length[chosen] > SHORTEST_AT_KINK)
        if not chosen.any():
            return vertices, cells
        if len(cells) > MOST_CELLS:
            raise MeshingError("A side has too many fine features to trace.")
        edges, count = edges[chosen][np.argsort(-length[chosen], kind="stable")], len(vertices)
        cells = bisect(cells, edges, count)[0]
        vertices = np.vstack([vertices, vertices[edges].mean(axis=1)])
        more = level.jet(vertices[count:])
        value, slope = np.append(value, more[0]), np.vstack([slope, more[1]])
        fresh = cells[cells.max(axis=1) >= count]


def _cut(vertices: Array, cells: Indices, level: Level) -> tuple[Array, Indices, Indices, Truths]:
    """Cells that the level does not cross, where each came from, and whether it is below."""
    distance = gaps(level, vertices)[0]
    signs = np.where(abs(distance) < SNAP, 0, np.sign(distance))
    edges = distinct(cells[np.ptp(signs[cells], axis=1) == 2], 2)[0]
    edges = edges[signs[edges].prod(axis=1) < 0]
    cells, origin = bisect(cells, edges, len(vertices))
    ends = np.where(signs[edges[:, :1]] < 0, edges, edges[:, ::-1])
    vertices = np.vstack([vertices, roots(level, *vertices[ends.T])])
    total = np.append(signs, np.zeros(len(edges)))[cells].sum(axis=1)
    total[total == 0] = level(vertices[cells[total == 0]].mean(axis=1))
    return vertices, cells, origin, total < 0


def _between(cells: Indices, part: Indices) -> tuple[Indices, Indices, Indices]:
    """The triangles at which a part ends, the cell behind each, and that before it or -1."""
    faces = cells[:, FACES].reshape(-1, 3)
    names = keys(np.sort(faces, axis=1))
    order = np.argsort(names)
    twins = np.flatnonzero(np.diff(names[order]) == 0)
    before = np.full(len(faces), -1)
    before[order[twins]], before[order[twins + 1]] = order[twins + 1] // 4, order[twins] // 4
    chosen = np.flatnonzero(np.repeat(part, 4) > np.append(part, 0)[before])
    return faces[chosen], chosen // 4, before[chosen]
