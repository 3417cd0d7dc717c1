"""Krylov's method for an operator that is near the identity."""

from collections.abc import Callable

import torch
from torch import Tensor


def least_residual(
    apply: Callable[[Tensor], Tensor], right: Tensor, tolerance: float, steps: int
) -> Tensor:
    """By conjugate residuals, to a part of the right side. NaN if they stall."""
    solution, rest = torch.zeros_like(right), right
    goal, known = tolerance * rest.norm(), list[tuple[Tensor, Tensor]]()
    for _ in range(steps):
        if not rest.norm() > goal:
            return solution + rest
        direction, image = rest, apply(rest)
        for before, its_image in known:
            overlap = its_image @ image
            direction, image = direction - overlap * before, image - overlap * its_image
        known.append((direction / image.norm(), image / image.norm()))
        amount = known[-1][1] @ rest
        solution, rest = solution + amount * known[-1][0], rest - amount * known[-1][1]
    return solution * torch.nan
