"""Files for ParaView: a .vtu, or over time a series of them with a .pvd that lists it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.files.atomic import replacing, writable
from symde.results.answers import cells
from symde.results.answers.layout import knots, mesh_of, spread
from symde.results.answers.section import held_at
from symde.results.answers.vtk_plan import space_of, target_of
from symde.results.grid import MOST_NUMBERS, coordinate
from symde.results.parts import real_parts
from symde.results.quantity import labelled
from symde.results.solved import Reading, Solved

# By dimension, the points along each variable of a box, and the name of a simplex.
COUNTS = {1: 801, 2: 161, 3: 33}
KINDS = {1: "line", 2: "triangle", 3: "tetra"}
FRAMES, MOST_FRAMES = 21, 10_000

Frame = tuple[float, Solved, Mapping[int, float]]


def to_vtk(
    members: Sequence[Solved],
    path: str | os.PathLike[str],
    expressions: Sequence[str],
    named: Mapping[str, Any],
    numbers: Sequence[int] | None = None,
) -> Path:
    """With `numbers`, the members are the series. It returns the file to open."""
    solved = members[0]
    chosen = solved.evaluate.arguments.by_axis(named)
    time = next(
        (a for a, v in enumerate(solved.problem.variables) if v.symbol == solved.problem.time), -1
    )
    times = _times(solved, time, chosen.pop(time, FRAMES)) if time >= 0 else None
    held = {axis: held_at(solved, axis, value) for axis, value in chosen.items()}
    space = space_of(solved.problem, held)
    frames: list[Frame]
    if times is not None and times.ndim:
        if numbers is not None:
            name = solved.names[time]
            raise ProblemError(f"The members make the series, so hold {name}, as in {name}=1.0.")
        frames = [(at, solved, {**held, time: at}) for at in times.tolist()]
    else:
        held |= {} if times is None else {time: float(times)}
        frames = [(at, own, held) for at, own in zip(numbers or [0], members, strict=True)]
    is_series = numbers is not None or bool(times is not None and times.ndim)
    target = target_of(path, is_series)
    writable(target)
    is_series = target.suffix.lower() == ".pvd"
    paths = [target.with_name(f"{target.stem}_{i:04d}.vtu") for i in range(len(frames))]
    # No file takes its place until all are written, and the list comes last.
    with ExitStack() as stack:
        if is_series:
            _write_list(stack.enter_context(replacing(target)), [own[0] for own in frames], paths)
        pictures = _pictures(frames, space, expressions)
        for own, picture in zip(paths if is_series else [target], pictures, strict=True):
            picture.write(stack.enter_context(replacing(own)), file_format="vtu")
    return target


def _times(solved: Solved, axis: int, value: Any) -> NDArray:
    times = coordinate(solved, axis, value)
    if (times if isinstance(times, int) else times.size) > MOST_FRAMES:
        raise ProblemError(f"A series has at most {MOST_FRAMES:,} times.")
    if isinstance(times, int):
        return np.linspace(*solved.window[axis], times)
    return solved.evaluate.within(axis, times)


def _pictures(frames: Sequence[Frame], space: list[int], texts: Sequence[str]) -> Iterator[Any]:
    import meshio

    before = None
    for _, solved, held in frames:
        if solved is not before:
            readings = labelled(solved, texts)
        if solved is not before or held.keys() & {*solved.domain.axes}:
            shape = _cells(solved, space, held)
        before, points = solved, _placed(solved, space, held, shape.points)
        yield meshio.Mesh(
            np.pad(shape.points, ((0, 0), (0, 3 - len(space)))),
            [(KINDS[len(space)], shape.corners)],
            _values(solved, readings, points, len(space)),
        )


def _placed(solved: Solved, space: list[int], held: Mapping[int, float], at: NDArray) -> NDArray:
    points = np.tile(solved.domain.anchor, (len(at), 1))
    points[:, [*held]], points[:, space] = [*held.values()], at
    return points


def _cells(solved: Solved, space: list[int], held: Mapping[int, float]) -> cells.Cells:
    mesh = mesh_of(solved.fit.network, len(solved.names))
    if mesh and sorted(space) == mesh[1]:
        points, corners = cells.of_mesh(mesh[0])
        return cells.Cells(points[:, [mesh[1].index(axis) for axis in space]], corners).tidied()
    shares = np.linspace(0, 1, COUNTS[len(space)])
    ticks = [spread(knots(solved, axis, 32, is_whole=False), shares) for axis in space]
    shape = cells.of_box(ticks, lambda at: solved.inside(_placed(solved, space, held, at)))
    if not len(shape.corners):
        raise ProblemError("No part of the region lies where the variables are held.")
    return shape


def _values(
    solved: Solved, readings: Mapping[str, Reading], points: NDArray, size: int
) -> dict[str, NDArray]:
    if len(points) * len(solved.functions) > MOST_NUMBERS:
        raise ProblemError(f"This file would pass the limit of {MOST_NUMBERS:,} numbers.")
    arguments, order = (
        dict(enumerate(points.clip(*np.array(solved.domain.bounds).T).T)),
        solved.problem.call_order,
    )
    unknowns = solved.evaluate(solved.whole_unknowns, arguments, order, ())
    found = dict(zip(solved.wholes, unknowns, strict=True))
    found |= {label: solved.unchecked(own, points) for label, own in readings.items()}
    arrays: dict[str, NDArray] = {}
    for label, values in found.items():
        # ParaView knows vectors of three components, and tensors of nine.
        if size == 2 and values.shape[1:] in ((2,), (2, 2)):
            values = np.pad(values, [(0, 0)] + [(0, 1)] * (values.ndim - 1))
        arrays |= real_parts(label, values.reshape(len(values), -1) if values.ndim > 1 else values)
    return {_as_attribute(label): np.ascontiguousarray(own) for label, own in arrays.items()}


def _as_attribute(label: str) -> str:
    """meshio pastes names into its XML as they are, and in the locale's encoding."""
    plain = "".join(own if own.isprintable() else " " for own in label).strip()
    return escape(plain, {'"': "&quot;"}).encode("ascii", "xmlcharrefreplace").decode()


def _write_list(path: Path, times: Sequence[float], files: Sequence[Path]) -> None:
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for time, file in zip(times, files, strict=True):
        ElementTree.SubElement(collection, "DataSet", timestep=repr(time), file=file.name)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
