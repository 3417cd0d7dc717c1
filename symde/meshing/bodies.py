"""Solids as Open CASCADE's shapes, and meshes that keep to their faces. This runs in the worker."""

from collections.abc import Sequence

import numpy as np
from netgen import occ
from numpy.typing import NDArray

from symde.meshing import cad, cascade, simplex
from symde.meshing.cad import Shape
from symde.meshing.regions import Region
from symde.meshing.simplex import Array, Indices


def part(brep: NDArray[np.uint8], shift: Array, matrix: Array) -> Shape:
    """A CAD part whose points go to `shift + point @ matrix`."""
    whole, move = np.eye(3) * matrix[0, 0], (*shift.tolist(), 0.0)[:3]
    if whole[0, 0] > 0 and (matrix == whole[: len(shift), : len(shift)]).all():
        return cad.restored(brep).Scale((0, 0, 0), whole[0, 0]).Move(move)
    whole[2, 2] = 1
    whole[: len(shift), : len(shift)] = matrix
    return occ.gp_GTrsf(whole.T.ravel().tolist(), move)(cad.restored(brep))


def polygons(lines: Sequence[Array]) -> Shape:
    """What closed lines bound. One that runs clockwise is a hole."""
    pieces = [np.stack([own, np.roll(own, -1, axis=0)], axis=1) for own in lines]
    upright = [own if np.linalg.det(own).sum() > 0 else own[::-1, ::-1] for own in pieces]
    return cad.nested([cascade.outlines([[list(own)]]).faces[0] for own in upright])


def polyhedron(faces: Sequence[tuple[Array, Array, list[Array]]], gap: float) -> Shape:
    """From a point, the normal and the outlines of each face, which is flat to within `gap`."""
    built = []
    for centre, normal, lines in faces:
        across = np.cross(normal, np.eye(3)[abs(normal).argmin()])
        frame = occ.Axes(*(tuple(own.tolist()) for own in (centre, normal, across)))
        wires = [
            occ.MakePolygon([occ.Vertex(occ.Pnt(*p)) for p in [*own, own[0]]]) for own in lines
        ]
        built.append(occ.Face(occ.WorkPlane(frame).RectangleC(1, 1).Face(), wires))
        built[-1].SetTolerance(gap)
    return cad.sewn(built, gap)


def mesh(
    box: Array, region: Region, splits: Sequence[Region], size: float, finer: Array, degree: int
) -> tuple[Array, Indices, Indices, Indices, Array] | None:
    """Vertices, cells, facets, and the curved triangles with their nodes of that degree."""
    if (found := cascade.generate(box, region, splits, size, finer)) is None:
        return None
    dimension = len(box)
    kinds = [found.Elements1D, found.Elements2D, found.Elements3D]
    facets, cells, triangles = (
        kinds[count - 2]().NumPy()["nodes"][:, :count].astype(np.int64) - 1
        for count in (dimension, dimension + 1, 3)
    )
    found.Curve(degree)
    vertices, places = np.array(found.Coordinates()), simplex.nodes(2, degree)
    nodes = np.zeros((len(triangles), len(places), dimension))
    found.CalcElementMapping(places[:, :2].copy(), nodes)
    curved = abs(nodes - places @ vertices[triangles]).max(axis=(1, 2)) > 1e-13
    return vertices, cells, facets, triangles[curved], nodes[curved]
