"""An integral over a whole region, on one slab of a march."""

from collections.abc import Sequence
from math import factorial

import numpy as np
import torch
from torch import Tensor, nn

from symde.compiler.switched import Reading
from symde.meshing import simplex
from symde.meshing.bisection import Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.networks.features import Array
from symde.networks.fitted import FittedBasis
from symde.networks.marched import MarchedNetwork
from symde.networks.probing import Request


def total(integrand: Reading, network: nn.Module, points: Tensor) -> Tensor:
    """At the time of each point, by a rule that grows with the degree of the patches."""
    assert isinstance(network, MarchedNetwork)
    basis = network.bases[0]
    assert isinstance(basis, FittedBasis)
    mesh, degree = basis.mesh, basis.network(network.heads[0][:1]).degree
    rule = simplex.quadrature(mesh.dimension, degree + 2)
    places, weights = _mapped(mesh, *rule)
    features = points.new_tensor(simplex.values(degree, rule[0]))
    found = []
    for time in points[:, network.time].tolist():
        inner = points.new_tensor(np.insert(places, network.time, time, axis=1))
        found.append(integrand(_Tabled(network, inner, features), inner))
    return torch.stack(found) @ points.new_tensor(weights)


class _Tabled(nn.Module):
    """A march, whose values at the `points` of a rule need no search for their patches."""

    def __init__(self, network: MarchedNetwork, points: Tensor, features: Tensor) -> None:
        super().__init__()
        self.network, self.points, self.features = network, points, features

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        if any(any(orders) for _, orders in requests) or not points.equal(self.points):
            return self.network.derivatives(points, requests)
        weights = self.network.at(float(points[0, self.network.time]))[1]
        return [(weights[field] @ self.features.T).flatten() for field, _ in requests]


def _mapped(mesh: Mesh, places: Array, weights: Array) -> tuple[Array, Array]:
    """A rule in each patch. Shapes: (point, axis) and (point,)."""
    # The coordinates and their slopes. Shape: (patch, jet, point, axis).
    jets = simplex.jets(1, places) @ mesh.vertices[mesh.cells][:, None]
    if (is_bent := mesh.bent >= 0).any():
        features = simplex.jets(GEOMETRY_DEGREE[mesh.dimension], places)
        jets[is_bent] = features @ mesh.nodes[mesh.bent[is_bent]][:, None]
    volumes = np.abs(np.linalg.det(jets[:, 1:].swapaxes(1, 2))) / factorial(mesh.dimension)
    return jets[:, 0].reshape(-1, mesh.dimension), (volumes * weights).ravel()
