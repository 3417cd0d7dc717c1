"""The solvers. Each module has `runs(problem, limits)`, which is empty if it does not suit."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from benchmarks.measure import Limits, Run
from benchmarks.problems import Problem


@dataclass(frozen=True)
class Solver:
    module: str
    distribution: str

    def runs(self, problem: Problem, limits: Limits) -> Iterator[Run]:
        # Imported late, so that a peer that is not chosen need not be installed.
        return import_module(f"{__name__}.{self.module}").runs(problem, limits)


SOLVERS = {
    "symde": Solver("with_symde", "symde"),
    "deepxde": Solver("with_deepxde", "deepxde"),
    "py-pde": Solver("with_py_pde", "py-pde"),
    "ngsolve": Solver("with_ngsolve", "ngsolve"),
    "scipy": Solver("with_scipy", "scipy"),
    "etdrk4": Solver("with_etdrk4", "scipy"),
}
CLASSICAL = tuple(name for name in SOLVERS if name not in ("symde", "deepxde"))
