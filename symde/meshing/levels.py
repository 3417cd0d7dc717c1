"""Functions whose zero sets are sides, and the projection of points onto them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symde.meshing.coarse import MeshingError
from symde.meshing.simplex import Array, Indices

# The step of a difference: below it rounding spoils slopes, above it small features do.
STEP = 1e-7
NEWTON_STEPS = 12
# After a Newton step this short, what is left is rounding.
SETTLED = 1e-11
# Keeps a step finite where two levels touch; more would slow it where they cross at a small angle.
DAMPING = 1e-12
# Before a last secant step, which doubles the digits.
BISECTIONS = 18
# This part of the roots may be spoilt by rounding before a level is taken to jump.
JUMPS = 0.05
TINY = 1e-150


@dataclass(frozen=True, eq=False)
class Quadric:
    """`d @ matrix @ d + slope @ d + constant`, where `d` is measured from `origin`."""

    origin: Array
    matrix: Array
    slope: Array
    constant: float
    switches = ()

    @cached_property
    def flat(self) -> bool:
        return not self.matrix.any()

    def __call__(self, points: Array) -> Array:
        return self.jet(points)[0]

    def jet(self, points: Array) -> tuple[Array, Array]:
        offset = points - self.origin
        bent = offset @ self.matrix
        value = np.einsum("...i,...i->...", bent + self.slope, offset) + self.constant
        return value, 2 * bent + self.slope


@dataclass(frozen=True, eq=False)
class Implicit:
    """Any function of points, of shape (point, axis). It is smooth where no switch is zero."""

    function: Callable[[Array], Array]
    switches: tuple["Level", ...] = ()
    flat = False

    def __call__(self, points: Array) -> Array:
        return self.function(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])

    def jet(self, points: Array) -> tuple[Array, Array]:
        count = points.shape[-1]
        steps = STEP * np.concatenate([np.zeros((1, count)), np.eye(count), -np.eye(count)])
        found = self(points[..., None, :] + steps)
        value = found[..., :1]
        rises = np.stack([found[..., 1 : count + 1] - value, value - found[..., count + 1 :]])
        # At the end of a function's domain, only one side has a value.
        known = np.isfinite(rises)
        slope = np.where(known, rises, 0).sum(axis=0) / known.sum(axis=0).clip(1) / STEP
        return value[..., 0], slope


Level = Quadric | Implicit


def plane(point: Array, normal: Array) -> Quadric:
    return Quadric(point, np.zeros((len(point), len(point))), normal, 0.0)


def walls(box: Array) -> list[Quadric]:
    """The sides of a box of shape (axis, end), negative within it."""
    axes = np.eye(len(box))
    return [plane(box[:, end], (2 * end - 1) * axis) for axis in axes for end in (0, 1)]


def gaps(level: Level, points: Array) -> tuple[Array, Array]:
    """The signed distance from the zero set, to first order, and the unit normal."""
    value, slope = level.jet(points)
    length = np.sqrt(np.einsum("...i,...i->...", slope, slope)).clip(TINY)
    return np.where(np.isfinite(value), value, np.inf) / length, slope / length[..., None]


def gaps_from(levels: Sequence[Level], which: Indices, points: Array) -> tuple[Array, Array]:
    """As `gaps`, with a level for each row of points. Where `which` is -1, both are zero."""
    distance, normal = np.zeros(points.shape[:-1]), np.zeros(points.shape)
    order = np.argsort(which, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(which[order])) + 1):
        if len(rows) and which[rows[0]] >= 0:
            distance[rows], normal[rows] = gaps(levels[which[rows[0]]], points[rows])
    return distance, normal


def project(levels: Sequence[Level], which: Indices, points: Array) -> Array:
    """Move each row of points onto all the levels in its row of `which`, which -1 pads."""
    points, rows = points.copy(), np.flatnonzero((which >= 0).any(axis=1))
    for _ in range(NEWTON_STEPS):
        if not len(rows):
            break
        found = [gaps_from(levels, own, points[rows]) for own in which[rows].T]
        distance, normal = (np.stack(own, axis=points.ndim - 1) for own in zip(*found, strict=True))
        distance = np.where(abs(distance) < 1, distance, 0)[..., None]
        if len(found) > 1:
            gram = normal @ normal.swapaxes(-1, -2) + DAMPING * np.eye(len(found))
            distance = np.linalg.solve(gram, distance)
        step = (distance * normal).sum(axis=-2)
        points[rows] -= step
        rows = rows[abs(step).reshape(len(rows), -1).max(axis=1) > SETTLED]
    return points


def roots(level: Level, below: Array, above: Array) -> Array:
    """A zero on each segment from a point where the level is negative to one where it is not."""
    rise = abs(level(above) - level(below))
    for _ in range(BISECTIONS):
        middle = (below + above) / 2
        negative = (level(middle) < 0)[:, None]
        below, above = np.where(negative, middle, below), np.where(negative, above, middle)
    low, high = level(below), level(above)
    # Across a zero the rise shrinks with the segment, and across a jump it does not.
    if np.count_nonzero(~(abs(high - low) <= rise / 2)) > JUMPS * len(low):
        raise MeshingError("An inequality ends where it jumps or has no value, not at an equality.")
    return below + np.nan_to_num(low / (low - high)).clip(0, 1)[:, None] * (above - below)
