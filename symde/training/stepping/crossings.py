"""Where some functions on a slab change their signs, however briefly."""

from collections.abc import Callable, Iterator
from math import cos, pi
from typing import NamedTuple

import numpy as np

from symde.networks.features import Array

# A piece is sampled at so many of Chebyshev's points, and its series is searched at so many.
SAMPLES, DENSE = 33, 257
# It is halved while its last weights exceed this part of it, and might hide a zero.
RESOLVED, HIDDEN = 1e-12, 30.0
# A jump or a kink is followed down to this part of the slab, and all in so many pieces.
NARROWEST, MOST_PIECES = 1e-14, 400
# What looks far from zero, but unresolved to this part of its range, is followed down to this part
# of the slab while there are under so many pieces. It may be the foot of a spike.
FOOT, NARROW, SPARE_PIECES = 1e-6, 1e-7, 150
# An exponential is flat where its argument is this far from zero. Nearer, a piece holds only so
# much of that argument, or its samples could miss a pulse.
FLAT = 50.0

_DEGREES = np.arange(SAMPLES)
_NODES, _ANGLES = np.linspace(0, pi, SAMPLES), np.linspace(0, pi, DENSE)
_SHARES = (1 - np.cos(_NODES)) / 2
_SERIES = np.linalg.inv(np.cos(np.outer(_NODES, _DEGREES)))
_DENSE = np.cos(np.outer(_ANGLES, _DEGREES))
_OPENING = -2.0 * _DEGREES**2


class Piece(NamedTuple):
    """From `low` to `high` in the slab: cosine `series` in an angle, and their dense `values`."""

    low: float
    high: float
    series: Array
    values: Array

    def share(self, angle: float) -> float:
        return self.low + (self.high - self.low) * (1 - cos(angle)) / 2

    def opening_slope(self, guard: int) -> float:
        return float(_OPENING @ self.series[:, guard]) / (self.high - self.low)

    def largest(self, until: float) -> Array:
        """The size of each function, up to a share of the slab."""
        part = min((until - self.low) / (self.high - self.low), 1.0)
        count = 1 + int(np.arccos(1 - 2 * max(part, 0.0)) / _ANGLES[1])
        return np.abs(self.values[:count]).max(axis=0) * (part >= 0)


class Crossing(NamedTuple):
    share: float
    guard: int
    side: int


def pieces_of(
    guards: Callable[[Array], Array], noise: Array | float, steep: tuple[int, ...]
) -> list[Piece] | None:
    """`guards` takes shares of the slab to values (share, guard). None if they vary too quickly.

    The `steep` ones are the arguments of exponentials in others.
    """
    pending, found = [(0.0, 1.0)], list[Piece]()
    while pending:
        low, high = pending.pop()
        values = guards(low + (high - low) * _SHARES)
        is_real = np.isfinite(values.sum(axis=0))
        # What has no value crosses nothing, but it may have one in a part of the piece.
        is_open = np.isfinite(values).any(axis=0) & ~is_real if not is_real.all() else False
        series = _SERIES @ np.where(is_real, values, 0.0)
        sizes, tails = np.abs(values), np.abs(series[-6:]).max(axis=0)
        is_rough = tails > RESOLVED * sizes.max(axis=0) + noise
        if is_rough.any():
            reach = np.maximum(HIDDEN * tails, np.abs(np.diff(values, axis=0)).max(axis=0))
            is_near = sizes.min(axis=0) <= reach
            if high - low > NARROW and len(found) < SPARE_PIECES:
                is_near |= tails > FOOT * np.ptp(values, axis=0)
            is_open |= is_rough & is_near
        dense = _DENSE @ series
        if (
            np.any(is_open) or any(_may_hide(dense[:, own]) for own in steep)
        ) and high - low > NARROWEST:
            pending += [((low + high) / 2, high), (low, (low + high) / 2)]
        else:
            found.append(Piece(low, high, series, dense))
        if len(found) > MOST_PIECES:
            return None
    return found


def _may_hide(argument: Array) -> bool:
    reach = np.abs(np.diff(argument)).max()
    return bool(np.abs(argument).min() < FLAT + reach and np.ptp(argument) > FLAT)


def crossings(
    pieces: list[Piece], sides: np.ndarray, noise: Array, fresh: set[int]
) -> list[Crossing]:
    """In order. One that is `fresh` starts on zero, so it has crossed there or not at all."""
    found, sides, fresh = list[Crossing](), sides.copy(), {*fresh}
    for piece in pieces:
        values = piece.values
        # Between two points, a function can dip by a part of this.
        bends = np.abs(values[2:] + values[:-2] - 2 * values[1:-1]).max(axis=0)
        is_near = (values * sides).min(axis=0) <= bends
        for guard in np.flatnonzero(is_near & (noise < np.inf)).tolist():
            angles, own = _with_dips(piece.series[:, guard], values[:, guard], bends[guard])
            for index, side in _turns(own, noise[guard]):
                if side != sides[guard]:
                    earlier = np.flatnonzero(side * own[:index] <= 0)
                    share = 0.0 if guard in fresh else piece.low
                    if len(earlier) and guard not in fresh:
                        ends = slice(earlier[-1], earlier[-1] + 2)
                        share = piece.share(_zero(piece.series[:, guard], angles[ends], own[ends]))
                    found.append(Crossing(share, guard, side))
                    sides[guard] = side
                fresh.discard(guard)
    return sorted(found, key=lambda own: own.share)


def _turns(values: Array, noise: float) -> Iterator[tuple[int, int]]:
    """The first point of each run that is clearly on one side, and that side."""
    clear = np.flatnonzero(np.abs(values) > noise)
    is_above = values[clear] > 0
    for index in [0, *np.flatnonzero(is_above[1:] != is_above[:-1]) + 1] if len(clear) else ():
        yield int(clear[index]), 1 if is_above[index] else -1


def _with_dips(series: Array, values: Array, bend: float) -> tuple[Array, Array]:
    """The dense angles and values, and those of each turning point that is near to zero."""
    steps = values[1:] - values[:-1]
    dips = np.flatnonzero((steps[1:] * steps[:-1] <= 0) & (np.abs(values[1:-1]) < bend)) + 1
    if not len(dips):
        return _ANGLES, values
    angles = _ANGLES[dips]
    for _ in range(4):
        phases = np.outer(angles, _DEGREES)
        moves = (np.sin(phases) @ (series * _DEGREES)) / (np.cos(phases) @ (series * _DEGREES**2))
        angles = (angles - np.nan_to_num(moves)).clip(_ANGLES[dips - 1], _ANGLES[dips + 1])
    order = np.argsort(every := np.append(_ANGLES, angles))
    return every[order], np.append(values, np.cos(np.outer(angles, _DEGREES)) @ series)[order]


def _zero(series: Array, angles: Array, values: Array) -> float:
    """By false position, with the Illinois rule."""
    (a, b), (at_a, at_b) = angles.tolist(), values.tolist()
    for _ in range(60):
        angle = b - at_b * (b - a) / (at_b - at_a)
        if abs(angle - b) < 1e-15 or not (value := float(np.cos(angle * _DEGREES) @ series)):
            break
        a, at_a = (b, at_b) if value * at_b < 0 else (a, at_a * max(1 - value / at_b, 0.5))
        b, at_b = angle, value
    return float(angle)
