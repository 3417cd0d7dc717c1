"""Equalities to equations and conditions, one relation for each side."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError, Span
from symde.language.limits import Refusal, placed
from symde.language.nodes import Given, Marks, Over, Value, find, is_finite
from symde.problem.demands import Demand, rewritten
from symde.problem.expressions import algebra, places
from symde.problem.expressions.reader import NOT_REAL, Reader
from symde.problem.geometry.domain import Fixed, Normal
from symde.problem.geometry.numeric import Array, evaluate
from symde.problem.geometry.rays import MANY_VARIABLES
from symde.problem.geometry.samples import Piece
from symde.problem.geometry.shape import Shape
from symde.problem.model import Relation
from symde.problem.naming.statements import Equality
from symde.problem.reading.coverage import subjects, uncovered


class Relations(NamedTuple):
    equations: list[Relation]
    conditions: list[Relation]
    # Those on places that the domain does not overlap.
    outside: list[Relation]


def read_relations(equalities: Sequence[Equality], reader: Reader) -> Relations:
    shape = reader.shape
    equations: list[Relation] = []
    conditions: list[Relation] = []
    outside: list[Relation] = []
    # Such as s' = -u_x(1, t) or u(0, t) = s, where s is a function of t alone.
    either: list[Relation] = []
    explicit = 0  # how many conditions name their place; those on the rest come after them
    for equality in sorted(equalities, key=lambda each: places.mentions_rest(each.place)):
        for relation in _expand(equality, reader, conditions[:explicit]):
            free = _free(relation, reader)
            if not free:
                conditions.append(relation)
            elif _is_outside(relation, shape):
                outside.append(relation)
            elif free == functions(relation) or len(relation.over) == len(reader.domain.variables):
                equations.append(relation)
            else:
                either.append(relation)
        if not places.mentions_rest(equality.place):
            explicit = len(conditions)

    either.sort(key=lambda each: -max(sum(value.orders) for value in _free(each, reader)))
    unknowns = {value.name for relation in equations + either for value in functions(relation)}
    held = holders(equations, reader)
    living = counts_of([held.get(name, sympy.true) for name in unknowns], shape)
    lacking = max(0, np.max(living - counts_of([each.where for each in equations], shape)))
    return Relations(
        equations + either[:lacking], _distinct(conditions + either[lacking:]), outside
    )


def as_written(relation: Relation, *kinds: type) -> set[Any]:
    """The nodes of these kinds in the two sides, where derivatives are not carried out."""
    return find(relation.left, *kinds) | find(relation.right, *kinds)


def values(relation: Relation) -> set[Value]:
    return as_written(relation, Value)


def functions(relation: Relation) -> set[Value]:
    """Its values, without the constants."""
    return {value for value in values(relation) if value.point}


def holders(equations: Sequence[Relation], reader: Reader) -> dict[str, Boolean]:
    """Where the equations hold each function. One that is only guessed needs none of its own."""
    found: dict[str, Boolean] = {}
    spare = reader.names.guessed - reader.names.certain
    for equation in equations:
        hidden = dict.fromkeys(as_written(equation, Over), sympy.Dummy())
        sides = sympy.Tuple(equation.left, equation.right).xreplace(hidden)
        for name in {value.name for value in find(sides, Value) if _is_local(value)} - spare:
            found[name] = found.get(name, sympy.false) | equation.where
    return {name: found[name] for name in reader.signatures if name in found}


def _is_local(value: Value) -> bool:
    return any(at.free_symbols for at in value.point)


def counts_of(conditions: Sequence[Boolean], shape: Shape) -> Array:
    """How many of the conditions hold at each sample of the domain; one number if all do."""
    if all(each == sympy.true for each in conditions):
        return np.array([len(conditions)])
    points = shape.samples.points(Piece({}))
    return np.sum([evaluate(each, points) for each in conditions], axis=0)


def check_value(expression: sympy.Expr, reader: Reader) -> None:
    """Refuse what cannot be evaluated at a point of the domain."""
    if not is_finite(expression):
        raise Refusal("This has no finite value.")
    if expression.has(Normal):
        raise Refusal("The normal exists only on the boundary. Say where, as in:  u_n = 0 on x = 1")


def _free(relation: Relation, reader: Reader) -> set[Value]:
    """The values that the relation constrains throughout their variables."""
    if relation.level is not None or relation.sides:
        return set()
    over = set(relation.over)
    return {
        value
        for value in functions(relation)
        if all(x in over and _varies(at) for x, at in reader.coordinates(value))
    }


def _varies(coordinate: sympy.Expr) -> bool:
    return coordinate.is_Symbol or bool(coordinate.free_symbols)


def _is_outside(relation: Relation, shape: Shape) -> bool:
    if relation.where.has(Given):
        raise ProblemError("A part of the domain cannot depend on a given function.", relation.span)
    return relation.where != sympy.true and not shape.samples.touches(Piece({}, relation.where))


def _expand(equality: Equality, reader: Reader, others: Sequence[Relation]) -> Iterator[Relation]:
    with reader.demands.apart() as written:
        sides = reader.read(equality.left), reader.read(equality.right)
    with placed(equality.span):
        lefts, rights = map(algebra.flat, algebra.alike(sides, "sets equal"))
    for left, right in zip(lefts, rights, strict=True):
        yield from _on_pieces(left, right, written, equality, reader, others)


def _on_pieces(
    left: sympy.Expr,
    right: sympy.Expr,
    written: Collection[Demand],
    equality: Equality,
    reader: Reader,
    others: Sequence[Relation],
) -> Iterator[Relation]:
    span = equality.span
    both = sympy.Tuple(left, right)
    shape = places.home([sympy.Tuple(*subjects(left, right))], reader)
    if sides := _all_sides(equality, both, reader, shape):
        with placed(span):
            relations = _relation([left, right, sympy.true], None, span, reader)
        faces = map(Piece, shape.domain.faces())
        demands = tuple(each for face in faces for each in _placed(written, face, {}, reader))
        yield from (replace(relation, sides=sides, demands=demands) for relation in relations)
        return
    pieces, needs = [Piece({})], [*written]
    if equality.place:
        rest = []
        if places.mentions_rest(equality.place):
            unknowns = {value.name for value in subjects(left, right)}
            rest = uncovered(unknowns, others, reader, shape)
        with reader.demands.apart() as of_place:
            pieces = places.pieces(equality.place, reader, shape, rest)
        needs += of_place
    pinned = _point(_pinned(both, reader))
    found = False
    for stated in (part for each in pieces for part in places.within_region(each, pinned, shape)):
        with placed(span):
            # In u(0, y), the plane x = 0 may hold faces of a solid, and x then varies on the level.
            is_marked = stated.level is not None and stated.where.has(Marks)
            freed = pinned.keys() - stated.fixed.keys() if is_marked and stated.normal else set()
            freed &= {*reader.domain.spatial}
            kept = {x: at for x, at in pinned.items() if x not in freed}
            if not (piece := places.on_parts(stated, kept, both, reader)):
                continue
            parts = [*_unpinned(both, freed, reader), piece.where]
            parts = [_on_piece(part, piece, reader) for part in parts]
            if parts[2] != sympy.false:
                found = True
                demands = _placed(needs, piece, kept, reader)
                for relation in _relation(parts, piece.level, span, reader):
                    yield replace(relation, demands=demands)
    if not found and (equality.place or reader.parts) and not places.mentions_rest(equality.place):
        raise ProblemError(places.nowhere(both, reader), (equality.place or equality).span)


def _unpinned(both: sympy.Tuple, freed: Collection[sympy.Symbol], reader: Reader) -> sympy.Tuple:
    """The two sides, with the unknowns read at some variables in place of fixed coordinates."""
    points = {
        value: [x if x in freed else at for x, at in reader.coordinates(value)]
        for value in (find(both, Value) if freed else ())
    }
    return both.xreplace({v: v.of(v.name, point, v.orders) for v, point in points.items()})


def _all_sides(
    equality: Equality, both: sympy.Basic, reader: Reader, shape: Shape
) -> tuple[sympy.Symbol, ...]:
    """The variables whose faces one relation can cover, if there are too many to take singly."""
    domain, place = shape.domain, equality.place
    if not (place and place.unbracketed().text == "boundary" and shape.is_box):
        return ()
    sides = tuple(x for x in domain.spatial if not domain.variables[x].periodic)
    if len(domain.spatial) < MANY_VARIABLES or len(domain.faces()) < 2 * len(sides):
        return ()
    is_plain = not _pinned(both, reader) and both.free_symbols.isdisjoint(domain.normals.values())
    return sides if is_plain and any({*sides} <= {*v.point} for v in find(both, Value)) else ()


def _on_piece(expression: sympy.Basic, piece: Piece, reader: Reader) -> sympy.Basic:
    return reader.domain.restrict(places.with_normal(expression, piece), piece.fixed)


def _placed(
    demands: Collection[Demand], piece: Piece, pinned: Fixed, reader: Reader
) -> tuple[Demand, ...]:
    """The demands of a statement, as they hold on one piece of its place."""
    if not demands:
        return ()
    fixed = {**pinned, **piece.fixed}

    def with_normal(part: sympy.Basic) -> sympy.Basic:
        return _on_piece(part, piece._replace(fixed=fixed), reader) if part.has(Normal) else part

    return tuple(
        demand
        if demand.measure
        else replace(demand.under(piece.where), fixed=tuple(fixed.items()), level=piece.level)
        for demand in rewritten(demands, with_normal)
    )


def _pinned(expression: sympy.Basic, reader: Reader) -> dict[sympy.Symbol, set[sympy.Expr]]:
    """The variables in which the unknowns are read only at fixed coordinates, with those."""
    read_at: dict[sympy.Symbol, set[sympy.Expr]] = {}
    is_fixed = reader.domain.is_fixed
    for value in find(expression, Value):
        for symbol, at in reader.coordinates(value):
            read_at.setdefault(symbol, set()).add(at)
    return {x: ats for x, ats in read_at.items() if all(is_fixed(x, at) for at in ats)}


def _point(pinned: dict[sympy.Symbol, set[sympy.Expr]]) -> Fixed:
    return {symbol: next(iter(ats)) for symbol, ats in pinned.items() if len(ats) == 1}


def _relation(
    parts: Sequence[sympy.Basic], level: sympy.Expr | None, span: Span, reader: Reader
) -> list[Relation]:
    """The relation between two sides on a part, unless it says nothing."""
    domain, sides = reader.domain, sympy.Tuple(*parts[:2])
    if not sides.has(Value):
        if parts[0] == parts[1] and parts[0].is_number:
            return []
        raise Refusal(f"There is no unknown here.{reader.names.misread()}")

    # In u_x(1, t) = k*u(1, t), a k that depends on x is meant at x = 1.
    fixed = _pinned(sides, reader)
    loose = set().union(*(part.free_symbols for part in parts))
    if level is not None:
        loose |= level.free_symbols
        if level.has(*fixed):
            raise Refusal("This gives a place twice: in a call, and as a curve.")
    for symbol in loose & fixed.keys():
        if len(fixed[symbol]) > 1:
            message = f"This ties several values of {symbol}, so a bare {symbol} has no meaning."
            raise Refusal(message)
    if loose & {*fixed, *domain.normals.values()}:
        parts = [domain.restrict(part, _point(fixed)) for part in parts]
    left, right, where = parts
    for side in (left, right):
        check_value(side, reader)
        if not reader.names.is_complex and side.has(sympy.I):
            raise Refusal(NOT_REAL)
    over = tuple(x for x in domain.variables if x in loose and x not in fixed)
    return [Relation(left, right, over, span, where, level)]


def _distinct(conditions: Sequence[Relation]) -> list[Relation]:
    """Drop repeats, and refuse two values for one thing."""
    kept: dict[tuple[object, ...], list[Relation]] = {}
    for condition in conditions:
        key = (condition.left, condition.where, condition.level, condition.sides)
        alike = kept.setdefault(key, [])
        gaps = [condition.right - other.right for other in alike]
        for gap, other in zip(gaps, alike, strict=True):
            if gap.is_Rational and gap != 0:
                message = f"This condition contradicts another: {other.span}."
                raise ProblemError(message, condition.span)
        if 0 not in gaps:
            alike.append(condition)
    return [condition for alike in kept.values() for condition in alike]
