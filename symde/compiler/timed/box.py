"""An evolution in a box: its linear terms with constant factors apart from the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import TypeAlias

import numpy as np
import sympy

from symde.compiler.codegen.folding import fold
from symde.compiler.codegen.source import Function, Source
from symde.compiler.edges.layers import curves_in, with_thin_layer
from symde.compiler.evolution import Box, Evolution, Wall
from symde.compiler.form import UnfitError
from symde.compiler.layout import Layout, real
from symde.compiler.lower import fields_of
from symde.compiler.program import Field, Kernel, Probe, Program
from symde.compiler.tested.pairing import best_columns
from symde.compiler.timed.outset import axes_of, edges_of, outset_of, parts_of
from symde.compiler.timed.reach import has_wide_front, obstacle_in
from symde.language.nodes import SWITCHES, Given, Over, Parameter, Value, find
from symde.problem.model import Problem, Relation, carry_out

Orders = tuple[int, ...]
# A number, or an expression of parameters.
Factor: TypeAlias = float | sympy.Expr
# A derivative in time outweighs all those in space when an equation is paired with a field.
INERTIA = 100.0


def compile_box(stated: Problem) -> Program:
    """Raises `UnfitError` for what waves and polynomials along the axes cannot take."""
    outset = outset_of(stated)
    problem, source = outset.problem, Source(stated)
    layout, time = source.layout, source.layout.axis[stated.time]
    _require_smooth(problem, layout)
    edges = edges_of(stated)
    if any(own for axis, own in enumerate(edges) if axis != time) and (
        len(edges) == 2 or any(own for axis, own in enumerate(edges_of(problem)) if axis != time)
    ):
        raise UnfitError("The equations change too quickly in one place.")
    if with_thin_layer(stated):
        raise UnfitError("A layer is too thin for waves to see it.")
    fields = tuple(fields_of(source, ()))
    writer = _Writer(problem, source)
    box, labels = writer.box(fields)
    box = replace(box, is_ragged=any(curves_in(c, stated, *SWITCHES) for c in stated.conditions))
    if box.is_ragged and not box.probes:  # Fitted patches follow it, and need few factors here.
        raise UnfitError("The initial values jump along a curve.")
    evolution = Evolution(
        outset.start,
        outset.end,
        outset.kernels(source),
        labels,
        box,
        has_wide_front=has_wide_front(stated),
    )
    return Program(axes_of(stated, edges), time, fields, (), str(source), evolution=evolution)


def _require_smooth(problem: Problem, layout: Layout) -> None:
    symbols = tuple(layout.axis)
    if problem.region != sympy.true or any(own.variables != symbols for own in problem.unknowns):
        raise UnfitError("These are not functions of a whole box.")
    if len(problem.equations) != len(problem.unknowns):
        raise UnfitError("There is not one equation for each unknown.")
    if obstacle_in(problem):
        raise UnfitError("Waves and polynomials cannot hold an obstacle.")
    for own in (*problem.equations, *problem.conditions):
        is_local = not find(own.residual, Over, sympy.Integral, sympy.DiracDelta)
        if own in problem.equations:
            is_local &= all(value.point == symbols for value in find(own.residual, Value))
        if not is_local or own.where != sympy.true or curves_in(own, problem, *SWITCHES):
            raise UnfitError("The equations are not local and smooth.")


def _is_constant(node: sympy.Expr) -> bool:
    if node.is_number or node.free_symbols:
        return bool(node.is_number)
    return bool(find(node, Parameter)) and not find(node, Value, Given)


class _Writer:
    def __init__(self, problem: Problem, source: Source) -> None:
        self.problem, self.source, self.layout = problem, source, source.layout
        self.time = self.layout.axis[problem.time]
        self.periodic = {own.symbol for own in problem.variables if own.periodic}
        self.walled = [self.layout.axis[x] for x in problem.spatial if x not in self.periodic]
        self.width = 1 + any(own.is_complex for own in problem.unknowns)

    def box(self, fields: Sequence[Field]) -> tuple[Box, tuple[str, ...]]:
        """And the statement of each row."""
        linear: dict[tuple[int, Probe], Factor] = defaultdict(float)
        others: dict[tuple[int, Orders], sympy.Expr] = defaultdict(lambda: sympy.S.Zero)
        still = (0,) * len(self.layout.axis)
        for index, equation in enumerate(self.problem.equations):
            for factor, orders, node in self._terms(equation.left - equation.right, still):
                if isinstance(node, Value):
                    for row, probe, number in self._entries(factor, node):
                        linear[self.width * index + row, probe] += number
                else:
                    others[index, orders] += factor * node
        function, outputs = Function(self.source, local=True), []
        for (index, orders), expression in others.items():
            count = function.add(expression)
            outputs += [(self.width * index + part, orders) for part in range(count)]
        probes = tuple(own for own in function.probes if isinstance(own, Probe))
        linear = {key: number for key, number in linear.items() if number}
        paired = self._paired(linear, others)
        walls = tuple(wall for own in self.problem.conditions for wall in self._walls(own))
        self._require_separable(fields, [probe for _, probe in linear], probes, walls)
        own_terms = {probe.field for row, probe in linear if probe.field == paired[row]}
        pivots = sorted(paired, key=lambda f: (not fields[f].orders[self.time], f not in own_terms))
        box = Box(
            {(paired[row], probe): self._factor(number) for (row, probe), number in linear.items()},
            function.define("equations"),
            probes,
            tuple((paired[row], orders) for row, orders in outputs),
            walls,
            tuple(pivots),
        )
        spans = [str(own.span) for own in self.problem.equations]
        return box, tuple(spans[row // self.width] for row in np.argsort(paired))

    def _factor(self, factor: Factor) -> float | Kernel:
        if isinstance(factor, float) or factor.is_number:
            return float(factor)
        return self.source.kernel(self.source.fresh("factor"), factor)

    def _terms(
        self, node: sympy.Expr, orders: Orders
    ) -> Iterator[tuple[sympy.Expr, Orders, sympy.Expr]]:
        """Numbers times derivatives of expressions. Along waves, a flux is one transform."""
        numbers = [own for own in sympy.Mul.make_args(node) if _is_constant(own)]
        one, symbols = sympy.S.One, list(self.layout.axis)
        if node.is_Add:
            for term in node.args:
                yield from self._terms(term, orders)
        elif node.is_Mul and numbers:
            rest = sympy.Mul(*(own for own in node.args if own not in numbers))
            for factor, own, term in self._terms(rest, orders):
                yield sympy.Mul(*numbers, factor), own, term
        elif isinstance(node, sympy.Derivative) and {*node.variables} <= self.periodic:
            more = (n + node.variables.count(x) for n, x in zip(orders, symbols, strict=True))
            yield from self._terms(node.expr, tuple(more))
        elif isinstance(node, sympy.Derivative):
            yield from self._terms(carry_out(node), orders)
        elif any(orders) and (isinstance(node, Value) or self._may_not_wrap(node)):
            axes = [x for x, count in zip(symbols, orders, strict=True) for _ in range(count)]
            whole = carry_out(sympy.Derivative(node, *axes, evaluate=False))
            yield from self._terms(whole, (0,) * len(orders))
        elif node != 0:
            yield one, orders, carry_out(node)

    def _may_not_wrap(self, node: sympy.Expr) -> bool:
        """Whether it could jump where a periodic range wraps round."""
        values = find(plain := carry_out(node), Value)
        plain = plain.xreplace({own: sympy.Dummy() for own in values})
        return not values or bool(plain.free_symbols & self.periodic)

    def _entries(self, factor: sympy.Expr, value: Value) -> list[tuple[int, Probe, Factor]]:
        """The real and the imaginary row of a number times a value."""
        first, *second = self.layout.probes(value, self.layout.here)
        if factor.is_number:
            a, b = (number := complex(fold(factor))).real, number.imag
        else:
            a, b = factor.as_real_imag() if factor.has(sympy.I) else (factor, 0.0)
        if not second:
            return [(0, first, a)]
        return [(0, first, a), (0, second[0], -b), (1, first, b), (1, second[0], a)]

    def _paired(
        self, linear: dict[tuple[int, Probe], Factor], others: dict[tuple[int, Orders], sympy.Expr]
    ) -> list[int]:
        """The field of each row: the one whose highest derivative it holds."""
        count = len(self.layout.plain_probes)
        reads = [(row, probe, 1.0) for row, probe in linear]
        for (index, _), expression in others.items():
            for value in find(expression, Value):
                for probe in self.layout.probes(value, self.layout.here):
                    reads += [(self.width * index + k, probe, 0.5) for k in range(self.width)]
        scores = np.zeros((count, count))
        for row, probe, bonus in reads:
            score = INERTIA * probe.orders[self.time] + sum(probe.orders) + bonus
            scores[row, probe.field] = max(scores[row, probe.field], score)
        return best_columns(scores)

    def _walls(self, condition: Relation) -> Iterator[Wall]:
        layout, values = self.layout, sorted(find(condition.residual, Value), key=str)
        if condition.sides:
            raise UnfitError("A condition must name its side.")
        first = values[0]
        fixed = [(axis, at) for axis, at in layout.arguments(first).items() if at.is_number]
        (axis, at), *more = fixed or [(self.time, sympy.S.Zero)]
        plain = first.of(first.name, first.point)
        slope = first.of(first.name, first.point, [int(a == axis) for a in layout.axis.values()])
        is_face = axis in self.walled and real(at) in layout.bounds[axis] and not more
        if not is_face or layout.is_shifted(first) or not {*values} <= {plain, slope}:
            raise UnfitError("A condition must give one unknown's value or slope on a wall.")
        symbols = {plain: sympy.Dummy(), slope: sympy.Dummy()}
        residual = condition.residual.xreplace(symbols)
        end = -int(real(at) == layout.bounds[axis][1])
        by_value, by_slope = (residual.diff(own) for own in symbols.values())
        factor = (-1) ** (1 + end) * by_slope if by_slope != 0 else by_value
        ratio = by_value / factor
        is_open = by_slope != 0 and not ratio.is_number and _is_constant(ratio)
        is_sound = not ratio.has(sympy.I) if is_open else ratio.is_number and ratio.is_nonnegative
        if factor.has(*symbols.values()) or not is_sound:
            raise UnfitError("A condition on a wall must be linear, with constant factors.")
        given = -residual.xreplace(dict.fromkeys(symbols.values(), sympy.S.Zero)) / factor
        fields = layout.fields_of[first.name]
        open_ratio = self.source.kernel(self.source.fresh("ratio"), ratio) if is_open else None
        number = inf if by_slope == 0 else 0.0 if is_open else float(ratio)
        for field, part in zip(fields, parts_of(given, len(fields)), strict=True):
            kernel = self.source.kernel(self.source.fresh("wall"), part)
            yield Wall(axis, end, field, number, kernel, open_ratio)

    def _require_separable(
        self,
        fields: Sequence[Field],
        linear: Sequence[Probe],
        varying: Sequence[Probe],
        walls: Sequence[Wall],
    ) -> None:
        """Between walls a field diffuses, with a condition on each, or is of first order with at
        most its value given. A flux has a plain factor.
        """
        given = [wall[:3] for wall in walls]
        needed = {
            (axis, end, field)
            for axis in self.walled
            for field, about in enumerate(fields)
            if about.orders[axis] == 2
            for end in (-1, 0)
        }
        orders = {own.orders[axis] for own in fields for axis in self.walled}
        spare = (own for own in walls if own[:3] not in needed)
        is_sound = all(own.ratio == inf and fields[own.field].orders[own.axis] for own in spare)
        is_sound &= len({*given}) == len(given) and needed <= {*given}
        is_flowing = orders <= {0, 1} and all(own.orders[self.time] == 1 for own in fields)
        if not is_sound or not (orders <= {0, 2} or is_flowing):
            raise UnfitError("Between walls, a field must diffuse and have a condition on each.")
        mixed = [own for own in linear if sum(own.orders) > 2]
        for wall in (own for own in walls if own.ratio != inf):
            if any(p.field == wall.field and p.orders[wall.axis] == 2 for p in (*mixed, *varying)):
                raise UnfitError("A flux through a wall needs a constant factor.")
