"""The function of a space that is nearest to a known one."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Kernel
from symde.training.algebra.square import Pattern
from symde.training.fitted.equations import Equations


def projected(equations: Equations, field: int, kernels: Sequence[Kernel]) -> tuple[Tensor, Tensor]:
    """A field's entries, and their values for each kernel. Unlike nodes, this gets a jump right."""
    space, mesh = equations.space, equations.space.mesh
    index = space.index[field]
    entries = space.tensor(np.setdiff1d(index, space.size))
    if not space.degrees[field]:
        origin = space.zeros(mesh.dimension).unbind()
        return entries, torch.stack([kernel(origin, ())[0][None] for kernel in kernels])
    masses = space.zeros(len(index), index.shape[1], index.shape[1])
    loads = space.zeros(len(kernels), space.size + 1)
    for site in equations.in_cells(space.parts.present[:, field]):
        ones = {(0, 0): space.zeros(site.shape[0], 1) + 1}
        site.add_matrices(field, field, ones, masses, space.tensor(site.frame.cells))
        for kernel, load in zip(kernels, loads, strict=True):
            site.test({(field, 0): kernel(site.coordinates, ())[0]}, load)
    if not loads.any():
        return entries, loads[:, entries]
    free = np.isin(np.arange(space.size + 1), entries.numpy(force=True))
    neighbours = mesh.neighbours // (mesh.dimension + 1)
    pattern = Pattern(index, free, [], neighbours, np.arange(len(index)), space.device)
    inverse = pattern.invert(masses, may_be_positive=True)
    return entries, torch.stack([inverse.solve(load)[entries] for load in loads])
