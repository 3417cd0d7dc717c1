"""A problem with numbers in place of its unknown constants."""

from collections.abc import Mapping
from dataclasses import replace

import sympy

from symde.language.nodes import Value
from symde.problem.model import Problem, Relation

Numbers = Mapping[str, sympy.Expr]


def put_in(expression: sympy.Basic, numbers: Numbers) -> sympy.Basic:
    nodes = (node for node in expression.atoms(Value) if node.name in numbers)
    return expression.xreplace({node: numbers[node.name] for node in nodes})


def with_known_domain(problem: Problem, numbers: Numbers) -> Problem:
    """The same unknowns, on the domain that the numbers give."""
    variables = tuple(
        replace(v, low=put_in(v.low, numbers), high=put_in(v.high, numbers))
        for v in problem.variables
    )
    return replace(problem, variables=variables, region=put_in(problem.region, numbers))


def with_known_constants(problem: Problem, numbers: Numbers) -> Problem:
    """The problem for the unknown functions alone."""

    def known(relation: Relation) -> Relation:
        left, right = put_in(relation.left, numbers), put_in(relation.right, numbers)
        return replace(relation, left=left, right=right, where=put_in(relation.where, numbers))

    conditions = map(known, problem.conditions)
    return replace(
        with_known_domain(problem, numbers),
        unknowns=tuple(unknown for unknown in problem.unknowns if unknown.variables),
        equations=tuple(map(known, problem.equations)),
        conditions=tuple(one for one in conditions if one.residual.has(Value)),
        normalisation=problem.normalisation and known(problem.normalisation),
    )
