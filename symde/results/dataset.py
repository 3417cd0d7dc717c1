"""A grid as an xarray Dataset."""

from typing import TYPE_CHECKING, Any

import numpy as np

from symde.errors import SymdeError
from symde.results.grid import on_grid
from symde.results.parts import real_parts
from symde.results.solved import Solved
from symde.results.vectors import gathered, indices, joined, shape_of, wholes

if TYPE_CHECKING:
    import xarray  # type: ignore[import-not-found, unused-ignore]


class MissingPackage(SymdeError, ImportError):
    """An optional dependency is not installed."""


def to_dataset(
    solved: Solved, expressions: tuple[str, ...], coordinates: dict[str, Any]
) -> "xarray.Dataset":
    """Constants are scalar variables. A vector u has one more dimension, `u_index`.

    It holds only what NetCDF stores: real arrays, and text and floats as attributes.
    """
    try:
        import xarray  # type: ignore[import-not-found, unused-ignore]
    except ImportError as error:
        raise MissingPackage(
            'to_xarray needs xarray: pip install "symde[xarray]". '
            "sol.grid(...) gives the same values as NumPy arrays."
        ) from error

    grid, fit = on_grid(solved, expressions, coordinates), solved.fit
    variables: dict[str, Any] = {}
    ticks: dict[str, Any] = dict(grid.ticks)
    values, spreads = grid.values | solved.constants, gathered(fit.standard_errors)
    constants = {whole: (own, shape_of(own)) for whole, own in wholes(solved.constants).items()}
    for name, (labels, shape) in (grid.groups | constants).items():
        more = {f"{name}_{word}": np.arange(1, size + 1) for word, size in _axes(shape)}
        if name in solved.wholes or name in constants:
            more = dict(zip(more, map(np.array, indices(labels)), strict=True))
        ticks |= more
        value = joined([values[label] for label in labels], shape)
        dimensions = [*grid.dimensions * (name in grid.groups), *more]
        known = {"standard_error": spreads[name]} if name in spreads else {}
        variables |= {n: (dimensions, part, known) for n, part in real_parts(name, value).items()}
    texts = {
        "problem": solved.problem.text,
        "notes": "\n".join(solved.problem.notes + fit.notes),
        "shortfall": fit.shortfall,
    }
    attributes = {name: text for name, text in texts.items() if text}
    return xarray.Dataset(variables, ticks, {**attributes, "error": float(fit.error)})


def _axes(shape: tuple[int, ...]) -> list[tuple[str, int]]:
    words = {1: ["index"], 2: ["row", "column"]}.get(len(shape))
    return [*zip(words or (f"index{i + 1}" for i in range(len(shape))), shape, strict=True)]
