"""Newton's correction of a slab's stages, with each stage's own slopes."""

from typing import NamedTuple

import numpy as np

from symde.networks.features import Array
from symde.training.line.band import Band
from symde.training.line.equations import Equations, Linearised

# A step is bold if it moves a field by more than this part of its range, and may not widen that
# range by more than the same part, unless that is for the better.
BOLD = 0.1
# A range counts as at least this part of the field's height.
FLAT = 0.05
# A front advances by about one patch in each bold step.
MOST_STEPS = 80


class Iterate(NamedTuple):
    """The `jets` (order, stage, field, node) at some times, and the equations there."""

    times: Array
    jets: Array
    haste: float
    found: Linearised


def correction(equations: Equations, band: Band, rates: Array, start: Iterate) -> Array:
    """Where all is dry, the slopes know of no diffusion, and would pile up what flows in. So bold
    steps are taken here, until the rest is one that the march can judge by its size.
    """
    is_free, masses = ~band.given, equations.mesh.masses
    powers = np.array([np.linalg.matrix_power(rates, k) for k in range(len(start.jets))])

    def moved(now: Iterate, step: Array) -> Iterate:
        jets = now.jets - np.tensordot(powers, step, 1)
        return now._replace(jets=jets, found=equations.linearised(now.times, jets, now.haste))

    def misfit(now: Iterate) -> float:
        total = (np.abs(now.found.residual) * is_free * masses).sum()
        return float(total) if np.isfinite(total) else np.inf

    now = start
    for _ in range(MOST_STEPS):
        values, step = now.jets[0], band.factorised(now.found, rates)(now.found.residual)
        low, high = values.min(axis=(0, 2))[:, None], values.max(axis=(0, 2))[:, None]
        margin = BOLD * np.maximum(high - low, FLAT * np.maximum(high, -low))
        if not (np.abs(step) > margin).any():
            return start.jets[0] - values + step
        tame = values - (values - step).clip(low - margin, high + margin)
        tame = np.where(margin > 0, tame, step)
        now = min((moved(now, own) for own in (tame, step)), key=misfit)
    return step * np.nan
