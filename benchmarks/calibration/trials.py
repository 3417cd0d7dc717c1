"""Solve one generated problem, and measure its true error."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import sympy

import symde
from benchmarks.calibration import boundaries, fronts, kinds, switches
from benchmarks.calibration.kinds import Case

TOLERANCES = (1e-3, 1e-6, None, 1e-10)
ROUNDING = 1e-12
# These have too sharp a kink for the usual tolerances.
KINKED = (fronts.mound, fronts.contact, fronts.pluck, boundaries.pressed)
LOOSE = (1e-3, 1e-4)
WEIGHTS = kinds.WEIGHTS | {
    **dict.fromkeys((switches.firing, switches.impact, switches.sliding, switches.draining), 2),
    **dict.fromkeys((switches.lagging, boundaries.stretching, boundaries.melting), 2),
    **dict.fromkeys((boundaries.resting, *KINKED), 1),
}
# The kinds of one round of problems, each as often as its weight says, interleaved.
ROUND = [kind for i in range(max(WEIGHTS.values())) for kind, n in WEIGHTS.items() if i < n]


@dataclass(frozen=True)
class Trial:
    """The errors are None if `solve` raised without a best try."""

    kind: str
    tol: float | None
    text: str
    seconds: float
    estimate: float | None
    error: float | None
    failure: str | None

    @property
    def ratio(self) -> float:
        """The true error over the estimate, or zero if it is lost in rounding or unknown."""
        if self.error is None or self.estimate is None or self.error <= ROUNDING:
            return 0.0
        return float(np.nan_to_num(self.error / max(self.estimate, 1e-300), nan=np.inf))


def true_error(case: Case, sol: Any, seed: int) -> float:
    """The relative L2 error of the worst unknown, at random points."""
    rng = np.random.default_rng(seed)
    points = {axis.name: rng.uniform(*ends, 10_000) for axis, ends in case.box.items()}
    inside = sol.inside(**points)
    points = {name: values[inside] for name, values in points.items()}
    errors = []
    for name, formula in case.exact.items():
        right = sympy.lambdify(list(case.box), formula)(*points.values())
        found = sol[name](**points)
        if case.eigenvalue is not None:
            right = right * (found @ right) / (right @ right)
            errors.append(abs(sol.constants["lam"] / case.eigenvalue - 1))
        errors.append(np.linalg.norm(found - right) / np.linalg.norm(right))
    return float(np.max(errors))


def run(seed: int, kinds: Sequence[Callable[[Random], Case]] = ROUND) -> Trial:
    """The seed picks the kind and the tolerance, so that every kind meets every tolerance."""
    lap, place = divmod(seed, len(kinds))
    kind = kinds[place]
    tolerances = LOOSE if kind in KINKED else TOLERANCES
    tol = tolerances[(lap + kinds[:place].count(kind)) % len(tolerances)]
    case, failure, start = kind(Random(seed)), None, time.perf_counter()
    sol: Any
    try:
        sol = symde.solve(case.text.replace("E", "e"), tol=tol)
    except Exception as fault:
        sol, failure = getattr(fault, "solution", None), f"{type(fault).__name__}: {fault}"
    seconds = time.perf_counter() - start
    estimate, error = (None, None) if sol is None else (sol.error, true_error(case, sol, seed))
    return Trial(kind.__name__, tol, case.text, seconds, estimate, error, failure)
