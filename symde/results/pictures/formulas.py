"""The exact solution that a picture shows beside the network."""

from dataclasses import replace
from typing import TYPE_CHECKING

import sympy

from symde.language.nodes import Value
from symde.problem.model import Problem
from symde.results.comparisons import Comparisons
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import with_formula

if TYPE_CHECKING:
    from symde.results.comparison import Exact

# A picture waits this long for a search, and this long for the check of a formula that was given.
SEARCH_SECONDS = 2.0
CHECK_SECONDS = 5.0
MOST_UNKNOWNS = 3


def with_exact(scene: Scene, comparisons: Comparisons, exact: "Exact | bool | None") -> Scene:
    if exact is False:
        return scene
    comparison = comparisons.searched
    if exact is not True and exact is not None:
        comparison = comparisons.get(exact, CHECK_SECONDS)
    elif comparison is None:
        if not _is_promising(scene):
            return scene
        comparison = comparisons.glance(SEARCH_SECONDS)
    series = tuple(with_formula(scene.solved, one, comparison.exact) for one in scene.series)
    # A series is truncated, so a part of the difference is its own error.
    is_series = any(formula.has(sympy.Sum) for formula in comparison.exact.values())
    label = "series" if is_series else "exact" if comparison.satisfies else "formula"
    return replace(scene, series=series, exact_label=label)


def _is_promising(scene: Scene) -> bool:
    """Whether a short search stands a chance: for one first-order equation, or a few linear."""
    solved = scene.solved
    if len(solved.functions) > MOST_UNKNOWNS:
        return False
    orders = [scene.roles.order(name) for name in solved.functions]
    if orders == [1] and len(scene.roles.axes) - len(scene.roles.swept) == 1:
        return True
    return _is_linear(solved.problem)


def _is_linear(problem: Problem) -> bool:
    for equation in problem.equations:
        values = {v: sympy.Dummy() for v in equation.residual.atoms(Value) if v.point}
        residual = equation.residual.xreplace(values)
        if any(residual.diff(one).has(*values.values()) for one in values.values()):
            return False
    return True
