"""A problem whose ends move: solved on ranges that stand still, and watched for one that closes."""

from dataclasses import replace
from typing import Any

import numpy as np

from symde.calls.single import solve_problem
from symde.compiler.ends import held_still, refuse_outrun_waves
from symde.errors import ConvergenceError, Interrupted, ProblemError
from symde.problem.geometry.moving import is_endless, moving, shrinks
from symde.problem.model import Problem
from symde.results.moving import Course
from symde.results.solution import Solution
from symde.results.solved import Solved
from symde.training.fit import Fit

# A solve that fails where a range is under this share of its greatest length has failed by that.
THIN = 0.02


def solve_moving(
    problem: Problem, start: Solution | None, is_plain: bool, options: dict[str, Any]
) -> Solution:
    """It `is_plain` unless gradients or modes are asked for."""
    if not is_plain or any(own.expression is not None for own in problem.measurements):
        raise ProblemError(
            "Where an end moves with time, there are no gradients, modes or measured expressions. "
            "Detach any tensors, or write the problem in a variable with a fixed range."
        )
    still = held_still(problem)
    start = start and Solution(held_still(start.problem), start.fit)
    kind: type[ConvergenceError | Interrupted] = ConvergenceError
    try:
        fit = solve_problem(still, start, **options).fit
    except (ConvergenceError, Interrupted) as error:
        if isinstance(error, ConvergenceError):
            refuse_outrun_waves(problem)
        if not error.solution:
            raise
        fit, kind = error.solution.fit, type(error)
    if not fit.interrupted:
        fit = _until_closed(problem, Solved(still, fit), fit)
    if fit.shortfall:
        raise kind(fit.shortfall, Solution(problem, fit))
    return Solution(problem, fit)


def _until_closed(problem: Problem, still: Solved, fit: Fit) -> Fit:
    """The fit, or the part of it before a range shrinks to nothing."""
    for variable in (own for own in moving(problem.variables) if not is_endless(own)):
        course = Course(still, variable)
        times, lengths = course.times, course.along(variable.high - variable.low, course.times)
        is_open = lengths > 0
        if is_open.all() and not (fit.shortfall and lengths[-1] < THIN * lengths.max()):
            continue
        last = len(times) - 1 if is_open.all() else max(int(is_open.argmin()), 1)
        moment = (
            times[last]
            if is_open.all()
            else np.interp(0, *np.array([lengths, times])[:, [last, last - 1]])
        )
        bounds = [*fit.bounds]
        if not is_open.all():
            bounds[course.axis] = float(times[0]), float(times[last - 1])
        reason = shrinks(variable.name, str(problem.time), float(moment))
        return replace(fit, shortfall=reason, bounds=tuple(bounds))
    return fit
