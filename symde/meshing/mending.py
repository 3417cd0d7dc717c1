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
    Truths,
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
ROUNDS = 10
# How fast a cell's cost rises as it gets poorer. Steeper buys shape with more cells.
STEEP = 25
# A move must save this cost, and leave no straight cell flatter than `FLAT`.
GAIN, FLAT = 0.3, 1e-3
# How far aside a new apex is tried, as a part of the distance to the cells' corners.
REACH = 0.25

Judge = Callable[[Array, Indices], Array]


def mend(mesh: Straight, levels: Sequence[Level], size: float) -> Straight:
    edges, numbers = distinct(mesh.facets, 2)
    middles = mesh.vertices[edges].mean(axis=1)
    sags = project(levels, holders(mesh.which, numbers, len(edges)), middles) - middles
    return mend_for(mesh, sags, size)


def mend_for(mesh: Straight, sags: Array, size: float) -> Straight:
    """Where bending moves the middle of each `distinct` edge of the facets by its sag."""
    vertices, cells, edges = mesh.vertices, mesh.cells, distinct(mesh.facets, 2)[0]
    judge = partial(_quality, known=keys(edges), sags=np.vstack([sags, 0 * sags[:1]]), size=size)
    quality, new = judge(vertices, cells), cells
    for _ in range(ROUNDS):
        # Where nothing has changed, no move has become better.
        poor = cells[(quality < POOR[vertices.shape[1]]) & (np.isin(cells, new).sum(axis=1) > 1)]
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
    return Straight(vertices, cells, mesh.facets, mesh.which, mesh.seams).compact()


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

    def cost(own: Array) -> Array:
        return 1 + np.exp(STEEP * (POOR[vertices.shape[1]] - own))

    before, stars = np.bincount(seed, cost(quality[member]))[:, None], apexes.size
    # Most stars are ruled out by their straight cells, which are much cheaper to judge.
    star, straight = owner * apexes.shape[1] + choice, roundness(vertices[new])
    least = np.bincount(star, np.where(straight > FLAT, cost(straight), np.inf), stars)
    hopeful = (least.reshape(apexes.shape) < before)[owner, choice]
    owner, choice, new = owner[hopeful], choice[hopeful], new[hopeful]
    after = np.bincount(star[hopeful], cost(judge(vertices, new)), stars).reshape(apexes.shape)
    gain = np.where(after > 0, before - after, 0)
    best, most = gain.argmax(axis=1), gain.max(axis=1)
    won = winners(seed, member, np.where(most > GAIN, most, np.nan))
    new = new[won[owner] & (choice == best[owner])]
    added = np.unique(new[new >= fresh[0, 0]])
    new = np.where(new < fresh[0, 0], new, fresh[0, 0] + np.searchsorted(added, new))
    return np.vstack([vertices[: fresh[0, 0]], vertices[added]]), member[won[seed]], new


def _apexes(middles: Array, ring: Array, real: Truths) -> Array:
    """Points about the middle of each seed. Shape: (seed, point, axis)."""
    arms = (ring - middles[:, None]) * real[..., None]
    count = real.sum(axis=1)[:, None, None]
    pull, reach = arms.sum(axis=1, keepdims=True) / count, (arms**2).sum(axis=(1, 2), keepdims=True)
    axes = np.vstack([np.eye(ring.shape[-1]), -np.eye(ring.shape[-1])]) * np.sqrt(reach / count)
    steps = [0 * pull, pull / 6, pull / 2, pull, pull / 2 + REACH * axes]
    return middles[:, None] + np.concatenate(steps, axis=1)
