"""A large family of ODEs as a `Problem`, whose relations are built on demand."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import sympy

from symde.errors import ProblemError, Span
from symde.language.indices import too_many_members
from symde.language.limits import MAX_SPELT_OUT
from symde.language.nodes import Value, find
from symde.language.shapes import Shapes
from symde.language.tree import Node
from symde.problem.expressions.reader import Reader
from symde.problem.expressions.texts import read_text
from symde.problem.families.reading import FEW, read_system
from symde.problem.families.rows import TooLarge, rows_of
from symde.problem.families.system import OnDemand, Share, System
from symde.problem.families.templates import Templates
from symde.problem.given import Bindings
from symde.problem.model import Problem, Relation, Unknown
from symde.problem.naming.signatures import Signature


def as_one_system(
    text: str, nodes: Sequence[Node], given: Bindings, edition: int, tree_of: Callable[[str], Node]
) -> Problem | None:
    """None if its families are to be written out."""
    shapes = Shapes(nodes, given.solids, given.names)
    templates = Templates(nodes, given.numbers, shapes, given.arrays, given.names)
    size = 0
    try:
        size = max(rows_of(own, templates).size for own in nodes)
        if size <= FEW:
            return None
        system, reader = read_system(nodes, templates, given)
    except TooLarge:
        raise
    except ProblemError as error:
        if size > MAX_SPELT_OUT:
            raise ProblemError(f"{error}\n{too_many_members(size)}") from None
        return None

    (variable,) = reader.domain.variables.values()
    time = variable.symbol

    @cache
    def later() -> Reader:
        unknowns = dict.fromkeys(system.names, system.spans[0])
        names = replace(reader.names, unknowns=unknowns, certain=frozenset(unknowns), given=given)
        signature = Signature((variable.name,), (variable.name,))
        return Reader(names, dict.fromkeys(unknowns, signature), reader.shape)

    def reading(is_scalar: bool, text: str) -> Any:
        return read_text(later(), (), edition, tree_of, is_scalar, text)

    def relations(shares: Sequence[Share], spans: Sequence[Span], *over: sympy.Symbol) -> Any:
        return OnDemand(system, len(spans), partial(_relation, system, shares, spans, over))

    return Problem(
        text=text,
        variables=(variable,),
        time=time if reader.names.time else None,
        unknowns=tuple(Unknown(name, (time,)) for name in system.names),
        equations=relations(system.equations, system.spans, time),
        conditions=relations(system.conditions, system.condition_spans),
        functions=given.functions,
        expression=partial(reading, True),
        quantity=partial(reading, False),
        call_order=(0,),
        numbers=given.numbers,
        edition=edition,
        spatial=reader.domain.spatial,
        arrays=given.arrays,
    )


def _relation(
    system: System,
    shares: Sequence[Share],
    spans: Sequence[Span],
    over: tuple[sympy.Symbol, ...],
    row: int,
) -> Relation:
    """With the terms of the highest derivative on the left."""
    terms = sympy.Add.make_args(system.residual(shares, row))
    orders = [max((v.orders[0] for v in find(own, Value)), default=-1) for own in terms]
    top = max(orders)
    left = sympy.Add(*(own for own, order in zip(terms, orders, strict=True) if order == top))
    right = sympy.Add(*(-own for own, order in zip(terms, orders, strict=True) if order < top))
    return Relation(left, right, over, spans[row])
