"""Whether the conditions on a side match the waves that enter there."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symde.compiler.laws.form import Side
from symde.errors import ConvergenceError
from symde.training.laws.frame import Frame
from symde.training.laws.march import Run

# A side of a plane is looked at in so many places.
PLACES = 33
# A wave slower than this part of the quickest stands still.
STILL = 0.03
# A change below this part of a density's range is none.
FLAT = 1e-3
# A condition that is missed by more than this part of the range does not hold.
MISSED = 0.1


@dataclass(frozen=True)
class Border:
    """The low (0) or the high (1) `end` of an axis of space. States are (field, ..., place)."""

    frame: Frame
    axis: int
    end: int

    @classmethod
    def all_of(cls, frame: Frame) -> Iterator["Border"]:
        for axis, direction in enumerate(frame.laws.directions):
            yield from (cls(frame, axis, end) for end in range(len(direction.sides)))

    @property
    def side(self) -> Side:
        return self.frame.laws.directions[self.axis].sides[self.end]

    @property
    def name(self) -> str:
        about = self.frame.space[self.axis]
        return f"{about.name} = {(about.low, about.high)[self.end]:g}"

    @property
    def places(self) -> list[Tensor]:
        return self.within(1e-9)

    def within(self, depth: float) -> list[Tensor]:
        """Places at a part of the range from the side."""
        shares = [(np.arange(PLACES) + 0.47) / PLACES] * len(self.frame.space)
        shares[self.axis] = np.array([abs(self.end - depth)])
        pairs = zip(self.frame.space, shares, strict=True)
        return [self.frame.tensor(own.low + (own.high - own.low) * share) for own, share in pairs]

    def beyond(self, inside: Tensor, time: Tensor) -> Tensor:
        kernel = self.side.beyond
        return (
            self.frame.call(kernel, self.within(0.0), time, inside.unbind()) if kernel else inside
        )

    def speeds(self, state: Tensor, time: Tensor) -> Tensor:
        """Inward, and complex. Shape: (place, wave)."""
        kernel, count = self.frame.laws.directions[self.axis].slopes, len(state)
        slopes = self.frame.call(kernel, self.within(0.0), time, state.unbind()).nan_to_num(
            0.0, 0.0, 0.0
        )
        return (1 - 2 * self.end) * torch.linalg.eigvals(slopes.T.reshape(-1, count, count))

    def entering(self, state: Tensor, time: Tensor) -> Tensor:
        """How many waves enter at each place."""
        speeds = self.speeds(state, time).real
        return (speeds > STILL * speeds.abs().max() + 1e-300).sum(1)

    def missing(self, inside: Tensor, time: Tensor) -> Tensor:
        """Where more waves enter than there are conditions."""
        stated = self.frame.call(self.side.stated, self.places, time)[0]
        return self.entering(self.beyond(inside, time) / 2 + inside / 2, time) > stated

    def inside(self, lines: tuple[np.ndarray, ...], state: Tensor) -> Tensor:
        pairs = zip(lines, self.places, strict=True)
        cells = (np.searchsorted(own[1:-1], x.numpy(force=True)) for own, x in pairs)
        return state.movedim(0, -1)[tuple(map(torch.as_tensor, cells))].T


def require_real_speeds(frame: Frame) -> None:
    """Without them, the smallest ripple of the data grows at once."""
    ticks = [np.linspace(own.low, own.high, PLACES + 2)[1:-1] for own in frame.space]
    places, count = frame.spread(ticks), frame.laws.count
    for direction in frame.laws.directions * (count > 1):
        state, start = frame.initial(places).unbind(), frame.tensor(frame.laws.start)
        slopes = frame.call(direction.slopes, places, start, state).nan_to_num(0.0, 0.0, 0.0)
        speeds = torch.linalg.eigvals(slopes.flatten(1).T.reshape(-1, count, count))
        if speeds.imag.abs().max() > FLAT * speeds.abs().max():
            raise ConvergenceError(
                "The problem is ill posed: its wave speeds are not real at the start, so it is not "
                "hyperbolic. Check the signs of the fluxes, depths and pressures."
            )


def notes_on_sides(frame: Frame, run: Run) -> list[str]:
    """Raises where what enters is not stated, and there is no steady far state to stand for it."""
    flat = torch.cat([state.flatten(1) for _, _, state in run.moments], 1)
    ranges = (flat.amax(1) - flat.amin(1) + 1e-9 * flat.abs().amax(1))[:, None]
    start, unstated, unmet = frame.tensor(frame.laws.start), [], []
    for border in Border.all_of(frame):
        first = frame.initial(border.places)
        slope = (frame.initial(border.within(FLAT)) - first).abs() / FLAT
        varies = (first - first[:, :1]).abs() + slope > 10 * FLAT * ranges
        if (border.missing(first, start) & varies.any(0)).any():
            raise ConvergenceError(
                f"The solution is not unique: {border.name} is an inflow side, and nothing says "
                "what comes in. Put a condition there for each wave that enters."
            )
        misses = []
        for time, lines, state in run.moments:
            inside, now = border.inside(lines, state), frame.tensor(time)
            if border.missing(inside, now).any():
                unstated.append(border.name)
            gaps = (border.beyond(inside, now) - inside).abs() > MISSED * ranges
            misses.append(float(gaps.any(0).double().mean()))
        if np.mean(misses[1:]) > MISSED and not border.side.is_wall:
            unmet.append(border.name)
    notes = [
        f"Nothing says what comes in at {' and '.join(dict.fromkeys(unstated))}, so the state "
        "beyond was taken to be that just inside."
    ] * bool(unstated)
    return notes + [
        f"The condition at {name} does not hold at all times: it can act only on the waves that "
        "enter there."
        for name in unmet
    ]
