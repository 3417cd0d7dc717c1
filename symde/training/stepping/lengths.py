"""The length of the next slab."""

from math import prod

import numpy as np

from symde.networks.features import Array
from symde.training.stepping.stages import SLOW, Stepper

# The part of the tolerance that a slab aims at. Higher, and more are rejected.
AIM = 0.4
# The most by which a slab is longer than the last, and the first than the one that probed it.
MOST_STRETCH, MOST_LEAP = 8.0, 100.0
# New factors are made once the old length has wasted this part of their work.
WASTE = 0.3


class Lengths:
    def __init__(self) -> None:
        self.length, self._stretch = 0.0, 1.0
        self._wasted, self._last_cost = 0.0, np.inf
        # After a rejection, so many slabs grow only as their last weights allow.
        self._wary = 0

    def failed(self, length: float, is_first: bool) -> None:
        self.length, self._wary = length / (8 if is_first else 2), 4

    def judged(
        self, length: float, excess: float, sizes: Array, tolerance: float, is_first: bool
    ) -> bool:
        """Whether to keep a slab, by its relative sizes (polynomial, field)."""
        stretch = (AIM / max(excess, 1e-30)) ** (1 / len(sizes))
        if excess < 0.1 * AIM and not self._wary:
            stretch = max(stretch, _foreseen(sizes.max(axis=1), tolerance))
        self.length, self._stretch = length, min(stretch, MOST_STRETCH)
        if excess > 1:
            # A slab at a singular start looks alike at any length, and only counts for less.
            self.length *= max(min(stretch**2, 0.5), 0.02) if is_first else min(stretch, 0.8)
            self._wary = 4
        elif is_first and not self._wary and stretch > 3:
            self.length, self._wary = length * min(stretch, MOST_LEAP), 1
        return self.length == length

    def plan(self, stepper: Stepper, corrections: int, left: float) -> None:
        """After a slab that was kept, with so much time left to the next stop."""
        stretch, cost = self._stretch, corrections / self.length
        if stepper.rate > SLOW / 2 and corrections > 3:
            # Slow corrections may be due to the length, or to stiff terms at any length.
            is_better = cost < 1.05 * self._last_cost or stepper.rate < SLOW
            stretch = min(stretch, max(SLOW / stepper.rate, 1.2) if is_better else 0.85)
        stretch = min(stretch, 1.5) if self._wary > 2 else stretch
        self._wary, self._last_cost = max(self._wary - 1, 0), cost
        slab, factors = corrections * stepper.correction_work, stepper.factorisation_work
        saving = slab * (1 - 1 / stretch)
        self._wasted = self._wasted + saving if stretch > 1 else 0.0
        if stretch < 1:
            is_worth = factors < 0.5 * slab
        else:
            is_due = self._wasted * stretch**0.5 > WASTE * factors or stretch == MOST_STRETCH
            is_worth = is_due and saving * left / self.length > factors
        if is_worth:
            self.length, self._wasted = self.length * stretch, 0.0


def _foreseen(sizes: Array, tolerance: float) -> float:
    """The stretch that the first polynomials allow. The last may be the errors of the space."""

    def factorial(degree: int) -> float:
        return prod(range(1, 2 * degree, 2)) * (2 * degree + 1) ** 0.5

    shown = [k for k in range(1, len(sizes) - 1) if sizes[k] > 30 * sizes[-2:].max()]
    speeds = [(sizes[k] * factorial(k)) ** (1 / k) for k in shown]
    allowed = (AIM * tolerance * factorial(len(sizes))) ** (1 / len(sizes))
    return 0.7 * allowed / max(speeds, default=1e-30)
