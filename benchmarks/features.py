"""Time every feature, from Python and from the command line, on small and on large problems."""

import io
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from sympy.core.cache import clear_cache

import symde
from benchmarks.command import command
from benchmarks.markdown import figure, table
from benchmarks.problems import spring_chain

# A feature is timed again while it has taken less than this many seconds in all.
REPEAT_WITHIN, REPEATS = 1.0, 200
PROCESS_REPEATS = 7
MILLION = 1_000_000


@dataclass(frozen=True)
class Subject:
    text: str
    expression: str
    options: dict[str, Any] = field(default_factory=dict)


def _readings(count: int) -> dict[str, Any]:
    t = np.linspace(0, 8, count)
    noise = np.random.default_rng(0).normal(0, 0.01, count)
    return {"data": {"t": t, "y": 1 / (1 + 9 * np.exp(-t)) + noise}}


ODE = "y'' = -y; y(0) = 0; y'(0) = 1; x in [0, 10]"
SUBJECTS = {
    "small ODE": Subject(ODE, "y'^2 + y^2"),
    "long ODE": Subject(
        "x'' - 3*(1 - x^2)*x' + x = 0; x(0) = 2; x'(0) = 0; t in [0, 200]", "x'^2 + x^2"
    ),
    "50 ODEs": Subject(spring_chain(50, 2), "q[7]'^2"),
    "20,000 readings": Subject(
        "y' = r*y*(1 - y/K); r ~ 2; K ~ 2; t in [0, 8]", "y'/y", _readings(20_000)
    ),
    "Burgers": Subject(
        "u_t + u*u_x = 0.01/pi*u_xx; u(x, 0) = -sin(pi*x); u(-1, t) = u(1, t) = 0;"
        "x in [-1, 1]; t in [0, 1]",
        "u*u_x",
    ),
    "ellipse": Subject(
        "-lap(u) = exp(x); u = 0 on boundary; x^2 + 4*y^2 < 1; x in [-1, 1]; y in [-0.5, 0.5]",
        "u_x^2 + u_y^2",
    ),
    "polygon": Subject(
        "-lap(u) = 1; u = 0 on boundary;"
        "(x, y) in polygon([0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2])",
        "u_x^2 + u_y^2",
    ),
    "plate in time": Subject(
        "u_t = lap(u) - u^3; u(x, y, 0) = sin(x)*sin(y); u = 0 on boundary;"
        "x, y in [0, pi]; t in [0, 1]",
        "u_x^2 + u_y^2",
    ),
    "10 variables": Subject(
        "lap(u) = u/10; u = exp(sum(x[i], i, 1, 10)/10) on boundary; x in [0, 1]^10", "lap(u)"
    ),
}


def seconds(run: Callable[..., object], prepare: Callable[[], object] = lambda: None) -> float:
    """The median time of `run`, which takes what `prepare` gives and has been run once before."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < REPEATS and sum(times) < REPEAT_WITHIN):
        subject, start = prepare(), perf_counter()
        run(subject)
        times.append(perf_counter() - start)
    return median(times[1:])


def in_python(subject: Subject, path: Path) -> Iterator[tuple[str, float]]:
    text, options = subject.text, subject.options
    yield "parse", seconds(lambda _: symde.parse(text, **options), clear_cache)
    yield "compile", seconds(lambda _: symde.compile(text, **options), clear_cache)
    yield "solve", seconds(lambda _: symde.solve(text, **options), clear_cache)
    sol = symde.solve(text, **options)
    many = _points(sol, MILLION)
    one = {name: column[0].tolist() for name, column in many.items()}
    quantity = sol[subject.expression]
    yield "one value", seconds(lambda _: sol(**one))
    yield "a million values", seconds(lambda _: sol(**many))
    yield "an expression, once", seconds(lambda _: quantity(**one))
    yield "an expression, a million times", seconds(lambda _: quantity(**many))
    first = sol.problem.columns[0][0]
    point = dict(zip(sol.problem.columns[0], np.hstack([*one.values()]).tolist(), strict=True))
    held = {name: at for name, at in point.items() if name != first}
    yield "roots", seconds(lambda _: sol.roots(f"{subject.expression} - 0.3", **held))
    yield "max", seconds(lambda _: sol.max(sol.problem.unknowns[0].name))
    yield "save", seconds(lambda _: sol.save(path))
    yield "load", seconds(lambda _: symde.load(path), clear_cache)

    def fresh() -> symde.Solution:
        plt.close("all")
        again = symde.load(path)
        clear_cache()
        return again

    yield "compare", seconds(lambda again: again.compare(), fresh)
    yield "plot, to PNG", seconds(lambda again: again.plot().savefig(io.BytesIO()), fresh)


def _points(sol: "symde.Solution", count: int) -> dict[str, np.ndarray]:
    """Random points of the domain, by the name of each variable or vector."""
    low, high = np.array(sol.fit.bounds).T
    points = np.random.default_rng(0).uniform(low, high, (2 * count, len(low)))
    names = [variable.name for variable in sol.problem.variables]
    named = {"x": points} if names[0] == "x[1]" else dict(zip(names, points.T, strict=True))
    inside = sol.inside(**named)
    return {name: column[inside][:count] for name, column in named.items()}


def in_processes(folder: Path) -> Iterator[tuple[str, float]]:
    """The commands take turns, so that a slow spell of the machine falls on all alike."""
    run = [str(Path(sys.executable).with_name("symde"))]
    burgers = SUBJECTS["Burgers"].text
    commands = {
        "`import torch`": [sys.executable, "-c", "import torch"],
        "`import symde`": [sys.executable, "-c", "import symde"],
        "a script that solves the small ODE": [
            sys.executable,
            "-c",
            f"import symde; symde.solve({ODE!r})",
        ],
        "`symde --help`": [*run, "--help"],
        "`symde`, a mistake in the text": [*run, "y' = (y"],
        "`symde`, the small ODE": [*run, ODE, "--at", "1"],
        "the same with `--exact`": [*run, ODE, "--exact"],
        "the same with `--plot`": [*run, ODE, "--plot", "y.png"],
        "`symde`, Burgers with `--save`": [*run, burgers, "--save", "u.symde"],
        "that file to 100,000 rows of CSV": [
            *run,
            *("u.symde", "--at", "x=-1:1:1000,t=0:1:100", "--csv", "u.csv"),
        ],
        "that file to a series for ParaView": [*run, "u.symde", "--vtk", "u.pvd"],
        "that file to a GIF": [*run, "u.symde", "--plot", "u.gif"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(PROCESS_REPEATS):
        for name, words in commands.items():
            start = perf_counter()
            done = subprocess.run(words, cwd=folder, capture_output=True)
            times[name].append(perf_counter() - start)
            if done.returncode != 2 * ("mistake" in name):
                raise SystemExit(done.stderr.decode())
    return ((name, median(own)) for name, own in times.items())


def main() -> None:
    parser = command("benchmarks.features", __doc__)
    names = [*SUBJECTS, "processes"]
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    chosen = parser.parse_args().only
    plt.switch_backend("agg")
    os.environ["TQDM_DISABLE"] = "1"
    with TemporaryDirectory() as folder:
        columns = {
            name: dict(in_python(subject, Path(folder, "solution.symde")))
            for name, subject in SUBJECTS.items()
            if name in chosen
        }
        if columns:
            rows = [
                [feature, *(figure(1000 * column[feature]) for column in columns.values())]
                for feature in next(iter(columns.values()))
            ]
            print(table(["milliseconds", *columns], rows), end="\n\n", flush=True)
        if "processes" in chosen:
            rows = [[name, f"{time:.2f}"] for name, time in in_processes(Path(folder))]
            print(table(["process", "seconds"], rows))


if __name__ == "__main__":
    main()
