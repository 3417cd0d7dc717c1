"""The network of a march: in each slab, a polynomial in time, of functions of space."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor, nn

from symde.networks.features import Array
from symde.networks.probing import Request


class Basis(Protocol):
    """Reads functions of space from their weights (function, field, ...)."""

    def read(self, weights: Tensor, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        """For each request, the values (point, function)."""
        ...

    def edges(self, weights: Tensor, axis: int) -> Array:
        """Points along an axis, between which a few dozen features would do."""
        ...


class Slab(NamedTuple):
    """One slab's weights (polynomial, field, ...). The small `tail` is in single precision."""

    basis: Basis
    head: Tensor
    tail: Tensor


@cache
def _series(count: int, order: int) -> Array:
    """The Legendre weights of a derivative of the orthonormal polynomials on [0, 1]."""
    return legendre.legder(np.diag(np.sqrt(2 * np.arange(count) + 1.0)), order, 2)


def legendre_table(places: Array, count: int, order: int = 0) -> Array:
    """That derivative at some places. Shape: (place, polynomial)."""
    series = _series(count, order)
    return legendre.legvander(2 * places - 1, len(series) - 1) @ series


def legendre_rows(places: Tensor, count: int, order: int = 0) -> Tensor:
    """As `legendre_table`, and differentiable."""
    series, x = _series(count, order), 2 * places - 1
    if not places.requires_grad:
        # The product is torch's: NumPy's threads would fight with its own.
        table = legendre.legvander(x.numpy(force=True), len(series) - 1)
        return torch.from_numpy(table).to(places) @ places.new_tensor(series)
    rows = [torch.ones_like(x), x]
    for k in range(1, len(series) - 1):
        rows.append(((2 * k + 1) * x * rows[-1] - k * rows[-2]) / (k + 1))
    return torch.stack(rows[: len(series)], dim=1) @ places.new_tensor(series)


class MarchedNetwork(nn.Module):
    """The slabs lie between the `edges` along the axis `time`, in the order of the march."""

    def __init__(self, time: int, edges: Array, slabs: Sequence[Slab]) -> None:
        super().__init__()
        self.time, self.edges, self.bases = time, edges, [own.basis for own in slabs]
        self.heads = nn.ParameterList(own.head for own in slabs)
        self.tails = nn.ParameterList(own.tail for own in slabs)
        # For a gradient: zeros for each slab, whose graph stands for that of its weights.
        self.graphs: Sequence[Tensor] = ()

    def weights(self, slab: int) -> Tensor:
        weights = torch.cat([self.heads[slab].double(), self.tails[slab].double()])
        return weights.detach() + self.graphs[slab] if self.graphs else weights

    def slabs_of(self, times: Array) -> np.ndarray:
        sign = np.sign(self.edges[-1] - self.edges[0])
        return np.searchsorted(sign * self.edges[1:-1], sign * times, side="right")

    def at(self, time: float, order: int = 0) -> tuple[Basis, Tensor]:
        """A derivative in time, as a function of space: its weights (field, ...)."""
        slab = int(self.slabs_of(np.array(time)))
        weights = self.weights(slab)
        shares = self._shares(slab, weights.new_tensor([time]), len(weights), order)
        return self.bases[slab], torch.tensordot(shares[0], weights, 1)

    def along(self, axis: int) -> Array:
        """Edges of panels on which it is smooth."""
        if axis == self.time:
            return np.sort(self.edges)
        slab = int(np.argmax([own[:1].numel() for own in self.heads]))
        return self.bases[slab].edges(self.heads[slab], axis - (axis > self.time))

    def forward(self, points: Tensor) -> Tensor:
        requests = [(field, (0,) * points.shape[1]) for field in range(self.heads[0].shape[1])]
        return torch.stack(self.derivatives(points, requests), dim=1)

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        points, time = points.double(), self.time
        places = points[:, [axis for axis in range(points.shape[1]) if axis != time]]
        own = [(field, (*orders[:time], *orders[time + 1 :])) for field, orders in requests]
        rates = sorted({orders[time] for _, orders in requests})
        values = points.new_zeros(len(requests), len(points))
        for slab, rows, is_still in self._groups(points):
            weights, times = self.weights(slab), points[rows[: 1 if is_still else None], time]
            shares = [self._shares(slab, times, len(weights), rate) for rate in rates]
            if is_still:
                weights = torch.tensordot(torch.cat(shares), weights, 1)
                shares = list(torch.eye(len(rates), dtype=weights.dtype, device=weights.device))
            found = self.bases[slab].read(weights, places[rows], own)
            pairs = zip(found, requests, strict=True)
            values[:, rows] = torch.stack(
                [(value * shares[rates.index(orders[time])]).sum(1) for value, (_, orders) in pairs]
            )
        return list(values.to(self.heads[0].dtype))

    def _shares(self, slab: int, times: Tensor, count: int, order: int) -> Tensor:
        start, length = self.edges[slab], self.edges[slab + 1] - self.edges[slab]
        return (
            legendre_rows(((times - start) / length).clamp(-0.01, 1.01), count, order)
            / length**order
        )

    def _groups(self, points: Tensor) -> Iterator[tuple[int, Tensor, bool]]:
        """The points of each slab, or of each time where a slab has only a few."""
        times = points[:, self.time].numpy(force=True)
        order = np.argsort(times, kind="stable")
        slabs = self.slabs_of(times[order])
        for run in np.split(np.arange(len(order)), np.flatnonzero(np.diff(slabs)) + 1):
            if not len(run):
                continue
            cuts = np.flatnonzero(np.diff(times[order[run]])) + 1
            is_few = not len(cuts) or len(cuts) + 1 < min(len(run) / 100, 6)
            is_still = is_few and not points.requires_grad
            for rows in np.split(order[run], cuts) if is_still else [order[run]]:
                yield int(slabs[run[0]]), torch.as_tensor(rows, device=points.device), is_still
