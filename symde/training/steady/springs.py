"""The stages of an obstacle on a line. Each free boundary is an edge of its patches."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np
import torch

from symde.compiler.form import BEYOND, UNSETTLED
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.training.adaptation import diagnosis
from symde.training.adaptation.attempt import Attempt
from symde.training.adaptation.checking import FLOOR, check, compared
from symde.training.adaptation.horizon import cut_off, settled
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import first_mesh, refined, widened
from symde.training.adaptation.starts import starts
from symde.training.fit import Fit
from symde.training.loop import Ledger
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.outcome import outcome
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.boundaries import ROUNDING, Gaps
from symde.training.steady.continuation import OnGrid

FIRST_EFFORT = Effort(1e-6, factorisations=40, shortest_step=1e-3)
# One whole step. Damping would only hold back the points that are about to touch or to leave.
STEP = Effort(inf, 1, 1.0)
# The loosest tolerance of a stage, and the size of a start that stands in for zero.
LOOSEST, FAINT = 1e-4, 1e-9
# Past these, a stage will not settle: its free boundaries are ripples.
MOST_STEPS, MOST_BOUNDARIES = 60, 400
# The tails must stay under this part of the depth of a spring, or their ripples would lift off.
TAILS = 1e-2
# A gap that changes by less than this part of itself from stage to stage is held by a condition.
HELD = 1e-8


class LineStages:
    growth = 10.0

    def __init__(
        self,
        program: Program,
        device: torch.device,
        ledger: Ledger,
        set_slack: Callable[[float], None],
    ) -> None:
        assert program.springs
        self.springs, self.set_slack = program.springs, set_slack
        self.whole, self.program = program, settled(cut_off(program), None)
        self.ledger, self.solver = ledger, Solver(ledger, self.program)
        self.first = Space(self.program, first_mesh(self.program), device)
        # The work of the last stage, and the edges that tails have asked for.
        self.spent, self.kept = 0.0, np.zeros(0)

    def begin(self, width: float) -> None:
        terms = self.program.terms
        if self.springs.linear:
            plain, ramp = starts(self.first, terms, None, self.ledger)
            # Steps are measured against the solution, which must not be zero.
            start = plain if plain.vector.any() else State(self.first, -FAINT * ramp.vector)
        else:  # Whole steps would not find a branch from afar.
            start = OnGrid(self.first, self.solver, FIRST_EFFORT, None, None).first().solved.state
        if not (reading := self._settled(start, width, LOOSEST)):
            raise ConvergenceError(UNSETTLED)
        # Among the thin patches of later stages, rounding would pass for a free mode.
        if failure := diagnosis.ill_posed(check(reading, terms, self.solver, STEP)[1]):
            raise ConvergenceError(failure)
        self.reading, self.last = reading, (width, LOOSEST)

    def advance(self, width: float, tolerance: float) -> float | None:
        before, begun = self.reading.solved.state, self.ledger.work
        if not (reading := self._settled(before, width, min(tolerance, LOOSEST))):
            return None
        ends = self.first.mesh.edges[0][[0, -1]]
        old, new = (Gaps(self.springs, own) for own in (before, reading.solved.state))
        depths = -new(ends)
        if ((depths > HELD * new.size) & (np.abs(depths + old(ends)) < HELD * depths)).any():
            raise ConvergenceError(BEYOND)
        self.reading, self.spent = reading, self.ledger.work - begun
        self.last = width, min(tolerance, LOOSEST)
        return _distance(reading, transfer(before, reading.space))

    def work(self) -> float:
        return 2 * self.spent

    def finish(self, error: float) -> Fit:
        state = self.reading.solved.state
        mesh = replace(state.space.mesh, widths=widened(state.space, None).widths)
        if not (wide := self._settled(transfer(state, state.space.on(mesh)), *self.last)):
            raise ConvergenceError(UNSETTLED)
        narrow = transfer(state, wide.space)
        slab, error = compared(self.reading, narrow, wide), error + _distance(wide, narrow)
        error = max(error, wide.conflict, FLOOR)
        history = tuple(self.ledger.history)
        fit = outcome(self.whole, self.program, Attempt([slab]), error, 0, history)
        return replace(fit, error=error)

    def _step(self, state: State) -> Reading:
        self.solver.last = None  # Its slopes are those of other springs.
        return Reading(self.solver.solve(self.program.terms, state, STEP, check=False))

    def _settled(self, state: State, width: float, tolerance: float) -> Reading | None:
        """Semismooth Newton: each step solves with the springs that the last one left pressed."""
        depth = (width / self.springs.length) ** self.springs.order
        allowed, gaps = max(TAILS * min(tolerance, depth), ROUNDING), Gaps(self.springs, state)
        for _ in range(MOST_STEPS):
            if len(gaps.boundaries) > MOST_BOUNDARIES:
                return None
            self.set_slack(gaps.slack)
            edges = gaps.edges(self.first.mesh.edges[0], width, self.kept)
            start = transfer(state, state.space.on(state.space.mesh.with_edges(0, edges)))
            reading = self._step(start)
            move, state = _distance(reading, start), reading.solved.state
            if not (reading.solved.converged and move < inf):
                return None
            before, gaps, count = gaps, Gaps(self.springs, state), len(self.kept)
            excess = dict(enumerate(reading.excesses(allowed, np.zeros(1))))
            if mesh := refined(reading, excess, may_widen=False):
                added = np.setdiff1d(mesh.edges[0], edges)
                is_apart = np.abs(added[:, None] - edges).min(axis=1) > width / 2
                self.kept = np.union1d(self.kept, added[is_apart])
            if move < tolerance and len(self.kept) == count and gaps.stands(before, width):
                return reading
        return None


def _distance(reading: Reading, other: State) -> float:
    """Relative to the reading's size, for the worst field."""
    space, state = reading.space, reading.solved.state
    change = reading.magnitudes(space.centred(space.coefficients(state.vector - other.vector)))
    return float((change / reading.reach.clip(1e-300)).max())
