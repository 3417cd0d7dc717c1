"""Infinite ranges: a solve in the coordinates that draw them in."""

from dataclasses import replace

import numpy as np
import torch

from symde.compiler.program import Program
from symde.compiler.tested.stretched import in_true_coordinates
from symde.errors import ConvergenceError
from symde.networks.far import FARTHEST, FarNetwork
from symde.networks.fitted import FittedNetwork
from symde.training.fit import Fit
from symde.training.fitted.levelling import UNSETTLED, grows
from symde.training.fitted.method import train_fitted
from symde.training.fitted.past import past_of
from symde.training.loop import Ledger
from symde.training.warm import Start


def train_far(
    program: Program, tol: float | None, device: torch.device, ledger: Ledger, start: Start | None
) -> Fit:
    assert program.form
    stretch = program.form.stretch
    assert stretch
    fields = tuple(
        replace(own, guess=own.guess and in_true_coordinates(own.guess, stretch))
        for own in (start.guessed(program) if start else program).fields
    )
    fit = train_fitted(
        replace(program, fields=fields), tol, device, ledger, None, past_of(start, program.form)
    )
    return in_true_ranges(program, fit, ledger)


def in_true_ranges(program: Program, fit: Fit, ledger: Ledger) -> Fit:
    assert program.form
    stretch, notes = program.form.stretch, program.form.notes
    assert stretch
    pairs = zip(stretch.axes, stretch.centre, strict=True)
    axes = [*program.axes]
    for axis, centre in pairs:
        low, high = (np.sign([axes[axis].low - centre, axes[axis].high - centre])).tolist()
        axes[axis] = replace(
            axes[axis], low=low * FARTHEST or centre, high=high * FARTHEST or centre
        )
    assert isinstance(fit.network, FittedNetwork)
    if not ledger.stop and grows(fit.network, stretch):
        raise ConvergenceError(UNSETTLED)
    network, bounds = FarNetwork(fit.network, stretch), tuple((own.low, own.high) for own in axes)
    tracked = FarNetwork(fit.tracked, stretch) if isinstance(fit.tracked, FittedNetwork) else None
    return replace(fit, network=network, bounds=bounds, notes=(*fit.notes, *notes), tracked=tracked)
