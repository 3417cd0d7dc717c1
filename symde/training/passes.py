"""Training the patch network: pass over the domain, tighter each time, until the target is met."""

import logging

import torch

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.training.attempt import Attempt, Order
from symde.training.checking import assemble, estimate
from symde.training.fit import Fit
from symde.training.loop import Ledger
from symde.training.march import March
from symde.training.origin import origin
from symde.training.steady import Steady

log = logging.getLogger(__name__)

# With no `tol`: the error aimed at, the one that is worth long work, and the worst returned.
AIM, GOOD, PASSABLE = 1e-8, 1e-6, 1e-3
# Work after which an error under GOOD is kept, and work after which any error is.
SHORT_WORK, LONG_WORK = 3.0, 45.0
# The first tolerance on the tails, as a part of the target, and the tightest that rounding allows.
FIRST_TOLERANCE, LEAST_TOLERANCE = 0.1, 1e-15


def train_patches(program: Program, tol: float | None, device: torch.device, ledger: Ledger) -> Fit:
    start = origin(program)
    method = March(program, device, ledger, start) if start else Steady(program, device, ledger)
    target = tol or AIM
    tolerance = max(FIRST_TOLERANCE * min(target, PASSABLE), LEAST_TOLERANCE)
    budget = LONG_WORK if start or tol else SHORT_WORK
    best: tuple[float, Attempt] | None = None
    while True:
        with torch.no_grad():
            attempt = method.attempt(Order(tolerance, budget))
        error = float("inf") if attempt.failure else estimate(attempt.slabs)
        log.debug("Tolerance %.0e gave %.1e after work %.2f", tolerance, error, ledger.work)
        before = best[0] if best else float("inf")
        if not best or error <= before:
            best = error, attempt
        enough = ledger.work > (SHORT_WORK if error <= GOOD and not tol else LONG_WORK / 2)
        hopeless = (attempt.failure and attempt.final) or tolerance <= 10 * LEAST_TOLERANCE
        if error <= target or enough or hopeless:
            break
        if ledger.work < budget:
            tolerance = max(tolerance * min(max(0.2 * target / error, 1e-6), 0.1), LEAST_TOLERANCE)
        budget = min(max(budget, 2.5 * ledger.work), LONG_WORK)
    error, attempt = best
    if not attempt.slabs:
        raise ConvergenceError(str(attempt.failure))
    network = assemble(attempt.slabs, method.axis)
    lows, highs = network.corners()
    bounds = tuple(zip(lows.min(axis=0).tolist(), highs.max(axis=0).tolist(), strict=True))
    whole = bounds == tuple((axis.low, axis.high) for axis in program.axes)
    error = error if whole else estimate(attempt.slabs)
    return Fit(network, error, tuple(ledger.history), bounds, attempt.failure)
