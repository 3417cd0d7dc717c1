"""Conditions, as tests on the signs of some guards."""

from collections.abc import Callable, Iterable, Sequence
from operator import ge, gt, le, lt
from typing import Literal, NamedTuple

import sympy
from sympy.logic.boolalg import Boolean, BooleanAtom, to_nnf

from symde.compiler.switched import Rule, Test
from symde.language.nodes import Value, find
from symde.problem.model import Event, Problem

COMPARISONS: dict[str, Callable[[int, int], bool]] = {"<": lt, "<=": le, ">": gt, ">=": ge}
# What moves in whole steps has reached a value when it is this near.
NEAR_STEP = sympy.Rational(1, 10**6)
EXPONENTIALS = sympy.exp, sympy.tanh, sympy.cosh, sympy.sech, sympy.erf, sympy.erfc


class Margin(NamedTuple):
    """What comes to zero without crossing it has arrived within this `width`.

    If it `is_floor`, nothing lies below zero, so a test for that means its arrival.
    """

    base: sympy.Expr
    width: sympy.Expr
    is_floor: bool


def oriented(expression: sympy.Expr) -> tuple[sympy.Expr, int]:
    """One form for all its multiples, and the sign of the factor."""
    factor, rest = expression.as_content_primitive()[1].as_coeff_Mul()
    sign = 1 if factor > 0 else -1
    return (-rest, -sign) if rest.could_extract_minus_sign() else (rest, sign)


class Guards:
    def __init__(self) -> None:
        self.numbers: dict[sympy.Expr, int] = {}
        self.margins: dict[sympy.Expr, Margin] = {}

    def add(self, expression: sympy.Expr) -> tuple[int, int]:
        """The number of its guard, and the sign that the expression has where that is positive."""
        guard, sign = oriented(expression)
        return self.numbers.setdefault(guard, len(self.numbers)), sign

    def add_margin(self, margin: Margin) -> None:
        """And one for each factor of its base, as 1 - y is of 1 - y^2."""
        self.margins[oriented(margin.base)[0]] = margin
        if len(values := [*find(margin.base, Value)]) > 1:
            return
        plain = margin.base.xreplace({values[0]: (symbol := sympy.Dummy(real=True))})
        if not plain.is_polynomial(symbol):
            return
        for factor in sympy.Mul.make_args(sympy.factor(plain)):
            if (slope := factor.diff(symbol)) != 0 and not slope.has(symbol):
                rest = (plain.diff(symbol) / slope).subs(symbol, -factor.subs(symbol, 0) / slope)
                base = factor.xreplace({symbol: values[0]}) * (-1 if rest.is_negative else 1)
                if rest != 0:
                    own = Margin(base, margin.width / abs(rest), margin.is_floor)
                    self.margins.setdefault(oriented(base)[0], own)

    def steep(self) -> tuple[int, ...]:
        """Guards for the arguments of all exponentials so far, which tell where a pulse can be."""
        nodes = sympy.ordered(find(sympy.Tuple(*self.numbers), *EXPONENTIALS))
        arguments = [own.args[0] for own in nodes if own.args[0].is_extended_real is not False]
        return tuple(self.numbers.setdefault(own, len(self.numbers)) for own in arguments)

    def timed(self) -> tuple[int, ...]:
        return tuple(index for own, index in self.numbers.items() if not own.has(Value))

    def rule(self, event: Event, problem: Problem) -> Rule:
        """Without its changes."""
        targets = {target for target, _ in event.changes}
        resets = (
            self._compared(own)[0]
            for own in sympy.ordered(find(event.condition, sympy.Rel))
            if own.rel_op in COMPARISONS and targets & find(own, Value)
        )
        action: Literal["stop", "change"] = "stop" if event.stops else "change"
        rates = (own.residual.as_coeff_Mul()[1] for own in problem.equations)
        still = {own.name for own in rates if isinstance(own, Value) and sum(own.orders) == 1}
        read = {own.name for _, value in event.changes for own in find(value, Value)}
        is_setting = not event.stops and {own.name for own in targets} <= still - read
        return Rule(self.test(event.condition), action, str(event.span), {}, (*resets,), is_setting)

    def test(self, condition: Boolean) -> Test:
        if isinstance(condition, BooleanAtom):
            return lambda sides, crossing: bool(condition)
        if isinstance(condition, sympy.And | sympy.Or):
            join: Callable[[Iterable[bool]], bool] = all if condition.func is sympy.And else any
            parts: Sequence[Test] = [*map(self.test, condition.args)]
            return lambda sides, crossing: join(own(sides, crossing) for own in parts)
        if not condition.is_Relational:
            return self.test(to_nnf(condition, simplify=False))
        gap = condition.lhs - condition.rhs
        if condition.rel_op == "==" and (margin := self.margins.get(oriented(gap)[0])):
            return self._arrival(margin)
        if condition.rel_op == "==" and (ray := _on_ray(gap)) is not None:
            return self.test(ray)
        if condition.rel_op in ("==", "!=") and _is_stepped(gap):
            ends = (sympy.Rel(gap, 0, own, evaluate=False) for own in ("<=", ">="))
            both = [*map(self.test, ends)]
            is_wanted = condition.rel_op == "=="
            return lambda sides, crossing: all(own(sides, ()) for own in both) == is_wanted
        guard, sign = self._compared(condition)
        if compare := COMPARISONS.get(condition.rel_op):
            return lambda sides, crossing: compare(sign * sides[guard], 0)
        is_equal = condition.rel_op == "=="
        return lambda sides, crossing: (guard in crossing or not sides[guard]) == is_equal

    def _arrival(self, margin: Margin) -> Test:
        """It is within the margin, or has passed through all of that at once."""
        (upper, up), (lower, down) = (self.add(margin.base + k * margin.width) for k in (-1, 1))
        return lambda sides, crossing: (
            up * sides[upper] <= 0 <= down * sides[lower] or {upper, lower} <= {*crossing}
        )

    def _compared(self, relation: sympy.Rel) -> tuple[int, int]:
        gap, sign = oriented(relation.lhs - relation.rhs)
        if not (compare := COMPARISONS.get(relation.rel_op)):
            gap = _without_poles(_without_remainder(gap))
        elif (margin := self.margins.get(gap)) or _is_stepped(gap):
            # The guard moves to the side of zero on which the answer differs from that at zero.
            side = 1 if compare(sign, 0) != compare(0, 0) else -1
            if margin and margin.is_floor and not compare(0, 0):
                side = oriented(margin.base)[1]
            gap -= side * (
                margin.width * abs((gap / margin.base).cancel()) if margin else NEAR_STEP
            )
        guard, own = self.add(gap)
        return guard, sign * own


def _is_stepped(gap: sympy.Expr) -> bool:
    """Whether it stays zero for a while, once it is."""
    steps = dict.fromkeys(find(gap, sympy.floor, sympy.ceiling), sympy.pi)
    return bool(steps) and gap.xreplace(steps).is_number


def _on_ray(gap: sympy.Expr) -> Boolean | None:
    """An angle passes every value where it jumps, on the far side of its circle."""
    for node in find(gap, sympy.atan2):
        if (angle := _zero_at(gap, node)).is_number:
            (y, x), sine, cosine = node.args, sympy.sin(angle), sympy.cos(angle)
            return sympy.Eq(y * cosine - x * sine, 0) & (x * cosine + y * sine > 0)
    return None


def _zero_at(gap: sympy.Expr, node: sympy.Expr) -> sympy.Expr:
    """The value of a node that makes a gap zero. It is a number only if that is linear in it."""
    plain = gap.xreplace({node: (symbol := sympy.Dummy())})
    return -plain.subs(symbol, 0) / plain.diff(symbol)


def _without_poles(gap: sympy.Expr) -> sympy.Expr:
    """A change of sign through infinity is no zero."""
    gap = gap.replace(sympy.tan, lambda own: sympy.sin(own) / sympy.cos(own))
    gap = gap.replace(sympy.cot, lambda own: sympy.cos(own) / sympy.sin(own))
    above, below = gap.as_numer_denom()
    return gap if below.is_number or below.is_positive else above


def _without_remainder(gap: sympy.Expr) -> sympy.Expr:
    """mod(t, 8) only touches zero, and also passes every other value where it jumps."""
    for node in find(gap, sympy.Mod):
        (moving, period), value = node.args, _zero_at(gap, node)
        if value.is_number and period.is_number and 0 <= value / period < 1:
            return sympy.sin(sympy.pi * (moving - value) / period)
    return gap
