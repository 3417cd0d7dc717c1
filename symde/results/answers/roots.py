"""Every zero of an expression in one variable.

A zero is a change of sign, a cusp, or a *dip*: a run of points at which the value is below its
noise. How it climbs out of a dip tells a zero from a stretch of zeros, and from a tail that fades.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.results.answers.layout import endless
from symde.results.answers.line import EPS, Line, bisected, trace
from symde.results.answers.section import Section
from symde.results.solved import Solved

# A climb is measured at the noise, at so many times that, and at so many times again.
STEP = 30.0
# The first step over the second is 1 for an exponential, and STEP^(-1/m) for a zero of order m.
FADING, SIMPLE = 0.72, 0.1
# A dip that is so many times wider than its first step is no single zero.
WIDE = 5.0
# Beside a hump below this share of the largest value, a wide dip is the end of a fading wave.
FAINT = 1e-3
# Across a bracket so many times wider, a continuous function changes at least twice as much.
WIDER = 2.0**16


class Climb(NamedTuple):
    """Out of each dip on one side: the `edge`, two `steps`, and the `top` that it leads to.

    A step that the climb does not finish is NaN.
    """

    edge: NDArray
    steps: tuple[NDArray, NDArray]
    top: NDArray


@np.errstate(all="ignore")
def roots(solved: Solved, text: str, held: Mapping[str, Any]) -> NDArray:
    section = Section.of(solved, text, held)
    _check_free(section)
    if section.reading.is_complex:
        section = replace(section, reading=solved.reading(sympy.Abs(section.reading.expression)))
    line = trace(section)
    is_quiet = (np.abs(line.values) <= line.noise) & np.isfinite(line.values)
    found = [find(section, line, is_quiet) for find in (_crossings, _cusps, _dips)]
    return np.unique(np.concatenate(found))


def _check_free(section: Section) -> None:
    solved, free = section.solved, section.free
    if not free:
        raise ProblemError(f"{section.text} has no free variable, in which to look for zeros.")
    if len(free) > 1:
        names = [solved.names[axis] for axis in free]
        point = ", ".join(f"{solved.names[a]}={solved.domain.anchor[a]:.3g}" for a in free[1:4])
        raise ProblemError(
            f"Zeros are found along one variable, and {section.text} has {', '.join(names)}. "
            f"Hold all but one, as in {point}."
        )


def _crossings(section: Section, line: Line, is_quiet: NDArray) -> NDArray:
    """Changes of sign between points that are clear of the noise, but for poles and jumps."""
    signs = np.where(is_quiet, 0, np.sign(line.values))
    if not len(gaps := np.flatnonzero(signs[:-1] * signs[1:] < 0)):
        return np.zeros(0)

    def read(places: NDArray) -> NDArray:
        return section(places.clip(*line.places[[0, -1]])[:, None])

    low, high = bisected(
        lambda at: read(at) * signs[gaps] > 0, line.places[gaps], line.places[gaps + 1]
    )
    width, sizes = WIDER * (high - low), np.abs([read(low), read(high)])
    around = np.abs([read(low - width), read(high + width)])
    is_small = sizes.min(axis=0) <= np.fmin(line.noise[gaps], line.noise[gaps + 1])
    is_zero = (2 * sizes < around).all(axis=0) | (is_small & (sizes <= 2 * around).any(axis=0))
    is_zero &= np.isfinite(sizes).all(axis=0) & (
        (sizes.max(axis=0) < around.max(axis=0)) | is_small
    )
    return np.where(sizes[0] < sizes[1], low, high)[is_zero]


def _cusps(section: Section, line: Line, is_quiet: NDArray) -> NDArray:
    """Zeros so steep, as that of |y|^(1/3), that no float comes near enough to be in a dip."""
    sizes = np.where(is_quiet, 0, line.values)
    before, own, after = (sizes[1:-1] * v for v in (sizes[:-2], sizes[1:-1], sizes[2:]))
    places = line.places[1:-1][(own > 0) & (own < before) & (own <= after)]
    if not len(places):
        return places
    steps = np.outer([-1, 1], [0, EPS * WIDER / 16, EPS * WIDER**2 / 256])
    at = (places[:, None, None] * (1 + steps)).clip(*line.places[[0, -1]])
    around = np.abs(section(at.reshape(-1, 1))).reshape(at.shape)
    places = places[(around[..., 1:] > 2 * around[..., :-1]).all(axis=(1, 2))]
    # Rounding may leave several least values side by side.
    return places[np.diff(places, prepend=-np.inf) > EPS * WIDER * np.abs(places)]


def _dips(section: Section, line: Line, is_quiet: NDArray) -> NDArray:
    changes = np.flatnonzero(np.diff(is_quiet, prepend=False, append=False))
    if not len(changes):
        return np.zeros(0)
    first, last = changes[::2], changes[1::2] - 1
    values = np.append(line.values, np.nan)
    beside = np.array([values[first - 1], values[last + 1]])
    sizes = np.where(is_quiet, np.abs(line.values), np.nan)
    # Near a pole the noise outgrows the value.
    is_pole = np.fmin.reduceat(sizes, first) > np.fmin(*np.abs(beside))
    noise = np.maximum.reduceat(np.where(is_quiet, line.noise, 0), first)
    rims = np.fmax(line.noise[first], line.noise[last])
    level = np.fmin(np.fmin(noise, rims), 0.999 * np.fmin(*np.abs(beside)))
    sides = _climb(section, line, first, -1, level), _climb(section, line, last, 1, level)
    low, high = sides[0].edge, sides[1].edge
    steps = np.array([side.steps for side in sides])
    is_open = np.isnan(beside)
    fades = (steps[:, 0] > FADING * steps[:, 1]).any(axis=0)
    is_faint = np.fmin(*(np.abs(values[side.top]) for side in sides)) < FAINT * _largest(line)
    to_top = np.fmin(
        *(
            np.abs(line.places[side.top] - side.edge) / ~o
            for side, o in zip(sides, is_open, strict=True)
        )
    )
    step = np.fmax(*steps[:, 0])
    tiny = 1e-12 * np.fmax(np.abs(low), np.ptp(section.solved.window[section.free[0]]))
    is_wide = high - low > np.fmax(np.where(np.isnan(step), to_top / 2, WIDE * step), tiny)
    is_far = endless(section.solved, section.free[0])
    is_far = (is_far[0] & (first == 0)) | (is_far[1] & (last == len(line.places) - 1))
    is_stretch = (is_wide & ~fades & ~is_faint & ~np.isnan(step) & ~is_pole) | is_open.all(axis=0)
    for dip in np.flatnonzero(is_stretch & (high - low > tiny)):
        name = section.solved.names[section.free[0]]
        raise ProblemError(
            f"{section.text} is zero, to the solution's accuracy, for all {name} from "
            f"{low[dip]:.6g} to {high[dip]:.6g}, so its zeros cannot be listed. To find where such "
            "a stretch ends, subtract a small number."
        )
    is_jump = ((steps[:, 1] <= 0) | is_open).all(axis=0) & (np.fmax(*np.abs(beside)) > STEP * noise)
    is_zero = (beside[0] * beside[1] < 0) | ~(fades | is_wide | is_far)
    places = np.where(is_open[0], low, np.where(is_open[1], high, (low + high) / 2))
    # The middle best places a multiple zero, and the change of sign a simple one.
    is_simple = (beside[0] * beside[1] < 0) & ~(steps[:, 0] > SIMPLE * steps[:, 1]).all(axis=0)
    places[is_simple] = bisected(
        lambda at: section(at[:, None]) * beside[0, is_simple] > 0, low[is_simple], high[is_simple]
    )[0]
    return places[is_zero & ~is_pole & ~(is_jump & ~is_open.any(axis=0))]


def _largest(line: Line) -> float:
    return float(np.abs(line.values[np.isfinite(line.values)]).max())


def _climb(section: Section, line: Line, rims: NDArray, way: int, level: NDArray) -> Climb:
    """From the outermost points of the dips, toward lower or higher places."""
    places, sizes, noise = (own[::way] for own in (line.places, np.abs(line.values), line.noise))
    count, signs = len(places), np.sign(line.values[::way])
    rims = rims if way > 0 else count - 1 - rims
    # A climb ends where the value falls again, by more than noise, or changes its sign.
    goes_on = (sizes[1:] >= sizes[:-1] - noise[1:]) & (signs[1:] == signs[:-1])
    stops = np.append(np.flatnonzero(~goes_on), count - 1)
    is_open = np.isnan(np.append(sizes, np.nan)[rims + 1])
    tops = np.where(is_open, rims, stops[np.searchsorted(stops, np.fmin(rims + 1, count - 1))])
    levels = level[:, None] * STEP ** np.arange(3)
    above = np.array(
        [
            rim + 1 + np.searchsorted(np.maximum.accumulate(sizes[rim + 1 : top + 1]), own, "right")
            for rim, top, own in zip(rims, tops, levels, strict=True)
        ]
    )
    is_met, marks = above <= tops[:, None], np.full(levels.shape, np.nan)
    marks[is_met] = bisected(
        lambda at: np.abs(section(at[:, None])) <= levels[is_met],
        places[above[is_met] - 1],
        places[above[is_met]],
        44,
    )[0]
    steps = np.abs(np.diff(marks))
    edge = np.where(is_met[:, 0], marks[:, 0], places[rims])
    return Climb(
        edge,
        (steps[:, 0], steps[:, 1]),
        np.where(is_open, -1, tops if way > 0 else count - 1 - tops),
    )
