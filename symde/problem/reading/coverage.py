"""Which sides the conditions are about, and which they leave for `rest`."""

from collections import defaultdict
from collections.abc import Iterable

import sympy

from symde.language.nodes import Value, find
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.masks import along
from symde.problem.geometry.parts import Part
from symde.problem.geometry.samples import Piece
from symde.problem.geometry.shape import Shape
from symde.problem.model import Relation


def uncovered(
    unknowns: set[str], conditions: Iterable[Relation], reader: Reader, shape: Shape
) -> list[Piece]:
    """The parts of a shape's boundary on which none of the conditions is about the unknowns."""
    seams = shape.seams if isinstance(shape, Part) else []
    covered: dict[object, list[sympy.Basic]] = defaultdict(list)
    # A condition that couples two parts is about all of its unknowns.
    coupled: list[Piece] = []
    for each in conditions:
        about = subjects(each.left, each.right)
        for value in find(sympy.Tuple(each.left, each.right), Value) if seams else about:
            if value.name not in unknowns:
                continue
            fixed = {x: at for x, at in reader.coordinates(value) if x != at}
            coupled.append(Piece(fixed, each.where, each.level))
            for face in (shape.domain.faces() if each.sides else [fixed]) * (value in about):
                covered[frozenset(face.items()), each.level].append(each.where)
    found = []
    for side in shape.sides:
        taken = covered[frozenset(side.fixed.items()), side.level]
        if side in seams:
            taken = [_share(piece, side, shape) for piece in coupled]
        if side.where in taken:
            continue
        where = sympy.to_nnf(side.where & ~sympy.Or(*taken), False) if taken else side.where
        left = side._replace(where=where)
        if left.where == sympy.false:
            continue
        if shape.is_box or not taken or shape.samples.touches(left):
            found.append(left)
    return found


def subjects(left: sympy.Expr, right: sympy.Expr) -> set[Value]:
    """What a condition is about: the functions on its left, and the same ones on its right."""
    on_left, on_right = ({v for v in find(side, Value) if v.point} for side in (left, right))
    names = {value.name for value in on_left or on_right}
    return {value for value in on_left | on_right if value.name in names}


def _share(piece: Piece, seam: Piece, shape: Shape) -> sympy.Basic:
    """Where a piece covers a seam. Two parts may each have a level of their own for one side."""
    if (piece.fixed, piece.level) == (seam.fixed, seam.level):
        return piece.where
    curves = [x - at for x, at in piece.fixed.items()] + [piece.level] * (piece.level is not None)
    met = along(curves[0], seam, shape.samples) if len(curves) == 1 else None
    return met.where & piece.where if met else sympy.false
