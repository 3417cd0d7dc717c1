"""Parameters at their present values, for what only shapes the mesh."""

import sympy

from symde.compiler.binding import current
from symde.language.nodes import Parameter, find


def at_present(expression: sympy.Expr) -> sympy.Expr:
    """A template has no parameter that places a feature, so its mesh suits all values."""
    numbers = current().numbers
    return expression.xreplace(
        {
            own: sympy.Rational(repr(numbers[own.name].item()))
            for own in find(expression, Parameter)
            if own.name in numbers and numbers[own.name].numel() == 1
        }
    )
