"""Whether the data of balance laws jump, or disagree where a side meets the start."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Axis
from symde.errors import ConvergenceError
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
    sizes = frame.initial(samples_of(frame)).flatten(1).abs().amax(1)
    if _jumps_in_space(frame, frame.initial):
        return True
    start, duration = frame.tensor(frame.laws.start), frame.program.axes[frame.time]
    for border in Border.all_of(frame):
        if not border.side.beyond:
            continue
        inside = frame.initial(border.places)
        beyond = partial(border.beyond, inside)
        enters = border.entering(inside, start).maximum(border.entering(beyond(start), start))
        gaps = (beyond(start) - inside).abs() * (enters > 0)
        history = beyond(
            frame.tensor(np.linspace(frame.laws.start, frame.laws.end, LINES))[:, None]
        )
        scales = sizes.maximum(history.flatten(1).abs().amax(1))
        if (gaps.amax(1) > FAINT * scales).any() or _jumps(beyond, duration, dimension, sizes):
            return True
    return False


def require_no_steps(frame: Frame) -> None:
    """Cells read a source at their centres, and would never meet the impulse of a step."""
    if not (kernel := frame.laws.sloped):
        return
    duration, samples = frame.program.axes[frame.time], samples_of(frame)
    places = [own.flatten() for own in torch.broadcast_tensors(*samples)]
    middle = frame.tensor((duration.low + duration.high) / 2)
    in_time = partial(frame.call, kernel, places)
    if _jumps_in_space(frame, partial(frame.call, kernel, time=middle)) or _jumps(
        in_time, duration, len(samples), in_time(middle).abs().amax(1)
    ):
        raise ConvergenceError(
            "The solution jumps, and a source holds the slope of a step, as of one in a river's "
            "bed. The laws do not say what happens within it. Write the step as a short ramp."
        )


def _jumps_in_space(frame: Frame, known: Callable[[list[Tensor]], Tensor]) -> bool:
    dimension, sizes = len(frame.space), known(samples_of(frame)).flatten(1).abs().amax(1)
    for axis, about in enumerate(frame.space):
        across = [
            frame.tensor(lines_of(frame, other)) for other in range(dimension) if other != axis
        ]

        def along(x: Tensor, axis: int = axis, across: list[Tensor] = across) -> Tensor:
            return known([*across[:axis], x, *across[axis:]])

        if _jumps(along, about, dimension, sizes):
            return True
    return False


def samples_of(frame: Frame) -> list[Tensor]:
    return frame.spread([lines_of(frame, axis) for axis in range(len(frame.space))])


def lines_of(frame: Frame, axis: int) -> np.ndarray:
    """Evenly spread, and between the edges."""
    about = frame.space[axis]
    between = (np.add(about.edges[1:], about.edges[:-1]) / 2)[:: len(about.edges) // LINES + 1]
    even = about.low + (about.high - about.low) * (np.arange(LINES) + 0.47) / LINES
    return np.concatenate([even, between])


def _jumps(along: Along, about: Axis, dimension: int, sizes: Tensor) -> bool:
    """In each interval, the part that stands out is followed down to about 1e-10 of the range."""
    count, ends = INTERVALS[dimension], sizes.new_tensor([about.low, about.high])
    # A value at the very end, as that of sign(x) at zero, is no jump within the range.
    ends = torch.lerp(ends, ends.flip(0), 1e-9)
    width, first, last = (ends[1] - ends[0]) / count, *ends.sort().values
    # Intervals overlap, or a jump could slip between two.
    shares = torch.linspace(-0.01, 1.01, PARTS + 1).to(ends)[:, None, None]
    lows = (ends[0] + width * torch.arange(count).to(ends))[:, None]
    values = along((lows + width * shares).clamp(first, last))
    ranges = values.flatten(1).amax(1) - values.flatten(1).amin(1) + FAINT * sizes + 1e-300
    ranges = ranges.view(-1, 1, 1, 1)
    seam = values[:, :1, :1] - values[:, -1:, -1:]
    if about.periodic and (seam.abs() > FAINT * ranges).any():
        return True
    if about.edges:  # A narrow pulse lies between all samples.
        beside = ends.new_tensor([[[about.beside(x, way)] for x in about.edges] for way in (-1, 1)])
        if (
            (pairs := along(beside)).diff(dim=1).abs()
            > FAINT * (ranges + FAINT * pairs[:, :1].abs())
        ).any():
            return True
    for _ in range(ZOOMS):
        steps = values.diff(dim=1) / ranges
        if not (steps.abs() > FAINT).any():
            return False
        part = (steps - steps.mean(1, keepdim=True)).abs().amax(0).argmax(0)
        lows, width = lows + width * shares.flatten()[part], width * (shares[1] - shares[0])
        values = along((lows + width * shares).clamp(first, last))
    return bool((values.diff(dim=1).abs() > FAINT * ranges).any())
