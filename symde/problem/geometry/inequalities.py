"""A region's inequalities, rewritten so that each bounds it by one smooth side."""

from functools import lru_cache

import sympy
from sympy.logic.boolalg import Boolean

from symde.language.limits import Refusal
from symde.language.nodes import Distance, find

# Each abs, min or max can double the number of sides.
MAX_KINKS = 8


@lru_cache(maxsize=8192)
def level_of(inequality: sympy.Rel) -> sympy.Expr:
    """What is negative where the inequality holds."""
    return inequality.lts - inequality.gts


def solid_of(level: sympy.Expr) -> Distance | None:
    """The distance that a level is, up to its sign, if that is taken at distinct variables."""
    distance = level.as_coeff_Mul()[1]
    is_plain = isinstance(distance, Distance) and all(at.is_Symbol for at in distance.point)
    return distance if is_plain and len({*distance.point}) == len(distance.point) else None


def extent(region: Boolean, level: sympy.Expr) -> Boolean:
    """Where, on a level, the region ends as that turns positive."""
    signs = {level: True, -level: False}
    own = {a: signs[level_of(a)] for a in find(region, sympy.Rel) if level_of(a) in signs}
    within, beyond = (
        sympy.sympify(region.xreplace({a: sympy.sympify(s == side) for a, s in own.items()}))
        for side in (True, False)
    )
    return sympy.to_nnf(within & ~beyond, False)


def smooth_sides(region: Boolean) -> Boolean:
    """`|x| + |y| < 1` as four half-planes, and `x^2 > 1` as two."""
    region = sympy.to_nnf(region, False)
    return region.xreplace({each: _unfold(each) for each in find(region, sympy.Rel)})


def _unfold(inequality: sympy.Rel) -> Boolean:
    if isinstance(inequality, sympy.Eq | sympy.Ne):
        raise Refusal("A region is made of inequalities, such as x^2 + y^2 < 1.")
    level = level_of(inequality)
    kinks = find(level, sympy.Abs, sympy.Max, sympy.Min)
    if len(kinks) > MAX_KINKS:
        raise Refusal(f"Too many corners in one inequality: the limit is {MAX_KINKS}.")
    for term in sympy.Add.make_args(level) if kinks else ():
        factor, kink = term.as_independent(*level.free_symbols, as_Add=False)
        if isinstance(kink, sympy.Abs | sympy.Max | sympy.Min):
            options = (kink.args[0], -kink.args[0]) if isinstance(kink, sympy.Abs) else kink.args
            join = sympy.And if bool(factor > 0) != isinstance(kink, sympy.Min) else sympy.Or
            return join(*(smooth_sides(level - term + factor * each < 0) for each in options))
    if len(level.free_symbols) == 1 and level.is_polynomial() and sympy.degree(level) == 2:
        (x,) = level.free_symbols
        a, b, c = level.as_poly(x).all_coeffs()
        if (b**2 - 4 * a * c).is_positive:
            middle, half = -b / (2 * a), sympy.sqrt(b**2 - 4 * a * c) / abs(2 * a)
            low, high = middle - half, middle + half
            return (x > low) & (x < high) if a > 0 else (x < low) | (x > high)
    return inequality


@lru_cache(maxsize=8192)
def plane_of(level: sympy.Expr) -> tuple[sympy.Symbol, sympy.Expr] | None:
    """The variable and its value, if the level is a plane across an axis."""
    if len(level.free_symbols) == 1:
        (x,) = level.free_symbols
        if level.is_polynomial(x) and (slope := level.diff(x)).is_number and slope != 0:
            return x, -level.subs(x, 0) / slope
    return None
