"""A triangular factor R with R'R = J'J, built front by front from the patches' own blocks.

Two arithmetics fill the same tree. Cholesky on Gram matrices is several times quicker; QR on
the rows themselves does not square the condition number.
"""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from symde.training.dissection import Dissection, Level


class IndefiniteError(ArithmeticError):
    """Rounding has made a Gram matrix indefinite."""


class Arithmetic(Protocol):
    """How a front (front, row, weight) is held and reduced."""

    # What is added to the diagonal of J'J, as a part of it, so that a singular J has a factor.
    shift: float

    def diagonal(self, blocks: Tensor) -> Tensor: ...
    def pick(self, blocks: Tensor, columns: Tensor) -> Tensor: ...
    def gather(self, updates: Tensor, level: Level) -> Tensor: ...
    def add_rows(self, front: Tensor, rows: Tensor) -> Tensor: ...
    def eliminate(self, front: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...


class Cholesky:
    shift = 2e-15

    def diagonal(self, blocks: Tensor) -> Tensor:
        return blocks.diagonal(dim1=1, dim2=2)

    def pick(self, blocks: Tensor, columns: Tensor) -> Tensor:
        rows = blocks.index_select(1, columns)
        return rows.gather(2, columns.expand(*rows.shape[:2], -1))

    def gather(self, updates: Tensor, level: Level) -> Tensor:
        size = level.inner.shape[1] + level.outer.shape[1]
        starts = (level.parent[:, None] * size + level.columns) * size
        entries = starts[:, :, None] + level.columns[:, None]
        front = updates.new_zeros(len(level.inner), size, size)
        front.view(-1).scatter_add_(0, entries.view(-1), updates.reshape(-1))
        return front

    def add_rows(self, front: Tensor, rows: Tensor) -> Tensor:
        return front.baddbmm_(rows.mT, rows)

    def eliminate(self, front: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        n = shift.shape[1]
        self.diagonal(front)[:, :n] += shift
        # The transpose is the same matrix, already in the column order that LAPACK wants.
        lower, failed = torch.linalg.cholesky_ex(front[:, :n, :n].mT)
        if failed.any():
            raise IndefiniteError
        coupling = torch.linalg.solve_triangular(lower, front[:, n:, :n].mT, upper=False)
        return lower.mT, coupling, torch.baddbmm(front[:, n:, n:], coupling.mT, coupling, alpha=-1)


class QR:
    shift = 1e-26

    def diagonal(self, blocks: Tensor) -> Tensor:
        return torch.linalg.vector_norm(blocks, dim=1).square()

    def pick(self, blocks: Tensor, columns: Tensor) -> Tensor:
        return blocks.gather(2, columns.expand(*blocks.shape[:2], -1))

    def gather(self, updates: Tensor, level: Level) -> Tensor:
        fronts, size = len(level.inner), level.inner.shape[1] + level.outer.shape[1]
        rows = updates.new_zeros(*updates.shape[:2], size)
        rows.scatter_add_(2, level.columns[:, None].expand_as(updates), updates)
        front = updates.new_zeros(fronts, level.children, *rows.shape[1:])
        front[level.parent, level.rank] = rows
        return front.flatten(1, 2)

    def add_rows(self, front: Tensor, rows: Tensor) -> Tensor:
        return torch.cat([front, rows], dim=1)

    def eliminate(self, front: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        n, size = shift.shape[1], front.shape[2]
        damping = front.new_zeros(len(front), n, size)
        damping.diagonal(dim1=1, dim2=2).copy_(shift.sqrt())
        upper = torch.geqrf(self.add_rows(front, damping))[0][:, :size].triu()
        return upper[:, :n, :n], upper[:, :n, n:], upper[:, n:, n:]


@dataclass(frozen=True)
class Factor:
    """Per level, the fronts' triangles and their coupling to the outer weights."""

    parts: list[tuple[Level, Tensor, Tensor]]
    diagonal: Tensor

    def solve(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Return x with R'R x = gradient, and the length of R x. The gradient is overwritten."""
        gradient[-1] = 0
        halves = []
        for level, upper, coupling in self.parts:
            half = gradient.take(level.inner)[:, :, None]
            halves.append(half := torch.linalg.solve_triangular(upper.mT, half, upper=False))
            if coupling.shape[2]:
                gradient.scatter_add_(
                    0, level.outer.view(-1), torch.bmm(half.mT, coupling).view(-1).neg_()
                )
        solution = torch.zeros_like(gradient)
        for (level, upper, coupling), half in zip(self.parts[::-1], halves[::-1], strict=True):
            if coupling.shape[2]:
                half = half - torch.bmm(solution.take(level.outer)[:, None], coupling.mT).mT
            solution.put_(level.inner, torch.linalg.solve_triangular(upper, half, upper=True))
        return solution, torch.linalg.vector_norm(torch.cat([half.reshape(-1) for half in halves]))


def factorise(
    blocks: Tensor,
    wide: Tensor,
    index: Tensor,
    plan: Dissection,
    arithmetic: Arithmetic,
    damping: float = 0.0,
) -> Factor:
    """Factorise the patches' `blocks`, with columns `index`, and `wide` rows (row, weight)."""
    diagonal = wide.square().sum(0)
    diagonal.scatter_add_(0, index.view(-1), arithmetic.diagonal(blocks).reshape(-1))
    diagonal[-1] = 0
    shift = torch.where(diagonal > 0, diagonal * (arithmetic.shift + damping), 1.0)
    parts: list[tuple[Level, Tensor, Tensor]] = []
    for level in plan.levels:
        front = (
            arithmetic.gather(blocks, level) if parts else arithmetic.pick(blocks, level.columns)
        )
        if level is plan.levels[-1] and len(wide):
            front = arithmetic.add_rows(front, wide[None, :, level.inner[0]])
        upper, coupling, blocks = arithmetic.eliminate(front, shift.take(level.inner))
        parts.append((level, upper, coupling))
    return Factor(parts, diagonal)
