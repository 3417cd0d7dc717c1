"""The built-ins that take vectors, variables or comparisons: `grad`, `diff`, `where`..."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language import functions
from symde.language.limits import Refusal, check_order
from symde.language.tree import Node
from symde.problem.expressions import calculus
from symde.problem.expressions.calculus import Quantity
from symde.problem.model import carry_out

if TYPE_CHECKING:
    from symde.problem.expressions.reader import Reader


def evaluate(name: str, arguments: Sequence[Node], reader: Reader) -> Quantity:
    space, first = reader.domain.spatial, arguments[0]
    match name:
        case "where":
            condition = reader.truth(first)
            one = _branch(arguments[1], condition, True, reader)
            other = _branch(arguments[2], condition, False, reader)
            return functions.apply(sympy.Piecewise, (one, condition), (other, True))
        case "sum" | "prod":
            raise Refusal(f"{name} runs over an index, as in {name}(i^2, i, 1, 9).")
        case "dot":
            return calculus.dot(*map(reader.read, arguments))
        case "diff":
            by = _diff_variables(arguments[1:], reader)
            return calculus.each(lambda part: calculus.differentiate(part, by), reader.read(first))
        case "grad":
            operand = reader.scalar(first)
            return tuple(calculus.differentiate(operand, [x]) for x in space)
        case "div":
            pairs = zip(calculus.vector(reader.read(first), len(space)), space, strict=True)
            return calculus.add([calculus.differentiate(part, [x]) for part, x in pairs])
    return calculus.each(
        lambda part: calculus.add([calculus.differentiate(part, [x, x]) for x in space]),
        reader.read(first),
    )


def _branch(node: Node, condition: Boolean, taken_if: bool, reader: Reader) -> sympy.Expr:
    with reader.demands.apart() as demands:
        value = reader.scalar(node)
    if demands:
        when = carry_out(condition if taken_if else ~condition)
        reader.demands.add(demand.under(when) for demand in demands)
    return value


def _diff_variables(nodes: Sequence[Node], reader: Reader) -> list[sympy.Symbol]:
    """The variables of `diff(u, x, 2, y)`, one for each order."""
    by: list[sympy.Symbol] = []
    may_count = False
    for node in nodes:
        is_variable = node.text in reader.names.variables or node.text in reader.bound
        if node.kind == "name" and (is_variable or not may_count):
            by.append(reader.variable(node.text))
            may_count = True
            continue
        count = reader.scalar(node)
        if not (may_count and count.is_Integer and count >= 0):
            raise ProblemError("Expected a variable, or a whole order after one.", node.span)
        check_order(int(count), node.span)
        by[-1:], may_count = by[-1:] * int(count), False
    return by
