"""Searches along a line for the places where a function changes, dips or is rough."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from math import asinh, isfinite
from typing import NamedTuple

import numpy as np

from symde.compiler.callables.differences import EPS, Array

Line = Callable[[Array], Array]

# Finds a few thousand switches, and a bump as narrow as 1e-5 of the range, in a millisecond.
SAMPLES = 2**14 + 1
ZOOM = np.linspace(0.0, 1.0, 33)
# Each round narrows a bracket at least 16 times, so these take one cell down to rounding.
ROUNDS = 11
# More dips or rough spots than this are an oscillation, which collocation points do see.
MOST_SPOTS = 300
# Fourth differences of a bump 1/50 of the range wide, as a share of its height.
ROUGH = 1e-9
# An infinite range is scanned evenly up to NEAR from its end or from zero, and ever more
# coarsely up to FAR. Where it needs a size, it counts as USUAL times the distance from there.
NEAR, FAR, USUAL = 1e-2, 1e6, 8.0


class Spot(NamedTuple):
    """A narrow feature. A width of zero is a break; there, `jumps` tells a jump from a kink."""

    centre: float
    width: float
    jumps: bool = False


def anchor(low: float, high: float) -> float:
    """The finite end of a range, or zero if it has none."""
    return next(x for x in (low, high, 0.0) if isfinite(x))


def window(low: float, high: float, reach: float = USUAL / 2) -> tuple[float, float]:
    """The range, with each infinite end brought within reach."""
    start = anchor(low, high)
    return low if isfinite(low) else start - reach, high if isfinite(high) else start + reach


def extent(low: float, high: float, near: float | None = None) -> float:
    """The length of a range, or what stands for that of an infinite one near a point."""
    if isfinite(high - low):
        return high - low
    return USUAL * max(1.0, 0.0 if near is None else abs(near - anchor(low, high)))


def spread(low: float, high: float, shares: Array) -> Array:
    """The points at these shares of a range, which is stretched if it is infinite."""
    if isfinite(high - low):
        return low + (high - low) * shares
    start = anchor(low, high)
    first, last = (asinh((end - start) / NEAR) for end in window(low, high, FAR))
    return start + NEAR * np.sinh(first + (last - first) * shares)


def grid(low: float, high: float, known: Sequence[float] = ()) -> Array:
    """Increasing samples of a range, among which are the `known` points."""
    samples = _samples(low, high)
    if not known:
        return samples
    extra = np.setdiff1d(known, samples[np.searchsorted(samples[:-1], known)])
    return np.insert(samples, np.searchsorted(samples, extra), extra)


@lru_cache(maxsize=8)
def _samples(low: float, high: float) -> Array:
    if isfinite(high - low):
        return np.unique(np.linspace(low, high, SAMPLES))
    return np.unique(spread(low, high, np.linspace(0, 1, SAMPLES)))


def crossings(line: Line, x: Array, targets: Array | list[float]) -> list[float]:
    """The points at which a function passes one of the increasing targets."""
    return changes(lambda x: np.searchsorted(targets, line(x)).astype(float), x)


def changes(label: Line, x: Array) -> list[float]:
    """The points at which a stepwise constant function changes, at most one per cell of x."""
    values = label(x)
    cells = np.flatnonzero(np.abs(np.diff(values)) > 0)
    left, right, rows = x[cells], x[cells + 1], np.arange(len(cells))
    for _ in range(ROUNDS if cells.size else 0):
        nodes = _between(left, right)
        first = (label(nodes)[:, 1:] != values[cells, None]).argmax(1)
        left, right = nodes[rows, first], nodes[rows, first + 1]
    return [plainest(ends) for ends in zip(left.tolist(), right.tolist(), strict=True)]


def dips(depth: Line, x: Array, *, ends: bool = True) -> Array:
    """The local minima of a function, deepest first."""
    beyond = [np.inf if ends else -np.inf]
    values = np.concatenate([beyond, _finite(depth(x)), beyond])
    inner = values[1:-1]
    # The margin keeps the rounding noise on a plateau from counting.
    rise = np.maximum(values[:-2], values[2:]) - inner > 8 * EPS * np.abs(inner)
    cells = np.flatnonzero(
        (inner < values[:-2]) & (inner <= values[2:]) & (rise | np.isneginf(inner))
    )
    cells = cells[np.argsort(inner[cells], kind="stable")]
    if not 0 < len(cells) <= MOST_SPOTS:
        return x[:0]
    left, right = x[np.maximum(cells - 1, 0)], x[np.minimum(cells + 1, len(x) - 1)]
    rows, last = np.arange(len(cells)), len(ZOOM) - 1
    for _ in range(ROUNDS):
        nodes = _between(left, right)
        values = _finite(depth(nodes))
        # The bottom of a smooth dip is flat to rounding: take its middle.
        best = (values.argmin(1) + last - values[:, ::-1].argmin(1)) // 2
        left, right = nodes[rows, np.maximum(best - 1, 0)], nodes[rows, np.minimum(best + 1, last)]
    return nodes[rows, best]


def widths(depth: Line, centres: Array, low: float, high: float) -> Array:
    """How far from each centre the function has risen by one, on its steeper side."""
    size, (low, high) = extent(low, high), window(low, high, FAR)
    distances = size * 2.0 ** np.arange(-52, np.log2((high - low) / size) + 0.25, 0.25)
    sides = [np.clip(centres[:, None] + sign * distances, low, high) for sign in (-1, 1)]
    risen = np.fmax(*map(depth, sides)) >= depth(centres)[:, None] + 1
    return np.where(risen.any(1), distances[risen.argmax(1)], np.inf)


def rough_spots(function: Line, low: float, high: float) -> list[Spot]:
    """The jumps, kinks and narrow bumps of a function, from its values alone."""
    if not isfinite(high - low):
        near, far = (window(low, high, reach) for reach in (2 * USUAL, 2 * USUAL**3))
        beyond = [s for s in rough_spots(function, *far) if not near[0] < s.centre < near[1]]
        return rough_spots(function, *near) + beyond
    # Not the ends themselves, where it may be singular.
    x = np.linspace(low, high, SAMPLES + 2)[1:-1]
    values = function(x)
    finite = values[np.isfinite(values)]
    if not finite.size:
        return []
    noise = max(ROUGH * np.ptp(finite), 256 * EPS * np.abs(finite).max())
    return list(_rough_spots(function, x, values, noise, widest=(high - low) / 8))


def plainest(numbers: Iterable[float]) -> float:
    """Of numbers that are equal to rounding, the one that a person would have written."""
    return min(numbers, key=lambda number: len(repr(number)))


def _rough_spots(
    function: Line, x: Array, values: Array, noise: float, widest: float
) -> Iterator[Spot]:
    roughness = np.abs(np.diff(values, 4))
    flagged = np.flatnonzero(roughness > noise)
    runs = np.split(flagged, np.flatnonzero(np.diff(flagged) > 4) + 1)
    if not flagged.size or len(runs) > MOST_SPOTS:
        return
    for run in runs:
        start, stop = run[0], run[-1] + 4
        left, right = float(x[start]), float(x[stop])
        if len(run) > 8:
            if right - left < widest and roughness[run].max() > 16 * noise:
                yield Spot((left + right) / 2, (right - left) / 8)
        elif right - left < 4096 * np.spacing(max(abs(left), abs(right), EPS * widest)):
            yield _jump(function, x[[start, stop]])
        else:
            # Rough on a few samples only: a break, or a bump that a closer look resolves.
            closer = np.linspace(left, right, 257)
            found = list(_rough_spots(function, closer, function(closer), noise, widest))
            yield from found or [Spot((left + right) / 2, 0.0)]


def _jump(function: Line, ends: Array) -> Spot:
    middle = function(ends).mean()
    found = changes(lambda x: np.sign(function(x) - middle), ends)
    return Spot(found[0] if found else float(ends.mean()), 0.0, jumps=True)


def _between(left: Array, right: Array) -> Array:
    nodes = left[:, None] + (right - left)[:, None] * ZOOM
    nodes[:, -1] = right
    return nodes


def _finite(values: Array) -> Array:
    return np.where(np.isnan(values), np.inf, values)
