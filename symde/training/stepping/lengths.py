"""The length of the next slab."""

from collections.abc import Sequence
from math import prod

import numpy as np

from symde.networks.features import Array
from symde.training.stepping.stages import SLOW, Stepper

# The part of the tolerance that a slab aims at, and the multiple at which it is rejected.
AIM, REJECTED = 0.5, 2.5
MOST_STRETCH = 8.0
# New factors are made once the old length has wasted this part of their work.
WASTE = 0.5
# After a rejection, so many slabs grow only as their last weights allow.
WARY = 4


class Lengths:
    def __init__(self) -> None:
        self.length, self._stretch, self._wary = 0.0, 1.0, 0
        self._wasted, self._last_cost, self.longest = 0.0, np.inf, np.inf

    def failed(self, length: float, is_first: bool) -> None:
        self.length, self._wary = length / (8 if is_first else 2), WARY

    def rejected(self, length: float, excess: float, count: int, is_first: bool) -> None:
        """A slab at a singular start looks alike at any length, and only counts for less."""
        stretch = (AIM / excess) ** (1 / count)
        self.length = length * max(stretch**2 if is_first and stretch < 0.5 else stretch, 0.02)
        self._wary = WARY

    def kept(
        self, length: float, excess: float, sizes: Array, tolerance: float, is_opening: bool
    ) -> None:
        """`sizes` are those of its polynomials, against the scales."""
        stretch = (AIM / max(excess, 1e-30)) ** (1 / len(sizes))
        if excess < 0.1 * AIM and not self._wary:
            # The last ones may be the errors of the space, which no length changes.
            shown = [k for k in range(1, len(sizes) - 1) if sizes[k] > 30 * sizes[-2:].max()]
            stretch = max(stretch, min(foreseen(sizes, shown, len(sizes), tolerance), 3 * stretch))
        self.length, self._stretch = (
            length,
            min(max(stretch, is_opening and excess > REJECTED), MOST_STRETCH),
        )

    def plan(self, stepper: Stepper, rate: float, corrections: int, left: float) -> None:
        """After a slab that was kept, with the `rate` of its corrections, and time `left`."""
        stretch, cost = (
            min(self._stretch, max(self.longest / self.length, 1)),
            corrections / self.length,
        )
        if rate > SLOW / 2 and corrections > 3:
            # Slow corrections may be due to the length, or to stiff terms at any length.
            is_better = cost < 1.05 * self._last_cost or rate < SLOW
            stretch = min(stretch, max(SLOW / rate, 1.2) if is_better else 0.85)
        stretch = min(stretch, 1.5) if self._wary > WARY / 2 else stretch
        self._wary, self._last_cost = max(self._wary - 1, 0), cost
        slab, factors = corrections * stepper.correction_work, stepper.factorisation_work
        saving = slab * (1 - 1 / stretch)
        self._wasted = self._wasted + saving if stretch > 1 else 0.0
        if stretch < 1:
            is_worth = factors < slab
        else:
            is_due = self._wasted * stretch > WASTE * factors or stretch == MOST_STRETCH
            is_worth = is_due and saving * left / self.length > factors
        if is_worth:
            self.length, self._wasted = self.length * stretch, 0.0


def foreseen(sizes: Array, degrees: Sequence[int], count: int, tolerance: float) -> float:
    """The stretch for `count` polynomials, if those of some degrees belong to one wave."""

    def factorial(degree: int) -> float:
        return prod(range(1, 2 * degree, 2)) * (2 * degree + 1) ** 0.5

    speed = max([(sizes[k] * factorial(k)) ** (1 / k) for k in degrees], default=0.0)
    return 0.7 * (AIM * tolerance * factorial(count)) ** (1 / count) / max(speed, 1e-30)
