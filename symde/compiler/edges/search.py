"""The points of each axis at which the known functions of a problem break or change quickly."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import sympy

from symde.compiler.callables.differences import EPS, Array
from symde.compiler.codegen.exteriors import with_exteriors
from symde.compiler.codegen.integrals import Peeled
from symde.compiler.codegen.source import Source
from symde.compiler.codegen.switches import is_singular_at_zero, switches
from symde.compiler.edges import scanning
from symde.compiler.edges.delays import carry_forward
from symde.compiler.edges.known import Known
from symde.compiler.edges.scanning import Spot
from symde.errors import ProblemError
from symde.language.nodes import Given, Value, find
from symde.problem.model import Problem, Table, carry_out
from symde.problem.reading.relations import as_written
from symde.problem.tables import GridTable

# Collocation points see a feature that is wider than this share of the range.
NARROW = 1 / 50
# Around a narrow feature, each edge lies this many times farther out than the last.
GRADING = 4
# The points that show whether a function varies enough to be searched.
GLANCE = 256
# Each knot of a table costs a patch in one variable, but a whole row of them in several.
MOST_KNOTS = 300
MOST_KNOTS_ON_A_LINE = 16_000
# Up to here, a slab for each knot in time costs less than refining round the knots left out.
MOST_KNOTS_IN_TIME = 750

# Functions that change quickly where their argument is near zero.
STEEP_NEAR_ZERO = (
    *(sympy.exp, sympy.sech, sympy.cosh, sympy.sinh, sympy.tanh),
    *(sympy.erf, sympy.erfc, sympy.atan),
)


def find_edges(problem: Problem) -> list[tuple[float, ...]]:
    """For each variable, in order, the increasing points inside its range."""
    search = _Search(problem)
    source = search.source
    with np.errstate(all="ignore"):
        search.visit(carry_out(problem.region))
        for relation in problem.equations + problem.conditions:
            search.visit(with_exteriors(problem, source.layout, relation.residual))
            search.visit(carry_out(relation.where))
            # A step that is differentiated away leaves no trace in the residual.
            for derivative in as_written(relation, sympy.Derivative):
                search.visit(carry_out(derivative.expr))
        edges = [search.edges(axis) for axis in range(len(problem.variables))]
        values = set().union(*(find(each.residual, Value) for each in problem.equations))
        if any(map(source.layout.is_shifted, values)):
            return [carry_forward(source, axis, own) for axis, own in enumerate(edges)]
        return edges


def _interval(knots: Array, x: Array) -> Array:
    return np.searchsorted(knots, x).astype(float)


class _Search:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.source = problem, Source(problem)
        self.bounds = self.source.layout.bounds
        self.breaks: list[list[float]] = [[] for _ in self.bounds]
        self.features: list[list[Spot]] = [[] for _ in self.bounds]
        self.seen: set[sympy.Basic] = set()
        self.compiled: dict[sympy.Expr, Known | None] = {}

    def visit(self, node: sympy.Basic) -> None:
        if node.is_Atom or node in self.seen:
            return
        self.seen.add(node)
        # Inner breaks first: they are where to look for a short pulse, as in |t - a| < w.
        for argument in node.args:
            self.visit(argument)
        if node.is_Add or node.is_Mul:
            return
        try:
            self._examine(node)
        except ProblemError:
            # A given function may be needed on a part of the range only.
            return

    def edges(self, axis: int) -> tuple[float, ...]:
        low, high = self.bounds[axis]
        rounding = 16 * EPS * max(map(abs, scanning.window(low, high)))
        groups: list[list[float]] = []
        for x in sorted(0.0 if abs(x) < rounding / 256 else x for x in self.breaks[axis]):
            if groups and x - groups[-1][-1] <= max(rounding, 16 * EPS * abs(x)):
                groups[-1].append(x)
            elif low + rounding < x < high - rounding:
                groups.append([x])
        edges = [scanning.plainest(group) for group in groups]
        if math.isinf(high - low):
            # What repeats has no last break.
            edges = sorted(edges, key=lambda x: abs(x - scanning.anchor(low, high)))[:MOST_KNOTS]
        for centre, width, _ in sorted(self.features[axis], key=lambda spot: spot.width):
            extent = scanning.extent(low, high, centre)
            if not 64 * max(rounding, 16 * EPS * abs(centre)) < width < NARROW * extent:
                continue
            if math.isinf(high - low) and extent > scanning.FAR:
                continue
            while width < extent / 8:
                for x in (centre - width, centre + width):
                    # An edge close to another would only make a sliver.
                    if low < x < high and min(abs(x - y) for y in (low, high, *edges)) > width / 2:
                        edges.append(x)
                width *= GRADING
        return tuple(sorted(edges))

    def _examine(self, node: sympy.Basic) -> None:
        if isinstance(node, Given):
            self._given(node)
        elif isinstance(node, STEEP_NEAR_ZERO):
            self._features(node.args[0], np.abs, least_spread=0.5 / NARROW)
        elif isinstance(node, sympy.Integral):
            integral = Peeled.of(node)
            for point in self.source.breaks(integral):
                for limit in {integral.low, integral.high} - {sympy.oo, -sympy.oo}:
                    self._changes(point - limit, np.sign)
        elif is_singular_at_zero(node):
            self._changes(node.args[0], np.sign)
            self._features(node.args[0], lambda value: np.log(np.abs(value)), least_spread=2.0)
        elif isinstance(node, sympy.floor | sympy.ceiling):
            self._changes(node.args[0], np.floor)
        elif isinstance(node, sympy.Mod):
            self._changes(node.args[0] / node.args[1], np.floor)
        else:
            for switch in switches(node):
                self._changes(switch, np.sign)

    def _known(self, expression: sympy.Expr) -> Known | None:
        if expression not in self.compiled:
            symbols = expression.free_symbols
            usable = symbols and symbols <= self.source.layout.axis.keys()
            usable = usable and not expression.has(Value, sympy.Integral)
            self.compiled[expression] = Known(self.source, expression) if usable else None
        return self.compiled[expression]

    def _changes(self, switch: sympy.Expr, label: Callable[[Array], Array]) -> None:
        """Note a break wherever `label(switch)` steps, if that depends on one variable."""
        known = self._known(switch)
        if known is None or len(known.axes) > 1:
            return
        (axis,) = known.axes
        line = known.line(axis)
        x = scanning.grid(*self.bounds[axis], self.breaks[axis])
        if label is np.sign:
            # Between two samples it may dip through zero and back, or just touch it.
            turns = (
                scanning.dips(line, x, ends=False),
                scanning.dips(lambda x: -line(x), x, ends=False),
            )
            x = np.union1d(x, np.concatenate(turns)) if any(map(len, turns)) else x
        self.breaks[axis] += scanning.changes(lambda x: label(line(x)), x)

    def _features(
        self, argument: sympy.Expr, depth: Callable[[Array], Array], least_spread: float
    ) -> None:
        """Note the narrow dips of `depth(argument)`, if it varies by `least_spread` or more."""
        known = self._known(argument)
        # Most functions vary too little over the box to hold anything narrow.
        if known and not np.ptp(depth(known.scatter(GLANCE)[1])) < least_spread:
            self._note(known.narrow_spots(depth))

    def _given(self, node: Given) -> None:
        table = self.problem.functions[node.name]
        if isinstance(table, Table):
            most = MOST_KNOTS if len(self.bounds) > 1 else MOST_KNOTS_ON_A_LINE
            if node.free_symbols == {self.problem.time} and len(table.xs) <= MOST_KNOTS_IN_TIME:
                most = len(table.xs)
            knots = np.array(table.xs[:: math.ceil(len(table.xs) / most)])
            self._changes(node.point[0], partial(_interval, knots))
            if len(knots) == len(table.xs):
                return
        if isinstance(table, GridTable):
            for axis, argument in enumerate(node.point):
                self._changes(argument, partial(_interval, table.landmarks(axis)))
            return
        if known := self._known(Given.of(node.name, node.point)):
            self._note(known.rough_spots())

    def _note(self, spots: Iterable[tuple[int, Spot]]) -> None:
        for axis, spot in spots:
            if spot.width:
                self.features[axis].append(spot)
            else:
                self.breaks[axis].append(spot.centre)
