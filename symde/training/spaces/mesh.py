"""A grid of patches: the edges along each axis, and how many features each axis has."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from symde.networks.features import Array


@dataclass(frozen=True, eq=False)
class Mesh:
    edges: tuple[Array, ...]
    widths: tuple[int, ...]
    foci: tuple[float | None, ...]

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.edges)

    @cached_property
    def radii(self) -> tuple[Array, ...]:
        return tuple((edges[1:] - edges[:-1]) / 2 for edges in self.edges)

    @cached_property
    def centres(self) -> tuple[Array, ...]:
        return tuple((edges[1:] + edges[:-1]) / 2 for edges in self.edges)

    @cached_property
    def extents(self) -> tuple[Array, ...]:
        """How much each interval counts: its radius, or logarithmically on an infinite range."""
        triples = zip(self.radii, self.centres, self.foci, strict=True)
        return tuple(r if focus is None else r / (1 + np.abs(c - focus)) for r, c, focus in triples)

    @property
    def is_infinite(self) -> bool:
        return any(focus is not None for focus in self.foci)

    def span(self, axis: int) -> float:
        """The length against which an interval is called small."""
        return float(2 * self.extents[axis].sum())

    @cached_property
    def shares(self) -> Array:
        """Each patch's share of the mesh's volume. Shape: `counts`."""
        return reduce(np.multiply.outer, [own / own.sum() for own in self.extents])

    @property
    def volume(self) -> float:
        return float(np.prod([self.span(axis) for axis in range(len(self.edges))]))

    def without_growth(self, heights: Array) -> Array:
        """For sizes (patch, field), the factor of the power of the distance that each follows."""
        lines = [radii / extents for radii, extents in zip(self.radii, self.extents, strict=True)]
        distances = reduce(np.maximum.outer, lines).ravel()
        nearer = distances <= np.sqrt(distances.max() * distances.min())
        rise = np.log(heights.max(axis=0) / heights[nearer].max(axis=0))
        run = np.log(distances.max() / distances[nearer].max())
        return (heights * distances[:, None] ** (-rise / max(run, 1.0))).max(axis=0)

    def with_edges(self, axis: int, edges: Array) -> "Mesh":
        return replace(self, edges=(*self.edges[:axis], edges, *self.edges[axis + 1 :]))

    def with_width(self, axis: int, width: int) -> "Mesh":
        return replace(self, widths=(*self.widths[:axis], width, *self.widths[axis + 1 :]))

    def points(self, axis: int, positions: Array) -> Array:
        """Coordinates of positions in [-1, 1], in each interval. Shape: (interval, position)."""
        return self.centres[axis][:, None] + self.radii[axis][:, None] * positions

    def locate(self, axis: int, coordinates: Array) -> tuple[np.ndarray, Array]:
        """The interval of each coordinate, and its position there; edges give exactly -1 or 1."""
        edges = self.edges[axis]
        interval = np.searchsorted(edges[1:-1], coordinates, side="right")
        low, high = edges[interval], edges[interval + 1]
        return interval, ((coordinates - low) - (high - coordinates)) / (high - low)

    def congruent(self, other: "Mesh") -> bool:
        """Whether the two have the same patches, but for a shift."""
        return (self.counts, self.widths) == (other.counts, other.widths) and all(
            (np.abs(mine - theirs) <= 1e-9 * mine).all()
            for mine, theirs in zip(self.radii, other.radii, strict=True)
        )
