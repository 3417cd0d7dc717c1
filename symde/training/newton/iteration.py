"""Gauss-Newton on a grid's output layer: the steps of least squares, in weighted rows."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from symde.networks.features import Array
from symde.training.algebra.factor import Arithmetic, IndefiniteError
from symde.training.collocation.system import Residuals, System
from symde.training.loop import Ledger
from symde.training.newton.linearisation import Linearisation, norm
from symde.training.newton.loop import Effort, Newton, Trial

# The rows are weighed anew when the fields' sizes have drifted apart by more than this.
SCALE_DRIFT = 300.0
# The most steps of conjugate gradients on a factor that is split into modes.
MODAL_ITERATIONS = 300
# A patch is weighed by its own size only where a field peaks this far above its usual one.
PEAK = 30.0
# Smaller sizes would overflow the Gram matrices.
SMALLEST_SCALE = 1e-120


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


class GaussNewton(Newton):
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
        super().__init__(effort, system.linear)
        self.system, self.ledger = system, ledger
        self.arithmetic, self.damping = arithmetic, damping
        self.least, self.floors = scales.least, np.maximum(scales.floors, scales.least)
        self.reweighings, self.assumed = 0, model.scales if model else scales.usual
        self.sizes = system.space.sizes(vector)
        if model:
            self.model = model
            self.trial = self._try(vector)
        else:
            self._linearise(vector)

    @property
    def unit(self) -> float:
        """What makes the weighted residuals relative: the fields' size over the assumed one."""
        sizes = np.maximum(self.sizes, SMALLEST_SCALE) * (self.sizes > 0)
        return float((sizes / self.model.scales).max())

    @property
    def _cost(self) -> float:
        return self.system.factorisation_work(self.arithmetic) / self.system.evaluation_work

    def _accept(self, vector: Tensor) -> bool:
        self.sizes = self.system.space.sizes(vector)
        # On an infinite range, the weights of the rows must follow a field that grows.
        return not self.system.space.mesh.is_infinite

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
            self._linearise(vector)
        else:
            super()._conclude(vector)

    def _factorise(self, vector: Tensor) -> Trial:
        system = self.system
        scales = self.assumed = np.where(
            self.sizes > 0, np.maximum(self.sizes, self.floors).clip(SMALLEST_SCALE), self.assumed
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
        return self._try(vector, residuals)

    def _try(self, vector: Tensor, residuals: Residuals | None = None) -> Trial:
        self.ledger.work += self.system.evaluation_work
        weighted = self.model.weigh(residuals or self.system.residuals(vector))
        step, gain = self.model.solve(weighted)
        return Trial(vector, weighted, step, float(gain), float(norm(weighted)))
