"""What `solve` returns."""

import keyword
import os
from collections import namedtuple
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from symde.errors import ProblemError
from symde.problem.model import Problem
from symde.results import summary
from symde.results.comparisons import Comparisons
from symde.results.dataset import to_dataset
from symde.results.grid import on_grid
from symde.results.moving import Moving, solved_of
from symde.results.places import column
from symde.results.quantity import Quantity
from symde.results.vectors import gathered
from symde.results.wholes import whole_reading
from symde.training.fit import Fit

if TYPE_CHECKING:
    import xarray  # type: ignore[import-not-found, unused-ignore]
    from matplotlib.animation import FuncAnimation
    from matplotlib.figure import Figure

    from symde.results.answers.extrema import Extreme
    from symde.results.comparison import Comparison, Exact

COMPARE_SECONDS = 30.0


class Solution:
    """The unknowns as a function of the variables: `sol(x=0.5, t=1)` or `sol(0.5, 1)`.

    Numbers give a number, arrays broadcast, and tensors stay differentiable. Several unknowns
    come as a named tuple. `sol["k*u_x"]` is any expression of the language, as a function.
    A vector, as an argument or as a value, has its components along the last axis.
    """

    # Without this, Python would iterate by calling __getitem__ with 0, 1, ...
    __iter__ = None

    def __init__(self, problem: Problem, fit: Fit) -> None:
        if problem.readers:
            problem = replace(problem, **problem.readers(fit.bounds))
        self.problem = problem
        self.fit = fit
        self._solved = solved_of(problem, fit)
        self._comparisons = Comparisons(self._solved)
        self._quantities: dict[str, Any] = {}

    @property
    def error(self) -> float:
        """The estimated relative error of the worst unknown: in L2, or in L1 if it jumps."""
        return float(self.fit.error)

    @property
    def constants(self) -> dict[str, Any]:
        """The value of each unknown constant."""
        return gathered(self._solved.constants)

    @property
    def standard_errors(self) -> dict[str, Any]:
        """The standard error of each constant that was fitted to data."""
        return gathered(self.fit.standard_errors)

    @property
    def events(self) -> NDArray:
        """The time of each event that a `when` describes, in the order in which they happen."""
        return np.array(self.fit.events, dtype=float)

    @property
    def model(self) -> nn.Module:
        """The trained network, from points (point, variable) to values (point, field)."""
        return self._solved.network if isinstance(self._solved, Moving) else self.fit.network

    @property
    def history(self) -> tuple[float, ...]:
        """The loss after each step of training."""
        return self.fit.history

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the text, and what the trainer has to add."""
        return self.problem.notes + self.fit.notes

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        solved, order = self._solved, self.problem.call_order
        is_plain = not any(solved.shapes.values())
        if is_plain and (point := solved.evaluate.lone_point(order, positional, named)):
            values = solved.unknowns_at(point)
        else:
            arguments = solved.evaluate.arguments.bind(order, positional, named)
            here = [{axis: column(axis) for axis in order}] if solved.domain.axes else []
            values = solved.evaluate(solved.whole_unknowns, arguments, order, here)
        return values[0] if len(values) == 1 else self._tuple(*values)

    def inside(self, /, *positional: Any, **named: Any) -> Any:
        """Which of the points lie in the domain. It takes the arguments of a call."""
        evaluate = self._solved.evaluate
        return evaluate.contains(
            evaluate.arguments.bind(self.problem.call_order, positional, named)
        )

    def __getitem__(self, text: str) -> Any:
        """An expression as a function of its variables, or as a number if it has none."""
        if not isinstance(text, str):
            example = self._solved.functions[0]
            raise ProblemError(f'Index a solution with text, as in sol["{example}"].')
        if text not in self._quantities:
            reading = whole_reading(self._solved, self.problem.quantity(text))
            quantity = Quantity(text, reading, self._solved.evaluate)
            self._quantities[text] = quantity if reading.axes else quantity()
        return self._quantities[text]

    def __repr__(self) -> str:
        return summary.as_line(self._solved)

    def _repr_markdown_(self) -> str:
        return summary.as_markdown(self._solved)

    def compare(
        self, exact: "Exact | None" = None, *, time_limit: float = COMPARE_SECONDS
    ) -> "Comparison":
        """The exact solution, and the true error against it.

        SymPy looks for one for up to `time_limit` seconds, unless `exact` gives it: a formula,
        or for several unknowns `"u = ...; v = ..."` or a mapping.
        """
        return self._comparisons.get(exact, time_limit)

    def roots(self, expression: str, /, **held: Any) -> NDArray:
        """Every zero of an expression in its one free variable, in rising order.

        Other variables are held by keyword, as in `sol.roots("u - 0.5", t=1)`.
        """
        from symde.results.answers.roots import roots

        return roots(self._solved, expression, held)

    def max(self, expression: str, /, **held: Any) -> "Extreme":
        """The largest value over the variables that are not held, as `(value, at)`."""
        from symde.results.answers.extrema import extreme

        return extreme(self._solved, expression, held, 1)

    def min(self, expression: str, /, **held: Any) -> "Extreme":
        """As `max`, for the smallest value."""
        from symde.results.answers.extrema import extreme

        return extreme(self._solved, expression, held, -1)

    def to_vtk(self, path: str | os.PathLike[str], /, *expressions: str, **held: Any) -> Path:
        """Write the unknowns and the expressions for ParaView, and return the file to open.

        That is a .vtu, or over time a .pvd with a .vtu beside it for each time. Time takes a count,
        an array or a float, as in `grid`. Any other variable may be held at a number.
        """
        from symde.results.answers.paraview import to_vtk

        return to_vtk([self._solved], path, expressions, held)

    def grid(self, /, *expressions: str, **coordinates: Any) -> dict[str, NDArray]:
        """The variables, the unknowns and the expressions on a grid, as arrays of its shape.

        A coordinate is a count of points (an int), an array of values, or a float that holds the
        variable. Points outside the region have NaN for their values.
        """
        return on_grid(self._solved, expressions, coordinates).columns()

    def to_xarray(self, /, *expressions: str, **coordinates: Any) -> "xarray.Dataset":
        """As `grid`, but as a Dataset that also holds the constants, the error and the text."""
        return to_dataset(self._solved, expressions, coordinates)

    def plot(
        self,
        kind: str = "auto",
        *,
        of: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        exact: "Exact | bool | None" = True,
    ) -> "Figure":
        """Draw the solution, and return the figure. In a script, call `plt.show()` or `savefig`.

        `kind` is "auto", "curves", "phase", "field", "slices", "surface", "flow", "deformed",
        "patches", "residual" or "history". `of` gives expressions to draw in place of the unknowns,
        and `at` holds variables, as in `at={"t": 0.5}`, or zooms in, as in `at={"t": (0, 10)}`. The
        exact solution comes from a short search, or from `exact` as in `compare`; `exact=False`
        leaves it out.
        """
        from symde.results.pictures.plot import plot

        return plot(self._solved, self._comparisons, kind, of, at, exact)

    def animate(
        self,
        *,
        of: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        over: str | None = None,
        frames: int | None = None,
    ) -> "FuncAnimation":
        """An animation over time, or over the variable `over`. `of` and `at` are as in `plot`.

        The number of `frames` follows the solution unless it is given. It plays in a notebook, and
        its `save("u.gif")` needs no ffmpeg.
        """
        from symde.results.pictures.animation import animate

        return animate(self._solved, of, at, over, frames)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the problem and the network to one file, which `symde.load` opens."""
        from symde.files.container import write
        from symde.files.saving import pack

        write(path, pack(self.problem, self.fit))

    @cached_property
    def _tuple(self) -> Any:
        fields = [name + "_" * keyword.iskeyword(name) for name in self._solved.wholes]
        return namedtuple("Values", fields, rename=True)
