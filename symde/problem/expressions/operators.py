"""The built-ins that take vectors, variables or comparisons: `grad`, `diff`, `where`..."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language import functions
from symde.language.limits import Refusal, check_order
from symde.language.operators import ALGEBRA
from symde.language.tree import Node
from symde.problem.expressions import algebra, calculus
from symde.problem.expressions.algebra import Quantity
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
            return algebra.zipped(
                lambda a, b: functions.apply(sympy.Piecewise, (a, condition), (b, True)),
                algebra.alike([one, other], "chooses between"),
            )
        case "sum" | "prod":
            raise Refusal(f"{name} runs over an index, as in {name}(i^2, i, 1, 9).")
        case "dot":
            left, right = map(reader.read, arguments)
            is_gradient = (arguments[1].unbracketed().children or arguments)[0].text == "grad"
            if is_gradient and (len(algebra.shape_of(left)), len(algebra.shape_of(right))) == (
                1,
                2,
            ):
                a, b = (own.span for own in arguments)
                raise Refusal(
                    f"This could be read two ways: as the derivative along {a}, which is {b}*{a}, "
                    f"or as transpose({b})*{a}. Write the one that you mean."
                )
            return algebra.dot(left, right)
        case "diff":
            by = _diff_variables(arguments[1:], reader)
            return algebra.each(lambda part: calculus.differentiate(part, by), reader.read(first))
        case "grad":
            operand = algebra.squeezed(reader.read(first))
            if len(algebra.shape_of(operand)) > 1:
                raise Refusal("The gradient of a matrix has three indices. Take that of each row.")
            return algebra.each(
                lambda own: tuple(calculus.differentiate(own, [x]) for x in space), operand
            )
        case "div":
            return _divergence(reader.read(first), space)
    return algebra.each(
        lambda part: algebra.add([calculus.differentiate(part, [x, x]) for x in space]),
        reader.read(first),
    )


def linear(node: Node, reader: Reader) -> Quantity:
    """A call of one of `ALGEBRA`."""
    name, count = node.text, len(node.children)
    if count != ALGEBRA[name]:
        wanted = "one argument" if ALGEBRA[name] == 1 else "two arguments"
        raise Refusal(f"{name} takes {wanted}, and has {count} here.")
    arguments = [algebra.squeezed(reader.read(own)) for own in node.children]
    if name == "curl":
        return _curl(arguments[0], reader.domain.spatial)
    return getattr(algebra, name)(*arguments)


def _divergence(operand: Any, space: Sequence[sympy.Symbol]) -> Quantity:
    if len(algebra.shape_of(operand)) == 2:
        return tuple(_divergence(row, space) for row in operand)
    pairs = zip(algebra.vector(operand, len(space)), space, strict=True)
    return algebra.add([calculus.differentiate(part, [x]) for part, x in pairs])


def _curl(operand: Any, space: Sequence[sympy.Symbol]) -> Quantity:
    """In the plane, a number stands for a vector across it."""

    def slope(part: sympy.Expr, axis: int) -> sympy.Expr:
        return calculus.differentiate(part, [space[axis]])

    match algebra.shape_of(operand), len(space):
        case (3,), 3:
            return tuple(
                slope(operand[i - 1], i - 2) - slope(operand[i - 2], i - 1) for i in range(3)
            )
        case (2,), 2:
            return slope(operand[1], 0) - slope(operand[0], 1)
        case (), 2:
            return slope(operand, 1), -slope(operand, 0)
    raise Refusal(
        "curl takes a vector with a component for each of two or three spatial variables, or a "
        f"number in the plane. This is {algebra.named(algebra.shape_of(operand))}, in {len(space)}."
    )


def _branch(node: Node, condition: Boolean, taken_if: bool, reader: Reader) -> Quantity:
    with reader.demands.apart() as demands:
        value = reader.read(node)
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
