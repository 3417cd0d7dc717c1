"""Points and weights for the L2 norm over a box, or a part of one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Gauss points per axis, by the number of variables. Beyond, the points are random.
GAUSS_POINTS = {1: 600, 2: 48, 3: 14}
RANDOM_POINTS = 4000
# The length that stands in for a half line, until the solution shows a better one.
HALF_LINE = 5.0

Bounds = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Sample:
    """Points (point, variable), and weights (point,) that add up to one."""

    points: NDArray
    weights: NDArray

    @classmethod
    def of(cls, bounds: Bounds, inside: Callable[[NDArray], NDArray]) -> "Sample":
        from scipy.special import roots_legendre

        if len(bounds) in GAUSS_POINTS:
            nodes, masses = roots_legendre(GAUSS_POINTS[len(bounds)])
            points = grid([low + (high - low) * (nodes + 1) / 2 for low, high in bounds])
            weights = grid([masses] * len(bounds)).prod(axis=1)
        else:
            points, weights = random_points(bounds, RANDOM_POINTS), np.ones(RANDOM_POINTS)
        keep = inside(points)
        return cls(points[keep], weights[keep] / weights[keep].sum())

    def relative_error(self, found: NDArray, right: NDArray) -> float:
        """Absolute where the right values are all zero; infinite where they are not numbers."""
        if not np.isfinite(right).all():
            return math.inf
        size = np.abs(right).max() or 1.0
        miss, norm = (
            math.sqrt(self.weights @ np.abs(part / size) ** 2) for part in (found - right, right)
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
    return np.stack([part.ravel() for part in np.meshgrid(*axes, indexing="ij")], axis=1)
