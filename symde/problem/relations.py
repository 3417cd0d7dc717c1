"""Equalities to equations and conditions, one relation for each face."""

from collections.abc import Iterator, Sequence

import sympy

from symde.errors import ProblemError, Span
from symde.language.nodes import Value
from symde.problem import places
from symde.problem.domain import NOT_FINITE
from symde.problem.model import Relation
from symde.problem.places import Piece
from symde.problem.reader import Reader, placed
from symde.problem.statements import Equality
from symde.problem.unsupported import Feature


def read_relations(
    equalities: Sequence[Equality], reader: Reader
) -> tuple[list[Relation], list[Relation]]:
    """The equations and the conditions."""
    equations: list[Relation] = []
    conditions: list[Relation] = []
    # Such as s' = -u_x(1, t) or u(0, t) = s, where s is a function of t alone.
    either: list[Relation] = []
    explicit = 0  # how many conditions name their place; those on the rest come after them
    for equality in sorted(equalities, key=lambda each: places.mentions_rest(each.place)):
        for relation in _expand(equality, reader, conditions[:explicit]):
            free = [_is_free(value) for value in values(relation)]
            if not any(free):
                conditions.append(relation)
            elif relation.where != sympy.true:
                raise Feature.PART.refusal(equality.span)
            elif all(free) or len(relation.over) == len(reader.domain.variables):
                equations.append(relation)
            else:
                either.append(relation)
        if not places.mentions_rest(equality.place):
            explicit = len(conditions)

    either.sort(key=lambda relation: -_order_of_free(relation))
    unknowns = {value.name for relation in equations + either for value in values(relation)}
    lacking = max(0, len(unknowns) - len(equations))
    return equations + either[:lacking], _distinct(conditions + either[lacking:])


def values(relation: Relation) -> set[Value]:
    return relation.left.atoms(Value) | relation.right.atoms(Value)


def check_value(expression: sympy.Expr, span: Span, reader: Reader) -> None:
    """Refuse what cannot be evaluated at a point of the domain."""
    if expression.has(*NOT_FINITE, *reader.domain.normals.values()):
        if expression.has(*NOT_FINITE):
            raise ProblemError("This has no finite value.", span)
        raise ProblemError(
            "The normal exists only on the boundary. Say where, as in:  u_n = 0 on x = 1", span
        )


def check_points(found: set[Value], span: Span, reader: Reader) -> None:
    for value in found:
        for symbol, at in reader.coordinates(value):
            if at.is_number:
                with placed(span):
                    reader.domain.locate(symbol, at)
            elif at != symbol:
                hint = f"For a product, write {value.name}*(...)."
                raise Feature.SHIFT.refusal(span, hint if len(value.point) == 1 else "")


def _is_free(value: Value) -> bool:
    return not any(at.is_number for at in value.point)


def _order_of_free(relation: Relation) -> int:
    return max(sum(value.orders) for value in values(relation) if _is_free(value))


def _expand(equality: Equality, reader: Reader, others: Sequence[Relation]) -> Iterator[Relation]:
    left, right, span = reader.scalar(equality.left), reader.scalar(equality.right), equality.span
    pieces = [Piece({})]
    if equality.place:
        rest = []
        if places.mentions_rest(equality.place):
            unknowns = {value.name for value in places.subjects(left, right)}
            rest = places.uncovered(unknowns, others, reader)
        pieces = places.pieces(equality.place, reader, rest)
    found = False
    for piece in pieces:
        with placed(span):
            parts = [
                reader.domain.restrict(part, piece.fixed) for part in (left, right, piece.where)
            ]
            if parts[2] != sympy.false:
                found = True
                yield from _relation(parts, span, reader)
    if not found and equality.place and not places.mentions_rest(equality.place):
        message = "No point of the domain lies here. (A periodic variable has no boundary.)"
        raise ProblemError(message, equality.place.span)


def _relation(parts: Sequence[sympy.Basic], span: Span, reader: Reader) -> Iterator[Relation]:
    """The relation between two sides on a part, unless it says nothing."""
    domain = reader.domain
    read_at: dict[sympy.Symbol, set[sympy.Expr]] = {}
    for value in parts[0].atoms(Value) | parts[1].atoms(Value):
        for symbol, at in reader.coordinates(value):
            read_at.setdefault(symbol, set()).add(at)
    if not read_at:
        if parts[0] == parts[1] and parts[0].is_number:
            return
        raise ProblemError(f"There is no unknown here.{reader.names.misread()}", span)

    # In u_x(1, t) = k*u(1, t), a k that depends on x is meant at x = 1.
    fixed = {symbol: ats for symbol, ats in read_at.items() if all(at.is_number for at in ats)}
    loose = set().union(*(part.free_symbols for part in parts))
    for symbol in loose & fixed.keys():
        if len(fixed[symbol]) > 1:
            message = f"This ties several values of {symbol}, so a bare {symbol} has no meaning."
            raise ProblemError(message, span)
    if loose & {*fixed, *domain.normals.values()}:
        point = {symbol: next(iter(ats)) for symbol, ats in fixed.items() if len(ats) == 1}
        parts = [domain.restrict(part, point) for part in parts]
    left, right, where = parts
    for side in (left, right):
        check_value(side, span, reader)
        if not reader.names.is_complex and side.has(sympy.I):
            raise ProblemError(
                "This is not real: it takes a root or a logarithm of a negative number. "
                "For complex values, write them with I.",
                span,
            )
    over = tuple(x for x in domain.variables if x not in fixed and (x in read_at or x in loose))
    yield Relation(left, right, over, span, where)


def _distinct(conditions: Sequence[Relation]) -> list[Relation]:
    """Drop repeats, and refuse two values for one thing."""
    kept: dict[tuple[sympy.Basic, ...], list[Relation]] = {}
    for condition in conditions:
        alike = kept.setdefault((condition.left, condition.where), [])
        gaps = [condition.right - other.right for other in alike]
        for gap, other in zip(gaps, alike, strict=True):
            if gap.is_Rational and gap != 0:
                message = f"This condition contradicts another: {other.span}."
                raise ProblemError(message, condition.span)
        if 0 not in gaps:
            alike.append(condition)
    return [condition for alike in kept.values() for condition in alike]
