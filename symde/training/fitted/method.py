"""Refine and raise the degree until two solves agree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import torch

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.meshing.bisection import Mesh
from symde.meshing.simplex import Array
from symde.networks.fitted import FittedNetwork
from symde.training import findings
from symde.training.adaptation.attempt import Order
from symde.training.fit import Fit
from symde.training.fitted import diagnosis
from symde.training.fitted.adjoint import Linearised, LinearisedMode, with_changing_features
from symde.training.fitted.corners import find_corners, refuse_hinged_corners
from symde.training.fitted.equations import Equations
from symde.training.fitted.levelling import require_levelling
from symde.training.fitted.modes import Modes
from symde.training.fitted.parts import Parts
from symde.training.fitted.past import PASTS, Past, past_of
from symde.training.fitted.plain import Plain
from symde.training.fitted.series import Series
from symde.training.fitted.slips import slips
from symde.training.fitted.solver import Shortcut, Solved, System, reach
from symde.training.fitted.space import Space, State
from symde.training.fitted.squares import Residues, effects, misfits
from symde.training.fitted.starts import seeing
from symde.training.fitted.tails import Tails, modal
from symde.training.implicit import FAINT, LOOSER, UNRESOLVED, tangent_tolerance
from symde.training.limits import TooLargeError
from symde.training.loop import Ledger
from symde.training.progress import log
from symde.training.targets import GOOD, PASSABLE
from symde.training.threads import quiet_blas
from symde.training.warm import Start

# By dimension: the largest first patch, against the domain.
FIRST_SIZE = {2: 0.35, 3: 0.9}
# The first degree, its step, the one that the mesh is made for, and the highest.
DEGREES = {2: (4, 2, 10, 16), 3: (4, 1, 7, 9)}
# The most that one refinement tries to gain.
AMBITION = {2: 1e6, 3: 100.0}
# By how much a forecast of the tails is too high, for each degree that it looks ahead.
GLOOM = 2.0
# The difference of two solves is the error of the lower. The higher one's is less by as much as its
# tails are, times a margin; but no more than that gain for each degree is believed.
MARGIN, MOST_GAIN = 2.5, 4.5
# A check takes about this many times the work and the memory of the solve that it checks.
CHECK = 2.2
# The least and the most that the tails of the lower solve may be, against the target.
SLACKS = (1e-3, 4.0)
# The error of the solution for each part of its size by which the worst facet misses its surface.
GEOMETRY = 0.1
# No estimate is smaller: the two solves share some of their rounding.
FLOOR = 1e-13
# A field under this part of its reach, on which two solves do not agree, is zero.
NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class Checked:
    """A solution, and its relative distance from one of a lower degree."""

    tails: Tails
    equations: Equations
    error: float
    doubt: str | None = None


@quiet_blas()
def train_fitted(
    program: Program,
    tol: float | None,
    device: torch.device,
    ledger: Ledger,
    start: Start | None,
    past: Past | None = None,
) -> Fit:
    assert program.form
    past, tracked = past or past_of(start, program.form), None
    if program.twin:
        program = replace(program, form=with_changing_features(program.form, program.twin.binding))
    with torch.no_grad(), np.errstate(all="ignore"):
        method = Refinement(start.guessed(program) if start else program, tol, device, ledger, past)
        with ledger.stoppable():
            try:
                method.run()
            except TooLargeError as error:
                if not method.best:
                    raise
                method.obstacle = error.args[0]
            tracked = method.tracked() if program.twin else None
    if not (best := method.best) or (program.twin and ledger.stop):
        raise ConvergenceError(ledger.reason)
    with torch.no_grad():
        state = best.tails.state
        network = state.network(state.space.form.shown, slips(best.equations, state))
    PASTS[network] = method.past(state.space)
    notes = [*method.task.notes, *best.tails.notes]
    if any(field.guess for field in program.fields) and not best.tails.state.vector.any():
        notes.append(findings.ZERO)
    return Fit(
        network,
        best.error,
        tuple(ledger.history),
        tuple((axis.low, axis.high) for axis in program.axes),
        best.doubt or (method.obstacle if best.error > (tol or PASSABLE) else None),
        tuple(notes),
        standard_errors=method.task.standard_errors,
        tracked=tracked,
    )


class Refinement:
    def __init__(
        self,
        program: Program,
        tol: float | None,
        device: torch.device,
        ledger: Ledger,
        past: Past | None,
    ) -> None:
        assert program.form
        self.program, self.ledger, self.order = program, ledger, Order(tol, 0.0, ledger.limits.work)
        self.dimension, target = len(program.axes), self.order.target
        self.coarse = past.coarse if past else program.form.mesh(FIRST_SIZE[self.dimension])
        self.parts = Parts(program, self.coarse)
        self.corners = find_corners(self.parts)
        refuse_hinged_corners(self.parts, self.corners)
        kind = Modes if program.eigenvalue is not None else Series if program.has_data else Plain
        self.task = kind(program, ledger, target)
        first, self.rise, self.top, self.highest = DEGREES[self.dimension]
        if program.form.slopes:  # With several fields to an unknown, a degree is dearer.
            self.top -= self.rise
        else:
            first += self.rise * (target < 1e-6 and program.form.linear and self.dimension == 2)
        space = Space(self.parts, self.parts.mesh, first, device)
        # An optimiser takes small steps, so the space that its last one needed is likely to do.
        self.inherited = past if past and program.twin and past.suits(space) else None
        if self.inherited:
            space = space.on(self.inherited.mesh, max(self.inherited.degree - self.rise, first))
        self.first = space.on(seeing(space), space.degree)
        # For a gradient: the last solve, with its factor.
        self.last: Solved | None = None
        self.best: Checked | None = None
        self.doubts = 0
        # Modes and fits take more from a factor than a step, which a shortcut only slows.
        self.shortcuts = {*Shortcut} if kind is Plain else set()
        if program.form.slopes:  # Their normal equations are too sensitive for either.
            self.shortcuts.clear()
        if self.corners.is_force.any():  # The weights at a pole would drown all other residuals.
            self.shortcuts.discard(Shortcut.TEARING)
        # What stopped the refinement short of the tolerance, if it was a limit of the machine.
        self.obstacle: str | None = None
        self.is_zero = np.zeros(len(program.fields), dtype=bool)
        # The part of the target that the tails must meet, and what they said of the last solve.
        self.slack, self.tailed = 1.0, inf

    def run(self) -> None:
        solved = self._first_solution()
        tails = self._tails(solved)
        self.best = Checked(tails, solved.system.equations, inf)
        while self.best.error > self.order.target:
            if not (system := self._next(tails, self._scales(tails, solved), self.order.target)):
                break
            start, before = solved.state.on(system.space), diagnosis.Signs.of(solved)
            degree = solved.state.space.degree
            del solved  # Its factor would double the memory.
            solved = self._solved(system, start)
            tails = self._tails(solved)
            if system.space.degree > degree:
                self._check(tails, solved, start, before)
                self._log(self.best)
            elif self.best.error == inf:
                self.best = Checked(tails, solved.system.equations, inf, self.best.doubt)
        self.last = solved if self.program.twin else None

    def tracked(self) -> FittedNetwork | None:
        """The solution with its graph, on a space that resolves its changes too."""
        assert self.best
        solved, self.last, best = self.last, None, self.best
        if not best.error <= (self.order.tol or PASSABLE):
            return None
        if not solved:
            raise TooLargeError(str(self.obstacle))
        # Tails overstate an error. Those of a change need be no smaller than the solution's.
        tailed = min(best.tails.total(self._scales(best.tails, solved)), LOOSER * best.error)
        tolerance = max(tangent_tolerance(self.order.tol, best.error), MARGIN * tailed)
        while True:
            model = self._linearised(solved, best.error)
            change, tails = model.change(), self._tails(solved)
            changes = Tails(change, self.corners)
            sizes, own = changes.sizes(changes.weights), self._scales(tails, solved)
            scales = np.maximum(sizes, FAINT * np.maximum(reach(sizes, solved.response), own))
            error = self.tailed = changes.total(scales) if sizes.any() else 0.0
            self.best = replace(best, tails=tails, equations=solved.system.equations)
            if error <= tolerance:
                break
            if not (system := self._finer(changes, scales, tolerance, error, is_checked=True)):
                break
            start = solved.state.on(system.space)
            del solved, model
            solved = self._solved(system, start)
        if not error <= max(tolerance, self.order.tol or PASSABLE):
            raise ConvergenceError(UNRESOLVED)
        return model.network(change)

    def past(self, space: Space) -> Past:
        first = self.inherited.first if self.inherited else space.size
        return Past(space.form.mesh, self.coarse, space.mesh, space.degree, space.size, first)

    def _linearised(self, solved: Solved, error: float) -> Linearised:
        assert self.program.twin
        own = solved, self.program.twin.binding, max(error, min(self.order.target, GOOD))
        if not isinstance(self.task, Modes):
            return Linearised(*own)
        (model := LinearisedMode(*own, self.task.pin)).require_simple(error)
        return model

    def _solved(self, system: System, start: State) -> Solved:
        solved = self.task.solve(system, start)
        if not solved.converged:
            solved = self.task.first(system)
        diagnosis.require_sound(solved)
        return solved

    def _tails(self, solved: Solved) -> Tails:
        if not solved.state.space.form.is_squared:
            return Tails(solved.state, self.corners)
        equations = solved.system.equations
        own = effects(equations.gauge, misfits(equations.squares, solved.state.vector))
        return Residues(solved.state, self.corners, effects=own)

    def _first_solution(self) -> Solved:
        """On too coarse a mesh, a nonlinear problem may have none."""
        space = self.first
        for attempt in range(3):
            system = System(self.task.equations(space), self.shortcuts)
            if attempt and not self.order.pays(
                1.0, self.ledger.work + 30 * system.factorisation_work
            ):
                break
            self.ledger.limits.require(space.size, system.memory)
            solved = self.task.first(system)
            if (
                solved.converged
                or system.equations.linear
                or not solved.state.vector.isfinite().all()
            ):
                break
            space = space.on(
                space.mesh.halved(np.ones(len(space.mesh.cells), dtype=bool)), space.degree
            )
        diagnosis.require_sound(solved)
        return self.task.polished(solved) if self.inherited else solved

    def _scales(self, tails: Tails, solved: Solved) -> Array:
        """What each field's error is measured against: its size, or its reach if it is zero."""
        sizes = tails.sizes(tails.weights)
        whole = reach(sizes, solved.response)
        return np.where(
            self.is_zero | (sizes < min(10 * self.order.target, 1e-7) * whole), whole, sizes
        )

    def _next(self, tails: Tails, scales: Array, target: float) -> System | None:
        assert self.best
        self.tailed, is_checked = (
            tails.total(scales),
            self.best.tails is tails and self.best.error < inf,
        )
        error = self.best.error if is_checked else self.tailed / self.slack
        return self._finer(tails, scales, self.slack * target, error, is_checked)

    def _finer(
        self, tails: Tails, scales: Array, aim: float, error: float, is_checked: bool
    ) -> System | None:
        """The system to solve next, if one is worth its work."""
        space, limits = tails.state.space, self.ledger.limits
        self.obstacle = None
        require_levelling(tails, scales)
        for mesh, degree in self._options(tails, scales, aim):
            system = System(self.task.equations(space.on(mesh, degree)), self.shortcuts)
            # A solve that does not check the last needs a check of its own.
            growth = 1 if degree > space.degree else CHECK
            work = self.ledger.work + system.factorisation_work * (1 + (growth > 1) * growth)
            if system.memory * growth > limits.memory:
                self.obstacle = limits.too_large(system.space.size, system.memory * growth)
            elif self.order.pays(error, work) or (mesh is space.mesh and not is_checked):
                self.ledger.progress.report_error(
                    f"{len(mesh.cells)} patches", error, self.order.target
                )
                log.debug(
                    "%d patches of degree %d, %d weights; tails %.1e, work %.2f",
                    len(mesh.cells),
                    degree,
                    system.space.size,
                    self.tailed,
                    work,
                )
                self.obstacle = None
                return system
        return None

    def _options(self, tails: Tails, scales: Array, aim: float) -> Iterator[tuple[Mesh, int]]:
        """Meshes and degrees, the most useful first. The last only checks what there is.

        A degree is cheaper than patches, so these are split only where the top degree would fail.
        """
        space = tails.state.space
        degree, higher = space.degree, space.degree + self.rise
        if self.inherited and space is self.first:
            yield space.mesh, higher
            return
        # In space the aim is often out of reach, and a mesh for it would leave no work for degrees.
        tolerance = max(aim, self.tailed / AMBITION[self.dimension])
        ahead = max(self.top, degree) if higher <= self.highest else self.top
        by_patch, by_corner = tails.errors(scales, ahead)
        # Where most patches fail, the solution is smooth and large, and more degrees pay still.
        is_wide = np.mean(by_patch * np.sqrt(len(by_patch)) > tolerance) > 0.5
        if is_wide and ahead + 2 * self.rise <= self.highest:
            by_patch, by_corner = tails.errors(scales, ahead := ahead + self.rise)
        if degree < ahead:
            # The weights of a smooth function fall ever faster, so a forecast is too gloomy.
            by_patch = by_patch / GLOOM ** (ahead - degree)
            if np.linalg.norm(by_patch) > 2**ahead * tolerance and degree >= self.top - self.rise:
                higher = degree
        elif (
            higher > self.highest or (total := np.linalg.norm([*by_patch, *by_corner])) > tolerance
        ):
            tolerance = min(tolerance, float(np.linalg.norm([*by_patch, *by_corner])) / 3)
            # A near miss is mended in the solve that checks it.
            if higher > self.highest or total > MOST_GAIN**self.rise * aim:
                higher = self.top
        else:  # Only the check is lacking.
            by_patch = np.zeros_like(by_patch)
        mesh = tails.refined(by_patch, by_corner, tolerance / 2, deepen=higher > degree)
        if mesh is not space.mesh:
            yield mesh, higher
        if degree + self.rise <= self.highest:
            yield space.mesh, degree + self.rise

    def _check(self, tails: Tails, solved: Solved, lower: State, before: diagnosis.Signs) -> None:
        assert self.best
        space = solved.state.space
        sizes = tails.sizes(tails.weights)
        differences = tails.sizes(modal(space, solved.state.vector - lower.vector))
        self.is_zero = (sizes < NEGLIGIBLE * reach(sizes, solved.response)) & (
            differences > 0.3 * sizes
        )
        apart = float((differences / self._scales(tails, solved).clip(1e-300)).max())
        signs = diagnosis.Signs.of(solved)
        tailed = tails.total(self._scales(tails, solved))
        apart *= np.clip(MARGIN * tailed / max(self.tailed, FLOOR), MOST_GAIN**-self.rise, 1)
        apart = max(apart, MARGIN * tails.hidden(self._scales(tails, solved)))
        error = max(
            apart, solved.left, signs.error(before), GEOMETRY * space.mesh.coarse.error, FLOOR
        )
        doubt = signs.doubt(before, apart, self.doubts)
        self.doubts += bool(doubt)
        self.best = Checked(tails, solved.system.equations, inf if doubt else error, doubt)
        self.slack = float(np.clip(0.7 * self.tailed / max(apart, FLOOR), *SLACKS))

    def _log(self, checked: Checked) -> None:
        space, result = checked.tails.state.space, checked.doubt or f"error {checked.error:.1e}"
        log.info("%d patches of degree %d gave: %s", len(space.mesh.cells), space.degree, result)
