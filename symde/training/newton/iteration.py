"""Gauss-Newton on the output layer, which keeps a factorisation for as long as it pays."""

from dataclasses import dataclass, replace
from math import inf, isfinite, log

import numpy as np
import torch
from torch import Tensor

from symde.errors import ProblemError
from symde.networks.features import Array
from symde.training.algebra.factor import Arithmetic, IndefiniteError
from symde.training.collocation.system import Residuals, System
from symde.training.loop import Ledger
from symde.training.newton.linearisation import Linearisation, norm

# In cut patches, a step that does not contract has met modes too weak to matter below this size.
CUT_ROUNDING = 1e-5
# The rows are weighed anew when the fields' sizes have drifted apart by more than this.
SCALE_DRIFT = 300.0
# The most steps of conjugate gradients on a factor that is split into modes.
MODAL_ITERATIONS = 300
# A patch is weighed by its own size only where a field peaks this far above its usual one.
PEAK = 30.0
# Smaller sizes would overflow the Gram matrices.
SMALLEST_SCALE = 1e-120


@dataclass(frozen=True)
class Effort:
    """How far to go: the residual to reach, the factorisations allowed, the shortest step."""

    tolerance: float
    factorisations: int
    shortest_step: float
    # A step that would remove less than this part of the residual is the last.
    idle: float = 0.03
    # Below this relative size, a step that does not contract has met rounding.
    rounding: float = 1e-12


@dataclass(frozen=True)
class Scales:
    """For each field: the size to assume while it is zero, and the least size to assume."""

    usual: Array
    floors: Array
    # The part of the floors that comes from outside the solve, and that it must keep.
    least: Array

    @classmethod
    def unit(cls, fields: int) -> "Scales":
        return cls(np.ones(fields), np.zeros(fields), np.zeros(fields))


@dataclass(frozen=True)
class Trial:
    """A vector, its weighted residuals, and the step from it with the residual it would remove."""

    vector: Tensor
    residuals: Residuals
    step: Tensor
    gain: float
    norm: float


class GaussNewton:
    """Starts from `vector`. `scales` gives the sizes of fields that are zero, and least sizes."""

    def __init__(
        self,
        system: System,
        vector: Tensor,
        scales: Scales,
        effort: Effort,
        arithmetic: Arithmetic,
        damping: float,
        ledger: Ledger,
        model: Linearisation | None = None,
    ) -> None:
        self.system, self.effort, self.ledger = system, effort, ledger
        self.arithmetic, self.damping = arithmetic, damping
        self.finished = self.converged = self.strayed = False
        self.fresh, self.least = False, scales.least
        self.floors = np.maximum(scales.floors, scales.least)
        self.factorisations = self.reweighings = 0
        self.length = 1.0
        self.refusal: ProblemError | None = None
        self.sizes = system.space.sizes(vector)
        if model:
            self.model = model
            self.trial = self._try(vector)
        else:
            self._linearise(vector, scales.usual)

    @property
    def unit(self) -> float:
        """What makes the weighted residuals relative: the fields' size over the assumed one."""
        sizes = np.maximum(self.sizes, SMALLEST_SCALE) * (self.sizes > 0)
        return float((sizes / self.model.scales).max()) or 1.0

    def step(self) -> float:
        now, unit = self.trial, self.unit
        goal = max(self.effort.tolerance * unit, self.effort.idle * now.norm)
        if not isfinite(now.gain):
            self._refresh()
        elif now.gain <= goal and (self.sizes.any() or not now.gain):
            self._conclude(now.vector - now.step)
        else:
            self._advance(goal)
        return (now.norm / unit) ** 2

    def _advance(self, goal: float) -> None:
        now, space = self.trial, self.system.space
        try:
            new = self._try(torch.add(now.vector, now.step, alpha=-self.length))
        except ProblemError as error:
            # The step has left the domain of a table or a callable; a shorter one may not.
            self.refusal, new = error, replace(now, gain=inf)
        ratio = new.gain / now.gain if isfinite(new.gain) else inf
        rounding = CUT_ROUNDING if space.curved and self.fresh else self.effort.rounding
        self.strayed |= self.fresh and ratio > 0.5 and now.gain > CUT_ROUNDING * self.unit
        if ratio > 0.5 and (
            now.gain < rounding * self.unit
            or (space.curved and self.fresh and self.system.linear and ratio < inf)
        ):
            self._conclude(now.vector)
        elif ratio < 1 - self.length / 4 or (self.fresh and ratio < inf and self._nearer(new)):
            self.trial, self.sizes = new, space.sizes(new.vector)
            whole, self.length = self.length == 1, min(1.0, 2 * self.length)
            # On an infinite range, the weights of the rows must follow a field that grows.
            self.fresh = self.fresh and self.system.linear and not space.mesh.is_infinite
            goal = max(goal * ratio, self.effort.tolerance * self.unit, self.effort.idle * new.norm)
            steps = (
                log(goal / new.gain) / log(ratio) if 0 < ratio < 0.5 else inf * (ratio > 0 or -1)
            )
            cost = self.system.factorisation_work(self.arithmetic) / self.system.evaluation_work
            if not whole or steps > cost + 2:
                self._refresh()
        elif not self.fresh:
            self._refresh()
        else:
            self.length /= 2
            self.finished = self.system.linear or self.length < self.effort.shortest_step

    def _nearer(self, new: Trial) -> bool:
        """Whether the next step is shorter, which shows progress where residuals do not."""
        sizes = self.system.space.sizes
        scales = np.maximum(self.model.scales, self.sizes)
        before, after = ((sizes(trial.step) / scales).max() for trial in (self.trial, new))
        return bool(after < (1 - self.length / 4) * before)

    def _conclude(self, vector: Tensor) -> None:
        self.sizes = self.system.space.sizes(vector)
        if len(self.sizes) > 1:
            self.floors = np.maximum(
                self.arithmetic.span * self.model.reach(self.sizes), self.least
            )
        wanted = np.maximum(self.sizes, self.floors)
        drift = (wanted / self.model.scales)[self.sizes > SMALLEST_SCALE]
        if len(drift) and drift.max() > SCALE_DRIFT * drift.min() and self.reweighings < 5:
            self.reweighings += 1
            self.factorisations -= 1
            self._linearise(vector, self.model.scales)
        else:
            self.vector = vector
            self.finished = self.converged = True

    def _refresh(self) -> None:
        stuck = self.fresh and not (self.system.linear and isfinite(self.trial.gain))
        if stuck or self.factorisations >= self.effort.factorisations:
            self.finished = True
        elif self.fresh:
            # A linear system's factor cannot be bettered: go on refining with it.
            self.factorisations += 1
        else:
            self._linearise(self.trial.vector, self.model.scales)

    def _linearise(self, vector: Tensor, fallback: Array) -> None:
        system = self.system
        scales = np.where(
            self.sizes > 0, np.maximum(self.sizes, self.floors).clip(SMALLEST_SCALE), fallback
        )
        local = np.maximum(scales, system.space.heights(vector) / PEAK)
        residuals, weights, slopes = system.jacobian(vector, local)
        damping = self.damping
        while True:
            self.ledger.work += system.factorisation_work(self.arithmetic)
            try:
                factor = system.factorise(slopes, self.arithmetic, damping)
                break
            except IndefiniteError:
                if damping > 1e-8:
                    raise
                damping = 30 * max(damping, self.arithmetic.shift)
        self.model = Linearisation(
            system,
            scales,
            weights,
            slopes,
            factor,
            MODAL_ITERATIONS if system.modal else self.arithmetic.iterations,
            self.ledger,
        )
        self.factorisations += 1
        self.fresh = True
        self.trial = self._try(vector, residuals)

    def _try(self, vector: Tensor, residuals: Residuals | None = None) -> Trial:
        self.ledger.work += self.system.evaluation_work
        weighted = self.model.weigh(residuals or self.system.residuals(vector))
        step, gain = self.model.solve(weighted)
        return Trial(vector, weighted, step, float(gain), float(norm(weighted)))
