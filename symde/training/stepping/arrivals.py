"""The guards that reach zero at a singularity, where no slab can cross them."""

import numpy as np

from symde.networks.features import Array

# A guard is read at these parts of the time so far before the end. Nearer, its own error tells.
BEFORE = np.array([1e-4, 1e-5, 1e-6, 1e-7])
# It falls like a power of the time left if its exponents exceed the first, and agree to the second.
SLOWEST, STEADY = 0.05, 0.1


class Arrivals:
    def __init__(self, start: float) -> None:
        self.start, self.times, self.values = start, list[float](), list[Array]()

    def note(self, time: float, values: Array) -> None:
        self.times.append(time)
        self.values.append(values)

    def at(self, end: float) -> list[int]:
        """Those that vanish where the slabs have shrunk to nothing."""
        left = np.abs((end - np.array(self.times)) / np.float64(end - self.start))
        rows = [np.abs(np.log(left / own)).argmin() for own in BEFORE if len(left)]
        if len({*rows}) < len(BEFORE) or not left[rows[-1]] < 10 * BEFORE[-1]:
            return []
        values = np.array([self.values[own] for own in rows])
        powers = np.log(values[1:] / values[:-1]) / np.diff(np.log(left[rows]))[:, None]
        is_steady = np.ptp(powers, axis=0) < STEADY * powers[-1]
        return [*np.flatnonzero(is_steady & (powers[-1] > SLOWEST)).tolist()]
