"""Networks at the Chebyshev points of some parameters, and the polynomial through them."""

from collections.abc import Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor, nn

from symde.networks.probing import Request, derivatives


def chebyshev_points(count: int) -> np.ndarray:
    """In [-1, 1], with the ends. Those of one count are among those of twice that, less one."""
    return np.sin(np.pi * (np.arange(count) / (count - 1) - 0.5))


def chebyshev_series(count: int) -> np.ndarray:
    """From the values at those points to Chebyshev weights. Shape: (degree, point)."""
    return np.linalg.inv(np.polynomial.chebyshev.chebvander(chebyshev_points(count), count - 1))


class SweptNetwork(nn.Module):
    """The `members` stand on a grid of `counts` points over the `bounds` of the swept `axes`."""

    def __init__(
        self,
        members: Sequence[nn.Module],
        axes: Sequence[int],
        counts: Sequence[int],
        bounds: Sequence[tuple[float, float]],
    ) -> None:
        super().__init__()
        assert len(members) == prod(counts)
        self.members = nn.ModuleList(members)
        self.axes, self.counts, self.bounds = list(axes), list(counts), list(bounds)
        self.spatial = [axis for axis in range(len(bounds)) if axis not in axes]

    def forward(self, points: Tensor) -> Tensor:
        shares = self._shares(points, [0] * len(self.bounds)).T[..., None]
        values = torch.stack([member(points[:, self.spatial]) for member in self.members])
        return (shares * values).sum(0)

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        own = [(field, tuple(orders[axis] for axis in self.spatial)) for field, orders in requests]
        found = [derivatives(member, points[:, self.spatial], own) for member in self.members]
        return [
            (self._shares(points, orders).T * torch.stack(values)).sum(0)
            for (_, orders), values in zip(requests, zip(*found, strict=True), strict=True)
        ]

    def _shares(self, points: Tensor, orders: Sequence[int]) -> Tensor:
        """A derivative of each member's Lagrange polynomial. Shape: (point, member)."""
        shares = torch.ones_like(points[:, :1])
        for axis, count in zip(self.axes, self.counts, strict=True):
            low, high = self.bounds[axis]
            scale = 2 / (high - low)
            series = np.polynomial.chebyshev.chebder(chebyshev_series(count), orders[axis], scale)
            x = (2 * points[:, axis] - low - high) / (high - low)
            rows = [torch.ones_like(x), x]
            while len(rows) < len(series):
                rows.append(2 * x * rows[-1] - rows[-2])
            own = torch.stack(rows[: len(series)], dim=1) @ points.new_tensor(series)
            shares = (shares[:, :, None] * own[:, None]).flatten(1)
        return shares
