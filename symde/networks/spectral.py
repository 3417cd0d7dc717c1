"""Functions of a box: whole waves along its periodic axes, and polynomials between its walls."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import pi, prod

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import legendre_rows
from symde.networks.probing import Request

# Numbers in one product with the weights. More fall out of the cache.
MOST_NUMBERS = 2_000_000
# The features that one panel of a quadrature takes.
PANEL = 12


@dataclass(frozen=True)
class SpectralBasis:
    """The weights have the walled axes first. Along waves they are as from `rfftn`, in pairs."""

    bounds: tuple[tuple[float, float], ...]
    periodic: tuple[bool, ...]

    @property
    def axes(self) -> list[int]:
        """In the order of the weights."""
        return sorted(range(len(self.bounds)), key=self.periodic.__getitem__)

    def edges(self, weights: Tensor, axis: int) -> Array:
        count = weights.shape[2 + self.axes.index(axis)] * (1 + (axis == self.axes[-1]))
        shares = np.linspace(0, 1, count // PANEL + 2)
        shares = shares if self.periodic[axis] else np.sin(pi / 2 * shares) ** 2
        return np.interp(shares, [0, 1], self.bounds[axis])

    def read(self, weights: Tensor, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        if any(self.periodic):
            weights = torch.view_as_complex(weights.contiguous())
        lines = [points[:, axis].detach().unique(return_inverse=True) for axis in self.axes]
        is_grid = prod(len(own) for own, _ in lines) <= 4 * len(points) and not points.requires_grad
        found = []
        for field, orders in requests:
            own = weights[:, field]
            if is_grid:
                for axis, (line, _) in zip(self.axes, lines, strict=True):
                    rows = self._features(axis, line, own.shape[1], orders[axis]).to(own.dtype)
                    own = torch.tensordot(own, rows, ([1], [1]))
                found.append(own[:, *(where for _, where in lines)].real.T)
            else:
                runs = points.split(max(MOST_NUMBERS // own[..., 0].numel(), 16))
                found.append(torch.cat([self._scattered(own, run, orders) for run in runs]))
        return found

    def _scattered(self, weights: Tensor, points: Tensor, orders: Sequence[int]) -> Tensor:
        *others, last = (
            self._features(axis, points[:, axis], count, orders[axis]).to(weights.dtype)
            for axis, count in zip(self.axes, weights.shape[1:], strict=True)
        )
        values = last @ weights.flatten(0, -2).T
        for rows in reversed(others):
            values = (values.view(len(points), -1, rows.shape[1]) @ rows[:, :, None])[..., 0]
        return values.real

    def _features(self, axis: int, x: Tensor, count: int, order: int) -> Tensor:
        """Shape: (point, feature)."""
        low, high = self.bounds[axis]
        shares = (x - low) / (high - low)
        if not self.periodic[axis]:
            return legendre_rows(shares, count, order) / (high - low) ** order
        waves = torch.arange(count, dtype=x.dtype, device=x.device)
        if axis == self.axes[-1]:
            factors = 1.0 + (waves > 0)
        else:
            waves, factors = waves - count * (waves >= count / 2), torch.ones_like(waves)
        angles = torch.outer(shares, 2 * pi * waves)
        factors = factors * (2 * pi / (high - low) * waves) ** order * 1j**order
        return torch.complex(angles.cos(), angles.sin()) * factors
