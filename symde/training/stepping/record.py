"""The slabs that a march has kept, and how far its two solves were apart on them."""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import Basis, MarchedNetwork, Stretch
from symde.training.stepping.scales import NEGLIGIBLE

# Weights are kept in single precision if that costs less than this part of the tolerance.
STORED = 0.02
SINGLE = 6e-8
# No estimate is smaller: the two solves share some of their rounding.
FLOOR = 1e-13


@dataclass
class Record:
    """`rows` holds each slab's sizes, reach and errors, by field."""

    edges: list[float]
    stretches: list[Stretch] = field(default_factory=list)
    rows: list[Array] = field(default_factory=list)
    is_opening: list[bool] = field(default_factory=list)
    bytes: float = 0.0

    def keep(self, end: float, basis: Basis, weights: Tensor, sizes: Array, error: float) -> None:
        """`sizes` are those of the polynomials in time, against the fields' scales."""
        count = 1 + int(np.flatnonzero(sizes * SINGLE > STORED * error).max(initial=-1))
        head, tail = weights[:count].clone(), weights[count:].float()
        if not (tail.isfinite().all() and float(tail[:1].abs().sum()) > 1e-25):
            head, tail = weights.clone(), tail[:0].clone()
        self.edges.append(end)
        self.stretches.append(Stretch(basis, head, tail))
        self.bytes += head.nbytes + tail.nbytes

    def error(self, with_openings: bool) -> float:
        """The relative L2 error of the worst unknown."""
        shares = np.abs(np.diff(self.edges[: len(self.rows) + 1]))
        shares *= with_openings | ~np.array(self.is_opening)
        if not shares.any():
            return np.inf
        table = np.array(self.rows)
        top = table[shares > 0].max(axis=(0, 1)).clip(1e-300)
        sizes, reach, errors = np.sqrt(np.tensordot(shares, (table / top) ** 2, 1))
        is_zero = (sizes < NEGLIGIBLE * reach) & (errors > 0.1 * sizes) | (sizes < FLOOR * reach)
        return float(max((errors / np.where(is_zero, reach, sizes).clip(1e-300)).max(), FLOOR))

    def network(self, time: int) -> MarchedNetwork:
        return MarchedNetwork(
            time, np.array(self.edges[: len(self.rows) + 1]), self.stretches[: len(self.rows)]
        )
