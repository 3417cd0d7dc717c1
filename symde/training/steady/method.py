"""Problems that are solved on the whole domain at once."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf, log, prod

import numpy as np
import torch

from symde.compiler.program import Program, Term
from symde.training.adaptation import diagnosis
from symde.training.adaptation.advection import (
    TRAPPED,
    is_trapped,
    refuse_cheated_inflow,
)
from symde.training.adaptation.attempt import Attempt, Order
from symde.training.adaptation.checking import check, estimate, unchecked
from symde.training.adaptation.conditioning import weakest_mode
from symde.training.adaptation.grading import GRADING, deepened
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import first_mesh, refined, widened
from symde.training.findings import ZERO
from symde.training.loop import Ledger
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.pieces import Piece
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.continuation import OnGrid
from symde.training.steady.eigen import prepare
from symde.training.steady.fitting import (
    DATA_WEIGHTS,
    first_fit,
    fitting_effort,
    poor_fits,
    unlocked,
)
from symde.training.steady.inheritance import inherited
from symde.training.steady.paths import give_way
from symde.training.steady.resonance import may_hide_a_mode, shaken
from symde.training.steady.sensitivity import Sensitivity
from symde.training.targets import PASSABLE
from symde.training.warm import Start


class Steady:
    """Refines one mesh, and goes on from it when it is asked for more."""

    axis = 0
    # The first tolerance, as a part of the target.
    caution = 0.5
    # The most by which a later pass tightens it, and that pass's least work over the last's.
    boldest, repeat = 1e-2, 0.0

    def __init__(
        self, program: Program, device: torch.device, ledger: Ledger, start: Start | None = None
    ) -> None:
        self.program = program = start.guessed(program) if start else program
        self.device, self.ledger, self.warm = device, ledger, start
        self.first = Space(program, first_mesh(program), device)
        if start:
            self.first = inherited(self.first, start)
        self.solver = Solver(ledger, program)
        self.start: State | None = None
        self.notes: list[str] = []
        self.wary = not program.has_data
        if program.eigenvalue is not None:
            self.program, self.start, self.notes = prepare(self.first, self.solver)
            self.first = Space(self.program, self.first.mesh, device)
        self.reading: Reading | None = None
        # Set while a mode is too weak to be seen, which then explains any failure.
        self.doubt: str | None = None
        self.stiffness = inf
        self.checked, self.locked = Attempt([]), False
        self.errors, self.slack, self.tolerance = [inf], 1.0, inf

    def attempt(self, order: Order) -> Attempt:
        with self.ledger.stoppable():
            return self._refine(order)
        state = self.solver.latest
        return Attempt(
            [unchecked(Piece(state.space.mesh, state.space.centred(state.coefficients)))]
            if state
            else [],
            self.ledger.reason,
        )

    def _refine(self, order: Order) -> Attempt:
        effort = Effort(order.residual, factorisations=40, shortest_step=1e-3)
        if self.program.has_data:
            effort = fitting_effort(DATA_WEIGHTS[-1])
            reading = self.reading or first_fit(self.first, self.solver)
            reading = unlocked(reading, self.solver) if self.locked else reading
        else:
            reading = (
                self.reading
                or OnGrid(self.first, self.solver, effort, self.start, self.warm).first()
            )
        if not reading.solved.converged:
            return Attempt([], self.doubt or diagnosis.unconverged(reading))
        mesh = self._deeper(order)
        trapped = self.wary and self.program.eigenvalue is None and is_trapped(reading)
        # That mesh holds the layers that set the level, which the data may not excite.
        if trapped and not (mesh := self._shake(reading)):
            return Attempt([], TRAPPED)
        self.tolerance, short = order.tolerance * self.slack, False
        free = 0
        # Refining does not pin a free mode down; it only chases the noise in it.
        while (free := free + (reading.solved.freedom is not None)) < 4:
            excess = dict(enumerate(reading.excesses(self.tolerance, np.zeros(1))))
            if not (mesh := mesh or refined(reading, excess, may_widen=True)):
                break
            space, mesh = reading.space.on(mesh), None
            error = self.tolerance * max(float(values.max()) for values in excess.values())
            # Once a check has been made, its estimate says more than the tails do.
            error = self.errors[-1] if reading is self.reading else error
            self.ledger.progress.report_error(f"{len(space.index)} patches", error, order.target)
            work = self.ledger.work + forecast(self.solver, space, self.program.terms)
            give_way(reading, space, work)
            if short := not order.pays(error, work):
                break
            start = transfer(reading.solved.state, space)
            reading = Reading(self.solver.solve(self.program.terms, start, effort, check=True))
            if not reading.solved.converged:
                return Attempt([], self.doubt or diagnosis.unconverged(reading))
        if reading is self.reading:
            return replace(self.checked, short=short)
        self.reading, self.checked = reading, self._check(reading, effort)
        self.errors.append(estimate(self.checked.slabs))
        return self.checked

    def _check(self, reading: Reading, effort: Effort) -> Attempt:
        slab, wide = check(reading, self.program.terms, self.solver, effort)
        if wide.solved.converged:
            refuse_cheated_inflow(wide, self.tolerance)
        spreads, notes = {}, self.notes
        if self.program.has_data and wide.solved.converged:
            fit = Sensitivity(wide)
            spreads, notes = fit.standard_errors, [*notes, *fit.notes, *poor_fits(wide)]
            self.locked = bool((fit.bias > slab.differences).any())
            slab = replace(slab, differences=np.maximum(slab.differences, fit.bias))
        if any(field.guess for field in self.program.fields) and not wide.sizes.any():
            notes = [*notes, ZERO]
        slab = replace(slab, notes=(*notes, *slab.notes))
        failure = None
        if self.wary and may_hide_a_mode(reading) and not self._shake(reading):
            failure = diagnosis.RESONANCE
        explain = diagnosis.ill_posed if wide.solved.converged else diagnosis.unconverged
        if failure := explain(wide) or failure:
            return Attempt([slab], self.doubt or failure, standard_errors=spreads)
        # The weak modes of a fit are those of its data.
        if not (self.program.has_data or self.program.eigenvalue is not None):
            mode, before = weakest_mode(wide), self.stiffness
            self.stiffness = mode.stiffness
            # A mode that was hidden is seen only once a finer mesh confirms its stiffness.
            if (
                mode.is_lost
                or mode.is_hidden
                or (self.doubt and not 0.5 < before / mode.stiffness < 2)
            ):
                self.doubt = diagnosis.sensitive(wide, mode)
                return Attempt([slab], self.doubt, final=mode.is_lost)
        self.doubt = None
        return Attempt([slab], standard_errors=spreads)

    def _shake(self, reading: Reading) -> Mesh | None:
        """The mesh of the problem under a load that excites every mode, if that has a solution."""
        trial = Steady(shaken(self.program, reading.solved.state), self.device, self.ledger)
        trial.wary = self.wary = False
        attempt = trial.attempt(Order(PASSABLE, 1e-5, self.ledger.limits.work))
        if attempt.failure or estimate(attempt.slabs) > 0.1:
            return None
        return attempt.slabs[0].narrow.mesh

    def _deeper(self, order: Order) -> Mesh | None:
        """A singular corner spoils the far field unseen: while it pays, refine there alone."""
        if not self.reading or not self.reading.space.tip_patches.any():
            return None
        if self.errors[-1] > self.errors[-2] / 3:
            return None
        self.slack = self.tolerance / order.tolerance
        return deepened(
            self.reading.space,
            min(ceil(log(self.errors[-1] / order.target, 2 * GRADING)), 3),
            2 * GRADING,
        )


def forecast(solver: Solver, space: Space, terms: Sequence[Term]) -> float:
    """The work of solving on a space and of checking that; infinite if memory would run out."""
    system, arithmetic = solver.system(space, terms), solver.arithmetic
    wide = widened(space, None)
    growth = prod(wide.widths) / prod(space.mesh.widths)
    patches = prod(wide.counts) / prod(space.mesh.counts)
    if solver.memory(system) * patches * growth**2 > solver.ledger.limits.memory:
        return inf
    thinnest = min(radii.min() / radii.max() for radii in wide.extents)
    # Past this thinness, Cholesky loses modes that iteration has to find.
    trouble = 3 if len(space.across) > 1 and thinnest < 1e-5 else 1
    return trouble * system.factorisation_work(arithmetic) * (1 + patches * growth**2.5)
