"""Reconnect the cells that would bend badly, and leave the facets as they are.

There is one move: the cells around an inner edge or vertex are replaced by a star about a new
apex. By the choice of apex that is a flip, a split, a collapse or a shift of the vertex.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from symde.meshing.levels import Level, project
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import (
    Straight,
    diameters,
    distinct,
    gather,
    holders,
    keys,
    lookup,
    parts,
    roundness,
    winners,
)

# Cells that are less round than this are mended. Higher costs time, and some more cells.
POOR = {2: 0.4, 3: 0.2}
ROUNDS = 8
# A move must gain this factor, and one that adds a vertex must gain it twice.
GAIN = 1.08
# Where a new apex is tried, as parts of the distance from the middle to the cells' corners.
REACHES = (0.15, 0.4)

Judge = Callable[[Array, Indices], Array]


def mend(mesh: Straight, levels: Sequence[Level], size: float) -> Straight:
    vertices, cells = mesh.vertices, mesh.cells
    edges, numbers = distinct(mesh.facets, 2)
    middles = vertices[edges].mean(axis=1)
    sags = project(levels, holders(mesh.which, numbers, len(edges)), middles) - middles
    judge = partial(_quality, known=keys(edges), sags=np.vstack([sags, 0 * sags[:1]]), size=size)
    quality = judge(vertices, cells)
    for _ in range(ROUNDS):
        poor = cells[quality < POOR[vertices.shape[1]]]
        if not len(poor):
            break
        inner, free = distinct(poor, 2)[0], np.setdiff1d(poor, mesh.facets)
        seeds = np.vstack([inner[lookup(keys(edges), keys(inner)) < 0], np.stack([free] * 2, 1)])
        if not len(seeds):
            break
        vertices, gone, new = _restar(vertices, cells, quality, seeds, judge)
        if not len(new):
            break
        cells = np.vstack([np.delete(cells, gone, axis=0), new])
        quality = np.append(np.delete(quality, gone), judge(vertices, new))
    return Straight(vertices, cells, mesh.facets, mesh.which).compact()


def _quality(vertices: Array, cells: Indices, known: Indices, sags: Array, size: float) -> Array:
    """The least roundness of a cell: straight, and at each corner with parabolas for edges."""
    corners, places = vertices[cells], lookup(known, keys(parts(cells, 2)))
    quality = roundness(corners)
    rows, count = np.flatnonzero((places >= 0).any(axis=1)), cells.shape[1]
    tangent = np.repeat(corners[rows, None], count, axis=1)
    for (i, j), place in zip(combinations(range(count), 2), places[rows].T, strict=True):
        tangent[:, [i, j], [j, i]] += 4 * sags[place, None]
    quality[rows] = np.minimum(quality[rows], roundness(tangent).min(axis=1))
    return np.where(diameters(vertices, cells) > size * (1 + 1e-9), -np.inf, quality)


def _restar(
    vertices: Array, cells: Indices, quality: Array, seeds: Indices, judge: Judge
) -> tuple[Array, Indices, Indices]:
    """All vertices, the cells that go and those that come. A vertex is a seed with equal ends."""
    around = gather(cells, np.arange(len(cells))[:, None], len(vertices))[seeds[:, 0]]
    seed, column = np.nonzero((around >= 0) & (cells[around] == seeds[:, 1, None, None]).any(-1))
    member = around[seed, column]
    ends = (cells[member, :, None] == seeds[seed, None]).any(axis=-1)
    ring = gather(seed[:, None], np.where(ends, -1, cells[member]), len(seeds))
    points = _apexes(vertices[seeds].mean(axis=1), vertices[ring], ring >= 0)
    fresh = len(vertices) + np.arange(points[..., 0].size).reshape(points.shape[:2])
    vertices, apexes = np.vstack([vertices, *points]), np.hstack([fresh, ring])

    # Each end of a seed, in each of its cells, is replaced by each apex.
    row, slot = np.nonzero(ends)
    pair, choice = np.nonzero(apexes[seed[row]] >= 0)
    owner, new = seed[row[pair]], cells[member[row[pair]]]
    apex = apexes[owner, choice]
    proper = (new != apex[:, None]).all(axis=1)
    new[np.arange(len(new)), slot[pair]] = apex
    owner, choice, new = owner[proper], choice[proper], new[proper]

    after, before = np.full(apexes.shape, np.inf), np.full(len(seeds), np.inf)
    np.minimum.at(after, (owner, choice), judge(vertices, new))
    np.minimum.at(before, seed, quality[member])
    after[after == np.inf] = -np.inf
    after[seeds[:, 0] != seeds[:, 1], : fresh.shape[1]] /= GAIN
    best, score = after.argmax(axis=1), after.max(axis=1)
    won = winners(seed, member, np.where(score > GAIN * before.clip(0), score - before, np.nan))
    return vertices, member[won[seed]], new[won[owner] & (choice == best[owner])]


def _apexes(middles: Array, ring: Array, real: Indices) -> Array:
    """Points about the middle of each seed. Shape: (seed, point, axis)."""
    arms = (ring - middles[:, None]) * real[..., None]
    count = real.sum(axis=1)[:, None, None]
    pull, reach = arms.sum(axis=1, keepdims=True) / count, (arms**2).sum(axis=(1, 2), keepdims=True)
    axes = np.vstack([np.eye(ring.shape[-1]), -np.eye(ring.shape[-1])]) * np.sqrt(reach / count)
    steps = [0 * pull, pull / 2, pull, REACHES[0] * axes, pull / 2 + REACHES[1] * axes]
    return middles[:, None] + np.concatenate(steps, axis=1)
