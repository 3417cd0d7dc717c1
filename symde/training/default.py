"""Which network solves a problem when the user names none."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING

import torch

from symde.compiler.evolution import Box, Coupled
from symde.compiler.form import UnfitError
from symde.compiler.line import Line
from symde.compiler.program import Program
from symde.errors import ConvergenceError, Message, ProblemError
from symde.meshing.coarse import MeshingError
from symde.training.descent.deep import Deep, needs_chain
from symde.training.findings import StalledError
from symde.training.fit import Fit
from symde.training.loop import Ledger
from symde.training.obstacles import train_obstacles
from symde.training.passes import train_patches
from symde.training.progress import log
from symde.training.targets import GOOD, PASSABLE
from symde.training.warm import Start

if TYPE_CHECKING:
    from symde.training.stepping.space import Spaces


def train_default(
    program: Program,
    tol: float | None,
    device: torch.device,
    ledger: Ledger,
    start: Start | None = None,
) -> Fit:
    """A program's rival takes over where its own space turns out not to suit the problem."""
    return _Trainer(tol, device, ledger, start).train(program)


@dataclass(frozen=True)
class _Trainer:
    tol: float | None
    device: torch.device
    ledger: Ledger
    start: Start | None

    def train(self, program: Program) -> Fit:
        settings = self.tol, self.device, self.ledger
        if program.likeness:
            from symde.training.laws.reach import train_warily

            plain = replace(program, likeness=None)
            return train_warily(program.likeness, *settings, lambda: self.train(plain))
        if program.laws and (smooth := program.rival):
            from symde.training.laws.method import train_laws

            return train_laws(program, *settings, lambda: self.train(smooth()))
        if not program.rival or _is_on_line(program):  # No rival follows a front.
            return self._alone(program)
        if program.evolution:
            return self._marched(program)
        if not program.form:
            return self._grid_first(program)
        try:
            return self._alone(program)
        except StalledError as fault:
            if (found := self._rival(program)) and self._passes(found):
                return found
            raise ConvergenceError(str(fault)) from None
        except (UnfitError, MeshingError) as fault:
            return self._instead(program, fault)

    def _alone(self, program: Program) -> Fit:
        settings = self.tol, self.device, self.ledger
        if program.springs:
            return train_obstacles(program, *settings)
        if _is_on_line(program):
            from symde.training.line.method import train_line

            return train_line(program, *settings)
        is_deep = not (program.evolution or program.form) and needs_chain(program)
        if program.twin and (program.sweep or is_deep):
            kind = "in so many variables" if is_deep else "that is swept over a region"
            raise UnfitError(
                f"A problem {kind} has no gradient. Detach the tensors in given, or solve under "
                "torch.no_grad()."
            )
        if program.spectrum:
            return self._modes(program, is_deep)
        if program.sweep:
            from symde.training.fitted.sweeps import train_swept

            def member(own: Program, start: Start | None) -> Fit:
                return replace(self, start=start)._alone(own)

            return train_swept(program, member, self.tol, self.ledger, self.start)
        if program.evolution:
            from symde.training.coupled import as_patches
            from symde.training.stepping.passes import train_marched

            march = train_marched
            if program.evolution.has_wide_front:
                from symde.training.line.method import train_wide_front as march
            fit = march(program, _spaces(program, self.device), self.tol, self.ledger)
            return as_patches(fit) if len(program.axes) == 1 else fit
        if program.form:
            from symde.training.fitted.far import train_far
            from symde.training.fitted.method import train_fitted

            method = train_far if program.form.stretch else train_fitted
            return method(program, *settings, self.start)
        if is_deep:
            return Deep(program, *settings).train(self.start)
        if program.region and program.region.levels:
            raise UnfitError(
                "In four variables, a region with curved sides must be marched or swept: it cannot "
                "move, and the problem can have no data, memory or period in time."
            )
        return train_patches(program, *settings, self.start)

    def _modes(self, program: Program, is_deep: bool) -> Fit:
        from symde.training.steady.spectrum import train_grid_modes

        is_curved = program.region and program.region.levels
        if program.sweep or program.evolution or is_deep or is_curved:
            raise UnfitError("Several modes are found in up to three variables, all of space.")
        if not program.form:
            return train_grid_modes(program, self.tol, self.device, self.ledger)
        from symde.training.fitted.spectrum import train_fitted_modes

        return train_fitted_modes(program, self.tol, self.device, self.ledger)

    def _marched(self, program: Program) -> Fit:
        """On a line, patches that refine in one place may do better than a march on waves."""
        assert program.rival
        try:
            fit = self._alone(program)
        except (UnfitError, MeshingError) as fault:
            log.info("Changing the space: %s", fault)
            try:
                rival = program.rival()
            except ProblemError:
                raise fault from None
            return self.train(rival)
        except ConvergenceError:
            if len(program.axes) > 2 or self.ledger.stop:
                raise
            if (found := self._rival(program)) and self._passes(found):
                return found
            raise
        # The grid's gradient of a layer is far dearer, and no better.
        has_layer = fit.notes and len(program.axes) > 1 and not program.twin
        is_rough = fit.shortfall or has_layer or fit.error > (self.tol or GOOD)
        if len(program.axes) > 2 or self.ledger.stop or not is_rough:
            return fit
        return min(filter(None, (fit, self._rival(program))), key=_error)

    def _instead(self, program: Program, fault: ProblemError) -> Fit:
        """The rival's fit, for a form that could not be set up. If that fails too, both say why."""
        assert program.form
        assert program.rival
        if isinstance(fault, MeshingError) and program.form.splits:
            raise fault  # A layer that is too thin to mesh would slip between a grid's points.
        try:
            rival = program.rival()
        except ProblemError:
            raise fault from None
        name = "By least squares" if rival.form else "On a grid"
        log.info("%s instead: %s", name, fault)
        try:
            return self.train(rival if rival.form else replace(rival, rival=None))
        except ConvergenceError as error:
            both = f"{fault.args[0]} {name}: {Message(error.args[0]).marked}"
            raise ConvergenceError(Message(both)) from None

    def _grid_first(self, program: Program) -> Fit:
        """A grid with a rival gives up at a dear corner, and goes on if that does no better."""
        # Many smooth modes that are too dear for a grid are dearer still for its rival.
        fit, enough = None, self.tol or (PASSABLE if program.spectrum else GOOD)
        with suppress(UnfitError):
            fit = self._alone(program)
            if fit.shortfall or self.ledger.stop or fit.error <= enough:
                return fit
        log.info("Changing to fitted patches")
        other = self._rival(program)
        if not fit and not (other and (self.ledger.stop or self._passes(other))):
            fit = self._alone(replace(program, rival=None))
        return min(filter(None, (fit, other)), key=_error)

    def _rival(self, program: Program) -> Fit | None:
        assert program.rival
        with suppress(ProblemError, ConvergenceError):
            return self._alone(program.rival())
        return None

    def _passes(self, fit: Fit) -> bool:
        return _error(fit) <= (self.tol or PASSABLE)


def _is_on_line(program: Program) -> bool:
    return bool(program.evolution and isinstance(program.evolution.equations, Line))


def _spaces(program: Program, device: torch.device) -> "Spaces":
    assert program.evolution
    if isinstance(program.evolution.equations, Coupled):
        from symde.training.coupled import coupled_spaces

        return coupled_spaces(program, device)
    if isinstance(program.evolution.equations, Box):
        from symde.training.spectral.space import spaces_in_a_box

        return spaces_in_a_box(program, device)
    from symde.training.fitted.moving import fitted_spaces

    return fitted_spaces(program, device)


def _error(fit: Fit) -> float:
    return inf if fit.shortfall else fit.error
