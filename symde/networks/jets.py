"""An MLP's derivatives by its inputs, and theirs by its weights at each point, in closed form."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from math import comb, prod

import torch
from torch import Tensor

from symde.networks.mlp import MLP, Activation
from symde.networks.probing import Request, gradients, recording

Orders = tuple[int, ...]


class Jets:
    """One pass forward, which carries every derivative that the requests rest on."""

    @torch.no_grad()
    def __init__(self, network: MLP, points: Tensor, requests: Sequence[Request]) -> None:
        self.network, self.requests = network, requests
        self.orders = sorted({low for _, orders in requests for low in _below(orders)})
        self.index = {orders: index for index, orders in enumerate(self.orders)}
        jet = points.new_zeros(len(self.orders), *points.shape)
        jet[0] = (points - network.centre) / network.radius
        for index, orders in enumerate(self.orders):
            if sum(orders) == 1:
                jet[index] = points.new_tensor(orders) / network.radius
        # What enters each layer, as (derivative, point, unit).
        self.inputs: list[Tensor] = []
        self.hidden: list[_Activated] = []
        for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            if layer:
                own = _Activated(network.activation, dict(zip(self.orders, jet, strict=True)))
                self.hidden.append(own)
                jet = torch.stack([own.derivative(0, orders) for orders in self.orders])
            self.inputs.append(jet)
            jet = jet @ weight.T
            jet[0] += bias
        jet = jet * network.scales
        self.values = [jet[self.index[orders], :, field] for field, orders in requests]

    @torch.no_grad()
    def add_jacobian(self, slopes: Tensor, into: Tensor) -> None:
        """Add that of the values, summed with `slopes` (request, point), `into` (point, weight)."""
        network = self.network
        back = slopes.new_zeros(len(self.orders), len(into), len(network.scales))
        for (field, orders), slope in zip(self.requests, slopes, strict=True):
            back[self.index[orders], :, field] += slope * network.scales[field]
        columns = into.split([own.numel() for own in network.parameters()], dim=1)
        for layer in reversed(range(len(self.inputs))):
            outer = back.permute(1, 2, 0) @ self.inputs[layer].transpose(0, 1)
            columns[layer].add_(outer.flatten(1))
            columns[len(self.inputs) + layer].add_(back[0])
            if layer:
                back = self._pulled(self.hidden[layer - 1], back @ network.weights[layer])

    def _pulled(self, hidden: "_Activated", back: Tensor) -> Tensor:
        """A change dz moves f(z) by f'(z) dz. This is the transpose of Leibniz's rule for that."""
        pulled = torch.zeros_like(back)
        for orders, own in zip(self.orders, back, strict=True):
            for count, low, rest in _splits(orders):
                pulled[self.index[rest]].addcmul_(own, hidden.derivative(1, low), value=count)
        return pulled


class _Activated:
    """The derivatives by the inputs of f(z), f'(z) and so on, from those of z."""

    def __init__(self, activation: Activation, jet: dict[Orders, Tensor]) -> None:
        self.jet, self.zero = jet, min(jet)
        self.series = _series(activation, jet[self.zero])
        self.known: dict[tuple[int, Orders], Tensor] = {}

    def derivative(self, primes: int, orders: Orders) -> Tensor:
        if (primes, orders) not in self.known:
            self.known[primes, orders] = self._derived(primes, orders)
        return self.known[primes, orders]

    def _derived(self, primes: int, orders: Orders) -> Tensor:
        if orders == self.zero:
            if primes:
                self.derivative(primes - 1, orders)
            return next(self.series)
        # Leibniz's rule on f'(z) z_x, for an x among the orders.
        axis = next(axis for axis, order in enumerate(orders) if order)
        total = self.derivative(primes + 1, self.zero) * self.jet[orders]
        for count, low, rest in _splits(_raised(orders, axis, -1))[1:]:
            inner = self.jet[_raised(rest, axis, 1)]
            total.addcmul_(self.derivative(primes + 1, low), inner, value=count)
        return total


def _series(activation: Activation, z: Tensor) -> Iterator[Tensor]:
    """f(z), f'(z), f''(z) and so on."""
    if activation is torch.tanh:
        # As 2 sigmoid(2z) - 1, which is several times quicker on a CPU.
        yield (value := torch.sigmoid(2 * z).mul_(2).sub_(1))
        found = [value, 1 - value * value]
        while True:
            yield found[-1]
            order, total = len(found) - 1, torch.zeros_like(z)
            for low in range(order + 1):
                total.addcmul_(found[low], found[order - low], value=-comb(order, low))
            found.append(total)
    with recording(z) as (z,):
        value = activation(z.requires_grad_())
    while True:
        yield value.detach()
        with recording():
            value = gradients(value, z)


def _below(orders: Orders) -> Iterator[Orders]:
    return product(*(range(order + 1) for order in orders))


def _raised(orders: Orders, axis: int, step: int) -> Orders:
    return (*orders[:axis], orders[axis] + step, *orders[axis + 1 :])


@cache
def _splits(orders: Orders) -> list[tuple[int, Orders, Orders]]:
    """The terms of Leibniz's rule: how often each comes, and the orders of its two factors."""
    return [
        (prod(map(comb, orders, low)), low, tuple(n - k for n, k in zip(orders, low, strict=True)))
        for low in _below(orders)
    ]
