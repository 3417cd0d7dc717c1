"""Where the known parts of a relation jump under a derivative, and which jumps are refused."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.compiler.binding import current
from symde.compiler.callables.differences import EPS, Array
from symde.compiler.codegen.source import Source
from symde.compiler.edges import scanning
from symde.compiler.edges.known import GENERIC, Known
from symde.compiler.program import Axis
from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Given, Parameter, Value, find
from symde.problem.model import Problem, Relation, Table, carry_out
from symde.problem.reading.relations import as_written
from symde.problem.tables import GridTable

# A jump is as large between the two sides as from this many times farther; a slope is not.
FARTHER = 1024
# The derivatives of a given function may come from differences, which keep about this much.
DIFFERENCE_NOISE = 1e-7
# Lines along which a jump is looked for, in a problem with several variables.
LINES = 256
SCANNED_LINES = 16
# The values of an unknown are not known yet, so a function of one is scanned up to these.
UNKNOWN_SIZES = (1e-3, -1e-3, 1.0, -1.0, 30.0, -30.0, 1e3, -1e3, 1e6)

SLANTED = (
    "This differentiates a jump, or places a load, along an oblique, curved or moving line. "
    "Only places where one variable is a number, such as x = 0.5, are supported. "
    "If it is only a kink, write it with abs, min or max."
)
ON_UNKNOWN = (
    "This differentiates a jump, or places a load, where an unknown reaches some value. "
    "Smooth the step, as with tanh, or write a kink with abs, min or max. A free boundary can also "
    "be the end of a range, as in:  x in [0, s(t)]"
)
UNDER_INTEGRAL = (
    "This has a point load, or differentiates a jump, under an integral. Carry that part of the "
    "integral out by hand, or split the integral at the jump."
)


class Jumps:
    """Tests known expressions for jumps, with the very arithmetic that the kernels use."""

    def __init__(self, problem: Problem, axes: Sequence[Axis]) -> None:
        self.problem, self.axes = problem, axes
        self._source = Source(problem)
        self._compiled: dict[sympy.Basic, Known] = {}

    def known(self, expression: sympy.Basic) -> Known:
        if expression not in self._compiled:
            self._compiled[expression] = Known(self._source, expression)
        return self._compiled[expression]

    def on_lines(self, expression: sympy.Basic, axis: int, positions: Array) -> Array:
        """Values (position, line), on lines that pass between all edges of the other axes."""
        known, generator = self.known(expression), np.random.default_rng(0)
        point = known.point()
        for other in {*known.axes} - {axis}:
            own = self.axes[other]
            farthest = max(
                (abs(x - scanning.anchor(own.low, own.high)) for x in own.edges), default=0
            )
            low, high = scanning.window(own.low, own.high, farthest + 1)
            cells = np.array(list(pairwise([low, *own.edges, high])))
            point[other] = generator.uniform(*generator.choice(cells, LINES).T)
        point[axis] = positions[:, None]
        with np.errstate(all="ignore"):
            return known(point).astype(float)

    def at(self, expression: sympy.Basic, axis: int, edges: Sequence[float]) -> NDArray[np.bool_]:
        """For each edge, whether the expression jumps there, with any values of its parameters."""
        found = self._now_at(expression, axis, edges)
        if find(expression, Parameter):
            numbers, generator = current().numbers, np.random.default_rng(0)
            others = {
                name: own + generator.uniform(0.1, 0.2) * (own + (own == 0))
                for name, own in sorted(numbers.items())
            }
            with replace(current(), numbers=others).bound():
                found |= self._now_at(expression, axis, edges)
        return found

    def _now_at(
        self, expression: sympy.Basic, axis: int, edges: Sequence[float]
    ) -> NDArray[np.bool_]:
        centres, step = np.array(edges), self.axes[axis].beside(0.0, 1)
        inexact = any(any(node.orders) for node in find(expression, Given))
        noise = DIFFERENCE_NOISE if inexact else 64 * EPS
        found = np.full(len(edges), False)
        for part in (expression, sympy.I * expression) if expression.has(sympy.I) else [expression]:
            far_low, low, high, far_high = (
                self.on_lines(part, axis, centres + k * step) for k in (-FARTHER, -1, 1, FARTHER)
            )
            with np.errstate(all="ignore"):
                least = np.fmax(np.abs(far_high - far_low) / 2, noise * np.abs(high))
                found |= (np.abs(high - low) > least).any(axis=1)
        return found

    def switches(self, relation: Relation) -> set[sympy.Basic]:
        """The known functions whose jumps may put a point load into the relation."""
        if any(node.has(sympy.DiracDelta) for node in find(relation.residual, sympy.Integral)):
            raise ProblemError(UNDER_INTEGRAL)
        found: set[sympy.Basic] = set()
        for derivative in as_written(relation, sympy.Derivative):
            nodes = find(carry_out(derivative.expr), *SWITCHES)
            found |= {node for node in nodes if node.has(*derivative.variables)}
        loads = find(relation.residual, sympy.DiracDelta)
        found |= {sympy.sign(load.args[0], evaluate=False) for load in loads}
        for node in found:
            if node.has(Value):
                raise ProblemError(ON_UNKNOWN)
            if not node.free_symbols <= self._source.layout.axis.keys():
                raise ProblemError(UNDER_INTEGRAL)
            if len(node.free_symbols) > 1:
                raise ProblemError(SLANTED)
        return found | {*self._functions(relation)}

    def _functions(self, relation: Relation) -> Iterator[Given]:
        """The differentiated given functions that jump."""
        for node in find(relation.residual, Given):
            if isinstance(table := self.problem.functions[node.name], Table | GridTable):
                # The last derivative jumps at the knots, so one more would hold point loads.
                is_spline = isinstance(table, Table) and table.interpolant == "spline"
                most, word = (3, "three") if is_spline else (2, "two")
                if max(node.orders) > most:
                    raise ProblemError(
                        f"The table {node.name} has only {word} derivatives. For more, pass a "
                        "smoother function, such as a spline from SciPy."
                    )
            elif any(node.orders) and node.free_symbols:
                with np.errstate(all="ignore"):
                    if node.has(Value):
                        self._refuse_jump_in_unknown(node)
                    elif not node.has(sympy.Dummy) and self._breaks_on_edges(node):
                        yield Given.of(node.name, node.point)

    def _breaks_on_edges(self, node: Given) -> bool:
        known, found = self.known(Given.of(node.name, node.point)), False
        by = sympy.Tuple(*(at for at, order in zip(node.point, node.orders, strict=True) if order))
        for axis in self._source.layout.axes(by.free_symbols):
            own = self.axes[axis]
            for spot in known.breaks(axis, SCANNED_LINES):
                if not spot.jumps and sum(node.orders) > 1:
                    raise ProblemError(
                        f"{node.name} has a kink near {own.name} = {spot.centre:.6g}, and is "
                        "differentiated twice. Write it in the text, with where or abs, so that "
                        "the place is exact."
                    )
                gap = min((abs(spot.centre - edge) for edge in own.edges), default=np.inf)
                if spot.jumps and gap >= own.beside(0.0, 1):
                    raise ProblemError(SLANTED)
                found |= spot.jumps
        return found

    def _refuse_jump_in_unknown(self, node: Given) -> None:
        variable = self.problem.variables[0]
        # From just across zero, which is a likely place for a step, and from zero itself, for
        # a function that fails on the other side.
        low, high = map(sympy.Rational, scanning.window(*self._source.layout.bounds[0]))
        share = (variable.symbol - low) / (high - low)
        rest = [sympy.Float(GENERIC[0]) if at.has(Value, sympy.Dummy) else at for at in node.point]
        points = [rest] + [
            [*rest[:index], size * (share - start), *rest[index + 1 :]]
            for index, at in enumerate(node.point)
            if at.has(Value)
            for size in UNKNOWN_SIZES
            for start in ((0, 0.01) if size == 1 else (0,))
        ]
        for point in points:
            known = self.known(Given.of(node.name, point))
            for axis in known.axes:
                for spot in known.breaks(axis, 1):
                    if spot.jumps and _is_finite_step(known.line(axis), spot, self.axes[axis]):
                        raise ProblemError(f"The function {node.name} jumps. {ON_UNKNOWN}")


def _is_finite_step(line: scanning.Line, spot: scanning.Spot, axis: Axis) -> bool:
    """Not a pole or a root, which the solution may well stay away from."""
    steps = axis.beside(0.0, 1) * np.array([-FARTHER, -1, 1, FARTHER])
    far_low, low, high, far_high = line(spot.centre + steps)
    return bool(abs(far_high - far_low) / 2 < abs(high - low) < 2 * abs(far_high - far_low))
