"""A problem with swept parameters, at one value of each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy
from scipy.fft import dct

from symde.compiler.codegen.switches import switches
from symde.compiler.tested.places import ROUGH
from symde.language.functions import substitute
from symde.language.nodes import Distance, Given, Value, find
from symde.problem.geometry.numeric import evaluate
from symde.problem.model import Problem, Relation

# A break is sought among so many values of the parameters.
SAMPLES = 20_000
# Known functions are sampled on so many lines along a parameter, at so many points.
LINES, ALONG = 100, 1025
# A Chebyshev weight shows in a function's shape if it is this part of the largest.
SHOWN = 0.02


def swept(problem: Problem) -> list[int]:
    """The axes of the variables that are neither space nor time."""
    kept = {*problem.spatial, problem.time}
    return [axis for axis, variable in enumerate(problem.variables) if variable.symbol not in kept]


def breaks_within(problem: Problem, ranges: Sequence[tuple[float, float]]) -> bool:
    """Whether the text jumps or kinks at some values of the parameters alone."""
    symbols = [problem.variables[axis].symbol for axis in swept(problem)]
    low, high = np.transpose(ranges)
    samples = np.random.default_rng(0).uniform(low, high, (SAMPLES, len(ranges)))
    for node in find(_text(problem), *ROUGH):
        for level in switches(node):
            if level.free_symbols <= {*symbols} and not level.has(Value, Given):
                values = evaluate(level, dict(zip(symbols, samples.T, strict=True)))
                if (values < 0).any() and (values > 0).any():
                    return True
    return False


def least_degrees(problem: Problem, bounds: Sequence[tuple[float, float]]) -> list[int]:
    """Along each parameter, the degree of a polynomial that shows each known function's shape."""
    symbols, random = [own.symbol for own in problem.variables], np.random.default_rng(0)
    points = {x: random.uniform(*own, SAMPLES) for x, own in zip(symbols, bounds, strict=True)}
    kept = np.flatnonzero(evaluate(problem.region, points))[:LINES]
    nodes = find(_text(problem), sympy.Function, sympy.Pow, Given)
    known = [own for own in nodes if not own.has(Value, Distance, *ROUGH)]
    shares, degrees = np.cos(np.linspace(0, np.pi, ALONG)), []
    for axis in swept(problem):
        lines = {x: own[kept].repeat(ALONG) for x, own in points.items()}
        lines[symbols[axis]] = np.tile(np.interp(shares, [-1, 1], bounds[axis]), len(kept))
        degrees.append(0)
        for node in known:
            if symbols[axis] in node.free_symbols and node.free_symbols <= {*symbols}:
                values = np.nan_to_num(evaluate(node, lines), posinf=0, neginf=0)
                series = np.abs(dct(values.reshape(-1, ALONG), type=1)).max(axis=0, initial=0)
                degrees[-1] = np.flatnonzero(series > SHOWN * series.max()).max(initial=degrees[-1])
    return degrees


def _text(problem: Problem) -> sympy.Tuple:
    relations = problem.equations + problem.conditions
    return sympy.Tuple(*(part for own in relations for part in (own.left, own.right, own.where)))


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
