"""A grid as an xarray Dataset."""

from typing import TYPE_CHECKING, Any

from symde.errors import SymdeError
from symde.results.grid import on_grid
from symde.results.parts import real_parts
from symde.results.solved import Solved

if TYPE_CHECKING:
    import xarray  # type: ignore[import-not-found, unused-ignore]


class MissingPackage(SymdeError, ImportError):
    """An optional dependency is not installed."""


def to_dataset(
    solved: Solved, expressions: tuple[str, ...], coordinates: dict[str, Any]
) -> "xarray.Dataset":
    """Constants are scalar variables.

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
    for name, value in (grid.values | dict(solved.constants)).items():
        spread, dimensions = fit.standard_errors.get(name), grid.dimensions * (name in grid.values)
        known = {} if spread is None else {"standard_error": float(spread)}
        variables |= {n: (dimensions, part, known) for n, part in real_parts(name, value).items()}
    texts = {
        "problem": solved.problem.text,
        "notes": "\n".join(solved.problem.notes + fit.notes),
        "shortfall": fit.shortfall,
    }
    attributes = {name: text for name, text in texts.items() if text}
    return xarray.Dataset(variables, grid.ticks, {**attributes, "error": float(fit.error)})
