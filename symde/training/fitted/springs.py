"""The stages of an obstacle on fitted patches, which are split along each free boundary."""

from math import inf

import numpy as np
import torch

from symde.compiler.form import BEYOND, UNSETTLED
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.meshing import simplex
from symde.meshing.bisection import Mask
from symde.meshing.simplex import Array
from symde.training.fit import Fit
from symde.training.fitted import diagnosis
from symde.training.fitted.corners import find_corners
from symde.training.fitted.equations import Equations
from symde.training.fitted.method import FIRST_SIZE, FLOOR, GEOMETRY
from symde.training.fitted.parts import Parts
from symde.training.fitted.slips import slips
from symde.training.fitted.solver import Solved, System, reach, solve
from symde.training.fitted.space import Space, State, node_points
from symde.training.fitted.starts import OnPatches, seeing
from symde.training.fitted.tails import Tails, modal
from symde.training.loop import Ledger
from symde.training.newton.loop import Effort

# By dimension. The second derivatives jump at a free boundary, so a higher degree gains little.
DEGREE = {2: 5, 3: 4}
# One whole step. Damping would only hold back the points that are about to touch or to leave.
STEP = Effort(inf, 1, 1.0)
MOST_STEPS, MOST_HALVINGS = 30, 8
# A patch on a free boundary is as long as so many layers. A longer one is locked by its springs.
LAYERS = 50.0
# Between nodes, a gap dips by up to this many times its bend over the degree squared.
DIP = 20.0
# As parts of the largest gap: what is rounding, and by how much a condition may miss an obstacle.
ROUNDING, HELD = 1e-12, 1e-6
# A stage and its check take about so many times the work of the last stage.
DEARER = {2: 4.0, 3: 12.0}
# The check takes about so many times the memory of the last stage.
CHECK = 3.0


class FittedStages:
    growth = 6.0

    def __init__(self, program: Program, device: torch.device, ledger: Ledger) -> None:
        assert program.form
        self.program, self.ledger, dimension = program, ledger, len(program.axes)
        parts = Parts(program, program.form.mesh(FIRST_SIZE[dimension] / 2))
        self.corners = find_corners(parts)
        space = Space(parts, parts.mesh, DEGREE[dimension], device)
        self.first, self.spent, self.tolerance = space.on(seeing(space), space.degree), 0.0, 1.0

    def begin(self, width: float) -> None:
        equations = Equations(self.first)
        self.solved = OnPatches(System(equations), self.ledger).first()
        diagnosis.require_sound(self.solved)
        # Only a value that conditions give outright is exact.
        gaps = self._gaps(self.solved.state)
        given = [~equations.free[self.first.index[own]] for own in self.first.form.diffusing]
        if (gaps[:, np.all(given, axis=0)] < -HELD * np.abs(gaps).max()).any():
            raise ConvergenceError(BEYOND)

    def advance(self, width: float, tolerance: float) -> float | None:
        before, begun = self.solved.state, self.ledger.work
        tails, scales = self._measures(self.solved)
        space = before.space
        by_patch, by_corner = tails.errors(scales, space.degree)
        mesh = tails.refined(by_patch * ~self._is_cut(before), by_corner, tolerance, deepen=False)
        start = before.on(space.on(mesh, space.degree))
        for _ in range(MOST_HALVINGS):
            is_long = (mesh.edge_lengths > LAYERS * width) & self._is_cut(start)[:, None]
            if not (marked := is_long | self._may_touch(start)[:, None]).any():
                break
            mesh = mesh.halved(marked)
            start = start.on(space.on(mesh, space.degree))
        # The check must fit too.
        self.ledger.limits.require(start.space.size, CHECK * System(Equations(start.space)).memory)
        if not (solved := self._settled(start, tolerance)):
            return None
        self.solved, self.spent, self.tolerance = solved, self.ledger.work - begun, tolerance
        return self._distance(solved, start)

    def work(self) -> float:
        return DEARER[len(self.program.axes)] * self.spent

    def finish(self, error: float) -> Fit:
        space = self.solved.state.space
        start = self.solved.state.on(space.on(space.mesh, space.degree + 1))
        if not (solved := self._settled(start, max(error, self.tolerance))):
            raise ConvergenceError(UNSETTLED)
        state, (tails, scales) = solved.state, self._measures(solved)
        others = (
            self._distance(solved, start),
            tails.hidden(scales),
            GEOMETRY * space.mesh.coarse.error,
        )
        return Fit(
            state.network(space.form.shown, slips(solved.system.equations, state)),
            max(error + sum(others), FLOOR),
            tuple(self.ledger.history),
            tuple((axis.low, axis.high) for axis in self.program.axes),
            notes=tuple(tails.notes),
        )

    def _settled(self, state: State, tolerance: float) -> Solved | None:
        """Semismooth Newton: each step solves with the springs that the last one left pressed."""
        system = System(Equations(state.space))
        self.ledger.limits.require(state.space.size, system.memory)
        for _ in range(MOST_STEPS):
            solved = solve(system, state, STEP, self.ledger)
            move, state = self._distance(solved, state), solved.state
            if not solved.converged:
                return None
            if move < tolerance / 3:
                return solved
        return None

    def _gaps(self, state: State) -> Array:
        """Shape: (gap, patch, node)."""
        assert self.program.springs
        space = state.space
        points = space.tensor(node_points(space.mesh, space.degree))
        values = state.network(space.form.shown).weights.detach().unbind(1)
        gaps = self.program.springs.gaps(points.unbind(2), values)
        return torch.stack(gaps).nan_to_num(0.0, 0.0, 0.0).numpy(force=True)

    def _is_cut(self, state: State) -> Mask:
        """Whether a free boundary runs through each patch."""
        gaps = self._gaps(state)
        # Where the obstacle itself solves the equation, rounding decides the sign of its gap.
        noise = ROUNDING * np.abs(gaps).max()
        return ((gaps.min(axis=2) < -noise) & (gaps.max(axis=2) > noise)).any(axis=0)

    def _may_touch(self, state: State) -> Mask:
        """Whether a patch, away from all that touch, may do so between its nodes."""
        gaps, mesh, degree = self._gaps(state), state.space.mesh, state.space.degree
        least, noise = gaps.min(axis=2), ROUNDING * np.abs(gaps).max()
        is_curved = simplex.lattice(mesh.dimension, degree)[:, 1:].sum(axis=1) > 1
        bends = np.linalg.norm(gaps @ simplex.analysis(mesh.dimension, degree)[is_curved].T, axis=2)
        is_beside = np.isin(mesh.cells, mesh.cells[(least <= noise).any(axis=0)]).any(axis=1)
        return (least < DIP * bends / degree**2 - noise).any(axis=0) & ~is_beside

    def _measures(self, solved: Solved) -> tuple[Tails, Array]:
        tails = Tails(solved.state, self.corners)
        sizes = tails.sizes(tails.weights)
        return tails, np.maximum(sizes, 1e-4 * reach(sizes, solved.response)).clip(1e-300)

    def _distance(self, solved: Solved, other: State) -> float:
        """Relative to the solution's size, for the worst field."""
        tails, scales = self._measures(solved)
        change = modal(other.space, solved.state.vector - other.vector)
        return float((tails.sizes(change) / scales).max())
