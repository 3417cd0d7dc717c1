"""Points and weights for the L2 norm over a box, or a part of one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Gauss points per axis, by the number of variables. Beyond, the points are random.
GAUSS_POINTS = {1: 600, 2: 48, 3: 14}
RANDOM_POINTS = 4000
# If fewer than these fall in the region, as in a ball of many variables, they walk in it instead.
FEWEST_POINTS = 1000
WALK_STEPS = 300
# The share of a walk's steps that should stay inside. With more, the steps are needlessly short.
ACCEPTED = 0.3
# The length that stands in for a half line, until the solution shows a better one.
HALF_LINE = 5.0

Bounds = Sequence[tuple[float, float]]
# Which of the points (point, axis) lie in a region.
Mask = Callable[[NDArray], NDArray]


@dataclass(frozen=True)
class Sample:
    """Points (point, variable), and weights (point,) that add up to one."""

    points: NDArray
    weights: NDArray

    @classmethod
    def of(cls, bounds: Bounds, inside: Mask, anchor: Sequence[float]) -> "Sample":
        """Of the part of the box that is `inside`, of which `anchor` is a point."""
        from scipy.special import roots_legendre

        if len(bounds) in GAUSS_POINTS:
            nodes, masses = roots_legendre(GAUSS_POINTS[len(bounds)])
            points = grid([low + (high - low) * (nodes + 1) / 2 for low, high in bounds])
            weights = grid([masses] * len(bounds)).prod(axis=1)
        else:
            points, weights = random_points(bounds, RANDOM_POINTS), np.ones(RANDOM_POINTS)
        keep = inside(points)
        if len(bounds) not in GAUSS_POINTS and keep.sum() < FEWEST_POINTS:
            starts = np.resize(np.vstack([points[keep], anchor]), points.shape)
            return cls(_walked(starts, bounds, inside), weights / len(weights))
        return cls(points[keep], weights[keep] / weights[keep].sum())

    def relative_error(self, found: NDArray, right: NDArray, power: int = 2) -> float:
        """Absolute where the right values are all zero; infinite where they are not numbers.

        An unknown is NaN off its part, and is measured on the part alone.
        """
        kept = ~np.isnan(found) | np.isnan(found).all()
        found, right, weights = found[kept], right[kept], self.weights[kept]
        if not np.isfinite(right).all():
            return math.inf
        size = np.abs(right).max() or 1.0
        miss, norm = (
            float(weights @ np.abs(part / size) ** power) ** (1 / power)
            for part in (found - right, right)
        )
        return miss / (norm or 1.0)


def finite(low: float, high: float) -> tuple[float, float]:
    """The range itself, or a finite part of it."""
    if math.isinf(low):
        low = (high if math.isfinite(high) else 0.0) - HALF_LINE
        return low, high if math.isfinite(high) else HALF_LINE
    return low, high if math.isfinite(high) else low + HALF_LINE


def random_points(bounds: Bounds, count: int) -> NDArray:
    """The same points (point, axis) at every call."""
    low, high = np.array(bounds).T
    return low + (high - low) * np.random.default_rng(0).random((count, len(bounds)))


def grid(axes: Sequence[NDArray]) -> NDArray:
    """All combinations, as (point, axis); the last axis varies fastest."""
    # np.meshgrid is limited to a few dozen axes.
    counts = [len(ticks) for ticks in axes]
    columns = (
        np.tile(np.repeat(ticks, math.prod(counts[axis + 1 :])), math.prod(counts[:axis]))
        for axis, ticks in enumerate(axes)
    )
    return np.stack(list(columns), axis=1)


def _walked(points: NDArray, bounds: Bounds, inside: Mask) -> NDArray:
    """Spread points (point, axis) evenly over the region, by Metropolis steps."""
    random, (low, high) = np.random.default_rng(0), np.array(bounds).T
    step = (high - low) / math.sqrt(len(bounds))
    for _ in range(WALK_STEPS):
        moved = points + step * (random.random(points.shape) - 0.5)
        stays = inside(moved) & ((low <= moved) & (moved <= high)).all(axis=1)
        points = np.where(stays[:, None], moved, points)
        step = step * math.exp(stays.mean() - ACCEPTED)
    return points
