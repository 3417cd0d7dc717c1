"""One slab: a simplified Newton's method on its stages, which keeps its factors while they pay."""

from dataclasses import dataclass
from math import inf, ulp
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor

from symde.compiler.switched import Switched
from symde.networks.features import Array
from symde.networks.marched import legendre_table
from symde.training.stepping.collocated import Collocated, algebraic_of, taken_back
from symde.training.stepping.mixing import Mixer
from symde.training.stepping.past import Past
from symde.training.stepping.radau import radau
from symde.training.stepping.space import Slopes, Solve, Space, Stages, Tails

if TYPE_CHECKING:
    from symde.training.stepping.course import Course

MOST_CORRECTIONS = 40
# Factors serve a slab whose length differs from theirs by this part.
ALIKE = 0.02
# Factors for so few entries cost no more than a correction.
FEW = 4
# Corrections that shrink more slowly than this are mixed with earlier ones.
SLOW = 0.3
# New slopes are not worth trying while corrections shrink faster than this.
QUICK = 0.02
# Constraints are met in a slab of this part of the first. Its error goes with the square.
INSTANT = 1e-5


@dataclass(frozen=True)
class Aim:
    """The least size of each field, and the relative error to reach, or to accept in rounding."""

    floors: Array
    error: float
    rounding: float


@dataclass(frozen=True)
class Step:
    """`series` (polynomial, entry) is the solution on the slab, and `state` that at its end."""

    stages: Collocated
    series: Tensor
    state: Tensor
    corrections: int
    unmet: Array
    # For a gradient, the same of one change of the solution.
    change: "Step | None" = None

    @property
    def length(self) -> float:
        return self.stages.length


class Stepper:
    """Stands at a `state`: the solution, and its derivatives in time below the highest."""

    def __init__(self, space: Space, stages: int, state: Tensor, course: "Course") -> None:
        self.space, self.rule, self.state = space, radau(stages, space.device), state
        self.course, self.orders, self.ledger = course, course.orders, course.ledger
        self.algebraic = algebraic_of(space, course.orders)
        self.slopes: Slopes | None = None
        self._room = state[:0]
        evolution = course.program.evolution
        self._recalls = evolution.recalls if isinstance(evolution, Switched) else ()
        # No two slabs between events are alike, and exact factors settle each in one correction.
        is_exact = isinstance(evolution, Switched) and space.is_invariant and space.size <= FEW
        self._alike = 0.0 if is_exact else ALIKE
        self.past = Past(course.start, state) if self._recalls else None
        self.recall()
        self._solve: Solve | None = None
        # The length that the factors are for, and the last ratio of two corrections.
        self.length, self.rate = 0.0, 1.0
        # The field whose last correction was the largest.
        self.worst = 0
        self._fewest, self._wasted, self._is_fresh = MOST_CORRECTIONS, 0.0, False

    def begin(self, tolerance: float) -> None:
        """Take note that the state is the initial one, as found to a tolerance."""

    def recall(self, stages: Collocated | None = None) -> None:
        """Let delays read this solve, and then these stages."""
        if not self.past:
            return
        for own in self._recalls:
            own.read = self.past.read
        if stages:
            inner = torch.stack(stages.jets()[:-1], 1)
            jets = torch.cat([stages.state[None], inner]).flatten(1).numpy(force=True)
            time = stages.times[0] - stages.length * stages.rule.nodes[0]
            self.past.propose(stages.rule, time, stages.length, jets)

    def on(self, space: Space) -> Self:
        state = self.space.carried(self.state, space)
        return type(self)(space, len(self.rule.nodes), state, self.course)

    def with_stages(self, stages: int) -> Self:
        return type(self)(self.space, stages, self.state, self.course)

    def advance(self, step: Step) -> None:
        self.state = step.state
        if self.past:
            self.recall(step.stages)
            self.past.keep(step.stages.times[-1], step.state)

    def borrow(self, other: "Stepper") -> None:
        """Use its factors."""
        self._solve, self._is_fresh = other._solve, True
        if not self.space.is_invariant or self.length != other.length:
            self.rate = max(self.rate if self.length == other.length else 1.0, other.rate)
        self.length = other.length

    @property
    def correction_work(self) -> float:
        return self.space.cost.correction * len(self.rule.nodes)

    @property
    def factorisation_work(self) -> float:
        return self.space.cost.factorisation * len(self.rule.nodes)

    @property
    def is_cheap(self) -> bool:
        """Whether factors cost less than a few corrections."""
        return self.space.cost.factorisation < 2 * self.space.cost.correction

    def along(self, series: Tensor, start: float = 0.0, stretch: float = 1.0) -> Tensor:
        """The increments of a polynomial, over a slab that is placed in the polynomial's own."""
        table = legendre_table(start + stretch * np.append(0.0, self.rule.nodes), len(series))
        return series.new_tensor(table[1:] - table[0]) @ series

    def guess(self, before: tuple[Tensor, float] | None, length: float) -> Tensor:
        """The increments that the polynomials of the last slab, and its length, foretell."""
        if not before:
            return self.state.new_zeros(len(self.rule.nodes), self.space.size)
        series, last = before
        return self.along(series[: 2 if length / last > 2.5 else None], 1, length / last)

    def relative(self, step: Step, sizes: Array, scales: Array, is_first: bool = False) -> Array:
        """The `sizes` of a step's polynomials, against the scales."""
        if is_first:  # Given values may jump here, and no slab is short enough for that.
            sizes = self.space.sizes(step.series * ~self.space.given)
        return sizes / scales

    def scaled(self, length: float, step: Step | None) -> Tensor:
        """The state, or that after a step, with its rates as what they do in half a slab."""
        state = step.state if step else self.state
        return state * state.new_tensor((length / 2) ** np.arange(len(state)))[:, None]

    def tails(
        self, length: float, scales: Array, tolerance: float, step: Step | None = None
    ) -> Tails:
        """Those of a state. A coarser space must also hold what its rates do."""
        return self.space.tails(self.scaled(length, step), scales, tolerance)

    def solve(
        self, time: float, length: float, start: Tensor, aim: Aim, is_last: bool = False
    ) -> Step | None:
        """From a guess of the increments, which is used up. None if it does not converge."""
        times = time + length * self.rule.nodes
        # The text may jump at the end of the last slab.
        times[-1] -= is_last * np.sign(length) * 32 * ulp(max(abs(time), abs(times[-1])))
        slab = self.space.at(times)
        stages = Collocated(self.rule, times, length, self.state, slab.placed(self.state[0], start))
        self.recall(stages)
        is_stale = self._wasted > self.factorisation_work and self.rate > QUICK
        self._is_fresh = self.space.is_invariant
        if is_stale or not abs(length - self.length) <= self._alike * abs(length):
            self._factorise(stages)
        self.rate = max(self.rate, abs(self.length / length - 1))
        found = self.corrected(slab, stages, aim)
        if not (found or self._is_fresh):
            self._factorise(stages)
            found = self.corrected(slab, stages, aim)
        return found and self.step(*found)

    def settle(self, time: float, length: float, aim: Aim) -> list[Collocated]:
        """Meet the constraints, by two short steps that are then taken back. None if one fails."""
        rule, length, state = radau(1, self.space.device), INSTANT * length, self.state
        # Only the fields that have a rate must settle: the others take the impulse.
        aim = Aim(np.where(self.orders > 0, aim.floors, inf), aim.error, aim.rounding)
        instants, self.length = list[Collocated](), 0.0
        for count in (1, 2):
            slab = self.space.at(times := np.array([time + count * length]))
            start = slab.placed(state[0], torch.zeros_like(state[:1]))
            if not instants:
                self.slopes = self.space.slopes(time + length, [state[0] + start[0], *state[1:]])
                self._solve, self.rate = self.slopes.factorise(rule, length), 1.0
                self.ledger.work += self.space.cost.factorisation
            if not (
                found := self.corrected(slab, Collocated(rule, times, length, state, start), aim)
            ):
                return []
            instants.append(found[0])
            state = found[0].instant()
        self.state = taken_back(instants[1].state, state, self.algebraic)
        return instants

    def balance(self, time: float, length: float) -> None:
        """Move the fields that have no rate to where the others put them, however far that is."""
        assert self.algebraic is not None
        rule, length = radau(1, self.space.device), INSTANT * length
        slab = self.space.at(times := np.array([time + length]))
        stages = Collocated(rule, times, length, self.state, torch.zeros_like(self.state[:1]))
        self.recall(stages)
        for _ in range(MOST_CORRECTIONS):
            jets = stages.jets()
            solve = self.space.slopes(times[0], [own[0] for own in jets]).factorise(rule, length)
            move = solve(slab.residual(jets))
            for share in 0.5 ** np.arange(30):
                trial = stages._replace(increments=stages.increments - share * move)
                if (left := solve(slab.residual(trial.jets())).norm()) < move.norm():
                    stages = trial
                    break
            if not left > 1e-12 * stages.instant().norm() or stages is not trial:
                break
        self.state = torch.cat(
            [self.state[:1] + stages.increments * self.algebraic, self.state[1:]]
        )

    def _room_for(self, stages: Collocated) -> list[Tensor]:
        """For its jets, until the next call: fresh memory costs more than filling it."""
        shape = (len(self.state) + 1, *stages.increments.shape)
        if self._room.shape != shape:
            self._room = stages.increments.new_empty(shape)
        return [*self._room]

    def _factorise(self, stages: Collocated) -> None:
        self._solve, length = None, stages.length  # The old factors would double the memory.
        if not (self.slopes and self.space.is_invariant):
            middle, jets = len(stages.times) // 2, stages.jets(self._room_for(stages))
            self.slopes = self.space.slopes(stages.times[middle], [own[middle] for own in jets])
        self._solve = self.slopes.factorise(self.rule, length)
        self.ledger.work += self.factorisation_work
        if not self.length:
            self.rate = 1.0
        self.length, self._fewest, self._wasted, self._is_fresh = length, MOST_CORRECTIONS, 0, True

    def corrected(
        self, slab: Stages, stages: Collocated, aim: Aim
    ) -> tuple[Collocated, int, Tensor] | None:
        """From a guess: the stages, how many corrections they took, and the last imbalance."""
        assert self._solve
        scales, norms, mixer = aim.floors, list[float](), None
        increments = stages.increments if self._is_fresh else stages.increments.clone()
        room = self._room_for(stages)
        rate = self.rate = min(self.rate**0.8, 0.9)
        for count in range(1, MOST_CORRECTIONS + 1):
            self.ledger.tick()
            self.ledger.work += self.space.cost.correction * len(stages.times)
            self.recall(trial := stages._replace(increments=increments))
            residual = slab.residual(trial.jets(room))
            last, correction = self.space.imbalance(residual[-1]), self._solve(residual)
            moves = np.sqrt(np.mean(self.space.sizes(correction) ** 2, axis=0))
            # A field that sets out from zero is as large as its corrections.
            scales = np.maximum(scales, moves) if count < 4 else scales
            self.worst = int((moves := moves / scales.clip(1e-300)).argmax())
            norms.append(norm := float(moves[self.worst]))
            if not norm < inf:
                return None
            if count > 1:
                rate = max(norm / norms[-2], rate / 2 * (count < 4 and self.rate < 0.5))
            is_stalled = count > 3 and norm > 0.7 * norms[-3]
            if norm * min(rate / (1 - min(rate, 0.9)), 3) <= aim.error or (
                is_stalled and norm <= aim.rounding
            ):
                if count > 1 and not is_stalled:
                    self.rate = max((norm / norms[0]) ** (1 / (count - 1)), 1e-12)
                self.ledger.history.append(norm**2)
                return stages._replace(increments=increments.sub_(correction)), count, last
            if count > 4 and norm > (0.6 * norms[-5] if self._is_fresh else 0.1 * norms[-5]):
                return None
            if rate > (2 * SLOW if self.is_cheap else SLOW) and count > 2 and not mixer:
                mixer = Mixer(self.space.spread(1 / scales.clip(1e-300)))
            increments = mixer(increments, correction) if mixer else increments.sub_(correction)
        return None

    def step(self, stages: Collocated, count: int, imbalance: Tensor) -> Step:
        self._fewest = min(self._fewest, count)
        if not self.space.is_invariant:
            self._wasted += (count - self._fewest + 0.2) * self.correction_work
        room = self._room_for(stages) if len(self.state) > 1 else ()
        series, state = stages.series(self.algebraic), stages.end(room)
        return Step(stages, series, state, count, self.space.unmet(imbalance, state[0]))


def reliable(series: Tensor, sizes: Array) -> Tensor:
    """The polynomials that help to foresee the next slab. Higher ones grow too fast beyond."""
    terms = sizes.max(axis=1) * legendre_table(np.array([2.0]), len(sizes))[0]
    return series[: 2 + int(np.argmin(terms[1:]))]
