"""An equation as a rest less the divergence of a flux, and its point and line loads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sympy

from symde.compiler.form import UnfitError
from symde.compiler.interfaces.distributions import regular
from symde.compiler.tested.places import KINKS
from symde.language.nodes import SWITCHES, Given, Value, find
from symde.language.slopes import slope
from symde.problem.model import carry_out

ZERO = sympy.S.Zero


def order(expression: sympy.Basic) -> int:
    """That of the highest derivative of an unknown, with derivatives carried out."""
    return max((sum(value.orders) for value in find(carry_out(expression), Value)), default=0)


def lowered(value: Value, axis: int) -> Value:
    return value.of(value.name, value.point, [n - (i == axis) for i, n in enumerate(value.orders)])


def jumps(expression: sympy.Basic) -> bool:
    """So does a kink that is differentiated, or that divides, as in x/abs(x)."""
    inner = [own.expr for own in find(expression, sympy.Derivative)]
    for power in find(expression, sympy.Pow):
        if not (power.exp.is_nonnegative or power.base.is_positive or power.has(Value)):
            inner.append(power.base)
    return bool(find(expression, *SWITCHES) or find(sympy.Tuple(*inner), *KINKS))


def may_jump(expression: sympy.Basic) -> bool:
    return jumps(expression) or bool(find(expression, Given))


def differentiated(expression: sympy.Basic) -> sympy.Tuple:
    """The operands of all derivatives, each as it stands before its last one."""
    return sympy.Tuple(*map(_operand, find(expression, sympy.Derivative)))


def _operand(node: sympy.Derivative) -> sympy.Expr:
    *inner, _ = node.variables
    return sympy.Derivative(node.expr, *inner, evaluate=False) if inner else node.expr


@dataclass(frozen=True)
class Balance:
    """`rest - div(flux)`."""

    rest: sympy.Expr
    flux: tuple[sympy.Expr, ...]

    def times(self, factor: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> "Balance":
        """The product with a continuous factor that holds no derivative of an unknown."""
        drift = (slope(factor, x) * own for x, own in zip(symbols, self.flux, strict=True))
        return Balance(factor * self.rest + sympy.Add(*drift), tuple(factor * f for f in self.flux))


class Splitter:
    """Moves second derivatives into the flux, and with them the gradients of the `pressures`."""

    def __init__(self, symbols: Sequence[sympy.Symbol], pressures: Collection[str]) -> None:
        self.symbols, self.pressures = symbols, pressures

    def __call__(self, expression: sympy.Expr) -> Balance:
        try:
            return self.as_written(expression)
        except UnfitError:
            # In k*u_xx it is u_x that is continuous where k jumps, so k is no part of the flux.
            if may_jump(differentiated(expression)):
                raise
            return self.by_slopes(regular(expression))

    def by_slopes(self, expression: sympy.Expr) -> Balance:
        """With the derivatives carried out, and the equation divided by its leading factor."""
        seconds = sorted((v for v in find(expression, Value) if sum(v.orders) > 1), key=str)
        symbols = {value: sympy.Dummy(real=True) for value in seconds}
        plain = expression.xreplace(symbols)
        factors = [plain.diff(symbol) for symbol in symbols.values()]
        if not seconds or any(factor.has(*symbols.values()) for factor in factors):
            raise UnfitError("Fitted patches need equations that are linear in their curvatures.")
        lead = next((f for f, v in zip(factors, seconds, strict=True) if 2 in v.orders), factors[0])
        rest = plain.xreplace(dict.fromkeys(symbols.values(), ZERO)) / lead
        ratios = (1 if own == lead else sympy.cancel(own / lead) for own in factors)
        return self.as_written(rest + sympy.Add(*map(sympy.Mul, ratios, seconds)))

    def as_written(self, node: sympy.Expr) -> Balance:
        if not self._has_flux(node):
            return Balance(regular(node), (ZERO,) * len(self.symbols))
        if node.is_Add:
            parts = [self.as_written(term) for term in node.args]
            fluxes = zip(*(part.flux for part in parts), strict=True)
            return Balance(
                sympy.Add(*(p.rest for p in parts)), tuple(sympy.Add(*f) for f in fluxes)
            )
        if isinstance(node, Value):
            axes = [axis for axis, count in enumerate(node.orders) if count]
            return self._fluxes({axis: lowered(node, axis) / len(axes) for axis in axes})
        if isinstance(node, sympy.Derivative):
            if jumps(differentiated(flux := _operand(node))):
                raise UnfitError("Fitted patches cannot take the second derivative of a jump.")
            return self._fluxes({self.symbols.index(node.variables[-1]): regular(flux)})
        if node.is_Mul and len(inner := [own for own in node.args if self._has_flux(own)]) == 1:
            factor = regular(sympy.Mul(*(own for own in node.args if own is not inner[0])))
            if not order(factor) and not may_jump(factor):
                return self.as_written(inner[0]).times(factor, self.symbols)
        if order(node) < 2 and not find(node, sympy.Derivative):
            return Balance(regular(node), (ZERO,) * len(self.symbols))
        raise UnfitError(
            "Fitted patches need this equation as a divergence plus lower terms, as in "
            "div(k*grad(u)) = f, with any factor that jumps or holds a slope inside the div."
        )

    def _fluxes(self, parts: dict[int, sympy.Expr]) -> Balance:
        return Balance(ZERO, tuple(-parts.get(axis, ZERO) for axis in range(len(self.symbols))))

    def _has_flux(self, node: sympy.Expr) -> bool:
        derivatives = find(node, sympy.Derivative)
        return (
            any(sum(v.orders) > (v.name not in self.pressures) for v in find(node, Value))
            or jumps(differentiated(node))
            or any(
                order(own) > 1 or any(v.name in self.pressures for v in find(own, Value))
                for own in derivatives
            )
        )


def loads(expression: sympy.Expr) -> list[tuple[sympy.Expr, list[sympy.Expr]]]:
    """Each term with deltas, as its other factors and the arguments of the deltas."""
    if not expression.has(sympy.DiracDelta):
        return []
    if any(own.has(sympy.DiracDelta) for own in find(expression, sympy.Derivative)):
        raise UnfitError("Fitted patches cannot take the derivative of a delta.")
    hidden = {own: sympy.Dummy() for own in find(expression, sympy.Derivative, sympy.Piecewise)}
    if any(own.has(sympy.DiracDelta) for own in hidden):
        raise UnfitError("Write a load as a factor times deltas, outside any where(...).")
    symbols = {own: sympy.Dummy() for own in find(expression, sympy.DiracDelta)}
    polynomial = expression.xreplace(hidden | symbols).as_poly(*symbols.values())
    if polynomial is None or max(polynomial.degree_list()) > 1 or any(d.args[1:] for d in symbols):
        raise UnfitError("A load must be a factor times deltas of different arguments.")
    shown = {dummy: own for own, dummy in hidden.items()}
    return [
        (carry_out(f.xreplace(shown)), [d.args[0] for d, n in zip(symbols, own, strict=True) if n])
        for own, f in polynomial.as_dict(native=False).items()
        if any(own)
    ]
