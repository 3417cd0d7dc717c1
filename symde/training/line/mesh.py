"""Patches on a line, with a weight at each of Lobatto's nodes."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from torch import Tensor

from symde.networks.features import Array
from symde.networks.marched import legendre_table
from symde.networks.probing import Request


class Patch(NamedTuple):
    """From 0 to 1: its nodes, their shares of it, and from values there to the weights of the
    orthonormal polynomials and to the slopes.
    """

    nodes: Array
    shares: Array
    series: Array
    slopes: Array


@cache
def _patch(degree: int) -> Patch:
    inner = legendre.legroots(legendre.legder([0] * degree + [1])).real
    nodes = np.r_[0, (inner + 1) / 2, 1]
    series = np.linalg.inv(legendre_table(nodes, degree + 1)).astype(float)
    return Patch(nodes, series[0], series, legendre_table(nodes, degree + 1, 1) @ series)


class Mesh:
    """Its `cuts` are halves of halves of the stretches between the `roots`, which count as units.

    Values are global, (..., node), or local, (..., patch, node of the patch).
    """

    def __init__(self, roots: Array, cuts: Array, is_ring: bool, degree: int) -> None:
        self.degree, self.patch = degree, _patch(degree)
        self.roots, self.cuts, self.is_ring = roots, cuts, is_ring
        self.points = self.placed(cuts)
        self.widths, self.length = np.diff(self.points), roots[-1] - roots[0]
        self.count = self.degree * len(self.widths) + (not is_ring)
        self.nodes = (
            self.degree * np.arange(len(self.widths))[:, None] + np.arange(self.degree + 1)
        ) % self.count
        self.shares = self.widths[:, None] * self.patch.shares
        self.masses = self.summed(self.shares)

    def placed(self, cuts: Array) -> Array:
        return np.interp(cuts, np.arange(len(self.roots)), self.roots)

    @cached_property
    def places(self) -> Array:
        """Local. Those on an edge stand just inside their patch, since the text may jump there."""
        places = self.points[:-1, None] + self.widths[:, None] * self.patch.nodes
        nudge = 8 * np.spacing(np.abs(self.roots).max())
        places[1:, 0] += nudge
        places[:-1, -1] -= nudge
        places[-1, -1] = self.points[-1]
        return places

    def summed(self, local: Array) -> Array:
        total = np.zeros((*local.shape[:-2], self.degree * len(self.widths) + 1))
        total[..., :-1] = local[..., :-1].reshape(*local.shape[:-2], -1)
        total[..., self.degree :: self.degree] += local[..., -1]
        if self.is_ring:
            total[..., 0] += total[..., -1]
        return total[..., : self.count]

    def mean(self, local: Array) -> Array:
        """The global values with the same integral."""
        return self.summed(local * self.shares) / self.masses

    def series(self, values: Array) -> Array:
        return values[..., self.nodes] @ self.patch.series.T

    def located(self, places: Array, order: int = 0) -> tuple[np.ndarray, Array]:
        """The patch of each place, and a derivative of its polynomials there."""
        patches = np.searchsorted(self.points[1:-1], places, side="right")
        widths = self.widths[patches]
        table = legendre_table((places - self.points[patches]) / widths, self.degree + 1, order)
        return patches, table / widths[:, None] ** order

    def onto(self, other: "Mesh") -> Callable[[Array], Array]:
        """From global values here to those there."""
        places = np.append(
            other.points[:-1, None] + other.widths[:, None] * self.patch.nodes[:-1],
            other.points[-1],
        )
        patches, table = self.located(places[: other.count])
        nodes, table = self.nodes[patches], table @ self.patch.series
        return lambda values: np.einsum("...nk,nk->...n", values[..., nodes], table)

    def halved(self) -> "Mesh":
        cuts = np.sort(np.append(self.cuts, (self.cuts[1:] + self.cuts[:-1]) / 2))
        return self.cut(cuts)

    def cut(self, cuts: Array) -> "Mesh":
        return Mesh(self.roots, cuts, self.is_ring, self.degree)

    def read(self, weights: Tensor, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
        """As a march's `Basis`, from series (function, field, patch, polynomial)."""
        found = []
        for field, (order,) in requests:
            patches, table = self.located(points[:, 0].numpy(force=True), order)
            found.append((weights[:, field, patches] * weights.new_tensor(table)).sum(2).T)
        return found

    def edges(self, weights: Tensor, axis: int) -> Array:
        return self.points
