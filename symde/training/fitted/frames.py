"""The same points in each of some patches or facets, and the geometry there."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from math import factorial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.simplex import Array, Indices

Values = TypeVar("Values", np.ndarray, Tensor)

# Points in one frame: more fall out of the cache, and fewer cost calls.
MOST_POINTS = 120_000


@dataclass(frozen=True)
class Rule:
    """Quadrature by `count` points per axis: in a patch, on its last facet, or at one `point`.

    With `at_nodes`, the points are that facet's nodes of degree `count`, and have no weights.
    """

    dimension: int
    count: int
    on_facet: bool = False
    at_nodes: bool = False
    point: tuple[float, ...] = ()

    @property
    def points(self) -> tuple[Array, Array]:
        if self.point:
            return np.array([self.point]), np.ones(1)
        if self.at_nodes:
            places = simplex.nodes(self.dimension, self.count)[self.facet_nodes]
            return places, np.zeros(len(places))
        places, weights = simplex.quadrature(self.dimension - self.on_facet, self.count)
        places = np.pad(places, ((0, 0), (0, int(self.on_facet))))
        return places, weights / factorial(self.dimension - self.on_facet)

    @property
    def facet_nodes(self) -> Mask:
        return simplex.lattice(self.dimension, self.count)[:, -1] == 0


@cache
def table(rule: Rule, degree: int, device: torch.device) -> Tensor:
    """The features (jet, point, node), with the slopes on the unit simplex."""
    with torch.inference_mode(False):
        return torch.as_tensor(simplex.jets(degree, rule.points[0]), device=device)


@cache
def _turnings(dimension: int, degree: int) -> Indices:
    """For each order of the corners, by its digits: the node that each node then is."""
    lattice, digits = (
        simplex.lattice(dimension, degree),
        (dimension + 1) ** np.arange(dimension + 1),
    )
    rows = {tuple(own): row for row, own in enumerate(lattice.tolist())}
    table = np.zeros(((dimension + 1) * digits[-1], len(lattice)), dtype=np.int64)
    for order in permutations(range(dimension + 1)):
        table[digits @ order] = [rows[tuple(own)] for own in lattice[:, np.argsort(order)].tolist()]
    return table


class Frame:
    """Some patches at a rule's points, with their corners in some `orders`.

    `stretch` is the size of the patch or the facet over that of the unit one, and `measure` each
    point's weight. Where the patches are straight, what is even has a single point.
    """

    def __init__(
        self, mesh: Mesh, cells: Indices, rule: Rule, orders: Indices | None, device: torch.device
    ) -> None:
        self.mesh, self.cells, self.rule, self.orders = mesh, cells, rule, orders
        dimension, is_bent = rule.dimension, mesh.bent[cells[0]] >= 0
        degree = GEOMETRY_DEGREE[dimension] if is_bent else 1
        nodes = mesh.nodes[mesh.bent[cells]] if is_bent else mesh.vertices[mesh.cells[cells]]
        if orders is not None:
            nodes = np.take_along_axis(nodes, self.turned(degree)[..., None], 1)
        features, corners = (
            table(rule, degree, device),
            torch.as_tensor(nodes, device=device).permute(2, 0, 1),
        )
        flat = (corners - corners[..., :1]).flatten(0, 1)
        self.coordinates = list(
            (flat @ features[0].T).view(dimension, len(cells), -1) + corners[..., :1]
        )
        self.shape = self.coordinates[0].shape
        slopes = flat @ features[1:, : None if is_bent else 1].mT
        # The slopes (coordinate, axis, patch, point) of the unit simplex's coordinates.
        self.inverse, volume = _inverted(slopes.view(dimension, dimension, len(cells), -1))
        self.stretch = torch.ones_like(volume) if rule.point else volume
        if rule.on_facet:
            # The last coordinate rises from the facet to the corner that faces it.
            self.height = self.inverse[-1].square().sum(0).rsqrt()
            self.normal = list(-self.inverse[-1] * self.height)
            self.stretch = volume / self.height
        self.measure = self.stretch * torch.as_tensor(rule.points[1], device=device)

    @property
    def facets(self) -> Indices:
        """Their places in the mesh's flat list of facets."""
        assert self.orders is not None
        return self.cells * self.orders.shape[1] + self.orders[:, -1]

    def turned(self, degree: int) -> Indices:
        """The node that each node is, with the corners in their orders. Shape: (patch, node)."""
        assert self.orders is not None
        width = self.orders.shape[1]
        return _turnings(width - 1, degree)[self.orders @ width ** np.arange(width)]

    def gathered(self, values: Values, degree: int) -> Values:
        """From values (patch of the mesh, node) to those of this frame, in its order."""
        if self.orders is None:
            return values[self.cells]
        return values[self.cells[:, None], self.turned(degree)]

    def jets(self, weights: Tensor, degree: int, axes: Collection[int]) -> dict[int, Tensor]:
        """For weights (patch, node): the value (0) and the slopes along some axes (1, 2, 3)."""
        features = table(self.rule, degree, weights.device)
        jets = {0: weights @ features[0].T} if 0 in axes else {}
        if any(axes):
            slopes = weights @ features[1:].mT
            jets |= {axis: dot(self.inverse[:, axis - 1], slopes) for axis in axes if axis}
        return jets

    def beside(self, side: int) -> list[Tensor]:
        """The points of facets, just inside (1) or outside (-1), for what may jump there."""
        sizes = sum(own.abs() for own in self.coordinates)
        depth = side * (10 * self.mesh.coarse.error * self.height + 1e-14 * sizes)
        return [x - depth * n for x, n in zip(self.coordinates, self.normal, strict=True)]


def _inverted(slopes: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse transpose of matrices on the first two axes, and the size of the determinant."""
    if len(slopes) == 2:
        (a, b), (c, d) = slopes
        cofactors = torch.stack([d, -c, -b, a]).view_as(slopes)
    else:
        cofactors = torch.empty_like(slopes)
        for i, j in np.ndindex(3, 3):
            torch.mul(slopes[i - 2, j - 2], slopes[i - 1, j - 1], out=cofactors[i, j])
            cofactors[i, j].addcmul_(slopes[i - 2, j - 1], slopes[i - 1, j - 2], value=-1)
    determinant = (slopes[0] * cofactors[0]).sum(0)
    return cofactors.div_(determinant), determinant.abs()


def dot(first: Iterable[Tensor], second: Iterable[Tensor]) -> Tensor:
    (a, b), *others = zip(first, second, strict=True)
    total = a * b
    for a, b in others:
        total = total.addcmul(a, b)
    return total


def _runs(kinds: np.ndarray, rule: Rule) -> Iterator[Indices]:
    most = max(MOST_POINTS // len(rule.points[1]), 1)
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        yield from np.array_split(rows, -(-len(rows) // most))


def in_cells(mesh: Mesh, marks: Mask, count: int, device: torch.device) -> Iterator[Frame]:
    """The frames that cover the marked patches."""
    cells, rule = np.flatnonzero(marks), Rule(mesh.dimension, count)
    for rows in _runs(mesh.bent[cells] >= 0, rule):
        yield Frame(mesh, cells[rows], rule, None, device)


def on_facets(
    mesh: Mesh, marks: Mask, rule: Rule, device: torch.device, both: bool = False
) -> Iterator[list[Frame]]:
    """Those that cover the marked facets: from that side, or `both`, with the same points."""
    sides = [np.flatnonzero(marks)]
    sides += [mesh.twins.flat[sides[0]]] * both
    cells, facets = np.divmod(np.array(sides), mesh.dimension + 1)
    vertices = mesh.cells[cells]
    np.put_along_axis(vertices, facets[..., None], len(mesh.vertices), 2)
    orders = vertices.argsort(axis=2)
    for rows in _runs(2 ** np.arange(len(cells)) @ (mesh.bent[cells] >= 0), rule):
        yield [
            Frame(mesh, c[rows], rule, o[rows], device) for c, o in zip(cells, orders, strict=True)
        ]
