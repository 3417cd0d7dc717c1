"""ETDRK4, the fourth-order exponential stepper for a series whose linear part is stiff."""

import numpy as np

from benchmarks.arrays import Array
from benchmarks.equations import SNAPSHOTS
from benchmarks.spectral import Series

CONTOUR_POINTS = 16


def march(series: Series, end: float, steps: int) -> Array:
    """Take `steps` steps, a multiple of the snapshots. Shape: (snapshot, coefficient)."""
    h = end / steps
    half, whole = np.exp(h * series.linear / 2), np.exp(h * series.linear)
    stage, first, middle, last = h * _weights(h * series.linear)
    u, snapshots = series.start, []
    for _ in range(SNAPSHOTS):
        for _ in range(steps // SNAPSHOTS):
            drift, at_u = half * u, series.rest(u)
            a = drift + stage * at_u
            at_a = series.rest(a)
            at_b = series.rest(drift + stage * at_a)
            at_c = series.rest(half * a + stage * (2 * at_b - at_u))
            u = whole * u + first * at_u + middle * (at_a + at_b) + last * at_c
        snapshots.append(u)
    return np.array(snapshots)


def _weights(rates: Array) -> Array:
    """The formulas cancel near zero, so each is taken as its mean over a circle."""
    z = rates + np.exp(2j * np.pi * (np.arange(CONTOUR_POINTS)[:, None] + 0.5) / CONTOUR_POINTS)
    grown, cube = np.exp(z), z * z * z
    formulas = (
        (np.exp(z / 2) - 1) / z,
        (grown * (4 - 3 * z + z * z) - 4 - z) / cube,
        2 * (grown * (z - 2) + 2 + z) / cube,
        (grown * (4 - z) - 4 - 3 * z - z * z) / cube,
    )
    weights = np.mean(formulas, axis=1)
    return weights if np.iscomplexobj(rates) else weights.real
