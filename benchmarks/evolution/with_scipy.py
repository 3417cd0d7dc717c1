"""SciPy's integrators with compiled loops: LSODA by `odeint`, and the others by `ode`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import exp

import numpy as np
from scipy.integrate import ode, odeint

from benchmarks.arrays import Array
from benchmarks.evolution.problems import CHAIN, MASSES, Evolution
from benchmarks.measure import Answer, Solve

MOST_STEPS = 10**6


def _neuron(t: float, state: Array) -> Sequence[float]:
    """For four unknowns, Python's numbers are quicker than arrays."""
    v, m, h, n = state.tolist()
    return (
        10 - 120 * m**3 * h * (v - 50) - 36 * n**4 * (v + 77) - 0.3 * (v + 54.387),
        0.1 * (v + 40) / (1 - exp(-(v + 40) / 10)) * (1 - m) - 4 * exp(-(v + 65) / 18) * m,
        0.07 * exp(-(v + 65) / 20) * (1 - h) - h / (1 + exp(-(v + 35) / 10)),
        0.01 * (v + 55) / (1 - exp(-(v + 55) / 10)) * (1 - n) - 0.125 * exp(-(v + 65) / 80) * n,
    )


def _chain(t: float, state: Array) -> Array:
    q = state[:MASSES]
    force = -q * (2 + q * q)
    force[1:] += q[:-1]
    force[:-1] += q[1:]
    return np.concatenate([state[MASSES:], force])


# The right side and the start of each problem.
SETUPS: dict[str, tuple[Callable[[float, Array], Array | Sequence[float]], Array]] = {
    "neuron": (_neuron, np.array([-65, 0.053, 0.596, 0.318])),
    "chain": (_chain, np.concatenate([np.sin(np.arange(MASSES) + 1), np.zeros(MASSES)])),
}


def prepare(problem: Evolution, method: str, tol: float) -> Solve:
    return partial(_solve, problem, method, tol)


@cache
def warm_up() -> None:
    _solve(CHAIN, "dop853", 1e-2)


def _solve(problem: Evolution, method: str, tol: float) -> Answer:
    side, start = SETUPS[problem.name]
    if method == "lsoda":
        times = np.append(0, problem.times)
        states = odeint(side, start, times, rtol=tol, atol=tol, mxstep=MOST_STEPS, tfirst=True)[1:]
    else:
        solver = ode(side).set_integrator(method, rtol=tol, atol=tol, nsteps=MOST_STEPS)
        solver.set_initial_value(start)
        states = np.array([solver.integrate(t).copy() for t in problem.times])
    return lambda t: states[problem.snapshot_of(t), : len(problem.unknowns)].T
