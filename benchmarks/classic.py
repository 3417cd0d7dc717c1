"""Time and true error of network="mlp" with no other setting."""

import argparse
from collections.abc import Callable
from time import perf_counter, process_time
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin

import symde
from benchmarks import references
from benchmarks.arrays import Array
from benchmarks.markdown import figure, table

TARGET, POINTS = 1e-5, 4000
HEADER = ("problem", "epochs", "seconds", "CPU seconds", "true error", "estimate", "goal", "met")


class Case(NamedTuple):
    """`exact` takes the variables, and gives the unknowns by name. `seconds` is the goal."""

    text: str
    exact: Callable[..., dict[str, Array]]
    seconds: float = 10


CASES = {
    "bernoulli": Case(
        "u_t + u = t*u**(2/3); u(0) = -1.953125; t in [-3, 3]",
        lambda t: {"u": (1.75 * exp(-t / 3) + t - 3) ** 3},
    ),
    "oscillator": Case(
        "z_t = v; v_t = -z - 0.1*v; z(0) = 0; v(0) = 0.9; t in [0, 15]",
        lambda t: dict(zip("zv", references.oscillator(t), strict=True)),
    ),
    "gaussian": Case("y' = -2*x*y; y(0) = 1; x in [-2, 2]", lambda x: {"y": exp(-(x**2))}),
    "eight-humps": Case(
        "-u'' = k^2*pi^2*sin(k*pi*x); k = 8; u(0) = u(1) = 0; x in [0, 1]",
        lambda x: {"u": sin(8 * pi * x)},
    ),
    "poisson": Case(
        "-lap(u) = 2*pi^2*sin(pi*x)*sin(pi*y); u = 0 on boundary; x, y in [0, 1]",
        lambda x, y: {"u": sin(pi * x) * sin(pi * y)},
    ),
    "wave": Case(
        "u_tt = u_xx; u(x, 0) = sin(x); u_t(x, 0) = 0; u(0, t) = u(pi, t) = 0;"
        "x in [0, pi]; t in [0, 2*pi]",
        lambda x, t: {"u": sin(x) * cos(t)},
    ),
    "burgers": Case(
        "u_t + u*u_x = 0.01/pi*u_xx; u(x, 0) = -sin(pi*x); u(-1, t) = u(1, t) = 0;"
        "x in [-1, 1]; t in [0, 1]",
        lambda x, t: {"u": references.cole_hopf(x, t)},
        seconds=120,
    ),
}


def measure(name: str, tol: float | None) -> tuple[str, ...]:
    case, wall, cpu = CASES[name], perf_counter(), process_time()
    try:
        sol = symde.solve(case.text, network="mlp", tol=tol)
    except symde.ConvergenceError as error:
        sol = error.solution
    wall, cpu = perf_counter() - wall, process_time() - cpu
    rng = np.random.default_rng(0)
    points = {
        own.name: rng.uniform(float(own.low), float(own.high), POINTS)
        for own in sol.problem.variables
    }
    true = max(
        np.linalg.norm(sol[unknown](**points) - right) / np.linalg.norm(right)
        for unknown, right in case.exact(**points).items()
    )
    return (
        name,
        str(len(sol.history)),
        *map(figure, (wall, cpu)),
        *(f"{own:.1e}" for own in (true, sol.error)),
        f"{TARGET:.0e} in {case.seconds:g} s",
        "yes" if true <= TARGET and wall <= case.seconds else "**no**",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=CASES, default=[*CASES])
    parser.add_argument("--tol", type=float, help="stop at this error, not at the default aim")
    options = parser.parse_args()
    # The first solve pays for the imports.
    symde.solve("w' = -3*w; w(0) = 2; s in [0, 1]", network="mlp")
    print(table(HEADER, [measure(name, options.tol) for name in options.problems]))


if __name__ == "__main__":
    main()
