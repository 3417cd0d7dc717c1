"""The deep network for many variables: one multiplicative layer per variable.

Layer i turns whitened sines of x[i] into a small matrix, and the output is the product of all
the matrices. This is a functional tensor train. Products need one channel, sums two, and
couplings between coordinates a few more. All derivatives along single axes come from one pass
forward and one back, so a Laplacian costs O(d).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from symde.networks.features import chebyshev_rows, expansion
from symde.networks.probing import Request


class ChainNetwork(nn.Module):
    """Maps points (point, axis) in the box `bounds` to values (point, field).

    `cores` has shape (field, axis, feature, channel in, channel out). The input enters at the
    first channel, and the output is the sum of the channels times the field's scale. Only the
    first `widths[axis]` features of an axis are trained; the others stay zero.
    """

    bounds: Tensor
    scales: Tensor
    entries: Tensor

    def __init__(
        self, bounds: Tensor, scales: Tensor, cores: Tensor, widths: Sequence[int]
    ) -> None:
        super().__init__()
        self.shape, self.widths = cores.shape, tuple(widths)
        used = torch.arange(cores.shape[2], device=cores.device) < cores.new_tensor(widths)[:, None]
        trained = used[None, :, :, None, None].expand(cores.shape).clone()
        trained[:, 0, :, 1:] = False
        self.register_buffer("bounds", bounds)
        self.register_buffer("scales", scales)
        self.register_buffer("entries", trained.flatten().nonzero()[:, 0])
        self.weights = nn.Parameter(cores.take(self.entries))

    @property
    def cores(self) -> Tensor:
        return (
            self.weights.new_zeros(self.shape.numel())
            .put(self.entries, self.weights)
            .view(self.shape)
        )

    def features(self, points: Tensor, order: int) -> Tensor:
        """The features' derivatives, up to an order. Shape: (order, axis, point, feature)."""
        low, high = self.bounds.unbind(1)
        radii, width = (high - low) / 2, self.shape[2]
        rows = chebyshev_rows(width, ((points - low) / radii - 1).T).movedim(0, -1)
        series = [rows.new_tensor(expansion(width, j)) for j in range(order + 1)]
        return torch.stack([rows @ own / radii[:, None, None] ** j for j, own in enumerate(series)])

    def forward(self, points: Tensor) -> Tensor:
        plain = (0,) * points.shape[1]
        return torch.stack(self.derivatives(points, [(f, plain) for f in range(self.shape[0])]), 1)

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        """For each (field, orders), that derivative at the points, in closed form."""
        order = max(max(orders) for _, orders in requests)
        return self.answer(self.features(points.to(self.weights.dtype), order), requests)

    def answer(self, features: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        """As `derivatives`, from the points' `features`."""
        answers: dict[Request, Tensor] = {}
        for field, cores in enumerate(self.cores):
            own = [orders for f, orders in requests if f == field]
            layers = _layers(features[0], cores)
            before = _forward(layers)
            after = _backward(layers) if any(map(any, own)) else before
            along: dict[int, Tensor] = {}
            for orders in own:
                axes = [axis for axis, order in enumerate(orders) if order]
                if len(axes) == 1:
                    if (order := orders[axes[0]]) not in along:
                        changed = _times(before[:-1], _layers(features[order], cores))
                        along[order] = (changed * after[1:]).sum(-1)
                    value = along[order][axes[0]]
                else:
                    ends = _forward(_layers(_picked(features, orders), cores)) if axes else before
                    value = ends[-1].sum(-1)
                answers[field, orders] = value * self.scales[field]
        return [answers[request] for request in requests]

    def jacobian(self, features: Tensor, requests: Sequence[Request], slopes: Tensor) -> Tensor:
        """The gradient of the answers, summed with `slopes` (request, point): (point, weight)."""
        parts = []
        for field, cores in enumerate(self.cores):
            blend, mixed = torch.zeros_like(features[0]), []
            for (own, orders), slope in zip(requests, slopes * self.scales[field], strict=True):
                axes = [axis for axis, order in enumerate(orders) if order] or [0]
                if own == field and len(axes) == 1:
                    blend[axes[0]].addcmul_(slope[:, None], features[orders[axes[0]], axes[0]])
                elif own == field:
                    picked, lead = _picked(features, orders), torch.zeros_like(blend)
                    lead[0] = slope[:, None] * picked[0]
                    mixed.append(_gradient(picked, lead, cores))
            parts.append(sum(mixed, _gradient(features[0], blend, cores)))
        whole = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        return whole.gather(1, self.entries.expand(len(whole), -1))


def _picked(features: Tensor, orders: Sequence[int]) -> Tensor:
    return torch.stack([features[order, axis] for axis, order in enumerate(orders)])


def _layers(features: Tensor, cores: Tensor) -> Tensor:
    """Each layer's matrix at each point. Shape: (axis, point, channel in, channel out)."""
    return torch.bmm(features, cores.flatten(2)).unflatten(2, cores.shape[2:])


def _times(channels: Tensor, layers: Tensor) -> Tensor:
    return (channels[..., None] * layers).sum(-2)


def _run(start: Tensor, layers: Tensor, sources: Tensor | None) -> Tensor:
    states = [start]
    for index, layer in enumerate(layers):
        state = _times(states[-1], layer)
        states.append(state if sources is None else state + sources[index])
    return torch.stack(states)


def _forward(layers: Tensor, sources: Tensor | None = None) -> Tensor:
    """The channels before each layer, and after the last; or what `sources` add to them."""
    start = torch.zeros_like(layers[0, :, 0])
    start[:, 0] = sources is None
    return _run(start, layers, sources)


def _backward(layers: Tensor, sources: Tensor | None = None) -> Tensor:
    """What each channel before each layer is worth at the output; or what `sources` add to that."""
    start = torch.full_like(layers[0, :, 0], sources is None)
    return _run(start, layers.flip(0).mT, None if sources is None else sources.flip(0)).flip(0)


def _gradient(plain: Tensor, blend: Tensor, cores: Tensor) -> Tensor:
    """By the cores, of the sum over layers of the output with that layer's features blended."""
    layers, changes = _layers(plain, cores), _layers(blend, cores)
    before, after = _forward(layers)[:-1], _backward(layers)[1:]
    early = _forward(layers, _times(before, changes))[:-1]
    late = _backward(layers, _times(after, changes.mT))[1:]

    def outer(left: Tensor, right: Tensor) -> Tensor:
        return (
            (left[..., None] * right[..., None, :])
            .flatten(2)
            .transpose(0, 1)
            .contiguous()[:, :, None]
        )

    plain, blend = (own.transpose(0, 1).contiguous()[..., None] for own in (plain, blend))
    gradient = plain * (outer(early, after) + outer(before, late))
    return gradient.addcmul_(blend, outer(before, after)).flatten(1)
