"""Levels that are polynomials, and the ellipsoids among them."""

from collections import defaultdict
from fractions import Fraction
from functools import lru_cache, reduce
from math import prod
from typing import NamedTuple

import numpy as np
import sympy

from symde.problem.geometry.numeric import Array

# The coefficient of each product of powers. Exact, for a small circle far from the origin.
Polynomial = dict[tuple[int, ...], Fraction]

MAX_DEGREE = 12
MAX_AXES = 4
# A quadric that is flatter than this along some direction is taken to be open there.
FLATNESS = 1e-10


class Ellipsoid(NamedTuple):
    """The points `centre + frame @ direction`. The level is positive inside a hole."""

    axes: tuple[sympy.Symbol, ...]
    centre: Array
    frame: Array
    is_hole: bool

    @property
    def bounds(self) -> Array:
        """Shape: (axis, end)."""
        return self.centre[:, None] + np.linalg.norm(self.frame, axis=1)[:, None] * [-1, 1]


@lru_cache(maxsize=8192)
def polynomial_of(level: sympy.Expr) -> tuple[tuple[sympy.Symbol, ...], Polynomial] | None:
    """The variables of a level, and a polynomial in them that has its sign."""
    axes = tuple(sorted(level.free_symbols, key=lambda x: x.name))
    if not 0 < len(axes) <= MAX_AXES:
        return None
    offset, rest = level.as_coeff_Add()
    factor, root = rest.as_coeff_Mul()
    try:
        if root.is_Pow and root.exp is sympy.S.Half and offset * factor < 0:
            sign = {(0,) * len(axes): Fraction(1 if factor > 0 else -1)}
            parts = [_expanded(each, axes) for each in (root.base, -((offset / factor) ** 2))]
            return axes, _product(sign, _sum(parts))
        return axes, _expanded(level, axes)
    except (ValueError, OverflowError):
        return None


@lru_cache(maxsize=8192)
def ellipsoid_of(level: sympy.Expr) -> Ellipsoid | None:
    if not (found := polynomial_of(level)) or max(map(sum, found[1]), default=0) != 2:
        return None
    axes, terms = found
    matrix, slope = np.zeros((len(axes), len(axes))), np.zeros(len(axes))
    for powers, coefficient in terms.items():
        at = [axis for axis, power in enumerate(powers) for _ in range(power)]
        if len(at) == 1:
            slope[at[0]] = coefficient
        elif at:
            matrix[at[0], at[1]] += float(coefficient) / 2
            matrix[at[1], at[0]] += float(coefficient) / 2
    values, vectors = np.linalg.eigh(matrix)
    if values[0] * values[-1] <= FLATNESS * np.abs(values).max() ** 2:
        return None
    centre = np.linalg.solve(matrix, -slope / 2)
    exact = [*map(Fraction, centre)]
    depth = float(sum(c * prod(map(pow, exact, powers)) for powers, c in terms.items()))
    if depth * values[0] >= 0:
        return None
    return Ellipsoid(axes, centre, vectors * np.sqrt(-depth / values), depth > 0)


def _expanded(node: sympy.Expr, axes: tuple[sympy.Symbol, ...]) -> Polynomial:
    """Raises `ValueError` for what is no polynomial."""
    if node.is_Symbol:
        return {tuple(int(x == node) for x in axes): Fraction(1)}
    if node.is_Rational:
        return {(0,) * len(axes): Fraction(node.p, node.q)}
    if node.is_Add:
        return _sum([_expanded(term, axes) for term in node.args])
    if node.is_Mul:
        return reduce(_product, (_expanded(factor, axes) for factor in node.args))
    if node.is_Pow and node.exp.is_Integer and 0 < node.exp.p <= MAX_DEGREE:
        return reduce(_product, [_expanded(node.base, axes)] * node.exp.p)
    if node.is_number and node.is_real:
        return {(0,) * len(axes): Fraction(float(node))}
    raise ValueError(node.func)


def _sum(terms: list[Polynomial]) -> Polynomial:
    total: Polynomial = defaultdict(Fraction)
    for term in terms:
        for powers, coefficient in term.items():
            total[powers] += coefficient
    return {powers: coefficient for powers, coefficient in total.items() if coefficient}


def _product(one: Polynomial, other: Polynomial) -> Polynomial:
    if max(map(sum, one), default=0) + max(map(sum, other), default=0) > MAX_DEGREE:
        raise ValueError("The degree is too high.")
    total: Polynomial = defaultdict(Fraction)
    for left, a in one.items():
        for right, b in other.items():
            total[tuple(map(int.__add__, left, right))] += a * b
    return {powers: coefficient for powers, coefficient in total.items() if coefficient}
