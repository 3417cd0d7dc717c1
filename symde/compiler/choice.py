"""The programs that the default network may train, in the order in which it tries them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import sympy

from symde.compiler.edges.layers import curves_in, refuse_thin_layers
from symde.compiler.form import UnfitError
from symde.compiler.interfaces.jumps import SWITCHES
from symde.compiler.lower import compile_problem
from symde.compiler.program import Program
from symde.errors import ProblemError
from symde.language.nodes import Over, Value, find
from symde.problem.model import Problem

Compiler = Callable[[Problem], Program]


def default_program(problem: Problem) -> Program:
    """The first program that takes the problem, with the next as its rival."""
    return _first(problem, _compilers(problem))


def _compilers(problem: Problem) -> list[Compiler]:
    """A region takes fitted patches, and so does a box with something that no grid can follow."""
    is_region = problem.region != sympy.true
    whole = all_at_once() if is_region and len(problem.variables) in (2, 3) else []
    if problem.time is not None:
        return [*whole, _grid] if _resists_a_march(problem) else [_grid]
    if len(problem.spatial) not in (2, 3):
        return [*whole, _grid]
    galerkin, squares = _tested, partial(_tested, is_squared=True)
    if is_region:
        is_swept = len(problem.spatial) < len(problem.variables)
        return [galerkin, squares, *(whole if is_swept else [])]
    if _is_shaped(problem):
        return [galerkin, _grid, squares]
    return [_grid, galerkin, squares]


def all_at_once() -> list[Compiler]:
    """For what cannot be marched or swept: time and parameters as axes of the mesh."""
    return [partial(_whole, is_squared=own) for own in (False, True)]


def _first(problem: Problem, compilers: Sequence[Compiler]) -> Program:
    faults: list[ProblemError] = []
    for index, compiler in enumerate(compilers):
        try:
            program = compiler(problem)
        except ProblemError as fault:
            if compiler is not _grid and not faults and not isinstance(fault, UnfitError):
                raise
            faults.append(fault)
        else:
            rest = compilers[index + 1 :]
            return replace(program, rival=partial(_first, problem, rest) if rest else None)
    # The grid refuses what has no meaning, and a form only what it has no room for.
    meant = [own for own in faults if not isinstance(own, UnfitError)]
    raise (faults[0] if _needs_form(problem) or not meant else meant[0]) from None


def _grid(problem: Problem) -> Program:
    program = compile_problem(problem)
    refuse_thin_layers(problem)
    return program


def _tested(problem: Problem, is_squared: bool = False) -> Program:
    from symde.compiler.tested.lower import compile_tested

    return compile_tested(problem, is_squared=is_squared)


def _whole(problem: Problem, is_squared: bool) -> Program:
    from symde.compiler.tested.whole import compile_whole

    return compile_whole(problem, is_squared)


def _resists_a_march(problem: Problem) -> bool:
    """Whether the shape changes, or one time depends on others: by a period, data or memory."""
    others = {own.symbol for own in problem.variables} - {*problem.spatial}
    values = (v for own in problem.equations for v in find(own.residual, Value))
    timed = {own.name for own in problem.unknowns if problem.time in own.variables}
    return (
        problem.region.has(*others)
        or any(own.periodic for own in problem.variables if own.symbol == problem.time)
        or bool(problem.measurements)
        or any(own.name in timed and problem.time not in own.point for own in values)
    )


def _is_shaped(problem: Problem) -> bool:
    is_mixed = any(condition.where != sympy.true for condition in problem.conditions)
    is_mixed |= any(curves_in(own, problem, *SWITCHES) for own in problem.equations)
    return is_mixed or _needs_form(problem)


def _needs_form(problem: Problem) -> bool:
    relations = problem.equations + problem.conditions
    return any(own.part != sympy.true for own in problem.unknowns) or any(
        find(own.residual, Over) for own in relations
    )
