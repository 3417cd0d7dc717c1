"""Solids as Open CASCADE's shapes, and meshes that keep to their faces. This runs in the worker."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from netgen import meshing, occ
from numpy.typing import NDArray

from symde.meshing import cad, cascade, charts, simplex
from symde.meshing.cad import Shape
from symde.meshing.charts import Charts
from symde.meshing.coarse import MeshingError
from symde.meshing.regions import Region
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import Straight, diameters, distinct

# How much finer than usual curved faces are meshed, tried in turn: thin walls need more.
CAUTIONS = {2: (1.5, 3.0, 6.0), 3: (1.0, 1.6, 2.5, 4.0)}
# A chart with a smaller tail is good enough.
SMOOTH = 1e-8
# A part is meshed again, finer, where a chart's doubt is more than this part of its width.
DOUBT, ATTEMPTS = 5e-7, {2: 4, 3: 2}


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
    box: Array, region: Region, splits: Sequence[Region], size: float, finer: Array
) -> tuple[Straight, Charts] | None:
    """Positive cells, and the charts of the curved triangles. None if the region is empty."""
    best, least, axes = None, np.inf, len(box)
    for _ in range(ATTEMPTS[axes]):
        if (found := _attempt(box, region, splits, size, finer)) is None:
            return None
        facets = found[1].parts(axes)
        widths = diameters(found[0].vertices, facets.corners)
        excess = facets.doubts / widths / DOUBT
        if excess.max(initial=0) < least:
            best, least = found, excess.max(initial=0)
        if least <= 1:
            break
        # Across a knot of a spline, a chart's error falls with the cube of its width.
        wanted = (widths * excess.clip(8, 64) ** (-1 / 3))[excess > 1]
        points = facets.nodes[excess > 1][:, :: facets.nodes.shape[1] // 12]
        rows = np.column_stack([points.reshape(-1, axes), wanted.repeat(points.shape[1])])
        finer = np.vstack([finer, rows])
    return best


def _attempt(
    box: Array, region: Region, splits: Sequence[Region], size: float, finer: Array
) -> tuple[Straight, Charts] | None:
    for caution in CAUTIONS[len(box)]:
        with suppress(meshing.NgException, MeshingError):
            if (found := cascade.generate(box, region, splits, size, finer, caution)) is None:
                return None
            return _straight(found), _charts(found)
    raise MeshingError(f"The mesher could not fill the part. {cad.HARD}")


def _corners(found: Any, count: int) -> Indices:
    elements = (found.Elements1D, found.Elements2D, found.Elements3D)[count - 2]()
    return elements.NumPy()["nodes"][:, :count].astype(np.int64) - 1


def _straight(found: Any) -> Straight:
    vertices, cells = np.array(found.Coordinates()), _corners(found, found.dim + 1)
    turned = np.linalg.det(vertices[cells[:, 1:]] - vertices[cells[:, :1]]) < 0
    cells[turned, :2] = cells[turned, 1::-1]
    facets = distinct(_corners(found, found.dim), found.dim)[0]
    return Straight(vertices, cells, facets, facets[:, :0]).checked()


def _charts(found: Any) -> Charts:
    """Now and then a projection goes astray, so lower degrees are tried where a map is rough."""
    triangles, places = _corners(found, 3), simplex.nodes(2, charts.DEGREE)
    best = np.zeros((len(triangles), len(places), found.dim))
    doubts, orders = (
        np.full(len(best), np.inf),
        simplex.lattice(2, charts.DEGREE)[:, 1:].sum(axis=1),
    )
    for degree in range(charts.DEGREE, charts.DEGREE // 2, -3):
        nodes, top = np.zeros_like(best), orders > degree - 2
        found.Curve(degree)
        found.CalcElementMapping(places[:, :2].copy(), nodes)
        tails = simplex.analysis(2, charts.DEGREE)[top] @ (nodes - nodes[:, :1])
        own = abs(simplex.orthogonal(charts.DEGREE, places)[:, top] @ tails).max(axis=(1, 2))
        better = own < doubts / 2
        best[better], doubts[better] = nodes[better], own[better]
        if doubts.max() < SMOOTH:
            break
    curved = abs(best - places @ best[:, :3]).max(axis=(1, 2)) > charts.STRAIGHT
    return Charts(triangles[curved], best[curved], doubts[curved])
