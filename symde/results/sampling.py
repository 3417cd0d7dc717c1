"""Points and weights for the L2 norm over a box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Gauss points per axis, by the number of variables. Beyond, the points are random.
GAUSS_POINTS = {1: 600, 2: 48, 3: 14}
RANDOM_POINTS = 4000


@dataclass(frozen=True)
class Sample:
    """Points (point, variable), and weights (point,) that add up to one."""

    points: NDArray
    weights: NDArray

    @classmethod
    def of(cls, bounds: Sequence[tuple[float, float]]) -> "Sample":
        from scipy.special import roots_legendre

        low, high = np.array(bounds).T
        if len(bounds) in GAUSS_POINTS:
            nodes, masses = roots_legendre(GAUSS_POINTS[len(bounds)])
            unit = grid([(nodes + 1) / 2] * len(bounds))
            weights = grid([masses / 2] * len(bounds)).prod(axis=1)
        else:
            unit = np.random.default_rng(0).random((RANDOM_POINTS, len(bounds)))
            weights = np.full(RANDOM_POINTS, 1 / RANDOM_POINTS)
        return cls(low + (high - low) * unit, weights)

    def relative_error(self, found: NDArray, right: NDArray) -> float:
        """Absolute where the right values are all zero; infinite where they are not numbers."""
        if not np.isfinite(right).all():
            return math.inf
        size = np.abs(right).max() or 1.0
        miss, norm = (
            math.sqrt(self.weights @ np.abs(part / size) ** 2) for part in (found - right, right)
        )
        return miss / (norm or 1.0)


def grid(axes: Sequence[NDArray]) -> NDArray:
    """All combinations, as (point, axis); the last axis varies fastest."""
    return np.stack([part.ravel() for part in np.meshgrid(*axes, indexing="ij")], axis=1)
