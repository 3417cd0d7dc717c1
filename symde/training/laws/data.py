"""Whether the data of balance laws jump, or disagree where a side meets the start."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from symde.training.laws.frame import Frame
from symde.training.laws.sides import Border

# A jump below this part of a density's range is left to the methods for smooth solutions first.
FAINT = 1e-3
# A line is searched in so many intervals, by the dimension, and a plane along so many lines.
INTERVALS, LINES = {1: 256, 2: 48}, 17
# An interval is narrowed so often, each time to one of so many parts.
ZOOMS, PARTS = 8, 8

# The densities (field, ..., line) at some numbers (..., line).
Along = Callable[[Tensor], Tensor]


def data_jump(frame: Frame) -> bool:
    dimension = len(frame.space)
    sample = frame.initial(frame.spread([lines_of(frame, axis) for axis in range(dimension)]))
    sizes = sample.flatten(1).abs().amax(1)
    for axis, about in enumerate(frame.space):
        across = [
            frame.tensor(lines_of(frame, other)) for other in range(dimension) if other != axis
        ]

        def initial(x: Tensor, axis: int = axis, across: list[Tensor] = across) -> Tensor:
            return frame.initial([*across[:axis], x, *across[axis:]])

        ends = frame.tensor([about.low, about.high])
        if _jumps(initial, ends, dimension, sizes, wraps=about.periodic):
            return True
    span = frame.tensor([frame.laws.start, frame.laws.end])
    for border in Border.all_of(frame):
        if not border.side.beyond:
            continue
        inside = frame.initial(border.places)
        beyond = partial(border.beyond, inside)
        enters = border.entering(inside, span[0]).maximum(border.entering(beyond(span[0]), span[0]))
        gaps = (beyond(span[0]) - inside).abs() * (enters > 0)
        history = beyond(
            frame.tensor(np.linspace(frame.laws.start, frame.laws.end, LINES))[:, None]
        )
        scales = sizes.maximum(history.flatten(1).abs().amax(1))
        if (gaps.amax(1) > FAINT * scales).any() or _jumps(beyond, span, dimension, sizes):
            return True
    return False


def lines_of(frame: Frame, axis: int) -> np.ndarray:
    about = frame.space[axis]
    return about.low + (about.high - about.low) * (np.arange(LINES) + 0.47) / LINES


def _jumps(along: Along, ends: Tensor, dimension: int, sizes: Tensor, wraps: bool = False) -> bool:
    """In each interval, the part that stands out is followed down to about 1e-10 of the range."""
    count = INTERVALS[dimension]
    # A value at the very end, as that of sign(x) at zero, is no jump within the range.
    ends = torch.lerp(ends, ends.flip(0), 1e-9)
    width, first, last = (ends[1] - ends[0]) / count, *ends.sort().values
    # Intervals overlap, or a jump could slip between two.
    shares = torch.linspace(-0.01, 1.01, PARTS + 1).to(ends)[:, None, None]
    lows = (ends[0] + width * torch.arange(count).to(ends))[:, None]
    values = along((lows + width * shares).clamp(first, last))
    ranges = values.flatten(1).amax(1) - values.flatten(1).amin(1) + FAINT * sizes + 1e-300
    ranges = ranges.view(-1, 1, 1, 1)
    if wraps and ((values[:, :1, :1] - values[:, -1:, -1:]).abs() > FAINT * ranges).any():
        return True
    for _ in range(ZOOMS):
        steps = values.diff(dim=1) / ranges
        if not (steps.abs() > FAINT).any():
            return False
        part = (steps - steps.mean(1, keepdim=True)).abs().amax(0).argmax(0)
        lows, width = lows + width * shares.flatten()[part], width * (shares[1] - shares[0])
        values = along((lows + width * shares).clamp(first, last))
    return bool((values.diff(dim=1).abs() > FAINT * ranges).any())
