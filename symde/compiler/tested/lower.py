"""A `Problem` to a `Program` that holds a `Form`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import sympy

from symde.compiler.codegen.source import Source
from symde.compiler.form import UnfitError
from symde.compiler.layout import Layout
from symde.compiler.lower import fields_of
from symde.compiler.measurements import data_term
from symde.compiler.program import Axis, Program, Sweep
from symde.compiler.tested.boxes import over_boxes
from symde.compiler.tested.fluxes import order
from symde.compiler.tested.infinite import compile_endless, is_endless
from symde.compiler.tested.narrow import widened
from symde.compiler.tested.plates import mixed
from symde.compiler.tested.remote import with_remotes
from symde.compiler.tested.ridges import ridges_of
from symde.compiler.tested.squares import SquaresWriter
from symde.compiler.tested.sweeps import at_values, breaks_within, least_degrees, swept
from symde.compiler.tested.writer import FormWriter
from symde.language.nodes import Value, find
from symde.problem.model import Problem, Relation

ONE_SIDED = (sympy.re, sympy.im, sympy.conjugate)


def compile_tested(
    problem: Problem,
    splits: Sequence[sympy.Expr] = (),
    is_squared: bool = False,
    known: Sequence[sympy.Expr] = (),
) -> Program:
    """Raises `UnfitError` for what fitted patches cannot take.

    They also follow the `splits`, and the breaks and the peaks of some `known` functions.
    """
    if problem.time is None and swept(problem):
        return with_sweep(problem, partial(compile_tested, is_squared=is_squared))
    stated, problem = Layout(problem), widened(problem)
    _require_steady(problem)
    if is_endless(problem):
        if is_squared:
            raise UnfitError("Least squares on fitted patches needs finite ranges.")
        return compile_endless(problem, compile_tested)
    problem = _with_overs(problem)
    shown, (problem, tests) = (
        len(problem.columns[1]),
        (problem, {}) if is_squared else mixed(problem),
    )
    local, remotes = with_remotes(problem)
    tests = dict(zip(local.equations, tests.values(), strict=False))
    if not is_squared:
        _require_second_order(local)
    writer = (SquaresWriter if is_squared else FormWriter)(local)
    for level in splits:
        writer.places.split(level)
    for function in known:
        writer.places.follow(function)
        writer.rows("known", [function], [])
    ridges = () if splits or is_squared else tuple(ridges_of(local, writer.rows))
    form = replace(writer.form(tests, shown), remotes=remotes, ridges=ridges)
    layout = writer.source.layout
    pairs = zip(problem.variables, layout.bounds, strict=True)
    axes = tuple(Axis(variable.name, *bounds, variable.periodic) for variable, bounds in pairs)
    fields = tuple(
        replace(own, axes=stated.axes_of.get(own.unknown, own.axes))
        for own in fields_of(Source(problem), ())
    )
    terms = tuple(data_term(own, layout, [0.0] * len(axes)) for own in problem.measurements)
    eigenvalue = layout.fields_of[problem.eigenvalue][0] if problem.eigenvalue else None
    return Program(axes, None, fields, terms, str(writer.source), None, eigenvalue, form=form)


def with_sweep(problem: Problem, compiler: Callable[[Problem], Program]) -> Program:
    """The `compiler` takes the problem at one value of each parameter."""
    axes, layout = swept(problem), Layout(problem)
    parameters = {problem.variables[axis].symbol for axis in axes}
    ranges = [layout.bounds[axis] for axis in axes]
    fixed = sympy.Tuple(problem.region, *(own.part for own in problem.unknowns))
    wanted = tuple(variable.symbol for variable in problem.variables)
    is_plain = all(own.variables == wanted for own in problem.unknowns) and not problem.measurements
    values = (
        v for own in problem.equations + problem.conditions for v in find(own.residual, Value)
    )
    is_plain &= all(
        v.point[axis] == wanted[axis] and not v.orders[axis]
        for v in values
        if is_plain
        for axis in axes
    )
    if not is_plain or fixed.has(*parameters) or is_endless(problem):
        raise UnfitError("Fitted patches sweep finite parameters, over one bounded shape.")
    # The few values at which it is solved may all lie on one side of a break.
    if breaks_within(problem, ranges):
        raise UnfitError("Fitted patches sweep only parameters in which the problem is smooth.")

    def member(numbers: Sequence[float]) -> Program:
        return compiler(at_values(problem, numbers))

    middle = member([0.43 * a + 0.57 * b for a, b in ranges])
    pairs = zip(problem.variables, layout.bounds, strict=True)
    return replace(
        middle,
        axes=tuple(Axis(variable.name, *bounds) for variable, bounds in pairs),
        fields=middle.fields[: len(problem.columns[1])],
        sweep=Sweep(
            axes,
            least_degrees(problem, layout.bounds),
            member,
        ),
    )


def _with_overs(problem: Problem) -> Problem:
    def relation(own: Relation) -> Relation:
        if not find(own.left - own.right, sympy.Integral):
            return own
        return replace(
            own, left=over_boxes(problem, own.left), right=over_boxes(problem, own.right)
        )

    return replace(
        problem,
        equations=tuple(map(relation, problem.equations)),
        conditions=tuple(map(relation, problem.conditions)),
        normalisation=problem.normalisation and relation(problem.normalisation),
    )


def _require_steady(problem: Problem) -> None:
    symbols = tuple(variable.symbol for variable in problem.variables)
    if problem.time is not None or problem.spatial != symbols or len(symbols) not in (2, 3):
        raise UnfitError("Fitted patches take steady problems in two or three space variables.")
    for variable in problem.variables:
        extent = variable.high - variable.low
        if not extent.is_number:
            raise UnfitError(f"Fitted patches need {variable.name} to have two known ends.")
    if any(own.variables not in ((), symbols) for own in problem.unknowns):
        raise UnfitError("Fitted patches take functions of all the variables, and constants.")
    relations = {*problem.equations, *problem.conditions} - {problem.normalisation}
    if problem.eigenvalue and (
        len({own.is_complex for own in problem.unknowns}) > 1
        or any(part.has(Value) for own in relations for part in find(own.residual, *ONE_SIDED))
    ):
        raise UnfitError("Fitted patches take a complex eigenproblem only if it is analytic.")


def _require_second_order(problem: Problem) -> None:
    for relation in (*problem.equations, *problem.conditions):
        highest = 2 if relation in problem.equations else 1
        if order(relation.residual) > highest:
            message = "Fitted patches take equations of second order, and conditions of first."
            raise UnfitError(message, relation.span)
