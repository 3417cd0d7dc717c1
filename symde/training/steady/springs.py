"""The stages of an obstacle on a line. Each free boundary is an edge of its patches."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np
import torch

from symde.compiler.form import BEYOND, UNSETTLED
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.training.adaptation import diagnosis
from symde.training.adaptation.attempt import Attempt
from symde.training.adaptation.checking import check, estimate
from symde.training.adaptation.horizon import cut_off, settled
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import first_mesh, refined
from symde.training.adaptation.starts import starts
from symde.training.fit import Fit
from symde.training.loop import Ledger
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.outcome import outcome
from symde.training.spaces.pieces import Piece, assemble
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.continuation import OnGrid

FIRST_TOLERANCE, FAINT = 1e-4, 1e-9
FIRST_EFFORT = Effort(1e-6, factorisations=40, shortest_step=1e-3)
# One whole step. Damping would only hold back the points that are about to touch or to leave.
STEP = Effort(inf, 1, 1.0)
MOST_STEPS, MOST_PATCHES = 60, 5000
# The tails must stay under this part of the tolerance, or their ripples would lift off.
TAILS = 1e-2
# A gap is read at so many points of a patch, and again so often between the two around a zero.
SAMPLES, ZOOMS, ROUNDING = 33, 4, 1e-13
# Away from a free boundary, each patch is so many times longer. None is under a sliver of a layer.
GRADING, SLIVER = 5.0, 1e-2
MOST_BOUNDARIES = 400
# A gap that changes by less than this part of itself from stage to stage is held by a condition.
HELD = 1e-8

# From points to each gap (gap, *points), and the size of the solution there.
Gaps = Callable[[Array], tuple[Array, Array]]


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
        if self.springs.linear:
            plain, ramp = starts(self.first, self.program.terms, None, self.ledger)
            # Steps are measured against the solution, which must not be zero.
            start = plain if plain.vector.any() else State(self.first, -FAINT * ramp.vector)
        else:  # Whole steps would not find a branch from afar.
            start = OnGrid(self.first, self.solver, FIRST_EFFORT, None, None).first().solved.state
        if not (reading := self._settled(start, width, FIRST_TOLERANCE)):
            raise ConvergenceError(UNSETTLED)
        self.reading = reading

    def advance(self, width: float, tolerance: float) -> float | None:
        before, begun = self.reading.solved.state, self.ledger.work
        if not (reading := self._settled(before, width, min(tolerance, FIRST_TOLERANCE))):
            return None
        # No spring can move a value that a condition gives.
        ends = self.first.mesh.edges[0][[0, -1]]
        (old, size), (new, _) = (self._gaps(own)(ends) for own in (before, reading.solved.state))
        if (
            (new < -HELD * max(size.max(), *reading.sizes)) & (np.abs(new - old) < -HELD * new)
        ).any():
            raise ConvergenceError(BEYOND)
        self.reading, self.spent = reading, self.ledger.work - begun
        return _distance(reading, transfer(before, reading.space))

    def work(self) -> float:
        return 2 * self.spent

    def finish(self, error: float) -> Fit:
        slab, wide = check(self.reading, self.program.terms, self.solver, STEP)
        attempt = Attempt([slab], diagnosis.ill_posed(wide))
        error = max(error, estimate([slab]))
        fit = outcome(self.whole, self.program, attempt, error, 0, tuple(self.ledger.history))
        return replace(fit, error=error)

    def _settled(self, state: State, width: float, tolerance: float) -> Reading | None:
        """Semismooth Newton: each step solves with the springs that the last one left pressed."""
        for _ in range(MOST_STEPS):
            edges = self._edges(self._free_boundaries(state), width)
            state = transfer(state, state.space.on(state.space.mesh.with_edges(0, edges)))
            self.solver.last = None
            reading = Reading(self.solver.solve(self.program.terms, state, STEP, check=False))
            move, state = _distance(reading, state), reading.solved.state
            if not (reading.solved.converged and move < inf):
                return None
            excess = dict(enumerate(reading.excesses(TAILS * tolerance, np.zeros(1))))
            mesh = refined(reading, excess, may_widen=False)
            kept = np.union1d(self.kept, np.setdiff1d(mesh.edges[0], edges) if mesh else [])
            if move < tolerance and len(kept) == len(self.kept):
                return reading
            if len(edges) > MOST_PATCHES:
                return None
            self.kept = kept
        return None

    def _gaps(self, state: State) -> Gaps:
        space = state.space
        network = assemble([Piece(space.mesh, space.centred(state.coefficients))], 0)

        def gaps(x: Array) -> tuple[Array, Array]:
            points = space.tensor(x.reshape(-1, 1))
            values = network(points)
            found = torch.stack(self.springs.gaps(points.unbind(1), values.unbind(1)))
            sizes = values.abs().amax(dim=1).numpy(force=True)
            return found.numpy(force=True).reshape(len(found), *x.shape), sizes.reshape(x.shape)

        return gaps

    def _free_boundaries(self, state: State) -> Array:
        """Where a gap changes its sign."""
        gaps, edges = self._gaps(state), state.space.mesh.edges[0]
        x = np.unique(np.linspace(edges[:-1], edges[1:], SAMPLES))
        x = np.union1d(x, _dips(gaps, x))
        (values, sizes), found = gaps(x), []
        self.set_slack(slack := ROUNDING * sizes.max())
        for index, own in enumerate(values):
            turns = np.flatnonzero(np.diff(own < slack))
            low, high, rows = x[turns], x[turns + 1], np.arange(len(turns))
            for _ in range(ZOOMS * bool(len(turns))):
                between = np.linspace(low, high, SAMPLES).T
                first = np.diff(gaps(between)[0][index] < slack).argmax(axis=1)
                low, high = between[rows, first], between[rows, first + 1]
            found.append((low + high) / 2)
        return np.sort(np.concatenate(found))

    def _edges(self, boundaries: Array, width: float) -> Array:
        """Those of the text, the free boundaries, and what makes no sliver of the others."""
        edges = self.first.mesh.edges[0]
        # So many are ripples of a solution that is not yet resolved.
        boundaries = boundaries[: len(boundaries) * (len(boundaries) <= MOST_BOUNDARIES)]
        wanted = [(boundaries, SLIVER * width)]
        distance = GRADING * width
        while distance < self.springs.length:
            wanted.append((np.add.outer(boundaries, [-distance, distance]).ravel(), distance / 2))
            distance *= GRADING
        for points, room in (*wanted, (self.kept, SLIVER * width)):
            for x in points[(edges[0] < points) & (points < edges[-1])]:
                if np.abs(edges - x).min() > room:
                    edges = np.insert(edges, np.searchsorted(edges, x), x)
        return edges


def _dips(gaps: Gaps, x: Array) -> Array:
    """Where a gap is least between samples, for an obstacle may be barely touched."""
    found = []
    for index, own in enumerate(gaps(x)[0]):
        dips = np.flatnonzero((own[1:-1] > 0) & (own[1:-1] < own[:-2]) & (own[1:-1] <= own[2:]))
        low, high, rows = x[dips], x[dips + 2], np.arange(len(dips))
        for _ in range(ZOOMS * bool(len(dips))):
            between = np.linspace(low, high, SAMPLES).T
            least = gaps(between)[0][index].argmin(axis=1).clip(1, SAMPLES - 2)
            low, high = between[rows, least - 1], between[rows, least + 1]
        found.append((low + high) / 2)
    return np.concatenate(found)


def _distance(reading: Reading, other: State) -> float:
    """Relative to the reading's size, for the worst field."""
    space, state = reading.space, reading.solved.state
    change = reading.magnitudes(space.centred(space.coefficients(state.vector - other.vector)))
    return float((change / reading.reach.clip(1e-300)).max())
