"""Error against time, one panel for each problem."""

import math
from itertools import accumulate
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.measure import TARGET
from benchmarks.problems import PROBLEMS
from benchmarks.results import Results
from benchmarks.solvers import SOLVERS

COLUMNS = 4


def plot(results: Results, path: Path) -> None:
    """Dots are runs. A line is the best error that a solver has reached within a time."""
    names = [name for name in PROBLEMS if name in results]
    columns, rows = min(COLUMNS, len(names)), math.ceil(len(names) / COLUMNS)
    figure = Figure(figsize=(max(6, 3.4 * columns), 2.8 * rows + 0.6), layout="constrained")
    lines = {}
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, place, title=name, xscale="log", yscale="log")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.axhline(TARGET, color="0.7", linestyle=":")
        for solver, record in results[name].items():
            color = f"C{list(SOLVERS).index(solver)}"
            seconds, errors = zip(*sorted((r.seconds, r.error) for r in record.runs), strict=True)
            axes.plot(seconds, errors, ".", color=color, markersize=4)
            best = list(accumulate(errors, min))
            (lines[solver],) = axes.step(seconds, best, where="post", color=color)
    figure.supxlabel("seconds")
    figure.supylabel("relative L2 error")
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines))
    figure.savefig(path, dpi=120)
