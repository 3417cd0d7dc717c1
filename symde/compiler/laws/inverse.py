"""The unknowns from the densities that are conserved."""

from collections.abc import Sequence

import numpy as np
import sympy

from symde.compiler.form import UnfitError
from symde.compiler.laws.reading import solved_for
from symde.compiler.layout import Layout
from symde.compiler.timed.outset import Outset
from symde.language.nodes import Value, find
from symde.problem.geometry.numeric import evaluate

# A branch is tried on the data at so many points.
POINTS = 500


def unknowns_from(
    symbols: Sequence[sympy.Symbol],
    densities: Sequence[sympy.Expr],
    unknowns: Sequence[sympy.Symbol],
    outset: Outset,
) -> dict[sympy.Symbol, sympy.Expr]:
    """A single density may be nonlinear, as an isotherm is. The data then pick the branch."""
    residuals = [own - symbol for own, symbol in zip(densities, symbols, strict=True)]
    if len(unknowns) > 1 or not densities[0].diff(*unknowns).has(*unknowns):
        return solved_for(residuals, unknowns)
    (unknown,), (symbol,), (density,) = unknowns, symbols, densities
    problem, bounds = outset.problem, Layout(outset.problem).bounds
    random = np.random.default_rng(0)
    rows = (random.uniform(low, high, POINTS) for low, high in bounds)
    points = {own.symbol: row for own, row in zip(problem.variables, rows, strict=True)}
    data = [*outset.values.values()]
    for residual in (own.residual for own in problem.conditions):
        if not any((value := next(iter(find(residual, Value)))).orders):
            data += solved_for([residual.xreplace({value: unknown})], unknowns).values()
    for branch in _branches(density, unknown, symbol):
        back = branch.xreplace({symbol: density})
        pairs = [(evaluate(back.xreplace({unknown: own}), points), own) for own in data]
        if all(np.allclose(found, evaluate(own, points), 1e-6, 1e-12) for found, own in pairs):
            return {unknown: branch}
    raise UnfitError("The unknown does not follow from this density.")


def _branches(density: sympy.Expr, unknown: sympy.Symbol, symbol: sympy.Symbol) -> list[sympy.Expr]:
    rest, term = density.as_independent(unknown, as_Add=True)
    factor, bare = term.as_independent(unknown, as_Add=False)
    if bare.is_Pow and bare.base == unknown and bare.exp.is_number:
        own, power = (symbol - rest) / factor, 1 / bare.exp
        odd = sympy.Piecewise((own**power, own >= 0), (-((-own) ** power), True))
        return [odd] if bare.exp.is_odd else [own**power, -(own**power)]
    top = sympy.together(density - symbol).as_numer_denom()[0].as_poly(unknown)
    return [*sympy.roots(top)] if top is not None and top.degree() < 3 else []
