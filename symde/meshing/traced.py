"""Straight meshes of solids that have a side which Open CASCADE cannot build."""

from collections.abc import Sequence
from contextlib import suppress

from symde.meshing import worker
from symde.meshing.coarse import MeshingError
from symde.meshing.cutting import Skin
from symde.meshing.levels import Level
from symde.meshing.simplex import Array
from symde.meshing.skinning import Wishes, simplify
from symde.meshing.straight import Straight

# The angles by which a side may turn along an edge. Large ones give few patches, but the
# triangles of two sides that are close may then cross, and cannot be filled.
TURNS = (0.8, 0.45, 0.25)


def mesh_skin(skin: Skin, levels: Sequence[Level], size: float, finer: Array) -> Straight:
    for turn in TURNS:
        own = simplify(skin, Wishes(levels, turn, size, finer))
        with suppress(MeshingError):
            arguments = (own.vertices, own.triangles, own.group, own.parts, size)
            vertices, cells = worker.call("symde.meshing.cascade:fill", *arguments)
            return Straight(vertices, cells, own.triangles, own.which[own.group]).checked()
    raise MeshingError("The region could not be filled: two of its sides may touch.")
