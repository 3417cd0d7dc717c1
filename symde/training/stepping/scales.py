"""What each field's error is measured against while a march goes on."""

import numpy as np

from symde.networks.features import Array
from symde.training.stepping.space import Slopes

# A field that fades is measured against at least this part of its peak.
FADED = 1e-2
# And one that grows against this part of the size that a longer slab gave it. Without that, no slab
# would be short enough for one that starts like a root or a high power.
OUTLOOK = 0.3
# A field under this part of its reach may be zero, and hold only the errors of the others.
NEGLIGIBLE = 1e-5


class Scales:
    """`orders` are the fields' highest derivatives in time."""

    def __init__(self, orders: Array) -> None:
        self.has_rate = orders > 0
        self.peaks, self.last, self.outlook = np.zeros((3, len(orders)))
        # The size of the terms in each equation, for a unit of each field.
        self.usual = np.eye(len(orders))
        self._symbol: object = None

    def learn(self, slopes: Slopes | None, duration: float) -> None:
        if slopes and slopes.symbol is not self._symbol:
            count = len(self.usual)
            self._symbol, self.usual = slopes.symbol, slopes.symbol.usual(duration)[:count, :count]

    def reach(self, sizes: Array) -> Array:
        """The size that each field would have if the terms that settle it did not cancel."""
        usual, reach = self.usual, sizes
        settles = np.where(self.has_rate, np.eye(len(sizes)), 1) * (usual > 0)
        for _ in range(min(len(sizes), 2)):
            others = (usual @ reach)[:, None] - usual * reach
            ratios = settles * others / np.where(usual > 0, usual, 1)
            reach = np.maximum(sizes, ratios.max(axis=0))
        return reach

    def of(self, sizes: Array, tolerance: float) -> Array:
        """For a slab on which the fields have these sizes."""
        sizes = np.max([sizes, FADED * self.peaks, OUTLOOK * self.outlook], axis=0)
        reach = self.reach(sizes)
        return np.where(sizes < min(10 * tolerance, NEGLIGIBLE) * reach, reach, sizes).clip(1e-300)

    def foresee(self, sizes: Array) -> None:
        """Take note of a slab that was too long. What has no rate may be wild on it."""
        self.outlook = np.maximum(self.outlook, sizes * (self.has_rate & (sizes > 2 * self.last)))

    def pass_by(self, sizes: Array) -> None:
        self.last = sizes
        # A pressure may be unbounded at the start.
        self.peaks = np.where(self.has_rate, np.maximum(self.peaks, sizes), sizes)
        self.outlook = self.outlook * (self.peaks < OUTLOOK * self.outlook)
