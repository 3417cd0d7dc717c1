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
TINY = 1e-300


class Sweep:
    """For the cells between the `lines` of each axis, and steps of a signed `length`.

    A `careful` one flattens each line whose ends have speeds that are not real, or too quick for
    the step: beside a vacuum, or a very strong shock.
    """

    def __init__(
        self, frame: Frame, lines: Sequence[Array], axis: int, length: float, careful: bool
    ) -> None:
        laws, own = frame.laws, lines[axis]
        self.frame, self.axis, self.careful = frame, axis, careful
        self.direction, widths = laws.directions[axis], np.diff(own)
        self.step, self.quickest = abs(length), widths.min() / abs(length)
        self.reach = 0.5 if laws.may_inflect else 1.0
        facts = [shares_of(own), self.step / widths, own[:-1], own[1:], own[:-1] + widths / 2]
        self.shares, self.ratios, self.lows, self.highs, self.centres = frame.tensor(np.stack(facts))
        self.faces, self.signs = frame.tensor(own), frame.tensor([[[-1.0]], [[1.0]]])
        self.ends = torch.stack([self.lows, self.highs])[:, None]
        self.sides = self.faces[:1], self.faces[-1:]
        self.across = [
            frame.tensor((other[1:] + other[:-1]) / 2)[:, None] for other in lines if other is not own
        ]
        count = SAMPLES[2 if laws.may_inflect else not laws.are_linear]
        self.samples = frame.tensor(np.linspace(0, 1, count))[:, None, None]

    def __call__(self, state: Tensor, time: Tensor) -> tuple[Tensor, float]:
        """A state (field, line, cell) after a step around a time, and the quickest speed met."""
        count = max(BLOCK // state[:, 0].numel(), 1)
        if state.shape[1] <= count:
            return self._block(state, self.across, time)
        blocks = zip(state.split(count, 1), self.across[0].split(count), strict=True)
        states, speeds = zip(*(self._block(own, [at], time) for own, at in blocks), strict=True)
        return torch.cat(states, 1), float(np.max(speeds))

    def _block(self, state: Tensor, across: list[Tensor], time: Tensor) -> tuple[Tensor, float]:
        def at(along: Tensor) -> list[Tensor]:
            return self.frame.coordinates([*across[: self.axis], along, *across[self.axis :]], time)

        direction = self.direction
        outer = state[..., :1], state[..., -1:]
        steps = torch.cat([outer[not direction.sides], state, outer[bool(direction.sides)]], 2).diff()
        change = limited(steps[..., :-1], steps[..., 1:], self.shares, self.reach)
        centre, slopes = state, ()
        if direction.source:
            around = [*at(self.centres), self.lows, self.highs]
            if self.frame.laws.are_open:
                slopes = (2 * (steps[..., :-1] + steps[..., 1:]) * self.shares * self.ratios / self.step).unbind()
            centre = state.add(self._source(around, state, slopes), alpha=self.step / 2)
        middle, ends = self._halfway(state, centre, change, at(self.ends))
        if self.careful:
            *_, mean, square = direction.waves(at(self.ends), ends.unbind())
            is_sound = (mean.abs() + square.sqrt() < self.quickest).expand(ends.shape[1:]).all(0)
            middle = middle.where(is_sound, centre)
            ends = ends.where(is_sound, centre[:, None])
        lower, upper = ends.unbind(1)
        first, last = lower[..., :1], upper[..., -1:]
        if direction.sides:
            first, last = (
                stacked(side.beyond(at(place), own.unbind()), own.shape[1:]) if side.beyond else own
                for side, place, own in zip(direction.sides, self.sides, (first, last), strict=True)
            )
        else:
            first, last = last, first
        below, above = torch.cat([first, upper], 2), torch.cat([lower, last], 2)
        if self.careful:
            below, above = below.nan_to_num(0.0), above.nan_to_num(0.0)
        upwind = self._godunov if len(state) == 1 else self._hll
        flux, speed = upwind(below, above, at(self.faces))
        state = torch.addcmul(state, flux.diff(), self.ratios, value=-1)
        if direction.source:
            state.add_(self._source(around, middle, slopes), alpha=self.step)
        return state, speed

    def _halfway(
        self, state: Tensor, centre: Tensor, change: Tensor, at: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The centres and the ends (field, end, line, cell) after half a step."""
        offsets = change[:, None] * self.signs
        ends = state[:, None] + offsets
        low, high = self._finite(stacked(self.direction.flux(at, ends.unbind()), ends.shape[1:])).unbind(1)
        middle = torch.addcmul(centre, high - low, self.ratios, value=-0.5)
        return middle, offsets.add_(middle[:, None])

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
