"""Jumps under a derivative: carrying it out would drop their point loads without a word."""

import sympy

from symde.compiler.translation import JUMP
from symde.errors import ProblemError
from symde.problem.model import Problem, Relation

STEPS = (sympy.Heaviside, sympy.sign, sympy.floor, sympy.ceiling, sympy.Mod)


def refuse_differentiated_jumps(relation: Relation, problem: Problem) -> None:
    for side in (relation.left, relation.right):
        for derivative in side.atoms(sympy.Derivative):
            switches = derivative.expr.atoms(sympy.core.relational.Relational, *STEPS)
            if any(switch.has(*derivative.variables) for switch in switches):
                raise ProblemError(JUMP)
