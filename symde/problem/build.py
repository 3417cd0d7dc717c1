"""The front end, from text to a `Problem`."""

from collections.abc import Collection, Mapping
from typing import Any

import sympy

from symde.errors import ProblemError
from symde.language.book.readings import Expressions, readings
from symde.language.limits import TOO_DEEP
from symde.language.nodes import Value
from symde.language.pasted.objects import as_statement
from symde.problem.assembly import assemble
from symde.problem.checks.components import check_components, is_shuffled
from symde.problem.checks.counting import check_thin_gaps
from symde.problem.checks.reality import check_known_demands, shape_of
from symde.problem.families.system import OnDemand
from symde.problem.given import check_mentioned
from symde.problem.model import EDITION, Problem
from symde.problem.sheets import fetched


def parse(
    *statements: str | sympy.Rel, given: Mapping[str, Any] | None = None, data: Any = None
) -> Problem:
    """Read a problem from strings and SymPy equations.

    `given` binds names to numbers, Python callables or `(xs, ys)` tables. `data` holds
    measurements of the unknowns, which may stand in for conditions.
    """
    problem = read("\n".join(map(as_statement, statements)), given, data, EDITION)
    return vet(problem, given or ())


def vet(problem: Problem, given: Collection[str]) -> Problem:
    """Refuse what has a meaning but is a mistake. `given` names the values that were just passed.

    A saved problem is read and never vetted, so a new refusal belongs here.
    """
    check_mentioned(given, problem.mentioned)
    _check_places(problem)
    if is_shuffled(problem.spatial):
        nodes = next(readings(problem.text, {*problem.given}))
        has_vectors = any("[" in own.name for own in problem.unknowns) or bool(problem.arrays)
        check_components(problem.spatial, nodes, has_vectors)
    check_known_demands(problem)
    if not any((v.high - v.low).has(Value) for v in problem.variables):
        check_thin_gaps(problem, shape_of(problem, {}))
    return problem


def _check_places(problem: Problem) -> None:
    """Refuse a condition whose point lies outside its place, for it would be dropped."""
    conditions = () if isinstance(problem.conditions, OnDemand) else problem.conditions
    held = {id(own.span) for own in conditions if own.where != sympy.false}
    for own in (own for own in conditions if id(own.span) not in held):
        message = "This holds nowhere: its point lies outside its place. Change one of them."
        raise ProblemError(message, own.span)


def read(text: str, given: Mapping[str, Any] | None, data: Any, edition: int) -> Problem:
    """What a text means in an edition of the language."""
    # The text may be read twice, and a pipe cannot.
    data = fetched(data)
    names = {*given} if isinstance(given, Mapping) else set()
    try:
        for nodes in readings(text, names):
            try:
                return assemble(text, nodes, given, data, edition, Expressions(text, nodes, names))
            except ProblemError as error:
                fault = error
    except RecursionError:
        raise ProblemError(TOO_DEEP) from None
    # The last reading has understood the most.
    raise fault
