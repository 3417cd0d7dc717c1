"""What a mesher hands over."""

from dataclasses import dataclass

from symde.errors import ProblemError
from symde.meshing import simplex
from symde.meshing.simplex import Array, Indices, values

# The degree of a curved patch's map, by dimension.
GEOMETRY_DEGREE = {2: 10, 3: 7}

# An axis whose two ends are one, and those ends.
Seam = tuple[int, float, float]


class MeshingError(ProblemError):
    """The mesher failed, took too long, or gave patches that fold over."""


class NoMesherError(MeshingError):
    """The mesher cannot run here, whatever the shape."""


@dataclass(frozen=True, eq=False)
class Coarse:
    """Triangles or tetrahedra that fill a domain, meet facet to facet, and follow its surfaces.

    `cells` lists each patch's `vertices`, positively oriented. The patches in `curved` are the
    polynomial maps that take `simplex.nodes` to their `nodes`, of shape (patch, node, axis); the
    others are straight. `on` holds, for each surface that was asked for, the facets that lie on
    it, each by its vertices and each once. `error` is the largest distance of those facets from
    their surfaces, as a part of their own diameter.
    """

    vertices: Array
    cells: Indices
    curved: Indices
    nodes: Array
    on: tuple[Indices, ...]
    error: float
    # The facets on the two ends of each match.
    seams: tuple[Seam, ...] = ()

    @property
    def all_nodes(self) -> Array:
        """As `nodes`, with those of the straight patches too."""
        dimension = self.vertices.shape[1]
        points = simplex.nodes(dimension, GEOMETRY_DEGREE[dimension]) @ self.vertices[self.cells]
        points[self.curved] = self.nodes
        return points

    def images(self, places: Array) -> Array:
        """The same barycentric places in each patch. Shape: (patch, place, axis)."""
        points = places @ self.vertices[self.cells]
        points[self.curved] = values(GEOMETRY_DEGREE[places.shape[1] - 1], places) @ self.nodes
        return points
