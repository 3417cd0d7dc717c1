"""A triangular factor R with R'R = J'J, built front by front from the patches' own blocks.

Two arithmetics fill the same tree. Cholesky on Gram matrices is several times quicker; QR on
the rows themselves does not square the condition number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from symde.errors import ConvergenceError
from symde.training.algebra.dissection import Batch, Dissection, Feed


class IndefiniteError(ConvergenceError):
    """Rounding has made a Gram matrix indefinite. Users see it if no other arithmetic helps."""

    def __init__(self) -> None:
        super().__init__(
            "Training broke down in rounding: the problem's terms differ too much in size for "
            "float64. Rescale its variables or unknowns."
        )


class Arithmetic(Protocol):
    """How a front (front, row, weight) is held and reduced."""

    # What is added to the diagonal of J'J, as a part of it, so that a singular J has a factor.
    shift: float
    # The least part of its reach at which a field can be weighed without losing its columns.
    span: float
    # How many steps of conjugate gradients may follow each solve.
    iterations: int

    def diagonal(self, blocks: Tensor) -> Tensor: ...
    def pick(self, blocks: Tensor, columns: Tensor) -> Tensor: ...
    def gather(self, updates: Sequence[Tensor], batch: Batch) -> Tensor: ...
    def add_rows(self, front: Tensor, rows: Tensor) -> Tensor: ...
    def eliminate(self, front: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...


def _spread(updates: Sequence[Tensor], feed: Feed, width: int) -> Tensor:
    """The rows of some children, with their columns where their parents have them."""
    update = updates[feed.source][feed.rows]
    rows = update.new_zeros(*update.shape[:2], width)
    return rows.scatter_add_(2, feed.columns[:, None].expand_as(update), update)


@dataclass
class Cholesky:
    iterations: int = 0
    shift, span = 2e-15, 1e-3

    def diagonal(self, blocks: Tensor) -> Tensor:
        return blocks.diagonal(dim1=1, dim2=2)

    def pick(self, blocks: Tensor, columns: Tensor) -> Tensor:
        rows = blocks.index_select(1, columns)
        return rows.gather(2, columns.expand(*rows.shape[:2], -1))

    def gather(self, updates: Sequence[Tensor], batch: Batch) -> Tensor:
        front = updates[0].new_zeros(len(batch.inner), batch.size, batch.size)
        for feed in batch.feeds:
            rows = (feed.parent[:, None] * batch.size + feed.columns)[:, :, None]
            targets = torch.add(feed.columns[:, None], rows, alpha=batch.size)
            front.view(-1).index_add_(
                0, targets.view(-1), updates[feed.source][feed.rows].reshape(-1)
            )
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
    shift, span, iterations = 1e-26, 1e-6, 0

    def diagonal(self, blocks: Tensor) -> Tensor:
        return torch.linalg.vector_norm(blocks, dim=1).square()

    def pick(self, blocks: Tensor, columns: Tensor) -> Tensor:
        return blocks.gather(2, columns.expand(*blocks.shape[:2], -1))

    def gather(self, updates: Sequence[Tensor], batch: Batch) -> Tensor:
        height = max(updates[feed.source].shape[1] for feed in batch.feeds)
        front = updates[0].new_zeros(len(batch.inner), batch.children, height, batch.size)
        for feed in batch.feeds:
            rows = _spread(updates, feed, batch.size)
            front[feed.parent, feed.rank, : rows.shape[1]] = rows
        return front.flatten(1, 2)

    def add_rows(self, front: Tensor, rows: Tensor) -> Tensor:
        return torch.cat([front, rows], dim=1)

    def eliminate(self, front: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        n, size = shift.shape[1], front.shape[2]
        damping = front.new_zeros(len(front), n, size)
        damping.diagonal(dim1=1, dim2=2).copy_(shift.sqrt())
        upper = torch.geqrf(self.add_rows(front, damping))[0][:, :size].triu()
        kept = upper[:, :n].clone()
        return kept[:, :, :n], kept[:, :, n:], upper[:, n:, n:]


@dataclass(frozen=True)
class Factor:
    """Per batch, the fronts' triangles and their coupling to the outer weights."""

    parts: list[tuple[Batch, Tensor, Tensor]]
    diagonal: Tensor
    # Per batch of the last level, what is left on its outer weights, if the plan leaves any.
    rest: list[Tensor]

    def transposed(self) -> "Factor":
        return self

    def solve(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Return x with R'R x = gradient, and the length of R x. The gradient is overwritten."""
        halves = self.forward(gradient)
        length = torch.linalg.vector_norm(torch.cat([half.reshape(-1) for half in halves]))
        return self.backward(halves, torch.zeros_like(gradient)), length

    def forward(self, gradient: Tensor) -> list[Tensor]:
        gradient[-1], halves = 0, []
        for batch, upper, coupling in self.parts:
            half = gradient.take(batch.inner)[:, :, None]
            halves.append(half := torch.linalg.solve_triangular(upper.mT, half, upper=False))
            if coupling.shape[2]:
                gradient.scatter_add_(
                    0, batch.outer.view(-1), torch.bmm(half.mT, coupling).view(-1).neg_()
                )
        return halves

    def backward(self, halves: list[Tensor], solution: Tensor) -> Tensor:
        for (batch, upper, coupling), half in zip(self.parts[::-1], halves[::-1], strict=True):
            if coupling.shape[2]:
                half = half - torch.bmm(solution.take(batch.outer)[:, None], coupling.mT).mT
            solution.put_(batch.inner, torch.linalg.solve_triangular(upper, half, upper=True))
        return solution


def factorise(
    blocks: Callable[[slice], Tensor],
    wide: Tensor,
    plan: Dissection,
    arithmetic: Arithmetic,
    damping: float,
) -> Factor:
    """Factorise the `blocks` of each run of patches, and the `wide` rows (row, entry)."""
    diagonal = wide.square().sum(0)
    parts: list[tuple[Batch, Tensor, Tensor]] = []

    def reduce(front: Tensor, batch: Batch) -> Tensor:
        if len(wide) and batch.feeds and not batch.outer.shape[1]:
            front = arithmetic.add_rows(front, wide[None, :, batch.inner[0]])
        diagonal[-1] = 0
        own = diagonal.take(batch.inner)
        shift = torch.where(own > 0, own * (arithmetic.shift + damping), 1.0)
        upper, coupling, update = arithmetic.eliminate(front, shift)
        parts.append((batch, upper, coupling))
        return update

    updates, start = [], 0
    for batch in plan.levels[0]:
        patches, start = slice(start, start + len(batch.inner)), start + len(batch.inner)
        front = arithmetic.pick(blocks(patches), plan.columns)
        entries = torch.cat([batch.inner, batch.outer], dim=1).view(-1)
        diagonal.scatter_add_(0, entries, arithmetic.diagonal(front).reshape(-1))
        updates.append(reduce(front, batch))
    for level in plan.levels[1:]:
        updates = [reduce(arithmetic.gather(updates, batch), batch) for batch in level]
    return Factor(parts, diagonal, updates)
