"""The network of a solution that jumps: lines on narrow cells, which join in time by lines too.

A weight is a cell's mean. The slopes follow from the means, and are limited so that the network
stays between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import MarchedNetwork
from symde.networks.probing import Request

# An axis is shown to integrals and searches as at most so many panels, each of which gets dozens
# of points. More are slower, and follow a jump more closely.
PANELS = {1: 512, 2: 48}


def limited(below: Tensor, above: Tensor, wanted: Tensor, reach: float = 1.0) -> Tensor:
    """The change from a cell's centre to its upper edge, from the differences to its neighbours.

    It is the `wanted` one, but at most `reach` times either. For the central change, 1 is the
    monotonised central limiter, and 1/2 is minmod.
    """
    low, high = torch.maximum(below, above).clamp_max(0), torch.minimum(below, above).clamp_min(0)
    if reach != 1:
        low, high = low * reach, high * reach
    return torch.clamp(wanted, low, high)


def shares_of(lines: Array) -> Array:
    """The central change of each cell, as a share of the sum of those differences."""
    widths = np.diff(lines)
    around = np.concatenate([widths[:1], widths, widths[-1:]])
    return widths / (around[:-2] + 2 * widths + around[2:])


@dataclass(frozen=True, eq=False)
class Cells:
    """A grid of cells between the `lines` of each axis, numbered row by row.

    Cells in a run share their weights, as most do beside a jump. `starts` has the first of each.
    """

    lines: tuple[Array, ...]
    starts: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(own) - 1 for own in self.lines)

    @classmethod
    def of(cls, lines: tuple[Array, ...], means: Sequence[Tensor]) -> tuple["Cells", Tensor]:
        """And the weights (function, field, run), from each function's means (field, *cells)."""
        sizes = torch.maximum(*(own.flatten(1).abs().amax(1) for own in (means[0], means[-1])))
        fits = ((sizes == 0) | ((sizes > 1e-25) & (sizes < 1e30))).all()
        dtype = torch.float32 if fits else torch.float64
        if len(lines) == 1:  # On a line, such cells have merged.
            return cls(lines, np.arange(len(lines[0]) - 1)), torch.stack([*means]).to(dtype)
        scales = (1 / sizes.clamp_min(1e-300))[:, None, None]
        is_new = np.zeros(means[0].shape[1:], dtype=bool)
        is_new[..., 0], offset = True, sizes.new_tensor(2.0)
        for own in means:
            # Beside the offset, what single precision would lose of the field's size is lost.
            rounded = torch.addcmul(offset, own, scales).float().numpy(force=True)
            is_new[..., 1:] |= (rounded[..., 1:] != rounded[..., :-1]).any(0)
        starts = np.flatnonzero(is_new)
        rows, columns = map(torch.as_tensor, np.unravel_index(starts, is_new.shape))
        return cls(lines, starts), torch.stack([own[:, rows, columns].to(dtype) for own in means])

    def spread(self, weights: Tensor) -> Tensor:
        """The means (..., *cells)."""
        counts = np.diff(self.starts, append=np.prod(self.shape))
        return weights[..., np.repeat(np.arange(len(counts)), counts)].unflatten(-1, self.shape)

    def read(self, weights: Tensor, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        rows = torch.arange(len(weights), device=points.device)[None]
        return self.read_rows(weights, rows, points, requests)

    def read_rows(
        self, weights: Tensor, rows: Tensor, points: Tensor, requests: Sequence[Request]
    ) -> list[Tensor]:
        """As `read`, for each point's own `rows` (point, function) of the weights."""
        places = points.numpy(force=True).T
        cells = [
            np.searchsorted(own[1:-1], x, "right")
            for own, x in zip(self.lines, places, strict=True)
        ]

        def means(axis: int, step: int) -> Tensor:
            moved = [*cells[:axis], np.clip(cells[axis] + step, 0, len(self.lines[axis]) - 2)]
            numbers = np.ravel_multi_index([*moved, *cells[axis + 1 :]], self.shape)
            runs = np.searchsorted(self.starts, numbers, "right") - 1
            return weights[rows, :, torch.as_tensor(runs[:, None])].double()

        value = centre = means(0, 0)
        found = {}
        for axis, (lines, own) in enumerate(zip(self.lines, cells, strict=True)):
            facts = np.stack([lines[own], lines[own + 1] - lines[own], shares_of(lines)[own]])
            low, width, share = points.new_tensor(facts)[..., None, None]
            below, above = centre - means(axis, -1), means(axis, 1) - centre
            central = (below + above) * share
            change = limited(below, above, central, 1 / len(cells))
            value = value + change * (2 * (points[:, axis, None, None] - low) / width - 1)
            # The central slope, unlike the limited one, holds the whole of a jump.
            found[tuple(int(k == axis) for k in range(len(cells)))] = 2 * central / width
        found[(0,) * len(cells)] = value
        return [found.get(tuple(orders), 0 * value)[..., field] for field, orders in requests]

    def edges(self, weights: Tensor, axis: int) -> Array:
        lines = self.lines[axis]
        return np.linspace(lines[0], lines[-1], PANELS[len(self.lines)] + 1)


class CellNetwork(MarchedNetwork):
    """A slab's weights are its cells' means at even times, from its start to its end."""

    def along(self, axis: int) -> Array:
        if axis == self.time:
            return np.linspace(self.edges.min(), self.edges.max(), PANELS[2] + 1)
        return self.bases[0].edges(self.heads[0], axis - (axis > self.time))

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        points, time = points.double(), self.time
        places = points[:, [axis for axis in range(points.shape[1]) if axis != time]]
        own = [(field, (*orders[:time], *orders[time + 1 :])) for field, orders in requests]
        values = points.new_zeros(len(requests), len(points))
        slabs = self.slabs_of(points[:, time].numpy(force=True))
        order = np.argsort(slabs, kind="stable")
        for run in np.split(order, np.flatnonzero(np.diff(slabs[order])) + 1) if len(order) else ():
            slab, rows = int(slabs[run[0]]), torch.as_tensor(run, device=points.device)
            basis, weights = self.bases[slab], self.tails[slab]
            assert isinstance(basis, Cells)
            pairs, shares = self._neighbours(slab, points[rows, time])
            found = basis.read_rows(weights, pairs, places[rows], own)
            values[:, rows] = torch.stack(
                [
                    (value * shares[min(orders[time], 2)]).sum(1)
                    for value, (_, orders) in zip(found, requests, strict=True)
                ]
            )
        return list(values.to(self.heads[0].dtype))

    def _shares(self, slab: int, times: Tensor, count: int, order: int) -> Tensor:
        pairs, shares = self._neighbours(slab, times)
        return times.new_zeros(len(times), count).scatter(1, pairs, shares[min(order, 2)])

    def _neighbours(self, slab: int, times: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The rows (time, 2) before and after, and their shares in the value and two rates."""
        count = len(self.tails[slab]) - 1
        step = (self.edges[slab + 1] - self.edges[slab]) / count
        places = ((times - self.edges[slab]) / step).clamp(0, count)[:, None]
        before, signs = places.detach().floor().clamp_max(count - 1), times.new_tensor([-1, 1])
        shares = (1 - signs) / 2 + signs * (places - before)
        pairs = (before + (1 + signs) / 2).long()
        return pairs, [shares, (signs / step).expand_as(shares), 0 * shares]
