"""Which network solves a problem when the user names none."""

from contextlib import suppress
from dataclasses import replace
from math import inf

import torch

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError, Message, ProblemError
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

            return (train_swept if own.sweep else train_fitted)(own, tol, device, ledger, start)
        if needs_chain(own):
            return Deep(own, tol, device, ledger).train(start)
        return train_patches(own, tol, device, ledger, start)

    if not program.rival:
        return train(program)
    if program.form:
        try:
            return train(program)
        except StalledError as fault:
            with suppress(ProblemError, ConvergenceError):
                if _error(found := train(program.rival())) <= (tol or PASSABLE):
                    return found
            raise ConvergenceError(str(fault)) from None
        except (UnfitError, MeshingError) as fault:
            if isinstance(fault, MeshingError) and program.form.splits:
                raise  # A layer that is too thin to mesh would slip between a grid's points.
            log.info("Changing to a grid: %s", fault)
            try:
                grid = program.rival()
            except ProblemError:
                raise fault from None
            cause = fault.args[0]
        try:
            return train(grid)
        except ConvergenceError as error:
            both = f"{cause} On a grid: {Message(error.args[0]).marked}"
            raise ConvergenceError(Message(both)) from None
    fit = None
    with suppress(UnfitError):
        fit = train(program)
        if fit.shortfall or ledger.stop or fit.error <= (tol or GOOD):
            return fit
    log.info("Changing to fitted patches")
    other = None
    with suppress(UnfitError, MeshingError, ConvergenceError):
        other = train(program.rival())
    if not fit and not (other and (ledger.stop or _error(other) <= (tol or PASSABLE))):
        fit = train(replace(program, rival=None))
    return min(filter(None, (fit, other)), key=_error)


def _error(fit: Fit) -> float:
    return inf if fit.shortfall else fit.error
