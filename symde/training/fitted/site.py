"""The same points in each of some patches, at which fields are read and residuals are tested.

A jet is a field's value (0) or its slope along an axis (1, 2, 3), as a tensor (patch, point).
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from symde.meshing.bisection import Mask
from symde.meshing.simplex import Array, Indices
from symde.training.fitted import frames
from symde.training.fitted.frames import Frame, Rule, dot, table
from symde.training.fitted.space import Space

Key = tuple[int, int]
Jets = dict[Key, Tensor]

# Numbers in the products that make the matrices: more fall out of the cache, and fewer cost calls.
MOST_NUMBERS = 1_000_000


@cache
def _moments(rule: Rule, tested: int, read: int, device: torch.device) -> Tensor:
    """The integrals of the products of two degrees' jets. Shape: (jet and jet, node and node)."""
    left = table(rule, tested, device) * torch.as_tensor(rule.points[1], device=device)[:, None]
    return (left.mT[:, None] @ table(rule, read, device)).flatten(2).flatten(0, 1)


class Site:
    """Fields that live `across` the facets are read from the `other` frame."""

    def __init__(
        self, space: Space, frame: Frame, other: Frame | None = None, across: Collection[int] = ()
    ) -> None:
        self.space, self.rule, self.frame, self.other = space, frame.rule, frame, other
        self.frames = [other if other and f in across else frame for f in range(space.form.count)]
        self.coordinates, self.shape = frame.coordinates, frame.shape
        self.stretch, self.measure = frame.stretch, frame.measure

    @cached_property
    def numbers(self) -> list[Indices]:
        """Per field, the entries of the nodes. Shape: (patch, node)."""
        triples = zip(self.frames, self.space.index, self.space.degrees, strict=True)
        return [frame.gathered(index, degree) for frame, index, degree in triples]

    @cached_property
    def index(self) -> list[Tensor]:
        return list(map(self.space.tensor, self.numbers))

    def table(self, field: int) -> Tensor:
        return table(self.rule, self.space.degrees[field], self.space.device)

    def read(self, vector: Tensor, keys: Iterable[Key]) -> Jets:
        jets: Jets = {}
        for field, axes in _by_field(keys).items():
            found = self.frames[field].jets(
                vector.take(self.index[field]), self.space.degrees[field], axes
            )
            jets |= {(field, axis): own for axis, own in found.items()}
        return jets

    def test(self, outputs: Jets, vector: Tensor) -> None:
        """Add the integral of each output times that jet of each feature."""
        for field, axes in _by_field(outputs).items():
            features, inverse = self.table(field), self.frames[field].inverse
            total = (
                (outputs[field, 0] * self.measure).expand(self.shape) @ features[0]
                if 0 in axes
                else 0
            )
            if slopes := [axis for axis in axes if axis]:
                fluxes = [outputs[field, axis] * self.measure for axis in slopes]
                for own, rows in zip(inverse, features[1:], strict=True):
                    flux = dot([own[axis - 1] for axis in slopes], fluxes)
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


def _by_field(keys: Iterable[Key]) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for field, axis in dict.fromkeys(keys):
        found.setdefault(field, []).append(axis)
    return found


def in_cells(space: Space, marks: Mask, count: int) -> list[Site]:
    return [Site(space, own) for own in frames.in_cells(space.mesh, marks, count, space.device)]


def on_facets(
    space: Space, marks: Mask, count: int, across: Collection[int] = (), at_nodes: bool = False
) -> list[Site]:
    rule = Rule(space.mesh.dimension, count, True, at_nodes)
    found = frames.on_facets(space.mesh, marks, rule, space.device, bool(across))
    return [Site(space, own[0], own[-1] if across else None, across) for own in found]


def at_point(space: Space, cell: int, place: Array) -> Site:
    rule = Rule(space.mesh.dimension, 1, point=tuple(place.tolist()))
    return Site(space, Frame(space.mesh, np.array([cell]), rule, None, space.device))
