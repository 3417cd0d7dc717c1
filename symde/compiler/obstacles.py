"""Steady obstacles, as in `min(-lap(u), u - g) = 0`, as springs that the trainer stiffens."""

from dataclasses import replace
from math import isfinite
from typing import NamedTuple

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.edges.search import find_edges
from symde.compiler.form import SLACK, STIFFNESS, Springs
from symde.compiler.interfaces.distributions import regular
from symde.compiler.layout import Layout
from symde.compiler.lower import compile_problem
from symde.compiler.program import Program
from symde.errors import ProblemError
from symde.language.nodes import Parameter, Value, find
from symde.problem.model import Problem, Relation, carry_out


class Stop(NamedTuple):
    """A branch with no derivative, under a `min` or a `max`."""

    kind: type
    gap: sympy.Expr


class Obstacle(NamedTuple):
    """The `law` holds where none of the `stops` is touched."""

    law: sympy.Expr
    stops: tuple[Stop, ...]


def has_obstacles(problem: Problem) -> bool:
    """In a problem of up to three variables, all of space, that is not marched from one point."""
    if problem.time is not None or not len(problem.spatial) == len(problem.variables) <= 3:
        return False
    if problem.system or not any(map(_obstacle_of, problem.equations)):
        return False
    points = {value.point for own in problem.conditions for value in find(own.residual, Value)}
    return len(problem.variables) > 1 or len(points) > 1 or not problem.variables[0].high.is_finite


def compile_obstacles(problem: Problem) -> Program:
    if problem.measurements or problem.eigenvalue:
        raise ProblemError("A problem with an obstacle takes no data, and has no eigenvalues.")
    length, is_line = _length(problem), len(problem.variables) == 1
    sprung = replace(
        problem,
        equations=tuple(_sprung(own, sympy.Rational(length), is_line) for own in problem.equations),
    )
    if is_line:
        program = compile_problem(sprung)
    else:
        from symde.compiler.tested.lower import compile_tested

        program = compile_tested(sprung)

    source = Source(problem)
    gaps = Function(source, probes=source.layout.plain_probes)
    found = [*filter(None, map(_obstacle_of, problem.equations))]
    for kind, gap in (stop for own in found for stop in own.stops):
        gaps.add(carry_out(gap if kind is sympy.Min else -gap))
    if gaps.probes != source.layout.plain_probes:
        raise ProblemError("An obstacle can read the unknowns only at its own point.")
    order = max(_order(own.law) for own in found)
    rest = Function(source)
    for own in (*problem.equations, *problem.conditions):
        rest.add(regular(carry_out((_obstacle_of(own) or Obstacle(own.residual, ())).law)))
    springs = Springs(gaps.define("gaps"), length, order, gaps.linear and rest.linear)
    return replace(program, springs=springs)


def _length(problem: Problem) -> float:
    """That of the shortest range. An infinite one has that of what the text marks."""
    bounds = Layout(problem).bounds
    if isfinite(shortest := min(high - low for low, high in bounds)):
        return shortest
    return max([1.0, *(abs(x) for x in (*bounds[0], *find_edges(problem)[0]) if isfinite(x))])


def _obstacle_of(equation: Relation) -> Obstacle | None:
    written = equation.left - equation.right
    if not find(written, sympy.Min, sympy.Max) or _order(written) < 2:
        return None
    found = parted(written)
    return found if found.stops else None


def _order(expression: sympy.Expr) -> int:
    return max((sum(own.orders) for own in find(carry_out(expression), Value)), default=0)


def parted(expression: sympy.Expr) -> Obstacle:
    """What stands beside a `min` is added to each of its branches, as in `u = max(g, u + u'')`."""
    for term in sympy.Add.make_args(expression):
        factor, node = term.as_coeff_Mul()
        if not isinstance(node, sympy.Min | sympy.Max):
            continue
        kind = sympy.Min if isinstance(node, sympy.Min) == (factor > 0) else sympy.Max
        branches = [factor * own + (expression - term) for own in node.args]
        gaps = [own for own in branches if own.has(Value) and not _order(own)]
        if gaps and (laws := [own for own in branches if own not in gaps]):
            law, stops = parted(laws[0]) if len(laws) == 1 else (kind(*laws), ())
            return Obstacle(law, (*stops, *(Stop(kind, own) for own in gaps)))
    return Obstacle(expression, ())


def _sprung(equation: Relation, length: sympy.Expr, is_line: bool) -> Relation:
    """At a stiffness of one, a spring is as strong as the highest derivative over the domain."""
    if not (obstacle := _obstacle_of(equation)):
        return equation
    law, order = carry_out(obstacle.law), _order(obstacle.law)
    highest = [
        own for own in sympy.ordered(find(law, Value)) if max(own.orders, default=0) == order
    ]
    bending, names, springs = _slope(law, highest), {own.name for own in highest}, []
    for kind, gap in obstacle.stops:
        pushing = _slope(gap, [v for v in sympy.ordered(find(gap, Value)) if v.name in names])
        if order % 2 == 0 and ((-1) ** (order // 2) * bending * pushing).is_negative:
            raise ProblemError(
                "As written, this obstacle pulls where it should push, so the solution is not "
                "unique. Turn the sign of one branch: one from below is  min(-u'', u - g) = 0",
                equation.span,
            )
        # On a line, a patch cannot hold both kinds of rows, so rounding must not choose them.
        is_near = (gap if kind is sympy.Min else -gap) < Parameter.of(SLACK, ())
        pressed = sympy.Piecewise((gap, is_near), (0, True)) if is_line else kind(0, gap)
        springs.append(abs((bending or 1) / (pushing or 1)) / length**order * pressed)
    force = Parameter.of(STIFFNESS, ()) * sympy.Add(*springs)
    return replace(equation, left=obstacle.law + force, right=sympy.S.Zero)


def _slope(expression: sympy.Expr, values: list[Value]) -> sympy.Expr:
    """By the first of the values, where all unknowns are zero; zero if it has none there."""
    if not values:
        return sympy.S.Zero
    dummies = {own: sympy.Dummy(real=True) for own in find(expression, Value)}
    slope = expression.xreplace(dummies).diff(dummies[values[0]])
    slope = slope.xreplace(dict.fromkeys(dummies.values(), sympy.S.Zero))
    is_plain = not slope.has(sympy.nan, sympy.zoo, sympy.Heaviside, sympy.Integral)
    return slope if is_plain else sympy.S.Zero
