"""What is done on each space, for a problem that has one solution to find."""

from dataclasses import replace
from math import inf

from torch import Tensor

from symde.compiler.program import Program
from symde.training.algebra.tearing import TOLERANCE
from symde.training.fitted.equations import Equations
from symde.training.fitted.solver import Solved, System, solve
from symde.training.fitted.space import Space, State
from symde.training.fitted.starts import OnPatches
from symde.training.loop import Ledger
from symde.training.newton.loop import Effort

MOST_CORRECTIONS = 4


class Plain:
    """Newton's method."""

    def __init__(self, program: Program, ledger: Ledger, target: float) -> None:
        self.program, self.ledger, self.target = program, ledger, target
        self.notes: list[str] = []
        self.standard_errors: dict[str, float] = {}

    def equations(self, space: Space) -> Equations:
        return Equations(space)

    def first(self, system: System) -> Solved:
        return OnPatches(system, self.ledger).first()

    def solve(self, system: System, start: State) -> Solved:
        """From the solution on a coarser space."""
        if not system.equations.linear:
            return solve(system, start, Effort(self.target, 12, 0.05, rounding=1e-5), self.ledger)
        # One step settles a linear problem, if what it misses is small beside the step itself,
        # which the estimate counts. A shortcut misses a part of the step at a singularity too.
        solved, space = solve(system, start, Effort(inf, 1, 1.0), self.ledger), start.space
        vector, step = solved.state.vector, solved.state.vector - start.vector
        allowed = max(self.target * space.sizes(vector).max(), space.sizes(step).max()) / 10
        for _ in range(MOST_CORRECTIONS * bool(system.shortcuts)):
            if TOLERANCE * step.square().mean().sqrt() <= allowed:
                break
            vector = vector - (step := self._correction(solved, vector))
        is_sound = solved.converged and bool(vector.isfinite().all())
        return replace(solved, state=State(space, vector), converged=is_sound)

    def polished(self, solved: Solved) -> Solved:
        """A first solve is rough. On a fine space, a check would take that for its error."""
        space, vector = solved.state.space, solved.state.vector
        if not solved.system.shortcuts:
            return solved
        return replace(solved, state=State(space, vector - self._correction(solved, vector)))

    def _correction(self, solved: Solved, vector: Tensor) -> Tensor:
        system = solved.system
        self.ledger.work += system.evaluation_work
        residual = system.equations.residual(vector).where(system.pattern.mask, 0.0)
        return solved.inverse.solve(residual)
