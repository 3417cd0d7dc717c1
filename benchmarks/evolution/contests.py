"""Each evolution's peer, and the settings of both sides around the quickest to its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from benchmarks.evolution import problems
from benchmarks.evolution.problems import Evolution

Setting = Mapping[str, float | str]


@dataclass(frozen=True)
class Contest:
    problem: Evolution
    peer: str
    # The peer's setting that gives the truth.
    overresolved: Setting
    settings: Sequence[Setting]
    tolerances: Sequence[float]
    target: float = 1e-6

    @property
    def solver(self) -> ModuleType:
        """It has `warm_up()`, and `prepare(problem, **setting)`, which compiles a solve."""
        # Imported late, so that a peer that is not chosen need not be installed.
        return import_module(f"{__package__}.with_{self.peer.lower()}")


def _waves(grid: int, steps: int) -> Setting:
    return {"grid": grid, "steps": steps}


def _elements(degree: int, size: float, solves: int, shift: float) -> Setting:
    return {"degree": degree, "size": size, "solves": solves, "shift": shift}


def _steps(method: str, tol: float) -> Setting:
    return {"method": method, "tol": tol}


_CONTESTS = (
    Contest(
        problems.ALLEN_CAHN,
        "Exponax",
        _waves(128, 600),
        [_waves(60, 120), _waves(64, 100)],
        (3e-5, 1e-5),
    ),
    Contest(
        problems.GRAY_SCOTT,
        "Exponax",
        _waves(192, 1800),
        [_waves(112, 720), _waves(120, 650)],
        (3e-5, 1e-5),
    ),
    Contest(
        problems.BURGERS,
        "Exponax",
        _waves(128, 400),
        [_waves(54, 85), _waves(60, 85), _waves(64, 80)],
        (3e-5, 1e-5),
    ),
    Contest(
        problems.TAYLOR_GREEN,
        "Exponax",
        _waves(60, 30),
        [_waves(40, 10), _waves(42, 10)],
        (1e-3, 3e-4, 1e-4),
        target=1e-4,
    ),
    Contest(
        problems.HEATED_HOLES,
        "NGSolve",
        _elements(12, 0.6, 30, 0.2),
        [_elements(8, 1, 14, 0.2), _elements(10, 2, 14, 0.2), _elements(9, 1.5, 14, 0.2)],
        (2e-4, 1e-4),
    ),
    Contest(
        problems.STRUCK_DRUM,
        "NGSolve",
        _elements(14, 0.17, 280, 6e-4),
        [_elements(12, 0.25, 180, 6e-4), _elements(10, 0.17, 180, 6e-4)],
        (5e-6, 1e-6),
    ),
    Contest(
        problems.NEURON,
        "SciPy",
        _steps("dop853", 1e-13),
        [_steps("lsoda", 5e-11), _steps("dop853", 1e-7)],
        (6e-4, 3e-4),
    ),
    Contest(
        problems.CHAIN,
        "SciPy",
        _steps("dop853", 1e-13),
        [_steps("dop853", 1.5e-7), _steps("dop853", 1e-7)],
        (1e-5, 1e-6),
    ),
)
CONTESTS = {contest.problem.name: contest for contest in _CONTESTS}
