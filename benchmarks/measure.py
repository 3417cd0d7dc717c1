"""One clock and one stopping rule for every solver that is swept over its resolution."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

from benchmarks.arrays import Array
from benchmarks.problems import Problem

TARGET = 1e-8
# A short run is noisy, so it is repeated while it has taken less than this many seconds in all.
REPEAT_WITHIN = 0.25
REPEATS = 5

# A solve is timed. It returns an answer, whose evaluation at the scoring points is not.
Answer = Callable[..., Array | Sequence[Array]]
Solve = Callable[[], Answer]
# Named solves, from coarse to fine. What a ladder does between two of them is not timed.
Ladder = Iterable[tuple[str, Solve]]


@dataclass(frozen=True)
class Limits:
    sweep_seconds: float
    deepxde_seconds: float
    deepxde_precision: str


@dataclass(frozen=True)
class Run:
    setting: str
    seconds: float
    error: float
    capped: bool = False


def sweep(problem: Problem, ladders: Iterable[Ladder], limits: Limits) -> Iterator[Run]:
    """Climb each ladder until a run reaches the target, or takes longer than the cap."""
    for ladder in ladders:
        for setting, solve in ladder:
            run = measured(problem, setting, solve)
            capped = run.seconds > limits.sweep_seconds and not run.error <= TARGET
            yield replace(run, capped=capped)
            if capped or run.error <= TARGET:
                break


def measured(problem: Problem, setting: str, solve: Solve, within: float = REPEAT_WITHIN) -> Run:
    seconds, answer = _fastest(solve, within)
    return Run(setting, seconds, problem.error(answer(*problem.points)))


def _timed(solve: Solve) -> tuple[float, Answer]:
    # As in timeit: a collection would charge this solver for the objects of all the others.
    gc.disable()
    try:
        start = perf_counter()
        answer = solve()
        return perf_counter() - start, answer
    finally:
        gc.enable()


def _fastest(solve: Solve, within: float) -> tuple[float, Answer]:
    times: list[float] = []
    while not times or (len(times) < REPEATS and sum(times) < within):
        seconds, answer = _timed(solve)
        times.append(seconds)
    return min(times), answer
