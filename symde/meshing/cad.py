"""Parts from STEP and BREP files. This runs in the worker."""

import re
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from netgen import occ
from netgen.meshing import MeshingStep
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.meshing import closure, sampling
from symde.meshing.hull import Hull
from symde.meshing.simplex import Array, Indices
from symde.meshing.solids import Solid, extent, side_name

Shape = Any

MAX_FACES = 2000
# As parts of the size: points this close are one, and faces this close are sewn together.
WELD, SEAM = 1e-9, 1e-6
# Triangles per radius of curvature, tried in turn until the hull is closed and does not fold.
FINENESS = (2.0, 4.0, 8.0)
HARD = "Faces that cross, slivers and cones that end in a point can cause this."

_METRES = {
    "$": ("m", 1e3),
    ".KILO.": ("km", 1e6),
    ".DECI.": ("dm", 100.0),
    ".CENTI.": ("cm", 10.0),
    ".MILLI.": ("mm", 1.0),
    ".MICRO.": ("µm", 1e-3),
    ".NANO.": ("nm", 1e-6),
}


def read_cad(path: Path) -> Solid:
    shape, unit = _loaded(path)
    if not (faces := distinct(shape.faces)):
        raise ProblemError("is empty or damaged: it holds no solid and no face.")
    _refuse_many(len(faces))
    box = _box(shape)
    size = float(np.ptp(box, axis=1).max())
    if size > 1e50:
        raise ProblemError("holds a shape without bounds.")
    planar = not len(shape.solids) and abs(box[2]).max() <= SEAM * max(size, 1)
    bodies = faces if planar else distinct(shape.solids or sewn(faces, SEAM * size).solids)
    shape = _joined(bodies)
    return solid_of(shape, 2 if planar else 3, unit)


def solid_of(shape: Shape, dimension: int, unit: str | None) -> Solid:
    labels = [own.name for own in sides(shape, dimension)]
    named: dict[str, list[int]] = {}
    for face, label in enumerate(labels):
        # Exporters write NONE where a face has no name.
        if label and label.strip().upper() not in ("", "NONE"):
            named.setdefault(side_name(label), []).append(face)
    brep = _written(shape)
    gap = WELD * float(np.ptp(_box(shape), axis=1).max())
    hull, tolerance, spread = (_outline if dimension == 2 else _surface)(brep, gap)
    bounds = _bounds(restored(brep), hull, tolerance)
    return Solid(hull, bounds, spread, tolerance, named, unit, brep=brep)


def distinct(shapes: Any) -> list[Shape]:
    return list(dict.fromkeys(shapes))


def sides(shape: Shape, dimension: int) -> list[Shape]:
    return distinct(shape.faces if dimension == 3 else shape.edges)


def restored(brep: NDArray[np.uint8]) -> Shape:
    """A fresh copy of a `Solid`'s part, since meshing changes a shape."""
    return _opened(zlib.decompress(brep.tobytes()), ".brep")


def _written(shape: Shape) -> NDArray[np.uint8]:
    with TemporaryDirectory() as folder:
        file = Path(folder, "part.brep")
        shape.WriteBrep(str(file), withTriangles=False)
        return np.frombuffer(zlib.compress(file.read_bytes()), np.uint8)


def _opened(data: bytes, suffix: str) -> Shape:
    # Alone in a folder, under a plain name: Netgen goes by the suffix.
    with TemporaryDirectory() as folder:
        file = Path(folder, "part" + suffix)
        file.write_bytes(data)
        return occ.OCCGeometry(str(file)).shape


def _loaded(path: Path) -> tuple[Shape, str | None]:
    """The shape in the file's own coordinates, and their unit."""
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    kind = "STEP" if path.suffix.lower().startswith(".st") else "BREP"
    if (b"ISO-10303-21" if kind == "STEP" else b"CASCADE Topology") not in data[:4096]:
        raise ProblemError(f"is damaged, or is not a {kind} file: it does not begin like one.")
    # Open CASCADE would wait for the rest for ever.
    if kind == "BREP" and not re.search(rb"\*\s*\n\n[-+ie]\d+ \d", data):
        raise ProblemError("is damaged: it is cut short.")
    unit, millimetres = None, 1.0
    if kind == "STEP":
        entities = _entities(data.decode("latin-1"))
        _refuse_many(sum(own.startswith("ADVANCED_FACE") for own in entities.values()))
        unit, millimetres = _unit(entities)
    try:
        shape = _opened(data, "." + kind.lower())
        # Open CASCADE turns every length into millimetres.
        return shape if millimetres == 1 else shape.Scale((0, 0, 0), 1 / millimetres), unit
    except Exception:
        raise ProblemError(f"is empty or damaged: no {kind} shape can be read from it.") from None


def _entities(text: str) -> dict[str, str]:
    """The records of a STEP file by number. The reader would skip those that are missing."""
    if "END-ISO-10303-21" not in text:
        raise ProblemError("is damaged: it is cut short.")
    bare = re.sub(r"'[^']*'|/\*.*?(?:\*/|\Z)|\s+", _name_or_nothing, text, flags=re.DOTALL)
    entities = dict(own.split("=", 1) for own in bare.split(";") if re.match(r"#\d+=", own))
    for record in entities.values():
        if re.match(r"\w*(SHELL|BREP|FACE|BOUND|LOOP|EDGE|VERTEX)\w*\(", record):
            for missing in set(re.findall(r"#\d+", record)).difference(entities):
                raise ProblemError(f"is damaged: it refers to {missing}, which it does not hold.")
    return entities


def _name_or_nothing(match: re.Match[str]) -> str:
    return match[0] if re.fullmatch(r"'\w+'", match[0]) else ""


def _unit(entities: dict[str, str]) -> tuple[str | None, float]:
    """The first unit of length that a shape uses, and the millimetres in it."""
    for context in entities.values():
        if used := re.search(r"GLOBAL_UNIT_ASSIGNED_CONTEXT\(\(([^)]*)", context):
            for record in (entities.get(own, "") for own in used[1].split(",")):
                if "LENGTH_UNIT" in record:
                    return _length(record, entities)
    return None, 1.0


def _length(record: str, entities: dict[str, str]) -> tuple[str | None, float]:
    if metric := re.search(r"SI_UNIT\(([^,]*),", record):
        return _METRES.get(metric[1], (None, 1.0))
    derived = re.search(r"CONVERSION_BASED_UNIT\('?(\w*)'?,(#\d+)", record)
    measure = derived and re.search(r"\(([-+.\dEe]+)\),(#\d+)", entities[derived[2]])
    if not (derived and measure):
        raise ProblemError("is damaged: its unit of length cannot be read.")
    return derived[1].lower() or None, float(measure[1]) * _length(entities[measure[2]], entities)[
        1
    ]


def _refuse_many(faces: int) -> None:
    if faces > MAX_FACES:
        raise ProblemError(f"has {faces:,} faces; the limit is {MAX_FACES:,}. Leave out details.")


def _box(shape: Shape) -> Array:
    return np.array([[own.x, own.y, own.z] for own in shape.bounding_box]).T


def sewn(faces: list[Shape], gap: float) -> Shape:
    """The solid that loose faces enclose."""
    whole = occ.Sew(faces, gap)
    if not len(whole.shells) or len(whole.faces) != sum(len(own.faces) for own in whole.shells):
        raise ProblemError("is open: its faces enclose nothing, and do not lie in z = 0.")
    bodies = [occ.Solid(own) for own in whole.shells]
    for body in bodies:
        _refuse_open(body)
    return nested([own if own.mass > 0 else own.Reversed() for own in bodies])


def nested(bodies: list[Shape]) -> Shape:
    """Their union, in which a body that lies within another is a hole."""
    whole, *rest = sorted(bodies, key=lambda own: -own.mass)
    for body in rest:
        kind = "solids" if len(body.solids) else "faces"
        common = sum(own.mass for own in getattr(whole * body, kind))
        whole = whole - body if common > (1 - SEAM) * body.mass else occ.Fuse([whole, body])
    return whole


def _refuse_open(body: Shape) -> None:
    uses: dict[Shape, int] = {}
    for edge in body.edges:
        uses[edge] = uses.get(edge, 0) + 1
    size = float(np.ptp(_box(body), axis=1).max())
    for edge, count in uses.items():
        # The tip of a cone and the pole of a sphere are edges without length.
        if count == 1 and edge.mass > SEAM * size:
            raise ProblemError(f"is open: it has a gap at {closure.place(_middle(edge))}.")


def _middle(edge: Shape) -> Array:
    point = edge.Value(sum(edge.parameter_interval) / 2)
    return np.array([point.x, point.y, point.z])


def _joined(bodies: list[Shape]) -> Shape:
    """One shape, without the sides at which its bodies touch."""
    if bodies[0].type != occ.FACE:
        for body in bodies:
            _refuse_open(body)
    return bodies[0] if len(bodies) == 1 else occ.Fuse(bodies)


def _outline(brep: NDArray[np.uint8], gap: float) -> tuple[Hull, float, Array]:
    """The hull of a plane shape, its tolerance, and points on the shape's edges."""
    shape = restored(brep)
    edges, owners = sides(shape, 2), [set(own.edges) for own in distinct(shape.faces)]
    outer = [n for n, edge in enumerate(edges) if sum(edge in own for own in owners) == 1]
    count = max(16, sampling.HULL_FACETS // 4 // len(outer))
    along = np.linspace(0, 1, 2 * count + 1)
    lines = np.stack([_traced(edges[own], along) for own in outer])
    nodes = np.stack([lines[:, :-1:2], lines[:, 2::2], lines[:, 1::2]], axis=2).reshape(-1, 3, 2)
    faces = np.repeat(outer, count)
    # The ends of neighbouring edges agree only as well as the file's writer made them.
    seam = gap * SEAM / WELD
    vertices, facets = closure.welded(nodes[:, :2], seam)
    kept = closure.proper(facets)
    nodes, faces, facets = nodes[kept], faces[kept], facets[kept]
    closure.refuse_crossing(vertices, facets, np.arange(len(facets)), gap)
    turned = closure.outward(vertices, facets)[:, 0] != facets[:, 0]
    nodes[turned] = nodes[turned][:, [1, 0, 2]]
    spread = nodes[np.unique(sampling.picked(faces)), 2]
    hull, tolerance = sampling.flattened(nodes, faces, seam)
    return hull, tolerance, spread


def _traced(edge: Shape, along: Array) -> Array:
    first, last = edge.parameter_interval
    return np.array([(own.x, own.y) for own in map(edge.Value, first + (last - first) * along)])


def _surface(brep: NDArray[np.uint8], gap: float) -> tuple[Hull, float, Array]:
    """The hull of a shape in space, its tolerance, and points on the shape's faces."""
    for fineness in FINENESS:
        if (found := _triangles(restored(brep), fineness)) is None:
            continue
        points, triangles, faces = found
        hull, tolerance = sampling.flattened(points[triangles], faces, gap)
        edges = closure.kinds(closure.ridges(hull.facets)[0])
        within = closure.kinds(np.column_stack([edges, hull.faces.repeat(3)]))
        sums = np.zeros((within.max() + 1, 3))
        np.add.at(sums, within, hull.normals.repeat(3, axis=0))
        if (np.bincount(edges) % 2).any() or np.linalg.norm(sums, axis=1).min() < 0.5:
            continue
        middles, owners = triangles[:, 3:].ravel(), faces.repeat(3)
        spanned = np.bincount(middles[closure.firsts(middles * MAX_FACES * 10 + owners)])
        inner = spanned[middles] == 1
        return hull, tolerance, points[np.unique(middles[inner][sampling.picked(owners[inner])])]
    raise ProblemError(f"is damaged or too intricate: its faces cannot be meshed. {HARD}")


def _triangles(shape: Shape, fineness: float) -> tuple[Array, Indices, Indices] | None:
    """Points on the surface, quadratic triangles that face outward, and the face of each."""
    geometry = occ.OCCGeometry(shape)
    try:
        mesh = geometry.GenerateMesh(
            curvaturesafety=fineness,
            segmentsperedge=0.1,
            closeedgefac=None,
            grading=0.9,
            optsteps2d=1,
            perfstepsend=MeshingStep.MESHSURFACE,
        )
    except Exception:
        return None
    mesh.Refine()
    while 0 < 4 * len(mesh.Elements2D()) <= sampling.HULL_FACETS:
        mesh.Refine()
    mesh.SecondOrder()
    elements = mesh.Elements2D().NumPy()
    numbers = {face: number for number, face in enumerate(sides(shape, 3))}
    own = geometry.faces
    table = [(numbers[own[n.surfnr - 1]], n.domin, n.domout) for n in mesh.FaceDescriptors()]
    faces, inside, outside = np.array(table)[elements["index"] - 1].T
    if len(np.unique(faces)) < len(numbers):
        return None
    nodes = elements["nodes"].astype(np.int64) - 1
    nodes = np.where(
        inside[:, None] > 0, nodes[:, [0, 1, 2, 5, 4, 3]], nodes[:, [0, 2, 1, 4, 5, 3]]
    )
    outer = (inside > 0) != (outside > 0)
    return mesh.Coordinates().copy(), nodes[outer], faces[outer]


def _bounds(shape: Shape, hull: Hull, tolerance: float) -> Array:
    """The shape's own box is loose, so its distance is taken from a wall on each side."""
    bounds = extent(hull.vertices)
    size = float(np.ptp(bounds, axis=1).max())
    faces = sides(shape, len(bounds))
    for axis, end in np.ndindex(bounds.shape):
        sign, centre = 2 * end - 1, np.zeros(3)
        near = (sign * (hull.corners[..., axis] - bounds[axis, end]) >= -tolerance).any(axis=1)
        centre[: len(bounds)] = bounds.mean(axis=1)
        centre[axis] = bounds[axis, end] + sign * size
        frame = occ.Axes(tuple(centre), *(tuple(np.eye(3)[n]) for n in (axis, axis - 1)))
        wall = occ.WorkPlane(frame).RectangleC(2 * size, 2 * size).Face()
        apart = min(faces[own].Distance(wall) for own in np.unique(hull.faces[near]))
        bounds[axis, end] += sign * float(np.clip(size - apart, 0, tolerance))
    # That distance is iterated, and a designer's numbers are short.
    short = bounds.round(-int(np.log10(SEAM * size))) + 0.0
    return np.where(abs(short - bounds) < WELD * size, short, bounds)
