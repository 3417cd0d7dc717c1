"""An earlier solution as the start of a solve: its values, and the patches that it needed."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from math import isfinite

import torch
from torch import Tensor, nn

from symde.compiler.program import Axis, Kernel, Program
from symde.errors import ProblemError, mention
from symde.networks.features import Array


class Start:
    """A network on the box `bounds`, whose columns are named, laid over a program's ranges.

    `solved` compiles the program that the network solves, if it solves one.
    """

    def __init__(
        self,
        network: nn.Module,
        bounds: Sequence[tuple[float, float]],
        variables: Sequence[str],
        outputs: Sequence[str],
        program: Program,
        solved: Callable[[], Program] | None = None,
    ) -> None:
        names = [axis.name for axis in program.axes]
        unknowns = [field.unknown for field in program.fields]
        if sorted(names) != sorted(variables) or not {*unknowns} & {*outputs}:
            raise ProblemError(
                f"{mention('start')} must have the problem's variables and one of its unknowns. "
                f"It is {_signature(outputs, variables)}, and the problem asks for "
                f"{_signature(unknowns, names)}."
            )
        self.network, self.bounds, self._field_count = network, bounds, len(unknowns)
        self.solved = solved
        # For each of the network's axes the program's, and for each field the network's.
        self.axes = [names.index(name) for name in variables]
        self.fields = {
            field: own
            for name in unknowns
            for field, own in zip(
                _positions(name, unknowns), _positions(name, outputs), strict=False
            )
        }
        self._maps = [
            _stretch(own, program.axes[axis]) for own, axis in zip(bounds, self.axes, strict=True)
        ]

    @property
    def is_whole(self) -> bool:
        """Whether it has a value for each of the program's fields."""
        return len(self.fields) == self._field_count

    def without_path(self) -> "Start":
        """For a problem with one solution, to which no path need lead from the old one."""
        own = copy(self)
        own.solved = None
        return own

    @torch.no_grad()
    def values(self, coordinates: Sequence[Tensor]) -> list[Tensor]:
        """The program's fields at its coordinates; zero for those that the network lacks."""
        columns = [
            (shift + slope * coordinates[axis]).clamp(*bounds)
            for axis, (shift, slope), bounds in zip(self.axes, self._maps, self.bounds, strict=True)
        ]
        points = torch.stack(torch.broadcast_tensors(*columns), dim=-1)
        values = self.network(points.flatten(0, -2).to(next(self.network.parameters())))
        values = values.to(points).nan_to_num(0.0, 0.0, 0.0).view(*points.shape[:-1], -1)
        return [
            values[..., self.fields[field]] if field in self.fields else 0 * values[..., 0]
            for field in range(self._field_count)
        ]

    def placed(self, axis: int, coordinates: Array) -> Array:
        """Where the network's coordinates along one of its axes lie in the program's range."""
        shift, slope = self._maps[axis]
        return (coordinates - shift) / slope

    def guessed(self, program: Program, fixed: Sequence[tuple[int, float]] = ()) -> Program:
        """The program with the network as its guess, which picks the branch that it is near.

        The program lacks the `fixed` axes, which are given in order, each with its value.
        """

        def whole(coordinates: Sequence[Tensor]) -> list[Tensor]:
            found = [*coordinates]
            for axis, value in fixed:
                found.insert(axis, found[0].new_tensor(value))
            return found

        def guess(field: int) -> Kernel:
            return lambda coordinates, _: (self.values(whole(coordinates))[field],)

        fields = [
            replace(field, guess=guess(index)) if index in self.fields else field
            for index, field in enumerate(program.fields)
        ]
        return replace(program, fields=tuple(fields))


def _positions(name: str, names: Sequence[str]) -> list[int]:
    return [index for index, own in enumerate(names) if own == name]


def _signature(unknowns: Sequence[str], variables: Sequence[str]) -> str:
    return f"{', '.join(dict.fromkeys(unknowns))} of {', '.join(variables)}"


def _stretch(bounds: tuple[float, float], axis: Axis) -> tuple[float, float]:
    """The shift and the slope that take an axis's range to the bounds, if both are finite."""
    low, high = bounds
    if not isfinite(axis.high - axis.low + high - low):
        return 0.0, 1.0
    slope = (high - low) / (axis.high - axis.low)
    return low - slope * axis.low, slope
