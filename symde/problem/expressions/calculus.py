"""Derivatives."""

from collections.abc import Collection, Sequence
from functools import reduce

import sympy

from symde.language.limits import MAX_ORDER, Refusal, check_size
from symde.language.nodes import BREAKING, Applied, Integral, Value, find
from symde.language.slopes import slope

# The jumps that SymPy's derivative passes over in silence.
STEPS = (sympy.Piecewise, sympy.floor, sympy.Mod)


def differentiate(expression: sympy.Expr, by: Sequence[sympy.Symbol]) -> sympy.Expr:
    """The derivative. It stays unevaluated where carrying it out could lose a jump."""
    order = _order(expression) + len(by)
    if order > MAX_ORDER:
        raise Refusal(f"This derivative has order {order}; the limit is {MAX_ORDER}.")
    for integral in find(expression, Integral):
        for step in find(integral.function, *STEPS):
            if step.has(*by) and step.has(*integral.variables):
                raise Refusal("To differentiate this integral, split it at its kernel's step.")
    if isinstance(expression, Applied) and not _hides_chain(expression):
        return reduce(slope, by, expression)
    if any(1 / own in find(expression, sympy.Pow) for own in find(expression, sympy.Abs)):
        expression = expression.replace(sympy.Mul, _with_signs)
    if by and expression.has(Value, *BREAKING):
        check_size(expression)
        return sympy.Derivative(expression, *by, evaluate=False)
    for symbol in by:
        expression = slope(expression, symbol)
        check_size(expression)
    return expression


def _with_signs(*factors: sympy.Expr) -> sympy.Expr:
    """A product with x/abs(x) as sign(x), which shows its jump."""
    product = sympy.Mul(*factors)
    for base, exponent in (own.as_base_exp() for own in factors):
        if isinstance(base, sympy.Abs) and exponent == -1 and not product.has(Value):
            rest, (inner,) = product * base, base.args
            if inner.is_real and sympy.denom(own := sympy.cancel(rest / inner)) == sympy.denom(
                rest
            ):
                return own * sympy.sign(inner)
    return product


def may_lose_jump(expression: sympy.Expr, symbols: Collection[sympy.Symbol]) -> bool:
    """Whether carrying out its derivatives by these symbols could drop a point load."""
    return any(
        derivative.has(*STEPS) and any(symbol in symbols for symbol in derivative.variables)
        for derivative in find(expression, sympy.Derivative)
    )


def _hides_chain(node: Applied) -> bool:
    """Whether it is a given function of an expression, which needs the chain rule."""
    return not isinstance(node, Value) and not all(at.is_Atom for at in node.point)


def _order(expression: sympy.Basic) -> int:
    if isinstance(expression, Applied):
        return sum(expression.orders)
    if isinstance(expression, sympy.Derivative):
        return _order(expression.expr) + expression.derivative_count
    return max(map(_order, expression.args), default=0)
