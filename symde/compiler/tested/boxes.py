"""Nested integrals over a whole box or one of its planes, as the integrals that a mesh can take."""

import sympy

from symde.language.nodes import Over, Value, find
from symde.problem.model import Problem


def over_boxes(problem: Problem, expression: sympy.Expr) -> sympy.Expr:
    if problem.region != sympy.true or len(problem.spatial) not in (2, 3):
        return expression
    return expression.xreplace(
        {own: _over(problem, own) for own in find(expression, sympy.Integral)}
    )


def _over(problem: Problem, integral: sympy.Integral) -> sympy.Expr:
    ranges = {
        (v.name, v.low, v.high): v.symbol for v in problem.variables if v.symbol in problem.spatial
    }
    bound, integrand = {}, integral
    while isinstance(integrand, sympy.Integral):
        ((dummy, low, high),) = integrand.limits
        if (dummy.name, low, high) not in ranges or not (high - low).is_finite:
            return integral
        bound[dummy], integrand = ranges[dummy.name, low, high], _drawn_in(integrand.function)
    others = [x for x in problem.spatial if x not in bound.values()]
    if (
        len(others) > 1
        or len(others) + len(bound) != len(problem.spatial)
        or integral.free_symbols & {*problem.spatial}
    ):
        return integral
    integrand, names = (
        integrand.xreplace(bound),
        {own.name: own.variables for own in problem.unknowns},
    )
    values = [own for own in find(integrand, Value) if own.point]
    fixed = {
        (x, at)
        for v in values
        for x, at in zip(names[v.name], v.point, strict=True)
        if x != at and x in problem.spatial
    }
    if not others and not fixed:
        return Over(problem.spatial, over_boxes(problem, integrand))
    if (
        not others
        or len(fixed) != 1
        or (pair := fixed.pop())[0] not in others
        or not pair[1].is_number
    ):
        return integral
    x, at = pair
    table = {
        v: v.of(
            v.name,
            [x if own == x else old for own, old in zip(names[v.name], v.point, strict=True)],
            v.orders,
        )
        for v in values
    }
    return Over(problem.spatial, integrand.xreplace(table), x - at)


def _drawn_in(integrand: sympy.Expr) -> sympy.Expr:
    """A number times an integral as one integral: a mean divides by each length in turn."""
    factor, inner = integrand.as_independent(sympy.Integral, as_Add=False)
    if factor.is_number and isinstance(inner, sympy.Integral):
        return inner.func(factor * inner.function, inner.limits[0])
    return integrand
