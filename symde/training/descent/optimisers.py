"""The optimiser that moves all the weights of any module."""

from collections.abc import Callable
from math import inf, isfinite
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from symde.training.descent.crew import Crew

# Damping, as a part of the mean diagonal. Less is lost in rounding; at the most, no step is left.
LEAST_DAMPING, FIRST_DAMPING, MOST_DAMPING = 1e-15, 1e-3, 1e6
# A step is bent at most this often, while each bend leaves less than this part of the loss.
BENDS, BEND_GAIN = 6, 0.9


class Objective(Protocol):
    """Weighted residuals, whose squares sum to the loss."""

    parameters: list[nn.Parameter]
    # The processes among which the rows are shared out, if they are.
    crew: Crew | None

    def residuals(self) -> Tensor: ...

    def linearise(self) -> tuple[Tensor, Tensor]:
        """The residuals (row,) and their Jacobian (row, weight)."""
        ...


def _gram(columns: Tensor) -> Tensor:
    """The lower triangle of the columns' Gram matrix, which is all that Cholesky reads."""
    gram = columns.new_zeros(columns.shape[1], columns.shape[1])
    for start in range(0, len(gram), 384):
        gram[start:, start : start + 384] = columns[:, start:].T @ columns[:, start : start + 384]
    return gram


class LevenbergMarquardt:
    """Gauss-Newton with damping, in the dual form when there are fewer rows than weights."""

    def __init__(self, objective: Objective, steps: int, patient: bool = True) -> None:
        """Unless `patient`, it stops once a few steps have gained little."""
        self.objective, self.steps, self.patient = objective, steps, patient
        self.losses: list[float] = []
        self.damping, self.finished = FIRST_DAMPING, False

    def step(self) -> float:
        residuals, jacobian = (part.double() for part in self.objective.linearise())
        dual = len(jacobian) < jacobian.shape[1] and not self.objective.crew
        loss = self._loss(residuals)
        gram = self._total(_gram(jacobian.T if dual else jacobian))
        diagonal = gram.diagonal().clone()
        start = parameters_to_vector(self.objective.parameters).detach()
        self.steps -= 1
        self.losses.append(loss)
        idle = len(self.losses) > 3 and loss > 0.75 * self.losses[-4]
        self.finished = not self.steps or (idle and not self.patient)

        def solve(rows: Tensor) -> Tensor:
            right = rows if dual else self._total(rows @ jacobian)
            step = torch.cholesky_solve(right[:, None], lower)[:, 0]
            return step @ jacobian if dual else step

        while isfinite(loss) and self.damping < MOST_DAMPING:
            gram.diagonal().copy_(diagonal + self.damping * diagonal.mean())
            lower, failed = torch.linalg.cholesky_ex(gram)
            if not failed:
                step, reached = self._bent(start, residuals, jacobian, solve)
                if reached < loss:
                    self._assign(start - step)
                    self.damping = max(self.damping / (4 if self.patient else 10), LEAST_DAMPING)
                    return loss
            self.damping *= 3 if self.patient else 10
        self._assign(start)
        self.finished = True
        return loss

    def _bent(
        self, start: Tensor, residuals: Tensor, jacobian: Tensor, solve: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, float]:
        """A step, and the loss that it reaches.

        The loss has narrow curved valleys. Cancelling what the linear model missed (geodesic
        acceleration) bends the step along them, and needs no new factorisation.
        """
        step = straight = solve(residuals)
        found, reached = self._residuals_at(start - step), inf
        for _ in range(BENDS if self.patient else 1):
            bend = solve(found - (residuals - jacobian @ step))
            if not bend.norm() < straight.norm():
                break
            bent = self._residuals_at(start - straight - bend)
            before, reached = reached, self._loss(bent)
            if reached < before:
                step, found = straight + bend, bent
            if not reached < BEND_GAIN * before:
                break
        return step, self._loss(found)

    def _loss(self, residuals: Tensor) -> float:
        return float(self._total(residuals.square().sum()))

    def _total(self, part: Tensor) -> Tensor:
        return self.objective.crew.total(part) if self.objective.crew else part

    @torch.no_grad()
    def _residuals_at(self, vector: Tensor) -> Tensor:
        self._assign(vector)
        return self.objective.residuals().double()

    @torch.no_grad()
    def _assign(self, vector: Tensor) -> None:
        parameters = self.objective.parameters
        for parameter, part in zip(
            parameters, vector.split([p.numel() for p in parameters]), strict=True
        ):
            parameter.copy_(part.view_as(parameter))
