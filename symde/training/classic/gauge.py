"""A module's error, as its distance to the default network's solution. No step reads that."""

from dataclasses import replace
from math import inf
from time import monotonic

import torch
from torch import nn

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.errors import ConvergenceError
from symde.training.classic.scales import interior, sizes_of, values_of
from symde.training.default import train_default
from symde.training.descent.deep import needs_chain
from symde.training.fit import Fit
from symde.training.loop import Ledger, Optimiser
from symde.training.marching.origin import origin
from symde.training.progress import Progress
from symde.training.targets import AIM, PASSABLE
from symde.training.warm import Start

# The error is measured at this many random points, and this many epochs apart.
TEST_POINTS, INTERVAL = 20_000, 5
# The witness is this many times more accurate than a `tol`.
MARGIN = 10


class _Aside(Progress):
    """Keeps the bar alive, and leaves its share to the epochs."""

    def __init__(self, shown: Progress) -> None:
        super().__init__()
        self.shown = shown

    def tick(self) -> None:
        self.shown.report("a solution to measure against")
        self.shown.tick()


class Gauge:
    """`fault` says why there is no witness, if there is none.

    A model that is `unsized` is an eigenfunction whose size the text leaves open.
    """

    def __init__(
        self, model: nn.Module, program: Program, tol: float | None, ledger: Ledger, unsized: bool
    ) -> None:
        self.model, self.program, self.ledger, self.unsized = model, program, ledger, unsized
        self.tol = tol / MARGIN if tol and tol < MARGIN * AIM else None
        like = next(model.parameters()).new_zeros((), dtype=torch.float64)
        self.points = interior(program, TEST_POINTS, like)
        self.right, self.doubt = like, inf
        self.fault: str | None = "There was no time for that."

    @torch.no_grad()
    def error(self) -> float:
        if self.fault:
            return inf
        found, right = values_of(self.model, self.points).double(), self.right
        if self.unsized:
            varies = right.new_tensor([bool(field.axes) for field in self.program.fields])
            factor = (found * right * varies).sum() / (right * right * varies).sum()
            right = right * factor**varies
        sizes = sizes_of(right, self.program)
        errors = sizes_of(found - right, self.program) / sizes.where(sizes > 0, 1.0)
        return float(errors.nan_to_num(inf, inf).max()) + self.doubt

    @torch.no_grad()
    def find_witness(self, near: bool = False) -> None:
        """It may take half of the time that is left. If it fails, an earlier witness stays."""
        own = Ledger(
            deadline=(monotonic() + self.ledger.deadline) / 2, progress=_Aside(self.ledger.progress)
        )
        witness: Fit | None = None
        try:
            with own.stoppable():
                program = self._guessed(self._solvable()) if near else self._solvable()
                witness = train_default(program, self.tol, self.points.device, own)
        except (ConvergenceError, UnfitError) as error:
            self.fault = self.fault and str(error)
        if isinstance(own.stop, KeyboardInterrupt):
            raise own.stop
        if witness and witness.shortfall:
            self.fault = self.fault and witness.shortfall
        elif witness:
            self.right, self.doubt, self.fault = witness.network(self.points), witness.error, None

    def follow_branch(self) -> None:
        """If there may be several solutions, the witness is the one nearest to the model."""
        is_unique = self.program.is_linear or origin(self.program, self.points.device)
        if not is_unique and self.error() > PASSABLE:
            self.find_witness(near=True)

    def _solvable(self) -> Program:
        """A grid cannot follow curved sides, so those go to the program's rival."""
        program = self.program
        if not (program.region and program.region.levels) or needs_chain(program):
            return replace(program, rival=None)
        if not program.rival:
            raise UnfitError("The region has curved sides.")
        return program.rival()

    def _guessed(self, program: Program) -> Program:
        bounds = [(axis.low, axis.high) for axis in self.program.axes]
        variables = [axis.name for axis in self.program.axes]
        outputs = [field.unknown for field in self.program.fields]
        guessed = Start(self.model, bounds, variables, outputs, program).guessed(program)
        pairs = zip(program.fields, guessed.fields, strict=True)
        return replace(program, fields=tuple(own if own.guess else near for own, near in pairs))


class Gauged:
    """An `Optimiser` that is also finished once the error is below `aim`."""

    def __init__(self, optimiser: Optimiser, gauge: Gauge, aim: float) -> None:
        self.optimiser, self.gauge, self.aim = optimiser, gauge, aim
        self.steps, self.finished = 0, False

    def step(self) -> float:
        loss = self.optimiser.step()
        self.steps += 1
        is_due = self.aim > 0 and not self.steps % INTERVAL
        self.finished = self.optimiser.finished or (is_due and self.gauge.error() <= self.aim)
        return loss
