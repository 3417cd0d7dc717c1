"""One nonlinear solve on one space, in the cheapest arithmetic that can see all its modes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import is_not

import numpy as np
from torch import Tensor

from symde.compiler.program import Program, Term
from symde.errors import ProblemError
from symde.training.algebra.factor import QR, Arithmetic, Cholesky, IndefiniteError
from symde.training.collocation.system import Residuals, System, emphasis
from symde.training.loop import Ledger, minimise
from symde.training.newton.iteration import GaussNewton, Scales
from symde.training.newton.linearisation import Linearisation
from symde.training.newton.loop import Effort
from symde.training.spaces.pieces import Past
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State

# Keeps the free modes of a singular system at rest, and leaves the others alone.
SINGULAR_DAMPING = 1e-14
# The same for the second mode of a repeated eigenvalue.
EIGEN_DAMPING = 1e-16
FEW_FIELDS = 16


@dataclass(frozen=True)
class Solved:
    """The end of a solve. `residuals` are weighted, and relative to the size of their terms.

    `freedom` is a change of the weights that the terms do not notice, if there is one.
    `refusal` is what a given function said of a value that a step asked it for. It has `strayed`
    if a full Newton step failed to contract, so that the start did not choose the solution.
    """

    state: State
    converged: bool
    system: System
    model: Linearisation
    residuals: Residuals
    freedom: Tensor | None
    refusal: ProblemError | None
    strayed: bool


class Solver:
    """Remembers from one solve to the next what can be used again."""

    def __init__(self, ledger: Ledger, program: Program) -> None:
        self.ledger = ledger
        self.arithmetic: Arithmetic = QR() if is_small(program) or program.has_data else Cholesky()
        self.data_weight = 1.0
        self.scales = Scales.unit(len(program.fields))
        self.last: Linearisation | None = None
        self.determined = False
        self.latest: State | None = None
        self.past: Past | None = None
        self._built: tuple[tuple[object, ...], System] | None = None

    def forget(self) -> None:
        """Drop what a solve that went astray has left behind."""
        self.scales, self.last = Scales.unit(len(self.scales.usual)), None

    def system(self, space: Space, terms: Sequence[Term]) -> System:
        """The last one is kept, since its cost is often asked for before it is solved."""
        key = (space, terms, self.past, self.data_weight)
        if not self._built or any(map(is_not, key, self._built[0])):
            emphases = [emphasis(term, self.data_weight) for term in terms]
            self._built = key, System(space, terms, self.past, emphases)
        return self._built[1]

    def solve(self, terms: Sequence[Term], start: State, effort: Effort, check: bool) -> Solved:
        """Solve from `start`. With `check`, also look for modes that the terms leave free."""
        system = self.system(start.space, terms)
        newton, freedom = self._seeing(system, start, effort, check)
        if freedom is not None:
            self.last = None
            if system.linear:
                # The start may hold any amount of the free mode, which would hide a conflict.
                start = State(start.space, start.space.blank()).handed(start)
            newton = self._run(system, start, effort, SINGULAR_DAMPING)
        vector = newton.vector if newton.converged else newton.trial.vector
        if newton.converged:
            self.scales = Scales(
                np.where(newton.sizes > 0, newton.sizes, newton.model.scales),
                newton.floors,
                newton.least,
            )
        self.last = newton.model if newton.converged and freedom is None else None
        residuals = [part / (newton.unit or 1.0) for part in newton.trial.residuals]
        state = self.latest = State(start.space, vector)
        return Solved(
            state,
            newton.converged,
            system,
            newton.model,
            residuals,
            freedom,
            newton.refusal,
            newton.strayed,
        )

    def memory(self, system: System) -> float:
        """The bytes that a factorisation takes."""
        return system.plan.memory * (16 if isinstance(self.arithmetic, QR) else 8)

    def worthwhile_stretch(self) -> float:
        """By how much a slab must grow to pay for a new factor."""
        if not self.last or not _alike(self.last.system, self.last.system):
            return 1.0
        system = self.last.system
        return min(
            1 + system.factorisation_work(self.arithmetic) / system.evaluation_work / 30, 2.0
        )

    def _seeing(
        self, system: System, start: State, effort: Effort, check: bool
    ) -> tuple[GaussNewton, Tensor | None]:
        """A run and its free mode, in ever safer arithmetic while the mode may be rounding's."""
        is_eigen = system.space.program.eigenvalue is not None
        while True:
            try:
                newton = self._run(system, start, effort, EIGEN_DAMPING * is_eigen)
            except IndefiniteError:
                if isinstance(self.arithmetic, QR):  # A split into modes has only Cholesky.
                    raise
                self.arithmetic, self.last = QR(), None
                continue
            # A repeated eigenvalue leaves its modes free, and any of them will do.
            suspect = not is_eigen and (check or (system.linear and not newton.converged))
            freedom = newton.model.lost_mode if suspect and not self._trusts(newton) else None
            self.determined |= suspect and freedom is None
            is_best = isinstance(self.arithmetic, QR) or system.modal
            if freedom is None or is_best:
                return newton, freedom
            if self.arithmetic.iterations:
                self.arithmetic, self.last = QR(), None
            else:
                self.arithmetic = Cholesky(iterations=60)
                self.last = replace(newton.model, iterations=self.arithmetic.iterations)

    def _trusts(self, newton: GaussNewton) -> bool:
        """Whether an earlier solve vouches that no mode is free.

        After a coarser mesh, iterating finds them all; and a slab is as determined as the first.
        """
        space = newton.system.space
        follows = newton.model.iterations or space.heading
        return bool(self.determined and newton.converged and follows)

    def _run(self, system: System, start: State, effort: Effort, damping: float) -> GaussNewton:
        self.ledger.limits.require(system.space.numbering.size, self.memory(system))
        model = self.last if self.last and _alike(self.last.system, system) else None
        self.last = None
        newton = GaussNewton(
            system, start.vector, self.scales, effort, self.arithmetic, damping, self.ledger, model
        )
        minimise(newton, self.ledger)
        return newton


def is_small(program: Program) -> bool:
    """Whether the problem is a few ODEs, for which the safest arithmetic costs nothing."""
    return len(program.axes) == 1 and len(program.fields) <= FEW_FIELDS


def _alike(old: System, new: System) -> bool:
    """Whether the old system's factor is worth trying on the new one."""
    return (
        old.space.numbering is new.space.numbering
        and [s.term for s in old.stencils] == [s.term for s in new.stencils]
        and old.space.mesh.congruent(new.space.mesh)
        and (new.linear or new.plan.flops > 1e9)
    )
