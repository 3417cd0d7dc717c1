"""The spectral method of lines as a specialist writes it: SciPy's FFT, and ETDRK4 in time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.exponential import march
from benchmarks.measure import Answer, Limits, Run, sweep
from benchmarks.problems import Problem
from benchmarks.spectral import SERIES

# The size of the series, and a number of steps that balances it.
LADDERS = {
    "burgers": [(128, 100), (256, 100), (384, 300), (512, 500), (576, 800), (640, 800)],
    "allen-cahn": [(256, 100), (512, 100), (1024, 100), (1280, 200), (1536, 200), (2048, 200)],
    "kdv": [(96, 200), (128, 400), (160, 800), (192, 1500), (216, 2600), (216, 4000), (256, 4000)],
}


def runs(problem: Problem, limits: Limits) -> Iterator[Run]:
    ladder = (
        (f"n={size}, {steps} steps", partial(_solve, problem, size, steps))
        for size, steps in LADDERS.get(problem.name, ())
    )
    return sweep(problem, [ladder], limits)


def _solve(problem: Problem, size: int, steps: int) -> Answer:
    series, (_, end) = SERIES[problem.name](size), problem.ranges["t"]
    return partial(series.values, march(series, end, steps), end)
