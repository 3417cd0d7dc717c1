"""What follows `on` or `at`, as a list of faces, parts of faces and points."""

from collections.abc import Iterable
from typing import NamedTuple

import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.nodes import Value
from symde.language.tree import Node
from symde.problem import advice
from symde.problem.domain import Fixed
from symde.problem.model import Relation
from symde.problem.reader import Reader, placed
from symde.problem.unsupported import Feature

MAX_PIECES = 1000


class Piece(NamedTuple):
    """Where some coordinates are `fixed` and `where` is true."""

    fixed: Fixed
    where: Boolean = sympy.true


def mentions_rest(place: Node | None) -> bool:
    return place is not None and any(node.text == "rest" for node in place.walk())


def pieces(place: Node, reader: Reader, rest: list[Piece]) -> list[Piece]:
    """The pieces of a place. `rest` is what that word stands for."""
    place = place.unbracketed()
    if place.kind == "or":
        return [piece for part in place.children for piece in pieces(part, reader, rest)]
    if place.kind == "and":
        found = [Piece({})]
        for part in place.children:
            others = pieces(part, reader, rest)
            found = [both for a in found for b in others if (both := _meet(a, b))]
            if len(found) > MAX_PIECES:
                raise ProblemError(f"Too many pieces: the limit is {MAX_PIECES}.", place.span)
        return found
    if place.text == "boundary":
        return [Piece(face) for face in reader.domain.faces()]
    if place.text == "rest":
        return rest
    if place.kind != "compare":
        raise ProblemError("Expected a place: boundary, rest, or one such as x = 0.", place.span)
    if "=" in place.marks:
        return [_plane(place, reader)]
    where = reader.truth(place)
    if where.has(Value):
        raise ProblemError("A place cannot depend on an unknown.", place.span)
    return [Piece({}, where)]


def uncovered(unknowns: set[str], conditions: Iterable[Relation], reader: Reader) -> list[Piece]:
    """The parts of the boundary on which none of the conditions is about the unknowns."""
    faces = reader.domain.faces()
    covered: dict[tuple[sympy.Symbol, sympy.Expr], list[Boolean]] = {}
    for condition in conditions:
        for value in subjects(condition.left, condition.right):
            fixed = [(x, at) for x, at in reader.coordinates(value) if x != at]
            if value.name in unknowns and len(fixed) == 1:
                covered.setdefault(fixed[0], []).append(condition.where)
    left = {wall: ~sympy.Or(*covered.get(wall, ())) for face in faces for wall in face.items()}
    pieces = (Piece({x: end}, sympy.to_nnf(where, False)) for (x, end), where in left.items())
    return [piece for piece in pieces if piece.where != sympy.false]


def subjects(left: sympy.Expr, right: sympy.Expr) -> set[Value]:
    """What a condition is about: the unknowns on its left, and the same ones on its right."""
    on_left, on_right = left.atoms(Value), right.atoms(Value)
    names = {value.name for value in on_left or on_right}
    return {value for value in on_left | on_right if value.name in names}


def _meet(one: Piece, other: Piece) -> Piece | None:
    if any(other.fixed.get(symbol, value) != value for symbol, value in one.fixed.items()):
        return None
    return Piece({**one.fixed, **other.fixed}, one.where & other.where)


def _plane(place: Node, reader: Reader) -> Piece:
    """`x = 0`, `0 = x`, or the corner `x = y = 0`."""
    names = reader.names
    first = place.children[0]
    if first.kind == "name" and first.text not in names.own:
        raise ProblemError(advice.add_range(first.text), first.span)
    sides = [reader.scalar(side) for side in place.children]
    symbols = [side for side in sides if side in reader.domain.variables]
    values = [side for side in sides if side.is_number]
    for unknown in sympy.Tuple(*sides).atoms(Value):
        if unknown.name not in names.certain:
            raise names.undefined(unknown.name, place.span)
    if set(place.marks) != {"="} or len(values) != 1 or len(symbols) != len(sides) - 1:
        raise Feature.REGION.refusal(place.span, "A face is written like x = 0.")
    with placed(place.span):
        return Piece({symbol: reader.domain.locate(symbol, values[0]) for symbol in symbols})
