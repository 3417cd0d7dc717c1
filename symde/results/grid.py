"""A solution's values on a grid."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symde.errors import ProblemError, mention
from symde.results import sampling
from symde.results.quantity import labels_of, quantities
from symde.results.solved import Solved
from symde.results.vectors import Gathering, flattened, shape_of, stem, wholes
from symde.results.wholes import whole_reading

# Points along each variable that has no coordinate, by the number of variables that are not held.
COUNTS = {1: 201, 2: 101, 3: 41, 4: 21}
FEWEST = 11
# Points times columns: 400 MB of float64.
MOST_NUMBERS = 50_000_000


@dataclass(frozen=True)
class Grid:
    """The `ticks` of each variable, 0-d for one that is held, and `values` of the grid's shape.

    `groups` lists the labels and the shape of each vector, matrix or family among the values.
    """

    ticks: dict[str, NDArray]
    values: dict[str, NDArray]
    groups: dict[str, tuple[list[str], tuple[int, ...]]]

    @property
    def dimensions(self) -> list[str]:
        return [name for name, ticks in self.ticks.items() if ticks.ndim]

    def columns(self) -> dict[str, NDArray]:
        """The variables and then the values, all of the grid's shape."""
        shape = [len(self.ticks[name]) for name in self.dimensions]
        points = sampling.grid([ticks.reshape(-1) for ticks in self.ticks.values()])
        variables = zip(self.ticks, points.T, strict=True)
        columns = {name: column.reshape(shape) for name, column in variables} | self.values
        vectors = {whole: (own, shape_of(own)) for whole, own in wholes(self.ticks).items()}
        return Gathering(columns, vectors | self.groups)


def on_grid(solved: Solved, expressions: Sequence[str], coordinates: Mapping[str, Any]) -> Grid:
    """The unknowns and the expressions, with the variables in the order of calls."""
    asked = quantities(solved, expressions)
    groups = {whole: (names, solved.shapes[whole]) for whole, names in solved.wholes.items()}
    known = {*solved.functions, *solved.names, *groups, *wholes(solved.names)}
    asked = {label: own for label, own in asked.items() if label not in known}
    groups |= {k: (labels_of(solved, k, own), flattened(own)[1]) for k, own in asked.items()}
    chosen = {
        axis: coordinate(solved, axis, value)
        for axis, value in solved.evaluate.arguments.by_axis(coordinates).items()
    }
    held = sum(isinstance(one, np.ndarray) and not one.ndim for one in chosen.values())
    default = COUNTS.get(len(solved.names) - held, FEWEST)
    wanted = {axis: chosen.get(axis, default) for axis in solved.problem.call_order}
    _check_size(solved, wanted, len(wanted) + sum(len(own) for own, _ in groups.values()))
    ticks = {
        axis: np.linspace(*solved.window[axis], one) if isinstance(one, int) else one
        for axis, one in wanted.items()
    }
    points = sampling.grid([solved.evaluate.within(a, one).reshape(-1) for a, one in ticks.items()])
    points = points[:, np.argsort(list(ticks))]
    values = solved.table(points)
    for label, quantity in asked.items():
        found = solved.column(whole_reading(solved, quantity), points)
        values |= zip(groups[label][0], found.reshape(len(points), -1).T, strict=True)
    shape = [len(one) for one in ticks.values() if one.ndim]
    return Grid(
        {solved.names[axis]: one for axis, one in ticks.items()},
        {label: column.reshape(shape) for label, column in values.items()},
        groups,
    )


def coordinate(solved: Solved, axis: int, value: Any) -> int | NDArray:
    """A count, or the values."""
    name = solved.names[axis]
    if isinstance(value, Integral):
        if int(value) < 2:
            raise ProblemError(
                f"{stem(name)}={value} is a count of points, which must be 2 or more. "
                f"To hold {stem(name)} at that value, write {stem(name)}={int(value)}.0."
            )
        return int(value)
    values = solved.evaluate.arguments.array(axis, value)
    if values.ndim > 1 or not values.size:
        raise ProblemError(
            f"{name} takes a count, one value or a row of values, not the shape {values.shape}."
        )
    return values


def _check_size(solved: Solved, wanted: Mapping[int, int | NDArray], columns: int) -> None:
    counts = {axis: one if isinstance(one, int) else one.size for axis, one in wanted.items()}
    if (points := math.prod(counts.values())) * columns > MOST_NUMBERS:
        axis = max(counts, key=counts.__getitem__)
        name, middle = solved.names[axis], float(f"{solved.domain.anchor[axis]:.3g}")
        example = point = f"{stem(name)}={middle}"
        if stem(name) != name:
            example = f'{point}, **{{"{name}": 50}}'
        size = f"{points:,}" if points < 10**12 else f"about 1e{math.log10(points):.0f}"
        raise ProblemError(
            f"This grid has {size} points and {columns} columns, and the limit is "
            f"{MOST_NUMBERS:,} numbers. Ask for fewer points, or hold variables, "
            f"as in {mention('point', example, point)}."
        )
