"""One slab of each member: a simplified Newton's method, whose slopes split by Radau's shifts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from symde.compiler.binding import current
from symde.training.ensemble.system import SMALL, System
from symde.training.stepping.radau import Radau

MOST_CORRECTIONS = 16
# Large matrices are factored in runs of so many numbers, which stay in the cache.
RUN_NUMBERS = 200_000
# Corrections go on for the slow members alone, once they are under this part of so many.
FEW, MANY = 0.5, 200
TINY = 1e-300

# Small matrices have their inverses. Large ones have their factors, pivots and heights of rows.
Inverse = tuple[Tensor, ...]


@dataclass
class Columns:
    """Tensors that have a last dimension of members. Parameters may also be shared by all."""

    numbers: Mapping[str, Tensor]

    def of(self, members: Tensor) -> Self:
        def chosen(own: Any) -> Any:
            if isinstance(own, Mapping):
                return {name: chosen(value) for name, value in own.items()}
            if isinstance(own, tuple):
                return tuple(map(chosen, own))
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


def inverses(rule: Radau, matrices: Tensor, lengths: Tensor) -> Inverse:
    """Those of the slopes, for each shift.

    Small ones are real and imaginary parts, of shape (shift, entry, test, member). Large ones
    are only factored, which takes a third of the work, since each serves few corrections. They are
    complex, in single precision, and lie in memory as LAPACK wants them.
    """
    shifts = _real_form(rule)[0]
    if matrices.shape[1] > SMALL:
        rates = shifts[:, None] / lengths
        # The rows differ so much in size that single precision would overflow.
        own, orders = matrices.permute(3, 0, 2, 1), torch.arange(len(matrices), device=rates.device)
        peaks = torch.maximum(own.amax(2), -own.amin(2))
        heights = (peaks * rates[0].abs()[:, None, None] ** orders[:, None]).amax(1)
        powers = (rates.T[..., None] ** orders).to(torch.complex64)
        shifted = powers.new_empty(*powers.shape[:2], *own.shape[2:])
        pivots = torch.empty_like(shifted[..., 0], dtype=torch.int32)
        step = RUN_NUMBERS // shifted[0].numel() + 1
        for run in (slice(k, k + step) for k in range(0, len(own), step)):
            scaled = (own[run] / heights[run, None, None]).flatten(2).to(powers)
            torch.bmm(powers[run], scaled, out=shifted[run].flatten(2))
            factors, infos = shifted[run].mT, pivots.new_empty(pivots[run].shape[:2])
            torch.linalg.lu_factor_ex(factors, out=(factors, pivots[run], infos))
        return shifted.movedim(0, -1), pivots.movedim(0, -1), heights.T
    scaled = matrices.clone()
    for order in range(1, len(matrices)):
        scaled[order:] /= lengths
    table = torch.linalg.vander(shifts, N=len(matrices))
    return _eliminated(
        mixed(table.real.contiguous(), scaled), mixed(table.imag.contiguous(), scaled)
    )


def _eliminated(real: Tensor, imag: Tensor) -> Inverse:
    """Gauss and Jordan's inverse of (shift, row, column, member), with one order of the rows.

    The parts are kept apart, since torch's complex products are several times slower.
    """
    from scipy.optimize import linear_sum_assignment

    usual = real[0, ..., :16].hypot(imag[0, ..., :16]).nan_to_num(0.0, 0.0, 0.0).mean(-1)
    rows = linear_sum_assignment(-np.log(usual.numpy(force=True).T + TINY))[1]
    is_moved = (rows != np.arange(len(rows))).any()
    real, imag = (real[:, rows], imag[:, rows]) if is_moved else (real, imag)
    for k in range(len(rows)):
        own = slice(k, k + 1)
        x, y = real[:, own], imag[:, own]
        a, b = x[:, :, own], y[:, :, own]
        scale = (a * a).addcmul_(b, b).reciprocal_()
        c, d = a * scale, b * scale
        x[:, :, k], y[:, :, k] = 1, 0
        crossed = x * d
        x.mul_(c).addcmul_(y, d)
        y.mul_(c).sub_(crossed)
        for u, v in (real[:, :k], imag[:, :k]), (real[:, k + 1 :], imag[:, k + 1 :]):
            if u.numel():
                c, d = u[:, :, own].clone(), v[:, :, own].clone()
                u[:, :, k], v[:, :, k] = 0, 0
                u.addcmul_(c, x, value=-1).addcmul_(d, y)
                v.addcmul_(c, y, value=-1).addcmul_(d, x, value=-1)
    columns = np.argsort(rows)
    return (real[:, :, columns], imag[:, :, columns]) if is_moved else (real, imag)


def solved(rule: Radau, inverse: Inverse, residual: Tensor, is_transposed: bool = False) -> Tensor:
    """The correction of the stages for a residual."""
    _, into, back = _real_form(rule)
    into, back = (back.T, into.T) if is_transposed else (into, back)
    parts = mixed(into, residual).view(-1, 2, *residual.shape[1:])
    if inverse[0].is_complex():
        factors, pivots = (own.movedim(-1, 0) for own in inverse[:2])
        parts = parts if is_transposed else parts.div_(inverse[2])
        units = parts.abs().amax((0, 1, 2)).clamp(min=TINY)
        columns = torch.view_as_complex((parts / units).permute(3, 0, 2, 1).float().contiguous())
        own = torch.linalg.lu_solve(factors.mT, pivots, columns[..., None], adjoint=is_transposed)
        found = torch.view_as_real(own[..., 0]).permute(1, 3, 2, 0) * units
        found = found.div_(inverse[2]) if is_transposed else found
    else:
        reals, imags = (own.unbind(1 if is_transposed else 2) for own in inverse)
        entries, sign = parts[:, :, :, None].unbind(2), -1 if is_transposed else 1
        found = reals[0][:, None] * entries[0]
        first, second = found.unbind(1)
        for k, entry in enumerate(entries):
            if k:
                found.addcmul_(reals[k][:, None], entry)
            first.addcmul_(imags[k], entry[:, 1], value=-sign)
            second.addcmul_(imags[k], entry[:, 0], value=sign)
    return mixed(back, found.reshape(len(into), *residual.shape[1:]))


@dataclass
class Corrections(Slabs):
    """`floors` are the least squares of the fields' sizes, and `aims` the relative errors to reach.

    `rates` is the ratio of two corrections, as far as it is known.
    """

    inverse: Inverse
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
        means = increments.new_full((1, len(increments)), 1 / len(increments))
        for count in range(1, most + 1):
            tick()
            with self.bound():
                residual = system.residual(self.times, self.jets(rule, increments))
            increments.sub_(correction := solved(rule, self.inverse, residual))
            moves = system.gathered(mixed(means, correction.square_())[0])
            if count < 4:  # A field that sets out from zero is as large as its corrections.
                self.floors = torch.maximum(self.floors, moves)
            norms = (moves / self.floors).amax(0).sqrt_()
            if last is not None:
                self.rates = torch.where(is_done, self.rates, norms / last)
            is_done = norms * (2 * self.rates).clamp(1e-3, 1) <= self.aims
            if count == 1:
                self.rates = self.rates * ~is_done
            is_slow = ~is_done & (norms < torch.inf)
            is_slow = is_slow if count < 4 else is_slow & (self.rates < 0.8)
            last, slow = norms, int(is_slow.count_nonzero())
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
