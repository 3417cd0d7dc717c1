"""The finite part of an infinite domain in which something happens."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from symde.problem.model import Problem
from symde.results.sampling import Bounds, finite, random_points

# Distances from the finite end, or from zero. Further out, a network no longer follows growth.
DISTANCES = np.geomspace(1e-12, 1e9, 1261)
# Lines along the infinite axis that are looked at.
LINES = 12
# A curve has settled when it is within this part of its whole swing from its far value.
SETTLED = 0.02
# It must then stay so over this factor in distance, or it counts as growing.
QUIET = 1e3
MARGIN = 1.3
# A network that reaches this far along an infinite range was cut off, and did not stop short.
FAR = 1e4

# The unknown functions at points (point, variable); NaN outside the region.
Table = Callable[[NDArray], Mapping[str, NDArray]]


def opened(problem: Problem, bounds: Bounds) -> Bounds:
    """The bounds, with infinity in place of the far ends that stand in for it."""
    return tuple(
        (
            -math.inf if variable.low.is_infinite and low < min(high, 0) - FAR else low,
            math.inf if variable.high.is_infinite and high > max(low, 0) + FAR else high,
        )
        for variable, (low, high) in zip(problem.variables, bounds, strict=True)
    )


def window(problem: Problem, bounds: Bounds, table: Table) -> Bounds:
    """The bounds, with each infinite end drawn in as far as the solution and the data allow."""
    whole = opened(problem, bounds)
    box = [finite(*ends) for ends in whole]
    for axis, (low, high) in enumerate(whole):
        if math.isfinite(high - low):
            continue
        origin = next((end for end in (low, high) if math.isfinite(end)), 0.0)
        signs = [sign for sign, end in ((-1, low), (1, high)) if math.isinf(end)]
        covered = min(abs(bounds[axis][sign > 0] - origin) for sign in signs)
        distances = DISTANCES[: np.searchsorted(DISTANCES, covered)]
        ticks = origin + np.outer(signs, distances)
        lines = random_points(box, LINES if len(box) > 1 else 1)
        points = np.repeat(lines, ticks.size, axis=0)
        points[:, axis] = np.tile(ticks.ravel(), len(lines))
        curves = (values.reshape(len(lines), *ticks.shape) for values in table(points).values())
        reach = np.max([_reach(one, distances) for one in curves], axis=0)
        if reach.any():
            ends = [origin, *(origin + MARGIN * reach * signs), *_measured(problem, axis)]
            box[axis] = (float(min(ends)), float(max(ends)))
    return tuple(box)


@np.errstate(all="ignore")
def _reach(curves: NDArray, distances: NDArray) -> NDArray:
    """Per side, where curves (line, side, distance) or else their slopes settle; 0 if nowhere."""
    for values in (curves, np.gradient(curves, distances, axis=-1)):
        swing = np.nan_to_num(np.abs(values - values[..., -1:]), posinf=0)
        moving = (swing > SETTLED * swing.max()).any(axis=0)
        reach = (moving * distances).max(axis=-1)
        if reach.max() * QUIET < distances[-1]:
            return reach
    return np.zeros(curves.shape[1])


def _measured(problem: Problem, axis: int) -> list[float]:
    symbol = problem.variables[axis].symbol
    variables = {unknown.name: unknown.variables for unknown in problem.unknowns}
    for one in problem.measurements:
        if one.expression is not None:
            variables[one.name] = problem.variables_in(one.expression)
    return [
        point[variables[one.name].index(symbol)]
        for one in problem.measurements
        if symbol in variables[one.name]
        for point in one.points
    ]
