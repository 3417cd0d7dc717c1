"""The gist of linearised equations: a usual factor for each derivative in each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symde.networks.features import Array

# Ripples are tried at these many waves in a range. Growth that is ill posed rises with them.
RIPPLES = (1e5, 1e6)


class Entry(NamedTuple):
    """In the equation of one field, a derivative of another: in time, and along each space axis."""

    row: int
    field: int
    rate: int
    orders: tuple[int, ...]


@dataclass(frozen=True)
class Symbol:
    """Each entry's mean factor, and the mean of its size. `lengths` are those of the space axes."""

    factors: Mapping[Entry, tuple[float, float]]
    count: int
    lengths: Sequence[float]

    def usual(self, duration: float) -> Array:
        """The size of the terms in each equation for a unit of each field. Shape: (row, field)."""
        usual = np.zeros((self.count, self.count))
        for (row, field, rate, orders), (_, size) in self.factors.items():
            usual[row, field] += size / duration**rate / np.prod(np.power(self.lengths, orders))
        return usual

    def unstable_axis(self, duration: float) -> int | None:
        """One along which ever finer ripples grow ever faster. A negative duration runs back."""
        for axis in range(len(self.lengths)):
            slow, fast = (self._growth(axis, own, duration) for own in RIPPLES)
            if fast > 3 * slow > 0:
                return axis
        return None

    def _growth(self, axis: int, waves: float, duration: float) -> float:
        """The fastest real rate at which a ripple grows, in units of the duration."""
        rates, wave = np.geomspace(1e-3, 1e60, 190), 2j * np.pi * waves / self.lengths[axis]
        matrices = np.zeros((len(rates), self.count, self.count), dtype=complex)
        for (row, field, rate, orders), (factor, _) in self.factors.items():
            if orders[axis] == sum(orders):
                matrices[:, row, field] += factor * (rates / duration) ** rate * wave ** sum(orders)
        # Equal equations would hide each other's change of sign, so each is also tried alone.
        diagonal = np.einsum("rii->ri", matrices)
        alone = np.count_nonzero(matrices[0], axis=1) == (diagonal[0] != 0)
        signs = np.column_stack([np.linalg.slogdet(matrices)[0], diagonal[:, alone]])
        turns = signs * signs[-1].conj()
        return float(rates[(turns.real < -10 * np.abs(turns.imag)).any(axis=1)].max(initial=0))
