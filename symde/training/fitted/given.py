"""The weights that conditions give outright: the values at the nodes of their sides."""

import numpy as np
import torch

from symde.compiler.form import Condition
from symde.meshing import simplex
from symde.meshing.simplex import Array, Indices
from symde.training.fitted.space import Space, node_points

# How far toward the middle of its facet a node moves, to see a jump in the data from one side.
NEAR = 1e-7


def given_values(space: Space) -> tuple[Indices, Array]:
    """The entries that conditions fix, and their values: the mean, where two sides meet."""
    mesh, (sums, counts) = space.mesh, np.zeros((2, space.size + 1))
    on_facet = simplex.lattice(mesh.dimension, space.degree).T == 0
    for condition, marks in zip(space.form.conditions, space.parts.held, strict=True):
        cells, facets = np.nonzero(mesh.inherited(marks))
        if len(cells) and space.parts.is_strong(condition):
            points = node_points(mesh, space.degree, cells)[on_facet[facets]]
            points = points.reshape(len(cells), -1, mesh.dimension)
            for field, values in zip(condition.fixes, _one_sided(condition, points), strict=True):
                entries = space.index[field][cells][on_facet[facets]]
                np.add.at(sums, entries, values.ravel())
                np.add.at(counts, entries, 1)
    fixed = np.flatnonzero(counts[:-1])
    return fixed, sums[fixed] / counts[fixed]


def _one_sided(condition: Condition, points: Array) -> Array:
    """The values (row, facet, node) of a condition. Where it jumps, each facet has its own."""
    inward = points.mean(axis=1, keepdims=True) - points
    values, near, next_ = (_solved(condition, points + n * NEAR * inward) for n in range(3))
    # Data that vanish on a curved side have no size to compare a jump with, but they have a slope.
    smooth = 1e-3 * np.nanmax(np.abs(near), initial=0.0) + 2 * np.abs(next_ - near)
    return np.where(np.abs(values - near) <= smooth, values, 2 * near - next_)


def _solved(condition: Condition, points: Array) -> Array:
    x = torch.as_tensor(points, device="cpu").unbind(2)
    zero = torch.zeros_like(x[0])

    def residuals(value: torch.Tensor) -> torch.Tensor:
        # Such a condition never reads the normal that ends its coordinates.
        rows = condition.rows.kernel([*x, *[zero] * len(x)], [value] * len(condition.fixes))
        return torch.stack([own.expand_as(zero) for own in rows])

    rest = residuals(zero)
    size = rest.abs().nan_to_num(1.0, 1.0).amax().clamp_min(1.0)
    return (-rest * size / (residuals(zero + size) - rest)).numpy()
