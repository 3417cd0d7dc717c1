"""The function of a space that is nearest to a known one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Kernel
from symde.meshing import simplex
from symde.training.algebra.krylov import least_residual
from symde.training.fitted.equations import Equations

MOST_STEPS = 200


def projected(
    equations: Equations, field: int, kernels: Sequence[Kernel], tolerance: float
) -> tuple[Tensor, Tensor]:
    """A field's entries, and their values for each kernel. Unlike nodes, this gets a jump right."""
    space, mesh = equations.space, equations.space.mesh
    index = space.index[field]
    entries = space.tensor(np.setdiff1d(index, space.size))
    if not space.degrees[field]:
        origin = space.zeros(mesh.dimension).unbind()
        return entries, torch.stack([kernel(origin, ())[0][None] for kernel in kernels])
    masses = space.zeros(len(index), index.shape[1], index.shape[1])
    loads = [space.blank() for _ in kernels]
    for site in equations.in_cells(space.parts.present[:, field]):
        ones = {(0, 0): space.zeros(site.shape[0], 1) + 1}
        site.add_matrices(field, field, ones, masses, space.tensor(site.frame.cells))
        for kernel, load in zip(kernels, loads, strict=True):
            site.test({(field, 0): kernel(site.coordinates, ())[0]}, load)
    if not any(own.requires_grad or own.any() for own in loads):
        return entries, torch.stack(loads)[:, entries]
    rows, volumes = space.tensor(index), space.tensor(space.volumes * space.present[:, field])

    def summed(values: Tensor) -> Tensor:
        return space.blank().index_add_(0, rows.view(-1), values.reshape(-1))

    # Each patch's own inverse, averaged where patches meet, is nearly the whole one's.
    shares = volumes[:, None] / summed(volumes[:, None].expand_as(rows)).clamp_min(1e-300)[rows]
    series = simplex.analysis(mesh.dimension, space.degrees[field])
    inverse = space.tensor(np.linalg.inv(series.T @ series))
    factors = shares / volumes.clamp_min(1e-300)[:, None]

    def roughly(load: Tensor) -> Tensor:
        return summed((load[rows] * shares) @ inverse * factors)

    def apply(vector: Tensor) -> Tensor:
        return roughly(summed(vector[rows][:, None] @ masses))

    def solve(load: Tensor) -> Tensor:
        return least_residual(apply, roughly(load), tolerance, MOST_STEPS)

    return entries, torch.stack([_Symmetric.apply(solve, load) for load in loads])[:, entries]


class _Symmetric(torch.autograd.Function):
    """A linear map that is its own transpose."""

    @staticmethod
    def forward(ctx: Any, solve: Callable[[Tensor], Tensor], load: Tensor) -> Tensor:
        ctx.solve = solve
        return solve(load)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, _Symmetric.apply(ctx.solve, gradients[0])
