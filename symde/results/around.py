"""On infinite ranges, the finite box that holds the place of an integral."""

from dataclasses import replace

import numpy as np

from symde.compiler.layout import Layout
from symde.compiler.tested.infinite import is_endless, reads_infinity
from symde.language.nodes import Over
from symde.problem.geometry.bounds import place_bounds, rounded_outward
from symde.problem.model import Problem


def around(problem: Problem, node: Over) -> Problem:
    """The problem with its infinite ends drawn in around the place, if that is bounded."""
    if not is_endless(problem):
        return problem
    symbols, box = [own.symbol for own in problem.variables], np.array(Layout(problem).bounds)
    box = place_bounds(node.where, None if node.level == 0 else node.level, symbols, box)
    if np.isinf(box).any() or (box[:, 0] >= box[:, 1]).any():
        return problem
    ends = [rounded_outward(1.5 * a - 0.5 * b, 1.5 * b - 0.5 * a) for a, b in box.tolist()]
    variables = tuple(
        replace(
            own,
            low=low if own.low.is_infinite else own.low,
            high=high if own.high.is_infinite else own.high,
        )
        for own, (low, high) in zip(problem.variables, ends, strict=True)
    )
    conditions = tuple(own for own in problem.conditions if not reads_infinity(own))
    return replace(problem, variables=variables, conditions=conditions)
