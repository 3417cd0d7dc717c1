"""The programs that the default network may train, in the order in which it tries them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy

from symde.compiler.binding import Binding
from symde.compiler.edges.layers import curves_in, refuse_thin_layers
from symde.compiler.form import UnfitError
from symde.compiler.laws.lower import is_of_first_order, with_laws
from symde.compiler.lower import compile_problem
from symde.compiler.obstacles import compile_obstacles, has_obstacles
from symde.compiler.program import Program, Twin
from symde.compiler.timed.events import compile_switched, may_switch, needs_watching
from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Over, find
from symde.problem.model import Problem
from symde.problem.tables import GridTable

# From so many ODEs on, sparse slopes are quicker than the grid's dense patches.
MANY_ODES = 10

Compiler = Callable[[Problem], Program]


def default_program(problem: Problem) -> Program:
    """The first program that takes the problem, with the next as its rival."""
    return with_laws(problem, partial(_first, problem, _compilers(problem)))


def rival_of(problem: Problem) -> Program:
    return _first(problem, _compilers(problem)[1:])


def reusable_program(problem: Problem) -> Program | None:
    """For a problem with parameters. A march is quicker if it knows its constant factors."""
    first, *others = _compilers(problem)
    if first not in (_grid, _tested) or is_of_first_order(problem):
        return None
    try:
        program = first(problem)
    except ProblemError:
        return None
    rival = partial(rival_of, problem) if others else None
    return None if program.sweep else replace(program, rival=rival)


def with_twin(problem: Problem, twin: Problem, binding: Binding, first: Program | None) -> Program:
    """As `default_program`, for a gradient. The `first` one may be its own twin."""
    program = with_laws(problem, partial(_with_twin, problem, twin, binding, first))
    return replace(program, twin=Twin(program, binding)) if program.laws else program


def _with_twin(problem: Problem, twin: Problem, binding: Binding, first: Program | None) -> Program:

    def both(compiler: Compiler, plain: Problem) -> Program:
        with binding.shaken():
            other = compiler(twin)
        # A value may drop a term, and with it an edge or a surface that a gradient needs.
        is_own = not (other.evolution or other.sweep)
        own = other if is_own else replace(compiler(plain), axes=other.axes)
        return replace(own, twin=Twin(other, binding))

    compilers = _compilers(problem)
    if len(problem.variables) == 1 and _coupled not in compilers:
        compilers.append(_coupled)  # It follows a change that grows too much for the grid.
    paired: list[Compiler] = [partial(both, own) for own in compilers]

    def usual() -> Program:
        if not first:
            return _first(problem, paired, compilers)
        rival = partial(_first, problem, paired[1:], compilers[1:]) if compilers[1:] else None
        return replace(first, twin=Twin(first, binding), rival=rival)

    # Between walls, the grid would differentiate all of time at once.
    if problem.time is not None and len(problem.variables) == 2 and _in_box not in compilers:
        with suppress(ProblemError):
            return replace(both(_in_box, problem), rival=usual)
    return usual()


def _compilers(problem: Problem) -> list[Compiler]:
    """A region takes fitted patches, and so does a box with something that no grid can follow."""
    if needs_watching(problem):
        return [compile_switched]
    if has_obstacles(problem):
        return [compile_obstacles]
    switched: list[Compiler] = [compile_switched] * may_switch(problem)
    if switched or len(problem.variables) == 1:
        is_large = len(problem.variables) == 1 and len(problem.unknowns) >= MANY_ODES
        return [*switched, *[_coupled] * is_large, _grid]
    is_region = problem.region != sympy.true
    whole = all_at_once() if is_region and len(problem.variables) in (2, 3) else []
    # A grid can leave out whole patches, but not follow a curved side.
    last = [] if whole and problem.levels else [_grid]
    if problem.time is not None:
        is_plain = len(problem.spatial) in (2, 3)
        is_ring = len(problem.variables) == 2 and any(own.periodic for own in problem.variables)
        marches = [_in_box] * (is_plain or is_ring) + [_frozen] * is_plain
        return [*[_on_line] * _may_have_fronts(problem), *marches, *whole, *last]
    if len(problem.spatial) not in (2, 3):
        return [*whole, *last]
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


def _first(
    problem: Problem, compilers: Sequence[Compiler], kinds: Sequence[Compiler] = ()
) -> Program:
    kinds = kinds or compilers
    faults: list[ProblemError] = []
    for index, compiler in enumerate(compilers):
        try:
            program = compiler(problem)
        except ProblemError as fault:
            if kinds[index] is not _grid and not faults and not isinstance(fault, UnfitError):
                raise
            faults.append(fault)
        else:
            rest = compilers[index + 1 :]
            return replace(
                program, rival=partial(_first, problem, rest, kinds[index + 1 :]) if rest else None
            )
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


def _in_box(problem: Problem) -> Program:
    from symde.compiler.timed.box import compile_box

    return compile_box(problem)


def _may_have_fronts(problem: Problem) -> bool:
    from symde.compiler.timed.fronts import may_have_fronts
    from symde.compiler.timed.reach import refuse_out_of_reach

    refuse_out_of_reach(problem)
    return may_have_fronts(problem)


def _on_line(problem: Problem) -> Program:
    from symde.compiler.timed.line import compile_line

    return compile_line(problem)


def _coupled(problem: Problem) -> Program:
    from symde.compiler.timed.coupled import compile_coupled

    return compile_coupled(problem)


def _frozen(problem: Problem) -> Program:
    from symde.compiler.timed.frozen import compile_frozen

    return compile_frozen(problem)


def _whole(problem: Problem, is_squared: bool) -> Program:
    from symde.compiler.tested.whole import compile_whole
    from symde.compiler.timed.outset import require_settled_start

    require_settled_start(problem)
    return compile_whole(problem, is_squared)


def _is_shaped(problem: Problem) -> bool:
    is_mixed = any(condition.where != sympy.true for condition in problem.conditions)
    is_mixed |= any(curves_in(own, problem, *SWITCHES) for own in problem.equations)
    # Galerkin's method averages over a large table's cells, where collocation sees each kink.
    tables = (own for own in problem.functions.values() if isinstance(own, GridTable))
    return is_mixed or _needs_form(problem) or not all(own.is_small for own in tables)


def _needs_form(problem: Problem) -> bool:
    relations = problem.equations + problem.conditions
    return any(own.part != sympy.true for own in problem.unknowns) or any(
        find(own.residual, Over) for own in relations
    )
