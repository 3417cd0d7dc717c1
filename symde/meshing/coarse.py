"""What a mesher hands over."""

from dataclasses import dataclass

from symde.errors import ProblemError
from symde.meshing.simplex import Array, Indices, values

# The degree of a curved patch's map, by dimension.
GEOMETRY_DEGREE = {2: 10, 3: 7}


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
    # The axes whose two ends are one, with those ends. Their vertices match.
    seams: tuple[tuple[int, float, float], ...] = ()

    def images(self, places: Array) -> Array:
        """The same barycentric places in each patch. Shape: (patch, place, axis)."""
        points = places @ self.vertices[self.cells]
        points[self.curved] = values(GEOMETRY_DEGREE[places.shape[1] - 1], places) @ self.nodes
        return points
