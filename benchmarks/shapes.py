"""symde beside NGSolve on shapes with holes: the least time of each to reach an error."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from benchmarks import equations
from benchmarks.arrays import Array
from benchmarks.command import add_output, command
from benchmarks.equations import COLD_HOLES, CYLINDER
from benchmarks.markdown import figure, table
from benchmarks.measure import Ladder, Run, measured
from benchmarks.problems import POROUS_CUBE, Problem, outside, squared_distance
from benchmarks.solvers import with_ngsolve, with_symde

HEADER = ("problem", "error", "NGSolve (s)", "symde (s)", "ratio", "NGSolve's run", "symde's run")
METHOD = """\
Each solver has {threads} threads, and its time includes meshing. The error is that of the drag for
`cylinder`, and otherwise the relative L2 error at random points. symde's time runs from the text to
the answer, and includes its error estimate. NGSolve's mesh, degree and tolerance, and symde's
`tol`, are chosen with the true error in hand. A ratio is NGSolve's time over symde's."""
# The degree and the sizes of the elements that give the truth among the four holes.
OVERRESOLVED = (14, 0.06, 0.02)


@dataclass(frozen=True)
class Contest:
    problem: Problem
    targets: tuple[float, ...]
    tolerances: tuple[float, ...]


def _overresolved(x: Array, y: Array) -> Array | Sequence[Array]:
    return with_ngsolve.solve(FOUR_HOLES, *OVERRESOLVED)(x, y)


FOUR_HOLES = Problem(
    "four-holes",
    f"lap(u) = 0; x, y in [0, 1]; {outside(COLD_HOLES)};"
    "u = 1 on x = 0 or x = 1 or y = 0 or y = 1; u = 0 on rest",
    {"x": (0, 1), "y": (0, 1)},
    _overresolved,
    holes=COLD_HOLES,
)
PAST_A_CYLINDER = Problem(
    "cylinder",
    "u*u_x + v*u_y + p_x = nu*lap(u); u*v_x + v*v_y + p_y = nu*lap(v); u_x + v_y = 0;"
    f"nu = {equations.CHANNEL_VISCOSITY}; L = {equations.CHANNEL_LENGTH};"
    f"H = {equations.CHANNEL_WIDTH}; x in [0, L]; y in [0, H]; {outside([CYLINDER])};"
    f"u = 4*{equations.PEAK_INFLOW}*y/H*(1 - y/H) on x = 0; nu*u_x = p on x = L; v_x = 0 on x = L;"
    "u = 0 on rest; v = 0 on rest",
    {"x": (0, equations.CHANNEL_LENGTH), "y": (0, equations.CHANNEL_WIDTH)},
    lambda x, y: [],
    unknowns=(),
    constants={
        f"{equations.DRAG_PER_FORCE}*integral(p*normal[1] - nu*u_n"
        f" on {squared_distance(CYLINDER)} = {CYLINDER[-1]}^2)": 5.57953523384
    },
    holes=(CYLINDER,),
)
_CONTESTS = (
    Contest(FOUR_HOLES, (1e-4, 1e-6, 1e-8), (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)),
    Contest(PAST_A_CYLINDER, (1e-4, 1e-6, 1e-8), (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)),
    Contest(POROUS_CUBE, (1e-4, 1e-5, 1e-6), (1e-1, 1e-2, 1e-3, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)),
)
CONTESTS = {contest.problem.name: contest for contest in _CONTESTS}


def main() -> None:
    parser = command("benchmarks.shapes", __doc__)
    add_output(parser)
    add = parser.add_argument
    add("--problems", nargs="+", choices=CONTESTS, default=list(CONTESTS), metavar="NAME")
    add("--threads", type=int, default=2, help="for each solver")
    add("--repeat-seconds", type=float, default=3, help="a run is repeated within this time")
    add("--sweep-seconds", type=float, default=30, help="a sweep ends at a run this long")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    with_symde.warm_up()

    rows = []
    for name in options.problems:
        contest = CONTESTS[name]
        problem = contest.problem
        ladders = with_ngsolve.ladder(problem), with_symde.ladder(problem, contest.tolerances)
        theirs, ours = (
            _climbed(contest, ladder, options.repeat_seconds, options.sweep_seconds)
            for ladder in ladders
        )
        rows += [[name, *_race(target, theirs, ours)] for target in contest.targets]
    text = f"{METHOD.format(threads=options.threads)}\n\n{table(HEADER, rows)}\n"
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "shapes.md").write_text(text, encoding="utf-8")
    print(f"\n{text}")


def _climbed(contest: Contest, ladder: Ladder, within: float, cap: float) -> list[Run]:
    """The runs up to the one that reaches every target. The first is also the warm-up."""
    runs: list[Run] = []
    for setting, solve in ladder:
        if not runs:
            solve()
        runs.append(run := measured(contest.problem, setting, solve, within))
        print(
            f"{contest.problem.name:13}{run.error:8.1e}{run.seconds:9.3f} s  {setting}", flush=True
        )
        if run.error <= min(contest.targets) or run.seconds > cap:
            break
    return runs


def _race(target: float, theirs: Sequence[Run], ours: Sequence[Run]) -> list[str]:
    peer, own = best = [
        min((run for run in runs if run.error <= target), key=lambda run: run.seconds, default=None)
        for runs in (theirs, ours)
    ]
    return [
        f"{target:.0e}",
        *(figure(run.seconds) if run else "not reached" for run in best),
        figure(peer.seconds / own.seconds) if peer and own else "",
        *(f"{run.error:.1e} at {run.setting}" if run else "" for run in best),
    ]


if __name__ == "__main__":
    main()
