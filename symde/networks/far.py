"""A fitted network on infinite ranges, which a change of coordinates draws in to a finite shell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from symde.networks.fitted import FittedNetwork
from symde.networks.probing import Request, autograd_derivatives

# This stands for an infinite coordinate. Squares of distances must be finite too.
FARTHEST = 1e150
# A point of the shell is at least this part of its thickness from infinity, which is rounding.
LEAST_GAP = 1e-15


@dataclass(frozen=True)
class Stretch:
    """Distances from a `centre` along the infinite `axes`, as drawn in and as they truly are.

    In the core, up to the `radius`, they are the same. In the shell beyond, a true distance `r`
    is drawn in to `radius * (2 - radius/r)`. So infinity lies at twice the radius, and a power of
    `1/r` becomes a polynomial in the distance from there.
    """

    axes: tuple[int, ...]
    centre: tuple[float, ...]
    radius: float

    def gaps(self, drawn: Sequence[Tensor]) -> Tensor:
        """The radius over the true distance: 1 in the core, and 0 at infinity."""
        return (2 - self._offsets(drawn)[1]).clamp_min(LEAST_GAP)

    def true(self, drawn: Sequence[Tensor]) -> list[Tensor]:
        offsets, distances = self._offsets(drawn)
        return self._scaled(drawn, offsets, 1 / (distances * self.gaps(drawn)))

    def drawn(self, true: Sequence[Tensor]) -> list[Tensor]:
        offsets, distances = self._offsets([x.clamp(-FARTHEST, FARTHEST) for x in true])
        return self._scaled(true, offsets, (2 - 1 / distances) / distances)

    def outward(self, drawn: Sequence[Tensor]) -> list[Tensor]:
        """In the shell, the unit vector away from the centre, along each of the `axes`."""
        offsets, distances = self._offsets(drawn)
        return [own / (self.radius * distances) for own in offsets]

    def slopes(self, drawn: Sequence[Tensor]) -> tuple[list[list[Tensor]], Tensor]:
        """Those of the drawn coordinates by the true ones, and the true volume over the drawn.

        The matrix is symmetric, and has a row for each of the `axes`.
        """
        units, gaps = self.outward(drawn), self.gaps(drawn)
        along, across = gaps.square(), (2 - gaps) * gaps
        if len(units) == 1:
            return [[along]], 1 / along
        matrix = [[(along - across) * a * b + across * (a is b) for b in units] for a in units]
        return matrix, 1 / (along * across ** (len(units) - 1))

    def _offsets(self, points: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """From the centre, and their length over the radius, or 1 in the core."""
        offsets = [points[axis] - at for axis, at in zip(self.axes, self.centre, strict=True)]
        squares = torch.stack(torch.broadcast_tensors(*offsets)).div(self.radius).square().sum(0)
        return offsets, squares.clamp_min(1).sqrt()

    def _scaled(
        self, points: Sequence[Tensor], offsets: list[Tensor], factor: Tensor
    ) -> list[Tensor]:
        found = [*points]
        for axis, at, offset in zip(self.axes, self.centre, offsets, strict=True):
            found[axis] = torch.where(factor == 1, points[axis], at + factor * offset)
        return found


class FarNetwork(nn.Module):
    """The `inner` network takes the coordinates as they are drawn in."""

    def __init__(self, inner: FittedNetwork, stretch: Stretch) -> None:
        super().__init__()
        self.inner, self.stretch = inner, stretch

    def forward(self, points: Tensor) -> Tensor:
        return self.inner(self._drawn(points))

    def derivatives(self, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        if self._drawn(points).equal(points.double()):
            return self.inner.derivatives(points, requests)
        return autograd_derivatives(self, points, requests)

    def corners(self) -> np.ndarray:
        """Where the vertices of the patches truly are. Shape: (vertex, axis)."""
        vertices = torch.from_numpy(self.inner.mesh.vertices)
        return torch.stack(self.stretch.true(vertices.unbind(1)), dim=1).numpy()

    def _drawn(self, points: Tensor) -> Tensor:
        return torch.stack(self.stretch.drawn(points.double().unbind(1)), dim=1)
