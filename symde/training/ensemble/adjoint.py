"""The gradient of a batch's weights: its slabs' transposed equations, backward in time."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from symde.compiler.binding import Binding
from symde.errors import ConvergenceError
from symde.networks.marched import legendre_table
from symde.training.ensemble.march import FALL, Kept
from symde.training.ensemble.stages import (
    TINY,
    Columns,
    Inverse,
    Slabs,
    inverses,
    mixed,
    picked,
    solved,
    stage_times,
)
from symde.training.ensemble.system import Slopes, System
from symde.training.implicit import FAINT, UNIQUE, implicit, pushed
from symde.training.stepping.radau import radau

MOST_CORRECTIONS = 60


class Level(NamedTuple):
    """The slabs that are their members' first, or second, and so on, linearised."""

    places: Tensor
    owners: Tensor
    slabs: Slabs
    slopes: Slopes


class Adjoint:
    """For slabs in the order of their members and of the march. The `binding` has the graph."""

    def __init__(
        self, system: System, kept: Kept, members: int, binding: Binding, tolerance: float
    ) -> None:
        self.system, self.kept, self.members = system, kept, members
        self.binding, self.tolerance = binding, tolerance
        self.rule = rule = radau(len(kept.series) - 1, system.device)
        start, end = system.ensemble.span
        lengths = (end - start) * (kept.shares[1] - kept.shares[0])
        times = stage_times(rule, start + (end - start) * kept.shares[0], lengths)
        table = system.tensor(legendre_table(rule.nodes, len(kept.series)))
        self.increments = mixed(table, kept.series) - kept.state[0]
        with binding.recording():
            numbers = Columns(binding.numbers).of(kept.owners).numbers
            self.slabs = Slabs(
                {k: own.detach() for k, own in numbers.items()}, kept.state, lengths, times
            )
            initial, rests = system.initial(members)
            with replace(binding, numbers=numbers).bound():
                jets = self.slabs.jets(rule, self.increments)
                self.residuals = [initial, system.residual(times, jets)]
                outputs = system.outputs(times, jets) if system.line else ()
            # What the tests do not see.
            points = (
                rests.new_zeros(1 if (x := system.parts[0].points) is None else len(x), 1) * times
            )
            self.untested = [rests, *(own + points for own in outputs)]
        places = torch.arange(len(lengths), device=lengths.device)
        ranks = places - torch.searchsorted(kept.owners, kept.owners)
        levels = ranks.argsort(stable=True).split(ranks.bincount().tolist())
        # A given function may have changed by the backward pass, so its slopes are kept.
        self.levels = [*map(self._level, levels)]

    def _level(self, index: Tensor) -> Level:
        slabs, rule = self.slabs.of(index), self.rule
        with slabs.bound():
            jets = slabs.jets(rule, picked(self.increments, index))
            slopes = self.system.slopes(slabs.times, jets)
        return Level(index, self.kept.owners[index], slabs, slopes)

    def _inverse(self, level: Level) -> Inverse:
        matrices = self.system.matrices(level.slopes, len(self.rule.nodes) // 2, len(level.places))
        return inverses(self.rule, matrices, level.slabs.lengths)

    def _settled(self, correction: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
        """The zero of a linear function, by its corrections. NaN for a member that has none."""
        found = torch.zeros_like(like)
        for _ in range(MOST_CORRECTIONS):
            found = found - (step := correction(found))
            is_open = step.square().sum((0, 1)) > self.tolerance**2 * found.square().sum((0, 1))
            if not is_open.any():
                break
        return found.masked_fill(is_open, torch.nan)

    def errors(self) -> tuple[Tensor, Tensor]:
        """How far each member's slabs, and its features, are from resolving a change of it."""
        system, rule = self.system, self.rule
        state, loads, rests, *outputs = pushed(self.residuals + self.untested, self.binding)
        sums, self.untested = state.new_zeros(3, system.fields, self.members), []
        sums[2] = rests.square().sum(1) * abs(system.ensemble.span[1] - system.ensemble.span[0])
        for level in self.levels:
            slabs = replace(level.slabs, state=picked(state, level.owners))
            increments = self._forth(level, slabs, picked(loads, level.places))
            state.index_copy_(2, level.owners, slabs.end(rule, increments))
            squares = system.squares(series := slabs.series(rule, increments))
            floors = FAINT**2 * system.squares(picked(self.kept.series, level.places)).sum(0)
            last = series.unflatten(1, (system.fields, -1))[:, :, -2:].square().sum((0, 2))
            if system.line:
                changes = system.changes(level.slopes, slabs.jets(rule, increments))
                changes = [
                    a + picked(b, level.places) for a, b in zip(changes, outputs, strict=True)
                ]
                sizes = squares.sum(0) + floors
                last += system.unseen(changes, level.slopes, sizes) * sizes
            tails = FALL**2 * (squares[-1] + FALL**2 * squares[-2]), last * bool(system.line)
            sums.index_add_(
                2,
                level.owners,
                torch.stack([squares.sum(0) + floors, *tails]) * slabs.lengths.abs(),
            )
        errors = (sums[1:] / sums[0].clamp(min=TINY)).amax(1).sqrt().nan_to_num(torch.inf)
        return errors[0], errors[1]

    def _forth(self, level: Level, slabs: Slabs, load: Tensor) -> Tensor:
        """The increments of a change."""
        inverse = self._inverse(level)

        def correction(own: Tensor) -> Tensor:
            image = self.system.linear(level.slopes, slabs.jets(self.rule, own))
            return solved(self.rule, inverse, image + load)

        return self._settled(correction, load)

    def weights(self) -> Tensor:
        """The series, with their graph."""
        self.untested = []
        residuals, self.residuals = self.residuals, [own.detach() for own in self.residuals]
        with self.binding.recording():
            return implicit(self.kept.series, residuals, self._pulled)

    def _pulled(self, gradient: Tensor) -> list[Tensor]:
        later = torch.zeros_like(self.residuals[0])
        rows = torch.zeros_like(self.residuals[1])
        for level in reversed(self.levels):
            pulls = picked(gradient, level.places), picked(later, level.owners)
            own, earlier = self._back(level, *pulls)
            if own.isnan().any() and gradient.isfinite().all():
                raise ConvergenceError(UNIQUE)
            rows.index_copy_(2, level.places, own)
            later.index_copy_(2, level.owners, earlier)
        return [later, rows]

    def _back(self, level: Level, series: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
        """From the gradients by the series and the end, to those by the rows and the start."""
        rule, state = self.rule, torch.zeros_like(end, requires_grad=True)
        increments = torch.zeros_like(series[1:], requires_grad=True)
        with torch.enable_grad():
            slabs = replace(level.slabs, state=state)
            outputs = slabs.series(rule, increments), slabs.end(rule, increments)
            residual = self.system.linear(level.slopes, slabs.jets(rule, increments))
        load, direct = torch.autograd.grad(outputs, (increments, state), (series, end))
        inverse = self._inverse(level)

        def correction(rows: Tensor) -> Tensor:
            (image,) = torch.autograd.grad(residual, increments, rows, retain_graph=True)
            return solved(rule, inverse, image + load, is_transposed=True)

        rows = self._settled(correction, load)
        return rows, direct + torch.autograd.grad(residual, state, rows, materialize_grads=True)[0]
