"""Training the patch network: pass over the domain, tighter each time, until the target is met."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from symde.compiler.program import Axis, Program
from symde.errors import ConvergenceError
from symde.networks.patches import PatchNetwork
from symde.training.attempt import AIM, GOOD, LOOSEST, PASSABLE, Attempt, Order
from symde.training.checking import estimate
from symde.training.fit import Fit
from symde.training.horizon import cut_off, settled
from symde.training.loop import Ledger
from symde.training.march import March
from symde.training.origin import origin
from symde.training.pieces import assemble
from symde.training.steady import Steady

log = logging.getLogger(__name__)

# The tightest tolerance on the tails that rounding allows.
LEAST_TOLERANCE = 1e-15


@torch.no_grad()
def train_patches(program: Program, tol: float | None, device: torch.device, ledger: Ledger) -> Fit:
    whole, program = program, cut_off(program)
    start = origin(program, device)
    program = settled(program, start.axis if start else None)
    method = March(program, device, ledger, start) if start else Steady(program, device, ledger)
    target = tol or AIM
    enough = target
    tolerance = max(method.caution * min(target, PASSABLE), LEAST_TOLERANCE)
    if program.region and program.region.levels and len(program.axes) > 2 and not tol:
        # Cut patches in three variables are dear, and the wider solve gains two more digits.
        tolerance = enough = GOOD
    best: tuple[float, Attempt] | None = None
    while True:
        order, spent = Order(tol, tolerance), ledger.work
        attempt = method.attempt(order)
        if attempt.costly and not best:
            tolerance, enough = min(tolerance * 300, LOOSEST), PASSABLE
            continue
        error = float("inf") if attempt.failure else estimate(attempt.slabs)
        log.debug(
            "Tolerance %.0e gave %s after work %.2f",
            tolerance,
            attempt.failure or error,
            ledger.work,
        )
        before = best[0] if best else float("inf")
        if not best or (error <= before and not ledger.stop):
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
    error, attempt = best
    if not attempt.slabs:
        raise ConvergenceError(str(attempt.failure))
    network = assemble([slab.wide for slab in attempt.slabs], method.axis)
    lows, highs = network.corners()
    bounds = list(zip(lows.min(axis=0).tolist(), highs.max(axis=0).tolist(), strict=True))
    if not all(
        about.is_far(x) or x in (about.low, about.high)
        for about, own in zip(program.axes, bounds, strict=True)
        for x in own
    ):
        error = estimate(attempt.slabs)
    values = network(network.centres[:1])[0].unbind()
    for axis, about in enumerate(whole.axes):
        if about.ends:
            low, high = bounds[axis] = _true_ends(about, network.centres[0].unbind(), values)
            grids = [
                (*g[:axis], low + (high - low) * g[axis], *g[axis + 1 :]) for g in network.grids
            ]
            network = PatchNetwork(grids, method.axis, network.weights.data)
        elif not attempt.failure and not _unsettled(network, axis, program.axes[axis], error):
            bounds[axis] = about.low, about.high
    notes = tuple(dict.fromkeys(note for slab in attempt.slabs for note in slab.notes))
    history = tuple(ledger.history)
    return Fit(
        network,
        error,
        history,
        tuple(bounds),
        attempt.failure,
        notes,
        False,
        attempt.standard_errors,
    )


def _unsettled(network: PatchNetwork, axis: int, about: Axis, error: float) -> bool:
    """Whether a field has not levelled off at a cut-off, so that nothing is known beyond it."""
    if about.focus is None:
        return False
    far = network.centres[:, axis].sub(about.focus).abs()
    sizes = network.weights.flatten(2).norm(dim=2).amax(dim=0)
    slopes = (
        network.weights[far > far.max() / 8].movedim(2 + axis, 2)[:, :, 1:].flatten(2).norm(dim=2)
    )
    return bool((slopes > max(error, AIM) * sizes).any())


def _true_ends(
    axis: Axis, point: Sequence[Tensor], values: Sequence[Tensor]
) -> tuple[float, float]:
    assert axis.ends
    low, high = map(float, axis.ends(point, values))
    if not high - low > 0:
        raise ConvergenceError(
            f"Training found the empty range [{low:g}, {high:g}] for {axis.name}. "
            "Give its unknown end a better guess."
        )
    return low, high
