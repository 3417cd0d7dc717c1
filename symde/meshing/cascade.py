"""Open CASCADE's shapes and Netgen's meshes. Only the worker imports this."""

from collections.abc import Sequence
from functools import reduce
from operator import mul
from pkgutil import resolve_name
from typing import Any

import numpy as np
from netgen import meshing, occ
from numpy.typing import NDArray

from symde.meshing.coarse import Seam
from symde.meshing.regions import Region, Side

Array = NDArray[Any]
Shape = Any

# Twice the length of a side that stands for an unbounded one. The box's longest side is 1.
REACH = 4.0
# Netgen's patches for each radius of curvature. Fewer miss the geometry; more cost unknowns.
CURVATURE = {2: 1.3, 3: 1.6}
# How fast sizes may change. Faster gives fewer patches, of a worse shape.
GRADING = {2: 0.5, 3: 0.35}
# Patches for each edge. Below 1, a short edge does not make its surroundings as fine as itself.
SEGMENTS = 0.3
# A face lies on an end of the box if its centre is this near.
ON_END = 1e-7


def outlines(faces: Sequence[Sequence[Sequence[Array]]]) -> Shape:
    """Each face is an anticlockwise chain of splines, and then clockwise ones around its holes."""
    found = []
    for face in faces:
        outer, *holes = (occ.Wire([_spline(piece) for piece in chain]) for chain in face)
        found.append(occ.Face(occ.Face(outer), [outer, *holes]) if holes else occ.Face(outer))
    return occ.Compound(found)


def _spline(piece: Array) -> Shape:
    points = [occ.Pnt(x, y, 0) for x, y in piece.tolist()]
    if len(points) == 2:
        return occ.Segment(*points)
    closed = bool((piece[0] == piece[-1]).all())
    return occ.SplineInterpolation(points[:-1] if closed else points, periodic=closed)


def ellipse(centre: Array, axes: Array, radii: Array) -> Shape:
    """`axes` has a direction in each row, and the first radius is the longest."""
    plane = occ.WorkPlane(occ.Axes(_space(centre), occ.Z, _space(axes[0])))
    return _oval(plane, radii).Face()


def ellipsoid(centre: Array, axes: Array, radii: Array) -> Shape:
    if radii[0] == radii[2]:
        return occ.Sphere(_space(centre), radii[0])
    return occ.Ellipsoid(occ.Axes(_space(centre), _space(axes[0]), _space(axes[1])), *radii)


def cylinder(centre: Array, axes: Array, radii: Array) -> Shape:
    """Along the last of the axes."""
    middle = centre - (centre @ axes[2]) * axes[2]
    frame = occ.Axes(_space(middle - REACH / 2 * axes[2]), _space(axes[2]), _space(axes[0]))
    return _oval(occ.WorkPlane(frame), radii).Face().Extrude(REACH)


def cone(apex: Array, axis: Array, slope: float) -> Shape:
    height = float(np.linalg.norm(apex)) + REACH / 2
    frame = occ.gp_Ax2(occ.Pnt(*apex), occ.Dir(*axis))
    return occ.Cone(frame, 0, slope * height, height, 2 * np.pi)


def half_space(point: Array, normal: Array) -> Shape:
    """What lies behind a plane, whose `point` is the one nearest to the origin."""
    if len(point) == 2:
        along = np.array([-normal[1], normal[0]])
        corners = point + REACH / 2 * np.array([-along, along, along - normal, -along - normal])
        return outlines([[list(np.stack([corners, np.roll(corners, -1, axis=0)], axis=1))]])
    across = np.cross(normal, np.eye(3)[abs(normal).argmin()])
    plane = occ.WorkPlane(occ.Axes(_space(point), _space(-normal), _space(across)))
    return plane.RectangleC(REACH, REACH).Face().Extrude(REACH / 2)


def _oval(plane: Any, radii: Array) -> Any:
    return plane.Circle(radii[0]) if radii[0] == radii[1] else plane.Ellipse(*radii)


def _space(point: Array) -> tuple[float, ...]:
    return (*point.tolist(), 0.0)[:3]


def _build(region: Region) -> tuple[Shape, bool]:
    """A shape, and whether the region is its inside rather than its outside."""
    if isinstance(region, Side):
        return resolve_name(region.leaf.function)(*region.leaf.arguments), region.inside
    if not region.every:
        shape, inside = _build(~region)
        return shape, not inside
    return _intersect([_build(part) for part in region.parts])


def _intersect(parts: list[tuple[Shape, bool]]) -> tuple[Shape, bool]:
    kept, holes = ([shape for shape, inside in parts if inside == own] for own in (True, False))
    if not kept:
        return _union(holes), False
    shape = reduce(mul, kept)
    return (shape - _union(holes) if holes else shape), True


def _union(shapes: list[Shape]) -> Shape:
    shapes = [shape for shape in shapes if len(shape.faces)]
    if len(shapes) < 2:
        return shapes[0] if shapes else occ.Compound([])
    ends = np.array([[(p.x, p.y, p.z) for p in shape.bounding_box] for shape in shapes])
    low, high = ends[:, 0], ends[:, 1]
    meets = np.array([((a <= high) & (low <= b)).all(axis=1).sum() > 1 for a, b in ends])
    apart = [shape for shape, own in zip(shapes, meets, strict=True) if not own]
    joined = [shape for shape, own in zip(shapes, meets, strict=True) if own]
    return occ.Compound([*apart, occ.Fuse(joined).UnifySameDomain()] if joined else apart)


def _domain(box: Array, region: Region, splits: Sequence[Region]) -> list[Shape]:
    """The faces or solids into which the splits cut the region."""
    cells, sides = ("faces", "edges") if len(box) == 2 else ("solids", "faces")
    if len(box) == 2:
        frame = occ.WorkPlane().MoveTo(*box[:, 0]).Rectangle(*np.diff(box)[:, 0]).Face()
    else:
        frame = occ.Box(_space(box[:, 0]), _space(box[:, 1]))
    parts = region.parts if not isinstance(region, Side) and region.every else [region]
    boxed = any(isinstance(part, Side) and part.inside and part.leaf.boxed for part in parts)
    shape, _ = _intersect([*([] if boxed else [(frame, True)]), *map(_build, parts)])
    knives = [side for split in splits for side in getattr(_build(split)[0], sides)]
    if knives and len(getattr(shape, cells)):
        shape = occ.Glue([shape, *knives])
    return list(getattr(shape, cells))


def _periodic(cells: list[Shape], seams: Sequence[Seam]) -> list[Shape]:
    """With each end cut as its opposite is, and marked to be meshed as a copy of it."""

    def faces(shape: Shape, axis: int, end: float) -> list[Shape]:
        return [own for own in dict.fromkeys(shape.faces) if abs(own.center[axis] - end) < ON_END]

    shape = occ.Compound(cells)
    steps = [(high - low) * np.eye(3)[axis] for axis, low, high in seams]
    for (axis, low, high), step in zip(seams, steps, strict=True):
        copies = [own.Move(_space(step)) for own in faces(shape, axis, low)]
        copies += [own.Move(_space(-step)) for own in faces(shape, axis, high)]
        shape = occ.Compound(list(occ.Glue([shape, *copies]).solids))
    for (axis, *ends), step in zip(seams, steps, strict=True):
        here, there = (occ.ListOfShapes(faces(shape, axis, end)) for end in ends)
        move = occ.gp_Trsf.Translation(occ.Vec(*step))
        here.Identify(there, f"seam {axis}", meshing.IdentificationType.PERIODIC, move)
    return list(shape.solids)


def generate(
    box: Array,
    region: Region,
    splits: Sequence[Region],
    size: float,
    finer: Array,
    caution: float = 1,
    seams: Sequence[Seam] = (),
) -> Any:
    """Netgen's own mesh, or None if the region is empty. `caution` refines curved sides."""
    dimension = len(box)
    if not (cells := _domain(box, region, splits)):
        return None
    cells = _periodic(cells, seams) if seams else cells
    settings = meshing.MeshingParameters(
        maxh=size,
        curvaturesafety=caution * CURVATURE[dimension],
        grading=GRADING[dimension],
        segmentsperedge=SEGMENTS,
        parallel_meshing=False,
    )
    for cell in cells if caution > 1 else ():
        # The chords of a thin, curved layer must not cross its other side.
        sides = cell.edges if dimension == 2 else cell.faces
        extent = sum(side.mass for side in sides)
        radius = (extent / (4 * np.pi * (dimension - 1))) ** (1 / (dimension - 1))
        for side in sides:
            side.maxh = min(side.maxh, 4 * np.sqrt(radius * 2 * cell.mass / extent) / caution)
    for *point, own in finer.tolist():
        settings.RestrictH(*(*point, 0.0)[:3], own)
    geometry = occ.OCCGeometry(occ.Compound(cells), dim=dimension)
    found = geometry.GenerateMesh(settings, closeedgefac=None, minedgelen=None)
    filled = (found.Elements2D if dimension == 2 else found.Elements3D)().NumPy()["index"]
    if len(np.unique(filled)) < len(cells):
        raise RuntimeError("it could not fill a thin part of the region.")
    return found


def mesh(
    box: Array,
    region: Region,
    splits: Sequence[Region],
    size: float,
    finer: Array,
    caution: float,
    seams: Sequence[Seam],
) -> tuple[Array, Array, Array, Array]:
    """Vertices, cells, facets with the middles of their edges, and each facet's side.

    Each row of `finer` is a point and the size that is wanted there.
    """
    dimension = len(box)
    if (found := generate(box, region, splits, size, finer, caution, seams)) is None:
        return np.zeros((0, dimension)), np.zeros(0), np.zeros(0), np.zeros(0)
    found.SecondOrder()
    kinds = [found.Elements1D, found.Elements2D, found.Elements3D]
    facets, inner = (kind().NumPy() for kind in kinds[dimension - 2 : dimension])
    return (
        np.array(found.Coordinates()),
        inner["nodes"][:, : dimension + 1].astype(np.int64) - 1,
        facets["nodes"][:, : 3 * (dimension - 1)].astype(np.int64) - 1,
        facets["index"].astype(np.int64),
    )


def fill(
    vertices: Array, triangles: Array, group: Array, parts: Array, size: float
) -> tuple[Array, Array]:
    """Vertices, the given ones first, and cells in the parts that the triangles enclose."""
    found = meshing.Mesh(dim=3)
    found.AddPoints(vertices)
    for number, (behind, before) in enumerate(parts.tolist(), 1):
        found.Add(meshing.FaceDescriptor(surfnr=number, domin=behind, domout=before, bc=number))
        found.AddElements(2, number, triangles[group == number - 1].astype(np.int32))
    found.GenerateVolumeMesh(maxh=size, grading=GRADING[3], parallel_meshing=False)
    cells = found.Elements3D().NumPy()["nodes"][:, :4]
    return np.array(found.Coordinates()), cells.astype(np.int64) - 1
