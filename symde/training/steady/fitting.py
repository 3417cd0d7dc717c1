"""Fits to data: the equations hold, and among their solutions the one nearest the data is found.

The data are rows of the same least-squares problem, with a weight so small that they bend
nothing and decide only what the equations leave open. That weight is reached in stages, since
a soft fit finds its way from a poor guess.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from symde.compiler.program import Place, Probe, Term
from symde.errors import ConvergenceError
from symde.training.adaptation.diagnosis import CONTRADICTION, idle_constant, undetermined
from symde.training.adaptation.reading import Reading
from symde.training.adaptation.starts import starts
from symde.training.findings import poor_fit
from symde.training.newton.loop import Effort
from symde.training.newton.solver import Solver
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State
from symde.training.steady.continuation import halved
from symde.training.steady.paths import resolve
from symde.training.steady.sensitivity import Sensitivity

DATA_WEIGHTS = (0.3, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
# A fit that sets out from its guesses holds them for this many of those stages.
FIRM = 3
# Against its guess, a constant has run away below the first, which is far under rounding, and
# above the second.
VANISHED, UNBOUNDED = 1e-40, 1e13
# A fit that is further than this from what the data alone would choose is moved there, at most
# so many times, and resolved to that tolerance.
LOCKED, UNLOCKINGS, FINEST = 1e-7, 4, 1e-14


def fitting_effort(weight: float) -> Effort:
    return Effort(
        max(1e-10 * weight, 2e-16), 30, 1e-2, idle=1e-7, rounding=max(1e-8 * weight, 1e-13)
    )


def first_fit(space: Space, solver: Solver) -> Reading:
    """A soft fit, or else one that sets out from the solution for the guessed constants."""
    program = space.program
    start = next(starts(space, program.terms, None, solver.ledger))
    soft = _staged(program.terms, start, solver, DATA_WEIGHTS)
    if _is_sound(soft, start) or not (pins := _pins(start)):
        return soft
    solver.forget()
    held = _staged([*program.terms, *pins], start, solver, DATA_WEIGHTS[:FIRM])
    firm = _staged(program.terms, held.solved.state, solver, DATA_WEIGHTS[FIRM - 1 :])
    if _is_sound(firm, start):
        return firm
    if reason := _confounded(held.solved.state, solver):
        raise ConvergenceError(reason)
    if lost := _run_away(soft, start):
        raise ConvergenceError(
            f"The fit did not converge: it drives {' and '.join(lost)} to zero or to infinity. "
            "Give guesses that are nearer, or check that the model can describe the data."
        )
    solver.forget()
    solver.data_weight = DATA_WEIGHTS[-1]
    return soft


def unlocked(fit: Reading, solver: Solver) -> Reading:
    """A kink or a step that a constant places sticks to the mesh. Move it, and refine there."""
    terms, effort = fit.space.program.terms, fitting_effort(DATA_WEIGHTS[-1])
    if len(fit.space.orders) > 1:
        return fit
    best = now = Sensitivity(fit)
    for _ in range(UNLOCKINGS):
        if not now.relative_bias > LOCKED:
            break
        moved = State(now.reading.space, now.reading.solved.state.vector - now.step)
        # The kink may now lie between an edge and the first point past it, where none sees it.
        for _ in range(2):
            moved = halved(moved)
        held, _ = resolve([*terms, *_pins(moved)], moved, solver, effort, FINEST)
        reading = Reading(solver.solve(terms, held.solved.state, effort, check=False))
        if not _is_sound(reading, moved):
            break
        now = Sensitivity(reading)
        best = min(best, now, key=lambda one: one.relative_bias)
    return best.reading


def _confounded(guessed: State, solver: Solver) -> str | None:
    """Whether the fit has a free mode even at its guesses, as when only a product counts."""
    solver.forget()
    solver.data_weight = DATA_WEIGHTS[1]
    standstill = Effort(np.inf, 1, 1.0)
    terms = guessed.space.program.terms
    return undetermined(Reading(solver.solve(terms, guessed, standstill, check=True)))


def _staged(
    terms: Sequence[Term], state: State, solver: Solver, weights: Sequence[float]
) -> Reading:
    for weight in weights:
        solver.data_weight, solver.last = weight, None
        # Poor resolution would outweigh the data, so the mesh keeps pace with their weight.
        reading, _ = resolve(terms, state, solver, fitting_effort(weight), 3e-3 * weight)
        state = reading.solved.state
    return reading


def _constants(state: State) -> dict[int, float]:
    """The value of each field that has no axes."""
    fields, first = state.space.program.fields, state.coefficients[0].flatten(1)
    return {index: float(first[index, 0]) for index, field in enumerate(fields) if not field.axes}


def _pins(start: State) -> list[Term]:
    """The term that holds the constants at their first values, if there are any."""
    if not (values := _constants(start)):
        return []
    program = start.space.program
    point = next(term.place.points[0][:-1] for term in program.terms if term.place.points)
    probes = tuple(Probe(index, (0,) * len(point), (None,) * len(point)) for index in values)

    def kernel(_: Sequence[Tensor], found: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(own - value for own, value in zip(found, values.values(), strict=True))

    return [Term(kernel, probes, Place(point), ("guess",) * len(probes), True, True)]


def _run_away(reading: Reading, start: State) -> list[str]:
    """The constants that have left their guesses behind by more than any fit can mean."""
    fields, found = start.space.program.fields, _constants(reading.solved.state)
    return [
        fields[index].unknown
        for index, guess in _constants(start).items()
        if guess and found[index] and not VANISHED < abs(found[index] / guess) < UNBOUNDED
    ]


def _is_sound(reading: Reading, start: State) -> bool:
    solved = reading.solved
    is_solved = solved.converged and reading.conflict <= CONTRADICTION
    is_lost = _run_away(reading, start) or idle_constant(reading)
    return is_solved and not is_lost and solved.model.lost_mode is None


def poor_fits(reading: Reading) -> list[str]:
    pairs = zip(reading.solved.system.stencils, reading.raw_residuals, strict=True)
    misses = [(own.term, float(miss.norm())) for own, miss in pairs if own.term.place.points]
    return [note for pair in misses for note in poor_fit(reading.space.program, *pair)]
