"""Training the patch network: pass over the domain, tighter each time, until the target is met."""

from contextlib import suppress
from dataclasses import replace
from math import isfinite

import numpy as np
import torch

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.networks.patches import PatchNetwork
from symde.training.adaptation.attempt import Attempt, Order
from symde.training.adaptation.checking import estimate
from symde.training.adaptation.growth import is_magnifying
from symde.training.adaptation.horizon import cut_off, horizons, settled
from symde.training.collocation.remote import is_remote
from symde.training.fit import Fit
from symde.training.implicit import tangent_tolerance
from symde.training.loop import Ledger
from symde.training.marching.method import March
from symde.training.marching.origin import origin
from symde.training.outcome import outcome
from symde.training.progress import log
from symde.training.steady.adjoint import tracked, tracked_network
from symde.training.steady.method import Steady
from symde.training.targets import AIM, GOOD, LOOSEST, PASSABLE
from symde.training.warm import Start

# The tightest tolerance on the tails that rounding allows.
LEAST_TOLERANCE = 1e-15
# An ODE with more edges is first tried all at once, for so much work. A slab for each is slower.
MANY_EDGES, TRIAL_WORK = 500, 10.0
# So is one that has a start, which is quick if that is near.
WARM_WORK = 0.3


def train_patches(
    program: Program, tol: float | None, device: torch.device, ledger: Ledger, start: Start | None
) -> Fit:
    if work := _trial_work(program, start, device):
        trial = replace(ledger, limits=replace(ledger.limits, work=ledger.work + work))
        with suppress(ConvergenceError, UnfitError):
            near = start and start.without_path()
            fit = _trained(program, tol, device, trial, near, may_march=False, is_trial=True)
            ledger.stop = trial.stop
            if trial.stop or not (fit.shortfall or fit.error > (tol or GOOD)):
                return fit
        ledger.work = trial.work
    # The slabs of a PDE each have their own grid, and a gradient needs one for all.
    may_march = not program.twin or len(program.axes) == 1
    return _trained(program, tol, device, ledger, start, may_march)


def _trial_work(program: Program, start: Start | None, device: torch.device) -> float:
    """With a root or a jump, only a march sees whether the solution may rest or stick."""
    (axis, *others), is_smooth = program.axes, not (program.switching or program.has_roots)
    if others or not is_smooth:
        return 0.0
    if len(axis.edges) > MANY_EDGES:
        return TRIAL_WORK
    is_plain = isfinite(axis.high - axis.low) and not any(
        is_remote(probe) for term in program.terms for probe in term.probes
    )
    return WARM_WORK if start and start.is_whole and is_plain and origin(program, device) else 0.0


def _trained(
    program: Program,
    tol: float | None,
    device: torch.device,
    ledger: Ledger,
    start: Start | None,
    may_march: bool,
    is_trial: bool = False,
) -> Fit:
    # Most tensors here are small, and inference mode takes a third off the cost of each call.
    # An attempt that goes astray may overflow, and is judged by what it gives.
    with torch.inference_mode(), np.errstate(all="ignore"):
        farthest = cut_off(program)
        source = origin(farthest, device)
        outset = source if may_march else None
        best: tuple[float, Attempt, March | Steady, Program] | None = None
        for finite in [farthest] if outset else horizons(program, farthest):
            finite = settled(finite, outset.axis if outset else None)
            method = (
                March(finite, device, ledger, outset, start)
                if outset
                else Steady(finite, device, ledger, start)
            )
            error, attempt = _best_pass(method, tol, ledger)
            if not best or error < min(best[0], tol or GOOD):
                best = error, attempt, method, finite
            if error <= (tol or GOOD) or ledger.stop or ledger.work > ledger.limits.work / 2:
                break
    assert best
    error, attempt, method, finite = best
    # The axis and the direction of an evolution.
    heading = source and (
        source.axis,
        -1 if source.position == finite.axes[source.axis].high else 1,
    )
    if is_trial and heading and isinstance(method, Steady) and method.reading:
        with torch.inference_mode():
            if is_magnifying(method.reading.solved.model, method.reading.solved.state, *heading):
                raise UnfitError("Only a march follows such a growth.")
    with torch.no_grad():
        fit = outcome(program, finite, attempt, error, method.axis, tuple(ledger.history))
        if not program.twin or fit.shortfall or not error <= (tol or PASSABLE):
            return fit
        # The trainer has added the terms that come after the text's own.
        own = program.twin.program.within(finite.axes).terms
        twin = replace(finite, terms=(*own, *method.program.terms[len(program.terms) :]))
        pieces = [slab.wide for slab in attempt.slabs]
        with np.errstate(all="ignore"):
            found = tracked(twin, pieces, heading, tangent_tolerance(tol, error), device, ledger)
        assert isinstance(fit.network, PatchNetwork)
        return replace(fit, tracked=tracked_network(*found, fit.network))


def _best_pass(method: March | Steady, tol: float | None, ledger: Ledger) -> tuple[float, Attempt]:
    program = method.program
    target = tol or AIM
    enough = target
    # The long patches of an infinite range leave residuals that would pass for a contradiction.
    loosest = PASSABLE / (10 if any(axis.focus is not None for axis in program.axes) else 1)
    tolerance = max(method.caution * min(target, loosest), LEAST_TOLERANCE)
    best: tuple[float, Attempt] | None = None
    while True:
        order, spent = Order(tol, tolerance, ledger.limits.work), ledger.work
        attempt = method.attempt(order)
        if attempt.costly and not best:
            tolerance, enough = min(tolerance * 300, LOOSEST), PASSABLE
            continue
        error = float("inf") if attempt.failure else estimate(attempt.slabs)
        log.info(
            "A pass at the local tolerance %.0e gave: %s",
            tolerance,
            attempt.failure or f"error {error:.1e}",
        )
        # A result with no right digit does not overrule a diagnosis.
        is_noise = best and best[1].failure and not attempt.failure and error >= 1
        if not best or (error <= best[0] and not ledger.stop and not is_noise):
            best = error, attempt
        stuck = (
            attempt.short
            or ledger.stop
            or (attempt.failure and attempt.final)
            or tolerance <= 10 * LEAST_TOLERANCE
        )
        if (
            error <= enough
            or stuck
            or not order.pays(error, ledger.work + method.repeat * (ledger.work - spent))
        ):
            break
        tolerance = max(
            tolerance * min(max(0.2 * target / error, method.boldest), 0.1), LEAST_TOLERANCE
        )
    return best
