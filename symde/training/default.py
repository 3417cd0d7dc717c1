"""Which network solves a problem when the user names none."""

from contextlib import suppress
from dataclasses import replace

import torch

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError, ProblemError
from symde.meshing.coarse import MeshingError
from symde.training.descent.deep import Deep, needs_chain
from symde.training.findings import StalledError
from symde.training.fit import Fit
from symde.training.loop import Ledger
from symde.training.passes import train_patches
from symde.training.progress import log
from symde.training.targets import GOOD, PASSABLE
from symde.training.warm import Start


def train_default(
    program: Program,
    tol: float | None,
    device: torch.device,
    ledger: Ledger,
    start: Start | None = None,
) -> Fit:
    """A program's rival takes over where its own space turns out not to suit the problem."""

    def train(own: Program) -> Fit:
        if own.form:
            from symde.training.fitted.method import train_fitted
            from symde.training.fitted.sweeps import train_swept

            if own.sweep:
                return train_swept(own, tol, device, ledger)
            return train_fitted(own, tol, device, ledger, start)
        if needs_chain(own):
            return Deep(own, tol, device, ledger).train(start)
        return train_patches(own, tol, device, ledger, start)

    if not program.rival:
        return train(program)
    fit = None
    try:
        fit = train(program)
        if (
            program.form
            or program.region
            or fit.shortfall
            or ledger.stop
            or fit.error <= (tol or GOOD)
        ):
            return fit
    except StalledError as fault:
        with suppress(ProblemError, ConvergenceError):
            if not (found := train(program.rival())).shortfall and found.error <= (tol or PASSABLE):
                return found
        raise ConvergenceError(str(fault)) from None
    except (UnfitError, MeshingError) as fault:
        log.info("Changing the kind of patches: %s", fault)
        if program.form:
            try:
                rival = program.rival()
            except ProblemError:
                raise fault from None
            return train(rival)
    try:
        other = train(program.rival())
        if (
            not other.shortfall
            and other.error <= (fit.error if fit else tol or GOOD)
            or (ledger.stop and not fit)
        ):
            return other
    except (UnfitError, MeshingError, ConvergenceError):
        other = None
    fit = fit or train(replace(program, rival=None))
    return other if other and not other.shortfall and other.error < fit.error else fit
