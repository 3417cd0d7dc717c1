"""Krylov's method for solids, preconditioned by the system with its faces torn apart (BDDC).

Most weights of a high degree lie on faces. If each patch keeps its own copy of those, only edges
and corners are left in the fronts, which takes a twentieth of the work. The copies are averaged.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from symde.training.algebra.dissection import Dissection, leaves
from symde.training.algebra.krylov import least_residual
from symde.training.algebra.square import Direct, Inverse, Pattern

# The part of a step that may be left. A step is the difference of two solves, so this is far below
# the error that is then estimated.
TOLERANCE = 3e-3
# The same for the answer to a probe, of which only the size counts.
ROUGHLY = 0.03
# The usual number of iterations, and the most.
USUAL_STEPS, MOST_STEPS = 10, 60


@dataclass(frozen=True, eq=False)
class Torn(Pattern):
    """`corners` says for each row how many corners its node lies between: 3 on a face, 4 inside."""

    corners: np.ndarray

    @cached_property
    def _outer(self) -> np.ndarray:
        return np.concatenate([np.flatnonzero(self.corners == 3), np.flatnonzero(self.corners < 3)])

    @cached_property
    def inside(self) -> Dissection:
        """Eliminates the weights inside the patches, and no others."""
        return leaves(self.weights, np.flatnonzero(self.corners == 4), self._outer, self.device)[0]

    @cached_property
    def skeleton(self) -> Pattern:
        """What that leaves."""
        entries = self.weights[:, self._outer]
        return Pattern(entries, self.free, self.last, self.neighbours, self.cells, self.device)

    @cached_property
    def apart(self) -> Pattern:
        """The skeleton, with the copies of the faces' weights after the vector."""
        entries, count = self.skeleton.entries.copy(), np.count_nonzero(self.corners == 3)
        free = np.concatenate([self.free, self.free[entries[:, :count]].ravel(), [False]])
        entries[:, :count] = len(self.free) + np.arange(len(entries) * count).reshape(-1, count)
        return Pattern(entries, free, self.last, self.neighbours, self.cells, self.device)

    @cached_property
    def plan(self) -> Dissection:
        return self.apart.plan

    @property
    def passes(self) -> float:
        return USUAL_STEPS * (self.apart.passes + self.skeleton.entries.size * len(self._outer))

    def invert(self, matrices: Tensor, may_be_positive: bool) -> Inverse:
        return Iteration(self, matrices, may_be_positive and self.is_symmetric(matrices))


class Iteration:
    def __init__(self, pattern: Torn, matrices: Tensor, is_positive: bool) -> None:
        self.pattern, apart, count = pattern, pattern.apart, int((pattern.corners == 3).sum())
        self.inside = pattern.factor(matrices, pattern.inside, is_positive)
        self.matrices = torch.cat(self.inside.rest)
        self.inside.rest.clear()
        self.torn = Direct(
            apart, self.matrices, apart.factor(self.matrices, apart.plan, is_positive)
        )
        self.faces = pattern.skeleton.index[:, :count].reshape(-1)
        # The stiffer side counts for more, which keeps a jump in the material from mattering.
        own = self.matrices.diagonal(dim1=1, dim2=2)[:, :count].abs().double().reshape(-1)
        sums = own.new_zeros(len(pattern.free)).index_add_(0, self.faces, own)
        self.shares = own / sums[self.faces].clamp_min(1e-300)

    def transposed(self) -> "Iteration":
        other = copy(self)
        other.inside, other.torn = self.inside.transposed(), self.torn.transposed()
        other.matrices = self.matrices.mT
        return other

    def _torn(self, right: Tensor) -> Tensor:
        return torch.cat([right, right[self.faces] * self.shares, right[-1:]])

    def _joined(self, solution: Tensor) -> Tensor:
        count = len(self.pattern.free)
        return solution[:count].index_add(0, self.faces, solution[count:-1] * self.shares)

    def _condensed(self, right: Tensor, solve: Callable[[Tensor], list[Tensor]]) -> list[Tensor]:
        """With the insides of the patches taken out before, and put into the first result after."""
        size = right.abs().max().clamp_min(1e-300)
        halves = self.inside.forward(own := (right / size).to(self.matrices))
        first, *others = solve(own.to(right))
        first = self.inside.backward(halves, first.to(self.matrices)).to(right)
        return [size * each for each in (first, *others)]

    def probe(self, right: Tensor) -> tuple[Tensor, Tensor]:
        def solve(own: Tensor) -> list[Tensor]:
            answer, (rough, missed) = self._iterate(own, ROUGHLY), self.torn.probe(self._torn(own))
            return [
                answer,
                self._joined(missed) * answer.norm() / self._joined(rough).norm().clamp_min(1e-300),
            ]

        answer, missed = self._condensed(right, solve)
        return answer, missed

    def solve(self, right: Tensor) -> Tensor:
        """NaN if the iteration stalls."""
        return self._condensed(right, lambda own: [self._iterate(own, TOLERANCE)])[0]

    def _iterate(self, right: Tensor, tolerance: float) -> Tensor:
        """It minimises the preconditioned residual, which is near the error."""

        def precondition(own: Tensor) -> Tensor:
            return self._joined(self.torn.solve(self._torn(own)))

        def apply(own: Tensor) -> Tensor:
            return precondition(self.pattern.skeleton.image(self.matrices, own))

        return least_residual(apply, precondition(right), tolerance, MOST_STEPS)
