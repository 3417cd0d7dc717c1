"""What `solve` returns for `modes` and for `each`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import sympy
import torch
from numpy.typing import NDArray
from torch import Tensor

from symde.errors import ProblemError
from symde.language.nodes import Value, find
from symde.problem.model import Problem
from symde.results.solution import Solution
from symde.results.vectors import flattened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from symde.results.answers.extrema import Extreme

Indices = slice | Sequence[int] | NDArray | Tensor


class Solutions(Sequence[Solution]):
    """Several solutions of one text: its modes, or one for each row of a table.

    `sols[3]` is a `Solution`, and a slice, a mask or an array of indices gives `Solutions`.
    `sols(t=ts)`, `sols["k*u_x"]`, `constants` and `error` stack along a new first axis.
    `rows` holds each member's row in the table, and `each` the values that it was given.
    """

    def __init__(
        self,
        members: Sequence[Solution],
        rows: Sequence[int] | NDArray | None = None,
        each: Mapping[str, NDArray] | None = None,
    ) -> None:
        # There may be a million, each made only when it is asked for.
        self._members = members
        self.rows: NDArray = np.arange(len(members)) if rows is None else np.asarray(rows, int)
        self.each: dict[str, NDArray] = dict(each or {})

    @property
    def problem(self) -> Problem:
        """That of the first member."""
        return self._some()[0].problem

    @property
    def error(self) -> NDArray:
        """The estimated relative error of each member."""
        return np.array([member.error for member in self], dtype=float)

    @property
    def constants(self) -> dict[str, Any]:
        """The values of each unknown constant."""
        return {name: self.quantity(name) for name in (self[0].constants if self else ())}

    @property
    def standard_errors(self) -> dict[str, Any]:
        """Those of the constants that were fitted to data, in the shape of `constants`."""
        found = [own.standard_errors for own in (self if self.each else self[:1])]
        if not (found and self.each):
            return found[0] if found else {}
        return {name: np.array([own[name] for own in found]) for name in found[0]}

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        return stacked([member(*positional, **named) for member in self])

    def quantity(self, text: str) -> Any:
        """As `sols[text]`: a function of the expression's variables, or else its values."""
        if self and self.problem.measurements and not self.each:
            # Experiments share their constants.
            read = find(sympy.Tuple(*flattened(self.problem.quantity(text))[0]), Value)
            if read and not any(own.point for own in read):
                return self[0][text]
        if not (self and callable(self[0][text])):
            return stacked([member[text] for member in self])

        def function(*positional: Any, **named: Any) -> Any:
            return stacked([member[text](*positional, **named) for member in self])

        return function

    def roots(self, expression: str, /, **held: Any) -> list[NDArray]:
        """Those of each member, as in `Solution.roots`. They may differ in number."""
        return [member.roots(expression, **held) for member in self]

    def max(self, expression: str, /, **held: Any) -> "Extreme":
        """As `Solution.max`, with the values and the places stacked."""
        return stacked([member.max(expression, **held) for member in self._some()])

    def min(self, expression: str, /, **held: Any) -> "Extreme":
        """As `max`, for the smallest values."""
        return stacked([member.min(expression, **held) for member in self._some()])

    def to_vtk(self, path: str | os.PathLike[str], /, *expressions: str, **held: Any) -> Path:
        """As `Solution.to_vtk`, but the series runs over the members, so time must be held."""
        from symde.results.answers.paraview import to_vtk

        members = [member._solved for member in self._some()]
        return to_vtk(members, path, expressions, held, self.rows.tolist())

    def _some(self) -> "Solutions":
        if not self:
            raise ProblemError("These solutions have no members.")
        return self

    def subset(self, indices: NDArray) -> "Solutions":
        """The members at some places, which are all in range and not negative."""
        members = Lazy(len(indices), lambda place: self._members[int(indices[place])])
        each = {name: column[indices] for name, column in self.each.items()}
        return Solutions(members, self.rows[indices], each)

    def plot(
        self, *, of: str | Sequence[str] | None = None, at: Mapping[str, Any] | None = None
    ) -> "Figure":
        """Modes and fields as a sheet, and curves together: if they are many, as bands.

        `of` and `at` are as in `Solution.plot`. For its other kinds, draw one member.
        """
        from symde.results.pictures.several import plot_several

        return plot_several(self, of, at)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all members to one file, which `symde.load` opens."""
        from symde.results.storing import save

        save(self, path)

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Solution]:
        return map(self._members.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, key: int) -> Solution: ...
    @overload
    def __getitem__(self, key: str) -> Any: ...  # type: ignore[overload-overlap, unused-ignore]
    @overload
    def __getitem__(self, key: Indices) -> "Solutions": ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.quantity(key)
        if isinstance(key, Tensor):
            key = key.numpy(force=True)
        if isinstance(key, slice):
            return self.subset(np.arange(*key.indices(len(self))))
        index = np.asarray(key)
        if not index.ndim and index.dtype.kind in "iu":
            if not -len(self) <= index < len(self):
                raise IndexError(f"There is no member {index} among {len(self):,}.")
            return self._members[int(index) % len(self)]
        is_whole = index.dtype.kind in "iub" or not index.size
        if isinstance(key, tuple) or index.ndim != 1 or not is_whole:
            raise ProblemError(
                "Index solutions with text, a whole number, a slice, a mask or a list of indices."
            )
        return self.subset(np.arange(len(self))[index if index.size else []])

    def __repr__(self) -> str:
        about = f" for each {', '.join(self.each)}" if self.each else ""
        if self and not self.each and (name := self.problem.eigenvalue):
            ends = [f"{own._solved.constants[name]:.10g}" for own in (self[0], self[-1])]
            about = f" with {name} from {ends[0]} to {ends[1]}"
        return f"<{len(self):,} Solutions{about}>"


class Lazy(Sequence[Solution]):
    """Members that are made when they are asked for."""

    def __init__(self, count: int, make: Callable[[int], Solution]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self._make(range(self._count)[place])


def stacked(values: Sequence[Any]) -> Any:
    """Along a new first axis. Named tuples and dictionaries are stacked entry by entry."""
    if values and isinstance(values[0], dict):
        return {key: stacked([own[key] for own in values]) for key in values[0]}
    if values and isinstance(first := values[0], tuple):
        return type(first)(*map(stacked, zip(*values, strict=True)))
    if tensors := [own for own in values if isinstance(own, Tensor)]:
        return torch.stack([torch.as_tensor(own, device=tensors[0].device) for own in values])
    return np.array(values)
