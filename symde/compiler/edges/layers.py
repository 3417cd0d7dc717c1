"""Breaks and ridges along curved or moving lines, which no edge of a grid can follow."""

import numpy as np
import sympy

from symde.compiler.codegen.switches import switches
from symde.compiler.edges.scanning import anchor
from symde.compiler.edges.search import NARROW
from symde.compiler.interfaces.distributions import regular
from symde.compiler.layout import Layout
from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Over, Value, find
from symde.problem.geometry.numeric import Array, evaluate
from symde.problem.geometry.rays import MANY_VARIABLES
from symde.problem.model import Problem, Relation

# Newton's method seeks a line from so many points, in so many steps. Its slopes are differences.
STARTS, STEPS, DIFFERENCE = 100, 30, 1e-7
# A layer counts if it stands out by this part of the largest value around it.
MARKED = 0.01
# Of an infinite range, this much on either side of its anchor is searched.
REACH = 5.0
# A smooth ridge shows from farther off than a break, unless it is thinner than this.
RIDGES, RIDGE = (sympy.exp, sympy.cosh, sympy.sech), 1e-3


def curves_in(relation: Relation, problem: Problem, *kinds: type) -> list[sympy.Expr]:
    """The known functions of several variables at whose zeros some kinds of node switch or peak."""
    symbols, levels = {variable.symbol for variable in problem.variables}, list[sympy.Expr]()
    for node in find(sympy.Tuple(relation.left, relation.right, relation.where), *kinds):
        if not isinstance(node, sympy.atan2):
            levels += node.args if isinstance(node, RIDGES) else switches(node)
    return [
        own
        for own in dict.fromkeys(levels)
        if len(own.free_symbols) > 1 and own.free_symbols <= symbols and not own.has(Value)
    ]


def refuse_thin_layers(problem: Problem, only_moving: bool = False) -> None:
    if relation := with_thin_layer(problem, only_moving):
        raise ProblemError(
            "This changes in a very thin spot or layer whose sides are curved, oblique or moving, "
            "which no mesh can follow here. Make it wider, or write a spot that stands still as a "
            "Gaussian.",
            relation.span,
        )


def with_thin_layer(problem: Problem, only_moving: bool = False) -> Relation | None:
    """A spot or a layer with such sides would slip between a grid's points, in both solves."""
    if not 1 < len(problem.variables) < MANY_VARIABLES:
        return None
    for relation in (own for own in (*problem.equations, *problem.conditions) if own.level is None):
        breaks = curves_in(relation, problem, *SWITCHES, sympy.Max, sympy.Min)
        ridges = curves_in(relation, problem, *RIDGES)
        if only_moving:
            breaks, ridges = ([c for c in own if c.has(problem.time)] for own in (breaks, ridges))
        if (breaks or ridges) and _Scan(problem, relation).is_thin(breaks, ridges):
            return relation
    return None


class _Scan:
    """Points (..., axis) lie in the unit box, which stands for the ranges."""

    def __init__(self, problem: Problem, relation: Relation) -> None:
        self.problem, self.relation = problem, relation
        self.symbols = [own.symbol for own in problem.variables]
        self.low, self.high = np.transpose(
            [
                ends
                if np.isfinite(ends).all()
                else np.clip(ends, anchor(*ends) - REACH, anchor(*ends) + REACH)
                for ends in Layout(problem).bounds
            ]
        )

    def at(self, expression: sympy.Basic, points: Array) -> Array:
        columns = (self.low + (self.high - self.low) * points).reshape(-1, len(self.symbols)).T
        values = evaluate(expression, dict(zip(self.symbols, columns, strict=True)))
        return values.reshape(points.shape[:-1])

    def is_thin(self, breaks: list[sympy.Expr], ridges: list[sympy.Expr]) -> bool:
        if any(self._is_layer(*self._zeros(own), breaks, NARROW / 2) for own in breaks):
            return True
        for argument in ridges:
            if np.nan_to_num(np.abs(self.at(argument, self._starts))).max() * RIDGE > 0.5:
                points, normals = self._zeros(flank := sympy.Abs(argument, evaluate=False) - 1)
                axes = [x in argument.free_symbols for x in self.symbols]
                # One that runs along an axis, or is a mere spot, gets edges around it.
                is_crooked = len(points) and np.ptp(points, axis=0)[axes].min() > NARROW
                if is_crooked and self._is_layer(points, normals, [flank], RIDGE):
                    return True
        return False

    @property
    def _starts(self) -> Array:
        return np.random.default_rng(0).uniform(size=(STARTS, len(self.symbols)))

    def _is_layer(
        self, points: Array, normals: Array, levels: list[sympy.Expr], width: float
    ) -> bool:
        """Whether most ways across a line soon cross another, with other values in between."""
        residual = regular(self.relation.residual)
        unknown = {*find(residual, Value, Over, sympy.Integral), *residual.free_symbols}
        stand_ins = enumerate(sympy.ordered(unknown - {*self.symbols}))
        residual = residual.xreplace({own: sympy.Float(1 + np.sin(i) / 3) for i, own in stand_ins})
        offsets = np.geomspace(10 * DIFFERENCE, width, 12)
        ways = points + np.concatenate([-offsets[::-1], offsets])[:, None, None] * normals
        signs = np.array([self.at(own, ways) > 0 for own in levels])
        is_double = np.count_nonzero(np.diff(signs, axis=1).any(axis=0), axis=0) > 1
        values = np.abs(self.at(residual, ways)) * self.at(regular(self.relation.where), ways)
        ends = values[[0, -1]]
        excess = np.maximum(values - ends.max(axis=0), ends.min(axis=0) - values).max(axis=0)
        is_marked = excess > MARKED * values.max(axis=0)
        return bool(2 * np.sum(is_double & is_marked) > len(points))

    def _zeros(self, level: sympy.Expr) -> tuple[Array, Array]:
        """Points of the domain at which a level is zero, and its normals there."""
        points = self._starts
        shifts = DIFFERENCE * np.eye(len(self.symbols) + 1, len(self.symbols), -1)[:, None]
        with np.errstate(all="ignore"):
            for _ in range(STEPS):
                value, *others = self.at(level, points + shifts).real
                slopes = (np.array(others) - value).T / DIFFERENCE
                steepness = np.linalg.norm(slopes, axis=1, keepdims=True)
                distances, normals = value[:, None] / steepness, slopes / steepness
                points = (points - distances * normals).clip(0, 1)
        kept = (np.abs(distances[:, 0]) < DIFFERENCE) & self.at(self.problem.region, points)
        return points[kept], normals[kept]
