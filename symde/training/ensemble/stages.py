"""One slab of each member: a simplified Newton's method, whose slopes split by Radau's shifts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from symde.compiler.binding import current
from symde.training.ensemble.system import System
from symde.training.stepping.radau import Radau

MOST_CORRECTIONS = 16
# Up to this size, matrices are inverted entry by entry, across all members.
SMALL = 6
# Corrections go on for the slow members alone, once they are under this part of so many.
FEW, MANY = 0.3, 200
TINY = 1e-300


@dataclass
class Columns:
    """Tensors that have a last dimension of members. Parameters may also be shared by all."""

    numbers: Mapping[str, Tensor]

    def of(self, members: Tensor) -> Self:
        def chosen(own: Any) -> Any:
            if isinstance(own, Mapping):
                return {name: chosen(value) for name, value in own.items()}
            return picked(own, members) if own.ndim else own

        return type(self)(*(chosen(getattr(self, own.name)) for own in fields(self)))

    def bound(self) -> Any:
        return replace(current(), numbers=self.numbers).bound()


@dataclass
class Slabs(Columns):
    """From a `state` (order, entry, member), over signed `lengths`, with stages at the `times`."""

    state: Tensor
    lengths: Tensor
    times: Tensor

    def jets(self, rule: Radau, increments: Tensor) -> list[Tensor]:
        """The solution and its derivatives in time, at the stages."""
        jets, rates = [self.state[0] + increments], 1 / self.lengths
        for start in (None, *self.state[1:]):
            lower = increments if start is None else jets[-1] - start
            jets.append(mixed(rule.slopes, lower).mul_(rates))
        return jets

    def series(self, rule: Radau, increments: Tensor) -> Tensor:
        series = mixed(rule.series[:, 1:], increments)
        series[0] += self.state[0]
        return series

    def end(self, rule: Radau, increments: Tensor) -> Tensor:
        if len(self.state) == 1:
            return (self.state[0] + increments[-1])[None]
        return torch.stack([own[-1] for own in self.jets(rule, increments)[:-1]])


def picked(columns: Tensor, members: Tensor) -> Tensor:
    """Along the last dimension, `gather` is several times quicker than `index_select`."""
    if columns.stride(-1) != 1:
        return columns.movedim(-1, 0)[members].movedim(0, -1)
    return columns.gather(-1, members.expand(*columns.shape[:-1], -1))


def mixed(matrix: Tensor, stages: Tensor) -> Tensor:
    return (matrix @ stages.flatten(1)).view(len(matrix), *stages.shape[1:])


def stage_times(rule: Radau, starts: Tensor, lengths: Tensor) -> Tensor:
    """Shape: (stage, 1, member). The last is a little early, since the text may jump there."""
    times = starts + starts.new_tensor(rule.nodes)[:, None] * lengths
    times[-1] -= 1e-14 * lengths.sign() * torch.maximum(times[-1].abs(), starts.abs())
    return times[:, None]


@cache
def _real_form(rule: Radau) -> tuple[Tensor, Tensor, Tensor]:
    """The shifts, and the matrices into and out of their real and imaginary parts."""
    half = rule.halved()
    into = torch.stack([half.into.real, half.into.imag], dim=1).flatten(0, 1)
    back = torch.stack([half.back.real, -half.back.imag], dim=2).flatten(1)
    return torch.as_tensor(half.shifts, device=into.device), into, back


def inverses(rule: Radau, matrices: Tensor, lengths: Tensor) -> Tensor:
    """Those of the slopes, for each shift.

    Small ones are real, of shape (shift, entry, test, member) with the real parts first. Large ones
    are complex, in single precision, and their members lie first in memory.
    """
    rates = _real_form(rule)[0][:, None] / lengths
    if matrices.shape[1] > SMALL:
        # The rows differ so much in size that single precision would overflow.
        own = matrices.permute(3, 0, 1, 2)
        orders = torch.arange(len(matrices), device=rates.device)
        heights = (own.abs().amax(3) * rates[0].abs()[:, None, None] ** orders[:, None]).amax(1)
        own = (own / heights[:, None, :, None]).flatten(2).to(torch.complex64)
        shifted = (rates.T[..., None] ** orders).to(own) @ own
        found = torch.linalg.inv_ex(shifted.unflatten(2, matrices.shape[1:3]))[0]
        return found.div_(heights.float()[:, None, None]).movedim(0, -1)
    shifted = matrices[-1] * rates[:, None, None]
    for lower in matrices[1:-1].flip(0):
        shifted = shifted.add_(lower).mul_(rates[:, None, None])
    found, size = _eliminated(shifted.add_(matrices[0])), matrices.shape[1]
    real = matrices.new_empty(len(rates), 2, size, 2, size, len(lengths))
    real[:, 0, :, 0] = real[:, 1, :, 1] = found.real
    torch.neg(real[:, 1, :, 0].copy_(found.imag), out=real[:, 0, :, 1])
    return real.view(len(rates), 2 * size, 2 * size, -1)


def _eliminated(matrices: Tensor) -> Tensor:
    """Gauss and Jordan's inverse of (shift, row, column, member), with one order of the rows."""
    from scipy.optimize import linear_sum_assignment

    usual = matrices[0, ..., :16].abs().nan_to_num(0.0, 0.0, 0.0).mean(-1).numpy(force=True)
    rows = linear_sum_assignment(-np.log(usual.T + TINY))[1]
    is_moved = (rows != np.arange(len(rows))).any()
    matrices = matrices[:, rows] if is_moved else matrices
    for k in range(len(rows)):
        own, column = matrices[:, k, k], matrices[:, :, k].clone()
        pivot = own.conj() * own.real.square().addcmul_(own.imag, own.imag).reciprocal_()
        matrices[:, :, k], matrices[:, k, k], column[:, k] = 0, 1, 0
        row = matrices[:, k].mul_(pivot[:, None]).clone()
        matrices.addcmul_(column[:, :, None], row[:, None], value=-1)
    return matrices[:, :, np.argsort(rows)] if is_moved else matrices


def solved(rule: Radau, inverse: Tensor, residual: Tensor, is_transposed: bool = False) -> Tensor:
    """The correction of the stages for a residual."""
    _, into, back = _real_form(rule)
    into, back = (back.T, into.T) if is_transposed else (into, back)
    parts = mixed(into, residual).view(len(inverse), 2, *residual.shape[1:])
    if inverse.is_complex():
        matrices = inverse.movedim(-1, 0)
        units = parts.abs().amax((0, 1, 2)).clamp(min=TINY)
        columns = torch.view_as_complex((parts / units).permute(3, 0, 2, 1).float().contiguous())
        product = (matrices.mH if is_transposed else matrices) @ columns[..., None]
        found = torch.view_as_real(product[..., 0]).permute(1, 3, 2, 0) * units
    else:
        columns, *others = (inverse.transpose(1, 2) if is_transposed else inverse).unbind(2)
        first, *rest = parts.flatten(1, 2)[:, :, None].unbind(1)
        found = columns * first
        for column, part in zip(others, rest, strict=True):
            found.addcmul_(column, part)
    return mixed(back, found.reshape(len(into), *residual.shape[1:]))


@dataclass
class Corrections(Slabs):
    """`floors` are the least squares of the fields' sizes, and `aims` the relative errors to reach.

    `rates` is the ratio of two corrections, as far as it is known.
    """

    inverse: Tensor
    floors: Tensor
    aims: Tensor
    rates: Tensor

    def run(
        self,
        system: System,
        rule: Radau,
        increments: Tensor,
        tick: Callable[[], None],
        most: int = MOST_CORRECTIONS,
    ) -> Tensor:
        """Correct the increments in place, and say for which members they have converged."""
        last, is_done = None, torch.zeros_like(self.aims, dtype=torch.bool)
        for count in range(1, most + 1):
            tick()
            with self.bound():
                residual = system.residual(self.times, self.jets(rule, increments))
            increments.sub_(correction := solved(rule, self.inverse, residual))
            moves = system.squares(correction).mean(0)
            if count < 4:  # A field that sets out from zero is as large as its corrections.
                self.floors = torch.maximum(self.floors, moves)
            norms = (moves / self.floors).amax(0).sqrt_()
            if last is not None:
                self.rates = torch.where(is_done, self.rates, norms / last)
            is_done = norms * (2 * self.rates).clamp(1e-3, 1) <= self.aims
            if count == 1:
                self.rates = self.rates * ~is_done
            is_slow = ~is_done & norms.isfinite() & ((self.rates < 0.8) | (count < 4))
            last, slow = norms, int(is_slow.sum())
            if not slow:
                break
            if len(norms) > MANY and slow < FEW * len(norms) and count < most:
                members = is_slow.nonzero()[:, 0]
                few, own = self.of(members), picked(increments, members)
                is_done[members] = few.run(system, rule, own, tick, most - count)
                increments.index_copy_(2, members, own)
                self.rates[members] = few.rates
                break
        return is_done
