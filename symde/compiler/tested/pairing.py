"""The unknown whose features test each equation."""

from collections.abc import Collection, Sequence

import numpy as np
import sympy

from symde.compiler.form import UnfitError
from symde.compiler.tested.remote import MARK
from symde.language.nodes import Value, find
from symde.problem.model import Problem, Relation

# An unknown's curvature outweighs all its lower derivatives, and a clash outweighs that.
CURVATURE, CLASH = 100.0, 1e4


def rate_of(name: str, order: int) -> str:
    """The name of the unknown that stands for a derivative in time."""
    return MARK + name + "'" * order


def owner(name: str) -> str:
    """The unknown whose derivative in time a name stands for, or the name itself."""
    return name.strip(MARK + "'") if name.startswith(MARK) and name.endswith("'") else name


def paired(
    equations: Sequence[Relation], names: Sequence[str], clamped: Collection[str]
) -> list[str]:
    """An equation takes the unknown that it diffuses, and a constraint the one that is left.

    An unknown that is `clamped` has both a value and a slope on some side, as a stream function
    does. The slope enters its own equation there, so the value must replace another.
    """
    found: dict[int, str] = {}
    for where in dict.fromkeys(equation.where for equation in equations):
        rows = [i for i, own in enumerate(equations) if own.where in (where, sympy.true)]
        values = [find(equations[row].residual, Value) for row in rows]
        scores = np.array([[_score(own, n, n in clamped) for n in names] for own in values])
        unread = [not any(owner(v.name) == name for own in values for v in own) for name in names]
        scores[:, unread] = -2 * CLASH
        if len(rows) > len(names):
            raise UnfitError("There are more equations than unknown functions.")
        for row, column in zip(rows, best_columns(scores), strict=True):
            if equations[row].where == where:
                found[row] = names[column]
    for row, name in found.items():
        read = find(equations[row].residual, Value)
        is_carried = any(value.name == name and any(value.orders) for value in read)
        if is_carried and all(sum(value.orders) < 2 for value in read):
            raise UnfitError(f"Beside a second order, fitted patches need {name} to diffuse too.")
    return [found[row] for row in range(len(equations))]


def left_to_data(problem: Problem) -> list[str]:
    """The functions that no equation is left for: those that conditions and slopes touch least."""
    functions = [own for own in problem.unknowns if own.variables and own.name[0] != MARK]
    if not problem.measurements or any(own.where != sympy.true for own in problem.equations):
        return []

    def rank(name: str) -> list[int]:
        read = (
            [
                sum(v.orders)
                for own in relations
                for v in find(own.residual, Value)
                if v.name == name
            ]
            for relations in (problem.equations, problem.conditions)
        )
        return [max(orders, default=-1) for orders in read]

    return sorted((own.name for own in functions), key=rank, reverse=True)[len(problem.equations) :]


def _score(values: Collection[Value], name: str, is_clamped: bool) -> float:
    own = [value for value in values if owner(value.name) == name]
    if curvatures := sum(2 in value.orders for value in own):
        return -CLASH if is_clamped else CURVATURE * curvatures
    return float(len(own))


def best_columns(scores: np.ndarray) -> list[int]:
    """One for each row, and no two the same."""
    if len({*(greedy := scores.argmax(axis=1).tolist())}) == len(scores):
        return greedy
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(scores, maximize=True)[1].tolist()
