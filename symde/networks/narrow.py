"""A fitted network in which some fields are polynomials of fewer variables.

Those are read at any value of the other variables, also where the region has no such point.
"""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from symde.networks.fitted import FittedNetwork
from symde.networks.probing import Request, autograd_derivatives

# The highest total degree of such a polynomial.
HIGHEST = 24


def chebyshev_products(points: Tensor, degree: int) -> Tensor:
    """Those up to a total degree, for points (point, axis) in [-1, 1]. Shape: (point, product)."""
    tables = [torch.ones_like(points), points]
    while len(tables) <= degree:
        tables.append(2 * points * tables[-1] - tables[-2])
    table, count = torch.stack(tables, dim=2), points.shape[1]
    orders = [own for own in product(range(degree + 1), repeat=count) if sum(own) <= degree]
    columns = [table[:, axis, list(own)] for axis, own in enumerate(zip(*orders, strict=True))]
    return torch.stack(columns).prod(0)


class NarrowNetwork(FittedNetwork):
    """`axes` gives the variables of those fields, and `nodes` (patch, node, axis) the places."""

    def __init__(
        self, plain: FittedNetwork, axes: Mapping[int, Sequence[int]], nodes: np.ndarray
    ) -> None:
        super().__init__(plain.mesh, plain.weights.detach(), plain.present, plain.slips)
        self.axes, points = axes, torch.from_numpy(nodes).flatten(0, 1)
        self.ends = torch.stack(points.aminmax(dim=0))
        self.series = {
            field: np.linalg.lstsq(
                self._products(points, field).numpy(),
                self.weights[:, field].numpy(force=True).ravel(),
                rcond=None,
            )[0]
            for field in axes
        }

    def _products(self, points: Tensor, field: int) -> Tensor:
        low, high = self.ends.to(points)
        scaled = (2 * points - low - high) / (high - low)
        return chebyshev_products(scaled[:, [*self.axes[field]]], HIGHEST)

    def _polynomials(self, points: Tensor) -> Tensor:
        """Shape: (point, field), with zeros for the other fields."""
        values = points.new_zeros(len(points), self.weights.shape[1])
        for field, series in self.series.items():
            values[:, field] = self._products(points, field) @ points.new_tensor(series)
        return values

    def forward(self, points: Tensor) -> Tensor:
        values, fields = super().forward(points).clone(), [*self.axes]
        values[:, fields] = self._polynomials(points)[:, fields].to(values)
        return values

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        narrow = [own for own in requests if own[0] in self.axes]
        wide = [own for own in requests if own[0] not in self.axes]
        first = iter(autograd_derivatives(self._polynomials, points, narrow) if narrow else ())
        second = iter(super().derivatives(points, wide) if wide else ())
        return [next(first if field in self.axes else second) for field, _ in requests]
