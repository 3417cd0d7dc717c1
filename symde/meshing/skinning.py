"""Few, round triangles from the many of a trace: by collapses, flips and shifts of vertices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from symde.meshing.cutting import Skin
from symde.meshing.levels import Level, gaps_from, project
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import (
    Truths,
    bisect,
    distinct,
    gather,
    holders,
    keys,
    lengths,
    lookup,
    parts,
    winners,
)

# A collapse may leave triangles this round. Lower gives fewer, of a worse shape.
# One that is rounder than `PLENTY` is not worth a flip.
ROUND, PLENTY = 0.5, 0.8
# By the cosine of its angle with the side: where a triangle counts as flat, and where in full.
ASKEW, SQUARE = 0.4, 0.85
# How fast the size grows away from a point where it is given.
GROWTH = 0.5
# The most rounds of splits and of collapses, and those that may pass with hardly a change.
SPLITS, ROUNDS, IDLE = 8, 80, 3
# While more than this part of the vertices go in a round, each tries only its shortest edges.
BRISK, FEW, MANY = 0.03, 2, 8
# A normal is taken this far into its triangle, so as to be on the right side of a crease.
INWARD = 1e-2


@dataclass(frozen=True, eq=False)
class Wishes:
    """The angle by which a side may turn along an edge, its length, and less near some points."""

    levels: Sequence[Level]
    turn: float
    size: float
    finer: Array

    def sizes(self, points: Array) -> Array:
        if not len(self.finer):
            return np.full(len(points), self.size)
        count = list(range(1, min(8, len(self.finer)) + 1))
        distance, nearest = KDTree(self.finer[:, :3]).query(points, count)
        return (self.finer[nearest, 3] + GROWTH * distance).min(axis=1).clip(max=self.size)


def simplify(skin: Skin, wishes: Wishes) -> Skin:
    skin = _settle(skin, wishes)
    for _ in range(SPLITS):
        skin, before = _split(skin, wishes), skin
        if skin is before:
            break
    tries, idle = FEW, 0
    for _ in range(ROUNDS):
        count = len(skin.vertices)
        skin = _flip(_collapse(skin, wishes, tries), wishes)
        if count - len(skin.vertices) <= BRISK * count:
            skin, tries = _shift(skin, wishes), MANY
        idle += count - len(skin.vertices) <= BRISK * count / 5
        if idle > IDLE:
            break
    return skin


def _settle(skin: Skin, wishes: Wishes) -> Skin:
    held = holders(skin.which[skin.group], skin.triangles, len(skin.vertices))
    return replace(skin, vertices=project(wishes.levels, held, skin.vertices))


def _merits(skin: Skin, wishes: Wishes, triangles: Indices, group: Indices) -> Array:
    """Roundness, flatness and smallness, each 1 where it is just enough. Shape: (triangle, 3)."""
    corners = skin.vertices[triangles]
    names = (triangles * len(skin.signs) + group[:, None]).ravel()
    names, first, same = np.unique(names, return_index=True, return_inverse=True)
    vertex, own = np.divmod(names, len(skin.signs))
    points = (1 - INWARD) * skin.vertices[vertex] + INWARD * corners[first // 3].mean(axis=1)
    normals = gaps_from(wishes.levels, skin.which[own, 0], points)[1] * skin.signs[own, None]
    normals, sides = normals[same.reshape(-1, 3)], corners[:, [1, 2, 0]] - corners
    squares, across = np.einsum("tci,tci->tc", sides, sides), np.cross(sides[:, 0], sides[:, 1])
    area = np.sqrt(np.einsum("ti,ti->t", across, across))
    facing = np.einsum("tci,ti->tc", normals, across).min(axis=1)
    # A triangle that stands askew on its side counts as thinner, and then as inverted.
    shape = (
        12**0.5 * np.minimum(area, (facing - ASKEW * area) / (SQUARE - ASKEW)) / squares.sum(axis=1)
    )
    turn = np.arccos(
        np.einsum("tci,tci->tc", normals, normals[:, [1, 2, 0]]).min(axis=1).clip(-1, 1)
    )
    small = wishes.sizes(points)[same.reshape(-1, 3)].mean(axis=1) / np.sqrt(squares.max(axis=1))
    return np.nan_to_num(np.stack([shape / ROUND, wishes.turn / turn, small], axis=1), nan=-1)


def _creases(skin: Skin) -> tuple[Indices, Indices, Truths, Indices]:
    """Edges, those of each triangle, whether groups end at each, and a vertex's ends of those."""
    edges, numbers = distinct(skin.triangles, 2)
    groups = gather(numbers, skin.group[:, None], len(edges))
    crease = (np.bincount(numbers.ravel()) != 2) | (groups[:, 1:] >= 0).any(axis=1)
    along = gather(edges[crease], edges[crease, ::-1], len(skin.vertices))
    return edges, numbers, crease, np.pad(along, ((0, 0), (0, 2)), constant_values=-1)


def _fans(skin: Skin, centres: Indices) -> tuple[Indices, Indices]:
    """Pairs of a row of `centres` and a triangle that has that vertex."""
    order = np.argsort(skin.triangles.ravel(), kind="stable") // 3
    counts = np.bincount(skin.triangles.ravel(), minlength=len(skin.vertices))
    own = counts[centres]
    rows = np.repeat(np.arange(len(centres)), own)
    return rows, order[np.arange(len(rows)) + (np.cumsum(counts)[centres] - np.cumsum(own))[rows]]


def _least(rows: Indices, merits: Array, count: int) -> Array:
    least = np.full((count, *merits.shape[1:]), np.inf)
    np.minimum.at(least, rows, merits)
    return least


def _split(skin: Skin, wishes: Wishes) -> Skin:
    merits = _merits(skin, wishes, skin.triangles, skin.group)
    edges = parts(skin.triangles[merits[:, 1:].min(axis=1) < 1], 2)
    if not len(edges):
        return skin
    edges = np.unique(edges[np.arange(len(edges)), lengths(skin.vertices, edges).argmax(1)], axis=0)
    triangles, origin = bisect(skin.triangles, edges, len(skin.vertices))
    vertices = np.vstack([skin.vertices, skin.vertices[edges].mean(axis=1)])
    skin = replace(skin, vertices=vertices, triangles=triangles, group=skin.group[origin])
    return _settle(skin, wishes)


def _collapse(skin: Skin, wishes: Wishes, tries: int) -> Skin:
    """Move vertices onto neighbours, along their creases if they have any."""
    vertices, triangles = skin.vertices, skin.triangles
    edges, numbers, crease, along = _creases(skin)
    arms = (vertices[along[:, :2]] - vertices[:, None]).swapaxes(0, 1)
    arms /= np.linalg.norm(arms, axis=-1, keepdims=True)
    slides = (along[:, 1] >= 0) & (along[:, 2] < 0)
    slides &= -(arms[0] * arms[1]).sum(axis=1) > np.cos(wishes.turn / 2)

    # Ends that have a neighbour in common besides the edge's triangles would pinch the side.
    (a, b), edge = np.vstack([edges, edges[:, ::-1]]).T, np.tile(np.arange(len(edges)), 2)
    links = coo_array((np.ones(len(a)), (a, b))).tocsr()
    shared = links[edges[:, 0]].multiply(links[edges[:, 1]]).sum(axis=1)
    safe = np.ravel(shared) == np.bincount(numbers.ravel())
    safe[numbers[crease[numbers].all(axis=1)]] = False
    allowed = np.flatnonzero(safe[edge] & ((along[a, 0] < 0) | (slides[a] & crease[edge])))
    length = lengths(vertices, edges)[edge]
    allowed = allowed[np.lexsort((length[allowed], a[allowed]))]
    allowed = allowed[np.arange(len(allowed)) - np.searchsorted(a[allowed], a[allowed]) < tries]
    a, b, length = a[allowed], b[allowed], length[allowed]

    rows, fan = _fans(skin, a)
    stays = (triangles[fan] != b[rows, None]).all(axis=1)
    new = np.where(triangles[fan] == a[rows, None], b[rows, None], triangles[fan])[stays]
    before = _least(rows, _merits(skin, wishes, triangles, skin.group)[fan], len(a))
    after = _least(rows[stays], _merits(skin, wishes, new, skin.group[fan[stays]]), len(a))
    good = (after >= np.minimum(1, before - 1e-3 * abs(before))).all(axis=1)
    others = _fans(skin, b)
    won = winners(
        np.append(rows, others[0]), np.append(fan, others[1]), np.where(good, -length, np.nan)
    )
    target = np.arange(len(vertices))
    target[a[won]] = b[won]
    triangles = target[triangles]
    left = (triangles != triangles[:, [1, 2, 0]]).all(axis=1)
    used, triangles = np.unique(triangles[left], return_inverse=True)
    return replace(
        skin, vertices=vertices[used], triangles=triangles.reshape(-1, 3), group=skin.group[left]
    )


def _flip(skin: Skin, wishes: Wishes) -> Skin:
    edges, _, crease, _ = _creases(skin)
    turns = skin.triangles[:, [[0, 1, 2], [1, 2, 0], [2, 0, 1]]].reshape(-1, 3)
    names, edges, known = keys(turns[:, :2]), edges[~crease], keys(edges)
    pairs = np.stack([lookup(names, keys(own)) for own in (edges, edges[:, ::-1])], axis=1)
    before = _merits(skin, wishes, skin.triangles, skin.group).min(axis=1)[pairs // 3].min(axis=1)
    chosen = (lookup(known, keys(np.sort(turns[pairs, 2]))) < 0) & (before < PLENTY / ROUND)
    chosen &= turns[pairs[:, 0], 2] != turns[pairs[:, 1], 2]
    quads, pairs = np.hstack([edges, turns[pairs, 2]])[chosen], pairs[chosen] // 3
    new = quads[:, [[0, 3, 2], [3, 1, 2]]]
    after = _merits(skin, wishes, new.reshape(-1, 3), skin.group[pairs].ravel()).reshape(-1, 6)
    gain = after.min(axis=1) - before[chosen]
    rows = np.repeat(np.arange(len(quads)), 4)
    won, triangles = (
        winners(rows, quads.ravel(), np.where(gain > 1e-6, gain, np.nan)),
        skin.triangles.copy(),
    )
    triangles[pairs[won]] = new[won]
    return replace(skin, triangles=triangles)


def _shift(skin: Skin, wishes: Wishes) -> Skin:
    """Move vertices to the middle of their neighbours, along their creases if they have any."""
    vertices, triangles, count = skin.vertices, skin.triangles, len(skin.vertices)
    along, (rows, fan) = _creases(skin)[3], _fans(skin, np.arange(count))
    middles = np.zeros_like(vertices)
    np.add.at(middles, rows, vertices[triangles[fan]].mean(axis=1))
    middles /= np.bincount(rows)[:, None]
    middles = np.where(
        along[:, :1] < 0, middles, vertices[along[:, :2]].sum(axis=1) / 4 + vertices / 2
    )
    fixed = (along[:, 0] >= 0) & ((along[:, 1] < 0) | (along[:, 2] >= 0))
    moved = _settle(replace(skin, vertices=middles), wishes).vertices
    both = replace(skin, vertices=np.vstack([vertices, moved]))
    new = triangles[fan] + count * (triangles[fan] == rows[:, None])
    before = _least(rows, _merits(skin, wishes, triangles, skin.group).min(axis=1)[fan], count)
    gain = _least(rows, _merits(both, wishes, new, skin.group[fan]).min(axis=1), count) - before
    won = winners(rows, fan, np.where((gain > 0) & ~fixed, gain, np.nan))
    return replace(skin, vertices=np.where(won[:, None], moved, vertices))
