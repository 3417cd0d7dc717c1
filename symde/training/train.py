"""The trainer's front door."""

from contextlib import closing
from dataclasses import replace
from math import inf
from time import monotonic

import torch

from symde.compiler.program import Program
from symde.errors import ConvergenceError, Interrupted, Message, mention
from symde.training.classic import train_classic
from symde.training.default import train_default
from symde.training.fit import Fit
from symde.training.limits import Limits
from symde.training.loop import Ledger
from symde.training.progress import Progress, log, watched_stream
from symde.training.settings import Settings

COLD = "The start led to no solution, so this one was found without it."


@torch.inference_mode(False)
def train(program: Program, settings: Settings) -> Fit:
    """Train the network that the settings ask for, and say whether it meets their target."""
    begun = monotonic()
    log.info(
        "Training %d field(s) of %d variable(s) on %s",
        len(program.fields),
        len(program.axes),
        settings.device,
    )
    with closing(Progress(watched_stream())) as progress:
        limits = Limits.of(settings.device, settings.tol, settings.max_time)
        ledger = Ledger(
            deadline=begun + (settings.max_time or inf), limits=limits, progress=progress
        )
        fit = (_warm if settings.start and not program.evolution else _judged)(
            program, settings, ledger
        )
    log.info(
        "Estimated error %.1e after %d steps and %.3g s",
        fit.error,
        len(fit.history),
        monotonic() - begun,
    )
    shortfall = fit.shortfall and Message(fit.shortfall)
    return replace(fit, shortfall=shortfall, notes=tuple(map(Message, fit.notes)))


def _warm(program: Program, settings: Settings, ledger: Ledger) -> Fit:
    """A start that leads nowhere must not spoil a problem that needs none."""
    try:
        fit = _judged(program, settings, ledger)
        if not fit.shortfall or ledger.stop:
            return fit
    except ConvergenceError:
        if ledger.stop:
            raise
    fit = _judged(program, replace(settings, start=None), replace(ledger, work=0.0))
    return fit if fit.shortfall else replace(fit, notes=(*fit.notes, COLD))


def _progress(program: Program, fit: Fit) -> str:
    """How far a solve that was stopped had come."""
    for axis, (low, high) in zip(program.axes, fit.bounds, strict=True):
        if program.evolution and (low, high) != (axis.low, axis.high):
            return f" It had covered {axis.name} in [{low:.4g}, {high:.4g}]."
    return f" Its estimated error was {fit.error:.1e}." if fit.error < inf else ""


def _judged(program: Program, settings: Settings, ledger: Ledger) -> Fit:
    fit = None
    try:
        with ledger.stoppable():
            if settings.network == "auto":
                fit = train_default(program, settings.tol, settings.device, ledger, settings.start)
            else:
                fit = train_classic(program, settings, ledger)
    except ConvergenceError:
        if not ledger.stop:
            raise
    interrupted = isinstance(ledger.stop, KeyboardInterrupt)
    if not fit:
        raise (Interrupted if interrupted else ConvergenceError)(ledger.reason)
    required = settings.tol or fit.passable
    if interrupted or (ledger.stop and (fit.shortfall or not fit.error <= required)):
        return replace(
            fit,
            shortfall=Message(ledger.reason).marked + _progress(program, fit),
            interrupted=interrupted,
        )
    if fit.shortfall or fit.error <= required:
        return fit
    keep = mention("keep", "take the best try from this error's `solution`")
    shortfall = (
        f"Training did not converge to {required:g}: the estimated error is {fit.error:.1e}. "
        f"Pass a larger {mention('tol')} to accept that, or {keep}."
    )
    return replace(fit, shortfall=shortfall)
