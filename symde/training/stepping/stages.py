"""One slab: a simplified Newton's method on its stages, which keeps its factors while they pay."""

from dataclasses import dataclass
from math import inf, ulp

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import legendre_table
from symde.training.loop import Ledger
from symde.training.stepping.radau import Radau, radau
from symde.training.stepping.space import Slopes, Solve, Space, Stages, Tails

MOST_CORRECTIONS = 40
# Factors serve a slab whose length differs from theirs by this part.
ALIKE = 0.02
# Corrections that shrink more slowly than this are mixed with so many earlier ones (Anderson).
SLOW, MIXED = 0.3, 6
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

    length: float
    series: Tensor
    state: Tensor
    corrections: int
    unmet: Array


class Stepper:
    """Stands at a `state`: the solution, and its derivatives in time below the highest."""

    def __init__(
        self, space: Space, stages: int, orders: Array, state: Tensor, ledger: Ledger
    ) -> None:
        self.space, self.rule, self.state = space, radau(stages, space.device), state
        self.orders, self.ledger = orders, ledger
        self._algebraic = space.spread(orders == 0) if (orders == 0).any() else None
        self.slopes: Slopes | None = None
        self._room = state[:0]
        self._solve: Solve | None = None
        # The length that the factors are for, and the last ratio of two corrections.
        self.length, self.rate = 0.0, 1.0
        # The field whose last correction was the largest.
        self.worst = 0
        self._fewest, self._wasted, self._is_fresh = MOST_CORRECTIONS, 0.0, False

    def on(self, space: Space) -> "Stepper":
        state = self.space.carried(self.state, space)
        return Stepper(space, len(self.rule.nodes), self.orders, state, self.ledger)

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

    def tails(
        self, length: float, scales: Array, tolerance: float, state: Tensor | None = None
    ) -> Tails:
        """Those of a state. A coarser space must also hold what its rates do."""
        state = self.state if state is None else state
        factors = state.new_tensor((length / 2) ** np.arange(len(state)))
        return self.space.tails(state * factors[:, None], scales, tolerance)

    def solve(
        self, time: float, length: float, start: Tensor, aim: Aim, is_last: bool = False
    ) -> Step | None:
        """From a guess of the increments, which is used up. None if it does not converge."""
        times = time + length * self.rule.nodes
        # The text may jump at the end of the last slab.
        times[-1] -= is_last * np.sign(length) * 32 * ulp(max(abs(time), abs(times[-1])))
        slab = self.space.at(times)
        start = slab.placed(self.state[0], start)
        is_stale = self._wasted > self.factorisation_work and self.rate > QUICK
        self._is_fresh = self.space.is_invariant
        if is_stale or not abs(length - self.length) <= ALIKE * abs(length):
            self._factorise(times, length, start)
        self.rate = max(self.rate, abs(self.length / length - 1))
        found = self._corrected(slab, self.rule, length, start, aim)
        if not (found or self._is_fresh):
            self._factorise(times, length, start)
            found = self._corrected(slab, self.rule, length, start, aim)
        return found and self._step(length, *found)

    def settle(self, time: float, length: float, aim: Aim) -> bool:
        """Meet the constraints, by two short steps that are then taken back."""
        rule, length, first = radau(1, self.space.device), INSTANT * length, self.state
        assert self._algebraic is not None
        # Only the fields that have a rate must settle: the others take the impulse.
        aim = Aim(np.where(self.orders > 0, aim.floors, inf), aim.error, aim.rounding)
        states: list[Tensor] = []
        for count in (1, 2):
            slab = self.space.at(np.array([time + count * length]))
            start = slab.placed(self.state[0], torch.zeros_like(first[:1]))
            if not states:
                self.slopes = self.space.slopes(time + length, [first[0] + start[0], *first[1:]])
                self._solve, self.rate = self.slopes.factorise(rule, length), 1.0
                self.ledger.work += self.space.cost.factorisation
            if not (found := self._corrected(slab, rule, length, start, aim)):
                break
            states.append(self.state[0] + found[0][0])
            self.state = torch.cat([states[-1][None], first[1:]])
        self.state, self.length = first.clone(), 0.0
        if len(states) == 2:
            self.state[0] = states[1] + 2 * (states[0] - states[1]) * (1 - self._algebraic)
        return len(states) == 2

    def _jets(self, rule: Radau, length: float, increments: Tensor) -> list[Tensor]:
        """They last until the next call: fresh memory of this size costs more than filling it."""
        shape = (len(self.state) + 1, *increments.shape)
        if self._room.shape != shape:
            self._room = increments.new_empty(shape)
        slopes, jets = rule.slopes / length, [*self._room]
        torch.add(self.state[0], increments, out=jets[0])
        torch.mm(slopes, increments, out=jets[1])
        for start, lower, jet in zip(self.state[1:], jets[1:], jets[2:], strict=False):
            torch.mm(slopes, lower - start, out=jet)
        return jets

    def _factorise(self, times: Array, length: float, increments: Tensor) -> None:
        self._solve = None  # The old factors would double the memory.
        if not (self.slopes and self.space.is_invariant):
            middle, jets = len(times) // 2, self._jets(self.rule, length, increments)
            self.slopes = self.space.slopes(times[middle], [own[middle] for own in jets])
        self._solve = self.slopes.factorise(self.rule, length)
        self.ledger.work += self.factorisation_work
        if not self.length:
            self.rate = 1.0
        self.length, self._fewest, self._wasted, self._is_fresh = length, MOST_CORRECTIONS, 0, True

    def _corrected(
        self, slab: Stages, rule: Radau, length: float, increments: Tensor, aim: Aim
    ) -> tuple[Tensor, int, Tensor] | None:
        """The increments, how many corrections they took, and the last imbalance."""
        assert self._solve
        scales, norms, mixer = aim.floors, list[float](), None
        increments = increments if self._is_fresh else increments.clone()
        rate = self.rate = min(self.rate**0.8, 0.9)
        for count in range(1, MOST_CORRECTIONS + 1):
            self.ledger.tick()
            self.ledger.work += self.space.cost.correction * len(rule.nodes)
            residual = slab.residual(self._jets(rule, length, increments))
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
                return increments.sub_(correction), count, last
            if count > 4 and norm > (0.6 * norms[-5] if self._is_fresh else 0.1 * norms[-5]):
                return None
            if rate > (2 * SLOW if self.is_cheap else SLOW) and count > 2 and not mixer:
                mixer = _Mixer(self.space.spread(1 / scales.clip(1e-300)))
            increments = mixer(increments, correction) if mixer else increments.sub_(correction)
        return None

    def _step(self, length: float, increments: Tensor, count: int, imbalance: Tensor) -> Step:
        rule, start = self.rule, self.state[0]
        self._fewest = min(self._fewest, count)
        if not self.space.is_invariant:
            self._wasted += (count - self._fewest + 0.2) * self.correction_work
        series = rule.series[:, 1:] @ increments
        series[0] += start
        if self._algebraic is not None:
            # A field with no rate may jump from slab to slab.
            series.addr_(rule.series[:, 0], rule.opening @ increments * self._algebraic)
        state = (start + increments[-1])[None]
        if len(self.state) > 1:
            state = torch.stack([own[-1] for own in self._jets(rule, length, increments)[:-1]])
        return Step(length, series, state, count, self.space.unmet(imbalance, state[0]))


class _Mixer:
    """Anderson's method: the combination of the last iterates whose correction is least."""

    def __init__(self, weights: Tensor) -> None:
        self.weights = weights
        self.iterates: list[Tensor] = []
        self.corrections: list[Tensor] = []
        self.gram = np.zeros((0, 0))

    def __call__(self, increments: Tensor, correction: Tensor) -> Tensor:
        self.iterates = [*self.iterates[-MIXED:], increments - correction]
        self.corrections = [*self.corrections[-MIXED:], (correction * self.weights).view(-1)]
        row = torch.stack([own @ self.corrections[-1] for own in self.corrections])
        self.gram = np.pad(self.gram[-MIXED:, -MIXED:], (0, 1))
        self.gram[-1] = self.gram[:, -1] = row.numpy(force=True)
        lengths = np.sqrt(self.gram.diagonal()).clip(1e-300)
        unit = self.gram / np.outer(lengths, lengths) + 1e-12 * np.eye(len(lengths))
        shares = np.linalg.solve(unit, 1 / lengths) / lengths
        # As differences, so that what conditions give stays exact.
        mixed = self.iterates[-1].clone()
        for share, iterate in zip(shares[:-1] / shares.sum(), self.iterates, strict=False):
            mixed.add_(torch.sub(iterate, self.iterates[-1], out=correction), alpha=share)
        return mixed
