"""What `at` asks for: variables that are held, and variables that are zoomed in on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symde.errors import ProblemError, mention
from symde.results.sampling import random_points
from symde.results.solved import Solved
from symde.results.vectors import show_point, show_ranges

# Random points that tell whether a view meets the region.
REGION_POINTS = 20_000
# In a range that is narrower than this share of its ends, ticks would fall on the same number.
NARROWEST = 1e-11
SINGLE = float(np.finfo(np.float32).eps)

Held = dict[int, float]
Zoomed = dict[int, tuple[float, float]]
AT = mention("at", "at=")


def view(solved: Solved, at: Mapping[str, Any]) -> tuple[Held, Zoomed]:
    if not isinstance(at, Mapping):
        raise ProblemError(f'at= takes a mapping, as in at={{"{solved.names[-1]}": 0.5}}.')
    held: Held = {}
    zoomed: Zoomed = {}
    for axis, value in solved.evaluate.arguments.by_axis(at).items():
        if (numbers := solved.evaluate.within(axis, value)).ndim:
            zoomed[axis] = _range(solved, axis, value)
        else:
            held[axis] = float(numbers)
    _check_region(solved, held, zoomed)
    return held, zoomed


def _range(solved: Solved, axis: int, value: Any) -> tuple[float, float]:
    name, bounds = solved.names[axis], solved.domain.bounds[axis]
    if (ends := solved.evaluate.arguments.array(axis, value)).shape != (2,):
        raise ProblemError(f"{AT} takes one number to hold {name}, or a pair for a range of it.")
    if not np.isfinite(ends).all():
        raise ProblemError(f"A range in {AT} must be finite. End that of {name} at a number.")
    low, high = ends.clip(*bounds).tolist()
    # The ends of a periodic variable pass the check of a call wherever they lie.
    if np.abs(ends - (low, high)).max() > solved.domain.slack(axis, SINGLE):
        raise ProblemError(f"A range in {AT} must lie within {show_ranges({name: bounds})}.")
    if high - low <= NARROWEST * max(abs(low), abs(high)):
        raise ProblemError(
            f"A range in {AT} goes from a lower to a higher value, and that of {name} is "
            f"({low:g}, {high:g}). To hold {name}, give one number."
        )
    return low, high


def _check_region(solved: Solved, held: Held, zoomed: Zoomed) -> None:
    domain, names = solved.domain, solved.names
    asked = {**zoomed, **{axis: (value, value) for axis, value in held.items()}}
    if not asked.keys() & {*domain.axes}:
        return
    box = [asked.get(axis, ends) for axis, ends in enumerate(solved.window)]
    anchor = np.clip(domain.anchor, *np.array(box).T)
    # Drawn in toward a point of the region, since it may fill little of the box.
    shares = np.linspace(1, 0, REGION_POINTS)[:, None]
    points = anchor + shares * (random_points(box, REGION_POINTS) - anchor)
    if not (domain.holds(points).any() or domain.mask(points).any()):
        point = show_point({names[axis]: held[axis] for axis in domain.axes if axis in held}, 6)
        ranges = show_ranges({names[axis]: zoomed[axis] for axis in domain.axes if axis in zoomed})
        place = ", ".join(filter(None, [point, ranges]))
        region = solved.problem.show(solved.problem.region)
        raise ProblemError(f"No part of the region {region} lies at {place}.")
