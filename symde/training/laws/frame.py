"""The box of some balance laws, and how their kernels are called."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from symde.compiler.laws.form import Laws
from symde.compiler.program import Axis, Kernel, Program


def stacked(outputs: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    """A kernel's outputs, which may be constant along some axes, as one tensor."""
    if len(outputs) == 1:
        return outputs[0].expand(1, *shape)
    return torch.stack([own if own.shape == shape else own.expand(shape) for own in outputs])


@dataclass(frozen=True)
class Frame:
    """Places are listed by the axes of space alone."""

    program: Program
    laws: Laws
    device: torch.device

    @cached_property
    def space(self) -> tuple[Axis, ...]:
        return tuple(self.program.axes[own.axis] for own in self.laws.directions)

    @cached_property
    def time(self) -> int:
        assert self.program.time is not None
        return self.program.time

    def tensor(self, numbers: object) -> Tensor:
        return torch.as_tensor(numbers, dtype=torch.float64, device=self.device)

    def coordinates(self, places: Sequence[Tensor], time: Tensor) -> list[Tensor]:
        return [*places[: self.time], time, *places[self.time :]]

    def call(
        self, kernel: Kernel, places: Sequence[Tensor], time: Tensor, state: Sequence[Tensor] = ()
    ) -> Tensor:
        """Shape: (output, ...), with all that the arguments broadcast to."""
        shape = torch.broadcast_tensors(*places, time, *state)[0].shape
        return stacked(kernel(self.coordinates(places, time), state), shape).double()

    def initial(self, places: Sequence[Tensor]) -> Tensor:
        return self.call(self.laws.initial, places, self.tensor(self.laws.start))

    def spread(self, ticks: Sequence[object]) -> list[Tensor]:
        """Some numbers for each axis, shaped to broadcast to their grid."""
        return [
            self.tensor(own).view(-1, *(1,) * (len(ticks) - 1 - axis))
            for axis, own in enumerate(ticks)
        ]
