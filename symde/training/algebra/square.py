"""Square systems that are sums of patches' matrices, on the fronts that least squares uses too."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from symde.training.algebra.dissection import Dissection, Halves, plan
from symde.training.algebra.factor import Cholesky, Factor, IndefiniteError, factorise

# Patches in a leaf of the dissection.
LEAF = 3


@dataclass(frozen=True)
class Inverse:
    """A factor, in the precision of the matrices, for right sides in double precision."""

    factor: Factor

    def solve(self, right: Tensor) -> Tensor:
        size = right.abs().max().clamp_min(1e-300)
        return self.factor.solve((right / size).to(self.factor.diagonal))[0].double() * size


class Pivoting(Cholesky):
    """Elimination with row exchanges inside each front. It keeps the pivots' inverses."""

    shift = 0.0

    def diagonal(self, blocks: Tensor) -> Tensor:
        return torch.linalg.vector_norm(blocks, 1, dim=2)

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
    def solve(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        gradient[-1] = 0
        halves = []
        for batch, inverse, (_, below) in self.parts:
            halves.append(half := gradient.take(batch.inner)[:, None] @ inverse.mT)
            gradient.scatter_add_(0, batch.outer.view(-1), (half @ below).view(-1).neg_())
        solution = torch.zeros_like(gradient)
        for (batch, _, (right, _)), half in zip(self.parts[::-1], halves[::-1], strict=True):
            solution.put_(batch.inner, half - solution.take(batch.outer)[:, None] @ right.mT)
        return solution, solution.norm()


@dataclass(frozen=True, eq=False)
class Pattern:
    """The `entries` (patch, row) of each matrix, of which some are `free`; and who meets whom.

    `neighbours` is (cell, facet), and `cells` gives each matrix's cell. The `last` entries are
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
        return torch.as_tensor(self.entries, device=self.device)

    @cached_property
    def mask(self) -> Tensor:
        return torch.as_tensor(self.free, device=self.device)

    @cached_property
    def plan(self) -> Dissection:
        weights = np.where(self.free[self.entries], self.entries, len(self.free) - 1)
        waiting = np.zeros_like(self.free)
        waiting[self.last] = self.free[self.last]
        tree = Halves(self.neighbours, LEAF)
        tree.parts = tree.parts[self.cells]
        return plan(weights, self.free[self.entries].any(axis=0), waiting, tree, self.device)

    def image(self, matrices: Tensor, vector: Tensor) -> Tensor:
        size = vector.abs().max().clamp_min(1e-300)
        values = (vector / size).to(matrices).take(self.index)[:, None] @ matrices.mT
        return torch.zeros_like(vector).index_add_(
            0, self.index.view(-1), values.view(-1) * size[None]
        )

    def is_symmetric(self, matrices: Tensor) -> bool:
        x, y = (
            torch.arange(len(self.free), device=self.device).double().mul_(k).square_().sin_()
            * self.mask
            for k in (1.1, 1.7)
        )
        first, second = self.image(matrices, x) * y, self.image(matrices, y) * x
        return bool(
            (first.sum() - second.sum()).abs()
            <= torch.finfo(matrices.dtype).eps ** 0.6 * first.norm()
        )

    def invert(self, matrices: Tensor, may_be_positive: bool = True) -> Inverse:
        def blocks(run: slice) -> Tensor:
            free = self.mask.take(self.index[run])
            return matrices[run] * (free[:, :, None] & free[:, None])

        none = matrices.new_zeros(0, len(self.free))
        if may_be_positive and not self.free[self.last].any() and self.is_symmetric(matrices):
            try:
                return Inverse(factorise(blocks, none, self.plan, Cholesky(), 0.0))
            except IndefiniteError:
                pass
        factor = factorise(blocks, none, self.plan, Pivoting(), 0.0)
        return Inverse(Pivoted(factor.parts, factor.diagonal))
