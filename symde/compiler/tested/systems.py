"""Any order as a system of first order, with one more unknown for each lower derivative."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import sympy

from symde.compiler.layout import Layout
from symde.language.nodes import RealValue, Value, find
from symde.problem.model import Problem, Relation, Unknown

Orders = tuple[int, ...]

# The part of a range over which a solution is taken to change by its own size. With more, the
# equations outweigh the definitions of the derivatives; with less, those outweigh the equations.
REACH = 0.25


class FirstOrder:
    """The new unknowns are derivatives times `lengths`, so all are in the units of their own.

    `parents` gives for each the unknown that it is the slope of, and the axis.
    """

    def __init__(self, stated: Problem) -> None:
        self.stated, self.symbols = stated, stated.spatial
        self.lengths = [sympy.Rational(f"{REACH * (b - a):.2g}") for a, b in Layout(stated).bounds]
        relations = (*stated.equations, *stated.conditions, *filter(None, [stated.normalisation]))
        self.kept: dict[str, set[Orders]] = defaultdict(lambda: {(0,) * len(self.symbols)})
        for value in (v for own in relations for v in find(own.residual, Value) if v.point):
            self.kept[value.name] |= {*product(*(range(n + 1) for n in value.orders))} - {
                value.orders
            }
        self.parents: dict[str, tuple[str, int]] = {}
        added = []
        for unknown in (own for own in stated.unknowns if own.variables):
            for orders in sorted(self.kept[unknown.name])[1:]:
                name, (axis, lower) = _name(unknown.name, orders), next(_below(orders))
                self.parents[name] = _name(unknown.name, lower), axis
                added.append(
                    Unknown(name, self.symbols, None, unknown.is_complex, part=unknown.part)
                )
        self.problem = replace(
            stated,
            unknowns=(*stated.unknowns, *added),
            equations=tuple(map(self._relation, stated.equations)),
            conditions=tuple(map(self._relation, stated.conditions)),
            normalisation=stated.normalisation and self._relation(stated.normalisation),
        )

    def family(self, name: str) -> list[str]:
        """An unknown and its derivatives."""
        return [_name(name, orders) for orders in sorted(self.kept[name])]

    def ties(self, unknown: Unknown) -> Iterator[sympy.Expr]:
        """What vanishes because all ways to read a derivative agree: definitions, and curls.

        Past the second order, curls ask more of the highest fields than they can resolve. They stay
        only if a condition reads those, which a thin layer could otherwise meet for nothing.
        """
        kind, kept = Value if unknown.is_complex else RealValue, self.kept[unknown.name]
        above = {_shifted(own, axis, 1) for own in kept for axis in range(len(own))}
        read = (v for own in self.stated.conditions for v in find(own.residual, Value))
        highest = max((sum(own.orders) for own in read if own.name == unknown.name), default=0)
        has_curls = max(map(sum, kept)) <= max(highest, 1)
        for orders in sorted(kept | above if has_curls else kept)[1:]:
            first, *others = self._readings(kind.of(unknown.name, self.symbols, orders))
            yield from (first - other for other in others)

    def _readings(self, value: Value) -> list[sympy.Expr]:
        """A derivative as its own unknown, if it has one, and as the slope of each below it."""
        kept, still = self.kept[value.name], (0,) * len(value.orders)
        ways = [(value.orders, still)]
        ways += ((lower, _shifted(still, axis, 1)) for axis, lower in _below(value.orders))
        return [
            value.of(_name(value.name, own), value.point, rest)
            / sympy.Mul(*map(sympy.Pow, self.lengths, own))
            for own, rest in ways
            if own in kept
        ]

    def _relation(self, relation: Relation) -> Relation:
        values = (value for value in find(relation.residual, Value) if any(value.orders))
        left = relation.residual.xreplace({own: self._readings(own)[0] for own in values})
        return replace(relation, left=left, right=sympy.S.Zero)


def _name(name: str, orders: Orders) -> str:
    return f"{name}{list(orders)}" if any(orders) else name


def _shifted(orders: Sequence[int], axis: int, by: int) -> Orders:
    return tuple(n + by * (i == axis) for i, n in enumerate(orders))


def _below(orders: Orders) -> Iterator[tuple[int, Orders]]:
    return ((axis, _shifted(orders, axis, -1)) for axis, n in enumerate(orders) if n)
