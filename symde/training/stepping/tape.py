"""For a gradient, the follower notes each thing that it does to its state."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import legendre_table
from symde.training.stepping.collocated import Collocated
from symde.training.stepping.space import Space
from symde.training.stepping.stages import Aim, Step, Stepper


class Slab(NamedTuple):
    """The `stages` lack their increments, which take less room as a series in two precisions.

    `heights` are the sizes of the terms in each equation.
    """

    stages: Collocated
    head: Tensor
    tail: Tensor
    heights: Array

    def whole(self) -> Collocated:
        series, stages = torch.cat([self.head, self.tail.double()]), self.stages
        values = series.new_tensor(legendre_table(stages.rule.nodes, len(series))) @ series
        return stages._replace(increments=values - stages.state[0])


class Settling(NamedTuple):
    instants: list[Collocated]
    heights: Array


class Leg(NamedTuple):
    """What was done on one space."""

    space: Space
    moves: list[Slab | Settling]


class Taped(Stepper):
    def begin(self, tolerance: float) -> None:
        self.course.tape.clear()
        self._open()

    def on(self, space: Space) -> Self:
        other = super().on(space)
        other._open()
        return other

    def _open(self) -> None:
        # A fresh space holds no matrices and no buffers.
        self.course.tape.append(Leg(self.space.like(self.course.program), []))

    @property
    def _heights(self) -> Array:
        scales = self.course.changes
        return scales.heights(scales.of(scales.last, self.course.tolerance))

    def advance(self, step: Step) -> None:
        """After the record has kept the slab."""
        record, series = self.course.record, step.series
        _, head, tail = record.slabs[-1]
        if self.space.weights(series).data_ptr() == series.data_ptr():  # The record's will do.
            head, tail = head.flatten(1), tail.flatten(1)
        else:
            head, tail = series[: len(head)].clone(), series[len(head) :].float()
            record.bytes += head.nbytes + tail.nbytes
        stages = step.stages._replace(increments=series.new_zeros(0))
        self.course.tape[-1].moves.append(Slab(stages, head, tail, self._heights))
        record.bytes += stages.state.nbytes
        super().advance(step)

    def settle(self, time: float, length: float, aim: Aim) -> list[Collocated]:
        if instants := super().settle(time, length, aim):
            self.course.tape[-1].moves.append(Settling(instants, self._heights))
        return instants
