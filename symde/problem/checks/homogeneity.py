"""Linear homogeneous relations, and the eigenproblems that they make."""

from dataclasses import replace

import sympy

from symde.language.nodes import Over, Value, find
from symde.problem.geometry.moving import moving
from symde.problem.model import Problem


def is_homogeneous(expression: sympy.Expr) -> bool:
    """Whether it is linear in the unknown functions, with no term that is free of them."""
    if expression == 0 or isinstance(expression, Value):
        return expression == 0 or bool(expression.point)
    if expression.is_Add:
        return all(map(is_homogeneous, expression.args))
    if expression.is_Mul:
        factors = list(filter(_holds_function, expression.args))
        return len(factors) == 1 and is_homogeneous(factors[0])
    if isinstance(expression, sympy.Piecewise):
        return all(is_homogeneous(a) and not _holds_function(b) for a, b in expression.args)
    if isinstance(expression, Over):
        return is_homogeneous(expression.integrand)
    return isinstance(expression, sympy.Integral) and is_homogeneous(expression.function)


def with_eigenvalue(problem: Problem) -> Problem:
    """Name the eigenvalue and the condition that scales its mode, if there are such."""
    constants = [unknown.name for unknown in problem.unknowns if not unknown.variables]
    if len(constants) != 1 or problem.measurements or any(e.value != 0 for e in problem.exteriors):
        return problem
    if moving(problem.variables):
        return problem
    relations = problem.equations + problem.conditions
    others = [each for each in relations if not is_homogeneous(each.residual)]
    if not others:
        return replace(problem, eigenvalue=constants[0])
    scale, *more = others
    ends = sympy.Tuple(*(variable.high - variable.low for variable in problem.variables))
    rest = sympy.Tuple(*(each.residual for each in relations if each is not scale))
    is_coefficient = not ends.has(Value) and any(not value.point for value in find(rest, Value))
    if more or scale.over or not is_coefficient or not _holds_function(scale.residual):
        return problem
    return replace(problem, eigenvalue=constants[0], normalisation=scale)


def _holds_function(expression: sympy.Basic) -> bool:
    return any(value.point for value in find(expression, Value))
