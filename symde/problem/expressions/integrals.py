"""`integral` between limits and `caputo`, each as an integral over one variable."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import sympy

from symde.errors import ProblemError
from symde.language.functions import power, substitute
from symde.language.limits import Refusal, check_order
from symde.language.nodes import Integral, RealPower, Value, find
from symde.language.tree import Node
from symde.problem.demands import Demand, rewritten
from symde.problem.expressions import algebra, calculus
from symde.problem.expressions.algebra import Quantity
from symde.problem.model import carry_out

if TYPE_CHECKING:
    from symde.problem.expressions.reader import Reader


def integral(arguments: Sequence[Node], reader: Reader) -> Quantity:
    body, by, *ends = arguments
    if by.kind != "name":
        raise ProblemError("Expected a name here, as in integral(u(s), s, 0, 1).", by.span)
    low, high = (carry_out(reader.scalar(end)) for end in ends)
    if low.has(sympy.I, sympy.nan, sympy.zoo) or high.has(sympy.I, sympy.nan, sympy.zoo):
        raise Refusal("The limits of an integral must be real.")
    # A variable stays one while the body is read, for the body may reach it through other names.
    symbol = reader.names.variables.get(by.text) or sympy.Dummy(by.text, real=True)
    with reader.demands.apart() as demands:
        integrand = reader.within({**reader.bound, by.text: symbol}).read(body)
    reader.demands.add(demands_between(demands, symbol, low, high))
    whole = sympy.Tuple(*algebra.flat(integrand))
    if symbol.is_Dummy and not whole.has(symbol):
        for value in sympy.ordered(find(whole, Value)):
            if value.free_symbols & {*reader.names.variables.values()}:
                raise Refusal(
                    f"Nothing under this integral depends on {by.text}. "
                    f"Write the arguments of {value.name}, to show where it is read."
                )
    return algebra.each(lambda part: between(part, symbol, low, high), integrand)


def caputo(arguments: Sequence[Node], reader: Reader) -> sympy.Expr:
    operand, by, order = map(reader.scalar, arguments)
    if by not in reader.domain.variables:
        raise ProblemError("Expected a variable, as in caputo(u, t, 0.5).", arguments[1].span)
    if not (order.is_number and order.is_positive and order.is_finite):
        message = "The order of a Caputo derivative must be a known positive number."
        raise ProblemError(message, arguments[2].span)
    whole = int(sympy.ceiling(order))
    check_order(whole, arguments[2].span)
    derivative = calculus.differentiate(operand, [by] * whole)
    if (gap := whole - order).is_zero:
        return derivative
    now = sympy.Dummy(real=True)
    start = reader.domain.variables[by].low
    memory = between(derivative * power(now - by, gap - 1), by, start, now, "s")
    return memory.xreplace({now: by}) / sympy.gamma(gap)


def localised(expression: sympy.Expr) -> sympy.Expr:
    """With each Caputo derivative as the whole derivative that takes as many conditions."""

    def local(node: Integral) -> sympy.Expr:
        ((s, _, now),) = node.limits
        for factor in sympy.Mul.make_args(node.function):
            if isinstance(factor, sympy.Pow | RealPower) and factor.args[0] == now - s:
                rest = (node.function / factor).xreplace({s: now})
                if factor.args[1].is_negative and rest.has(Value):
                    return rest
        return node

    if not find(expression, Integral):
        return expression
    return expression.replace(lambda node: isinstance(node, Integral), local)


def demands_between(
    demands: Collection[Demand], symbol: sympy.Symbol, low: sympy.Expr, high: sympy.Expr
) -> list[Demand]:
    if not demands:
        return []
    dummy = sympy.Dummy(symbol.name, real=True)
    return [
        replace(demand, limits=(sympy.Tuple(dummy, low, high), *demand.limits))
        for demand in rewritten(demands, partial(substitute, values={symbol: dummy}))
    ]


def between(
    integrand: sympy.Expr, symbol: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, name: str = ""
) -> sympy.Expr:
    if calculus.may_lose_jump(integrand, {symbol}):
        raise Refusal("Under an integral, the derivative of a step needs heaviside, not where.")
    dummy = sympy.Dummy(name or symbol.name, real=True)
    return Integral(substitute(carry_out(integrand), {symbol: dummy}), (dummy, low, high))


READERS = {"integral": integral, "caputo": caputo}
