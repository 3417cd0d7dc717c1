"""What is done on each space, for a problem that has one solution to find."""

from collections.abc import Callable
from math import inf

from symde.compiler.program import Program
from symde.training.fitted.equations import Equations
from symde.training.fitted.solver import Solved, System, solve
from symde.training.fitted.space import Space, State
from symde.training.fitted.starts import first_solution
from symde.training.loop import Ledger
from symde.training.newton.loop import Effort


class Plain:
    """Newton's method. `pays` says whether there is work left to spend."""

    def __init__(
        self, program: Program, ledger: Ledger, target: float, pays: Callable[[], bool]
    ) -> None:
        self.program, self.ledger, self.target, self.pays = program, ledger, target, pays
        self.notes: list[str] = []
        self.standard_errors: dict[str, float] = {}

    def equations(self, space: Space) -> Equations:
        return Equations(space)

    def first(self, system: System) -> Solved:
        return first_solution(system, self.ledger, self.pays)

    def solve(self, system: System, start: State) -> Solved:
        """From the solution on a coarser space.

        One step settles a linear problem: its rounding is a small part of the step, which the
        estimate counts whole.
        """
        tolerance = inf if system.equations.linear else self.target
        return solve(system, start, Effort(tolerance, 12, 0.05, rounding=1e-5), self.ledger)
