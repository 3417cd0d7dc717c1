"""A network on curved triangles or tetrahedra: a continuous finite element function."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import count
from math import comb
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from symde.meshing.bisection import Mask, Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.location import (
    MARGIN,
    Found,
    Locator,
    bernstein_table,
    differentiated,
    evaluated,
    to_bernstein,
)
from symde.meshing.simplex import Array, Indices
from symde.networks.probing import Request, autograd_derivatives

# Each step of the chord method makes one more derivative of a curved patch's inverse exact.
CHORD_STEPS = 4
# Points in one pass, which bounds the memory of their features.
RUN = 8192
# Derivatives up to this order have formulas, which serve unless a gradient is wanted.
CLOSED_ORDER = 2
# The panels of an integral along an axis.
PANELS = 40


class Slips(NamedTuple):
    """What the outward slopes miss where values are given, as the tested residual shows it.

    `facets` are places in the mesh's flat list of facets. `values` (facet, field, facet's node) are
    the integrals of that miss against each node's feature, with the corners in rising order.
    They are a tensor if they have a graph.
    """

    facets: np.ndarray
    values: Any


class FittedNetwork(nn.Module):
    """`weights` (patch, field, node) are the values at each patch's nodes.

    `present` (coarse patch, field) says where each field lives. It is NaN elsewhere.
    Weights that have a graph keep it.
    """

    def __init__(
        self, mesh: Mesh, weights: Tensor, present: Mask, slips: Slips | None = None
    ) -> None:
        super().__init__()
        self.slips = slips or Slips(np.zeros(0, dtype=np.int64), np.zeros((0, 0, 0)))
        self.mesh, self.present, self.weights = mesh, present, nn.Parameter(weights)
        if weights.grad_fn:
            self._parameters["weights"] = weights  # type: ignore[assignment]
        # For a gradient: the function after a general change of the tensors, which a rule of
        # quadrature must resolve too.
        self.nearby: tuple[FittedNetwork, ...] = ()
        nodes = weights.shape[2]
        self.degree = next(own for own in count(1) if comb(own + mesh.dimension, own) >= nodes)

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.mesh)

    @cached_property
    def _parts(self) -> list[tuple[Mask, list[int]]]:
        """Each distinct part, and the fields that live on it."""
        parts, part = np.unique(self.present, axis=1, return_inverse=True)
        return [(own, np.flatnonzero(part == i).tolist()) for i, own in enumerate(parts.T)]

    def forward(self, points: Tensor) -> Tensor:
        if not self._is_recorded(points):
            still = (0,) * self.mesh.dimension
            return self._closed(points, [(field, still) for field in range(self.present.shape[1])])
        values, absent = self._values(points)
        return values.masked_fill(absent, torch.nan)

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        if not self._is_recorded(points) and all(sum(own) <= CLOSED_ORDER for _, own in requests):
            return list(self._closed(points, requests).unbind(1))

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

    def _is_recorded(self, points: Tensor) -> bool:
        return torch.is_grad_enabled() and (points.requires_grad or self.weights.requires_grad)

    def _closed(self, points: Tensor, requests: Sequence[Request]) -> Tensor:
        """Shape: (point, request)."""
        plain = np.asarray(points.numpy(force=True), dtype=float)
        values = np.empty((len(plain), len(requests)))
        for part, fields in self._parts:
            if not (asked := [(i, *own) for i, own in enumerate(requests) if own[0] in fields]):
                continue
            read = sorted({field for _, field, _ in asked})
            for start in range(0, len(plain), 4 * RUN):
                run = slice(start, start + 4 * RUN)
                found = self.locator.roots(plain[run], part)
                jets = self._jets(found, read, {sum(orders) for _, _, orders in asked})
                for column, field, orders in asked:
                    axes = [axis for axis, order in enumerate(orders) for _ in range(order)]
                    values[run, column] = np.moveaxis(jets[len(axes)], 0, -1)[
                        *axes, read.index(field)
                    ]
                    if not part.all():
                        values[run, column][found.is_outside] = np.nan
        return torch.from_numpy(values).to(self.weights.device, self.weights.dtype)

    def _jets(self, found: Found, fields: list[int], orders: set[int]) -> dict[int, Array]:
        """By order, the derivatives (point, axis, ..., field)."""
        locator, dimension, degree = self.locator, self.mesh.dimension, self.degree
        cells = locator.leaves(found.roots, found.places)
        to_leaf = locator.to_leaf[cells]
        places = _held(np.einsum("pr,prc->pc", found.places, to_leaf))
        used, rows = _distinct(cells)
        nodal = self.weights.detach()[torch.from_numpy(used)].numpy(force=True)[:, fields]
        nodal = nodal.astype(float).swapaxes(1, 2)
        # Without its first value, a tiny patch keeps the digits of its slopes.
        weights, jets = to_bernstein(dimension, degree) @ (nodal - nodal[:, :1]), {}
        if 0 in orders:
            jets[0] = evaluated(weights, degree, rows, places) + nodal[rows, 0]
        if max(orders) > 0:
            inverses = locator.inverses(found.roots, found.places)
            chain, weights = (
                inverses @ to_leaf[:, :, 1:],
                differentiated(weights, dimension, degree),
            )
            jets[1] = chain @ evaluated(weights, degree - 1, rows, places)
        if 2 in orders:
            weights = differentiated(weights, dimension, degree - 1)
            own = evaluated(weights, degree - 2, rows, places)
            bends = locator.bends(found.roots, found.places) @ jets[1][:, None]
            jets[2] = _congruent(chain, own) - _congruent(inverses[:, :, 1:], bends)
        return jets

    def _values(self, points: Tensor, wanted: set[int] | None = None) -> tuple[Tensor, Tensor]:
        """The values (point, field), and whether each point lies outside that field's part."""
        # Bernstein weights cancel too much for single precision.
        points = points.double()
        values = points.new_zeros(len(points), self.weights.shape[1])
        absent = torch.zeros_like(values, dtype=torch.bool)
        for part, fields in self._parts:
            if wanted is None or wanted.intersection(fields):
                runs = [self._on_part(run, part, fields) for run in points.split(RUN)]
                values[:, fields] = torch.cat([own for own, _ in runs])
                absent[:, fields] = torch.cat([own for _, own in runs])[:, None]
        return values.to(self.weights.dtype), absent

    def _on_part(self, points: Tensor, part: Mask, fields: list[int]) -> tuple[Tensor, Tensor]:
        locator, device = self.locator, points.device
        found = locator.roots(points.numpy(force=True), part)
        cells = locator.leaves(found.roots, found.places)
        places = points.new_tensor(found.places)
        if points.requires_grad:
            places = self._following(points, places, found.roots)
        places = (places[:, None] @ points.new_tensor(locator.to_leaf[cells]))[:, 0]
        places = places - places.detach() + points.new_tensor(_held(places.numpy(force=True)))
        used, rows = (torch.as_tensor(own, device=device) for own in _distinct(cells))
        convert = points.new_tensor(to_bernstein(self.mesh.dimension, self.degree))
        nodal = self.weights[used][:, fields].double()
        weights = ((nodal - nodal[:, :, :1]) @ convert.T)[rows]
        values = (weights @ _bernstein(self.degree, places)[:, :, None])[..., 0] + nodal[rows, :, 0]
        return values, torch.as_tensor(found.is_outside & ~part.all(), device=device)

    def _following(self, points: Tensor, places: Tensor, roots: np.ndarray) -> Tensor:
        """The places in their coarse patches, as functions of the points for autograd."""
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


class FittedBasis:
    """Reads the functions of a march on one mesh, from weights (function, field, patch, node)."""

    def __init__(self, mesh: Mesh, present: Mask) -> None:
        self.mesh, self.present = mesh, present

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.mesh)

    def network(self, weights: Tensor) -> FittedNetwork:
        """Its fields are those of each function in turn."""
        present = np.tile(self.present, len(weights))
        network = FittedNetwork(self.mesh, weights.flatten(0, 1).transpose(0, 1), present)
        network.locator = self.locator
        return network if network.weights.grad_fn else network.requires_grad_(False)

    def read(self, weights: Tensor, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        count, fields = weights.shape[:2]
        each = [(k * fields + field, orders) for field, orders in requests for k in range(count)]
        found = self.network(weights).derivatives(points, each)
        return list(torch.stack(found, dim=1).split(count, dim=1))

    def edges(self, weights: Tensor, axis: int) -> Array:
        return panel_edges(self.mesh, axis)


def panel_edges(mesh: Mesh, axis: int) -> Array:
    """A line meets few of the patches, so a sample of their corners shows where they are small."""
    corners = mesh.vertices[:, axis]
    sample = np.quantile(corners, np.linspace(0, 1, PANELS + 1), method="nearest")
    return np.union1d(sample, np.linspace(corners.min(), corners.max(), 17))


def _held(places: Array) -> Array:
    """A point just outside must not be extrapolated to from a tiny patch."""
    near = np.maximum(places, -MARGIN)
    return near / near.sum(axis=1, keepdims=True)


def _distinct(cells: Indices) -> tuple[Indices, Indices]:
    return (cells, 0 * cells) if len(cells) == 1 else np.unique(cells, return_inverse=True)


def _congruent(chain: Array, seconds: Array) -> Array:
    """Second slopes (point, coordinate, coordinate, field), along the axes of `chain`."""
    return chain[:, None] @ (chain[:, None] @ seconds).swapaxes(1, 2)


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
