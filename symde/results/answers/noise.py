"""How far an expression may be from the truth, given the error of the solution."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.language.nodes import Value, find
from symde.results.answers.section import Section
from symde.results.sampling import random_points
from symde.results.solved import Reading

# The error at a point, over the estimate times the largest value. With less, a double zero is
# missed or counted twice; with more, the last zeros of a fading wave are lost.
MARGIN = 4.0
# What each derivative loses beside that.
PER_ORDER = 8.0
LEAST_ERROR = 1e-14
# A value is nudged by so many errors, to see how an expression depends on it. With fewer, a jump
# would pass for noise; with more, the noise beside a pole would be missed.
ERRORS = 30
# The relative nudge of values that are nudged together.
NUDGE = 1e-6
# More values than this are nudged all together, which is cruder.
MOST_VALUES = 6
WITNESSES = 512
# An error in time is set by the values up to this share of the window ahead.
AHEAD = 1 / 32

Size = Callable[[NDArray], NDArray]


class Noise:
    """The size of each value is taken at the `coordinates` (point, free axis), and elsewhere."""

    def __init__(self, section: Section, coordinates: NDArray) -> None:
        self._section, solved = section, section.solved
        expression, points = section.reading.expression, section.placed(coordinates)
        error = MARGIN * max(float(solved.fit.error), LEAST_ERROR)
        self._nudge = min(ERRORS * error, 0.1)
        self._terms: list[tuple[float, Size, Reading, Reading, float]] = []
        self._together: tuple[float, Size] | None = None
        values = sorted(find(expression, Value), key=str)
        if values and (section.is_costly or len(values) > MOST_VALUES):
            nudged = solved.reading(expression.xreplace({v: v * (1 + NUDGE) for v in values}))
            own = section.read(section.reading, points)
            sizes = np.abs(section.read(nudged, points) - own) / NUDGE + np.abs(own)
            self._together = PER_ORDER * error, self._size(points, sizes)
            return
        others = random_points(solved.window, WITNESSES)
        for value in values:
            reading, symbols = solved.reading(value), solved.variables_of[value.name]
            # The line may be one on which the value itself is only noise.
            whole = solved.reading(value.of(value.name, symbols, value.orders))
            sizes = np.concatenate([section.read(reading, points), solved.column(whole, others)])
            size = self._size(np.vstack([points, others]), np.abs(sizes))
            levels = size(points)
            floor = float(levels[levels > 0].min()) if levels.any() else 1.0
            step = sympy.Float(self._nudge) * (sympy.Abs(value) + sympy.Float(floor))
            nudged = solved.reading(expression.xreplace({value: value + step}))
            share = min(error * PER_ORDER ** sum(value.orders), 0.05)
            self._terms.append((share, size, reading, nudged, floor))

    @np.errstate(all="ignore")
    def __call__(self, coordinates: NDArray, values: NDArray) -> NDArray:
        """Where the section has these values."""
        points, read = self._section.placed(coordinates), self._section.read
        if self._together:
            return self._together[0] * self._together[1](points)
        noise = np.zeros(len(points))
        for share, size, reading, nudged, floor in self._terms:
            step = self._nudge * (np.abs(read(reading, points)) + floor)
            slope = np.abs(read(nudged, points) - values) / step
            noise += share * size(points) * np.nan_to_num(slope, posinf=0)
        return noise

    def _size(self, points: NDArray, sizes: NDArray) -> Size:
        """The largest size so far: what grows later in time does no harm before."""
        sizes = np.nan_to_num(sizes, posinf=0)
        if (start := self._start()) is None:
            return lambda at: np.full(len(at), sizes.max())
        axis, origin = start
        ages = np.abs(points[:, axis] - origin)
        order, ahead = np.argsort(ages), AHEAD * np.ptp(self._section.solved.window[axis])
        ages, largest = ages[order], np.maximum.accumulate(sizes[order])
        return lambda at: np.interp(np.abs(at[:, axis] - origin) + ahead, ages, largest)

    def _start(self) -> tuple[int, float] | None:
        """The axis of time, and the time of the first conditions."""
        problem = self._section.solved.problem
        variables = {own.name: own.variables for own in problem.unknowns}
        times = {
            float(at)
            for condition in islice(problem.conditions, 32)
            for value in find(condition.residual, Value)
            for symbol, at in zip(variables[value.name], value.point, strict=True)
            if symbol == problem.time and at.is_number
        }
        if len(times) != 1:
            return None
        return [own.symbol for own in problem.variables].index(problem.time), times.pop()
