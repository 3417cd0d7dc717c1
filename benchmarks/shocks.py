"""Shocks beside Clawpack, at equal true error:  python -m benchmarks.shocks

Clawpack runs its classic Fortran solvers with the MC limiter, near a Courant number of one. It is
timed with no output, and scored at times at which its own steps end. symde is timed from the text
to a network that is callable at any time, with its estimate.
"""

import contextlib
import tempfile
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

import symde
from benchmarks.calibration.riemann import Case, tube
from benchmarks.markdown import figure, table

TIMES = 20
SOD = tube((1, 0, 1), (0.125, 0, 0.1), 0.2, "m = 0 on boundary")
OBLIQUE = Case(
    "u_t + (u^2/2)_x + (u^2/2)_y = 0;  x, y, t in [0, 1];  "
    "g = where(x + 2*y < 0.5 + 1.5*t, 1, 0);  u = g at t = 0;  u = g on x = 0 or y = 0",
    dict.fromkeys("xyt", (0, 1)),
    lambda x, y, t: {"u": 1.0 * (x + 2 * y < 0.5 + 1.5 * t)},
)


def claw_tube(count: int) -> tuple[Any, Any]:
    from clawpack import pyclaw, riemann

    solver = pyclaw.ClawSolver1D(riemann.euler_with_efix_1D)
    solver.all_bcs = pyclaw.BC.wall
    domain = pyclaw.Domain([0.0], [1.0], [count])
    state = pyclaw.State(domain, 3)
    state.problem_data |= {"gamma": 1.4, "gamma1": 0.4}
    is_left = state.grid.x.centers < 0.5
    state.q[:] = np.where(is_left, [[1], [0], [2.5]], [[0.125], [0], [0.25]])
    return solver, pyclaw.Solution(state, domain)


def claw_oblique(count: int) -> tuple[Any, Any]:
    from clawpack import pyclaw, riemann

    def inflow(state: Any, dimension: Any, t: float, q: Any, _: Any, ghosts: int) -> None:
        part = np.s_[:ghosts] if dimension.name == "x" else np.s_[:, :ghosts]
        q[0][part] = OBLIQUE.exact(x[part], y[part], t)["u"]

    solver = pyclaw.ClawSolver2D(riemann.burgers_2D)
    solver.dimensional_split, solver.user_bc_lower = True, inflow
    solver.bc_lower, solver.bc_upper = [pyclaw.BC.custom] * 2, [pyclaw.BC.extrap] * 2
    domain = pyclaw.Domain([0.0, 0.0], [1.0, 1.0], [count, count])
    state = pyclaw.State(domain, 1)
    x, y = state.grid.p_centers_with_ghost(2)
    state.q[0] = OBLIQUE.exact(*state.grid.p_centers, 0)["u"]
    return solver, pyclaw.Solution(state, domain)


def clawpack(
    case: Case, setup: Callable[[int], tuple[Any, Any]], count: int
) -> tuple[float, float]:
    """Its error and its seconds."""
    from clawpack import pyclaw

    solver, solution = setup(count)
    solver.limiters, solver.max_steps = pyclaw.limiters.tvd.MC, 10**7
    solver.cfl_desired, solver.cfl_max, solver.dt_initial = 0.95, 1.0, 0.2 / count
    solver.setup(solution)
    solver.dt = solver.dt_initial
    seconds, gaps, sizes, random = 0.0, 0.0, 0.0, np.random.default_rng(0)
    for time in case.box["t"][1] * (np.arange(TIMES) + 0.5) / TIMES:
        begun = perf_counter()
        solver.evolve_to_time(solution, time)
        seconds += perf_counter() - begun
        # Its function is read as limited lines through the means, like symde's.
        q, centres = solution.state.q, solution.state.grid.p_centers
        for _ in range(8):
            shifts = random.uniform(-0.5, 0.5, (len(centres), *q.shape[1:]))
            places = [(x + own / count).ravel() for x, own in zip(centres, shifts, strict=True)]
            right = np.array([*case.exact(*places, time).values()])
            found = q + sum(_slope(q, 1 + axis) * own for axis, own in enumerate(shifts))
            gaps += np.abs(found.reshape(right.shape) - right).sum(1)
            sizes += np.abs(right).sum(1)
    return float(np.max(gaps / sizes)), seconds * TIMES / (TIMES - 0.5)


def _slope(q: np.ndarray, axis: int) -> np.ndarray:
    """Monotonised central."""
    below = np.diff(q, axis=axis, prepend=q.take([0], axis))
    above = np.diff(q, axis=axis, append=q.take([-1], axis))
    low, high = np.maximum(below, above).clip(max=0), np.minimum(below, above).clip(min=0)
    return np.clip((below + above) / 2, 2 * low, 2 * high)


def main() -> None:
    contests = {
        "shock-tube": (SOD, claw_tube, 1000, (3e-3, None)),
        "oblique-shock": (OBLIQUE, claw_oblique, 100, (1e-2, None)),
    }
    symde.solve(SOD.text, tol=0.1)  # Imports are not timed.
    rows = []
    for name, (case, setup, count, tolerances) in contests.items():
        known = clawpack(case, setup, count)[0]
        for tol in tolerances:
            begun = perf_counter()
            solution = symde.solve(case.text, tol=tol)
            seconds, error = perf_counter() - begun, case.error(solution)
            # Its error falls about as its cells' width.
            count = 2 * round(count * known / error / 2)
            known, other = clawpack(case, setup, count)
            own = [name, str(tol), f"{error:.1e}", figure(seconds)]
            rows.append(
                [*own, f"{count:,}", f"{known:.1e}", figure(other), figure(other / seconds)]
            )
    header = ["problem", "tol", "error", "seconds", "Clawpack's cells", "error", "seconds"]
    print(table([*header, "ratio"], rows))


if __name__ == "__main__":
    # Importing Clawpack leaves a log in the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
