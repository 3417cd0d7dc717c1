"""Newton's method, damped, which keeps a factorisation for as long as it pays."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from math import inf, isfinite, log

from torch import Tensor

from symde.errors import ProblemError

# A full step that fails to contract has strayed, unless it is smaller than this.
STRAY = 1e-5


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
class Trial:
    """A vector, its residuals, and the step from it.

    `gain` measures that step, and `norm` the residuals, which least squares may never remove.
    """

    vector: Tensor
    residuals: list[Tensor]
    step: Tensor
    gain: float
    norm: float = 0.0


class Newton(ABC):
    """The one loop. A space's equations say how to factorise, and how to find a step."""

    trial: Trial

    def __init__(self, effort: Effort, linear: bool) -> None:
        self.effort, self.linear = effort, linear
        self.finished = self.converged = self.strayed = self.fresh = False
        self.factorisations, self.length = 0, 1.0
        self.refusal: ProblemError | None = None

    @abstractmethod
    def _factorise(self, vector: Tensor) -> Trial:
        """Take new slopes at a vector, and try it."""

    @abstractmethod
    def _try(self, vector: Tensor) -> Trial:
        """The step from a vector, by the slopes that were taken last."""

    @abstractmethod
    def _accept(self, vector: Tensor) -> bool:
        """Take note of a move, and say whether a linear system's factor is still the best."""

    @property
    @abstractmethod
    def unit(self) -> float:
        """The gain of a step that is as large as the solution; zero while that is zero."""

    @property
    @abstractmethod
    def _cost(self) -> float:
        """How many trials a factorisation is worth."""

    def _nearer(self, new: Trial) -> bool:
        """Whether a trial is progress although its gain does not show it."""
        return False

    def _conclude(self, vector: Tensor) -> None:
        self.vector = vector
        self.finished = self.converged = True

    def step(self) -> float:
        now, unit = self.trial, self.unit or 1.0
        goal = max(self.effort.tolerance * unit, self.effort.idle * now.norm)
        if not isfinite(now.gain):
            self._refresh()
        elif now.gain <= goal and (self.unit or not now.gain):
            self._conclude(now.vector - now.step)
        else:
            self._advance(goal)
        return ((now.norm or now.gain) / unit) ** 2

    def _linearise(self, vector: Tensor) -> None:
        self.trial = self._factorise(vector)
        self.factorisations, self.fresh = self.factorisations + 1, True

    def _advance(self, goal: float) -> None:
        now, effort = self.trial, self.effort
        try:
            new = self._try(now.vector.add(now.step, alpha=-self.length))
        except ProblemError as error:
            # The step has left the domain of a table or a callable; a shorter one may not.
            self.refusal, new = error, replace(now, gain=inf)
        ratio = new.gain / now.gain if isfinite(new.gain) else inf
        self.strayed |= self.fresh and ratio > 0.5 and now.gain > STRAY * (self.unit or 1.0)
        if ratio > 0.5 and now.gain < effort.rounding * (self.unit or 1.0):
            self._conclude(now.vector)
        elif ratio < 1 - self.length / 4 or (self.fresh and ratio < inf and self._nearer(new)):
            self.trial, whole, self.length = new, self.length == 1, min(1.0, 2 * self.length)
            self.fresh = self._accept(new.vector) and self.fresh and self.linear
            goal = max(goal * ratio, effort.tolerance * (self.unit or 1.0), effort.idle * new.norm)
            steps = (
                log(goal / new.gain) / log(ratio) if 0 < ratio < 0.5 else inf * (ratio > 0 or -1)
            )
            if not whole or steps > self._cost + 2:
                self._refresh()
        elif not self.fresh:
            self._refresh()
        else:
            self.length /= 2
            self.finished = self.linear or self.length < effort.shortest_step

    def _refresh(self) -> None:
        stuck = self.fresh and not (self.linear and isfinite(self.trial.gain))
        if stuck or self.factorisations >= self.effort.factorisations:
            self.finished = True
        elif self.fresh:
            # A linear system's factor cannot be bettered: go on refining with it.
            self.factorisations += 1
        else:
            self._linearise(self.trial.vector)
