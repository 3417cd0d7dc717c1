"""Jumps under a derivative: carrying it out would drop their point loads without a word."""

import numpy as np
import sympy
from sympy.core.relational import Relational

from symde.compiler.known import Known
from symde.compiler.source import Source
from symde.compiler.translation import JUMP
from symde.errors import ProblemError
from symde.language.nodes import Given, Value
from symde.problem.model import Problem, Relation, Table

SWITCHES = (Relational, sympy.Heaviside, sympy.sign, sympy.floor, sympy.ceiling, sympy.Mod)


def refuse_differentiated_jumps(relation: Relation, problem: Problem) -> None:
    for side in (relation.left, relation.right):
        for derivative in side.atoms(sympy.Derivative):
            for node in derivative.expr.atoms(Given, *SWITCHES):
                if node.has(*derivative.variables) and _may_jump(node, derivative, problem):
                    raise ProblemError(JUMP)


def _may_jump(node: sympy.Basic, derivative: sympy.Derivative, problem: Problem) -> bool:
    if not isinstance(node, Given):
        return True
    if isinstance(problem.functions[node.name], Table) or node.has(Value):
        return False
    source = Source(problem)
    across = source.layout.axes(derivative.variables)
    with np.errstate(all="ignore"):
        spots = Known(source, Given.of(node.name, node.point)).rough_spots()
        return any(spot.jumps and axis in across for axis, spot in spots)
