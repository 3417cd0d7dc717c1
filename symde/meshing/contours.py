"""Any level in the plane, traced into splines that meet at its corners."""

from typing import cast

import numpy as np
from contourpy import contour_generator

from symde.meshing.figures import Figure
from symde.meshing.levels import Level, gaps, project, roots
from symde.meshing.regions import EVERYWHERE, NOWHERE, Recipe, Region, Side
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import Truths

# Steps along each axis: a disc whose diameter is a thousandth of the range holds a sample.
STEPS = 1440
ROWS_AT_ONCE = 24
# A curve that is this close to a wall touches it, or runs along it if for this part of it.
TOUCH, ALONG = 1e-10, 0.25
# Points that are closer than this part of a step are one, and a corner is sought within `REACH`.
CLOSE, REACH = 0.05, 30
# The turn and the length between a spline's points. Less is closer, and slower to mesh.
TURN, LENGTH = 0.2, 0.04
REFINEMENTS = 5


def trace(level: Level, inside: bool, box: Array) -> Region:
    """The part of the box in which the level is negative or, if not `inside`, positive."""
    axes = np.linspace(box[:, 0], box[:, 1], STEPS + 1, axis=1)
    mask = _mask(level, 1 if inside else -1, axes)
    if mask.all() or not mask.any():
        return EVERYWHERE if mask.all() else NOWHERE
    generator = contour_generator(z=mask.astype(float), fill_type="OuterOffset")
    outlines, offsets = cast(tuple[list[Array], list[Indices]], generator.filled(0.5, 2))
    counts = np.concatenate([np.diff(own) for own in offsets])
    ring = np.repeat(np.arange(len(counts)), counts)
    last = np.append(np.diff(ring) > 0, True)
    places, ring = np.concatenate(outlines)[~last], ring[~last]

    # A place is a sample on a wall, or lies halfway between a sample within and one without.
    ends = np.stack([np.floor(places + 0.25), np.ceil(places - 0.25)]).astype(int)
    ends = np.where(mask[ends[0, :, 1], ends[0, :, 0]][:, None], ends, ends[::-1])
    on_wall = (ends[0] == ends[1]).all(axis=1)
    corner = (ends[0] % STEPS == 0).all(axis=1) & on_wall
    within, without = axes[[0, 1], ends]
    points, (below, above) = within.copy(), (within, without) if inside else (without, within)
    points[~on_wall] = roots(level, below[~on_wall], above[~on_wall])
    straight = on_wall | on_wall[_next(ring)]
    breaks = corner | (straight != straight[np.argsort(_next(ring))])
    keep = breaks | ~on_wall
    chain = np.column_stack([points, ring, breaks, straight])[keep]

    step = float(np.diff(box).min()) / STEPS
    chain = _thin(chain, CLOSE * step)
    for switch in level.switches:
        chain = _thin(_with_corners(chain, level, switch), CLOSE * step)
    chain = _refine(chain, level)
    rings = iter(np.split(chain, np.searchsorted(chain[:, 2], np.arange(1, len(counts)))))
    faces = [[_pieces(next(rings)) for _ in own[1:]] for own in offsets]
    faces = [list(filter(None, face)) for face in faces if face[0]]
    recipe = Recipe("symde.meshing.cascade:outlines", (faces,), boxed=True)
    return Side(Figure(recipe, (level,))) if faces else NOWHERE


def _mask(level: Level, sign: int, axes: Array) -> Truths:
    """Where `sign*level` is negative. Shape: (y, x)."""
    values = np.empty((STEPS + 1, STEPS + 1))
    for row in range(0, STEPS + 1, ROWS_AT_ONCE):
        grid = np.meshgrid(axes[0], axes[1, row : row + ROWS_AT_ONCE], copy=False)
        values[row : row + ROWS_AT_ONCE] = sign * level(np.moveaxis(np.stack(grid), 0, -1))
    mask = values < 0
    # Rounding must not decide what happens where the curve touches a wall, or runs along it.
    for own, truth in ((values, mask), (values.T, mask.T)):
        for wall, beside in ((0, 1), (-1, -2)):
            touches = abs(own[wall]) < TOUCH * STEPS * abs(own[beside] - own[wall])
            truth[wall, touches] = truth[beside, touches] & (touches.mean() > ALONG)
    return mask


# A chain has a row for each point of each ring, in order: x, y, the number of the ring, whether
# a piece starts there, and whether the way to the next point is along a wall.


def _next(ring: Array | Indices) -> Indices:
    following = np.arange(1, len(ring) + 1)
    last = np.append(np.diff(ring) > 0, True)
    following[last] = np.searchsorted(ring, ring[last])
    return following


def _thin(chain: Array, close: float) -> Array:
    """Without points that nearly repeat a neighbour. Corners prevail."""
    following, breaks = _next(chain[:, 2]), chain[:, 3] > 0
    near = np.linalg.norm(chain[following, :2] - chain[:, :2], axis=1) < close
    drop = near & (breaks[following] | ~breaks)
    drop[following[near & breaks & ~breaks[following]]] = True
    return chain[~drop]


def _with_corners(chain: Array, level: Level, switch: Level) -> Array:
    following, signs = _next(chain[:, 2]), switch(chain[:, :2]) > 0
    rows = np.flatnonzero((signs != signs[following]) & (chain[:, 4] == 0))
    a, b, order = chain[rows, :2], chain[following[rows], :2], signs[rows, None]
    start = roots(switch, np.where(order, b, a), np.where(order, a, b))
    new = chain[rows]
    new[:, :2], new[:, 3] = project([level, switch], np.tile([0, 1], (len(rows), 1)), start), 1
    found = np.linalg.norm(new[:, :2] - start, axis=1) < REACH / STEPS
    return np.insert(chain, rows[found] + 1, new[found], axis=0)


def _refine(chain: Array, level: Level) -> Array:
    """With more points where a feature is hardly larger than a step."""
    for _ in range(REFINEMENTS):
        a, b = chain[:, :2], chain[_next(chain[:, 2]), :2]
        sag = abs(gaps(level, (a + b) / 2)[0]) / np.linalg.norm(a - b, axis=1)
        rows = np.flatnonzero((sag > TURN / 8) & (chain[:, 4] == 0))
        if not len(rows):
            break
        new = chain[rows]
        new[:, :2], new[:, 3] = project([level], 0 * rows[:, None], (a + b)[rows] / 2), 0
        chain = np.insert(chain, rows + 1, new, axis=0)
    return chain


def _pieces(ring: Array) -> list[Array]:
    """The points of each spline. If there is no corner, the only spline ends where it starts."""
    if len(ring) < 3:
        return []
    starts = np.flatnonzero(ring[:, 3]) if ring[:, 3].any() else np.zeros(1, int)
    points = np.concatenate([ring[:, :2]] * 2)
    ends = np.append(starts[1:], starts[0] + len(ring))
    pieces = [_sparse(points[a : b + 1]) for a, b in zip(starts, ends, strict=True)]
    if ring[:, 3].sum() == 1:
        half = len(pieces[0]) // 2
        return [pieces[0][: half + 1], pieces[0][half:]]
    return pieces


def _sparse(points: Array) -> Array:
    steps = np.diff(points @ [1, 1j])
    turns = abs(np.angle(steps[1:] / steps[:-1]))
    if turns.sum() < 1e-7:
        return points[[0, -1]]
    cost = np.cumsum([0, *(abs(steps) / LENGTH + np.convolve(turns, [0.5, 0.5]) / TURN)])
    wanted = np.linspace(0, cost[-1], int(cost[-1]) + 5)
    return points[np.unique(np.interp(wanted, cost, np.arange(len(points))).round().astype(int))]
