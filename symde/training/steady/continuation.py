"""The first solution of a steady problem: from a plain start, or else along a path from it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from symde.training.adaptation.diagnosis import worst_row
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import split
from symde.training.adaptation.starts import starts
from symde.training.collocation.remote import is_remote
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.blends import eased, from_earlier, straightened
from symde.training.steady.lengthening import lengthened
from symde.training.steady.paths import LONGEST_STEP, follow, leap, resolve
from symde.training.steady.relaxation import relaxed
from symde.training.warm import Start

# How far a solution may lie from its start, against the start's size, if it is reached in one go.
LONGEST_LEAP = 3.0
# A solution under this part of its start's size is on its way to zero.
SUNK = 1e-10


def first_solution(
    space: Space, solver: Solver, effort: Effort, given: State | None, warm: Start | None
) -> Reading:
    """A solve that has converged and is roughly resolved, or else the first that failed."""
    program = space.program
    candidates = [given] if given else list(starts(space, program.terms, None, solver.ledger))
    if program.is_linear:
        return Reading(solver.solve(program.terms, candidates[0], effort, check=True))
    failures, guessed = [], any(field.guess for field in program.fields)
    for start in chain(candidates, _halvings(candidates[0])):
        reading, sound = resolve(program.terms, start, solver, effort)
        # Where Newton's method wanders, chance picks among the solutions, so physics must.
        is_open = start is candidates[0] and not guessed and (reading.solved.strayed or not sound)
        if is_open and not given and (found := lengthened(space, solver) or relaxed(start, solver)):
            return found
        if sound and (zero := _collapsed(start, reading, solver, effort)):
            return zero
        # A leap far from the start may have cleared a pole, and landed on another branch.
        moved = leap(start, reading.solved.state) if sound else np.inf
        if warm and start is candidates[0] and moved > LONGEST_STEP:
            blend = from_earlier(warm, program)
            if found := blend and follow(blend, start, solver):
                return found
        if sound and (guessed or moved < LONGEST_LEAP):
            return reading
        plain = not any(is_remote(probe) for term in program.terms for probe in term.probes)
        if plain and worst_row(reading)[2]:
            for blend in (straightened, eased)[: 2 - sound]:
                if found := follow(blend, start, solver):
                    return found
        if sound:
            return reading
        failures.append(reading)
    return failures[0]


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
