"""Vectors and matrices in `given`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from symde.errors import ProblemError


class GivenArray(np.ndarray):
    """One that is known to be no table, so that it is read the same way again."""


def as_array(name: str, value: Any, is_indexed: bool, is_bare: bool) -> GivenArray | None:
    """None for a number or a table. Two rows `(xs, ys)` are a table, unless they are indexed."""
    if isinstance(value, GivenArray):
        return value
    if not (isinstance(value, tuple | list) or len(getattr(value, "shape", ())) > 0):
        return None
    if not (is_indexed or (is_bare and not hasattr(value, "dims"))):
        return None
    try:
        array = np.array(_plain(value))
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        array = np.array("")
    if not is_indexed and (
        array.ndim not in (1, 2) or array.size < 2 or (array.ndim, len(array)) == (2, 2)
    ):
        return None
    if array.dtype.kind not in "biufc" or array.ndim not in (1, 2) or not array.size:
        raise ProblemError(f"given[{name!r}] must be a vector or a matrix of numbers.")
    if not np.isfinite(array).all():
        raise ProblemError(f"given[{name!r}] holds a value that is not finite.")
    return (array.astype(complex) if array.imag.any() else array.real.astype(float)).view(
        GivenArray
    )


def two_rows(given: Mapping[str, Any] | None, bare: Collection[str]) -> tuple[set[str], set[str]]:
    """The names whose value may be a table or a matrix, and those that look more like a matrix."""
    found, matrices = set(), set()
    for name, value in (given or {}).items() if bare else ():
        if name in bare and not (hasattr(value, "dims") or isinstance(value, GivenArray)):
            with suppress(ProblemError):
                array = as_array(name, value, True, True)
                if array is not None and (array.ndim, len(array)) == (2, 2):
                    found.add(name)
                    if array.size <= 4 or not isinstance(value, tuple):
                        matrices.add(name)
    return found, matrices


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    if hasattr(value, "toarray"):
        return value.toarray()
    return value.tolist() if hasattr(value, "detach") else value
