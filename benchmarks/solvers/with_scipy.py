"""SciPy: `solve_ivp` on ODEs and on a spectral method of lines, and `solve_bvp`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.integrate import solve_bvp, solve_ivp

from benchmarks.equations import LAYER_WIDTH, SYSTEMS, snapshot_times
from benchmarks.measure import Answer, Ladder, Limits, Run, sweep
from benchmarks.problems import Problem
from benchmarks.spectral import SERIES

TOLERANCES = [10 ** (-n / 2) for n in range(4, 28)]
# Just inside the stability region of DOP853. Past it, steps are wasted and the output is noisy.
STABLE_STEP = 5.8
# The size of the series, and a tolerance that keeps the error in time below that in space.
LINES = {
    "burgers": [(128, 1e-5), (256, 1e-7), (384, 1e-9), (512, 1e-10), (576, 1e-10), (640, 1e-10)],
    "allen-cahn": [(256, 1e-5), (512, 1e-8), (1024, 1e-9), (1280, 1e-10), (1536, 1e-10),
                   (2048, 1e-10)],
    "kdv": [(96, 1e-7), (128, 1e-7), (160, 1e-8), (192, 1e-9), (200, 1e-10), (216, 1e-10),
            (240, 1e-10)],
    "heat": [(8, tol) for tol in TOLERANCES],
    "wave": [(8, tol) for tol in TOLERANCES],
}  # fmt: skip


def runs(problem: Problem, limits: Limits) -> Iterator[Run]:
    return sweep(problem, _ladders(problem), limits)


def _ladders(problem: Problem) -> Iterator[Ladder]:
    if problem.name in SYSTEMS:
        for method in ("DOP853", "LSODA"):
            yield [
                (f"{method}, tol={tol:.0e}", partial(_initial_value, problem, method, tol))
                for tol in TOLERANCES
            ]
    if problem.name in LINES:
        yield [
            (f"spectral DOP853, n={size}, tol={tol:.0e}", partial(_lines, problem, size, tol))
            for size, tol in LINES[problem.name]
        ]
    if problem.name == "boundary-layer":
        yield [(f"solve_bvp, tol={tol:.0e}", partial(_layer, tol)) for tol in TOLERANCES]


def _initial_value(problem: Problem, method: str, tol: float) -> Answer:
    rate, start = SYSTEMS[problem.name]
    return solve_ivp(
        lambda t, y: rate(*y.tolist()),
        problem.ranges["t"],
        start,
        method,
        dense_output=True,
        rtol=tol,
        atol=tol,
    ).sol


def _lines(problem: Problem, size: int, tol: float) -> Answer:
    series, (_, end) = SERIES[problem.name](size), problem.ranges["t"]
    result = solve_ivp(
        lambda t, c: series.linear * c + series.rest(c),
        (0, end),
        series.start,
        "DOP853",
        t_eval=snapshot_times(end),
        max_step=STABLE_STEP / np.abs(series.linear).max(),
        rtol=tol,
        # solve_ivp takes a mean over the coefficients, where the error of u is their sum.
        atol=tol / np.sqrt(size),
    )
    return partial(series.values, result.y.T, end)


def _layer(tol: float) -> Answer:
    """The unknowns are u and eps*u', on a first mesh that is graded into the layer."""
    x = np.r_[0, np.geomspace(LAYER_WIDTH / 10, 1, 100)]
    jacobian = np.array([[0, 1], [0, -1]])[..., None] / LAYER_WIDTH
    result = solve_bvp(
        lambda x, y: np.array([y[1] / LAYER_WIDTH, 1 - y[1] / LAYER_WIDTH]),
        lambda left, right: np.array([left[0], right[0]]),
        x,
        np.zeros((2, len(x))),
        fun_jac=lambda x, y: jacobian.repeat(len(x), axis=2),
        tol=tol,
        max_nodes=100_000,
    )
    return lambda x: result.sol(x)[0]
