"""symde, from text to answer with its error estimate, swept over `tol`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from sympy.core.cache import clear_cache

import symde
from benchmarks.measure import Answer, Ladder, Limits, Run, sweep
from benchmarks.problems import Problem

TOLERANCES = (1e-1, 1e-3, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10)
WARM_UP = (
    "y'' = -sin(y); y(0) = 1; y'(0) = 0; s in [0, 1]",
    "w_t = w_rr - w^2; w(r, 0) = cos(r); periodic r; r in [0, 2*pi]; t in [0, 0.1]",
    "lap(w) = 0; w = exp(x)*cos(y) on boundary; x, y in [0, 1]",
    "lap(w) = 1; w = 0 on boundary; x, y in [-2, 2]; x^2 + y^2 > 1",
)


def runs(problem: Problem, limits: Limits) -> Iterator[Run]:
    warm_up()
    # Every ratio needs symde's time to the peer's error, so the cap does not end this sweep.
    return sweep(problem, [ladder(problem, TOLERANCES)], replace(limits, sweep_seconds=np.inf))


def ladder(problem: Problem, tolerances: Iterable[float]) -> Ladder:
    return ((f"tol={tol:.0e}", partial(_solve, problem, tol)) for tol in tolerances)


@cache
def warm_up() -> None:
    """Pay for the imports, the grammar and the mesher's process, on other problems."""
    for text in WARM_UP:
        symde.solve(text, tol=1e-3)


def _solve(problem: Problem, tol: float) -> Answer:
    # Otherwise each run would inherit the algebra of the one before.
    clear_cache()
    try:
        sol = symde.solve(problem.text, data=problem.data, tol=tol)
    except symde.ConvergenceError:
        return lambda *points: np.full_like(problem.truth, np.nan)
    # An integral is computed when it is asked for, and that belongs to the solve.
    constants = [float(sol[name]) for name in problem.constants]
    return lambda *points: (
        [sol[name](**dict(zip(problem.ranges, points, strict=True))) for name in problem.unknowns]
        + [np.full_like(points[0], value) for value in constants]
    )
