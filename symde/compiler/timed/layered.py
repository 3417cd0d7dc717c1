"""Equations on a line as rows of fluxes' slopes, and fluxes of potentials' slopes."""

from collections.abc import Sequence

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.form import UnfitError
from symde.compiler.line import Layer
from symde.compiler.tested.fluxes import may_jump, order
from symde.language.nodes import RealPower, Value, find
from symde.language.slopes import slope
from symde.problem.model import Problem, carry_out


def _symbol() -> sympy.Dummy:
    return sympy.Dummy(real=True)


class Layering:
    """Gathers the `fluxes` and the `potentials`, each with the symbol that stands for its slope."""

    def __init__(self, problem: Problem, rates: int) -> None:
        (self.x,), self.t = problem.spatial, problem.time
        self.names = [own.name for own in problem.unknowns]
        self.symbols = [own.symbol for own in problem.variables]
        self.jets = [[_symbol() for _ in self.names] for _ in range(rates + 1)]
        self.fields, self.slopes = self.jets[0], [_symbol() for _ in self.names]
        self.fluxes: dict[sympy.Expr, sympy.Dummy] = {}
        self.potentials = dict(zip(self.fields, self.slopes, strict=True))
        self.unsigned: set[int] = set()
        self.haste = _symbol()

    def orders(self, value: Value) -> tuple[int, int]:
        """In time and in space."""
        by = dict(zip(self.symbols, value.orders, strict=True))
        return by[self.t], by[self.x]

    def row(self, node: sympy.Basic) -> sympy.Basic:
        if not find(node, Value):
            return carry_out(node)
        if isinstance(node, Value):
            field, (rate, count) = self.names.index(node.name), self.orders(node)
            if count > 2 or (count and rate):
                raise UnfitError("A front can be followed only up to second derivatives in space.")
            return (
                self._slope((self.fields, self.slopes)[count - 1][field])
                if count
                else (self.jets[rate][field])
            )
        if isinstance(node, sympy.Derivative):
            if {*node.variables} != {self.x}:
                return self.row(carry_out(node))
            return self._slope(self.plain(self._operand(node)))
        if node.is_Mul and (gathered := self._gathered(node)) is not None:
            return gathered
        return node.func(*map(self.row, node.args))

    def balanced(self, row: sympy.Expr) -> sympy.Expr:
        """With each obstacle in the units of a rate, times the `haste`. That leaves the zeros, and
        keeps Newton's method from taking a poor guess of a rate for a contact.
        """
        factor, node = row.as_coeff_Mul()
        if not isinstance(node, sympy.Min | sympy.Max):
            return row
        rates = [own for jet in self.jets[1:] for own in jet]
        units = (_slope_by(own, rate) for own in node.args for rate in rates)
        unit = next((abs(own) for own in units if own.is_number and own != 0), 1)

        def scaled(own: sympy.Expr) -> sympy.Expr:
            if not own.has(*rates, *self.fluxes.values()):
                return self.haste * unit * own
            if isinstance(own, sympy.Min | sympy.Max):
                return own.func(*map(scaled, own.args), evaluate=False)
            return own

        return factor * scaled(node)

    def plain(self, expression: sympy.Expr) -> sympy.Expr:
        """In the symbols of the fields and their slopes."""
        table = {}
        for value in find(expression, Value):
            rate, count = self.orders(value)
            if rate or count > 1:
                raise UnfitError("A flux or a condition may hold only values and first slopes.")
            table[value] = (self.fields, self.slopes)[count][self.names.index(value.name)]
        return expression.xreplace(table)

    def _operand(self, node: sympy.Derivative) -> sympy.Expr:
        *inner, _ = node.variables
        return carry_out(
            sympy.Derivative(node.expr, *inner, evaluate=False) if inner else node.expr
        )

    def _slope(self, flux: sympy.Expr) -> sympy.Expr:
        if flux.has(sympy.DiracDelta):
            raise UnfitError("A flux cannot hold the derivative of a jump.")
        return self.fluxes.setdefault(flux, _symbol())

    def _gathered(self, node: sympy.Mul) -> sympy.Expr | None:
        """`f(u)*u_xx` with its flux, since only that gives a front its right speed."""
        seconds = [
            own for own in node.args if isinstance(own, Value) and self.orders(own) == (0, 2)
        ]
        if len(seconds) != 1 or not find(factor := node / seconds[0], Value):
            return None
        if order(factor) or may_jump(factor):
            return None
        own = self.slopes[self.names.index(seconds[0].name)]
        drift = self.row(slope(factor, self.x)) * self._slope(self.fields[self.slopes.index(own)])
        return self._slope(self.plain(factor) * own) - drift

    def by_potentials(self, flux: sympy.Expr) -> sympy.Expr:
        """With `u^q*u_x` as the slope of an odd power, which is smoother than u at a front, and
        still diffuses where an error has made u negative.
        """
        if flux.is_Add:
            return sympy.Add(*map(self.by_potentials, flux.args))
        factors = list(sympy.Mul.make_args(flux))
        for index, (field, own) in enumerate(zip(self.fields, self.slopes, strict=True)):
            pairs = {f: f.args if isinstance(f, RealPower) else f.as_base_exp() for f in factors}
            powers = {
                f: q
                for f, (base, q) in pairs.items()
                if base in (field, abs(field)) and q.is_Number
            }
            if own in factors and (power := sum(powers.values())) > 0:
                if any(f != f.xreplace({field: -field}) for f in powers):
                    self.unsigned.add(index)
                potential = field * abs(field) ** power / (power + 1)
                factors = [f for f in factors if f != own and f not in powers]
                factors.append(self.potentials.setdefault(potential, _symbol()))
        return sympy.Mul(*(self.by_potentials(f) if f.is_Add else f for f in factors))

    def continued(self, expression: sympy.Expr) -> sympy.Expr:
        """With a value for the roots of a field that an error has made negative."""
        roots = {}
        for power in find(expression, sympy.Pow):
            if power.base in self.fields and not power.exp.is_Integer:
                self.unsigned.add(self.fields.index(power.base))
                roots[power] = sympy.sign(power.base) * abs(power.base) ** power.exp
        return expression.xreplace(roots)


def layer(
    source: Source,
    values: Sequence[sympy.Expr],
    inputs: Sequence[sympy.Symbol],
    *more: sympy.Symbol,
) -> Layer:
    """It has no slopes by those inputs that are `more`."""
    slopes = {
        (row, column): _slope_by(value, symbol)
        for row, value in enumerate(values)
        for column, symbol in enumerate(inputs)
        if value.has(symbol)
    }
    function = Function(source, further=[*inputs, *more])
    if any(function.add(own) > 1 for own in (*values, *slopes.values())):
        raise UnfitError("A front can be followed only in real equations.")
    return Layer(function.define(source.fresh("layer")), len(values), tuple(slopes))


def _slope_by(node: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    """That of one branch at a kink, and with no zero over zero in `u*|u|^q`."""
    if not node.has(symbol):
        return sympy.S.Zero
    if isinstance(node, sympy.Min | sympy.Max):
        first, rest = node.args[0], node.func(*node.args[1:], evaluate=False)
        is_first = first <= rest if isinstance(node, sympy.Min) else first >= rest
        return sympy.Piecewise(
            (_slope_by(first, symbol), is_first), (_slope_by(rest, symbol), True)
        )
    if node.is_Add:
        return sympy.Add(*(_slope_by(own, symbol) for own in node.args))
    found = node.diff(symbol).replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
    sign = sympy.sign(symbol)
    return sympy.Add(
        *(
            own / (symbol * sign) * abs(symbol)
            if {symbol, sign} <= {*own.args} and own.is_Mul
            else own
            for own in sympy.Add.make_args(found)
        )
    )
