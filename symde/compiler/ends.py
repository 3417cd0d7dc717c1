"""Ranges whose ends move, rewritten as fixed ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy

from symde.compiler.codegen.integrals import Peeled
from symde.compiler.codegen.source import Function, Source
from symde.compiler.layout import Layout
from symde.compiler.program import Kernel
from symde.errors import ProblemError
from symde.language.limits import placed
from symde.language.nodes import End, Integral, Parameter, Value
from symde.problem.model import Problem, Relation, Variable
from symde.problem.parameters import replaced

# For each symbol that is rescaled, the variable whose range it is a share of.
Scales = Mapping[sympy.Symbol, Variable]
# The fixed range that stands for each variable's own.
Ranges = Mapping[sympy.Symbol, tuple[Any, Any]]


def ends_kernel(source: Source, variable: Variable) -> Kernel | None:
    """Both ends from the values of all fields, if either is unknown."""
    if not _is_open(variable):
        return None
    function = Function(source, probes=source.layout.plain_probes)
    if function.add(variable.low) + function.add(variable.high) > 2:
        raise ProblemError(f"The ends of the range of {variable.name} must be real.")
    return function.define(f"x{source.layout.axis[variable.symbol]}_ends")


def on_unit_ranges(problem: Problem) -> Problem:
    """The same problem, in which each variable with an unknown end is a share of its range."""
    scales = {v.symbol: v for v in problem.variables if _is_open(v)}
    if not scales:
        return problem
    layout = Layout(problem)
    for symbol, variable in scales.items():
        _check(problem, variable, *layout.bounds[layout.axis[symbol]])
    return _on_ranges(problem, dict.fromkeys(scales, (0, 1)))


def on_same_ranges(open_: Problem, problem: Problem) -> Problem:
    """A problem whose ends may be parameters, on the ranges that it has with their numbers."""
    pairs = zip(open_.variables, problem.variables, strict=True)
    ranges = {a.symbol: (b.low, b.high) for a, b in pairs if a.low.has(End) or a.high.has(End)}
    for own in problem.variables:
        if own.symbol in ranges and not (own.high - own.low).is_finite:
            raise ProblemError(
                f"A tensor can end the range of {own.name} only if the other end is a number."
            )
        if own.symbol in ranges and (open_.region.has(own.symbol) or open_.exteriors):
            raise ProblemError(
                f"There is no gradient with respect to an end of {own.name}, as the problem has a "
                "region, or values outside its ranges. Detach that end."
            )
    if not any(own.has(End) for own in open_.numbers.values()):
        return open_
    moved = _on_ranges(open_, ranges) if ranges else open_
    return replaced(moved, _parameters(sympy.Tuple(*open_.numbers.values())))


def in_fixed_ranges(problem: Problem, expression: sympy.Basic, ranges: Ranges) -> sympy.Basic:
    """An expression of a problem with moving ends, in the variables of fixed ranges."""
    if ranges:
        rescale = _Rescaling(problem, ranges, is_strict=False)
        expression = rescale.node(expression, rescale.scales)
    return expression.xreplace(_parameters(expression))


def _parameters(expression: sympy.Basic) -> dict[sympy.Basic, sympy.Expr]:
    return {own: Parameter.of(own.name, ()) for own in expression.atoms(End)}


def _on_ranges(problem: Problem, ranges: Ranges) -> Problem:
    rescale = _Rescaling(problem, ranges)
    scales, ends = rescale.scales, rescale.ranges
    return replace(
        problem,
        variables=tuple(
            replace(v, low=ends[v.symbol][0], high=ends[v.symbol][1]) if v.symbol in ends else v
            for v in problem.variables
        ),
        unknowns=tuple(
            u if u.guess is None else replace(u, guess=rescale.node(u.guess, scales))
            for u in problem.unknowns
        ),
        equations=tuple(map(rescale.relation, problem.equations)),
        conditions=tuple(map(rescale.relation, problem.conditions)),
        normalisation=problem.normalisation and rescale.relation(problem.normalisation),
    )


def _is_open(variable: Variable) -> bool:
    return bool(variable.low.has(Value) or variable.high.has(Value))


def _check(problem: Problem, variable: Variable, low: float, high: float) -> None:
    name = variable.name
    if not 0 < high - low < float("inf"):
        raise ProblemError(
            f"With the guess for its unknown end, {name} runs from {low:g} to {high:g}. "
            "That must be a finite range, from low to high."
        )
    measured = {each.name for each in problem.measurements}
    uses = {
        "data": any(
            u.name in measured and variable.symbol in u.variables for u in problem.unknowns
        ),
        "a region": problem.region.has(variable.symbol),
        "values outside it": any(each.where.has(variable.symbol) for each in problem.exteriors),
    }
    for what, is_used in uses.items():
        if is_used:
            raise ProblemError(f"The range of {name} has an unknown end, and cannot have {what}.")


class _Rescaling:
    def __init__(self, problem: Problem, ranges: Ranges, is_strict: bool = True) -> None:
        self.problem, self.layout, self.is_strict = problem, Layout(problem), is_strict
        self.scales = {v.symbol: v for v in problem.variables if v.symbol in ranges}
        self.ranges = {x: tuple(map(_exact, ends)) for x, ends in ranges.items()}

    def _stretch(self, variable: Variable) -> sympy.Expr:
        first, last = self.ranges[variable.symbol]
        return (variable.high - variable.low) / (last - first)

    def _place(self, position: sympy.Expr, variable: Variable) -> sympy.Expr:
        place = sympy.cancel((position - variable.low) / self._stretch(variable))
        if place.has(Value) and self.is_strict:
            raise ProblemError(
                f"The range of {variable.name} has an unknown end, so each point that is named in "
                "it must be a fixed share of the range, such as an end or the middle."
            )
        return self.ranges[variable.symbol][0] + place

    def relation(self, relation: Relation) -> Relation:
        with placed(relation.span):
            left, right = (self.node(x, self.scales) for x in (relation.left, relation.right))
            where = self.node(relation.where, self.scales)
        return replace(relation, left=left, right=right, where=where)

    def node(self, node: sympy.Basic, scales: Scales) -> sympy.Basic:
        if node in scales:
            own = scales[node]
            return own.low + self._stretch(own) * (node - self.ranges[own.symbol][0])
        if node.is_Atom:
            return node
        if isinstance(node, Value):
            return self._value(node, scales)
        if isinstance(node, sympy.Integral):
            return self._integral(Peeled.of(node), scales)
        if isinstance(node, sympy.Derivative):
            stretch = sympy.Mul(*(self._stretch(scales[x]) for x in node.variables if x in scales))
            return sympy.Derivative(self.node(node.expr, scales), *node.variable_count) / stretch
        return node.func(*(self.node(argument, scales) for argument in node.args))

    def _value(self, value: Value, scales: Scales) -> sympy.Expr:
        point, stretch = [], sympy.S.One
        for (axis, at), order in zip(
            self.layout.arguments(value).items(), value.orders, strict=True
        ):
            variable, at = self.problem.variables[axis], self.node(at, scales)
            if variable.symbol in self.scales:
                at, stretch = self._place(at, variable), stretch * self._stretch(variable) ** order
            point.append(at)
        return value.of(value.name, point, value.orders) / stretch

    def _integral(self, integral: Peeled, scales: Scales) -> sympy.Expr:
        integrand, dummy = integral.integrand, integral.dummy
        limits = [self.node(limit, scales) for limit in (integral.low, integral.high)]
        constants = sympy.Tuple(*limits).atoms(Value, End)
        variable = next((v for v in self.scales.values() if (v.high - v.low).has(*constants)), None)
        if variable is None:
            return Integral(self.node(integrand, scales), (dummy, *limits))
        integrand = self.node(integrand, {**scales, dummy: variable})
        places = (self._place(limit, variable) for limit in limits)
        return self._stretch(variable) * Integral(integrand, (dummy, *places))


def _exact(number: Any) -> sympy.Expr:
    return number if isinstance(number, sympy.Expr) else sympy.Rational(number)
