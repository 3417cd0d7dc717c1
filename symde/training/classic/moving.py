"""Gauss-Newton on balanced rows, at points that move to the residual."""

from dataclasses import replace
from math import ceil, isfinite

import torch
from torch import Tensor, nn

from symde.compiler.program import Axis, Place, Probe, Program, Term
from symde.compiler.residuals import Residuals
from symde.compiler.sampling import sample_place
from symde.networks.mlp import MLP
from symde.training.classic.rows import Rows, Stacked, rate, rows_of
from symde.training.classic.scales import SCOUTS, interior, sizes_of, values_of
from symde.training.collocation.system import kernel_slopes
from symde.training.descent.optimisers import FIRST_DAMPING, LevenbergMarquardt
from symde.training.marching.origin import Origin, origin

# The steps between draws, and the part of the points that a draw keeps. Without kept points, the
# network opens again each gap that it has closed; without new ones, it learns only the points.
ROUND, KEPT = 2, 0.8
# The candidates at each draw, for each training point.
CANDIDATES = 3
# Points on a face lie this many times closer than those inside.
FACE_DENSITY, LEAST_FACE_POINTS = 4, 16
# Readings have noise, so they must not bend the equations.
DATA_WEIGHT = 1e-4
# A field's scale shrinks at most this many times in all, since the field may be zero.
MOST_SHRINKING = 1e4
# Training ends once this many steps leave more than this part of the loss.
PATIENCE, IDLE = 60, 0.7
# It also ends once no step has been found at this many sets of points.
DEAD_ENDS = 3
# Far from its start, a nonlinear evolution would settle on some other orbit. So the points reach
# out from the start: by this part of the range at first, and farther whenever the loss is small.
FIRST_REACH, GROWTH, SETTLED = 1 / 8, 1.1, 1e-7


class Moving:
    """An `Optimiser`. `count` is the number of points in the interior.

    With a `start`, they reach out from there.
    """

    def __init__(
        self,
        terms: Residuals,
        model: nn.Module,
        count: int,
        condition_weight: float,
        steps: int,
        start: Origin | None = None,
    ) -> None:
        self.terms, self.model, self.count = terms, model, count
        self.condition_weight, self.steps = condition_weight, steps
        self.scouts = interior(terms.program, SCOUTS, next(model.parameters()))
        self.generator = torch.Generator("cpu").manual_seed(0)
        scales = model.scales.clone() if isinstance(model, MLP) else self._sizes()
        self.scales = scales.where(scales > 0, 1.0)
        self.least = self.scales / MOST_SHRINKING
        self.origin, self.reach = start, FIRST_REACH if start else 1.0
        self.rows = [self._drawn(term, None) for term in terms.terms]
        self.descent = LevenbergMarquardt(Stacked(model, self.rows), steps)
        self.losses: list[float] = []
        self.done, self.dead_ends, self.finished = 0, 0, False

    def step(self) -> float:
        if self.descent.finished:
            self.descent.damping = FIRST_DAMPING
        if self.descent.finished or (self.done and not self.done % ROUND):
            self._move()
        self.losses.append(loss := self.descent.step())
        self.done += 1
        self.dead_ends += self.descent.finished and self.reach == 1
        # The first losses are weighed by scales that are only estimates.
        earlier, recent = self.losses[PATIENCE // 3 : -PATIENCE], self.losses[-PATIENCE:]
        self.finished = (
            self.done == self.steps
            or not isfinite(loss)
            or self.dead_ends == DEAD_ENDS
            or bool(earlier and min(recent) > IDLE * min(earlier))
        )
        return loss

    @torch.no_grad()
    def _sizes(self) -> Tensor:
        return sizes_of(values_of(self.model, self.scouts), self.terms.program)

    def _move(self) -> None:
        if self.reach < 1:
            grown = self.reach * (GROWTH if self.losses[-1] < SETTLED else 1.0)
            # Whatever the loss, half of the steps see the whole range.
            self.reach = min(max(grown, 2 * self.done / self.steps), 1.0)
            self.losses.clear()
            program = replace(self.terms.program, axes=self._reached())
            self.scouts = interior(program, SCOUTS, self.scouts)
        self.scales = self._sizes().maximum(self.least)
        if isinstance(self.model, MLP) and all(w.requires_grad for w in self.model.parameters()):
            self.model.rescale(self.scales)
        self.rows = [self._drawn(own.term, own.points) for own in self.rows]
        self.descent.objective = Stacked(self.model, self.rows)

    @torch.no_grad()
    def _drawn(self, term: Term, old: Tensor | None) -> Rows:
        program, count = self.terms.program, _share(term.place, self.count)
        points = sample_place(
            term.place,
            program.axes if term.place.mask else self._reached(),
            count * CANDIDATES,
            self.generator,
            dtype=self.scouts.dtype,
            device=self.scouts.device,
            region=program.region,
        )
        is_free, kept = len(points) > count and not term.place.points, 0
        if is_free and old is not None:
            kept = int(count * KEPT)
            shuffled = torch.randperm(count, generator=self.generator, device="cpu")
            points = torch.cat([old[shuffled[:kept]], points])
        weights, odds = self._weighed(rows_of(term, self.model, program.axes, points))
        if is_free:
            new = torch.multinomial(odds[kept:].cpu(), count - kept, generator=self.generator)
            chosen = torch.cat([torch.arange(kept, device="cpu"), kept + new])
            points, weights = points[chosen], weights[:, chosen]
        share = self.condition_weight if term.is_condition else 1.0
        share = DATA_WEIGHT if term.place.points else share
        weights = weights * (share / len(points)) ** 0.5
        return rows_of(term, self.model, program.axes, points, weights)

    def _reached(self) -> tuple[Axis, ...]:
        axes = [*self.terms.program.axes]
        if self.origin and self.reach < 1:
            axis, start = axes[self.origin.axis], self.origin.position
            low, high = (start + self.reach * (end - start) for end in (axis.low, axis.high))
            axes[self.origin.axis] = replace(axis, low=low, high=high)
        return tuple(axes)

    def _weighed(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """Weights (label, point) that take the units out, and the odds of choosing each point."""
        probes = rows.read()
        residuals, slopes = kernel_slopes(rows.term, rows.coordinates, probes)
        gains = torch.stack(
            [
                self.scales[probe.field] * rate(probe, rows.axes)
                if isinstance(probe, Probe)
                else own.square().mean().sqrt()
                for probe, own in zip(rows.term.probes, probes, strict=True)
            ]
        )[:, None]
        sizes = (slopes.abs() * gains).sum(1)
        typical = sizes.median(dim=1, keepdim=True).values
        typical = typical.where(typical > 0, sizes.mean(dim=1, keepdim=True))
        # A stiff spot must not drown the rest, and nor must one where the terms vanish.
        sizes = sizes.maximum(typical)
        weights = 1 / sizes.where(sizes > 0, 1.0)
        misfit = _relative((residuals * weights).double().square().sum(0))
        steepness = _relative((probes / gains).nan_to_num(0, 0, 0).double().norm(dim=0))
        return weights, 1 + misfit + steepness / 2


def start_of(program: Program, device: torch.device) -> Origin | None:
    """Where a new network's points set out, if they should. Past a root, it would lose its way."""
    is_orbit = len(program.axes) == 1 and not (program.is_linear or program.has_roots)
    return origin(program, device) if is_orbit else None


def _share(place: Place, count: int) -> int:
    """The points of a place, if the interior has `count`."""
    if place.is_interior:
        return count
    is_outline = place.level is not None or bool(place.sides)
    dimension = place.fixed.count(None) - is_outline
    face = min(FACE_DENSITY * count ** (dimension / len(place.fixed)), count / 4)
    return max(ceil(face) * (1 + is_outline), LEAST_FACE_POINTS)


def _relative(values: Tensor) -> Tensor:
    return (values / values.nanmean()).nan_to_num(0, 0, 0)
