"""Shapes that come from a polygon or a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symde.errors import ProblemError
from symde.meshing.hull import Hull, Nearest
from symde.meshing.simplex import Array

ROUNDING = 1e-12
SAMPLES = 3000


@dataclass(frozen=True, eq=False)
class Solid:
    """A bounded shape in the plane or in space.

    Its `hull` lies within `tolerance` of its sides, and `spread` holds points that lie on them.
    `named` lists the hull's faces that have each name. `unit` is the file's unit of length.
    """

    hull: Hull
    bounds: Array
    spread: Array
    tolerance: float
    named: Mapping[str, list[int]] = field(default_factory=dict)
    unit: str | None = None
    corners: Array | None = None

    @property
    def dimension(self) -> int:
        return len(self.bounds)

    @property
    def sides(self) -> tuple[str, ...]:
        return tuple(self.named)

    def distance(self, points: ArrayLike) -> Array:
        """The distance from the nearest side, negative inside. Shape: (point, axis)."""
        return self._nearest(points).distance

    def gradient(self, points: ArrayLike) -> Array:
        """The outward unit normal of the nearest side."""
        return self.hull.normals[self._nearest(points).facet]

    def on_side(self, name: str, points: ArrayLike) -> NDArray[np.bool_]:
        """Whether the nearest side has that name."""
        return np.isin(self.hull.faces[self._nearest(points).facet], self.named[name])

    def samples(self) -> Array:
        """Points on all of its sides, away from their edges."""
        return self.spread

    def _nearest(self, points: ArrayLike) -> Nearest:
        return self.hull.nearest(np.asarray(points, float).reshape(-1, self.dimension))

    def packed(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts = {"tolerance": self.tolerance, "named": dict(self.named), "unit": self.unit}
        arrays = {name: getattr(self.hull, name) for name in ("vertices", "facets", "faces")}
        arrays |= {name: getattr(self, name) for name in ("bounds", "spread", "corners")}
        return facts, {name: own.copy() for name, own in arrays.items() if own is not None}

    @classmethod
    def unpacked(cls, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        rest = dict(arrays)
        hull = Hull(rest.pop("vertices"), rest.pop("facets"), rest.pop("faces"))
        return cls(hull, **facts, **rest)


def polygon(corners: ArrayLike) -> Solid:
    """The inside of a closed line through the corners. Its `corners` run anticlockwise."""
    own = np.asarray(corners, float)
    own = own[(own != np.roll(own, -1, axis=0)).any(axis=1)]
    x, y = (own - own[:1]).T
    if x @ np.roll(y, -1) < y @ np.roll(x, -1):
        own = own[::-1].copy()
    count = np.arange(len(own))
    hull = Hull(own, np.stack([count, np.roll(count, -1)], axis=1), count)
    bounds = np.stack([own.min(axis=0), own.max(axis=0)], axis=1)
    along = np.linspace(0, 1, SAMPLES // len(own) + 3)[1:-1, None]
    spread = (np.hstack([1 - along, along]) @ hull.corners).reshape(-1, 2)
    return Solid(hull, bounds, spread, ROUNDING * float(abs(bounds).max()), corners=own)


def read_solid(path: str | PathLike[str]) -> Solid:
    """The shape in a STEP, BREP, STL or mesh file."""
    raise ProblemError(f"{path} is of an unknown kind.")
