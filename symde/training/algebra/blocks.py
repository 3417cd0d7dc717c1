"""Solves for several right sides, which read the factor only once."""

import torch
from torch import Tensor

from symde.training.algebra.factor import Factor
from symde.training.algebra.square import Pivoted


def solved_together(factor: Factor, rights: Tensor) -> Tensor:
    """As the factor's own solve, for each row."""
    if type(factor) not in (Factor, Pivoted):
        return torch.stack([factor.solve(own.clone())[0] for own in rights])
    is_pivoted, rest, halves = type(factor) is Pivoted, rights.T.clone().contiguous(), []
    rest[-1] = 0
    for batch, pivots, coupling in factor.parts:
        own = rest[batch.inner]
        half = pivots @ own if is_pivoted else _divided(pivots.mT, own, upper=False)
        passed = (coupling[1] if is_pivoted else coupling).mT @ half
        rest.index_add_(0, batch.outer.view(-1), passed.flatten(0, 1), alpha=-1)
        halves.append(half)
    found = torch.zeros_like(rest)
    for (batch, pivots, coupling), half in zip(factor.parts[::-1], halves[::-1], strict=True):
        half = half - (coupling[0] if is_pivoted else coupling) @ found[batch.outer]
        found[batch.inner] = half if is_pivoted else _divided(pivots, half, upper=True)
    return found.T.contiguous()


def _divided(triangles: Tensor, rights: Tensor, upper: bool) -> Tensor:
    return torch.linalg.solve_triangular(triangles, rights, upper=upper)
