"""The same points in each of some patches, at which fields are read and residuals are tested.

A jet is a field's value (0) or its slope along an axis (1, 2, 3), as a tensor (patch, point).
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import permutations
from math import factorial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symde.meshing import simplex
from symde.meshing.bisection import Mask
from symde.meshing.coarse import GEOMETRY_DEGREE
from symde.meshing.simplex import Array, Indices
from symde.training.fitted.space import Space

Key = tuple[int, int]
Jets = dict[Key, Tensor]

# Points in one site: more fall out of the cache, and fewer cost calls.
MOST_POINTS = 120_000
# The same for the numbers in the products that make the patches' matrices.
MOST_NUMBERS = 1_000_000


class Rule(NamedTuple):
    """Quadrature by `count` points per axis: in a patch, on its last facet, or at one `point`."""

    dimension: int
    count: int
    on_facet: bool = False
    point: tuple[float, ...] = ()

    @property
    def points(self) -> tuple[Array, Array]:
        if self.point:
            return np.array([self.point]), np.ones(1)
        places, weights = simplex.quadrature(self.dimension - self.on_facet, self.count)
        places = np.pad(places, ((0, 0), (0, int(self.on_facet))))
        return places, weights / factorial(self.dimension - self.on_facet)


@cache
def _table(rule: Rule, degree: int, device: torch.device) -> Tensor:
    """Shape: (jet, point, node), with the slopes on the unit simplex."""
    return torch.as_tensor(simplex.jets(degree, rule.points[0]), device=device)


@cache
def _moments(rule: Rule, tested: int, read: int, device: torch.device) -> Tensor:
    """The integrals of the products of two degrees' jets. Shape: (jet and jet, node and node)."""
    left = _table(rule, tested, device) * torch.as_tensor(rule.points[1], device=device)[:, None]
    return (left.mT[:, None] @ _table(rule, read, device)).flatten(2).flatten(0, 1)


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
    """The geometry of some patches at a rule's points, with their corners in some `orders`.

    Where the patches are straight, the axis of points has length one.
    """

    def __init__(self, space: Space, cells: Indices, rule: Rule, orders: Indices | None) -> None:
        mesh, dimension = space.mesh, rule.dimension
        self.cells, self.orders = cells, orders
        is_bent = mesh.bent[cells[0]] >= 0
        degree = GEOMETRY_DEGREE[dimension] if is_bent else 1
        nodes = mesh.nodes[mesh.bent[cells]] if is_bent else mesh.vertices[mesh.cells[cells]]
        if orders is not None:
            nodes = np.take_along_axis(nodes, self.turned(degree)[..., None], 1)
        table, offsets = _table(rule, degree, space.device), space.tensor(nodes - nodes[:, :1])
        flat = offsets.permute(2, 0, 1).reshape(-1, table.shape[2])
        points = (flat @ table[0].T).view(dimension, len(cells), -1)
        self.coordinates = list(points + space.tensor(nodes[:, 0].T)[..., None])
        slopes = flat @ table[1:, : None if is_bent else 1].mT
        # The slopes (coordinate, axis, patch, point) of the unit simplex's coordinates.
        self.inverse, self.volume = _inverted(slopes.view(dimension, dimension, len(cells), -1))

    def turned(self, degree: int) -> Indices:
        assert self.orders is not None
        width = self.orders.shape[1]
        return _turnings(width - 1, degree)[self.orders @ width ** np.arange(width)]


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


class Site:
    """Fields that live `across` the facets are read from the `other` frame."""

    def __init__(
        self,
        space: Space,
        rule: Rule,
        frame: Frame,
        other: Frame | None = None,
        across: Iterable[int] = (),
    ) -> None:
        self.space, self.rule, self.frame, self.other = space, rule, frame, other
        self.frames = [other if other and f in across else frame for f in range(space.form.count)]
        self.coordinates, self.shape = frame.coordinates, frame.coordinates[0].shape
        self.stretch = torch.ones_like(frame.volume) if rule.point else frame.volume
        if rule.on_facet:
            # The last coordinate rises from the facet to the corner that faces it.
            self.height = frame.inverse[-1].square().sum(0).rsqrt()
            self.normal = list(-frame.inverse[-1] * self.height)
            self.stretch = frame.volume / self.height
        self.measure = self.stretch * space.tensor(rule.points[1])

    @cached_property
    def numbers(self) -> list[Indices]:
        """Per field, the entries of the nodes. Shape: (patch, node)."""
        triples = zip(self.space.index, self.frames, self.space.degrees, strict=True)
        return [
            index[frame.cells]
            if frame.orders is None
            else index[frame.cells[:, None], frame.turned(degree)]
            for index, frame, degree in triples
        ]

    @cached_property
    def index(self) -> list[Tensor]:
        return list(map(self.space.tensor, self.numbers))

    def table(self, field: int) -> Tensor:
        return _table(self.rule, self.space.degrees[field], self.space.device)

    def read(self, vector: Tensor, keys: Iterable[Key]) -> Jets:
        jets: Jets = {}
        for field, axes in _by_field(keys).items():
            weights, table = vector.take(self.index[field]), self.table(field)
            if 0 in axes:
                jets[field, 0] = weights @ table[0].T
            if any(axes):
                slopes, inverse = weights @ table[1:].mT, self.frames[field].inverse
                for axis in filter(None, axes):
                    jets[field, axis] = _dot(inverse[:, axis - 1], slopes)
        return jets

    def test(self, outputs: Jets, vector: Tensor) -> None:
        """Add the integral of each output times that jet of each feature."""
        for field, axes in _by_field(outputs).items():
            table, inverse = self.table(field), self.frames[field].inverse
            total = (
                (outputs[field, 0] * self.measure).expand(self.shape) @ table[0] if 0 in axes else 0
            )
            if slopes := [axis for axis in axes if axis]:
                fluxes = [outputs[field, axis] * self.measure for axis in slopes]
                for own, rows in zip(inverse, table[1:], strict=True):
                    flux = _dot([own[axis - 1] for axis in slopes], fluxes)
                    total = total + flux.expand(self.shape) @ rows
            vector.index_add_(0, self.index[field].view(-1), torch.as_tensor(total).reshape(-1))

    def matrix(self, tested: int, read: int, slopes: Mapping[Key, Tensor]) -> Tensor:
        """The patches' matrices (patch, node, node), for slopes by the two fields' jets."""
        is_straight = self.stretch.shape[1] == 1
        even = {key: own for key, own in slopes.items() if is_straight and own.shape[1] == 1}
        uneven = {key: own for key, own in slopes.items() if key not in even}
        left, right, degrees = self.table(tested), self.table(read), self.space.degrees
        total = None
        if even:
            factors = self._factors(tested, read, even, self.stretch)[..., 0].flatten(0, 1)
            moments = _moments(self.rule, degrees[tested], degrees[read], self.space.device)
            total = (factors.T @ moments).view(len(factors.T), left.shape[2], -1)
        if uneven:
            rows, columns = (
                slice(min(min(own), 1), 1 + (len(left) - 1) * any(own))
                for own in zip(*uneven, strict=True)
            )
            factors = self._factors(tested, read, uneven, self.measure)[rows, columns]
            own = _products(left[rows], factors, right[columns])
            total = own if total is None else total.add_(own)
        assert total is not None
        return total

    def _factors(
        self, tested: int, read: int, slopes: Mapping[Key, Tensor], scale: Tensor
    ) -> Tensor:
        """The slopes by the jets on the unit simplex. Shape: (jet, jet, patch, point)."""
        left, right = self.frames[tested].inverse, self.frames[read].inverse
        factors = self.space.zeros(len(left) + 1, len(left) + 1, *scale.shape)
        for (a, b), slope in slopes.items():
            own = slope * scale
            own = left[:, a - 1, None] * own if a else own[None, None]
            target = factors[slice(1, None) if a else slice(1), slice(1, None) if b else slice(1)]
            target.addcmul_(own, right[:, b - 1]) if b else target.add_(own)
        return factors


def _products(left: Tensor, factors: Tensor, right: Tensor) -> Tensor:
    """The sum over jets and points of left (a, q, m), factors (a, b, patch, q), right (b, q, n)."""
    rows, by_point = left.transpose(0, 1).flatten(0, 1).T, right.transpose(0, 1).contiguous()
    total = factors.new_empty(factors.shape[2], len(rows), right.shape[2])
    run = max(MOST_NUMBERS // (rows.shape[1] * right.shape[2]), 8)
    for own, target in zip(
        factors.permute(3, 0, 2, 1).split(run, 2), total.split(run), strict=True
    ):
        halves = torch.bmm(own.flatten(1, 2), by_point).view(rows.shape[1], -1)
        target.copy_((rows @ halves).view(len(rows), len(target), -1).transpose(0, 1))
    return total


def _dot(first: Iterable[Tensor], second: Iterable[Tensor]) -> Tensor:
    (a, b), *others = zip(first, second, strict=True)
    total = a * b
    for a, b in others:
        total = total.addcmul(a, b)
    return total


def _by_field(keys: Iterable[Key]) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for field, axis in dict.fromkeys(keys):
        found.setdefault(field, []).append(axis)
    return found


def _runs(kinds: np.ndarray, rule: Rule) -> Iterator[Indices]:
    most = max(MOST_POINTS // len(rule.points[1]), 1)
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        yield from np.array_split(rows, -(-len(rows) // most))


def in_cells(space: Space, marks: Mask, count: int) -> list[Site]:
    """The sites that cover the marked patches."""
    cells, rule = np.flatnonzero(marks), Rule(space.mesh.dimension, count)
    runs = _runs(space.mesh.bent[cells] >= 0, rule)
    return [Site(space, rule, Frame(space, cells[rows], rule, None)) for rows in runs]


def on_facets(space: Space, marks: Mask, count: int, across: Iterable[int] = ()) -> list[Site]:
    """The sites that cover the marked facets. Their corners are ordered alike from both sides."""
    mesh, rule, across = space.mesh, Rule(space.mesh.dimension, count, True), {*across}
    sides = [np.flatnonzero(marks)]
    sides += [mesh.twins.flat[sides[0]]] * bool(across)
    cells, facets = np.divmod(np.array(sides), mesh.dimension + 1)
    vertices = mesh.cells[cells]
    np.put_along_axis(vertices, facets[..., None], len(mesh.vertices), 2)
    orders, sites = vertices.argsort(axis=2), []
    for rows in _runs(2 ** np.arange(len(cells)) @ (mesh.bent[cells] >= 0), rule):
        frames = [Frame(space, c[rows], rule, o[rows]) for c, o in zip(cells, orders, strict=True)]
        sites.append(Site(space, rule, frames[0], frames[-1] if across else None, across))
    return sites


def at_point(space: Space, cell: int, place: Array) -> Site:
    rule = Rule(space.mesh.dimension, 1, point=tuple(place.tolist()))
    return Site(space, rule, Frame(space, np.array([cell]), rule, None))
