"""Equations of first order as densities, fluxes and a rest, following how they are written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import sympy

from symde.compiler.form import UnfitError
from symde.language.nodes import Value, find
from symde.problem.model import Problem, Relation, carry_out

ZERO, ONE = sympy.S.Zero, sympy.S.One
Table = dict[sympy.Expr, sympy.Expr]


@dataclass
class Balance:
    """The density's rate, plus each factor times the slope of its flux, plus the rest, is zero.

    `fluxes` lists a variable, a factor and a flux. Symbols stand for the unknowns.
    """

    density: sympy.Expr = ZERO
    fluxes: list[tuple[sympy.Symbol, sympy.Expr, sympy.Expr]] = field(default_factory=list)
    rest: sympy.Expr = ZERO
    # Whether a product was read as the slope of a flux.
    is_integrated: bool = False


def balance_of(equation: Relation, problem: Problem, symbols: Table) -> Balance:
    """`symbols` has one for each unknown's plain value."""
    own, unknowns = Balance(), [*dict.fromkeys(symbols.values())]
    terms = [
        (factor.xreplace(symbols), variable, operand.xreplace(symbols))
        for factor, variable, operand in _terms(equation.left - equation.right)
    ]
    rates = [(factor, operand) for factor, variable, operand in terms if variable == problem.time]
    if len(rates) == 1 and rates[0][0].has(problem.time, *unknowns):
        terms = [(factor / rates[0][0], variable, operand) for factor, variable, operand in terms]
    for factor, variable, operand in terms:
        if variable is None:
            own.rest += factor * operand
        elif variable == problem.time:
            if factor.has(problem.time, *unknowns):
                raise UnfitError("The rates in this equation are not those of one density.")
            own.density += factor * operand
        elif factor.has(*unknowns) and len(unknowns) == 1:
            own.is_integrated = True
            own.fluxes += [(variable, *pair) for pair in _integrated(factor, operand, *unknowns)]
            own.rest += factor * operand.diff(variable)
        else:
            own.fluxes.append((variable, factor, operand))
    return own


def _terms(node: sympy.Expr) -> Iterator[tuple[sympy.Expr, sympy.Symbol | None, sympy.Expr]]:
    """Factors times the derivative of an operand by one variable, or by none."""
    if not has_slope(node):
        yield ONE, None, carry_out(node)
    elif node.is_Add:
        for term in node.args:
            yield from _terms(term)
    elif isinstance(node, Value):
        yield ONE, node.point[node.orders.index(1)], node.of(node.name, node.point)
    elif isinstance(node, sympy.Derivative) and not has_slope(node.expr):
        yield ONE, node.variables[0], carry_out(node.expr)
    elif node.is_Mul and len(inner := [own for own in node.args if has_slope(own)]) == 1:
        outer = carry_out(sympy.Mul(*(own for own in node.args if own is not inner[0])))
        for factor, variable, operand in _terms(inner[0]):
            yield outer * factor, variable, operand
    else:
        raise UnfitError("A balance law is linear in the slopes of its unknowns.")


def has_slope(node: sympy.Expr) -> bool:
    return any(any(own.orders) for own in find(node, Value)) or any(
        find(own, Value) for own in find(node, sympy.Derivative)
    )


def _integrated(
    factor: sympy.Expr, operand: sympy.Expr, unknown: sympy.Symbol
) -> Iterator[tuple[sympy.Expr, sympy.Expr]]:
    """Known factors and fluxes, for the speed of a single unknown."""
    speed = factor * operand.diff(unknown)
    is_plain = speed.as_independent(unknown, as_Add=False)[1].free_symbols <= {unknown}
    for term in [speed] if is_plain else sympy.Add.make_args(sympy.expand_mul(speed)):
        known, own = term.as_independent(unknown, as_Add=False)
        if not own.free_symbols <= {unknown}:
            raise UnfitError("This speed is not that of a flux.")
        # SymPy's searching methods can take minutes.
        flux = sympy.integrate(own, unknown, meijerg=False, heurisch=False, risch=False)
        if flux.has(sympy.Integral):
            flux = sympy.integrate(own.rewrite(sympy.Piecewise), unknown, manual=True)
        if flux.has(sympy.Integral, sympy.I, sympy.RootSum):
            raise UnfitError("This speed has no flux in closed form.")
        yield known, flux


def solved_for(
    residuals: Sequence[sympy.Expr], unknowns: Sequence[sympy.Symbol]
) -> dict[sympy.Symbol, sympy.Expr]:
    """One unknown from each residual. Those that hold fewest go first, and must be linear in it."""
    found: dict[sympy.Symbol, sympy.Expr] = {}
    pending = list(residuals)
    while pending:
        pending.sort(key=lambda own: len(own.free_symbols & {*unknowns}))
        residual = pending.pop(0)
        slopes = {own: residual.diff(own) for own in reversed(unknowns) if residual.has(own)}
        linear = [own for own, slope in slopes.items() if slope != 0 and not slope.has(own)]
        if not linear:
            raise UnfitError("This cannot be solved for an unknown.")
        unknown = min(linear, key=lambda own: slopes[own].has(*unknowns))
        step = {unknown: -residual.xreplace({unknown: ZERO}) / slopes[unknown]}
        found = {own: value.xreplace(step) for own, value in found.items()} | step
        pending = [own.xreplace(step) for own in pending]
    return found
