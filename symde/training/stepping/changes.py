"""For a gradient, the lead also follows one change of the solution, and resolves both.

A solution at rest needs no short slabs and no fine space, but its changes do.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.training.implicit import FAINT, LOOSER
from symde.training.loop import Ledger
from symde.training.stepping.collocated import Collocated, taken_back
from symde.training.stepping.course import Course
from symde.training.stepping.sources import Sources
from symde.training.stepping.space import Space, Tails
from symde.training.stepping.stages import Aim, Step, Stepper, reliable


class Paired(Stepper):
    """`change` steps through the linearised equations, with this one's factors."""

    change: Stepper

    def __init__(self, space: Space, stages: int, state: Tensor, course: Course) -> None:
        super().__init__(space, stages, state, course)
        assert course.sources
        assert course.program.twin
        self.sources, self.scales = course.sources, course.changes
        self.twin = space.like(course.program.twin.program)
        self.change = Stepper(space, stages, state, course)
        # The solution itself is to be as good as without a gradient, and to have the same history.
        self.change.ledger = Ledger(deadline=course.ledger.deadline)
        self._before: tuple[Tensor, float] | None = None

    def begin(self, tolerance: float) -> None:
        with self.sources.binding.recording():
            start = self.twin.initial(len(self.state), tolerance)
            self.change.state = self.sources.pushed(start).change
        if not self.scales.last.any():
            self.scales.begin(self.space.sizes(self.change.state[:1])[0])

    def with_stages(self, stages: int) -> Self:
        other = super().with_stages(stages)
        other.change.state, other.twin = self.change.state, self.twin
        return other

    def on(self, space: Space) -> Self:
        other = super().on(space)
        other.change.state = self.space.carried(self.change.state, space)
        return other

    def solve(
        self, time: float, length: float, start: Tensor, aim: Aim, is_last: bool = False
    ) -> Step | None:
        if not (step := super().solve(time, length, start, aim, is_last)):
            return None
        self.scales.learn(self.slopes, self.course.duration)
        if not (found := self._changed(step.stages, self.change.guess(self._before, length), aim)):
            self.length, self._before = 0.0, None  # The factors may be stale.
            return None
        change = self.change.step(*found)
        self.scales.foresee(self._whole(change))
        self.rate = max(self.rate, self.change.rate)
        return replace(step, change=change)

    def _changed(
        self, stages: Collocated, guess: Tensor, aim: Aim
    ) -> tuple[Collocated, int, Tensor] | None:
        change, floors = self.change, self._floors(self.scales.last, aim.floors)
        slab = _Linearised(self.twin, self.sources, stages)
        change.borrow(self)
        own = Aim(floors, LOOSER * aim.error, LOOSER * aim.rounding)
        start = slab.placed(change.state[0], guess)
        return change.corrected(slab, stages._replace(state=change.state, increments=start), own)

    def _whole(self, step: Step) -> Array:
        return np.linalg.norm(self.space.sizes(step.series), axis=0)

    def _floors(self, sizes: Array, scales: Array) -> Array:
        """What a change of these sizes is measured against, beside a solution of those scales."""
        return np.maximum(self.scales.of(sizes, LOOSER * self.course.tolerance), FAINT * scales)

    def advance(self, step: Step) -> None:
        assert step.change
        super().advance(step)
        self.change.advance(step.change)
        sizes = self.space.sizes(step.change.series)
        self.scales.pass_by(whole := np.linalg.norm(sizes, axis=0))
        self._before = reliable(step.change.series, sizes / whole.clip(1e-300)), step.length

    def settle(self, time: float, length: float, aim: Aim) -> list[Collocated]:
        instants, change = super().settle(time, length, aim), self.change
        aim = Aim(np.where(self.orders > 0, aim.floors, np.inf), aim.error, aim.rounding)
        states = [change.state]
        for stages in instants:
            if found := self._changed(stages, torch.zeros_like(stages.increments), aim):
                change.state = found[0].instant()
                states.append(change.state)
        change.state = taken_back(states[1], states[2], self.algebraic) if states[2:] else states[0]
        return instants

    def relative(self, step: Step, sizes: Array, scales: Array, is_first: bool = False) -> Array:
        assert step.change
        own = self.space.sizes(step.change.series)
        floors = LOOSER * self._floors(np.linalg.norm(own, axis=0), scales)
        return np.maximum(
            super().relative(step, sizes, scales, is_first),
            self.change.relative(step.change, own, floors, is_first),
        )

    def tails(
        self, length: float, scales: Array, tolerance: float, step: Step | None = None
    ) -> Tails:
        """The rougher of the two comes first."""
        space, change = self.space, self.change.scaled(length, step and step.change)
        floors = LOOSER * self._floors(space.sizes(change[:1])[0], scales)
        both = (
            self.scaled(length, step) * space.spread(1 / scales),
            change * space.spread(1 / floors),
        )
        found = (
            space.tails(torch.cat(own), np.ones_like(scales), tolerance)
            for own in (both, both[::-1])
        )
        return max(found, key=lambda own: own.excess)


class _Linearised:
    """The equations of a change, at the stages of the solution."""

    def __init__(self, twin: Space, sources: Sources, stages: Collocated) -> None:
        self.is_given = twin.given
        with sources.binding.recording():
            slab, zeros = twin.at(stages.times), torch.zeros_like(stages.increments)
            self.given = sources.pushed(slab.placed(zeros[0], zeros.clone())).change
            jets = [own.requires_grad_() for own in stages.jets()]
            self.pushed = sources.pushed(slab.residual(jets), jets)

    def placed(self, start: Tensor, increments: Tensor) -> Tensor:
        return torch.where(self.is_given, self.given - start, increments)

    def residual(self, jets: Sequence[Tensor]) -> Tensor:
        return self.pushed.image(jets).add_(self.pushed.change)
