"""Time and swept parameters as more axes of the mesh, so that the problem is a steady one."""

from dataclasses import replace

import sympy

from symde.compiler.form import UnfitError
from symde.compiler.program import Program
from symde.compiler.tested.lower import compile_tested
from symde.language.nodes import Over, find
from symde.problem.model import Problem


def compile_whole(problem: Problem, is_squared: bool) -> Program:
    relations = (*problem.equations, *problem.conditions)
    text = sympy.Tuple(*(own.left - own.right for own in relations))
    if find(text, Over) or any(own.mean_over for own in problem.unknowns) or problem.eigenvalue:
        raise UnfitError("A problem that is solved at all times at once takes no mean or total.")
    symbols = tuple(own.symbol for own in problem.variables)
    return compile_tested(replace(problem, time=None, spatial=symbols), is_squared=is_squared)
