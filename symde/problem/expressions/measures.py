"""`integral` and `mean` over the domain, over its sides, and over parts of either."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import sympy

from symde.errors import ProblemError
from symde.language import functions
from symde.language.limits import Refusal
from symde.language.nodes import Given, Over, Value, find
from symde.language.tree import Node
from symde.problem.demands import Demand, rewritten
from symde.problem.expressions import algebra, calculus, places
from symde.problem.expressions.algebra import Quantity
from symde.problem.expressions.integrals import between, demands_between
from symde.problem.geometry.domain import Normal
from symde.problem.geometry.numeric import evaluate
from symde.problem.geometry.samples import SLACK, Piece
from symde.problem.model import carry_out

if TYPE_CHECKING:
    from symde.problem.expressions.reader import Reader


def over_place(argument: Node, is_mean: bool, reader: Reader) -> Quantity:
    """The sum of the integrals over each piece of a place; for a mean, over that of 1."""
    body, *place = argument.children if argument.kind == "placed" else (argument,)
    domain = reader.domain
    if not domain.variables:
        raise Refusal("A range or a region cannot depend on an integral over the domain.")
    if moving := domain.cut - {*domain.spatial}:
        name = min(map(str, moving))
        raise Refusal(f"An integral over a region that changes with {name} is not supported.")
    with reader.demands.apart() as demands:
        value = algebra.squeezed(reader.read(body))
    return algebra.each(lambda part: _measured(part, place, is_mean, demands, reader), value)


def _measured(
    value: sympy.Expr,
    place: Sequence[Node],
    is_mean: bool,
    demands: Collection[Demand],
    reader: Reader,
) -> sympy.Expr:
    outer = value.xreplace(dict.fromkeys(find(value, Over, sympy.Integral), sympy.Dummy()))
    chosen = {
        own.name for own in find(outer, Value) - places.local_values(value) if own.free_symbols
    }
    if len({reader.parts[name].where for name in chosen & {*reader.parts}}) > 1:
        raise Refusal("An integrand cannot choose between parts. Write an integral for each part.")
    found = _pieces(place[0], value, reader) if place else [_whole(Piece({}), value, reader)]
    if is_mean and len(found) == 1 and _is_plain(found[0], reader) and found[0].where == sympy.true:
        return _nested(value, found[0], demands, reader, is_mean=True)
    total = sympy.Add(*(_integral(value, piece, demands, reader) for piece in found))
    if not is_mean:
        return total
    size = sympy.Add(*(_integral(sympy.S.One, piece, (), reader) for piece in found))
    if size.is_infinite:
        raise Refusal("There is no mean over a place that is infinite.")
    return total / size


def _pieces(place: Node, value: sympy.Expr, reader: Reader) -> list[Piece]:
    """Pieces of one dimension, of which no two overlap."""
    if places.mentions_rest(place):
        message = "rest is what other conditions leave, so it has no meaning here. Name the sides."
        raise ProblemError(message, place.span)
    home, spatial = places.home([value], reader), {*reader.domain.spatial}
    merged: dict[object, Piece] = {}
    for stated in places.pieces(place, reader, home, None):
        for piece in places.within_region(stated, {}, home):
            if piece.where.has(Given):
                raise ProblemError("A place cannot depend on a given function.", place.span)
            is_whole = piece.level is None and spatial.isdisjoint(piece.fixed)
            own = (
                _whole(piece, value, reader)
                if is_whole
                else places.on_parts(piece, {}, value, reader)
            )
            if own and (own.where == sympy.true or home.samples.touches(own)):
                normal = frozenset((own.normal or {}).items())
                key = frozenset(own.fixed.items()), own.level, normal
                merged[key] = own._replace(where=own.where | merged.get(key, own).where)
    if not merged:
        raise ProblemError(places.nowhere(value, reader), place.span)
    kinds = {
        (len(spatial & {*p.fixed}) + (p.level is not None), *({*p.fixed} - spatial))
        for p in merged.values()
    }
    if len(kinds) > 1:
        message = "These pieces have different dimensions. Write an integral for each."
        raise ProblemError(message, place.span)
    return [*merged.values()]


def _whole(piece: Piece, value: sympy.Expr, reader: Reader) -> Piece:
    """A piece that is no side. If it names no part, it is where the unknowns live."""
    parts, samples = places.parts_in(value, reader), reader.shape.samples
    if piece.where == sympy.true:
        piece = piece._replace(where=sympy.And(*(part.where for part in parts)))
    if parts:
        points = samples.points(piece)
        lives = [evaluate(part.where, points, SLACK) for part in parts]
        if not samples.touches(piece) or not all(own.all() for own in lives):
            raise Refusal(
                f"{' and '.join(places.lives_on(part.owner, part) for part in parts)}, "
                "and this integral reaches beyond. Write an integral for each part."
            )
    return piece


def _is_plain(piece: Piece, reader: Reader) -> bool:
    """Whether the piece is a box itself, or has at most one dimension in one."""
    spatial = {*reader.domain.spatial}
    if spatial <= piece.fixed.keys():
        return True
    is_whole = len(spatial) == 1 or spatial.isdisjoint(piece.where.free_symbols)
    return reader.shape.is_box and not reader.parts and is_whole and piece.level is None


def _integral(
    value: sympy.Expr, piece: Piece, demands: Collection[Demand], reader: Reader
) -> sympy.Expr:
    if _is_plain(piece, reader):
        return _nested(value, piece, demands, reader)
    domain = reader.domain
    across = {x: at for x, at in piece.fixed.items() if x in domain.spatial}
    if len(across) + (piece.level is not None) > 1:
        raise Refusal("An integral along an edge of a region is not supported.")
    if across and not piece.normal and value.has(*domain.normals.values()):
        piece = piece._replace(normal=domain.face_normal(across))
    is_whole = not across and piece.level is None
    if is_whole and (
        calculus.may_lose_jump(value, domain.spatial) or carry_out(value).has(sympy.DiracDelta)
    ):
        raise Refusal(
            "An integral over a region takes no delta, and no derivative of a step. "
            "Integrate along its line, as in:  integral(u on x = 0)"
        )
    times = {x: at for x, at in piece.fixed.items() if x not in across}

    def placed(expression: sympy.Basic) -> sympy.Basic:
        expression = _without_normal(places.with_normal(carry_out(expression), piece))
        return domain.restrict(expression, times)

    level = sympy.Add(*(x - at for x, at in across.items())) if across else piece.level
    level, where = sympy.S.Zero if level is None else level, placed(piece.where)
    measure = Over(domain.spatial, sympy.S.One, level, where)
    reader.demands.add(
        replace(demand.under(where), fixed=(*across.items(),), level=piece.level, measure=measure)
        for demand in rewritten(demands, placed)
    )
    return Over(domain.spatial, placed(value), level, where)


def _nested(
    value: sympy.Expr,
    piece: Piece,
    demands: Collection[Demand],
    reader: Reader,
    is_mean: bool = False,
) -> sympy.Expr:
    """As integrals over one variable each."""
    domain = reader.domain

    def placed(expression: sympy.Basic) -> sympy.Basic:
        return domain.restrict(places.with_normal(expression, piece), piece.fixed)

    value, where = _without_normal(placed(value)), placed(piece.where)
    demands = [demand.under(where) for demand in rewritten(demands, placed)]
    if where != sympy.true:
        value = functions.apply(sympy.Piecewise, (value, where), (0, True))
    for x in (x for x in domain.spatial if x not in piece.fixed):
        low, high = domain.variables[x].low, domain.variables[x].high
        if is_mean and (high - low).is_infinite:
            raise Refusal(f"There is no mean over {x}, whose range is infinite.")
        demands = demands_between(demands, x, low, high)
        if x in value.free_symbols:
            value = between(value, x, low, high) / (high - low if is_mean else 1)
        elif not is_mean and value != 0:
            value *= high - low
    reader.demands.add(demands)
    return value


def _without_normal(expression: sympy.Basic) -> sympy.Basic:
    if expression.has(Normal):
        raise Refusal(
            "The normal exists only on a side with an outside. "
            "Say which, as in:  integral(u_n on boundary)"
        )
    return expression
