"""A network on curved triangles or tetrahedra: a continuous finite element function."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.location import Locator, bernstein_table, to_bernstein
from symde.networks.probing import Request, autograd_derivatives

# Each step of the chord method makes one more derivative of a curved patch's inverse exact.
CHORD_STEPS = 4
# Points in one pass, which bounds the memory of their features.
RUN = 8192


class Slips(NamedTuple):
    """What the outward slopes miss where values are given, as the tested residual shows it.

    `facets` are places in the mesh's flat list of facets. `values` (facet, field, facet's node) are
    the integrals of that miss against each node's feature, with the corners in rising order.
    """

    facets: np.ndarray
    values: np.ndarray


class FittedNetwork(nn.Module):
    """`weights` (patch, field, node) are the values at each patch's nodes.

    `present` (coarse patch, field) says where each field lives. It is NaN elsewhere.
    """

    def __init__(
        self, mesh: Mesh, weights: Tensor, present: Mask, slips: Slips | None = None
    ) -> None:
        super().__init__()
        self.slips = slips or Slips(np.zeros(0, dtype=np.int64), np.zeros((0, 0, 0)))
        self.mesh, self.present, self.weights = mesh, present, nn.Parameter(weights)
        sizes = (len(simplex.lattice(mesh.dimension, own)) for own in range(1, 99))
        self.degree = next(i for i, size in enumerate(sizes, 1) if size == weights.shape[2])

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.mesh)

    @cached_property
    def _parts(self) -> list[tuple[Mask, list[int]]]:
        """Each distinct part, and the fields that live on it."""
        parts, part = np.unique(self.present, axis=1, return_inverse=True)
        return [(own, np.flatnonzero(part == i).tolist()) for i, own in enumerate(parts.T)]

    def forward(self, points: Tensor) -> Tensor:
        values, absent = self._values(points)
        return values.masked_fill(absent, torch.nan)

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        def on_run(run: Tensor) -> list[Tensor]:
            masks = []

            def finite(own: Tensor) -> Tensor:
                values, absent = self._values(own, {field for field, _ in requests})
                masks.append(absent)
                return values

            found = autograd_derivatives(finite, run, requests)
            pairs = zip(found, requests, strict=True)
            return [own.masked_fill(masks[0][:, field], torch.nan) for own, (field, _) in pairs]

        return [torch.cat(own) for own in zip(*map(on_run, points.split(RUN)), strict=True)]

    def _values(self, points: Tensor, wanted: set[int] | None = None) -> tuple[Tensor, Tensor]:
        """The values (point, field), and whether each point lies outside that field's part."""
        points = points.to(self.weights.dtype)
        values = points.new_zeros(len(points), self.weights.shape[1])
        absent = torch.zeros_like(values, dtype=torch.bool)
        for part, fields in self._parts:
            if wanted is None or wanted.intersection(fields):
                runs = [self._on_part(run, part, fields) for run in points.split(RUN)]
                values[:, fields] = torch.cat([own for own, _ in runs])
                absent[:, fields] = torch.cat([own for _, own in runs])[:, None]
        return values, absent

    def _on_part(self, points: Tensor, part: Mask, fields: list[int]) -> tuple[Tensor, Tensor]:
        locator, device = self.locator, points.device
        found = locator.roots(points.numpy(force=True).astype(float), part)
        cells = locator.leaves(found.roots, found.places)
        places = points.new_tensor(found.places)
        if points.requires_grad:
            places = self._following(points, places, found.roots)
        places = (places[:, None] @ points.new_tensor(locator.to_leaf[cells]))[:, 0]
        # A point just outside must not be extrapolated to from a tiny patch.
        near = places.detach().clamp_min(-0.01)
        places = places + (near / near.sum(dim=1, keepdim=True) - places.detach())
        used, rows = (torch.as_tensor(own, device=device) for own in np.unique(cells, False, True))
        convert = points.new_tensor(to_bernstein(self.mesh.dimension, self.degree))
        weights = (self.weights[used][:, fields] @ convert.T)[rows]
        absent = torch.as_tensor(found.is_outside & ~part.all(), device=device)
        return (weights @ _bernstein(self.degree, places)[:, :, None])[..., 0], absent

    def _following(self, points: Tensor, places: Tensor, roots: np.ndarray) -> Tensor:
        """The places in their coarse patches, as functions of the points that autograd can follow."""
        locator, moves = self.locator, points - points.detach()
        inverse = points.new_tensor(locator.inverses(roots, places.numpy(force=True)))
        rows = np.flatnonzero(locator.bent[roots] >= 0)
        maps = points.new_tensor(locator.maps[locator.bent[roots[rows]], :, 0])
        bent = torch.as_tensor(rows, device=points.device)

        def images(own: Tensor) -> Tensor:
            return (_bernstein(GEOMETRY_DEGREE[self.mesh.dimension], own)[:, None] @ maps)[:, 0]

        moved = places + (moves[:, None] @ inverse)[:, 0]
        own, goal = moved[bent], images(places[bent]) + moves[bent]
        for _ in range(CHORD_STEPS - 1 if len(rows) else 0):
            own = own + ((goal - images(own))[:, None] @ inverse[bent])[:, 0]
        return moved.index_copy(0, bent, own)


def _bernstein(degree: int, places: Tensor) -> Tensor:
    """Unscaled Bernstein polynomials (point, feature), which are cheap to differentiate."""
    powers = [torch.ones_like(places)]
    for _ in range(degree):
        powers.append(powers[-1] * places)
    table = torch.stack(powers).permute(2, 0, 1).flatten(0, 1)
    first, *others = _rows(places.shape[1] - 1, degree, places.device)
    values = table[first]
    for rows in others:
        values = values * table[rows]
    return values.T


@cache
def _rows(dimension: int, degree: int, device: torch.device) -> tuple[Tensor, ...]:
    with torch.inference_mode(False):
        return torch.as_tensor(bernstein_table(dimension, degree), device=device).unbind()
