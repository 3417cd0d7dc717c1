"""One step along one axis: van Leer's and Hancock's scheme.

Each cell holds a limited line. Its two ends are carried half a step on, and then meet their
neighbours in an upwind flux: Godunov's for one equation, and Harten, Lax and van Leer's for more.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from symde.networks.cells import limited, shares_of
from symde.networks.features import Array
from symde.training.laws.frame import Frame, stacked

# Godunov's flux is the least or the greatest between two states. It is sought at so many: for a
# speed that is constant, one that is linear, and any other.
SAMPLES = 2, 3, 9
# Lines are swept in blocks of about so many numbers, which stay in the processor's cache.
BLOCK = 16_000
# A difference below this part of a density's size moves nothing that counts. If at most this part
# of the cells has larger ones, picking them out pays.
RESTING, MOVING = 1e-11, 0.3
# The work for a block, for a number in it, and for one that rests.
BLOCK_WORK, NUMBER_WORK, RESTING_WORK = 6e-5, 1.5e-8, 5e-9
TINY = 1e-300


class Sweep:
    """For the cells between the `lines` of each axis, and steps of a signed `length`.

    A `careful` one flattens each line whose ends have speeds that are not real, or too quick for
    the step: beside a vacuum, or a very strong shock.
    """

    def __init__(
        self,
        frame: Frame,
        lines: Sequence[Array],
        axis: int,
        length: float,
        reach: float,
        careful: bool,
    ) -> None:
        laws, own = frame.laws, lines[axis]
        self.frame, self.axis, self.careful = frame, axis, careful
        self.direction, widths = laws.directions[axis], np.diff(own)
        self.step, self.quickest = abs(length), widths.min() / abs(length)
        # The limiter's, and the work of the last step.
        self.reach, self.work = reach, 0.0
        # A linear jump does not steepen by itself, so narrow cells take Roe's superbee limiter.
        self.is_sharp = laws.are_linear and laws.count == 1
        facts = np.stack([shares_of(own), self.step / widths, (widths < 1.5 * widths.min()) / 4])
        self.facts = frame.tensor(facts).unbind()
        self.lows, self.highs, self.centres = frame.tensor(
            np.stack([own[:-1], own[1:], own[:-1] + widths / 2])
        )
        self.faces, self.signs = frame.tensor(own), frame.tensor([[[-1.0]], [[1.0]]])
        self.ends = torch.stack([self.lows, self.highs])[:, None]
        self.sides = self.faces[:1], self.faces[-1:]
        self.across = [
            frame.tensor((other[1:] + other[:-1]) / 2)[:, None]
            for other in lines
            if other is not own
        ]
        count = SAMPLES[2 if laws.may_inflect else not laws.are_linear]
        self.samples = frame.tensor(np.linspace(0, 1, count))[:, None, None]
        # On a line, wide cells already spare what rests.
        self.may_rest = len(lines) > 1 and self.direction.rests
        self.floor: Tensor | None = None
        padded = np.pad(facts, ((0, 0), (2, 2)), "wrap")
        if self.direction.sides:
            padded[::2, :3] = padded[::2, -3:] = 0
        self.padded = frame.tensor(padded)

    def __call__(self, state: Tensor, time: Tensor) -> tuple[Tensor, float]:
        """A state (field, line, cell) after a step around a time, and the quickest speed met."""
        self.work = (BLOCK_WORK + RESTING_WORK * state.numel()) * self.may_rest
        if self.may_rest and (found := self._where_moving(state, time)):
            return found
        count, state = max(BLOCK // state[:, 0].numel(), 1), state.contiguous()
        if state.shape[1] <= count:
            return self._block(state, self.across, time)
        blocks = zip(state.split(count, 1), self.across[0].split(count), strict=True)
        states, speeds = zip(*(self._block(own, [at], time) for own, at in blocks), strict=True)
        return torch.cat(states, 1), float(np.max(speeds))

    def _where_moving(self, state: Tensor, time: Tensor) -> tuple[Tensor, float] | None:
        """If few cells differ from their neighbours, just those are swept, laid end to end."""
        if self.direction.sides:
            first, last = self._outside(state[..., :1], state[..., -1:], self.across, time)
            padded = torch.cat([first, first, state, last, last], 2)
        else:
            padded = torch.cat([state[..., -2:], state, state[..., :2]], 2)
        flat, length = padded.flatten(1), padded.shape[2]
        if self.floor is None:
            self.floor = RESTING * flat.abs().amax(1, keepdim=True)
        differs = (flat.diff().abs_() > self.floor).numpy(force=True).any(0)
        is_moving = np.append(differs, False)
        is_moving[1:] |= differs
        is_moving.reshape(-1, length)[:, [0, 1, -2, -1]] = False
        # A cell's own neighbours must be there, with theirs.
        is_read = is_moving.copy()
        for shift in (1, 2):
            is_read[shift:] |= is_moving[:-shift]
            is_read[:-shift] |= is_moving[shift:]
        cells, speed = np.flatnonzero(is_read), 0.0
        if len(cells) > MOVING * len(is_read):
            self.may_rest = False
            return None
        if len(cells):
            rows, columns, is_kept = map(torch.as_tensor, (cells, cells % length, is_moving[cells]))
            line = flat.index_select(1, rows := rows.to(flat.device))[:, None]
            across = (
                [self.across[0][cells // length].T] if self.frame.laws.are_placed else self.across
            )
            new, speed = self._block(
                line, across, time, self.padded.index_select(1, columns.to(rows))
            )
            flat.index_copy_(1, rows, new.where(is_kept.to(new.device), line)[:, 0])
        return padded[..., 2:-2], speed

    def _at(self, along: Tensor, across: list[Tensor], time: Tensor) -> list[Tensor]:
        return self.frame.coordinates([*across[: self.axis], along, *across[self.axis :]], time)

    def _outside(
        self, first: Tensor, last: Tensor, across: list[Tensor], time: Tensor
    ) -> tuple[Tensor, ...]:
        """The states beyond the two ends, from those inside."""
        if not self.direction.sides:
            return last, first
        return tuple(
            self._finite(
                stacked(side.beyond(self._at(x, across, time), own.unbind()), own.shape[1:])
            )
            if side.beyond
            else own
            for side, x, own in zip(self.direction.sides, self.sides, (first, last), strict=True)
        )

    def _block(
        self, state: Tensor, across: list[Tensor], time: Tensor, picked: Tensor | None = None
    ) -> tuple[Tensor, float]:
        """Cells that were `picked` come with their own `facts`, and hold their sides."""
        direction, work = (
            self.direction,
            BLOCK_WORK * min(len(state), 2) + NUMBER_WORK * state.numel(),
        )
        self.work += work * (1.5 if self.careful else 1)
        shares, ratios, sharpness = self.facts if picked is None else picked
        outer = state[..., :1], state[..., -1:]
        steps = torch.cat(
            [outer[not direction.sides], state, outer[bool(direction.sides)]], 2
        ).diff()
        below, above = steps[..., :-1], steps[..., 1:]
        wanted = (below + above) * shares
        if self.is_sharp:
            wanted.addcmul_((below - above).copysign_(wanted), sharpness)
        offsets = limited(below, above, wanted, self.reach)[:, None] * self.signs
        ends, at_ends = state[:, None] + offsets, self._at(self.ends, across, time)
        low, high = self._finite(
            stacked(direction.flux(at_ends, ends.unbind()), ends.shape[1:])
        ).unbind(1)
        middle = torch.addcmul(state, high - low, ratios, value=-0.5)
        if direction.source:
            around = [*self._at(self.centres, across, time), self.lows, self.highs]
            is_read = self.frame.laws.are_open
            slopes = (2 * wanted * ratios / self.step).unbind() if is_read else ()
            middle.add_(self._source(around, state, slopes), alpha=self.step / 2)
        ends = offsets.add_(middle[:, None])
        if self.careful:
            *_, mean, square = direction.waves(at_ends, ends.unbind())
            is_sound = (mean.abs() + square.sqrt() < self.quickest).expand(ends.shape[1:]).all(0)
            middle, ends = middle.where(is_sound, state), ends.where(is_sound, state[:, None])
        lower, upper = ends.unbind(1)
        outer = lower[..., :1], upper[..., -1:]
        first, last = self._outside(*outer, across, time) if picked is None else outer
        below, above = torch.cat([first, upper], 2), torch.cat([lower, last], 2)
        upwind = self._godunov if len(state) == 1 else self._hll
        if picked is not None and len(across[0]) == 1:
            across = [torch.cat([across[0], across[0][:, -1:]], 1)]
        flux, speed = upwind(below, above, self._at(self.faces, across, time))
        state = torch.addcmul(state, flux.diff(), ratios, value=-1)
        if direction.source:
            state.add_(self._source(around, middle, slopes), alpha=self.step)
        return state, speed

    def _source(self, at: list[Tensor], state: Tensor, slopes: Sequence[Tensor]) -> Tensor:
        assert self.direction.source
        return self._finite(stacked(self.direction.source(at, (*state, *slopes)), state.shape[1:]))

    def _finite(self, values: Tensor) -> Tensor:
        """In a vacuum, a momentum over a density is zero."""
        return values.nan_to_num(0.0, 0.0, 0.0) if self.careful else values

    def _godunov(self, below: Tensor, above: Tensor, at: list[Tensor]) -> tuple[Tensor, float]:
        between = torch.lerp(below, above, self.samples)
        flux, speeds, _ = self.direction.waves(at, (between,))
        flux = self._finite(flux.expand(between.shape))
        return torch.where(below < above, flux.amin(0), flux.amax(0)), float(speeds.abs().max())

    def _hll(self, below: Tensor, above: Tensor, at: list[Tensor]) -> tuple[Tensor, float]:
        pair = torch.stack([below, above], 1)
        *fluxes, mean, square = self.direction.waves(at, pair.unbind())
        lower, upper = self._finite(stacked(fluxes, pair.shape[1:])).unbind(1)
        mean, spread = self._finite(mean), self._finite(square.sqrt())
        ahead, back = (mean + spread).clamp_min(TINY), (spread - mean).clamp_min(TINY)
        if ahead.ndim == 3:
            ahead, back = ahead.amax(0), back.amax(0)
        share = back / (ahead + back)
        flux = torch.lerp(lower, upper, share).addcmul_(above - below, share * ahead, value=-1)
        return flux, float(torch.maximum(ahead, back).max())
