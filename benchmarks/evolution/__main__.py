"""symde's march beside Exponax, NGSolve and SciPy: the least time of each to reach an error."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from timeit import timeit

import torch
from sympy.core.cache import clear_cache

import symde
from benchmarks.command import add_output, command
from benchmarks.evolution.contests import CONTESTS, Contest
from benchmarks.markdown import figure, table
from benchmarks.measure import Run, Solve, measured
from benchmarks.solvers import with_symde

HEADER = (
    "problem",
    "error",
    "peer",
    "peer (s)",
    "with compiling (s)",
    "symde (s)",
    "of which parsing (s)",
    "ratio",
    "with compiling",
    "peer's run",
    "symde's run",
)
METHOD = """\
symde and NGSolve have {threads} threads, and JAX has every core. The error is the relative L2 error
of the worst unknown at random points and five times; `neuron` has 500 times, and the masses of
`chain` count as one vector. The truth is an over-resolved run of the peer. symde's time runs from
the text to the answer at all times, and includes its error estimate; a peer keeps only the times
that are scored. Exponax takes ETDRK4 in float64. NGSolve takes a Krylov exponential integrator, and
its time includes meshing. The peer's settings and symde's `tol` are chosen with the true error in
hand. A ratio is the peer's time over symde's."""
COMPILED = ("Exponax",)
WARM_UP = (
    "w_t = lap(w) - w^2; w = cos(x + y) at t = 0; periodic x, y; x, y in [0, 2*pi]; t in [0, 0.1]",
    "w_t = lap(w) + t; w = 0 at t = 0; w = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1];"
    "t in [0, 0.1]",
)


def main() -> None:
    parser = command("benchmarks.evolution", __doc__)
    add_output(parser)
    add = parser.add_argument
    add("--problems", nargs="+", choices=CONTESTS, default=list(CONTESTS), metavar="NAME")
    add("--threads", type=int, default=2, help="for symde and NGSolve")
    add("--repeat-seconds", type=float, default=1, help="a run is repeated within this time")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    with_symde.warm_up()
    for other in WARM_UP:
        symde.solve(other, tol=1e-3)

    rows = [_race(_with_truth(CONTESTS[name]), options.repeat_seconds) for name in options.problems]
    text = f"{METHOD.format(threads=options.threads)}\n\n{table(HEADER, rows)}\n"
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "evolution.md").write_text(text, encoding="utf-8")
    print(f"\n{text}")


def _with_truth(contest: Contest) -> Contest:
    contest.solver.warm_up()
    truth = contest.solver.prepare(contest.problem, **contest.overresolved)()
    return replace(contest, problem=replace(contest.problem, solution=truth))


def _race(contest: Contest, within: float) -> list[str]:
    theirs = dict(_peer_runs(contest, within))
    reached = [run for run in theirs if run.error <= contest.target]
    peer = min(reached, key=lambda run: run.seconds, default=None)
    whole = None
    if reached and contest.peer in COMPILED:
        whole = min(run.seconds + theirs[run] for run in reached)
    own = _own_run(contest, within)
    return [
        contest.problem.name,
        f"{contest.target:.0e}",
        contest.peer,
        figure(peer.seconds) if peer else "not reached",
        figure(whole) if whole else "",
        figure(own.seconds) if own else "not reached",
        figure(_parsing_seconds(contest.problem.text)),
        figure(peer.seconds / own.seconds) if peer and own else "",
        figure(whole / own.seconds) if whole and own else "",
        *(f"{run.error:.1e} at {run.setting}" if run else "" for run in (peer, own)),
    ]


def _peer_runs(contest: Contest, within: float) -> Iterator[tuple[Run, float]]:
    """Every setting's run, and the seconds of its compiling."""
    for setting in contest.settings:
        start = perf_counter()
        solve = contest.solver.prepare(contest.problem, **setting)
        compiling = perf_counter() - start
        label = ", ".join(f"{name}={value}" for name, value in setting.items())
        yield _shown(contest, label, solve, within), compiling


def _own_run(contest: Contest, within: float) -> Run | None:
    """The run at the loosest tolerance that reaches the target."""
    for label, solve in with_symde.ladder(contest.problem, contest.tolerances):
        run = _shown(contest, label, solve, within)
        if run.error <= contest.target:
            return run
    return None


def _shown(contest: Contest, label: str, solve: Solve, within: float) -> Run:
    run = measured(contest.problem, label, solve, within)
    print(f"{contest.problem.name:16}{run.error:8.1e}{run.seconds:9.3f} s  {label}", flush=True)
    return run


def _parsing_seconds(text: str) -> float:
    clear_cache()
    return timeit(lambda: symde.parse(text), number=1)


if __name__ == "__main__":
    main()
