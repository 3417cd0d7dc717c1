"""The gist of linearised equations: a usual factor for each derivative in each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from symde.training.algebra.motions import exponents

# Ripples are tried at these many waves in a range. Growth that is ill posed rises with them.
RIPPLES = (1e5, 1e6)
# Growth is sought at these many half waves in a range.
WAVES = np.array([0, *np.geomspace(1, 300, 18)])
# A ripple has faded once its exponent is this.
FADED = 20.0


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

    def usual(self, duration: float) -> coo_array:
        """The size of the terms in each equation for a unit of each field. Shape: (row, field)."""
        usual = np.zeros((self.count, self.count))
        for (row, field, rate, orders), (_, size) in self.factors.items():
            usual[row, field] += size / duration**rate / np.prod(np.power(self.lengths, orders))
        return coo_array(usual)

    def swiftness(self, span: float) -> float:
        """The fastest rate of a turn or a growth, among all that diffusion leaves after a span.

        It is infinite for waves, and wherever ripples may not fade.
        """
        sizes = {entry: size for entry, (_, size) in self.factors.items() if size}
        masses = {entry: size for entry, size in sizes.items() if entry.rate}
        rows = {entry.field: entry.row for entry in masses}
        if len(rows) < len(masses) or any(own.rate > 1 or any(own.orders) for own in masses):
            return inf
        rates, still = [0.0], (0,) * len(self.lengths)
        for (row, field, _, _), mass in masses.items():
            terms = [(own, size / mass) for own, size in sizes.items() if own.row == row]
            own = [(sum(e.orders), size) for e, size in terms if e.field == field and not e.rate]
            top, factor = max(own, default=(0, 0.0))
            if top % 2 or any(
                sum(e.orders) > max(top - 1, 0) and e.field != field for e, _ in terms
            ):
                return inf
            waves = (FADED / span / factor) ** (1 / top) if top else 0.0
            rate = sum(size * waves**order for order, size in own if order < max(top, 1))
            for entry, size in terms:
                if entry.field in rows and entry.field != field:
                    back = Entry(rows[entry.field], field, 0, still)
                    rate += (
                        size * sizes.get(back, 0) / masses[back._replace(field=entry.field, rate=1)]
                    ) ** 0.5
            rates.append(rate)
        return max(rates)

    def rates(self, length: float) -> np.ndarray:
        """How some ripples, from the longest on, grow and turn in a slab of a length."""
        entries = np.array([(*own[:3], *own.orders) for own in self.factors]).T
        factors = np.array([own for own, _ in self.factors.values()])
        waves = 1j * np.pi * WAVES[:, None, None] / np.array(self.lengths)[:, None]
        terms = factors * (waves ** entries[3:]).prod(axis=1)
        matrices = np.zeros((entries[2].max() + 1, len(WAVES), self.count, self.count), complex)
        for entry, term in zip(self.factors, terms.T, strict=True):
            matrices[entry.rate, :, entry.row, entry.field] += term
        return exponents(matrices, length)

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
