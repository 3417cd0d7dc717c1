"""The continuous functions of one degree on a mesh, with their weights as one vector."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import factorial

import numpy as np
import torch
from torch import Tensor

from symde.meshing import simplex
from symde.meshing.bisection import Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.simplex import Array, Indices
from symde.networks.fitted import FittedNetwork, Slips
from symde.training.fitted.parts import Parts


@cache
def elevation(dimension: int, old: int, new: int) -> Array:
    """From the values at the nodes of one degree to those at another's. Shape: (new, old)."""
    return simplex.values(old, simplex.nodes(dimension, new))


def node_points(mesh: Mesh, degree: int, cells: Indices | slice = slice(None)) -> Array:
    """Where the nodes of a degree lie. Shape: (patch, node, axis)."""
    dimension, bent = mesh.dimension, mesh.bent[cells]
    points = simplex.nodes(dimension, degree) @ mesh.vertices[mesh.cells[cells]]
    table = elevation(dimension, GEOMETRY_DEGREE[dimension], degree)
    points[bent >= 0] = table @ mesh.nodes[bent[bent >= 0]]
    return points


class Space:
    """A pressure is one degree lower, and a constant has degree zero and one weight.

    `index` holds, per field, the entry of each patch's nodes. The vector's last entry is spare: it
    stands wherever a field does not live, and stays zero.
    """

    def __init__(self, parts: Parts, mesh: Mesh, degree: int, device: torch.device) -> None:
        self.parts, self.mesh, self.degree, self.device = parts, mesh, degree, device
        form = self.form = parts.form
        self.degrees = [
            0 if field in form.constants else degree - (field in form.pressures)
            for field in range(form.count)
        ]
        self.present = parts.present[mesh.roots]
        numbered: dict[tuple[int, bytes], Indices] = {}
        self.index, self.size = [], 0
        for own, present in zip(self.degrees, self.present.T, strict=True):
            if (key := (own, present.tobytes())) not in numbered:
                numbered[key] = _numbers(mesh, own, present)
            self.index.append(np.where(present[:, None], numbered[key] + self.size, -1))
            self.size += int(numbered[key].max()) + 1
        for index in self.index:
            index[index < 0] = self.size
        self.offsets = np.cumsum([0, *(index.shape[1] for index in self.index)]).tolist()

    def on(self, mesh: Mesh, degree: int) -> "Space":
        return Space(self.parts, mesh, degree, self.device)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self.device)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def blank(self) -> Tensor:
        return self.zeros(self.size + 1)

    def entry(self, constant: int) -> int:
        return int(self.index[constant][0, 0])

    @cached_property
    def volumes(self) -> Array:
        """Those of the straight patches, which is near enough for weighing errors."""
        corners = self.mesh.vertices[self.mesh.cells]
        size = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
        return size / factorial(self.mesh.dimension)

    @cached_property
    def shares(self) -> Array:
        """Each patch's share of each field's part. Shape: (patch, field)."""
        volumes = self.volumes[:, None] * self.present
        return volumes / volumes.sum(axis=0)

    def nodal(self, vector: Tensor) -> list[Array]:
        """Per field, its values (patch, node)."""
        values = vector.numpy(force=True)
        return [values[index] for index in self.index]

    def packed(self, nodal: list[Array]) -> Tensor:
        values = np.zeros(self.size + 1)
        for index, own in zip(self.index, nodal, strict=True):
            values[index] = own
        values[-1] = 0
        return self.tensor(values)

    def tested(self, field: int, densities: Array | float) -> Array:
        """Roughly the vector of a source that is even in each patch, in one field's equation."""
        means = simplex.analysis(self.mesh.dimension, self.degrees[field])[0]
        amounts = np.outer(densities * self.volumes, means)
        return np.bincount(self.index[field].ravel(), amounts.ravel(), self.size + 1).astype(float)

    def sizes(self, vector: Tensor) -> Array:
        """A cheap root mean square of each field's unknown."""
        pairs = zip(self.nodal(vector), self.shares.T, strict=True)
        return self.pooled(
            [np.einsum("cn,cn->c", v, v) @ shares / v.shape[1] for v, shares in pairs]
        )

    def pooled(self, squares: list[float] | Array) -> Array:
        """The roots of squares by field, with a complex unknown measured as a whole."""
        return np.sqrt(self.parts.kin @ squares)


def _numbers(mesh: Mesh, degree: int, present: np.ndarray) -> Indices:
    """A node is known by its multi-index against the vertices, so no orientation is tracked."""
    if not degree:
        return np.zeros((len(mesh.cells), 1), dtype=np.int64)
    lattice = simplex.lattice(mesh.dimension, degree).astype(np.uint64)
    keys = mesh.marks[mesh.cells[present]] @ lattice.T
    numbers = np.full((len(mesh.cells), len(lattice)), -1)
    numbers[present] = np.unique(keys, return_inverse=True)[1].reshape(keys.shape)
    return numbers


@dataclass(frozen=True, eq=False)
class State:
    """A function in a space."""

    space: Space
    vector: Tensor

    def on(self, space: Space) -> "State":
        """The same function on a mesh that was refined from this one's, and of any degree."""
        dimension, nodal = space.mesh.dimension, self.space.nodal(self.vector)
        for field, (old, new) in enumerate(zip(self.space.degrees, space.degrees, strict=True)):
            if not old:
                nodal[field] = nodal[field][:1]
                continue
            for split in space.mesh.splits[len(self.space.mesh.splits) :]:
                nodal[field] = split.carry(nodal[field], dimension, old)
            nodal[field] = nodal[field] @ elevation(dimension, old, new).T
        return State(space, space.packed(nodal))

    def network(self, fields: int, slips: Slips | None = None) -> FittedNetwork:
        """Of the first fields, all at the full degree. It keeps the vector's graph."""
        space, dimension = self.space, self.space.mesh.dimension
        weights = [
            self.vector[space.tensor(index)]
            @ space.tensor(elevation(dimension, own, space.degree)).T
            for index, own in zip(space.index[:fields], space.degrees, strict=False)
        ]
        present = space.parts.present[:, :fields]
        return FittedNetwork(space.mesh, torch.stack(weights, dim=1), present, slips)
