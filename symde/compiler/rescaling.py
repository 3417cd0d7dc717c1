"""Expressions in variables that are shares of their ranges, by the chain rule."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy

from symde.compiler.codegen.integrals import Peeled
from symde.compiler.layout import Layout
from symde.errors import ProblemError
from symde.language.functions import substitute
from symde.language.limits import placed
from symde.language.nodes import End, Integral, Over, Value, find
from symde.problem.checks.reach import TOLERANCE
from symde.problem.checks.reality import shape_of
from symde.problem.demands import Demand
from symde.problem.geometry.moving import at_moment, clock_of, is_endless, moving
from symde.problem.geometry.numeric import evaluate
from symde.problem.model import Problem, Relation, Variable, carry_out

# For each symbol that is rescaled, the range that it is a share of, at the time that is meant.
Scales = Mapping[sympy.Symbol, Variable]
# The fixed range that stands for each variable's own.
Ranges = Mapping[sympy.Symbol, tuple[Any, Any]]


class Rescaling:
    """If it `is_strict`, no point may lie at an unknown share of its range."""

    def __init__(self, problem: Problem, ranges: Ranges, is_strict: bool = True) -> None:
        self.problem, self.layout, self.is_strict = problem, Layout(problem), is_strict
        self.scales = {v.symbol: v for v in problem.variables if v.symbol in ranges}
        self.ranges = {x: tuple(map(_exact, ends)) for x, ends in ranges.items()}
        self.moving = moving(self.scales.values())
        ends = sympy.Tuple(*(end for own in self.moving for end in (own.low, own.high)))
        names = {own.name for own in find(ends, Value) if own.point}
        # Where conditions put the ends. With that, initial values are known functions of a share.
        self.known = {
            own.left: own.right
            for own in (problem.conditions if names else ())
            if isinstance(own.left, Value) and own.left.name in names and own.right.is_number
            if not own.over
        }

    @property
    def variables(self) -> tuple[Variable, ...]:
        """All of the problem's, on the fixed ranges."""
        ends = self.ranges
        return tuple(
            replace(v, low=ends[v.symbol][0], high=ends[v.symbol][1]) if v.symbol in ends else v
            for v in self.problem.variables
        )

    def share(self, position: sympy.Expr, variable: Variable) -> sympy.Expr:
        """Where a position lies in the fixed range."""
        origin, first = self._origin(variable)
        if position.is_infinite:
            return position
        return first + (position - origin) / self._stretch(variable)

    def relation(self, relation: Relation) -> Relation:
        if relation.left in self.known:
            return relation
        with placed(relation.span):
            if self.moving and relation.sides:
                raise ProblemError("In so many variables, the end of a range cannot move.")
            parts = sympy.Tuple(relation.left, relation.right, relation.where)
            scales = self.scales if self.problem.time in relation.over else self._then(parts)
            left, right, where = (self.node(own, scales).xreplace(self.known) for own in parts)
        return replace(relation, left=left, right=right, where=where)

    def guess(self, guess: sympy.Expr) -> sympy.Expr:
        """An unknown end that moves stands at its own guess, or where it starts."""
        guess = self.node(guess, self.scales)
        near = {own.name: start for own, start in self.known.items() if not any(own.orders)}
        near |= {own.name: own.guess for own in self.problem.unknowns if own.guess is not None}
        ends = (own for own in find(guess, Value) if own.point)
        return guess.xreplace({own: near.get(own.name, sympy.S.One) for own in ends})

    def demand(self, demand: Demand) -> Demand | None:
        """None for one under an integral, whose kernel is left to meet it."""
        if demand.limits or demand.measure:
            return None
        fixed = dict(demand.fixed)
        parts = substitute(sympy.Tuple(demand.argument, demand.order, demand.when), fixed)
        scales = self._at(fixed.get(self.problem.time, self.problem.time))
        argument, order, when = (self.node(own, scales).xreplace(self.known) for own in parts)
        kept = tuple((x, at) for x, at in demand.fixed if x not in scales)
        return replace(demand, argument=argument, order=order, when=when, fixed=kept)

    def node(self, node: sympy.Basic, scales: Scales) -> sympy.Basic:
        if node in scales:
            origin, first = self._origin(scales[node])
            return origin + self._stretch(scales[node]) * (node - first)
        if node.is_Atom:
            return node
        if isinstance(node, Value):
            return self._value(node, scales)
        if isinstance(node, sympy.Integral):
            return self._integral(Peeled.of(node), scales)
        if isinstance(node, sympy.Derivative):
            return self._derivative(self.node(node.expr, scales), node.variables, scales)
        if isinstance(node, Over) and self.moving:
            raise ProblemError("Beside an end that moves, write an integral with its limits.")
        return node.func(*(self.node(argument, scales) for argument in node.args))

    def _origin(self, variable: Variable) -> tuple[sympy.Expr, sympy.Expr]:
        """A finite end, and where it stands in the fixed range."""
        first, last = self.ranges[variable.symbol]
        return (variable.high, last) if first.is_infinite else (variable.low, first)

    def _stretch(self, variable: Variable) -> sympy.Expr:
        first, last = self.ranges[variable.symbol]
        if is_endless(variable):
            return sympy.S.One
        return (variable.high - variable.low) / (last - first)

    def _at(self, moment: sympy.Expr) -> Scales:
        return {x: at_moment(own, moment) for x, own in self.scales.items()}

    def _moments(self, values: set[Value]) -> set[sympy.Expr]:
        """The times at which some values are read."""
        axis = self.layout.axis.get(self.problem.time)
        return {at for own in values for a, at in self.layout.arguments(own).items() if a == axis}

    def _then(self, parts: sympy.Basic) -> Scales:
        """The ranges of a condition that holds at one time."""
        held = {own.symbol for own in self.moving} & parts.free_symbols
        moments = self._moments({own for own in find(parts, Value) if own.free_symbols & held})
        if len(moments) > 1:
            raise ProblemError("This ties two times, at which the range is not the same.")
        return self._at(moments.pop()) if moments else self.scales

    def _place(self, position: sympy.Expr, variable: Variable) -> sympy.Expr:
        place = sympy.cancel(self.share(position, variable))
        if self.known and place.has(*self.known):
            place = sympy.cancel(place.xreplace(self.known))
        if not self.is_strict:
            return place
        if place.has(Value):
            raise ProblemError(
                f"The range of {variable.name} has an unknown end, so each point that is named in "
                "it must be a fixed share of the range, such as an end or the middle."
            )
        if self.moving:
            self._check_inside(place, variable)
        return place

    def _check_inside(self, place: sympy.Expr, variable: Variable) -> None:
        variables = self.variables
        if place.is_Symbol or any(own.low.has(Value) or own.high.has(Value) for own in variables):
            return
        points = shape_of(replace(self.problem, variables=variables), {}).samples.closed_box
        shares, (first, last) = evaluate(place, points), map(float, self.ranges[variable.symbol])
        if ((shares < first - TOLERANCE) | (shares > last + TOLERANCE)).any():
            raise ProblemError(f"At some times, this reads outside the range of {variable.name}.")

    def _derivative(
        self, operand: sympy.Expr, by: tuple[sympy.Symbol, ...], scales: Scales
    ) -> sympy.Expr:
        """That in the true variables, of an expression in the shares."""
        if not any(clock_of(own) in by for own in scales.values()):
            stretch = sympy.Mul(*(self._stretch(scales[x]) for x in by if x in scales))
            return (sympy.Derivative(operand, *by) if by else operand) / stretch
        time = self.problem.time
        for _ in range(by.count(time)):
            # A point that stands still drifts through the shares.
            drifts = (
                carry_out(sympy.Derivative(self.node(x, scales), time))
                * self._derivative(operand, (x,), scales)
                for x in scales
                if x in operand.free_symbols
            )
            operand = sympy.Derivative(operand, time) - sympy.Add(*drifts)
        return self._derivative(operand, tuple(x for x in by if x != time), scales)

    def _value(self, value: Value, scales: Scales) -> sympy.Expr:
        symbols = [self.problem.variables[axis].symbol for axis in self.layout.axes_of[value.name]]
        point = {x: self.node(at, scales) for x, at in zip(symbols, value.point, strict=True)}
        if self.scales.keys().isdisjoint(symbols):
            return value.of(value.name, [*point.values()], value.orders)
        then = self._at(point.get(self.problem.time, self.problem.time))
        point |= {x: self._place(at, then[x]) for x, at in point.items() if x in then}
        by = tuple(x for x, order in zip(symbols, value.orders, strict=True) for _ in range(order))
        plain = carry_out(self._derivative(value.of(value.name, symbols), by, self.scales))
        return substitute(plain, point)

    def _integral(self, integral: Peeled, scales: Scales) -> sympy.Expr:
        integrand, dummy = integral.integrand, integral.dummy
        limits = [self.node(limit, scales) for limit in (integral.low, integral.high)]
        if (variable := self._range_of(integral, sympy.Tuple(*limits))) is None:
            return Integral(self.node(integrand, scales), (dummy, *limits))
        integrand = self.node(integrand, {**scales, dummy: variable})
        places = (self._place(limit, variable) for limit in limits)
        return self._stretch(variable) * Integral(integrand, (dummy, *places))

    def _range_of(self, integral: Peeled, limits: sympy.Tuple) -> Variable | None:
        """The range along which an integral runs, if that is one of those that are rescaled."""
        if not self.moving:
            constants = limits.atoms(Value, End)
            return next((v for v in self.scales.values() if (v.high - v.low).has(*constants)), None)
        for variable in self.moving:
            axis, values = self.layout.axis[variable.symbol], find(integral.integrand, Value)
            read = {own: self.layout.arguments(own).get(axis, sympy.S.Zero) for own in values}
            along = {own for own, at in read.items() if integral.dummy in at.free_symbols}
            names = {own.name for own in find(sympy.Tuple(variable.low, variable.high), Value)}
            ends = {own for own in find(limits, Value) if own.name in names}
            moments = self._moments(along or ends)
            if len(moments) == 1 and not (moment := moments.pop()).has(integral.dummy):
                return at_moment(variable, moment)
        return None


def _exact(number: Any) -> sympy.Expr:
    return number if isinstance(number, sympy.Expr) else sympy.Rational(number)
