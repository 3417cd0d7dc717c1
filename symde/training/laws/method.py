"""Whether the solution of balance laws jumps, and if so, finer marches while they pay."""

from collections.abc import Callable
from contextlib import suppress
from math import inf

import numpy as np
import torch

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError, ProblemError
from symde.training.fit import Fit
from symde.training.laws.data import FAINT, data_jump, require_no_steps
from symde.training.laws.frame import Frame
from symde.training.laws.march import March, Run, TooDearError
from symde.training.laws.measures import distance, steepness
from symde.training.laws.meshes import widest
from symde.training.laws.scales import least_ticks
from symde.training.laws.sides import notes_on_sides, require_real_speeds
from symde.training.loop import Ledger
from symde.training.progress import log
from symde.training.targets import ROUGH_AIM, ROUGH_PASSABLE, SHORT_WORK

# By the dimension: the ticks of the first trial, and the most of any, along a typical axis.
FIRST, LAST = {1: 128, 2: 32}, {1: 4096, 2: 256}
# When the ticks double, the largest step between cells is halved if the solution is smooth, falls
# to 0.79 just as it breaks, and stays at a jump.
SMOOTH, JUMPS = 0.62, 0.87
# The error of a shock falls at order 1, and that of a contact at 2/3. The estimate takes the worse,
# but in a plane, where a margin costs its cube, one in between. So does the forecast of the cells.
ORDERS, HOPED_ORDER = {1: 2 / 3, 2: 0.85}, 0.85
# From one march to the next, the ticks grow by a factor between these. A small one tells little,
# and with a large one the forecast of the work is poor.
LEAST_GROWTH, MOST_GROWTH = 1.5, 5.0
# Past so many numbers, the network keeps only every second step, or fourth. With fewer still, it
# would smear a jump by more than finer cells gain.
MOST_NUMBERS, MOST_STRIDE = 1.5e7, 4
# To become passable, or to meet a tolerance, it may hold this many times as much.
INSISTENT = 6
# On a line, where work buys much, an error above this is worth more than short work.
DECENT = 5e-4
# The sides are looked at so often in a trial.
MOMENTS = 16
# The weights are stored in single precision.
STORED = 1e-7

JUMPING = (
    "The solution jumps, so the error is the relative L1 error: the aim is "
    f"{ROUGH_AIM:g}, and up to {ROUGH_PASSABLE:g} is returned. Each jump is spread over a few "
    "cells, and slopes are rough."
)


def train_laws(
    program: Program,
    tol: float | None,
    device: torch.device,
    ledger: Ledger,
    smooth: Callable[[], Fit],
) -> Fit:
    """`smooth` trains the program's rival, which is far more accurate if nothing jumps."""
    assert program.laws
    ladder = Ladder(Frame(program, program.laws, device), tol, ledger)
    with torch.no_grad():
        jumps = ladder.jumps()
    if jumps:
        return ladder.fit()
    # A faint jump, or a kink, may show only in that the other methods fail.
    try:
        fit = smooth()
    except ConvergenceError:
        if found := ladder.last_resort():
            return found
        raise
    return (ladder.last_resort() or fit) if fit.shortfall else fit


class Ladder:
    """Marches with more and more ticks."""

    def __init__(self, frame: Frame, tol: float | None, ledger: Ledger) -> None:
        self.frame, self.tol, self.ledger = frame, tol, ledger
        self.dimension, self.runs = len(frame.space), list[Run]()
        # How much of the largest step between cells was left when they were last halved.
        self.kept = 0.0

    def jumps(self) -> bool:
        if data_jump(self.frame):
            return True
        if self.frame.laws.are_linear:
            return False
        size, budget = FIRST[self.dimension], SHORT_WORK
        with suppress(ConvergenceError):
            require_real_speeds(self.frame)
            now, _ = steepness(self.frame, self._march(size, budget))
            while (size := 2 * size) <= LAST[self.dimension]:
                # Not as parts of the ranges: what should be at rest is all error, and shrinks.
                before, (now, ranges) = now, steepness(self.frame, self._march(size, budget))
                last, self.kept = (
                    self.kept,
                    np.max(now / (before + 1e-300) * (now > FAINT * ranges)),
                )
                log.info("On %d cells, %.2f of the largest step is left", size, self.kept)
                if self.kept < SMOOTH or (
                    min(last, self.kept) > JUMPS and 4 * size >= LAST[self.dimension]
                ):
                    break
        return self.kept > JUMPS

    def last_resort(self) -> Fit | None:
        """For a solution that was seen to steepen, and about whose sides there is no doubt."""
        if self.kept >= SMOOTH and not self.ledger.stop:
            with suppress(ProblemError, ConvergenceError):
                self.ledger.work = 0.0
                if (fit := self.fit()).error <= (self.tol or ROUGH_PASSABLE):
                    return fit
        return None

    @torch.no_grad()
    def fit(self) -> Fit:
        frame, laws = self.frame, self.frame.laws
        if laws.are_open:
            raise ProblemError(
                f"The solution forms a shock, and {laws.are_open} is not in conservation form, so "
                "the shock's speed is open. Write each equation as a density's rate plus the slope "
                "of a flux, as in  (h*u)_t + (h*u^2 + g*h^2/2)_x = 0."
            )
        if frame.program.twin:
            raise UnfitError(
                "A solution that jumps has no gradient. Detach the tensors in given, or solve "
                "under torch.no_grad()."
            )
        require_real_speeds(frame)
        require_no_steps(frame)
        least = least_ticks(frame, LAST[self.dimension])
        self.runs = [own for own in self.runs if _size(own) >= least]
        if not self.runs:
            self._march(max(2 * FIRST[self.dimension], least), self.ledger.limits.work / 4)
        notes = (JUMPING, *laws.notes, *notes_on_sides(frame, self.runs[-1]))
        error = self._estimate() if len(self.runs) > 1 else inf
        with self.ledger.stoppable(), suppress(TooDearError):
            while size := self._next(error):
                self._march(size, max(self.ledger.limits.work - self.ledger.work, SHORT_WORK))
                self.ledger.history.append(error := self._estimate())
                log.info("On %s cells, the error is about %.1e", self.runs[-1].counts, error)
        bounds = tuple((own.low, own.high) for own in frame.program.axes)
        return Fit(self.runs[-1].network, error, tuple(self.ledger.history), bounds, notes=notes)

    def _march(self, size: float, budget: float) -> Run:
        counts = self._counts(size)
        stride = 1
        if self.runs:
            while stride < MOST_STRIDE and self._numbers(size) > stride * MOST_NUMBERS:
                stride *= 2
        march = March(self.frame, counts, stride, self.ledger)
        try:
            self.runs = [
                *self.runs[-1:],
                march.run(budget, MOMENTS * (size <= LAST[self.dimension] or not self.runs)),
            ]
        finally:
            self.ledger.work += march.work
        return self.runs[-1]

    def _counts(self, size: float) -> tuple[int, ...]:
        """Cells are near to square, unless the ranges are too unlike to share a unit."""
        extents = np.array([own.high - own.low for own in self.frame.space])
        shares = np.clip(extents / np.exp(np.log(extents).mean()), 0.5, 2)
        counts = [max(round(size * own), 8) for own in shares]
        # Rounding up may pass a power of two, and so double the widest cell.
        return tuple(own + -own % widest(2 * own) for own in counts)

    def _numbers(self, size: float) -> float:
        run = self.runs[-1]
        return run.numbers * (size / _size(run)) ** self._power("numbers")

    def _power(self, name: str) -> float:
        """The power of the ticks with which a cost has grown, and a little more."""
        most = self.dimension + 1
        if len(self.runs) < 2:
            return most
        before, now = self.runs
        grown = np.log(getattr(now, name) / getattr(before, name)) / np.log(
            _size(now) / _size(before)
        )
        return float(np.clip(grown + 0.2, 1, most))

    def _next(self, error: float) -> float | None:
        """The next size, if one is needed and worth its work."""
        run, target = self.runs[-1], self.tol or ROUGH_AIM
        if error <= target:
            return None
        left = self.ledger.limits.work - self.ledger.work

        def affordable(work: float) -> float:
            return (max(work, 0) / run.work) ** (1 / self._power("work"))

        def needed(target: float) -> float:
            return max(1.1 * (error / target) ** (1 / HOPED_ORDER), LEAST_GROWTH)

        worth = SHORT_WORK * (2.5 if self.dimension == 1 and error > DECENT else 1)
        growth = min(needed(target), affordable(left if self.tol else worth))
        if not self.tol and error > ROUGH_PASSABLE:
            growth = max(growth, min(needed(ROUGH_PASSABLE), affordable(left / 2)))
        most = MOST_NUMBERS * MOST_STRIDE / run.numbers
        most *= INSISTENT if self.tol or error > ROUGH_PASSABLE else 1
        growth = min(growth, most ** (1 / self._power("numbers")))
        if error == inf:
            growth = max(growth, LEAST_GROWTH)
        if growth < LEAST_GROWTH:
            return None
        # The last march but one is to be cheap beside the last.
        return _size(run) * (growth if growth <= MOST_GROWTH else min(growth / 3, MOST_GROWTH))

    def _estimate(self) -> float:
        before, now = self.runs
        gap = distance(self.frame, before.network, now.network)
        return max(gap, STORED) / ((_size(now) / _size(before)) ** ORDERS[self.dimension] - 1)


def _size(run: Run) -> float:
    return float(np.exp(np.log(run.counts).mean()))
