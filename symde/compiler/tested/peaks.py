"""The known functions in a kernel that may be too narrow for a mesh to notice."""

from collections.abc import Iterator

import sympy

from symde.compiler.tested.present import at_present
from symde.language.nodes import Distance, Given, Value, find

# The known functions that can be narrow and leave no trace away from their place.
PEAKED = (sympy.exp, sympy.cosh, sympy.sech, sympy.tanh, sympy.erf, sympy.erfc, Given)
# So can a power from this one on. A lower limit would have every polynomial searched for peaks.
STEEP = 50


def _is_peaked(node: sympy.Basic) -> bool:
    """So are 2^(-x^2), cos(x)^100, and 1/(1 + x^2), whose denominator stops short of zero."""
    if isinstance(node, sympy.Pow):
        base, power = map(at_present, node.args)
        if power.free_symbols:
            return bool(base.is_positive)
        if (power - STEEP).is_nonnegative:
            return True
        rest, varying = base.as_independent(*node.free_symbols, as_Add=True)
        return bool(power.is_negative and rest.is_positive and varying.free_symbols)
    return isinstance(node, PEAKED)


def peaks_in(node: sympy.Basic) -> Iterator[sympy.Expr]:
    if isinstance(node, Value) or not any(map(_is_peaked, find(node, sympy.Pow, *PEAKED))):
        return
    is_known = not node.has(Value, Distance) and bool(node.free_symbols)
    if is_known and (_is_peaked(node) or isinstance(node, sympy.Add | sympy.Piecewise)):
        yield 1 / node if isinstance(node, sympy.cosh) else node
    if not isinstance(node, sympy.Piecewise):
        for part in node.args:
            yield from peaks_in(part)
