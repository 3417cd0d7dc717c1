"""SymPy's integrals, taken apart one variable at a time."""

from typing import NamedTuple, Self

import sympy


class Peeled(NamedTuple):
    """The outermost integration of an integral; SymPy merges directly nested ones."""

    integrand: sympy.Expr
    dummy: sympy.Symbol
    low: sympy.Expr
    high: sympy.Expr

    @classmethod
    def of(cls, integral: sympy.Integral) -> Self:
        *inner, outer = integral.limits
        return cls(integral.func(integral.function, *inner) if inner else integral.function, *outer)


def hide_integrals(
    expression: sympy.Basic,
) -> tuple[sympy.Basic, dict[sympy.Dummy, sympy.Integral]]:
    """The expression with a symbol for each outermost integral, and what the symbols stand for."""
    symbols = {node: sympy.Dummy(finite=True) for node in expression.atoms(sympy.Integral)}
    if not symbols:
        return expression, {}
    hidden = expression.xreplace(symbols)
    return hidden, {symbol: node for node, symbol in symbols.items() if hidden.has(symbol)}
