"""The weights that conditions give outright: the values at the nodes of their sides."""

import numpy as np
import torch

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
        """The mean, where two sides meet."""
        found = np.concatenate([[], *(_one_sided(*own).ravel() for own in self._sides)])
        return (np.bincount(self._rows, found) / self._counts)[: len(self.entries)]


def _one_sided(condition: Condition, points: Array) -> Array:
    """The values (row, facet, node) of a condition. Where it jumps, each facet has its own."""
    inward = points.mean(axis=1, keepdims=True) - points
    copies = np.concatenate([points + n * NEAR * inward for n in range(3)])
    values, near, next_ = np.split(_solved(condition, copies), 3, axis=1)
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
