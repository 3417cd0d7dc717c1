"""Solving one problem from the solution of its neighbour, and following a path of them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symde.compiler.program import Term
from symde.training.adaptation.diagnosis import CONTRADICTION
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.refinement import refined
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.transfer import State, transfer
from symde.training.steady.blends import Anchor, Blend

# How well the solutions along a path are resolved: in one variable, and in more.
PATH_TOLERANCES = (1e-8, 1e-4)
# Refinements for a solution from a plain start, and for one from its neighbour on a path.
REFINEMENTS, PATH_REFINEMENTS = 16, 4
PATH_EFFORT = Effort(1e-10, factorisations=8, shortest_step=0.2)
# How far a solution on a path may lie from its start, against the start's size.
LONGEST_STEP = 0.4
# A path that needs shorter steps than this part of the way so far has met a fold.
SHORTEST_STEP, MOST_STEPS = 2e-3, 120
# The latest tries, by which the pace on a path is judged.
RECENT = 12


class Pace:
    """What the latest tries on a path have gained. A try whose solve failed gains None."""

    def __init__(self, least: float) -> None:
        self.least = least
        self.gains: deque[float | None] = deque(maxlen=RECENT)

    @property
    def is_stalled(self) -> bool:
        """Whether half of them failed, and together the others gained less than the least."""
        gained = sum(gain or 0.0 for gain in self.gains)
        return 2 * self.gains.count(None) >= RECENT and gained < self.least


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
