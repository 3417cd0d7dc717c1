"""Cells that are narrow where the solution bends, and moving a solution between them.

Along each axis, the edges are whole `ticks` of the narrowest width. A cell's width is a power of
two, and so is what its edges are multiples of, so a cell that stays keeps its mean exactly.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from symde.errors import ConvergenceError
from symde.networks.cells import limited, shares_of
from symde.networks.features import Array
from symde.training.laws.frame import Frame

# A cell's second difference may be this many times a density's range over the number of ticks.
# Less wastes cells on what is smooth; more makes its error outweigh that of the jumps.
BEND = 1.0
# Among cells of one width there are at least so many, so that no wave meets a sudden change.
GRADING = 2
# The initial means are taken from so many points along each axis of a cell, by the dimension.
POINTS = {1: 16, 2: 4}
# A stretch between two edges has as many points as there are cells in this part of the range.
STRETCH = 1 / 16


def widest(count: int) -> int:
    """For so many ticks. It grows as their root, so that the widest cells shrink too."""
    return 1 << max(int(np.log2(count) / 2) - 2, 0)


def initial_means(frame: Frame, lines: Sequence[np.ndarray]) -> Tensor:
    """On equal cells. Each stretch between edges has its own points, so no pulse is missed."""
    cuts = []
    for about, own in zip(frame.space, lines, strict=True):
        count, edges = len(own) - 1, np.array(about.edges)
        shares = np.linspace(0, 1, int(count * min(STRETCH, 1 / (len(edges) + 1))) + 2)[:, None]
        inner = (edges[:-1] + np.diff(edges) * shares).ravel()
        even = np.linspace(own[0], own[-1], count * POINTS[len(lines)] + 1)
        cuts.append(np.unique(np.concatenate([even, edges, inner])))
    middles = [(own[1:] + own[:-1]) / 2 for own in cuts]
    values = frame.initial(frame.spread(middles))
    if not values.isfinite().all():
        raise ConvergenceError("The initial values are not finite everywhere.")
    for own, cut, middle in zip(lines, cuts, middles, strict=True):
        cells = np.searchsorted(own[1:-1], middle)
        weights = frame.tensor(np.diff(cut) / np.bincount(cells, np.diff(cut))[cells])
        means = values.new_zeros(len(values), *values.shape[2:], len(own) - 1)
        rows = torch.as_tensor(cells, device=frame.device)
        values = means.index_add_(-1, rows, values.movedim(1, -1) * weights)
    return values


def adapted(state: Tensor, ticks: Array, axis: int, reach: int, pinned: Array) -> Array:
    """New ticks for a state (field, *cells), which suit it while waves cross `reach` of them.

    Cells stay narrow at the `pinned` ticks, as at the rim of an opening in a side.
    """
    means = state.movedim(1 + axis, -1).reshape(len(state), -1, len(ticks) - 1)
    widths, count = np.diff(ticks), int(ticks[-1])
    gaps = state.new_tensor((widths[1:] + widths[:-1]) / 2)
    ranges = means.amax((1, 2)) - means.amin((1, 2))
    ranges = ranges + 1e-9 * means.abs().amax((1, 2)) + 1e-300
    bends = ((means.diff() / gaps).diff().abs().amax(1) / ranges[:, None]).amax(0).numpy(force=True)
    # The widths that would do. The ends are always narrow: anything may come in.
    wanted = np.pad(np.sqrt(BEND / count * widths[1:-1] / (bends + 1e-300)), 1)
    wanted[np.searchsorted(ticks[1:-1], pinned)] = 0
    found, width = [np.arange(0, count + 1, widest(count))], widest(count)
    cells = found[0][:-1]
    while width > 1:
        is_narrow, margin = wanted < width, reach + GRADING * width
        nearest = np.searchsorted(ticks[1:][is_narrow], cells - margin, "right")
        cells = cells[ticks[:-1][is_narrow][nearest] < cells + width + margin]
        width //= 2
        found.append(cells + width)
        cells = np.concatenate([cells, found[-1]])
    return np.sort(np.concatenate(found))


def moved(state: Tensor, old: Array, new: Array, axis: int, reach: float) -> Tensor:
    """The means on new cells, which keep the totals. `reach` is that of the limiter."""
    if len(old) == len(new) and (old == new).all():
        return state
    means, both = state.movedim(1 + axis, -1), np.union1d(old, new)
    centres = (both[1:] + both[:-1]) / 2
    source, target = (np.searchsorted(own, centres) - 1 for own in (old, new))
    offsets = (2 * centres - old[source] - old[source + 1]) / np.diff(old)[source]
    steps = means.diff(prepend=means[..., :1], append=means[..., -1:])
    below, above = steps[..., :-1], steps[..., 1:]
    changes = limited(below, above, (below + above) * state.new_tensor(shares_of(old)), reach)
    rows, columns = (torch.as_tensor(own, device=state.device) for own in (source, target))
    pieces = means[..., rows] + changes[..., rows] * state.new_tensor(offsets)
    pieces *= state.new_tensor(np.diff(both) / np.diff(new)[target])
    totals = means.new_zeros(*means.shape[:-1], len(new) - 1).index_add_(-1, columns, pieces)
    return totals.movedim(-1, 1 + axis)
