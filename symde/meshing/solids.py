"""Shapes that come from a polygon or a file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import comb
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symde.errors import FileError, ProblemError
from symde.meshing import closure, worker
from symde.meshing.coarse import MeshingError, NoMesherError
from symde.meshing.hull import Hull, Nearest
from symde.meshing.sampling import scattered
from symde.meshing.simplex import Array, Indices

ROUNDING = 1e-12
MAX_CORNERS = 10_000
MAX_MEGABYTES = 50
READING_SECONDS = 60.0
CAD_SUFFIXES = (".step", ".stp", ".brep", ".brp")

_HULL = ("vertices", "facets", "faces", "leanings")
_ARRAYS = ("bounds", "spread", "corners", "brep", "nodes", "cells")


@dataclass(frozen=True, eq=False)
class Solid:
    """A bounded shape in the plane or in space.

    Its `hull` lies within `tolerance` of its sides, and `spread` holds points that lie on them.
    `named` lists the hull's faces that have each name. `unit` is the file's unit of length.

    A CAD part is the bytes of `brep`, whose faces (or edges, in the plane) the hull numbers. A
    mesh is its `cells`, each listing its `nodes` of degree one or two. Any other is its hull.
    """

    hull: Hull
    bounds: Array
    spread: Array
    tolerance: float
    named: Mapping[str, list[int]] = field(default_factory=dict)
    unit: str | None = None
    corners: Array | None = None
    brep: NDArray[np.uint8] | None = None
    nodes: Array | None = None
    cells: Indices | None = None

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
        return self.hull.normal(self._nearest(points))

    def on_side(self, name: str, points: ArrayLike) -> NDArray[np.bool_]:
        """Whether the nearest side has that name."""
        return np.isin(self.hull.faces[self._nearest(points).facet], self.named[name])

    def samples(self) -> Array:
        """Points on all of its sides, away from their edges."""
        return self.spread

    def _nearest(self, points: ArrayLike) -> Nearest:
        return self.hull.nearest(np.asarray(points, float).reshape(-1, self.dimension))

    def packed(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """All of it, as what JSON can hold and as arrays."""
        facts = {"tolerance": self.tolerance, "named": dict(self.named), "unit": self.unit}
        arrays = {name: getattr(self.hull, name) for name in _HULL}
        arrays |= {name: getattr(self, name) for name in _ARRAYS}
        return facts, {name: own.copy() for name, own in arrays.items() if own is not None}

    @classmethod
    def unpacked(cls, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `packed`. Damaged data raise `KeyError`, `TypeError` or `ValueError`."""
        hull = Hull(**{name: arrays[name] for name in _HULL if name in arrays})
        (count, axes), facets = hull.vertices.shape, hull.facets
        if not (
            axes in (2, 3)
            and facets.dtype.kind == "i"
            and facets.shape == (*hull.faces.shape, axes)
            and 0 <= facets.min() <= facets.max() < count
            and np.isfinite(hull.vertices).all()
            and arrays["bounds"].shape == (axes, 2)
            and ("cells" not in arrays or _are_cells(arrays["cells"], arrays["nodes"], axes))
        ):
            raise ValueError("The arrays of a solid do not fit together.")
        rest: dict[str, Any] = {name: arrays[name] for name in _ARRAYS if name in arrays}
        return cls(hull, **facts, **rest)


def _are_cells(cells: Indices, nodes: Array, axes: int) -> bool:
    return bool(
        cells.dtype.kind == "i"
        and cells.shape[1:] in [(axes + 1,), (comb(axes + 2, 2),)]
        and nodes.shape[1:] == (axes,)
        and 0 <= cells.min() <= cells.max() < len(nodes)
        and np.isfinite(nodes).all()
    )


def extent(points: Array) -> Array:
    return np.stack([points.min(axis=0), points.max(axis=0)], axis=1)


def side_name(text: str) -> str:
    """A file's name for a side, as it can be typed after a dot."""
    return re.sub(r"\W+", "_", text.strip())


def polygon(corners: ArrayLike) -> Solid:
    """The inside of a closed line through the corners. Its `corners` run anticlockwise."""
    try:
        own = np.asarray(corners)
        if np.iscomplexobj(own) or own.ndim != 2 or own.shape[1] != 2:
            raise ValueError
        own = own.astype(float)
    except (TypeError, ValueError):
        raise ProblemError("Each corner of a polygon is two real numbers, as in [0, 1].") from None
    if not np.isfinite(own).all():
        raise ProblemError("A corner of the polygon is not finite.")
    if len(own) > MAX_CORNERS + 1:
        raise ProblemError(f"The polygon has {len(own):,} corners; the limit is {MAX_CORNERS:,}.")
    gap = ROUNDING * float(abs(own).max(initial=0))
    own = own[np.linalg.norm(own - np.roll(own, -1, axis=0), axis=1) > gap]
    if len(own) < 3:
        raise ProblemError("A polygon needs at least three different corners.")
    if np.linalg.svd(own - own[0], compute_uv=False)[1] <= gap:
        raise ProblemError("The polygon is empty: its corners lie on one line.")
    if np.linalg.det(np.stack([own, np.roll(own, -1, axis=0)], axis=1) - own[0]).sum() < 0:
        own = own[::-1].copy()
    count = np.arange(len(own))
    hull = Hull(own, np.stack([count, np.roll(count, -1)], axis=1), count)
    try:
        closure.refuse_crossing(hull.vertices, hull.facets, count, gap)
    except ProblemError as error:
        raise ProblemError(f"The polygon {error} List its corners in order.") from None
    return Solid(hull, extent(own), scattered(hull.corners, count), gap, corners=own)


def read_solid(path: str | PathLike[str]) -> Solid:
    """The shape in a STEP, BREP, STL or mesh file."""
    file = Path(path).expanduser()
    reader = "cad:read_cad" if file.suffix.lower() in CAD_SUFFIXES else "meshfiles:read_mesh"
    try:
        if not file.is_file():
            raise ProblemError("is not a file." if file.exists() else "does not exist.")
        with file.open("rb") as opened:
            if not opened.read(1):
                raise ProblemError("is empty.")
        if (size := file.stat().st_size / 1e6) > MAX_MEGABYTES:
            raise ProblemError(f"has {size:,.0f} MB; the limit for a shape is {MAX_MEGABYTES} MB.")
        # The readers' messages are predicates, and the file is their subject.
        return worker.call(f"symde.meshing.{reader}", file.absolute(), seconds=READING_SECONDS)
    except NoMesherError as error:
        raise ProblemError(f"The file {path} cannot be read here. {error}") from None
    except MeshingError as error:
        raise FileError(f"The file {path} is damaged or too intricate. {error}") from None
    except ProblemError as error:
        raise FileError(f"The file {path} {error}") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise FileError(f"The file {path} cannot be opened: {cause}.") from None
