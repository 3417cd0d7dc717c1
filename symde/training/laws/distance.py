"""The relative L1 distance of two networks on cells."""

import numpy as np
import torch

from symde.networks.cells import CellNetwork, Cells
from symde.training.laws.frame import Frame

# It is measured at so many times, and in a plane along so many lines at each.
TIMES, LINES = 16, 24
# An unknown below this part of the largest is rounding, and is measured against that.
NOISE = 1e-10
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
        *columns, widths = torch.broadcast_tensors(*frame.coordinates(places, frame.tensor(time)), widths)
        points = torch.stack(columns, -1).flatten(0, -2)
        values = fine(points)
        gaps = gaps + widths.flatten() @ (values - coarse(points)).abs()
        sizes = sizes + widths.flatten() @ values.abs()
    return float((gaps / sizes.clamp_min(NOISE * float(sizes.max()) + 1e-300)).max())
