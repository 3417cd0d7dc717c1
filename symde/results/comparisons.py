"""The comparisons of one solution, each made once."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from symde.errors import ProblemError
from symde.results.sampling import Sample, random_points
from symde.results.solved import Solved

if TYPE_CHECKING:
    from symde.results.comparison import Comparer, Comparison, Exact

# Most of the error lies in a jump's few cells, which so many points hit dozens of times.
JUMP_POINTS = 400_000


class Comparisons:
    def __init__(self, solved: Solved) -> None:
        self._solved = solved
        self._kept: dict[str, tuple[float, Comparison]] = {}
        self._glance: Comparison | None = None

    def get(self, exact: "Exact | None", seconds: float) -> "Comparison":
        """With the user's formulas, or else with what a search finds in the time."""
        if not seconds > 0:
            raise ProblemError(f"time_limit must be a positive number of seconds, not {seconds}.")
        key = _key(exact)
        allowed, comparison = self._kept.get(key, (0.0, None))
        if comparison is None or (comparison.timed_out and seconds > allowed):
            if exact is None:
                comparison = self._comparer.with_search(seconds)
            else:
                comparison = self._comparer.with_text(exact, seconds)
            self._kept[key] = seconds, comparison
        return comparison

    @property
    def searched(self) -> "Comparison | None":
        """What an earlier search came to, if there was one."""
        return self._kept.get(_key(None), (0.0, self._glance))[1]

    def glance(self, seconds: float) -> "Comparison":
        """A hurried search. It may stop at another branch, so `get` never takes its word."""
        self._glance = self._comparer.with_search(seconds)
        return self._glance

    @cached_property
    def _comparer(self) -> "Comparer":
        from symde.results.comparison import Comparer

        solved, fit = self._solved, self._solved.fit
        if fit.norm == 1:
            points = random_points(solved.window, JUMP_POINTS)
            sample = Sample(points, np.full(JUMP_POINTS, 1 / JUMP_POINTS))
        else:
            sample = Sample.of(solved.window, solved.domain.holds, solved.domain.anchor)
        found = solved.table(sample.points)
        return Comparer(solved.problem, float(fit.error), sample, found, solved.constants, fit.norm)


def _key(exact: "Exact | None") -> str:
    return repr(dict(exact) if isinstance(exact, Mapping) else exact)
