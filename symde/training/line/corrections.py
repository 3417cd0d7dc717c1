"""Newton's correction of a slab's stages, with each stage's own slopes."""

from collections.abc import Callable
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
# A pull on a node that would add less than this part to a field is taken for rounding.
FAINT = 1e-12
# A front advances by about one patch in each step, and the end of a contact by one node.
MOST_STEPS = 80


class Iterate(NamedTuple):
    """The `jets` (order, stage, field, node) at some times, and the equations there."""

    times: Array
    jets: Array
    haste: float
    found: Linearised


def correction(
    equations: Equations, band: Band, rates: Array, start: Iterate, spend: Callable[[], None]
) -> Array:
    """Where all is dry, the slopes know of no diffusion, and would pile up what flows in. So bold
    steps, and those that free or catch nodes, are taken here, until the march can judge the rest
    by size. It counts the work of one step, and `spend` that of each other.
    """
    is_free, masses = ~band.given, equations.mesh.masses
    powers = np.array([np.linalg.matrix_power(rates, k) for k in range(len(start.jets))])

    def moved(now: Iterate, step: Array) -> Iterate:
        jets = now.jets - np.tensordot(powers, step, 1)
        return now._replace(jets=jets, found=equations.linearised(now.times, jets, now.haste))

    def misfit(now: Iterate) -> float:
        total = (np.abs(now.found.residual) * is_free * masses).sum()
        return float(total) if np.isfinite(total) else np.inf

    now, has_obstacle = start, equations.line.has_obstacle
    for _ in range(MOST_STEPS):
        values, step = now.jets[0], band.factorised(now.found, rates)(now.found.residual)
        low, high = values.min(axis=(0, 2))[:, None], values.max(axis=(0, 2))[:, None]
        margin = BOLD * np.maximum(high - low, FLAT * np.maximum(high, -low))
        if (np.abs(step) > margin).any():
            tame = values - (values - step).clip(low - margin, high + margin)
            tame = np.where(margin > 0, tame, step)
            now = min((moved(now, own) for own in (tame, step)), key=misfit)
        elif has_obstacle and _has_turned(now, after := moved(now, step), rates, masses):
            now = after
        else:
            return start.jets[0] - values + step
        spend()
    return step * np.nan


def _rate_factors(now: Iterate) -> Array:
    """Of each field's rate in its own row, or one if it has none. Shape: (stage, field, node)."""
    ones, points = np.ones_like(now.jets[0, :, 0]), now.found.points
    return np.stack([points.get((f, f, 1), ones) for f in range(now.jets.shape[2])], axis=1)


def _in_contact(now: Iterate) -> np.ndarray:
    return _rate_factors(now) == 0


def _has_turned(before: Iterate, after: Iterate, rates: Array, masses: Array) -> bool:
    """Whether a step leaves nodes that pull away from their obstacle, or have sunk into it. They
    turn one by one, so on narrow patches each step is tiny, however far the solution still is.
    """
    was_held, is_held = _in_contact(before), _in_contact(after)
    factors = np.where(is_held, after.haste, _rate_factors(after) * np.abs(rates).max())
    lifts = (np.abs(after.found.residual / factors) * (was_held != is_held) @ masses).max(axis=0)
    return bool((lifts > FAINT * (np.abs(after.jets[0]) @ masses).max(axis=0)).any())
