"""Values at points, as columns: for the terminal, for JSON and for a CSV file."""

import csv
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.language.tree import vector_of
from symde.problem.model import Problem
from symde.results.parts import real_parts

if TYPE_CHECKING:
    from symde.results.solution import Solution

Columns = dict[str, NDArray]

# Points along a variable that has no value: at most, in print and in a file, and at least.
PRINTED, FILED, FEWEST = 11, 201, 3
# All such variables together take no more points than this.
MOST_ROWS = 101**2
# A point this part of the range past a stop is at the stop, whose time has an error.
ROUNDING = 1e-9


def filled(point: Mapping[str, Any], problem: Problem, most: int) -> dict[str, Any]:
    """With a count for each variable that is left out. It is odd, to include the middle."""
    free = [variable.name for variable in problem.variables if variable.name not in point]
    for count in range(most, FEWEST - 1, -2):
        if count ** len(free) <= MOST_ROWS:
            return {**dict.fromkeys(free, count), **point}
    raise ProblemError(
        f"A table over {len(free)} variables is too large. "
        f"Hold some of them, as in:  --at {vector_of(free[0]) or free[0]}=0"
    )


def tabulate(
    solution: "Solution",
    expressions: Sequence[str],
    points: Sequence[Mapping[str, Any]],
) -> Columns:
    """One row for each point in the domain. A complex column is split in two."""
    names = [variable.name for variable in solution.problem.variables]
    tables = []
    for point in points:
        grid = solution.grid(*expressions, **_before_stop(solution, point))
        grid = {label: column.reshape(-1) for label, column in grid.items()}
        places = {name: grid[name] for name in names}
        if not (inside := solution.inside(**places)).any():
            solution(**places)  # This says which point is outside.
            raise ProblemError("None of the points is in the domain.")
        tables.append({label: column[inside] for label, column in grid.items()})
    columns: Columns = {}
    for label in tables[0]:
        columns |= real_parts(label, np.concatenate([table[label] for table in tables]))
    return columns


def _before_stop(solution: "Solution", point: Mapping[str, Any]) -> Mapping[str, Any]:
    """Nobody can know beforehand where an event will end the range."""
    problem, kept = solution.problem, {**point}
    if any(own.stops for own in problem.events):
        for variable, (low, high) in zip(problem.variables, solution.fit.bounds, strict=True):
            row, is_time = point.get(variable.name), variable.symbol not in problem.spatial
            if isinstance(row, np.ndarray) and (is_time or len(problem.variables) == 1):
                slack = ROUNDING * (high - low)
                inside = row[(low - slack <= row) & (row <= high + slack)].clip(low, high)
                kept[variable.name] = inside if len(inside) else row
    return kept


def aligned(columns: Columns) -> str:
    cells = [[label, *(f"{x:.10g}" for x in column.tolist())] for label, column in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    rows = zip(*cells, strict=True)
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def write_csv(columns: Columns, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    # A spreadsheet would take a heading such as -k*u_x for a formula.
    writer.writerow(label if label[0].isalpha() else f"({label})" for label in columns)
    writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
