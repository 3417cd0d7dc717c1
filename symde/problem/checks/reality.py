"""Whether what was written has a real value wherever it is used, even if SymPy has cancelled it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import sympy

from symde.errors import ProblemError
from symde.language.functions import substitute
from symde.language.nodes import Applied, Given, Integral, Over, Value
from symde.problem.checks.reach import Limits, readings, sample_points
from symde.problem.demands import MARGINS, POWER, Demand, rewritten
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.domain import Domain
from symde.problem.geometry.numeric import Array, Points, evaluate
from symde.problem.geometry.samples import Piece
from symde.problem.geometry.shape import Shape
from symde.problem.model import Exterior, Problem, Relation

# A margin that is negative by this share of its terms, or of its usual size, is rounding.
ROUNDING = 1e-10
# A narrow gap is looked for by drawing the samples in toward the least margin, so far and so often.
ZOOM, ZOOMS = 0.02, 2


def demands_of(
    relations: Sequence[Relation], histories: Iterable[tuple[Exterior, Relation]], reader: Reader
) -> Iterator[Demand]:
    """The demands of the relations, and of each exterior at the points where they read it."""
    for relation in relations:
        for demand in relation.demands:
            # What is left in a kernel and depends on the solution is the trainer's to meet.
            if not (demand.argument.has(Value) and demand.survives_in(relation.residual)):
                yield demand
    for exterior, stated in histories:
        for relation in relations if stated.demands else ():
            for value, limits in dict.fromkeys(readings(relation.residual, ())):
                point = {x: at for x, at in reader.coordinates(value) if x != at}
                if value.name == exterior.name and point:
                    for demand in rewritten(stated.demands, partial(substitute, values=point)):
                        yield replace(demand, limits=limits + demand.limits).under(relation.where)


def needs_solution(demand: Demand, problem: Problem) -> bool:
    """Whether it rests on an unknown, a given function or an integral."""
    ends = (end for variable in problem.variables for end in (variable.low, variable.high))
    parts = sympy.Tuple(demand.argument, demand.order, demand.when, *demand.limits, *ends)
    return parts.has(Value, Given, sympy.Integral, Over)


def shape_of(problem: Problem, constants: Mapping[Value, sympy.Expr]) -> Shape:
    variables = {variable.symbol: variable for variable in problem.variables}
    return Shape(Domain(variables, (), constants, problem.region))


def check_known_demands(problem: Problem) -> None:
    """Refuse a demand that fails whatever the solution is."""
    shape = shape_of(problem, {})
    for demand in problem.demands:
        if not needs_solution(demand, problem) and (point := _failure(demand, shape)) is not None:
            raise refusal(demand, problem, point)


def with_gaps(expression: sympy.Expr, demands: Iterable[Demand], shape: Shape) -> sympy.Expr:
    """An expression that is NaN where its written form has no value, as `sqrt(x)` is by itself."""
    for demand in demands:
        if demand.survives_in(expression):
            continue
        if demand.argument.has(Applied) or _failure(demand, shape) is not None:
            root = sympy.Pow(demand.margin, sympy.S.Half, evaluate=False)
            gap = sympy.Piecewise((root, demand.guard & (demand.margin < 0)), (0, True))
            gap = reduce(Integral, reversed(demand.limits), gap)
            over = demand.measure
            expression += Over(over.variables, gap, over.level, over.where) if over else gap
    return expression


def points_of(demand: Demand, limits: Limits, shape: Shape) -> Points:
    """Samples of the place of a demand's statement."""
    place = Piece(dict(demand.fixed), level=demand.level)
    if shape.samples.star and not limits:
        return shape.samples.points(place)
    return sample_points(place, limits, shape)


def _failure(demand: Demand, shape: Shape) -> dict[sympy.Expr, float] | None:
    """The sample at which a demand fails by most, if it fails at any."""
    margin = demand.margin
    points = points_of(demand, demand.limits, shape)
    values, used = evaluate(margin, points), evaluate(demand.guard, points)
    for _ in range(ZOOMS if demand.level is None and not demand.limits else 0):
        if not (used & (values >= 0)).any() or (used & (values < 0)).any():
            break
        least = np.nanargmin(np.where(used, values, np.nan))
        points = {x: own[least] + ZOOM * (own - own[least]) for x, own in points.items()}
        values, used = (
            evaluate(margin, points),
            evaluate(demand.guard & shape.domain.region, points),
        )
    failed = (values < 0) & used
    if not failed.any():
        return None
    everywhere = np.abs(evaluate(margin, shape.samples.box))
    usual = np.median(everywhere[finite]) if (finite := np.isfinite(everywhere)).any() else 0
    terms = sum(np.abs(evaluate(term, points)) for term in sympy.Add.make_args(margin))
    failed &= values < -ROUNDING * (terms + usual)
    return worst(points, np.where(failed, -values, 0)) if failed.any() else None


def worst(points: Points, excess: Array) -> dict[sympy.Expr, float]:
    index = int(np.argmax(excess))
    return {symbol: float(values[index]) for symbol, values in points.items()}


def refusal(
    demand: Demand, problem: Problem, point: Mapping[sympy.Expr, float], opening: str = "This"
) -> ProblemError:
    own = [x for x in point if x in demand.argument.free_symbols]
    place = ", ".join(f"{x.name} = {point[x]:.6g}" for x in own)
    part = "base" if demand.function == POWER else "argument"
    return ProblemError(
        f"{opening} has no real value{f' at {place}' if place else ''}: the {part} of "
        f"{demand.span} {MARGINS[demand.function][1]} there.\n"
        "Keep to where it has one, with a shorter range or with where(...), or write the form "
        "that you mean.",
        demand.span,
    )
