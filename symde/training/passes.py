"""Training the patch network: pass over the domain, tighter each time, until the target is met."""

import logging

import torch

from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.training.attempt import AIM, LOOSEST, PASSABLE, Attempt, Order
from symde.training.checking import estimate
from symde.training.fit import Fit
from symde.training.loop import Ledger
from symde.training.march import March
from symde.training.origin import origin
from symde.training.pieces import assemble
from symde.training.steady import Steady

log = logging.getLogger(__name__)

# The tightest tolerance on the tails that rounding allows.
LEAST_TOLERANCE = 1e-15


def train_patches(program: Program, tol: float | None, device: torch.device, ledger: Ledger) -> Fit:
    start = origin(program)
    method = March(program, device, ledger, start) if start else Steady(program, device, ledger)
    target = tol or AIM
    tolerance = max(method.caution * min(target, PASSABLE), LEAST_TOLERANCE)
    best: tuple[float, Attempt] | None = None
    eased = False
    while True:
        order, spent = Order(tol, tolerance), ledger.work
        with torch.no_grad():
            attempt = method.attempt(order)
        if attempt.costly and not best:
            tolerance, eased = min(tolerance * 300, LOOSEST), True
            continue
        error = float("inf") if attempt.failure else estimate(attempt.slabs)
        log.debug(
            "Tolerance %.0e gave %s after work %.2f",
            tolerance,
            attempt.failure or error,
            ledger.work,
        )
        before = best[0] if best else float("inf")
        if not best or error <= before:
            best = error, attempt
        stuck = (
            attempt.short
            or (attempt.failure and attempt.final)
            or tolerance <= 10 * LEAST_TOLERANCE
        )
        if (
            error <= (PASSABLE if eased else target)
            or stuck
            or not order.pays(error, ledger.work + method.repeat * (ledger.work - spent))
        ):
            break
        tolerance = max(
            tolerance * min(max(0.2 * target / error, method.boldest), 0.1), LEAST_TOLERANCE
        )
    error, attempt = best
    if not attempt.slabs:
        raise ConvergenceError(str(attempt.failure))
    network = assemble([slab.wide for slab in attempt.slabs], method.axis)
    lows, highs = network.corners()
    bounds = tuple(zip(lows.min(axis=0).tolist(), highs.max(axis=0).tolist(), strict=True))
    notes = tuple(dict.fromkeys(note for slab in attempt.slabs for note in slab.notes))
    whole = bounds == tuple((axis.low, axis.high) for axis in program.axes)
    error = error if whole else estimate(attempt.slabs)
    return Fit(network, error, tuple(ledger.history), bounds, attempt.failure, notes)
