"""The networks of a batch's members, as one: each has slabs of its own, over one line or none."""

from collections.abc import Sequence
from math import pi

import numpy as np
import torch
from torch import Tensor, nn

from symde.networks.marched import MarchedNetwork, Slab, legendre_rows
from symde.networks.patches import PatchNetwork
from symde.networks.probing import Request
from symde.networks.spectral import SpectralBasis

# Members are read in runs that hold about so many numbers at once.
RUN_NUMBERS = 2_000_000
# The features of the patch that holds a slab of an ODE. They span its polynomials to rounding.
WIDTH = 16


def line_features(line: SpectralBasis, x: Tensor, count: int, order: int = 0) -> Tensor:
    """Orthonormal polynomials; or one, and then cosines and sines in turn. Shape: (x, feature)."""
    ((low, high),) = line.bounds
    if not line.periodic[0]:
        return legendre_rows((x - low) / (high - low), count, order) / (high - low) ** order
    index = torch.arange(count, device=x.device)
    rates = (2 * pi / (high - low)) * ((index + 1) // 2).to(x)
    phases = pi / 2 * (order - ((index % 2 == 0) & (index > 0)).to(x))
    sizes = (1 + (index > 0).to(x)).sqrt() * rates**order
    return sizes * torch.cos(rates * (x[:, None] - low) + phases)


class EnsembleNetwork(nn.Module):
    """`weights` is (slab, polynomial, field, feature), by member and then in the march's order.

    `owners` gives each slab's member, and `shares` (slab, 2) the parts of the `span` of time at
    which it starts and ends.
    """

    def __init__(
        self,
        time: int,
        span: tuple[float, float],
        line: SpectralBasis | None,
        owners: Tensor,
        shares: Tensor,
        weights: Tensor,
    ) -> None:
        super().__init__()
        self.time, self.span, self.line = time, span, line
        self.owners, self.shares, self.weights = owners, shares, weights
        counts = owners.bincount()
        self._lasts, self._counts = counts.cumsum(0) - 1, counts
        self._starts, self._halvings = shares[:, 0].contiguous(), int(counts.max()).bit_length()

    def read(self, members: Tensor, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        """For each request, the values (member, point)."""
        times, at_time = _distinct(points[:, self.time])
        size = len(times) * self.weights[0].numel() + len(points) * self.weights.shape[3]
        runs = members.split(max(RUN_NUMBERS // max(size, 1), 1))
        found = [self._read(own, times, at_time, points, requests) for own in runs]
        return [torch.cat(own) for own in zip(*found, strict=True)]

    def _read(
        self,
        members: Tensor,
        times: Tensor,
        at_time: Tensor,
        points: Tensor,
        requests: Sequence[Request],
    ) -> list[Tensor]:
        start, end = self.span
        shares = (times - start) / (end - start)
        slabs = self._located(members, shares.detach()).view(-1)
        low, high = self.shares.index_select(0, slabs).unbind(1)
        places = (shares.repeat(len(members)) - low) / (high - low)
        weights = self.weights.index_select(0, slabs)
        by_order, found = {}, []
        for field, orders in requests:
            if (order := orders[self.time]) not in by_order:
                rows = legendre_rows(places, weights.shape[1], order)
                rows = rows / ((high - low)[:, None] * (end - start)) ** order if order else rows
                sums = torch.bmm(rows[:, None], weights.flatten(2))
                by_order[order] = sums.view(len(members), len(times), *weights.shape[2:])
            found.append(self._along(by_order[order][:, :, field], at_time, points, orders))
        return found

    def _located(self, members: Tensor, shares: Tensor) -> Tensor:
        """The slabs (member, time), by bisection among each member's own."""
        lasts = self._lasts[members, None]
        slabs = (lasts + 1 - self._counts[members, None]).expand(-1, len(shares))
        for power in reversed(range(self._halvings)):
            later = torch.minimum(slabs + 2**power, lasts)
            slabs = torch.where(self._starts.take(later) <= shares, later, slabs)
        return slabs

    def _along(
        self, weights: Tensor, at_time: Tensor, points: Tensor, orders: Sequence[int]
    ) -> Tensor:
        """From (member, time, feature) to (member, point)."""
        if not self.line:
            return weights[:, at_time, 0]
        x, at_x = _distinct(points[:, 1 - self.time])
        rows = line_features(self.line, x, weights.shape[2], orders[1 - self.time])
        if len(x) * weights.shape[1] <= 4 * len(points):
            return (weights @ rows.T)[:, at_time, at_x]
        return (weights[:, at_time] * rows[at_x]).sum(2)

    def member(self, index: int) -> PatchNetwork | MarchedNetwork:
        """As a solve of its own would give it."""
        first, last = torch.searchsorted(self.owners, self.owners.new_tensor([index, index + 1]))
        shares = np.append(self.shares[first:last, 0].numpy(force=True), 1.0)
        edges, weights = np.interp(shares, [0, 1], self.span), self.weights[first:last].detach()
        if not self.line:
            return PatchNetwork([(np.sort(edges),)], 0, patch_weights(edges, weights[..., 0].mT))
        if self.line.periodic[0]:
            pairs = nn.functional.pad(weights[..., 1:], (2, 2)).unflatten(-1, (-1, 2)) / 2**0.5
            pairs[..., 0, 0] = weights[..., 0]
            weights = pairs * pairs.new_tensor([1, -1])
        slabs = [Slab(self.line, own.clone(), own[:0].float()) for own in weights]
        return MarchedNetwork(self.time, edges, slabs)


class Member(nn.Module):
    """One member, whose values keep the graph of the batch. `plain` is the same without."""

    def __init__(self, ensemble: EnsembleNetwork, index: int, plain: nn.Module) -> None:
        super().__init__()
        self.ensemble, self.plain = ensemble, plain
        self.index = ensemble.owners.new_tensor([index])

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        return [own[0] for own in self.ensemble.read(self.index, points, requests)]

    def forward(self, points: Tensor) -> Tensor:
        fields = range(self.ensemble.weights.shape[2])
        return torch.stack(self.derivatives(points, [(k, (0, 0)) for k in fields]), dim=1)


def patch_weights(edges: np.ndarray, weights: Tensor) -> Tensor:
    """For the network that every ODE has, from (slab, field, polynomial) in a march's order."""
    weights = nn.functional.pad(weights, (0, WIDTH - weights.shape[2]))
    if edges[0] > edges[-1]:
        return weights.flip(0) * weights.new_tensor([1, -1] * (WIDTH // 2))
    return weights


def _distinct(values: Tensor) -> tuple[Tensor, Tensor]:
    if values.requires_grad:
        return values, torch.arange(len(values), device=values.device)
    distinct, inverse = values.unique(return_inverse=True)
    return distinct, inverse
