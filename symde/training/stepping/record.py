"""The slabs that a march has kept, and how far its two solves were apart on them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import Basis, MarchedNetwork, Slab
from symde.training.stepping.scales import NEGLIGIBLE

# Weights are kept in single precision if that costs less than this part of the error.
STORED = 0.02
SINGLE = 6e-8
# No estimate is smaller: the two solves share some of their rounding.
FLOOR = 1e-13


@dataclass
class Record:
    """`rows` holds each slab's sizes, reach and errors, by field. A slab counts once it has an
    edge. `least` gives the sizes that errors are measured against.
    """

    edges: list[float]
    least: Callable[[Array], Array]
    slabs: list[Slab] = field(default_factory=list)
    rows: list[Array] = field(default_factory=list)
    is_opening: list[bool] = field(default_factory=list)
    bytes: float = 0.0

    def keep(
        self, end: float, basis: Basis, weights: Tensor, sizes: Array, row: Array, is_opening: bool
    ) -> None:
        """`sizes` are those of the polynomials in time, in units of the error that counts."""
        count = 1 + int(np.flatnonzero(sizes * SINGLE > STORED).max(initial=0))
        head, tail = weights[:count].clone(), weights[count:].float()
        if not (tail.isfinite().all() and float(tail[:1].abs().sum()) > 1e-25):
            head, tail = weights.clone(), tail[:0].clone()
        self.slabs.append(Slab(basis, head, tail))
        self.bytes += head.nbytes + tail.nbytes
        self.is_opening.append(is_opening)
        self.rows.append(row)
        self.edges.append(end)

    def error(self, with_openings: bool) -> float:
        """The relative L2 error of the worst unknown."""
        count = len(self.edges) - 1
        shares = np.abs(np.diff(self.edges)) * (with_openings | ~np.array(self.is_opening[:count]))
        if not shares.any():
            return np.inf
        table = np.array(self.rows[:count])
        top = table[shares > 0].max(axis=(0, 1)).clip(1e-300)
        sizes, reach, errors = np.sqrt(np.tensordot(shares, (table / top) ** 2, 1))
        sizes = self.least(sizes * top) / top
        is_zero = (sizes < NEGLIGIBLE * reach) & (errors > 0.1 * sizes) | (sizes < FLOOR * reach)
        return float(max((errors / np.where(is_zero, reach, sizes).clip(1e-300)).max(), FLOOR))

    def sizes(self) -> Array:
        shares = np.abs(np.diff(self.edges))
        return np.sqrt(shares @ np.array(self.rows[: len(shares)])[:, 0] ** 2 / shares.sum())

    def is_spoilt_early(self) -> bool:
        """Whether the error that the first opening left was never much exceeded."""
        table = np.array(self.rows)[~np.array(self.is_opening)]
        if not (self.is_opening[0] and len(table)):
            return False
        errors = (table[:, 2] / table[:, 1].max(axis=0).clip(1e-300)).max(axis=1)
        return bool(errors[0] > 0.1 * errors.max() and np.median(errors) > 0.1 * errors[0])

    def add_areas(self, areas: Array, duration: float) -> None:
        """Count errors that are large but brief, in the last slab, by their means over the time."""
        if self.rows and areas.any():
            length = abs(self.edges[-1] - self.edges[-2])
            self.rows[-1][2] = np.hypot(self.rows[-1][2], areas / (duration * length) ** 0.5)

    def network(self, time: int, fields: int) -> MarchedNetwork:
        """Of only so many `fields`, if the others are no unknowns."""
        slabs = self.slabs[: len(self.edges) - 1]
        if fields < slabs[0].head.shape[1]:
            slabs = [Slab(basis, head[:, :fields], tail[:, :fields]) for basis, head, tail in slabs]
        return MarchedNetwork(time, np.array(self.edges), slabs)
