"""What one solve has found so far, for the delays of its ODEs."""

import numpy as np
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import legendre_table
from symde.training.stepping.radau import Radau

# A slab's polynomials are read up to so many of its lengths beyond it.
BEYOND = 1.0


class Past:
    """The last slab is the one that is being solved, since a delay may be shorter than that."""

    def __init__(self, start: float, state: Tensor) -> None:
        self.starts, self.lengths = np.full(64, start), np.ones(64)
        self.series = [state.numpy(force=True).reshape(1, -1).copy()]

    def propose(self, rule: Radau, time: float, length: float, jets: Array) -> None:
        """From the values at the start and at the nodes. Shape: (node, entry)."""
        last = len(self.series) - 1
        self.starts[last], self.lengths[last] = time, length
        self.series[last] = rule.series.numpy(force=True) @ jets

    def keep(self, end: float, state: Tensor) -> None:
        """The proposed slab holds up to there."""
        if len(self.series) == len(self.starts):
            self.starts, self.lengths = (np.tile(own, 2) for own in (self.starts, self.lengths))
        self.starts[len(self.series)], self.lengths[len(self.series)] = end, 1.0
        self.series.append(state.numpy(force=True).reshape(1, -1).copy())

    def read(self, entry: int, times: Array) -> tuple[Array, Array]:
        """The values and their slopes."""
        slabs = np.searchsorted(self.starts[1 : len(self.series)], times, side="right")
        lengths = self.lengths[slabs]
        shares = ((times - self.starts[slabs]) / lengths).clip(-BEYOND, 1 + BEYOND)
        columns = [self.series[own][:, entry] for own in slabs.tolist()]
        weights = np.zeros((len(times), count := max(map(len, columns), default=2)))
        for row, own in zip(weights, columns, strict=True):
            row[: len(own)] = own
        values, slopes = ((legendre_table(shares, count, k) * weights).sum(1) for k in (0, 1))
        return values, slopes / lengths
