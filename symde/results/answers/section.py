"""An expression as a function of the variables that are not held."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sympy
import torch
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.language.nodes import Over, find
from symde.results.solved import Reading, Solved
from symde.results.vectors import show_point


def held_at(solved: Solved, axis: int, value: Any) -> float:
    number = solved.evaluate.within(axis, value)
    if number.ndim:
        raise ProblemError(f"Hold {solved.names[axis]} at one number, not at several.")
    return float(number)


@dataclass(frozen=True)
class Section:
    """`is_masked` says that the point itself must lie in the region, whatever is read there."""

    solved: Solved
    text: str
    reading: Reading
    held: Mapping[int, float]
    free: tuple[int, ...]
    is_masked: bool
    # Which of some points (point, variable) are left out.
    is_shunned: Callable[[NDArray], NDArray] | None = None

    @classmethod
    def of(cls, solved: Solved, text: str, named: Mapping[str, Any]) -> Self:
        if not isinstance(text, str):
            raise ProblemError(f'Give an expression as text, such as "{solved.functions[0]}".')
        reading = solved.reading(solved.problem.expression(text))
        chosen = solved.evaluate.arguments.by_axis(named)
        held = {axis: held_at(solved, axis, value) for axis, value in chosen.items()}
        region, used = {*solved.domain.axes}, {*reading.axes}
        is_tied = bool(region) and region <= solved.domain.spanned(used)
        is_masked = is_tied and not any(own.keys() & region for own in reading.places)
        used |= region if is_masked else set()
        free = tuple(a for a in solved.problem.call_order if a in used and a not in held)
        return cls(solved, text, reading, held, free, is_masked)

    @property
    def is_costly(self) -> bool:
        """Whether each point takes a quadrature."""
        return bool(find(self.reading.expression, sympy.Integral, Over))

    def __call__(self, coordinates: NDArray) -> NDArray:
        """At coordinates (point, free axis), with NaN where it has no value."""
        return self.read(self.reading, self.placed(coordinates))

    def placed(self, coordinates: NDArray) -> NDArray:
        """Shape: (point, variable)."""
        points = np.tile(self.solved.domain.anchor, (len(coordinates), 1))
        points[:, [*self.held]] = [*self.held.values()]
        points[:, [*self.free]] = coordinates
        return points

    def read(self, reading: Reading, points: NDArray) -> NDArray:
        """Any reading, at those of the points (point, variable) where this one has a value."""
        inside = self._inside(points)
        found = self.solved.unchecked(reading, points[inside])
        values = np.full(len(points), np.nan, dtype=np.result_type(found, float))
        values[inside] = found
        return values

    def place(self, coordinates: NDArray) -> dict[int, float]:
        """The free and the held variables, in the order of calls."""
        point = {**self.held, **dict(zip(self.free, coordinates.tolist(), strict=True))}
        return {axis: point[axis] for axis in self.solved.problem.call_order if axis in point}

    def shown(self, place: Mapping[int, float]) -> str:
        return show_point({self.solved.names[axis]: at for axis, at in place.items()}, 6)

    def nowhere(self) -> ProblemError:
        where = f" at {self.shown(self.held)}" if self.held else ""
        return ProblemError(f"{self.text} has no value anywhere in the domain{where}.")

    @torch.no_grad()
    def _inside(self, points: NDArray) -> NDArray:
        solved, domain = self.solved, self.solved.domain
        inside = solved.inside(points) if self.is_masked else np.ones(len(points), bool)
        inside = inside & ~self.is_shunned(points) if self.is_shunned else inside
        device = next(solved.fit.network.parameters(), torch.zeros(0)).device
        for place in self.reading.places:
            moved = points.copy()
            for axis, at in place.items():
                column = at(torch.from_numpy(points).to(device)).double().cpu()
                column, in_range = solved.evaluate.placed(axis, column)
                moved[:, axis] = column.numpy()
                inside &= in_range.numpy()
            if domain.axes and place.keys() >= {*domain.axes} and inside.any():
                inside[inside] = solved.inside(moved[inside])
        return inside
