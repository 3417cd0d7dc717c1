"""A thousand bounces, beside SciPy's events:  python -m benchmarks.events"""

from collections.abc import Callable
from time import perf_counter

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

import symde
from benchmarks.markdown import figure, table

BOUNCES, KEPT, GRAVITY = 1000, 0.999, 9.81


def exact_times(drag: float) -> np.ndarray:
    """Of a ball that is dropped from a height of 1, with one more bounce than is asked for."""

    def flight(height: float, speed: float, t: float) -> tuple[float, float]:
        if not drag:
            return height + speed * t - GRAVITY * t * t / 2, speed - GRAVITY * t
        fall, spent = GRAVITY / drag, -np.expm1(-drag * t)
        return height + (speed + fall) * spent / drag - fall * t, speed - (speed + fall) * spent

    height, speed, gaps = 1.0, 0.0, []
    for _ in range(BOUNCES + 1):
        latest = 1.0 if height else 2.5 * speed / GRAVITY
        landing = lambda t, y=height, v=speed: flight(y, v, t)[0]  # noqa: E731
        gaps.append(brentq(landing, latest / 4, latest, xtol=1e-16))
        height, speed = 0.0, -KEPT * flight(height, speed, gaps[-1])[1]
    return np.cumsum(gaps)


def with_symde(drag: float, end: float) -> np.ndarray:
    return symde.solve(
        f"y'' = -{GRAVITY} - {drag}*y';  y(0) = 1;  y'(0) = 0;  t in [0, {end}]\n"
        f"when y < 0: y' = -{KEPT}*y'"
    ).events


def with_scipy(drag: float, end: float, method: str, tol: float) -> np.ndarray:
    """With dense output, since symde's answer is a function too."""

    def floor(_: float, y: np.ndarray) -> float:
        return y[0]

    floor.terminal, floor.direction = True, -1
    times, state = [0.0], [1.0, 0.0]
    while True:
        found = solve_ivp(
            lambda _, y: (y[1], -GRAVITY - drag * y[1]),
            (times[-1], end),
            state,
            method,
            dense_output=True,
            events=floor,
            rtol=tol,
            atol=tol,
        )
        if found.status != 1 or len(times) > 2 * BOUNCES:
            return np.array(times[1:])
        times.append(found.t[-1])
        state = [0.0, -KEPT * found.y[1, -1]]


def measured(solve: Callable[[], np.ndarray], exact: np.ndarray) -> tuple[float, float]:
    begun = perf_counter()
    times = solve()
    seconds = perf_counter() - begun
    return seconds, np.abs(times / exact[:-1] - 1).max() if len(times) == BOUNCES else np.inf


def main() -> None:
    with_symde(0.0, 1.0)  # Imports are not timed.
    rows = []
    for drag in (0.0, 0.01):
        exact = exact_times(drag)
        end = round(exact[-2:].mean(), 3)
        seconds, error = measured(lambda: with_symde(drag, end), exact)  # noqa: B023
        rows.append([f"{drag}", "symde", f"{error:.0e}", figure(seconds)])
        for method in ("DOP853", "Radau"):
            # The loosest tolerance that is as accurate, or as near to that as rounding allows.
            for tol in (1e-6, 1e-8, 1e-10, 1e-12):
                seconds, own = measured(lambda: with_scipy(drag, end, method, tol), exact)  # noqa: B023
                if own <= max(error, 1e-11):
                    break
            rows.append([f"{drag}", f"SciPy, {method} at {tol:g}", f"{own:.0e}", figure(seconds)])
    print(table(["drag", "solver", "error of the times", "seconds"], rows))


if __name__ == "__main__":
    main()
