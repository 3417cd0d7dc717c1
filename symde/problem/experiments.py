"""One fit for several experiments, or for measured expressions, as a problem of the plain kind."""

from collections.abc import Sequence
from dataclasses import replace

import sympy

from symde.errors import ProblemError, Span
from symde.language.nodes import RealValue, Value, find
from symde.problem import parameters
from symde.problem.model import Problem, Relation, Unknown


def joined(problems: Sequence[Problem]) -> tuple[Problem, list[list[str]]]:
    """The problem of all, and the names that each one's unknowns have in it."""
    first, shared = problems[0], shared_unknowns(problems[0])
    if any((own.variables, own.region) != (first.variables, first.region) for own in problems):
        raise ProblemError("The experiments of one fit need the same ranges and region.")
    if any([*map(_name, own.unknowns)] != [*map(_name, first.unknowns)] for own in problems):
        raise ProblemError("The experiments of one fit need the same unknowns.")
    marks = [f" of data[{index}]" * (len(problems) > 1) for index in range(len(problems))]
    parts = [
        _marked(_observed(own), mark, shared) for own, mark in zip(problems, marks, strict=True)
    ]

    def gathered(field: str) -> tuple:
        return tuple(dict.fromkeys(item for own in parts for item in getattr(own, field)))

    whole = replace(
        first,
        unknowns=tuple({own.name: own for own in gathered("unknowns")[::-1]}.values())[::-1],
        equations=gathered("equations"),
        conditions=gathered("conditions"),
        exteriors=gathered("exteriors"),
        measurements=tuple(item for own in parts for item in own.measurements),
        demands=(),
    )
    return whole, [[*map(_name, own.unknowns[: len(first.unknowns)])] for own in parts]


def shared_unknowns(problem: Problem) -> set[str]:
    """The constants, and the functions that have no equation."""
    functions = [own for own in problem.unknowns if own.variables]
    shared = {own.name for own in problem.unknowns if not own.variables}
    if any(own.where != sympy.true for own in problem.equations):
        return shared
    values = find(sympy.Tuple(*(own.residual for own in problem.equations)), Value)
    guessed = sorted(
        (max((sum(v.orders) for v in values if v.name == own.name), default=0), own.name)
        for own in functions
        if own.guess is not None
    )
    return shared | {name for _, name in guessed[: len(functions) - len(problem.equations)]}


def _name(unknown: Unknown) -> str:
    return unknown.name


def _observed(problem: Problem) -> Problem:
    """With an unknown and an equation for each measured expression."""
    unknowns, equations = [*problem.unknowns], [*problem.equations]
    for own in problem.measurements:
        if own.expression is None:
            continue
        over = problem.variables_in(own.expression)
        read = {value.name for value in find(own.expression, Value)}
        reads_complex = any(u.is_complex for u in unknowns if u.name in read)
        if reads_complex and not own.expression.is_extended_real:
            raise ProblemError(f"{own.name} may be complex, and data can only be real.")
        part = sympy.And(*(u.part for u in unknowns if u.name in read))
        unknowns.append(Unknown(own.name, over, part=part))
        span = Span(own.name, 0, len(own.name))
        equations.append(Relation(RealValue.of(own.name, over), own.expression, over, span, part))
    measurements = tuple(replace(own, expression=None) for own in problem.measurements)
    return replace(
        problem, unknowns=tuple(unknowns), equations=tuple(equations), measurements=measurements
    )


def _marked(problem: Problem, mark: str, shared: set[str]) -> Problem:
    def named(name: str) -> str:
        return name + mark * (name not in shared)

    rule = {
        own: own.of(named(own.name), own.point, own.orders)
        for own in find(parameters.stated(problem), Value)
    }
    problem = parameters.replaced(problem, rule)
    return replace(
        problem,
        unknowns=tuple(replace(own, name=named(own.name)) for own in problem.unknowns),
        exteriors=tuple(replace(own, name=named(own.name)) for own in problem.exteriors),
        measurements=tuple(replace(own, name=named(own.name)) for own in problem.measurements),
    )
