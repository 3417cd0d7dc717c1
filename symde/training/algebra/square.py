"""Square systems that are sums of patches' matrices, on the fronts that least squares uses too."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from symde.training.algebra.dissection import Dissection, Halves, plan
from symde.training.algebra.factor import Cholesky, Factor, IndefiniteError, factorise

# Patches in a leaf of the dissection. More spare levels, and make larger dense fronts.
LEAF = 3


class Inverse(Protocol):
    """In the precision of its matrices, for right sides in double precision."""

    def solve(self, right: Tensor) -> Tensor: ...

    def probe(self, right: Tensor) -> tuple[Tensor, Tensor]:
        """Roughly the solution, and by how much rounding or a free mode makes it miss."""
        ...

    def transposed(self) -> "Inverse":
        """That of the transposed matrices, from the same factor. Nothing is conjugated."""
        ...


class Pivoting(Cholesky):
    """Elimination with row exchanges inside each front. It keeps the pivots' inverses."""

    shift = 0.0

    def diagonal(self, blocks: Tensor) -> Tensor:
        parts = torch.view_as_real(blocks).flatten(2) if blocks.is_complex() else blocks
        return torch.linalg.vector_norm(parts, 1, dim=2)

    def eliminate(self, front: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        n = shift.shape[1]
        front.diagonal(dim1=1, dim2=2)[:, :n] += shift
        pivots = front[:, :n, :n]
        # Some builds of MKL hang on a batch of large matrices once the threads have been set.
        runs = pivots.split(1 if n > 128 and front.is_cpu else len(pivots))
        inverse = torch.cat([torch.linalg.inv_ex(run)[0] for run in runs])
        right, below = inverse @ front[:, :n, n:], front[:, n:, :n]
        update = torch.baddbmm(front[:, n:, n:], below, right, alpha=-1)
        return inverse, torch.stack([right, below.mT]), update


class Pivoted(Factor):
    def transposed(self) -> Factor:
        return Transposed(self.parts, self.diagonal, self.rest)

    def forward(self, gradient: Tensor) -> list[Tensor]:
        gradient[-1], halves = 0, []
        for batch, inverse, (_, below) in self.parts:
            halves.append(half := gradient.take(batch.inner)[:, None] @ inverse.mT)
            gradient.scatter_add_(0, batch.outer.view(-1), (half @ below).view(-1).neg_())
        return halves

    def backward(self, halves: list[Tensor], solution: Tensor) -> Tensor:
        for (batch, _, (right, _)), half in zip(self.parts[::-1], halves[::-1], strict=True):
            solution.put_(batch.inner, half - solution.take(batch.outer)[:, None] @ right.mT)
        return solution


class Transposed(Factor):
    """The same pivots, read the other way."""

    def transposed(self) -> Factor:
        return Pivoted(self.parts, self.diagonal, self.rest)

    def forward(self, gradient: Tensor) -> list[Tensor]:
        gradient[-1], halves = 0, []
        for batch, _, (right, _) in self.parts:
            halves.append(half := gradient.take(batch.inner)[:, None])
            gradient.scatter_add_(0, batch.outer.view(-1), (half @ right).view(-1).neg_())
        return halves

    def backward(self, halves: list[Tensor], solution: Tensor) -> Tensor:
        for (batch, inverse, (_, below)), half in zip(self.parts[::-1], halves[::-1], strict=True):
            own = half - solution.take(batch.outer)[:, None] @ below.mT
            solution.put_(batch.inner, own @ inverse)
        return solution


@dataclass(frozen=True, eq=False)
class Pattern:
    """The `entries` (matrix, row) of a vector, of which some are `free`, and who meets whom.

    `neighbours` is (patch, facet), and `cells` gives each matrix's patch. The `last` entries are
    eliminated last, since their own rows may have nothing on the diagonal.
    """

    entries: np.ndarray
    free: np.ndarray
    last: list[int]
    neighbours: np.ndarray
    cells: np.ndarray
    device: torch.device

    @cached_property
    def index(self) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(self.entries), device=self.device)

    @cached_property
    def mask(self) -> Tensor:
        return torch.as_tensor(self.free, device=self.device)

    @cached_property
    def weights(self) -> np.ndarray:
        """The entries, with the spare one for those that are not free."""
        return np.where(self.free[self.entries], self.entries, len(self.free) - 1)

    @cached_property
    def plan(self) -> Dissection:
        waiting = np.zeros_like(self.free)
        waiting[self.last] = self.free[self.last]
        tree = Halves(self.neighbours, self.cells, LEAF)
        return plan(self.weights, self.free[self.entries].any(axis=0), waiting, tree, self.device)

    @property
    def passes(self) -> float:
        """The numbers that one solve reads."""
        return 2 * self.plan.memory

    def image(self, matrices: Tensor, vector: Tensor) -> Tensor:
        """The product with a vector, on the free entries."""
        size = vector.abs().max().clamp_min(1e-300)
        values = (vector / size).to(matrices).take(self.index)[:, None] @ matrices.mT
        total = matrices.new_zeros(len(vector)).index_add_(0, self.index.view(-1), values.view(-1))
        return total.to(vector).where(self.mask, 0.0) * size

    def factor(self, matrices: Tensor, order: Dissection, is_positive: bool) -> Factor:
        """By Cholesky's method if it `is_positive` for all that is known, and turns out so."""

        def blocks(run: slice) -> Tensor:
            free = self.mask.take(self.index[run]).to(matrices)
            return (matrices[run] * free[:, None]).mul_(free[:, :, None])

        none = matrices.real.new_zeros(0, len(self.free))
        if is_positive:
            with suppress(IndefiniteError):
                return factorise(blocks, none, order, Cholesky(), 0.0)
        factor = factorise(blocks, none, order, Pivoting(), 0.0)
        return Pivoted(factor.parts, factor.diagonal, factor.rest)

    def is_symmetric(self, matrices: Tensor) -> bool:
        """So nearly that a symmetric factor serves."""
        if self.free[self.last].any():
            return False
        ramp = torch.arange(len(self.free), device=self.device).double()
        x, y = ((k * ramp).square().sin() * self.mask for k in (1.1, 1.7))
        first, second = self.image(matrices, x) * y, self.image(matrices, y) * x
        return bool(
            abs(first.sum() - second.sum()) <= torch.finfo(matrices.dtype).eps ** 0.6 * first.norm()
        )

    def invert(self, matrices: Tensor, may_be_positive: bool) -> Inverse:
        is_positive = may_be_positive and self.is_symmetric(matrices)
        return Direct(self, matrices, self.factor(matrices, self.plan, is_positive))


def solved_by(factor: Factor, right: Tensor) -> Tensor:
    """In the precision of the factor. A real one takes the real part."""
    size, like = right.abs().max().clamp_min(1e-300), factor.parts[0][1]
    own = ((right if like.is_complex() else right.real) / size).to(like)
    return factor.backward(factor.forward(own), torch.zeros_like(own)).to(right) * size


@dataclass(frozen=True)
class Direct:
    pattern: Pattern
    matrices: Tensor
    factor: Factor

    def solve(self, right: Tensor) -> Tensor:
        return solved_by(self.factor, right)

    def transposed(self) -> "Direct":
        return Direct(self.pattern, self.matrices.mT, self.factor.transposed())

    def probe(self, right: Tensor) -> tuple[Tensor, Tensor]:
        answer = self.solve(right)
        return answer, self.solve(self.pattern.image(self.matrices, answer) - right)
