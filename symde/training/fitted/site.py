"""The same points in each of some patches, at which fields are read and residuals are tested.

A jet is a field's value (0) or its slope along an axis (1, 2, 3), as a tensor (patch, point).
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import chain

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
def _moments(
    rule: Rule, tested: int, read: int, device: torch.device, dtype: torch.dtype
) -> Tensor:
    """The integrals of the products of two degrees' jets. Shape: (jet and jet, node and node)."""
    left = table(rule, tested, device) * torch.as_tensor(rule.points[1], device=device)[:, None]
    return (left.mT[:, None] @ table(rule, read, device)).flatten(2).flatten(0, 1).to(dtype)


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
            assert isinstance(total, Tensor)
            vector.index_add_(0, self.index[field].view(-1), total.reshape(-1))

    def add_matrices(
        self, tested: int, read: int, slopes: Mapping[Key, Tensor], total: Tensor, patches: Tensor
    ) -> None:
        """Add to some `patches` of matrices (patch, node, node), for slopes by two fields' jets."""
        is_straight = self.stretch.shape[1] == 1
        even = {key: own for key, own in slopes.items() if is_straight and own.shape[1] == 1}
        degrees = self.space.degrees[tested], self.space.degrees[read]
        parts: Iterable[tuple[slice, Tensor]] = []
        if uneven := {key: own for key, own in slopes.items() if key not in even}:
            rows, columns = (
                slice(min(*own, 1), 1 + self.rule.dimension * any(own))
                for own in zip(*uneven, strict=True)
            )
            factors = self._factors(tested, read, uneven, self.measure, total.dtype)[rows, columns]
            left, right = self.table(tested)[rows].to(total), self.table(read)[columns].to(total)
            parts = _products(left, factors, right)
        for run, matrices in chain(parts, self._even(tested, read, even, total.dtype)):
            if self.rule.on_facet and not self.other:
                first, second = (
                    self.space.tensor(self.frame.turned(own)[run].argsort(axis=1))
                    for own in degrees
                )
                matrices = matrices.gather(1, first[:, :, None].expand_as(matrices))
                matrices = matrices.gather(2, second[:, None].expand_as(matrices))
            total.index_add_(0, patches[run], matrices)

    def _even(
        self, tested: int, read: int, slopes: Mapping[Key, Tensor], dtype: torch.dtype
    ) -> Iterator[tuple[slice, Tensor]]:
        """A straight patch with even slopes is a combination of the unit simplex's matrices."""
        if slopes:
            degrees, width = self.space.degrees, self.space.index[read].shape[1]
            factors = (
                self._factors(tested, read, slopes, self.stretch, dtype).view(-1, self.shape[0]).T
            )
            moments = _moments(self.rule, degrees[tested], degrees[read], self.space.device, dtype)
            for run in _runs(len(factors), moments.shape[1]):
                yield run, (factors[run] @ moments).unflatten(1, (-1, width))

    def _factors(
        self,
        tested: int,
        read: int,
        slopes: Mapping[Key, Tensor],
        scale: Tensor,
        dtype: torch.dtype,
    ) -> Tensor:
        """The slopes by the jets on the unit simplex. Shape: (jet, jet, patch, point)."""
        left, right = (self.frames[own].inverse.to(dtype) for own in (tested, read))
        factors = left.new_zeros(len(left) + 1, len(left) + 1, *scale.shape)
        for (a, b), slope in slopes.items():
            own = (slope * scale).to(dtype)
            own = left[:, a - 1, None] * own if a else own[None, None]
            target = factors[slice(1, None) if a else slice(1), slice(1, None) if b else slice(1)]
            target.addcmul_(own, right[:, b - 1]) if b else target.add_(own)
        return factors


def _products(left: Tensor, factors: Tensor, right: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """The sum over jets and points of left (a, q, m), factors (a, b, patch, q), right (b, q, n)."""
    rows, by_point = left.transpose(0, 1).flatten(0, 1).T, right.transpose(0, 1).contiguous()
    for run in _runs(factors.shape[2], rows.shape[1] * right.shape[2]):
        own = factors[:, :, run].permute(3, 0, 2, 1).flatten(1, 2)
        halves = torch.bmm(own, by_point).view(rows.shape[1], -1)
        yield run, (rows @ halves).view(len(rows), -1, right.shape[2]).transpose(0, 1)


def _runs(count: int, numbers: int) -> list[slice]:
    """Of patches that each take so many numbers."""
    length = max(MOST_NUMBERS // numbers, 8)
    return [slice(start, start + length) for start in range(0, count, length)]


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
    rule = Rule(space.mesh.dimension, 1, point=tuple((place / place.sum()).tolist()))
    return Site(space, Frame(space.mesh, np.array([cell]), rule, None, space.device))
