"""Whether the data of an evolution on a line keep to their side of its obstacles."""

from collections.abc import Mapping

import numpy as np
import sympy

from symde.compiler.layout import real
from symde.compiler.obstacles import parted
from symde.compiler.timed.fronts import diffusivities
from symde.compiler.timed.outset import Outset
from symde.errors import ProblemError
from symde.language.nodes import Value, find
from symde.problem.geometry.moving import moments
from symde.problem.geometry.numeric import evaluate
from symde.problem.model import Relation

# Data may sink into an obstacle by this part of their height, as those of a range that is cut off
# do. A march takes that in its stride.
SLACK = 1e-3


def require_clear(
    outset: Outset, equation: Relation, given: Mapping[tuple[int, int], sympy.Expr]
) -> None:
    """`given` has the values on the ends, by end and field."""
    problem, time = outset.problem, outset.problem.time
    x = next(own for own in problem.variables if own.symbol != time)
    places, times = moments(real(x.low), real(x.high)), moments(outset.start, outset.end)
    assert time is not None
    first = {name: own for (name, order), own in outset.values.items() if not order}
    sides = [(first, {x.symbol: places, time: 0 * times + outset.start})]
    for (end, field), own in given.items():
        name, at = problem.unknowns[field].name, {x.symbol: (x.low, x.high)[end]}
        # Where nothing diffuses, a value on the end does not reach the inside.
        if any(b.diffusion.xreplace(at) for b in diffusivities(equation.residual, name, problem)):
            sides.append(({name: own}, {x.symbol: 0 * places + places[end], time: times}))
    sizes = [evaluate(own, points) for values, points in sides for own in values.values()]
    height = np.abs(np.nan_to_num(sizes)).max(initial=0)
    for kind, gap in parted(equation.left - equation.right).stops:
        for values, points in sides:
            table = {own: values.get(own.name, sympy.nan) for own in find(gap, Value)}
            if sympy.nan in table.values():
                continue
            depths = evaluate(gap.xreplace(table), points) * (-1 if kind is sympy.Min else 1)
            depths = np.nan_to_num(depths)
            if depths.max() > max(SLACK * height, 1e-9):
                spot = ", ".join(f"{v} = {points[v][depths.argmax()]:.4g}" for v in points)
                raise ProblemError(
                    f"At {spot}, a condition puts the solution beyond this obstacle, so the "
                    "problem has no solution. Give values there that keep to their side of it.",
                    equation.span,
                )
