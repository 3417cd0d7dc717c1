"""Steady obstacles: springs are stiffened, and the patches refined, until the solution stands.

A solution sinks into its obstacle by the force over the stiffness, and meets it in a layer whose
width is a root of that. So each stage has a fixed part of the last one's error, and their distance
is the estimate.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from typing import Protocol

import numpy as np
import torch

from symde.compiler.binding import current
from symde.compiler.form import SLACK, STIFFNESS, UNSETTLED, UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.training.adaptation.attempt import Order
from symde.training.fit import Fit
from symde.training.limits import TooLargeError
from symde.training.loop import Ledger
from symde.training.progress import log
from symde.training.threads import quiet_blas

# The first springs are soft enough for Newton's method from afar. The last are near rounding.
SOFTEST, STIFFEST = 30.0, 1e18
# The distance of two stages says how large an error is only once it has fallen so often.
LEAST_STAGES, ROUNDING = 3, 1e-13


class Stages(Protocol):
    """A space in which the springs are solved. Each stage is `growth` times as stiff."""

    growth: float

    def begin(self, width: float) -> None:
        """The first solution, with layers of a width."""

    def advance(self, width: float, tolerance: float) -> float | None:
        """Solve anew, for layers of a width. Gives the relative move, or None if it failed."""

    def work(self) -> float:
        """What the next stage and the check would take."""

    def finish(self, error: float) -> Fit:
        """Check the last stage in a wider space. `error` is that of the springs."""


@quiet_blas()
def train_obstacles(
    program: Program, tol: float | None, device: torch.device, ledger: Ledger
) -> Fit:
    springs = program.springs
    assert springs
    if program.twin or program.spectrum or (program.form and program.form.stretch):
        raise UnfitError(
            "A problem with an obstacle has no gradients or modes, and in several variables it "
            "needs finite ranges."
        )
    order, stiffness, moves = Order(tol, 0.0, ledger.limits.work), SOFTEST, [1.0]
    numbers = dict(current().numbers)

    def assign(name: str, value: float) -> None:
        numbers[name] = torch.tensor(value, dtype=torch.float64, device=device)

    assign(STIFFNESS, stiffness)
    assign(SLACK, 0.0)
    with replace(current(), numbers=numbers).bound(), torch.no_grad(), np.errstate(all="ignore"):
        stages, error = _stages(program, device, ledger, assign), inf
        stages.begin(springs.width(stiffness))
        while stiffness < STIFFEST and error > order.target / 2:
            if not order.pays(min(error, 1.0), ledger.work + stages.work()):
                break
            assign(STIFFNESS, stiffness * stages.growth)
            tolerance = max(moves[-1] / stages.growth**2, order.target / 10)
            try:
                move = stages.advance(springs.width(stiffness * stages.growth), tolerance)
            except TooLargeError:
                if error == inf:
                    raise
                move = None
            if move is None:
                if error == inf:
                    raise ConvergenceError(UNSETTLED)
                assign(STIFFNESS, stiffness)
                break
            stiffness *= stages.growth
            moves.append(move)
            if len(moves) > LEAST_STAGES:
                error = _remainder(moves, stages.growth)
            log.info("At a stiffness of %.0e the solution moved by %.1e", stiffness, move)
            ledger.progress.report_error("the obstacle", min(error, 1.0), order.target)
        return stages.finish(error)


def _remainder(moves: list[float], growth: float) -> float:
    """The sum of the moves to come, if they fall no faster than the last two did, and a margin."""
    last = max(moves[-1], moves[-2] / growth)
    if last < ROUNDING:
        return last
    if moves[-1] > moves[-2]:  # The springs have only begun to bite.
        return inf
    ratio = max(last / max(moves[-2], 1e-300), moves[-2] / max(moves[-3], 1e-300), 1 / growth)
    return 2 * last * min(ratio, 0.9) / (1 - min(ratio, 0.9))


def _stages(
    program: Program, device: torch.device, ledger: Ledger, assign: Callable[[str, float], None]
) -> Stages:
    if program.form:
        from symde.training.fitted.springs import FittedStages

        return FittedStages(program, device, ledger)
    from symde.training.steady.springs import LineStages

    return LineStages(program, device, ledger, partial(assign, SLACK))
