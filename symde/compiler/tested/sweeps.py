"""A problem with swept parameters, at one value of each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy

from symde.compiler.codegen.switches import switches
from symde.compiler.interfaces.jumps import SWITCHES
from symde.compiler.tested.places import KINKS
from symde.language.functions import substitute
from symde.language.nodes import Given, Value, find
from symde.problem.geometry.numeric import evaluate
from symde.problem.model import Problem, Relation

# A break is sought among so many values of the parameters.
SAMPLES = 20_000


def swept(problem: Problem) -> list[int]:
    """The axes of the variables that are neither space nor time."""
    kept = {*problem.spatial, problem.time}
    return [axis for axis, variable in enumerate(problem.variables) if variable.symbol not in kept]


def breaks_within(problem: Problem, ranges: Sequence[tuple[float, float]]) -> bool:
    """Whether the text jumps or kinks at some values of the parameters alone."""
    symbols = [problem.variables[axis].symbol for axis in swept(problem)]
    low, high = np.transpose(ranges)
    samples = np.random.default_rng(0).uniform(low, high, (SAMPLES, len(ranges)))
    relations = problem.equations + problem.conditions
    text = sympy.Tuple(*(part for own in relations for part in (own.left, own.right, own.where)))
    for node in find(text, *SWITCHES, *KINKS):
        for level in switches(node):
            if level.free_symbols <= {*symbols} and not level.has(Value, Given):
                values = evaluate(level, dict(zip(symbols, samples.T, strict=True)))
                if (values < 0).any() and (values > 0).any():
                    return True
    return False


def at_values(problem: Problem, numbers: Sequence[float]) -> Problem:
    axes = swept(problem)
    pairs = zip(axes, numbers, strict=True)
    table = {problem.variables[axis].symbol: sympy.Rational(number) for axis, number in pairs}

    def narrowed(value: Value) -> Value:
        kept = [i for i, at in enumerate(value.point) if at not in table]
        return value.of(
            value.name, *([own[i] for i in kept] for own in (value.point, value.orders))
        )

    def fixed(expression: sympy.Basic) -> sympy.Basic:
        return substitute(
            expression.xreplace({v: narrowed(v) for v in find(expression, Value)}), table
        )

    def relation(own: Relation) -> Relation:
        over = tuple(x for x in own.over if x not in table)
        return replace(
            own, left=fixed(own.left), right=fixed(own.right), where=fixed(own.where), over=over
        )

    unknowns = (
        replace(
            own,
            variables=tuple(x for x in own.variables if x not in table),
            guess=None if own.guess is None else fixed(own.guess),
        )
        for own in problem.unknowns
    )
    return replace(
        problem,
        variables=tuple(own for own in problem.variables if own.symbol not in table),
        unknowns=tuple(unknowns),
        equations=tuple(map(relation, problem.equations)),
        conditions=tuple(map(relation, problem.conditions)),
    )
