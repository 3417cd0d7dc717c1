"""March again, more tightly or more loosely, until the target is met or no more work pays."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np
import torch

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.compiler.switched import Switched
from symde.errors import ConvergenceError
from symde.training.findings import THIN_LAYERS
from symde.training.fit import Fit
from symde.training.implicit import LOOSER, UNRESOLVED
from symde.training.loop import Ledger
from symde.training.progress import log
from symde.training.stepping.adjoint import require_alike, tracked
from symde.training.stepping.course import Course
from symde.training.stepping.endings import JUMPS, PartedError
from symde.training.stepping.march import March
from symde.training.stepping.pace import affordable
from symde.training.stepping.scales import NEGLIGIBLE
from symde.training.stepping.space import Spaces
from symde.training.targets import AIM, GOOD, PASSABLE
from symde.training.threads import quiet_blas

# The first tolerance on each slab, as a part of the target, and the tightest that rounding allows.
CAUTION, LEAST_TOLERANCE = 0.7, 3e-14
# No `tol` makes it looser than this.
LOOSEST = 4e-3
# The part of the time after a start in which a layer may be too thin for the space.
OPENING = 1 / 400
# The work of a pass goes with the tolerance to about this power, or that on dear spaces.
GROWTH = (-0.2, -0.3)
# With no `tol`, an error is accepted up to this many times the one that the next pass is worth.
NEAR = 3.0
# A note tells of events whose times are so many times less certain than the solution.
VAGUE = 10.0


@quiet_blas()
def train_marched(program: Program, spaces: Spaces, tol: float | None, ledger: Ledger) -> Fit:
    if program.twin and isinstance(program.evolution, Switched):
        raise UnfitError(
            "There is no gradient through events, switches or delays that the state sets. Detach "
            "the tensors in given, or solve under torch.no_grad()."
        )
    if program.twin:
        require_alike(program)
    with torch.inference_mode(False), torch.no_grad(), np.errstate(all="ignore"):
        course, _, failure = _best_pass(program, spaces, tol, ledger)
        error = _error(course, tol)
    if not course.share:
        raise failure or ConvergenceError(ledger.reason)
    notes, shortfall = course.notes + [JUMPS] * course.has_jumps, None
    if course.share < 1:
        shortfall = failure.args[0] if failure else ledger.reason
    elif error > (tol or PASSABLE):
        shortfall = course.obstacle
    if error < course.record.error(with_openings=True):
        notes.append(_opening_note(course))
    if course.lateness > VAGUE * max(error, AIM) * course.duration:
        notes.append(f"The times of events are known only to about {course.lateness:.0e}.")
    sizes = course.record.sizes()
    if (faint := np.flatnonzero(course.scales.least(sizes) > sizes)).size:
        names = ", ".join(program.fields[own].unknown for own in faint[:3])
        notes.append(
            f"What stays under {NEGLIGIBLE:g} of the largest of its kind has its error measured "
            f"against that: {names}{' and more' * (len(faint) > 3)}."
        )
    assert program.time is not None
    bounds = [(axis.low, axis.high) for axis in program.axes]
    bounds[program.time] = min(course.start, course.time), max(course.start, course.time)
    network = course.record.network(program.time, course.shown)
    fit = Fit(network, error, tuple(ledger.history), tuple(bounds), shortfall, tuple(notes))
    fit = replace(fit, events=tuple(course.events))
    if not program.twin or shortfall:
        return fit
    if course.missed > max(tol or PASSABLE, error):
        raise ConvergenceError(UNRESOLVED)
    notes += _gradient_notes(course, LOOSER * max(tol or NEAR * AIM, error))
    return replace(fit, notes=tuple(notes), tracked=tracked(course, network))


def _gradient_notes(course: Course, allowed: float) -> Iterator[str]:
    if course.missed > allowed:
        yield f"Gradients are rougher than the solution: to about {LOOSER * course.missed:.0e}."
    if course.missed_early > allowed:
        yield (
            "A change of the tensors makes very thin layers at first. Gradients are rough for "
            f"{_opening_span(course)} in {course.axis.name} after each start or break."
        )


class Pass(NamedTuple):
    course: Course
    error: float
    failure: ConvergenceError | None


def _best_pass(program: Program, spaces: Spaces, tol: float | None, ledger: Ledger) -> Pass:
    tolerance = CAUTION * min(tol or AIM, LOOSEST)
    if spaces.is_dear and not tol:  # What it costs shows too late, so a loose march finds out.
        tolerance = affordable(inf)
    course = Course(program, ledger, tolerance, tolerance if tol else inf, OPENING)
    best: Pass | None = None
    idle = 0
    while True:
        try:
            (march := March(course)).run(spaces)
        except UnfitError:
            if best and not best.failure and best.error <= (tol or GOOD):
                return best
            raise
        failure, is_over = march.failure, course.share == 1 or march.failure or ledger.stop
        del march  # Its factors would double the memory.
        if not is_over:
            log.info("Starting anew at the local tolerance %.0e", course.tolerance)
            course = course.again(course.tolerance, course.loosest, course.opening)
            continue
        now = Pass(course, max(_error(course, tol), course.missed), failure)
        outcome = failure or f"error {now.error:.1e}"
        log.info("A march at the local tolerance %.0e gave: %s", course.tolerance, outcome)
        is_gain = not best or course.share > best.course.share or now.error < best.error / 2
        if not best or (-course.share, now.error) < (-best.course.share, best.error):
            best = now
        idle = 0 if is_gain else idle + 1
        may_mend = idle <= bool(tol) and (not failure or isinstance(failure, PartedError))
        if (
            ledger.stop
            or course.obstacle
            or not may_mend
            or not (tolerance := _tighter(now, tol, spaces.is_dear))
        ):
            return best
        # What a layer at the start has spoilt, a tighter tolerance alone would not mend.
        opening = course.opening / (
            30 if now.error > 10 * course.tolerance and course.record.is_spoilt_early() else 1
        )
        course = course.again(
            tolerance, tolerance if tol else (tolerance * course.tolerance) ** 0.5, opening
        )


def _error(course: Course, tol: float | None) -> float:
    """Without the openings, if only they keep it from the target."""
    if not course.share:
        return inf
    whole, rest = (course.record.error(with_openings=own) for own in (True, False))
    return (
        rest if whole > max(tol or NEAR * course.tolerance, rest * (1 if tol else NEAR)) else whole
    )


def _tighter(last: Pass, tol: float | None, is_dear: bool) -> float:
    """The tolerance of the next pass, or zero if none is needed or worth its work."""
    course, error = last.course, 1.0 if last.failure else last.error
    ledger = course.ledger
    work = (ledger.work - course.begun) / max(course.share, 1e-3)
    for target in [tol] if tol else np.geomspace(AIM, PASSABLE, 11):
        if error <= (tol or min(NEAR * target, PASSABLE)) or course.tolerance < 2 * LEAST_TOLERANCE:
            break
        gain = min(max(0.4 * target / error, 1e-5), 0.3)
        total = ledger.work + work * gain ** GROWTH[is_dear]
        if total <= course.most_work and (tol or affordable(total) <= target):
            return max(course.tolerance * gain, LEAST_TOLERANCE)
    return 0.0


def _opening_span(course: Course) -> str:
    span = course.opening * np.abs(np.diff([course.start, *course.stops])).max()
    return f"{'at most ' * (len(course.stops) > 1)}{span:.2g}"


def _opening_note(course: Course) -> str:
    return (
        f"{THIN_LAYERS} The error is "
        f"measured from {_opening_span(course)} in {course.axis.name} "
        f"after that; over the whole range it is {course.record.error(with_openings=True):.0e}."
    )
