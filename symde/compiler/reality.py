"""The demands that only a solution can settle, as that `y` is not negative in `sqrt(y)^2`."""

from collections.abc import Sequence

import numpy as np
import sympy
import torch
from torch import nn

from symde.compiler.expression import compile_expression
from symde.language.nodes import Integral, RealValue
from symde.problem.checks.reality import (
    ROUNDING,
    needs_solution,
    points_of,
    refusal,
    shape_of,
    worst,
)
from symde.problem.demands import Demand
from symde.problem.geometry.numeric import Array
from symde.problem.model import Problem

# A margin may be negative by this many times the solution's error, which is only a mean.
ERRORS = 30


def check_demands(
    problem: Problem, network: nn.Module, bounds: Sequence[tuple[float, float]], error: float
) -> None:
    """Refuse a solution on which a part of the text has no real value."""
    demands = [demand for demand in problem.demands if needs_solution(demand, problem)]
    if not demands:
        return
    low, high = np.array(bounds).T

    def values(expression: sympy.Expr, points: Array) -> Array:
        tensor = torch.as_tensor(np.clip(points, low, high)).to(next(network.parameters()))
        return compile_expression(problem, expression)(network, tensor).numpy(force=True)

    constants = [RealValue.of(u.name, ()) for u in problem.unknowns if not u.variables]
    shape = shape_of(problem, {c: sympy.Float(values(c, low[None])[0]) for c in constants})
    for demand in demands:
        points = points_of(demand, (), shape)
        rows = np.column_stack([points[variable.symbol] for variable in problem.variables])
        if not len(rows):
            continue
        margin = demand.margin
        excess = np.nan_to_num(values(_counted(sympy.Max(-margin, 0), demand), rows))
        if excess.any():
            terms = sympy.Add(*map(abs, sympy.Add.make_args(margin)))
            size = np.nan_to_num(values(_counted(terms, demand), rows), posinf=0).max()
            if excess.max() > max(ERRORS * error, ROUNDING) * size:
                raise refusal(demand, problem, worst(points, excess), "On the solution, this")


def _counted(amount: sympy.Expr, demand: Demand) -> sympy.Expr:
    """An amount where the demand counts, summed over the integrals around it."""
    amount = sympy.Piecewise((amount, demand.guard), (0, True))
    for limits in reversed(demand.limits):
        amount = Integral(amount, limits)
    return abs(amount)
