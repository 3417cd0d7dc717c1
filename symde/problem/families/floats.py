"""Where the floats of a template would differ from the exact numbers of its members."""

from collections.abc import Mapping

import numpy as np
import sympy

from symde.language.nodes import SWITCHES, Applied, Value, find
from symde.problem.geometry.numeric import evaluate


def jumps_by_rounding(expression: sympy.Expr, slots: set[sympy.Dummy]) -> bool:
    """Written out, `floor(i/49)` is 1 for i = 49. In floats, it is 0."""
    jumps = find(expression, *SWITCHES)
    return any(
        not _is_exact(side)
        for jump in jumps
        if jump.free_symbols and jump.free_symbols <= slots
        for side in jump.args
        if not (side.is_number and isinstance(jump, sympy.Rel))
    )


def _is_exact(term: sympy.Expr) -> bool:
    """Whether floats compute it without rounding."""
    if term.is_Rational:
        return bool(term.q.bit_count() == 1)
    if term.is_Pow:
        return bool(term.exp.is_Integer and term.exp > 0 and _is_exact(term.base))
    is_plain = term.is_Symbol or term.is_Add or term.is_Mul or isinstance(term, SWITCHES)
    return is_plain and all(map(_is_exact, term.args))


def divisors(
    expression: sympy.Expr, numbers: Mapping[sympy.Symbol, np.ndarray], size: int
) -> list[np.ndarray]:
    """The reciprocals of those that are known, outside the branches of a `where`."""
    always = expression.xreplace({own: sympy.Dummy() for own in find(expression, sympy.Piecewise)})
    return [
        evaluate(1 / own.base, {**numbers, sympy.Dummy(): np.zeros(size)})
        for own in find(always, sympy.Pow)
        if own.exp.is_negative
        and own.free_symbols <= numbers.keys()
        and not find(own, Applied, Value)
    ]
