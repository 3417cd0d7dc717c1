"""Conditions, as tests on the signs of some guards."""

from collections.abc import Callable, Iterable, Sequence
from operator import ge, gt, le, lt
from typing import Literal

import sympy
from sympy.logic.boolalg import Boolean, BooleanAtom, to_nnf

from symde.compiler.switched import Rule, Test
from symde.language.nodes import Value, find
from symde.problem.model import Event

COMPARISONS: dict[str, Callable[[int, int], bool]] = {"<": lt, "<=": le, ">": gt, ">=": ge}


def oriented(expression: sympy.Expr) -> tuple[sympy.Expr, int]:
    """One form for all its multiples, and the sign of the factor."""
    factor, rest = expression.as_content_primitive()[1].as_coeff_Mul()
    sign = 1 if factor > 0 else -1
    return (-rest, -sign) if rest.could_extract_minus_sign() else (rest, sign)


class Guards:
    """`stand_ins` are watched in place of expressions that come to zero without crossing it."""

    def __init__(self) -> None:
        self.numbers: dict[sympy.Expr, int] = {}
        self.stand_ins: dict[sympy.Expr, sympy.Expr] = {}

    def add(self, expression: sympy.Expr) -> tuple[int, int]:
        """The number of its guard, and the sign that the expression has where that is positive."""
        guard, sign = oriented(expression)
        return self.numbers.setdefault(guard, len(self.numbers)), sign

    def rule(self, event: Event) -> Rule:
        """Without its changes."""
        targets = {target for target, _ in event.changes}
        resets = (
            self._compared(own)[0]
            for own in sympy.ordered(find(event.condition, sympy.Rel))
            if own.rel_op in COMPARISONS and targets & find(own, Value)
        )
        action: Literal["stop", "change"] = "stop" if event.stops else "change"
        return Rule(self.test(event.condition), action, str(event.span), resets=(*resets,))

    def test(self, condition: Boolean) -> Test:
        if isinstance(condition, BooleanAtom):
            return lambda sides, crossing: bool(condition)
        if isinstance(condition, sympy.And | sympy.Or):
            join: Callable[[Iterable[bool]], bool] = all if condition.func is sympy.And else any
            parts: Sequence[Test] = [*map(self.test, condition.args)]
            return lambda sides, crossing: join(own(sides, crossing) for own in parts)
        if not condition.is_Relational:
            return self.test(to_nnf(condition, simplify=False))
        guard, sign = self._compared(condition)
        if compare := COMPARISONS.get(condition.rel_op):
            return lambda sides, crossing: compare(sign * sides[guard], 0)
        is_equal = condition.rel_op == "=="
        return lambda sides, crossing: (guard in crossing or not sides[guard]) == is_equal

    def _compared(self, relation: sympy.Rel) -> tuple[int, int]:
        gap, sign = oriented(relation.lhs - relation.rhs)
        if relation.rel_op == "==":
            gap = _without_remainder(gap)
        guard, own = self.add(self.stand_ins.get(gap, gap))
        return guard, sign * own


def _without_remainder(gap: sympy.Expr) -> sympy.Expr:
    """mod(t, 8) only touches zero, and also passes every other value where it jumps."""
    for node in find(gap, sympy.Mod):
        symbol = sympy.Dummy()
        plain, (moving, period) = gap.xreplace({node: symbol}), node.args
        value = -plain.subs(symbol, 0) / plain.diff(symbol)
        if value.is_number and period.is_number and 0 <= value / period < 1:
            return sympy.sin(sympy.pi * (moving - value) / period)
    return gap
