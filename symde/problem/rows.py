"""The table of `each`: a column of numbers for each name, and a row for each member."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symde.errors import ProblemError

MOST_ROWS = 10_000_000


def read_rows(each: Any, given: Collection[str]) -> dict[str, NDArray]:
    """From a mapping or a DataFrame. Whole numbers stay whole, since they may count something."""
    if not hasattr(each, "keys") or not len(each.keys()):
        raise ProblemError("each must map names to rows of numbers, as in each={'k': [1, 2, 3]}.")
    columns = {name: _column(name, each[name]) for name in each.keys()}  # noqa: SIM118
    if twice := columns.keys() & {*given}:
        raise ProblemError(f"{min(twice)} is both in given and in each. Leave one out.")
    if len({len(own) for own in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(own):,}" for name, own in columns.items())
        raise ProblemError(f"The names in each need one value for every member, but {lengths}.")
    return columns


def _column(name: str, values: Any) -> NDArray:
    if hasattr(values, "__len__") and getattr(values, "ndim", True) and len(values) > MOST_ROWS:
        raise ProblemError(f"each takes at most {MOST_ROWS:,} members at a time.")
    try:
        column = np.array(_plain(values))
        column = column.astype(float) if column.dtype == object else column
    except (TypeError, ValueError):
        column = np.array("")
    if column.ndim != 1 or column.dtype.kind not in "biufc" or not len(column):
        raise ProblemError(
            f"each[{name!r}] must be one row of numbers, with one for every member. What all "
            "members share belongs in given, and labels are left out."
        )
    if len(strays := np.flatnonzero(~np.isfinite(column))):
        raise ProblemError(
            f"each[{name!r}] is {column[strays[0]]} in row {strays[0]}, and must be finite."
        )
    return column.astype({"f": float, "c": complex}.get(column.dtype.kind, int))


def _plain(values: Any) -> Any:
    """Tensors as arrays, without their graphs."""
    if isinstance(values, list | tuple) and any(hasattr(own, "detach") for own in values):
        return [*map(_plain, values)]
    return values.tolist() if hasattr(values, "detach") else values
