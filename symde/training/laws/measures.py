"""How far two marches are apart, and how steep one is."""

import numpy as np
import torch

from symde.networks.cells import CellNetwork, Cells
from symde.networks.features import Array
from symde.training.laws.frame import Frame
from symde.training.laws.march import Run

# It is measured at so many times, and in a plane along so many lines at each.
TIMES, LINES = 16, 24
# An unknown below this part of the largest is rounding, and is measured against that.
NOISE = 1e-10
# A range below this part of the values is little more than single precision's rounding.
FAINTEST = 1e-3
# A jump is watched over so many of a trial's moments.
LAST_MOMENTS = 4
GOLDEN = (5**0.5 - 1) / 2


def distance(frame: Frame, coarse: CellNetwork, fine: CellNetwork) -> float:
    """For the worst unknown. Random points would miss the jumps, so each cell of a line has one."""
    gaps = sizes = frame.tensor(0.0)
    start, end = fine.edges[[0, -1]]
    for index in range(TIMES):
        time, axis = start + (end - start) * (index + GOLDEN) / TIMES, index % len(frame.space)
        bases = [own.bases[int(own.slabs_of(np.array(time)))] for own in (coarse, fine)]
        lines = np.union1d(*(own.lines[axis] for own in bases if isinstance(own, Cells)))
        shares = (np.arange(LINES) + index * GOLDEN % 1) / LINES
        ticks = [own.low + (own.high - own.low) * shares for own in frame.space]
        ticks[axis] = lines[:-1] + np.diff(lines) * (np.arange(len(lines) - 1) * GOLDEN % 1)
        places = frame.spread(ticks)
        widths = frame.tensor(np.diff(lines) / (lines[-1] - lines[0])).view(places[axis].shape)
        *columns, widths = torch.broadcast_tensors(
            *frame.coordinates(places, frame.tensor(time)), widths
        )
        points = torch.stack(columns, -1).flatten(0, -2)
        values = fine(points)
        gaps = gaps + widths.flatten() @ (values - coarse(points)).abs()
        sizes = sizes + widths.flatten() @ values.abs()
    return float((gaps / sizes.clamp_min(NOISE * float(sizes.max()) + 1e-300)).max())


def steepness(frame: Frame, run: Run) -> tuple[Array, Array]:
    """Each unknown's largest change over two of the narrowest cells, and its range.

    Over one, it would depend on where in its cell a shock stands.
    """
    changes, extremes = list[torch.Tensor](), list[torch.Tensor]()
    for basis, means in zip(run.network.bases, run.network.tails, strict=True):
        assert isinstance(basis, Cells)
        means = basis.spread(means)
        extremes += means.transpose(0, 1).flatten(1).aminmax(dim=1)
        for axis, (about, lines) in enumerate(zip(frame.space, basis.lines, strict=True)):
            own, widths = means.movedim(2 + axis, -1).transpose(0, 1), np.diff(lines)
            if about.periodic:
                own, widths = torch.cat([own, own[..., :2]], -1), np.append(widths, widths[:2])
            shares = 4 * widths.min() / (widths[:-2] + 2 * widths[1:-1] + widths[2:])
            steps = (own[..., 2:] - own[..., :-2]).abs() * own.new_tensor(shares)
            changes.append(steps.flatten(1).amax(1))
    largest, ends = (torch.stack(own).double().numpy(force=True) for own in (changes, extremes))
    return largest.max(0), np.ptp(ends, axis=0) + FAINTEST * abs(ends).max(0)


def stands_still(run: Run) -> bool:
    """Whether, on a line, the steepest place stays within a few cells over the last moments."""
    if len(run.counts) > 1:
        return False
    places = [
        lines[0][1 + int(state.diff().abs().amax(0).argmax())]
        for _, lines, state in run.moments[-LAST_MOMENTS:]
    ]
    return bool(np.ptp(places) < 3 * np.ptp(run.moments[0].lines[0]) / run.counts[0])
