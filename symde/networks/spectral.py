"""Functions of a box: whole waves along its periodic axes, and polynomials between its walls."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import pi, prod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from symde.networks.features import Array
from symde.networks.marched import legendre_rows, legendre_table
from symde.networks.probing import Request

# Numbers in one product with the weights. More fall out of the cache.
MOST_NUMBERS = 2_000_000
# The features that one panel of a quadrature takes.
PANEL = 12
# Many points are read from a grid that is so many times finer, through so many of its nodes.
FINER, NEAR = 3, 12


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
            elif self._is_quicker_near(own, points):
                found.append(self._interpolated(own, points, orders))
            else:
                runs = points.split(max(MOST_NUMBERS // own[..., 0].numel(), 16))
                found.append(torch.cat([self._scattered(own, run, orders) for run in runs]))
        return found

    def _is_quicker_near(self, weights: Tensor, points: Tensor) -> bool:
        """Whether a fine grid, and a polynomial near each point, cost less than all the modes."""
        modes, dimension = weights[0].numel(), len(self.axes)
        grid = FINER**dimension * modes * (sum(weights.shape[1:]) / 4 + 20)
        near = len(points) * 15 * NEAR**dimension
        return not points.requires_grad and grid + near < len(points) * modes

    def _interpolated(self, weights: Tensor, points: Tensor, orders: Sequence[int]) -> Tensor:
        """Between walls, the grid is even in the angle whose cosine is the coordinate."""
        places, counts = [], []
        for axis in self.axes:
            (low, high), is_wave = self.bounds[axis], self.periodic[axis]
            count = FINER * weights.shape[1] * (1 + (is_wave and axis == self.axes[-1]))
            grid = (
                torch.arange(1 - NEAR // 2, count + NEAR // 2 + 1, device=points.device).double()
                / count
            )
            shares = ((points[:, axis] - low) / (high - low)).clamp(0, 1)
            if not is_wave:
                grid, shares = (pi / 2 * grid).sin().square(), 2 / pi * shares.sqrt().asin()
            rows = self._features(axis, low + (high - low) * grid, weights.shape[1], orders[axis])
            weights = torch.tensordot(weights, rows.to(weights.dtype), ([1], [1]))
            places.append(shares * count)
            counts.append(len(grid))
        table, found = weights.real.flatten(1).T.contiguous(), []
        steps = torch.arange(NEAR, device=points.device)
        series = points.new_tensor(np.linalg.inv(legendre_table(np.linspace(0, 1, NEAR), NEAR)))
        for run in torch.stack(places, 1).split(MOST_NUMBERS // NEAR ** len(counts)):
            index, factors = run.new_zeros(len(run), 1, dtype=torch.long), run.new_ones(len(run), 1)
            for x, count in zip(run.unbind(1), counts, strict=True):
                own = legendre_rows((x.frac() + NEAR // 2 - 1) / (NEAR - 1), NEAR) @ series
                index = (index[:, :, None] * count + (x.long()[:, None] + steps)[:, None]).flatten(
                    1
                )
                factors = (factors[:, :, None] * own[:, None]).flatten(1)
            found.append(embedding_bag(index, table, per_sample_weights=factors, mode="sum"))
        return torch.cat(found)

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
