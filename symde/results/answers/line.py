"""A section of one variable, sampled so finely that it is monotone from point to point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.networks.swept import chebyshev_points, chebyshev_series
from symde.results.answers.layout import knots
from symde.results.answers.noise import Noise
from symde.results.answers.section import Section

NODES = 17
# Even panels to begin with, beside the patches. More see narrower spikes in an expression.
PANELS, COSTLY_PANELS = 256, 16
MOST_PANELS = 400_000
# A panel is resolved if its last Chebyshev weights are below this share of the noise.
RESOLVED = 0.05
# What rounding leaves of a value, relative to those around it.
ROUNDING = 1e-13
EPS = float(np.finfo(float).eps)
# Places in a panel between which its slope is looked at for a change of sign.
SLOPES = np.linspace(-1, 1, 49)


class Line(NamedTuple):
    """Rising `places`, the `values` there, with NaN for none, and the `noise` of those."""

    places: NDArray
    values: NDArray
    noise: NDArray


@np.errstate(all="ignore")
def trace(section: Section) -> Line:
    """Panels are halved until a polynomial fits, which homes in on jumps, poles and sides."""
    (axis,) = section.free
    edges = knots(section.solved, axis, COSTLY_PANELS if section.is_costly else PANELS)
    low, high, parts = edges[:-1], edges[1:], []
    noise_of = Noise(section, _nodes(low, high)[:, ::2].reshape(-1, 1))
    floor, least, count = None, EPS * (high - low), 0
    while len(low):
        if (count := count + len(low)) > MOST_PANELS * (0.01 if section.is_costly else 1):
            name = section.solved.names[axis]
            raise ProblemError(
                f"{section.text} changes too often to be followed, near {name} = "
                f"{np.median(low):.6g}. Solve on a shorter range, or leave that place out."
            )
        places = _nodes(low, high)
        values = section(places.reshape(-1, 1))
        noise = noise_of(places.reshape(-1, 1), values).reshape(places.shape)
        values = values.reshape(places.shape)
        known, reach = np.isfinite(values), np.fmax(np.abs(low), np.abs(high))
        plain = np.where(known, values, 0)
        # Medians, since a pole or a jump must not count.
        floor = ROUNDING * np.median(np.abs(plain), axis=1) if floor is None else floor
        slopes = np.median(np.nan_to_num(np.abs(np.diff(plain) / np.diff(places))), axis=1)
        noise += (floor + 8 * EPS * reach * slopes)[:, None]
        series = plain @ chebyshev_series(NODES).T
        allowed = RESOLVED * np.median(noise, axis=1) + 4 * EPS * reach * slopes
        allowed += ROUNDING * np.abs(plain).max(axis=1)
        is_smooth = known.all(axis=1) & (np.abs(series[:, -4:]).max(axis=1) <= allowed)
        is_done = is_smooth | ~known.any(axis=1) | (high - low <= np.fmax(least, 8 * EPS * reach))
        rows, turns = _turns(series[is_smooth])
        rows = np.flatnonzero(is_smooth)[rows]
        turns = low[rows] + (high - low)[rows] * (turns + 1) / 2
        parts.append(Line(*(own[is_done].ravel() for own in (places, values, noise))))
        if len(turns):
            found = section(turns[:, None])
            own = noise_of(turns[:, None], found) + (floor + 8 * EPS * reach * slopes)[rows]
            parts.append(Line(turns, found, own))
        low, high, floor, least = (own[~is_done] for own in (low, high, floor, least))
        middle = (low + high) / 2
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
        floor, least = np.tile(floor, 2), np.tile(least, 2)
    whole = Line(*map(np.concatenate, zip(*parts, strict=True)))
    if np.isnan(whole.values).all():
        raise section.nowhere()
    order = np.unique(whole.places, return_index=True)[1]
    return Line(*(own[order] for own in whole))


def bisected(
    holds: Callable[[NDArray], NDArray], good: NDArray, bad: NDArray, steps: int = 52
) -> tuple[NDArray, NDArray]:
    """Pairs of points (pair, ...), drawn together around where a test ceases to hold."""
    for _ in range(steps if len(good) else 0):
        middle = (good + bad) / 2
        if ((middle == good) | (middle == bad)).all():
            break
        is_good = holds(middle).reshape(-1, *[1] * (good.ndim - 1))
        good, bad = np.where(is_good, middle, good), np.where(is_good, bad, middle)
    return good, bad


def _nodes(low: NDArray, high: NDArray) -> NDArray:
    shares = (chebyshev_points(NODES) + 1) / 2
    return np.outer(low, 1 - shares) + np.outer(high, shares)


def _turns(series: NDArray) -> tuple[NDArray, NDArray]:
    """The rows of some series (row, degree), and the places in [-1, 1] where those turn."""
    slopes = chebyshev.chebder(series.T)
    rises = chebyshev.chebval(SLOPES, slopes) > 0
    rows, gaps = np.nonzero(np.diff(rises))
    own, first = slopes[:, rows], rises[rows, gaps]

    def holds(places: NDArray) -> NDArray:
        return (chebyshev.chebval(places, own, tensor=False) > 0) == first

    return rows, bisected(holds, SLOPES[gaps], SLOPES[gaps + 1], 46)[0]
