"""Polygons and shapes from files: being in them, on their sides, and their normals."""

from __future__ import annotations

import hashlib
import math
from functools import lru_cache
from typing import TYPE_CHECKING

import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.limits import placed
from symde.language.nodes import Distance, Marks, OffSide, SolidName, find
from symde.language.printing import TextPrinter
from symde.language.shapes import BOUNDARY, POLYGON, SHAPES
from symde.language.tree import Node
from symde.problem.expressions.algebra import Quantity
from symde.problem.geometry.masks import lies_on
from symde.problem.model import carry_out

if TYPE_CHECKING:
    from symde.meshing.solids import Solid
    from symde.problem.expressions.reader import Reader

EXAMPLE = "polygon([0, 0], [1, 0], [0, 1])"


def membership(node: Node, reader: Reader) -> Boolean:
    """`(x, y) in shape`, or `not in`. The shape may be a named side."""
    point, shape = node.children[0], node.children[1].unbracketed()
    name = name_of(shape, reader)
    read = reader.read(point)
    coordinates = [carry_out(each) for each in (read if isinstance(read, tuple) else (read,))]
    if len(coordinates) != name.solid.dimension:
        example = ", ".join("xyz"[: name.solid.dimension])
        raise ProblemError(
            f"{shape.span} has {name.solid.dimension} dimensions, so a point of it has as many "
            f"coordinates, as in:  ({example}) in {shape.span}",
            point.span,
        )
    is_in = node.marks == ("in",)
    distance = Distance.of(name, coordinates)
    if shape.kind != "side":
        return distance < 0 if is_in else distance > 0
    mask = on_named_side(shape, distance, reader)
    return mask if is_in else ~mask


def on_named_side(side: Node, distance: Distance, reader: Reader) -> Boolean:
    """The mask of a side that the file names, or of all sides, which `shape.boundary` names."""
    name, point = distance.args[0].name, distance.point
    if is_whole_side(side, reader):
        return lies_on(distance, reader.shape.samples)
    if side.text not in name.solid.sides:
        listed = ", ".join(name.solid.sides)
        known = f"Its sides are: {listed}." if listed else "Pick a side by its equation instead."
        raise ProblemError(f"{side.children[0].span} has no side {side.text}. {known}", side.span)
    full = SolidName.of(f"{name}.{side.text}", name.solid, name.key)
    return Marks(OffSide.of(full, point)) <= sympy.S.Half


def is_whole_side(side: Node, reader: Reader) -> bool:
    return side.text == BOUNDARY and BOUNDARY not in name_of(side, reader).solid.sides


def distance_of(shape: Node, reader: Reader) -> Distance:
    """The distance to a shape, in the variables with which the text puts a point in it."""
    name = name_of(shape, reader)
    stated = sympy.Tuple(reader.domain.region, *(part.where for part in reader.parts.values()))
    found = {distance for distance in find(stated, Distance) if distance.name == name}
    if len(found) == 1:
        return found.pop()
    if not found and len(reader.domain.spatial) == name.solid.dimension:
        return Distance.of(name, reader.domain.spatial)
    raise ProblemError(f"It is not plain which variables {shape.span} lies in.", shape.span)


def normal(node: Node, reader: Reader) -> Quantity:
    """`shape.normal`, which points out of the shape on whichever side of it the domain lies."""
    if node.text != "normal":
        name_of(node, reader)
        message = f"{node.span} is a side, and has no value. It follows on, as in:  u = 0 on "
        raise ProblemError(f"{message}{node.span}", node.span)
    distance = distance_of(node.children[0], reader)
    return tuple(distance.diff(x) for x in distance.point)


def name_of(node: Node, reader: Reader) -> SolidName:
    """The name of a shape, or of the one that a side belongs to."""
    shape = node.children[0].unbracketed() if node.kind == "side" else node
    if shape.kind not in SHAPES:
        raise ProblemError(
            f"{shape.span} is no shape. A shape is a {EXAMPLE}, or a file that is passed in given. "
            "A range looks like this:  x in [0, 1]",
            shape.span,
        )
    if shape.kind != POLYGON:
        return named(shape.text, reader.names.given.solids[shape.text])
    corners = tuple(_corner(corner, reader) for corner in shape.children)
    with placed(shape.span):
        return _polygon(corners)


@lru_cache(maxsize=16)
def named(name: str, solid: Solid) -> SolidName:
    facts, arrays = solid.packed()
    digest = hashlib.sha256(repr(facts).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    return SolidName.of(name, solid, digest.hexdigest())


def _corner(node: Node, reader: Reader) -> Quantity:
    corner = tuple(carry_out(reader.scalar(part)) for part in node.children)
    is_known = all(at.is_number and at.is_real and math.isfinite(at) for at in corner)
    if len(corner) != 2 or not is_known:
        raise ProblemError(f"A corner is two known real numbers, as in {EXAMPLE}.", node.span)
    return corner


@lru_cache(maxsize=4096)
def _polygon(corners: tuple[tuple[sympy.Expr, ...], ...]) -> SolidName:
    """Its name is its text, written alike from whichever corner and in whichever direction."""
    from symde.meshing.solids import polygon

    def numbers(corner: tuple[sympy.Expr, ...]) -> list[float]:
        return [float(at) for at in corner]

    exact = {tuple(numbers(corner)): corner for corner in corners}
    ordered = polygon([*map(numbers, corners)]).corners
    assert ordered is not None
    listed = [*map(tuple, ordered.tolist())]
    first = listed.index(min(listed))
    listed = listed[first:] + listed[:first]
    show = TextPrinter({}, ()).doprint
    text = ", ".join(f"[{', '.join(map(show, exact[corner]))}]" for corner in listed)
    return SolidName.of(f"{POLYGON}({text})", polygon(listed), "")
