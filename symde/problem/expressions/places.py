"""What follows `on` or `at`, as a list of sides, planes, points and parts of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import sympy

from symde.errors import ProblemError
from symde.language.limits import Refusal, placed
from symde.language.nodes import Distance, Over, Value, find
from symde.language.printing import TextPrinter
from symde.language.shapes import BOUNDARY, REST, SHAPES
from symde.language.tree import Node
from symde.problem.expressions import solids
from symde.problem.geometry.domain import Fixed
from symde.problem.geometry.masks import along, lies_on
from symde.problem.geometry.parts import Part
from symde.problem.geometry.samples import Piece
from symde.problem.geometry.shape import Shape
from symde.problem.model import carry_out
from symde.problem.naming import advice

if TYPE_CHECKING:
    from symde.problem.expressions.reader import Reader

MAX_PIECES = 1000
NOWHERE = (
    "No point of the domain lies here. "
    "(The boundary leaves out periodic variables and infinite ends.)"
)


def mentions_rest(place: Node | None) -> bool:
    return place is not None and any(node.text == REST for node in place.walk())


def pieces(place: Node, reader: Reader, shape: Shape, rest: list[Piece] | None) -> list[Piece]:
    """The pieces of a place on a shape. `rest` is what that word stands for.

    An integral's place has no rest, and may be a curve that is no side.
    """
    place = place.unbracketed()
    if place.kind == "or":
        found = [piece for part in place.children for piece in pieces(part, reader, shape, rest)]
        parts = [piece for piece in found if not piece.fixed and piece.level is None]
        union = [Piece({}, sympy.Or(*(part.where for part in parts)))] if parts else []
        return [piece for piece in found if piece not in parts] + union
    if place.kind == "and":
        found = [Piece({})]
        for part in place.children:
            others = pieces(part, reader, shape, rest)
            found = [both for a in found for b in others if (both := _meet(a, b, shape))]
            if len(found) > MAX_PIECES:
                raise ProblemError(f"Too many pieces: the limit is {MAX_PIECES}.", place.span)
        return found
    if place.kind in (*SHAPES, "side"):
        return _sides_of_solid(place, reader, shape)
    if place.text == BOUNDARY:
        return shape.sides
    if place.text == REST:
        return rest or []
    if place.kind not in ("compare", "member"):
        raise ProblemError("Expected a place: boundary, rest, or one such as x = 0.", place.span)
    if "=" in place.marks:
        return _surface(place, reader, shape, may_cut=rest is None)
    side = place.children[-1]
    if place.marks == ("in",) and side.kind == "side" and not solids.is_whole_side(side, reader):
        return _sides_of_solid(side, reader, shape)
    where = reader.truth(place)
    _check_known(where, place, reader)
    return [Piece({}, where)]


def within_region(piece: Piece, pinned: Fixed, shape: Shape) -> list[Piece]:
    """What a piece means in a region, where a plane that holds sides stands for those sides.

    `pinned` holds the coordinates that calls such as u(0, y) fix.
    """
    if shape.is_box or not (piece.fixed or pinned or piece.level is not None):
        return [piece]
    fixed = {**pinned, **piece.fixed}
    across = {x: at for x, at in fixed.items() if x in shape.domain.spatial}
    whole = piece._replace(fixed=fixed)
    if piece.normal is None and len(across) == 1:
        held = [wall for wall in shape.walls if wall.fixed == across]
        if on_solids := [*_faces_of_solids(across, shape)]:
            held = on_solids + [side for side in shape.sides if side.fixed == across]
        met = (_meet(whole, side, shape) for side in held)
        if found := [side for side in met if side and shape.samples.touches(side)]:
            return found
    return [piece] if (not piece.fixed and pinned) or shape.samples.touches(whole) else []


def home(expressions: Sequence[sympy.Basic], reader: Reader) -> Shape:
    """The part of the first unknown that has one, in the first expression that holds any."""
    parts = (part for each in expressions for part in parts_in(each, reader))
    return next(parts, reader.shape)


def parts_in(expression: sympy.Basic, reader: Reader) -> list[Part]:
    """The parts of the unknowns that an expression reads at each of its points."""
    if not reader.parts:
        return []
    names = {value.name for value in local_values(expression)}
    return [*{part.owner: part for name, part in reader.parts.items() if name in names}.values()]


def local_values(expression: sympy.Basic) -> set[Value]:
    """The values that stand, at least once, under no integral and in no `where`."""
    holders = find(expression, sympy.Integral, Over, sympy.Piecewise)
    return find(expression.xreplace(dict.fromkeys(holders, sympy.Dummy())), Value)


def on_parts(piece: Piece, pinned: Fixed, expression: sympy.Basic, reader: Reader) -> Piece | None:
    """The share of a piece on which all unknowns of an expression live, with their normals."""
    if not (parts := parts_in(expression, reader)):
        return piece
    domain, samples = reader.domain, parts[0].samples
    fixed = {**pinned, **piece.fixed}
    across = fixed.keys() & {*domain.spatial}
    if piece.level is None and len(across) != 1:
        if across == {*domain.spatial} or not fixed:
            return piece
        piece = piece._replace(where=sympy.And(piece.where, *(part.where for part in parts)))
        return piece if samples.touches(piece._replace(fixed=fixed)) else None

    normal = piece.normal or (
        domain.normal_on(fixed) if piece.level is None else domain.normal_of(piece.level)
    )
    side = piece._replace(fixed=fixed, normal=normal)
    if not samples.touches(side):
        return None
    where, normals, directions = piece.where, dict[sympy.Symbol, sympy.Expr](), set[int]()
    for part in parts:
        if not (found := part.beside(side)):
            return None
        where &= sympy.Or(*found.values())
        directions |= found.keys()
        if len(found) == 1:
            pairs = zip(part.normals.values(), domain.normals.values(), strict=True)
            normals |= {own: -min(found) * normal[n] for own, n in pairs}
    if len(directions) == 1:
        normals |= {n: -min(directions) * component for n, component in normal.items()}
    elif expression.has(*normal):
        one, other = parts[0].owner, parts[-1].owner
        raise Refusal(
            f"This side lies inside the domain, so the normal could point out of the part of {one} "
            f"or into it. Write {one}_n for the derivative out of its part"
            + (f", and {other}_n for that out of {other}'s." if other != one else ".")
        )
    return piece._replace(where=sympy.to_nnf(where, False), normal=normals)


def with_normal(expression: sympy.Basic, piece: Piece) -> sympy.Basic:
    """An expression with the normal of a side written out."""
    if piece.normal and expression.has(*piece.normal):
        return carry_out(expression).xreplace(piece.normal)
    return expression


def nowhere(expression: sympy.Basic, reader: Reader) -> str:
    """What to say of a place on which an expression has no point."""
    if not (parts := parts_in(expression, reader)):
        return NOWHERE
    return f"{' and '.join(lives_on(part.owner, part) for part in parts)}, and so not here."


def lives_on(name: str, part: Part) -> str:
    return f"{name} lives only where {TextPrinter({}, ()).doprint(part.where)}"


def _meet(one: Piece, other: Piece, shape: Shape) -> Piece | None:
    if any(other.fixed.get(symbol, value) != value for symbol, value in one.fixed.items()):
        return None
    fixed, where = {**one.fixed, **other.fixed}, one.where & other.where
    fixed = {x: at.xreplace(fixed) for x, at in fixed.items()}  # An end may move with time.
    levels = {piece.level for piece in (one, other) if piece.level is not None}
    if len(levels) > 1:
        return None
    for level in levels:
        # A curved side meets a plane only in an edge, but a solid may have a face in it.
        for x in [x for x in fixed if x in level.free_symbols]:
            if not level.has(Distance):
                return None
            where &= lies_on(x - fixed.pop(x), shape.samples)
        off = {n: ~lies_on(n.lhs - n.rhs, shape.samples) for n in find(where, sympy.Ne)}
        where = where.xreplace(off)
    return Piece(fixed, where, next(iter(levels), None), one.normal or other.normal)


def _check_known(expression: sympy.Basic, place: Node, reader: Reader) -> None:
    names = reader.names
    for unknown in sympy.ordered(find(expression, Value)):
        if unknown.name not in names.certain | names.constants | names.ends:
            raise names.undefined(unknown.name, place.span)
        if unknown.name not in names.ends:
            raise ProblemError("A place cannot depend on an unknown.", place.span)


def _surface(place: Node, reader: Reader, shape: Shape, may_cut: bool) -> list[Piece]:
    """`x = 0`, `0 = x`, the corner `x = y = 0`, or the equation of some sides."""
    first = place.children[0]
    if first.kind == "name" and first.text not in reader.names.own:
        raise ProblemError(advice.add_range(first.text), first.span)
    sides = [reader.scalar(side) for side in place.children]
    _check_known(sympy.Tuple(*sides), place, reader)
    symbols = [side for side in sides if side in reader.domain.variables]
    values = [side for side in sides if not side.free_symbols]
    if len(sides) == 2 and not values:
        for x, at in (sides, sides[::-1]):
            if x in symbols and x != at and reader.domain.is_fixed(x, at):
                return [Piece({x: at})]
    if set(place.marks) == {"="} and len(values) == 1 and len(symbols) == len(sides) - 1:
        with placed(place.span):
            return [Piece({symbol: reader.domain.locate(symbol, values[0]) for symbol in symbols})]
    if len(sides) == 2 and (found := _along(sides[0] - sides[1], reader, shape)):
        return found
    level, domain = sides[0] - sides[-1], reader.domain
    is_curve = len(sides) == 2 and set() < level.free_symbols <= {*domain.spatial}
    # The facets of a solid may stand for the curve, and would cut it to shreds.
    if may_cut and is_curve and len(domain.spatial) in (2, 3) and not domain.region.has(Distance):
        return [own for own in [Piece({}, level=level)] if shape.samples.touches(own)]
    raise ProblemError(
        "This is no side of the domain. A condition can stand on a plane such as x = 0, or on a "
        "curve that bounds the region. To cut the box there, add an inequality.",
        place.span,
    )


def _sides_of_solid(place: Node, reader: Reader, shape: Shape) -> list[Piece]:
    distance = solids.distance_of(place.children[0] if place.kind == "side" else place, reader)
    found = _along(distance, reader, shape)
    if place.kind == "side" and not solids.is_whole_side(place, reader):
        mask = solids.on_named_side(place, distance, reader)
        found = [side._replace(where=side.where & mask) for side in found]
    if not found:
        raise ProblemError(f"No side of the domain lies on {place.span}.", place.span)
    return found


def _along(curve: sympy.Expr, reader: Reader, shape: Shape) -> list[Piece]:
    """The sides of a shape that lie on a curve, or else the seams of any part that do."""
    for own in (shape, *reader.parts.values()):
        if not own.samples.size_of(curve) > 0:
            break
        sides = own.seams if isinstance(own, Part) and own is not shape else own.sides_near(curve)
        found = (
            side if side.level in (curve, -curve) else along(curve, side, own.samples)
            for side in sides
        )
        if kept := [side for side in found if side]:
            # Another unknown's seam has no outside.
            return kept if own is shape else [side._replace(normal={}) for side in kept]
    return []


def _faces_of_solids(plane: Fixed, shape: Shape) -> Iterator[Piece]:
    ((x, at),) = plane.items()
    for side in shape.sides if at.is_number else ():
        is_solid = side.level is not None and side.level.has(Distance) and side.level.has(x)
        if is_solid and along(x - at, side, shape.samples):
            yield side
