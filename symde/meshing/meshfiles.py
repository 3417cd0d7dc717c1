"""The points, cells and named groups in STL and mesh files. This runs in the worker."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from symde.errors import ProblemError
from symde.meshing.cells import KINDS
from symde.meshing.polyhedra import Block, enclosed, filled
from symde.meshing.solids import Solid, side_name
from symde.meshing.volfiles import older_form

_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_KNOWN = "STEP, BREP, STL and mesh files such as .msh, .vtu, .vtk, .inp, .obj and .ply"


def read_mesh(path: Path) -> Solid:
    blocks = _stl(path.read_bytes()) if path.suffix.lower() == ".stl" else _meshio(path)
    blocks = [own for own in blocks if len(own.nodes)]
    dimension = max((own.kind.dimension for own in blocks), default=0)
    if dimension < 2:
        raise ProblemError("is empty: it holds no triangles and no other cells with an inside.")
    if not all(np.isfinite(own.nodes).all() for own in blocks):
        raise ProblemError("is damaged: a coordinate is not a finite number.")
    points = np.vstack([own.nodes.reshape(-1, own.nodes.shape[-1]) for own in blocks])
    if dimension == 2 and np.ptp(points[:, 2:], axis=0).sum() > 1e-9 * np.ptp(points, axis=0).max():
        return enclosed([own for own in blocks if own.kind.dimension == 2])
    return filled([own._replace(nodes=own.nodes[..., :dimension]) for own in blocks], dimension)


def _stl(data: bytes) -> list[Block]:
    """A text file may hold several solids, and their names are those of sides."""
    kind, count = KINDS["triangle"], int.from_bytes(data[80:84], "little")
    binary = b"\0" in data[:1024]
    if binary and len(data) >= 84 + count * _RECORD.itemsize:
        corners = np.frombuffer(data, _RECORD, count, 84)["corners"]
        # The shortest decimals that round to them: 0.1 was meant, not 0.100000001.
        values, places = np.unique(corners, return_inverse=True)
        return [Block(kind, values.astype(str).astype(float)[places].reshape(-1, 3, 3), {})]
    if binary:
        raise ProblemError("is damaged: it is cut short, or is not an STL file.")
    text = data.decode("utf-8-sig", "replace").replace("\r", "\n")
    parts = re.split(r"(?im)^[ \t]*solid\b(.*)", text)
    if len(parts) == 1:
        raise ProblemError("is damaged, or is not an STL file: it does not begin like one.")
    blocks = []
    for name, body in zip(parts[1::2], map(str.lower, parts[2::2]), strict=True):
        if "endsolid" not in body:
            raise ProblemError("is damaged: it is cut short.")
        try:
            rows = re.findall(r"\svertex\s+(\S+)\s+(\S+)\s+(\S+)", body.partition("endsolid")[0])
            corners = np.array(rows, float).reshape(body.count("endfacet"), 3, 3)
        except ValueError:
            raise ProblemError("is damaged: a facet is not three corners of numbers.") from None
        names = {side_name(name): np.arange(len(corners))} if name.strip() else {}
        blocks.append(Block(kind, corners, names if len(parts) > 3 else {}))
    return blocks


def _meshio(path: Path) -> list[Block]:
    import meshio

    formats = [
        own
        for suffix, names in meshio.extension_to_filetypes.items()
        for own in reversed(names)
        if path.name.lower().endswith(suffix) and own != "svg"
    ]
    if not formats:
        raise ProblemError(f"is of an unknown kind. Shapes are read from {_KNOWN}.")
    for own in formats:
        try:
            return _blocks(meshio.read(older_form(path) if own == "netgen" else path, own))
        except ImportError as error:
            raise ProblemError(f"can be read only after: pip install {error.name}") from None
        except ProblemError:
            raise
        # meshio exits where it cannot read.
        except (Exception, SystemExit):
            continue
    raise ProblemError(
        f"is damaged, or of a version of the {formats[0]} format that meshio cannot read."
    )


def _blocks(mesh: Any) -> list[Block]:
    blocks, points = [], np.asarray(mesh.points)
    if points.dtype.itemsize == 4:
        points = points.astype(str)
    points = points.astype(float)
    for number, cells in enumerate(mesh.cells):
        if cells.type == "vertex" or not len(cells):
            continue
        if cells.type not in KINDS:
            raise ProblemError(
                f"has cells of the kind {cells.type}. Those that can be read are triangles, quads, "
                "tetrahedra and hexahedra of first or second order, and plain wedges and pyramids."
            )
        if not 0 <= cells.data.min() <= cells.data.max() < len(points):
            raise ProblemError("is damaged: a cell refers to a point that it does not hold.")
        kind = KINDS[cells.type]
        blocks.append(Block(kind, points[cells.data], _groups(mesh, number, kind.dimension)))
    return blocks


def _groups(mesh: Any, block: int, dimension: int) -> dict[str, Any]:
    """The cells of a block that have each name."""
    groups: dict[str, list[int]] = defaultdict(list)
    for name, members in mesh.cell_sets.items():
        if not name.startswith("gmsh:") and block < len(members) and members[block] is not None:
            groups[side_name(name)] += list(members[block])
    for key in {"gmsh:physical", "netgen:index"} & set(mesh.cell_data):
        for name, tag in mesh.field_data.items():
            if np.shape(tag) == (2,) and tag[1] == dimension:
                groups[side_name(name)] += list(
                    np.flatnonzero(mesh.cell_data[key][block] == tag[0])
                )
    return {name: np.array(own, np.int64) for name, own in groups.items() if own}
