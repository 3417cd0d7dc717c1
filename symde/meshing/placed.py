"""A solid as a leaf of a region, and its sides as surfaces."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from symde.meshing import simplex
from symde.meshing.coarse import GEOMETRY_DEGREE, MeshingError
from symde.meshing.figures import Figure
from symde.meshing.flats import MAX_FLAT_FACES, flat_faces, loops, panels, planes
from symde.meshing.hull import Hull, areas, unit
from symde.meshing.levels import plane
from symde.meshing.regions import Recipe
from symde.meshing.simplex import Array
from symde.meshing.solids import Solid, extent

# The least tolerance of a face in Open CASCADE, and of a facet on a side, in a box of size 1.
SEWING, NEAR = 1e-7, 1e-9
# A facet that crosses a side, however small it is, has a smaller cosine with it than this.
ALIGNED = 0.7


@dataclass(frozen=True, eq=False)
class Placed:
    """A solid, whose own coordinates are `shift + point @ matrix`. It is negative inside."""

    solid: Solid
    shift: Array
    matrix: Array

    def __call__(self, points: Array) -> Array:
        distance = self.solid.distance(self.shift + points @ self.matrix) / self.scale
        return distance.reshape(points.shape[:-1])

    @property
    def scale(self) -> float:
        return float(np.linalg.norm(self.matrix, 2))

    @property
    def tolerance(self) -> float:
        return self.solid.tolerance / self.scale

    @property
    def bounds(self) -> Array:
        corners = np.stack(np.meshgrid(*self.solid.bounds), axis=-1)
        return extent(self.moved(corners.reshape(-1, len(self.shift))))

    def moved(self, points: Array) -> Array:
        """From the solid's own coordinates."""
        return (points - self.shift) @ np.linalg.inv(self.matrix)

    def figure(self) -> Figure:
        """As Open CASCADE builds it: a CAD part, or else what its flat faces bound."""
        solid, own = self.solid, self.solid.hull
        if solid.brep is not None:
            arguments = solid.brep, self.moved(0 * self.shift), np.linalg.inv(self.matrix)
            return Figure(Recipe("symde.meshing.bodies:part", arguments), ())
        if own.leanings is not None:
            raise MeshingError(
                "A mesh with curved cells is used as it is, so every side must run between its "
                "cells. To cut the shape anywhere else, give it as a STEP file."
            )
        mirrored = np.linalg.det(self.matrix) < 0
        hull = Hull(self.moved(own.vertices), own.facets[:, :: -1 if mirrored else 1], own.faces)
        gap = max(self.tolerance, NEAR)
        labels = flat_faces(hull, gap)
        if labels.max() >= MAX_FLAT_FACES:
            raise MeshingError(
                f"The shape has over {MAX_FLAT_FACES:,} flat faces, too many to cut or to mesh "
                "anew. A STEP file is better: it holds the true curved faces."
            )
        if solid.dimension == 2:
            corners = np.zeros((len(hull.vertices), 2), int)
            corners[hull.facets, [0, 1]] = labels[:, None]
            turning = corners[:, 0] != corners[:, 1]
            rings = [hull.vertices[line][turning[line]] for line in loops(*hull.facets.T)]
            recipe = Recipe("symde.meshing.bodies:polygons", (rings,))
        else:
            faces = panels(hull, labels, gap)
            recipe = Recipe("symde.meshing.bodies:polyhedron", (faces, max(2 * gap, SEWING)))
        return Figure(recipe, tuple(map(plane, *planes(hull, labels))))


@dataclass(frozen=True, eq=False)
class Skin:
    """The sides of a solid that have a name, or all of them."""

    placed: Placed
    name: str | None = None

    def holds(self, nodes: Array, misses: Array) -> NDArray[np.bool_]:
        """Whether each facet lies on it, but for its own miss. Shape: (facet, node, axis)."""
        placed, solid, axes = self.placed, self.placed.solid, nodes.shape[-1]
        places = np.vstack([np.full(axes, 1 / axes), (1 + 3 * np.eye(axes)) / (axes + 3)])
        points = simplex.values(GEOMETRY_DEGREE[axes], places) @ nodes
        found = abs(placed(points)).max(axis=1) <= placed.tolerance + 2 * misses + NEAR
        own = placed.shift + points @ placed.matrix
        found &= abs((solid.gradient(own[:, 0]) * unit(areas(own[:, 1:]))).sum(axis=1)) > ALIGNED
        return found & solid.on_side(self.name, own[:, 0]) if self.name else found
