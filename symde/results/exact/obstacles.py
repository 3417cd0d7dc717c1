"""What keeps a formula from being checked by substitution, and so from being looked for."""

import sympy

from symde.language.nodes import Given, OfSolid, Over
from symde.problem.model import Problem

UNSEEN = "substituting a formula cannot test it"
# With more, SymPy has no method to find a formula, and is slow to check one.
MOST_VARIABLES = 4
# The equations of a larger family would take longer to write out than any search is given.
MOST_UNKNOWNS = 200


def obstacle(problem: Problem) -> str | None:
    """The reason, as a clause, or None if there is none."""
    if len(problem.variables) > MOST_VARIABLES:
        return f"SymPy is not asked about more than {MOST_VARIABLES} variables"
    if len(problem.unknowns) > MOST_UNKNOWNS:
        return f"SymPy is not asked about more than {MOST_UNKNOWNS} unknowns"
    if problem.events:
        return f"{UNSEEN} at an event"
    relations = (*problem.equations, *problem.conditions)
    if any(one.residual.has(Given) for one in relations):
        return "SymPy cannot see into a given function or table"
    if any(one.residual.has(OfSolid) for one in relations):
        return "SymPy cannot see into a polygon or a shape from a file"
    if _has_loads(problem):
        return f"{UNSEEN} at a point load or a differentiated jump"
    if problem.region != sympy.true or any(one.where.has(OfSolid) for one in relations):
        return f"{UNSEEN} on the sides of a region"
    if any(one.residual.has(sympy.Integral, Over) for one in relations):
        return f"{UNSEEN} under an integral or a fractional derivative"
    if problem.exteriors:
        return f"{UNSEEN} against values outside the domain"
    if any(one.where != sympy.true for one in problem.equations):
        return f"{UNSEEN} where one equation gives way to another"
    return None


def _has_loads(problem: Problem) -> bool:
    """Whether an equation holds delta, or the derivative of something that may jump."""
    steps = (sympy.Piecewise, sympy.Heaviside, sympy.sign, sympy.floor, sympy.Mod)
    return any(
        equation.residual.has(sympy.DiracDelta)
        or any(
            step.has(*derivative.variables)
            for derivative in (equation.left - equation.right).atoms(sympy.Derivative)
            for step in derivative.atoms(*steps)
        )
        for equation in problem.equations
    )
