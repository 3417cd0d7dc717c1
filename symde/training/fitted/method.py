"""Refine and raise the degree until two solves agree."""

from dataclasses import dataclass
from math import inf, log10

import numpy as np
import torch

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.meshing.bisection import Mesh
from symde.meshing.simplex import Array
from symde.training import findings
from symde.training.adaptation.attempt import Order
from symde.training.fit import Fit
from symde.training.fitted import diagnosis
from symde.training.fitted.corners import find_corners
from symde.training.fitted.fits import Fits
from symde.training.fitted.modes import Modes
from symde.training.fitted.parts import Parts
from symde.training.fitted.plain import Plain
from symde.training.fitted.solver import Solved, System, reach
from symde.training.fitted.space import Space, State
from symde.training.fitted.starts import seeing
from symde.training.fitted.tails import Tails, modal
from symde.training.loop import Ledger
from symde.training.progress import log
from symde.training.warm import Start

# By dimension: the largest first patch against the domain; the lowest degree, its step, the highest.
FIRST_SIZE = {2: 0.35, 3: 0.6}
DEGREES = {2: (4, 2, 14), 3: (3, 1, 9)}
# In space, one refinement aims to gain this factor, since the aim itself is often out of reach.
AMBITION = 30.0
# No estimate is smaller: the two solves share some of their rounding.
FLOOR = 1e-13
# A field under this part of its reach, on which two solves do not agree, is zero.
NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class Checked:
    """A solution, and its relative distance from one of a lower degree."""

    tails: Tails
    error: float
    doubt: str | None = None


def train_fitted(
    program: Program, tol: float | None, device: torch.device, ledger: Ledger, start: Start | None
) -> Fit:
    with torch.no_grad(), np.errstate(all="ignore"):
        method = Refinement(start.guessed(program) if start else program, tol, device, ledger)
        with ledger.stoppable():
            method.run()
    if not (best := method.best):
        raise ConvergenceError(ledger.reason)
    notes = [*method.task.notes, *best.tails.notes]
    if any(field.guess for field in program.fields) and not best.tails.state.vector.any():
        notes.append(findings.ZERO)
    return Fit(
        best.tails.state.network(len(program.fields)),
        best.error,
        tuple(ledger.history),
        tuple((axis.low, axis.high) for axis in program.axes),
        best.doubt or method.obstacle,
        tuple(notes),
        standard_errors=method.task.standard_errors,
    )


class Refinement:
    def __init__(
        self, program: Program, tol: float | None, device: torch.device, ledger: Ledger
    ) -> None:
        assert program.form
        self.program, self.ledger, self.order = program, ledger, Order(tol, 0.0, ledger.limits.work)
        self.dimension, target = len(program.axes), self.order.target
        self.parts = Parts(program, program.form.mesh(FIRST_SIZE[self.dimension]))
        self.corners = find_corners(self.parts)
        kind = Modes if program.eigenvalue is not None else Fits if program.has_data else Plain
        self.task = kind(program, ledger, target, lambda: ledger.work < ledger.limits.work / 2)
        lowest, self.rise, self.highest = DEGREES[self.dimension]
        # The degree at which the mesh is to meet the target.
        self.goal = int(
            np.clip(2 * round(-log10(target) / 2), lowest, self.highest - 2 * self.rise)
        )
        first = (
            max(lowest, self.goal - self.rise)
            if self.dimension == 2 and program.form.linear
            else lowest
        )
        space = Space(self.parts, self.parts.mesh, first, device)
        self.first = space.on(seeing(space), first)
        self.best: Checked | None = None
        # What stopped the refinement short of the tolerance, if it was a limit of the machine.
        self.obstacle: str | None = None
        self.is_zero = np.zeros(len(program.fields), dtype=bool)
        # The part of the target that the tails must meet, and what they said of the last solve.
        self.slack, self.tailed = 1.0, inf

    def run(self) -> None:
        solved = self._first_solution()
        tails = Tails(solved.state, self.corners)
        self.best = Checked(tails, inf)
        while self.best.error > self.order.target:
            if not (system := self._next(tails, self._scales(tails, solved))):
                return
            start, before = solved.state.on(system.space), diagnosis.Signs.of(solved)
            degree = solved.state.space.degree
            del solved  # Its factor would double the memory.
            solved = self.task.solve(system, start)
            if not solved.converged:
                solved = self.task.first(system)
            diagnosis.require_sound(solved)
            tails = Tails(solved.state, self.corners)
            if system.space.degree > degree:
                self._check(tails, solved, start, before)
            elif self.best.error == inf:
                self.best = Checked(tails, inf, self.best.doubt)

    def _first_solution(self) -> Solved:
        """On too coarse a mesh, a nonlinear problem may have none."""
        space = self.first
        for attempt in range(3):
            system = System(self.task.equations(space))
            if attempt and not self.order.pays(
                1.0, self.ledger.work + 30 * system.factorisation_work
            ):
                break
            if system.memory > self.ledger.limits.memory:
                raise ConvergenceError(self.ledger.limits.too_large(space.size, system.memory))
            solved = self.task.first(system)
            if (
                solved.converged
                or system.equations.linear
                or not solved.state.vector.isfinite().all()
            ):
                break
            space = space.on(
                space.mesh.halved(np.ones(space.mesh.edges.shape[:2], dtype=bool)), space.degree
            )
        diagnosis.require_sound(solved)
        return solved

    def _scales(self, tails: Tails, solved: Solved) -> Array:
        """What each field's error is measured against: its size, or its reach if it is zero."""
        sizes = tails.sizes(tails.weights)
        whole = reach(sizes, solved.response)
        return np.where(
            self.is_zero | (sizes < min(10 * self.order.target, 1e-7) * whole), whole, sizes
        )

    def _next(self, tails: Tails, scales: Array) -> System | None:
        """The system to solve next, if one is worth its work."""
        assert self.best
        space, target = tails.state.space, self.order.target
        now = float(np.linalg.norm(np.concatenate(tails.errors(scales, space.degree))))
        self.tailed = now
        error = self.best.error if self.best.tails is tails else max(now, 0.0)
        for mesh, degree in self._options(tails, scales, now):
            system = System(self.task.equations(space.on(mesh, degree)))
            # A solve that does not check the last needs a check of its own.
            work = system.factorisation_work * (1 if degree > space.degree else 3.5)
            is_due = self.best.error == inf and degree > space.degree and mesh is space.mesh
            if system.memory > self.ledger.limits.memory:
                self.obstacle = self.ledger.limits.too_large(system.space.size, system.memory)
            elif is_due or self.order.pays(
                max(error, min(self.best.error, 1.0)), self.ledger.work + work
            ):
                self.ledger.progress.report_error(f"{len(mesh.cells)} patches", error, target)
                log.debug(
                    "%d patches of degree %d, %d weights; tails %.1e, work %.2f",
                    len(mesh.cells),
                    degree,
                    system.space.size,
                    now,
                    work,
                )
                self.obstacle = None
                return system
        if self.best.error <= (self.order.tol or 1e-3):
            self.obstacle = None
        return None

    def _options(self, tails: Tails, scales: Array, now: float) -> list[tuple[Mesh, int]]:
        """Meshes and degrees, the most useful first. The last only checks what there is."""
        space = tails.state.space
        degree, is_plane = space.degree, self.dimension == 2
        tolerance = self.slack * max(self.order.target, 0.0 if is_plane else now / AMBITION)
        higher = degree + self.rise
        ahead = max(self.goal if is_plane else degree + 2, degree)
        by_patch, by_corner = tails.errors(scales, min(ahead, self.highest - self.rise))
        is_done = np.linalg.norm([*by_patch, *by_corner]) <= tolerance and higher <= self.highest
        if is_plane and degree >= self.goal and not is_done:
            higher, (by_patch, by_corner) = self.goal, tails.errors(scales, self.goal)
        elif higher > self.highest:
            higher = degree - self.rise
        # One halving gains two to the power of the degree. Short of that, a higher one is wasted.
        if np.linalg.norm(by_patch) > 2**ahead * tolerance:
            higher = min(higher, degree)
        if higher <= degree:
            tolerance = min(tolerance, float(np.linalg.norm([*by_patch, *by_corner])) / 3)
        mesh = tails.refined(by_patch, by_corner, tolerance / 2, deepen=higher > degree)
        options = [(mesh, higher)] * (mesh is not space.mesh or higher > degree)
        if degree + self.rise <= self.highest and options[:1] != [(space.mesh, degree + self.rise)]:
            options.append((space.mesh, degree + self.rise))
        return options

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
        error = max(apart, solved.left, signs.misfit, space.mesh.coarse.error, FLOOR)
        doubt = signs.doubt(before, apart)
        log.info(
            "%d patches of degree %d gave: %s",
            len(space.mesh.cells),
            space.degree,
            doubt or f"error {error:.1e}",
        )
        if doubt or error < self.best.error:
            self.best = Checked(tails, inf if doubt else error, doubt)
        if self.tailed <= self.slack * self.order.target < apart:
            self.slack *= max(0.3 * self.order.target / apart, 1e-3)
