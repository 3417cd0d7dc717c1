"""The stages of one slab, and all that follows from them. Autograd can go through each."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from symde.networks.features import Array
from symde.training.stepping.radau import Radau
from symde.training.stepping.space import Space


class Collocated(NamedTuple):
    """`increments` (stage, entry) are over the `state` (order, entry) at the start."""

    rule: Radau
    times: Array
    length: float
    state: Tensor
    increments: Tensor

    def jets(self, room: Sequence[Tensor | None] = ()) -> list[Tensor]:
        """The stages' derivatives in time, by order."""
        slopes, room = self.rule.slopes / self.length, room or [None] * (len(self.state) + 1)
        jets = [torch.add(self.state[0], self.increments, out=room[0])]
        for order, out in enumerate(room[1:]):
            lower = jets[-1] - self.state[order] if order else self.increments
            jets.append(torch.mm(slopes, lower, out=out))
        return jets

    def series(self, algebraic: Tensor | None) -> Tensor:
        """Shape: (polynomial, entry)."""
        rule = self.rule
        series = rule.series[:, 1:] @ self.increments
        series[0] += self.state[0]
        if algebraic is not None:
            # A field with no rate may jump from slab to slab.
            series.addr_(rule.series[:, 0], rule.opening @ self.increments * algebraic)
        return series

    def end(self, room: Sequence[Tensor | None] = ()) -> Tensor:
        """The state there."""
        if len(self.state) == 1:
            return self.state + self.increments[-1]
        return torch.stack([own[-1] for own in self.jets(room)[:-1]])

    def instant(self) -> Tensor:
        """The state after a slab that is too short to change the rates."""
        return torch.cat([self.state[:1] + self.increments[-1], self.state[1:]])


def algebraic_of(space: Space, orders: Array) -> Tensor | None:
    """One at the entries of the fields that have no rate, if there are any."""
    return space.spread(orders == 0) if (orders == 0).any() else None


def taken_back(first: Tensor, second: Tensor, algebraic: Tensor | None) -> Tensor:
    """From the states after two instants to the one before them."""
    assert algebraic is not None
    return second + 2 * (first - second) * (1 - algebraic)
