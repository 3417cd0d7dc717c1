"""March again, more tightly or more loosely, until the target is met or no more work pays."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np
import torch

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.training.fit import Fit
from symde.training.loop import Ledger
from symde.training.progress import log
from symde.training.stepping.endings import PartedError
from symde.training.stepping.march import Course, March
from symde.training.stepping.pace import PATIENCE, affordable
from symde.training.stepping.space import Space
from symde.training.targets import AIM, PASSABLE
from symde.training.threads import quiet_blas

# The first tolerance on each slab, as a part of the target, and the tightest that rounding allows.
CAUTION, LEAST_TOLERANCE = 0.7, 3e-14
# The part of the time after a start in which a layer may be too thin for the space.
OPENING = 1e-3
# The work of a pass goes with the tolerance to about this power.
GROWTH = -0.2
# With no `tol`, an error is accepted up to this many times the one that the next pass is worth.
NEAR = 3.0


@quiet_blas()
def train_marched(
    program: Program, spaces: Callable[[float], Space], tol: float | None, ledger: Ledger
) -> Fit:
    """`spaces` gives the first space for a tolerance."""
    with torch.no_grad(), np.errstate(all="ignore"):
        march, error = _best_pass(program, spaces, tol, ledger)
    record, time = march.record, program.time
    assert time is not None
    if not record.rows:
        raise march.failure or ConvergenceError(ledger.reason)
    notes, shortfall = march.notes, march.failure and march.failure.args[0]
    if march.share < 1:
        shortfall = shortfall or ledger.reason
    elif error > (tol or PASSABLE):
        shortfall = march.obstacle
    if error < record.error(with_openings=True):
        notes.append(_opening_note(march))
    bounds = [(axis.low, axis.high) for axis in program.axes]
    network = record.network(time)
    bounds[time] = float(network.edges.min()), float(network.edges.max())
    history = tuple(ledger.history)
    return Fit(network, error, history, tuple(bounds), shortfall, tuple(notes))


def _best_pass(
    program: Program, spaces: Callable[[float], Space], tol: float | None, ledger: Ledger
) -> tuple[March, float]:
    course = Course(CAUTION * min(tol or AIM, PASSABLE), bool(tol), OPENING)
    best: tuple[March, float] | None = None
    while True:
        spent, march = ledger.work, March(program, spaces(course.tolerance), course, ledger)
        march.run()
        if march.share < 1 and not (march.failure or ledger.stop):
            log.info("Starting anew at the local tolerance %.0e", march.tolerance)
            course = replace(course, tolerance=march.tolerance)
            continue
        error = _error(march, tol)
        log.info(
            "A march at the local tolerance %.0e gave: %s",
            march.tolerance,
            march.failure or f"error {error:.1e}",
        )
        gained = inf if not best or march.share > best[0].share else best[1] / error
        if not best or (-march.share, error) < (-best[0].share, best[1]):
            best = march, error
        if march.failure and not isinstance(march.failure, PartedError):
            return best
        if ledger.stop or march.obstacle or gained < 2 or march.tolerance < 2 * LEAST_TOLERANCE:
            return best
        missed = 1.0 if march.failure else error
        tolerance = _tighter(march, missed, tol, ledger, (ledger.work - spent) / march.share)
        if not tolerance:
            return best
        # What a layer at the start has spoilt, a tighter tolerance alone would not mend.
        opening = course.opening / (30 if missed > 100 * march.tolerance else 1)
        course = Course(tolerance, True, opening)


def _error(march: March, tol: float | None) -> float:
    """Without the layers at the starts, if only they keep it from the target."""
    if not march.record.rows:
        return inf
    whole, rest = (march.record.error(with_openings=own) for own in (True, False))
    return (
        rest if whole > max(tol or NEAR * march.tolerance, rest if tol else NEAR * rest) else whole
    )


def _tighter(march: March, error: float, tol: float | None, ledger: Ledger, work: float) -> float:
    """The tolerance of the next pass, or zero if none is needed or worth its work."""
    most = ledger.limits.work * (2 if tol else PATIENCE)
    for target in [tol] if tol else np.geomspace(AIM, PASSABLE, 11):
        if error <= (target if tol else min(NEAR * target, PASSABLE)):
            break
        gain = min(max(0.4 * target / error, 1e-5), 0.3)
        total = ledger.work + work * gain**GROWTH
        if total <= most and (tol or affordable(total) <= target):
            return max(march.tolerance * gain, LEAST_TOLERANCE)
    return 0.0


def _opening_note(march: March) -> str:
    assert march.program.time is not None
    name = march.program.axes[march.program.time].name
    span = march.course.opening * abs(march.end - march.start)
    return (
        "The data jump or disagree, which makes layers of no thickness at first. The error is "
        f"measured from {span:.2g} in {name} after that; over the whole range it is "
        f"{march.record.error(with_openings=True):.0e}."
    )
