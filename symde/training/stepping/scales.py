"""What each field's error is measured against while a march goes on."""

import re
from collections.abc import Sequence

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
# So many unknowns whose names differ only in their numbers are a family.
FAMILY = 10


class Scales:
    """`orders` are the fields' highest derivatives in time."""

    def __init__(self, names: Sequence[str], orders: Array) -> None:
        self.has_rate, count = orders > 0, len(orders)
        self.peaks, self.last, self.outlook = np.zeros((3, count))
        # The size of the terms in each equation, for a unit of a field: rows, fields and sizes.
        self._usual = np.arange(count), np.arange(count), np.ones(count)
        # The fields that start from other values than zero, and so are never mere errors.
        self.is_given = np.zeros(count, dtype=bool)
        self._symbol: object = None
        stems = [re.sub(r"\d+", "", name) for name in names]
        _, self._kinds, counts = np.unique(stems, return_inverse=True, return_counts=True)
        self._is_member = counts[self._kinds] >= FAMILY

    def begin(self, sizes: Array) -> None:
        self.last, self.is_given = sizes, (sizes > 0) & self.has_rate

    def learn(self, slopes: Slopes | None, duration: float) -> None:
        if slopes and slopes.symbol is not self._symbol:
            self._symbol, usual, count = (
                slopes.symbol,
                slopes.symbol.usual(duration),
                len(self.last),
            )
            kept = (usual.row < count) & (usual.col < count) & (usual.data > 0)
            keys, rows = np.unique(
                usual.row[kept].astype(int) * count + usual.col[kept], False, True
            )
            (rows, fields), factors = np.divmod(keys, count), np.bincount(rows, usual.data[kept])
            # Two fields that drive each other hold each other back as well, as in a quick turn.
            mirrors = np.searchsorted(keys, fields * count + rows) % max(len(keys), 1)
            own = np.bincount(rows, factors * (rows == fields), count)
            is_loop = (keys[mirrors] == fields * count + rows) & (own[fields] > 0)
            loops = np.sqrt(factors * factors[mirrors] * own[rows] / own[fields].clip(1e-300))
            held = np.bincount(rows, np.where(is_loop, loops, 0), count)
            self._usual = rows, fields, np.where(rows == fields, held[rows], factors)

    def heights(self, sizes: Array) -> Array:
        """The size of the terms in each equation."""
        rows, fields, factors = self._usual
        return np.bincount(rows, factors * sizes[fields], len(sizes)).astype(float)

    def reach(self, sizes: Array) -> Array:
        """The size that each field would have if the terms that settle it did not cancel."""
        (rows, fields, factors), reach = self._usual, sizes
        settles = (rows == fields) | ~self.has_rate[fields]
        for _ in range(2 * (len(sizes) > 1)):
            ratios, reach = self.heights(reach)[rows] / factors - reach[fields], sizes.copy()
            np.maximum.at(reach, fields, ratios * settles)
        return reach

    def least(self, sizes: Array) -> Array:
        """A member of a family, such as a mass far down a chain, may have hardly stirred."""
        if not self._is_member.any():
            return sizes
        largest = np.zeros(len(sizes))
        np.maximum.at(largest, self._kinds, sizes)
        return np.maximum(sizes, NEGLIGIBLE * largest[self._kinds] * self._is_member)

    def of(self, sizes: Array, tolerance: float) -> Array:
        """For a slab on which the fields have these sizes."""
        sizes = self.least(
            np.maximum(np.maximum(sizes, FADED * self.peaks), OUTLOOK * self.outlook)
        )
        reach = self.reach(sizes)
        is_zero = (sizes < min(10 * tolerance, NEGLIGIBLE) * reach) & ~self.is_given
        return np.where(is_zero, reach, sizes).clip(1e-300)

    def foresee(self, sizes: Array) -> None:
        """Take note of a slab that was too long. What has no rate may be wild on it."""
        self.outlook = np.maximum(self.outlook, sizes * (self.has_rate & (sizes > 2 * self.last)))

    def pass_by(self, sizes: Array) -> None:
        self.last = sizes
        # A pressure may be unbounded at the start.
        self.peaks = np.where(self.has_rate, np.maximum(self.peaks, sizes), sizes)
        self.outlook = self.outlook * (self.peaks < OUTLOOK * self.outlook)
