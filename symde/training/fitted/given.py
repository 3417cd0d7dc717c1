"""The weights that conditions give outright: the values at the nodes of their sides."""

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import Condition
from symde.meshing import simplex
from symde.meshing.simplex import Array
from symde.training.fitted.space import Space, node_points

# How far toward the middle of its facet a node moves, to see a jump in the data from one side.
NEAR = 1e-7


class Given:
    """The `entries` that conditions fix."""

    def __init__(self, space: Space) -> None:
        mesh, self._sides = space.mesh, list[tuple[Condition, Array]]()
        on_facet, entries = simplex.lattice(mesh.dimension, space.degree).T == 0, [np.zeros(0, int)]
        for condition, marks in zip(space.form.conditions, space.parts.held, strict=True):
            cells, facets = np.nonzero(mesh.inherited(marks))
            if len(cells) and space.parts.is_strong(condition):
                points = node_points(mesh, space.degree, cells)[on_facet[facets]]
                self._sides.append((condition, points.reshape(len(cells), -1, mesh.dimension)))
                entries += [
                    space.index[field][cells][on_facet[facets]] for field in condition.fixes
                ]
        found, self._rows, self._counts = np.unique(np.concatenate(entries), False, True, True)
        self.entries = found[found < space.size]

    def values(self) -> Array:
        return self.tensor().numpy(force=True)

    def tensor(self) -> Tensor:
        """The mean, where two sides meet. It is on the CPU, and has a graph if the data do."""
        rows, counts = torch.from_numpy(self._rows), torch.from_numpy(self._counts).double()
        found = torch.cat([counts[:0], *(_one_sided(*own).ravel() for own in self._sides)])
        return (torch.zeros_like(counts).index_add(0, rows, found) / counts)[: len(self.entries)]


def _one_sided(condition: Condition, points: Array) -> Tensor:
    """The values (row, facet, node) of a condition. Where it jumps, each facet has its own."""
    inward = points.mean(axis=1, keepdims=True) - points
    copies = np.concatenate([points + n * NEAR * inward for n in range(3)])
    values, near, next_ = _solved(condition, copies).chunk(3, dim=1)
    is_odd = ~values.isfinite().all(dim=0)
    if values.requires_grad and is_odd.any():  # A NaN that is passed over still spoils a gradient.
        copies[: len(points)] += NEAR * inward * is_odd.numpy()[..., None]
        values, near, next_ = _solved(condition, copies).chunk(3, dim=1)
        values = values.masked_fill(is_odd, torch.nan)
    # Data that vanish on a curved side have no size to compare a jump with, but they have a slope.
    smooth = 1e-3 * near.abs().nan_to_num(0.0).amax() + 2 * (next_ - near).abs()
    return torch.where((values - near).abs() < smooth, values, 2 * near - next_)


def _solved(condition: Condition, points: Array) -> Tensor:
    x = torch.as_tensor(points, device="cpu").unbind(2)
    zero = torch.zeros_like(x[0])

    def residuals(value: Tensor) -> Tensor:
        # Such a condition never reads the normal that ends its coordinates.
        rows = condition.rows.kernel([*x, *[zero] * len(x)], [value] * len(condition.fixes))
        return torch.stack([own.expand_as(zero) for own in rows])

    rest = residuals(zero)
    size = rest.detach().abs().nan_to_num(1.0, 1.0).amax().clamp_min(1.0)
    return -rest * size / (residuals(zero + size) - rest)
