"""Polynomials of degree two at most, read exactly and without SymPy's slow expansion."""

from collections.abc import Mapping
from fractions import Fraction
from functools import reduce

import numpy as np
import sympy

from symde.meshing.levels import Quadric

# The weight of each product of coordinates, which are given by their sorted numbers.
Terms = dict[tuple[int, ...], Fraction]

# A centre further from the box than this would cost more digits than it saves.
FAR = 1e3


def terms_of(node: sympy.Expr, known: Mapping[sympy.Symbol, Terms]) -> Terms | None:
    if node.is_Symbol:
        return known.get(node)
    if node.is_Rational:
        return {(): Fraction(node.p, node.q)}
    if node.is_Add or node.is_Mul:
        parts = []
        for part in node.args:
            if (own := terms_of(part, known)) is None:
                return None
            parts.append(own)
        found = reduce(plus if node.is_Add else times, parts)
    elif node.is_Pow and node.exp == 2 and (base := terms_of(node.base, known)) is not None:
        found = times(base, base)
    elif node.is_number and node.is_real:
        return {(): Fraction(float(node))}
    else:
        return None
    return found if degree(found) <= 2 else None


def degree(terms: Terms) -> int:
    return max((len(key) for key, weight in terms.items() if weight), default=0)


def plus(a: Terms, b: Terms) -> Terms:
    return a | {key: a[key] + weight if key in a else weight for key, weight in b.items()}


def times(a: Terms, b: Terms) -> Terms:
    products = ({tuple(sorted(k + m)): v * w} for k, v in a.items() for m, w in b.items())
    return reduce(plus, products)


def scaled(terms: Terms) -> Terms:
    """The same for every multiple of a polynomial: its largest weight of top degree is 1."""
    top = degree(terms)
    lead = max((terms[key] for key in sorted(terms) if len(key) == top), key=abs)
    return {key: weight / lead for key, weight in terms.items() if weight}


def quadric(terms: Terms, dimension: int) -> Quadric:
    """Measured from its centre, where it has one, so that a small circle keeps its digits."""
    matrix, slope = np.zeros((dimension, dimension)), np.zeros(dimension)
    for key, weight in terms.items():
        if key:
            (matrix if len(key) == 2 else slope)[key] = weight
    matrix = (matrix + matrix.T) / 2
    origin = np.linalg.lstsq(matrix, -slope / 2, rcond=1e-12)[0].astype(float)
    if abs(origin).max() > FAR:
        origin[:] = 0
    exact, constant = [Fraction(own) for own in origin], Fraction(0)
    for key, weight in terms.items():
        constant += reduce(Fraction.__mul__, (exact[axis] for axis in key), weight)
    return Quadric(origin, matrix, slope + 2 * matrix @ origin, float(constant))
