"""Krylov's method for an operator that is near the identity."""

from collections.abc import Callable

import torch
from torch import Tensor

Map = Callable[[Tensor], Tensor]

# A correction that is more than this part of the last is bettered by Krylov's method, to that part.
SLOW, GAIN = 0.3, 0.01
MOST_CORRECTIONS, MOST_STEPS = 24, 60
# The next correction is taken to be at least this part of the last.
QUICKEST = 3e-3
# Corrections that stop shrinking under this part of the solution have met rounding.
ROUNDING = 1e-7


def corrected(product: Map, roughly: Map, right: Tensor, tolerance: float) -> Tensor:
    """The solution for exact products, from a rough inverse. NaN if it does not settle."""
    solution = roughly(right)
    last = solution.norm()
    for turn in range(MOST_CORRECTIONS):
        step = roughly(right - product(solution))
        size, whole = step.norm(), solution.norm()
        left = size * (size / last).clamp(QUICKEST, 1)
        if not left > tolerance * whole or (turn and SLOW * last < size < ROUNDING * whole):
            return solution + step
        if size > SLOW * last:
            step = least_residual(lambda own: roughly(product(own)), step, GAIN, MOST_STEPS)
        solution, last = solution + step, size
    return solution * torch.nan


def least_residual(apply: Map, right: Tensor, tolerance: float, steps: int) -> Tensor:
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
