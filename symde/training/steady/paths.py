"""Solving one problem from the solution of its neighbour, and following a path of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symde.compiler.form import UnfitError
from symde.compiler.program import Term
from symde.training.adaptation.advection import is_strong
from symde.training.adaptation.diagnosis import CONTRADICTION
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import refined
from symde.training.branches import LONGEST_STEP, MOST_STEPS
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.blends import Anchor, Blend

# How well the solutions along a path are resolved: in one variable, and in more.
PATH_TOLERANCES = (1e-8, 1e-4)
# Refinements for a solution from a plain start, and for one from its neighbour on a path.
REFINEMENTS, PATH_REFINEMENTS = 16, 4
PATH_EFFORT = Effort(1e-10, factorisations=8, shortest_step=0.2)
# A path that needs shorter steps than this part of the way so far has met a fold.
SHORTEST_STEP = 2e-3
# Past this work, a grid that is graded toward a corner gives way.
DEAR = 0.5


def give_way(reading: Reading, space: Space, work: float) -> None:
    """Leave a singular corner to fitted patches, if they are at hand. Thin layers suit a grid."""
    if space.program.rival and work > DEAR and space.tip_patches.any() and not is_strong(reading):
        raise UnfitError("A grid cannot close in on a corner without cutting all across.")


def leap(start: State, end: State) -> float:
    """How far the fields that did not start at zero have moved, against their size."""
    before = transfer(start, end.space).vector
    sizes, moves = end.space.sizes(before), end.space.sizes(end.vector - before)
    alive = sizes > 1e-6 * end.space.sizes(end.vector)
    return float((moves[alive] / sizes[alive]).max(initial=0))


def resolve(
    terms: Sequence[Term], start: State, solver: Solver, effort: Effort, tolerance: float = 0.0
) -> tuple[Reading, bool]:
    """Solve and refine. On too coarse a mesh, a least-squares minimum may be no solution at all."""
    tolerance = tolerance or PATH_TOLERANCES[len(start.space.orders) > 1]
    on_path, strayed = effort is PATH_EFFORT, False
    for _ in range(PATH_REFINEMENTS if on_path else REFINEMENTS):
        solved = solver.solve(terms, start, effort, check=False)
        reading = Reading(replace(solved, strayed=(strayed := strayed or solved.strayed)))
        if not reading.solved.converged or reading.conflict > CONTRADICTION:
            return reading, False
        excess = dict(enumerate(reading.excesses(tolerance, np.zeros(1))))
        mesh = refined(reading, excess, may_widen=True)
        if not mesh or solver.ledger.work > solver.ledger.limits.work / 3:
            return reading, True
        start = transfer(reading.solved.state, start.space.on(mesh))
        give_way(reading, start.space, 2 * solver.ledger.work)
    return reading, not on_path


def follow(blend: Blend, start: State, solver: Solver) -> Reading | None:
    """Go from a problem that is easy from `start`, at 0, to the real one at 1."""
    program, anchor = start.space.program, Anchor(start)
    state, before, done, step = start, None, 0.0, 0.25
    for _ in range(MOST_STEPS):
        if (
            step < max(SHORTEST_STEP * done, 1e-12)
            or solver.ledger.work > solver.ledger.limits.work / 2
        ):
            break
        part, guess = min(done + step, 1.0), state
        if before:
            slope = (state.vector - transfer(before[1], state.space).vector) / (done - before[0])
            guess = State(state.space, state.vector + (part - done) * slope)
        terms = (
            program.terms if part == 1 else [blend(term, anchor, part) for term in program.terms]
        )
        reading, sound = resolve(terms, guess, solver, PATH_EFFORT)
        sound = sound and leap(guess, reading.solved.state) < LONGEST_STEP
        if sound and part == 1:
            return reading
        if sound:
            before = (done, state) if done else None
            state, step, done = reading.solved.state, 2 * (part - done), part
        else:
            step = (part - done) / (3 if done else 10)
    return None
