"""Which program the default network trains first: the grid's terms, or the tested form."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy

from symde.compiler.edges.layers import curves_in, refuse_thin_layers
from symde.compiler.form import UnfitError
from symde.compiler.interfaces.jumps import SWITCHES
from symde.compiler.lower import compile_problem
from symde.compiler.program import Program
from symde.errors import ProblemError
from symde.language.nodes import Over, find
from symde.problem.model import Problem


def default_program(problem: Problem) -> Program:
    """A region takes fitted patches, and so does a box with something that no grid can follow."""
    if problem.time is not None or len(problem.spatial) not in (2, 3):
        return _grid(problem)
    if len(problem.spatial) < len(problem.variables) and not _is_shaped(problem):
        with suppress(ProblemError):  # The grid splits along a swept parameter, which is cheap.
            return _grid(problem)
    first, second = (_tested, _grid)[:: 1 if _is_shaped(problem) else -1]
    try:
        return replace(first(problem), rival=partial(second, problem))
    except ProblemError as fault:
        if first is _tested and not isinstance(fault, UnfitError):
            raise
        try:
            return second(problem)
        except ProblemError as other:
            # The grid refuses what has no meaning, and a form only what it has no room for.
            needs_form = _needs_form(problem) and isinstance(fault, UnfitError)
            raise (fault if needs_form or first is not _tested else other) from None


def _grid(problem: Problem) -> Program:
    program = compile_problem(problem)
    refuse_thin_layers(problem)
    return program


def _tested(problem: Problem) -> Program:
    from symde.compiler.tested.lower import compile_tested

    return compile_tested(problem)


def _is_shaped(problem: Problem) -> bool:
    is_mixed = any(condition.where != sympy.true for condition in problem.conditions)
    is_mixed |= any(curves_in(own, problem, *SWITCHES) for own in problem.equations)
    return problem.region != sympy.true or is_mixed or _needs_form(problem)


def _needs_form(problem: Problem) -> bool:
    relations = problem.equations + problem.conditions
    return any(own.part != sympy.true for own in problem.unknowns) or any(
        find(own.residual, Over) for own in relations
    )
