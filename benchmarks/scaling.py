"""How symde's time and memory grow with the time span, the weights, the holes and the equations."""

import multiprocessing
import resource
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

import symde
from benchmarks.arrays import Array
from benchmarks.command import add_output, command
from benchmarks.markdown import figure, table
from benchmarks.problems import POROUS_CUBE, outside, spring_chain
from benchmarks.solvers.with_symde import WARM_UP
from symde.networks.marched import MarchedNetwork

WAVE = (
    "u_t + u*u_x = 0.1*u_xx + sin(x - t); u(x, 0) = sin(x); periodic x; x in [0, 2*pi]; t in [0, L]"
)
SQUARE = "-lap(u) = 2*pi^2*sin(pi*x)*sin(pi*y); u = 0 on boundary; x, y in [0, L]"
PLANE = (
    "u_t + u*u_x = lap(u) + sin(x - t)*cos(y); u = sin(x + y) at t = 0; periodic x, y;"
    "x in [0, 2*pi*{}]; y in [0, 2*pi*{}]; t in [0, {}]"
)
# A march without a region need not wait for the mesher to start.
UNMESHED = (PLANE.format(1, 1, 0.1),)
HEADER = (
    "growing",
    "size",
    "patches or slabs",
    "weights",
    "estimate",
    "seconds",
    "peak MB",
    "MB above warm-up",
)


@dataclass(frozen=True)
class Case:
    size: str
    text: str
    tol: float
    warm_up: Sequence[str] = WARM_UP
    given: dict[str, tuple[Array, Array]] = field(default_factory=dict)


@dataclass(frozen=True)
class Cost:
    # Patches or slabs, and weights.
    counts: tuple[int, int]
    estimate: float
    # Seconds, peak megabytes, and megabytes above the warm-up.
    spent: tuple[float, float, float]


def _plate(columns: int, rows: int) -> Case:
    """A heated plate, cold at its rim and at a hole in each unit square."""
    holes = [(i + 0.5, j + 0.5, 0.25) for i in range(columns) for j in range(rows)]
    text = (
        f"-lap(u) = 1; u = 0 on boundary; x in [0, {columns}]; y in [0, {rows}]; {outside(holes)}"
    )
    return Case(f"{len(holes):,} holes", text, 1e-6)


def _house(hours: int) -> Case:
    """A house that follows hourly readings of the air outside."""
    t = np.arange(hours, dtype=float)
    air = 10 - 10 * np.cos(2 * np.pi * t / 8760) - 4 * np.cos(2 * np.pi * t / 24)
    air += np.random.default_rng(0).normal(0, 0.5, hours)
    text = f"T' = (air(t) - T)/20 + 0.5; T(0) = 18; t in [0, {hours - 1}]"
    return Case(f"{hours:,} readings", text, 1e-6, UNMESHED, {"air": (t, air)})


# A small and a large case of each kind.
CASES = {
    "span": [Case(f"L = {size}", f"{WAVE}; L = {size}", 1e-8) for size in (3, 30)],
    "patches": [Case(f"L = {size}", f"{SQUARE}; L = {size}", 1e-8) for size in (8, 41)],
    "holes": [_plate(10, 10), _plate(40, 25)],
    "solid": [Case(f"tol = {tol:.0e}", POROUS_CUBE.text, tol) for tol in (1e-4, 1e-7)],
    "march-span": [
        Case(f"t up to {end}", PLANE.format(1, 1, end), 1e-6, UNMESHED) for end in (4, 40)
    ],
    "march-weights": [
        Case(f"{across} × {up} periods", PLANE.format(across, up, 4), 1e-6, UNMESHED)
        for across, up in ((1, 1), (2, 5))
    ],
    "odes": [
        Case(f"{count:,} ODEs", spring_chain(count, 20), 1e-6, UNMESHED)
        for count in (100, 1000, 10_000)
    ],
    "readings": [_house(876), _house(8760)],
}


def main() -> None:
    parser = command("benchmarks.scaling", __doc__)
    add_output(parser)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    options = parser.parse_args()
    rows = [[name, *row] for name in options.only for row in _rows(CASES[name])]
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "scaling.md").write_text(table(HEADER, rows) + "\n", encoding="utf-8")
    print(table(HEADER, rows))


def _rows(cases: Sequence[Case]) -> Iterator[list[str]]:
    *_, small, large = costs = [_in_new_process(case) for case in cases]
    for case, cost in zip(cases, costs, strict=True):
        yield [
            case.size,
            *map(figure, cost.counts),
            f"{cost.estimate:.1e}",
            *map(figure, cost.spent),
        ]
    yield [
        "",
        *map(_growth, small.counts, large.counts),
        "",
        *map(_growth, small.spent, large.spent),
    ]


def _in_new_process(case: Case) -> Cost:
    """A process's peak memory never falls, so each solve needs its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_cost, case).result()


def _cost(case: Case) -> Cost:
    for text in case.warm_up:
        symde.solve(text, tol=1e-3)
    before, start = _peak_megabytes(), perf_counter()
    sol = symde.solve(case.text, given=case.given, tol=case.tol)
    seconds, peak = perf_counter() - start, _peak_megabytes()
    model = sol.model
    patches = len(
        model.heads if isinstance(model, MarchedNetwork) else model.state_dict()["weights"]
    )
    weights = sum(weight.numel() for weight in model.parameters())
    return Cost((patches, weights), sol.error, (seconds, peak, peak - before))


def _peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _growth(small: float, large: float) -> str:
    return f"**×{figure(large / small)}**" if small else ""


if __name__ == "__main__":
    main()
