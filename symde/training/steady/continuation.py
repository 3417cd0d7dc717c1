"""The first solution of a steady problem: from a plain start, or else along a path from it."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from symde.compiler.program import Term
from symde.training.adaptation.diagnosis import worst_row
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import split
from symde.training.adaptation.starts import starts
from symde.training.branches import LONGEST_STEP, Step, first_solution
from symde.training.collocation.remote import is_remote
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.blends import Anchor, eased, from_earlier, straightened
from symde.training.steady.lengthening import lengthened
from symde.training.steady.paths import PATH_EFFORT, follow, leap, resolve
from symde.training.steady.relaxation import diffusions, stepped
from symde.training.warm import Start

# How far a solution may lie from its start, against the start's size, if it is reached in one go.
LONGEST_LEAP = 3.0
# A solution under this part of its start's size is on its way to zero.
SUNK = 1e-10
# How well the states in pseudo-time are resolved: in one variable, and in more.
RELAXING = (1e-6, 1e-3)


class OnGrid:
    """A grid's ways to a first solution. Each is roughly resolved, or it could be none at all."""

    def __init__(
        self, space: Space, solver: Solver, effort: Effort, given: State | None, warm: Start | None
    ) -> None:
        self.space, self.solver, self.effort, self.warm = space, solver, effort, warm
        self.program = program = space.program
        self.ledger = solver.ledger
        self.candidates = (
            [given] if given else list(starts(space, program.terms, None, self.ledger))
        )
        self.is_guessed = any(field.guess for field in program.fields)
        diffuses = not given and any(diffusions(program, term) for term in program.terms)
        self.crossing = diffuses * max(map(space.mesh.span, range(len(program.axes)))) ** 2

    def first(self) -> Reading:
        if self.program.is_linear:
            return Reading(
                self.solver.solve(self.program.terms, self.candidates[0], self.effort, check=True)
            )
        return first_solution(self)

    def starts(self) -> Iterator[State]:
        return chain(self.candidates, _halvings(self.candidates[0]))

    def solve(self, start: State, is_near: bool = False) -> Step[State, Reading]:
        return self._step(self.program.terms, start, PATH_EFFORT if is_near else self.effort)

    def relax(self, start: State, step: float) -> Step[State, Reading]:
        if start is self.candidates[0]:
            self.solver.forget()
        anchor, tolerance = Anchor(start), RELAXING[len(self.program.axes) > 1]
        terms = [stepped(self.program, term, anchor, step) for term in self.program.terms]
        return self._step(terms, start, PATH_EFFORT, tolerance)

    def _step(
        self, terms: Sequence[Term], start: State, effort: Effort, tolerance: float = 0.0
    ) -> Step[State, Reading]:
        reading, sound = resolve(terms, start, self.solver, effort, tolerance)
        state = reading.solved.state
        return Step(
            reading, state, sound, reading.solved.strayed, leap(start, state) if sound else np.inf
        )

    def lasting(self) -> Reading | None:
        return lengthened(self.space, self.solver)

    def vetted(self, start: State, step: Step[State, Reading]) -> Reading | None:
        program, solver, reading = self.program, self.solver, step.solved
        if solver.latest is not step.state:
            solver.forget()
        if step.sound and (zero := _collapsed(start, reading, solver, self.effort)):
            return zero
        # A leap far from the start may have cleared a pole, and landed on another branch.
        if self.warm and start is self.candidates[0] and step.moved > LONGEST_STEP:
            blend = from_earlier(self.warm, program)
            if found := blend and follow(blend, start, solver):
                return found
        if step.sound and (self.is_guessed or step.moved < LONGEST_LEAP):
            return reading
        plain = not any(is_remote(probe) for term in program.terms for probe in term.probes)
        if plain and worst_row(reading)[2]:
            for blend in (straightened, eased)[: 2 - step.sound]:
                if found := follow(blend, start, solver):
                    return found
        return reading if step.sound else None


def _collapsed(start: State, reading: Reading, solver: Solver, effort: Effort) -> Reading | None:
    """Zero itself, if the solve has sunk toward it: on the way, no relative error ever falls."""
    space, system = reading.space, reading.solved.system
    sunk = space.sizes(reading.solved.state.vector) < SUNK * start.space.sizes(start.vector).max()
    if not sunk.all() or any(part.any() for part in system.residuals(space.blank())):
        return None
    solver.forget()
    zero = State(start.space, start.space.blank())
    return Reading(solver.solve(space.program.terms, zero, effort, check=False))


def _halvings(start: State) -> Iterator[State]:
    """An ODE's start on finer meshes: a load that the first cannot hold derails Gauss-Newton."""
    for _ in range(2 * (len(start.space.orders) == 1)):
        start = halved(start)
        yield start


def halved(state: State) -> State:
    mesh = state.space.mesh
    return transfer(state, state.space.on(split(mesh, 0, np.ones(mesh.counts[0], dtype=bool))))
