"""Where to cut an interval: in half, or in ever shorter steps toward a singular end."""

import numpy as np

from symde.networks.features import Array
from symde.training.adaptation.reading import Reading
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.space import Space

# Toward a singular end, each interval is this many times shorter than the last.
GRADING = 4
# How clearly the trouble must lie at an end, from 0 to 1, for a grading to start there.
LEANING = 0.6
# No interval is split below this part of its range, or of its distance from zero. In one
# variable, where small patches cost little, the first limit is its square.
NARROWEST = 1e-12
# Weights that fall by less than this factor from one feature to the next fall slowly.
SLOW_DECAY = 0.4


def graded_edges(reading: Reading, axis: int, excess: Array, marked: np.ndarray) -> Array:
    """New edges: an interval is halved, unless its trouble lies at an end where the text breaks."""
    mesh, about = reading.space.mesh, reading.space.program.axes[axis]
    edges, new, graded = mesh.edges[axis], {}, []
    breaks = np.isin(edges, [about.low, *about.edges, about.high])
    for interval in np.flatnonzero(marked).tolist():
        low, high = edges[interval : interval + 2]
        lean = _lean(reading, axis, interval) if breaks[interval : interval + 2].any() else (0, 0)
        beside = excess[[min(interval + 1, len(excess) - 1), max(interval - 1, 0)]]
        tip = reading.space.tips[axis][interval] | (beside < 0.3 * excess[interval])
        ends = [
            e for e in (0, 1) if breaks[interval + e] and lean[e] > (0.0 if tip[e] else LEANING)
        ]
        levels = np.clip(round(np.log(excess[interval]) / np.log(GRADING) / 3), 1, 2)
        # Deep in a grading, patches are too small for their own errors to matter: stride faster.
        ratio = GRADING * (2 if high - low < mesh.span(axis) / 50 else 1)
        steps = (high - low) * ratio ** -np.arange(1.0, levels + 1)
        new[interval] = [high - steps if end else low + steps for end in ends] or [
            [(low + high) / 2]
        ]
        graded += [interval] * bool(ends)
    if graded and len(reading.space.across) > 1:
        # The others' tails are mostly the echo of the singularity, and will fall with it.
        new = {
            i: cuts for i, cuts in new.items() if i in graded or excess[i] >= excess[graded].max()
        }
    return np.union1d(edges, np.concatenate([cut for cuts in new.values() for cut in cuts]))


def splittable(mesh: Mesh, axis: int) -> np.ndarray:
    edges = mesh.edges[axis]
    return np.diff(edges) > NARROWEST * np.maximum(
        mesh.span(axis) * NARROWEST ** (len(mesh.edges) == 1), np.abs(edges[1:])
    )


def deepened(space: Space, levels: int, ratio: float) -> Mesh:
    """The mesh with each of its gradings carried further."""
    mesh = space.mesh
    for axis in space.across:
        edges = mesh.edges[axis]
        interval, end = np.nonzero(space.tips[axis] & splittable(mesh, axis)[:, None])
        tip, rim = edges[interval + end], edges[interval + 1 - end]
        new = tip + (rim - tip) * ratio ** -np.arange(1.0, levels + 1)[:, None]
        mesh = mesh.with_edges(axis, np.union1d(edges, new))
    return mesh


def _lean(reading: Reading, axis: int, interval: int) -> tuple[float, float]:
    """How much, from 0 to 1, an interval's tail is that of a singularity at each end.

    That, or a layer, makes the weights fall slowly, with signs that add up at that end.
    """
    counts, width = reading.space.mesh.counts, reading.space.mesh.widths[axis]
    coefficients = reading.space.within(reading.solved.state.coefficients)
    lines = coefficients.unflatten(0, counts).select(axis, interval)
    scaled = lines.movedim((len(counts) - 1, len(counts) + axis), (0, -1)).cpu().numpy()
    scaled = scaled.reshape(len(scaled), -1, width) / reading.reach.clip(1e-300)[:, None, None]
    pairs = scaled.reshape(-1, width // 2, 2)[:, -3:]
    sizes = np.linalg.norm(pairs, axis=(0, 2))
    if sizes[2] <= SLOW_DECAY**4 * sizes[0]:
        return 0.0, 0.0
    tail = (pairs / sizes.clip(1e-300)[:, None]).reshape(-1, 6)
    whole = np.linalg.norm(np.abs(tail).sum(axis=1))
    left, right = (np.linalg.norm(tail @ sign ** np.arange(6)) for sign in (-1.0, 1.0))
    return float(left / whole), float(right / whole)
