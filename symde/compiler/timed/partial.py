"""A march in space and time that watches for events."""

from dataclasses import replace
from functools import partial

import sympy

from symde.compiler.codegen.integrals import hide_integrals
from symde.compiler.codegen.source import Function, Source
from symde.compiler.expression import compile_expression
from symde.compiler.form import UnfitError
from symde.compiler.layout import Layout
from symde.compiler.program import Program
from symde.compiler.switched import Reading, Restart, Switched
from symde.compiler.timed.box import compile_box
from symde.compiler.timed.frozen import compile_frozen
from symde.compiler.timed.guards import Guards
from symde.compiler.timed.totals import total
from symde.language.nodes import Clock, Over, Value, find
from symde.problem.model import Problem, Relation


def compile_partial(problem: Problem) -> Program:
    if problem.time is None or any(own.is_complex for own in problem.unknowns):
        raise UnfitError("These are not real equations with a time.")
    guards, layout = Guards(), Layout(problem)
    if any(find(value, Over) for own in problem.events for _, value in own.changes):
        raise UnfitError("A change cannot hold an integral over a region.")
    for value in find(sympy.Tuple(*(own.read for own in problem.events)), Value):
        if layout.arguments(value).get(layout.axis[problem.time]) != problem.time:
            raise UnfitError("An event reads the unknowns only at the present time.")
    rules = [
        guards.rule(own, problem)._replace(
            changes={
                (layout.fields_of[target.name][0], sum(target.orders)): compile_expression(
                    problem, value
                )
                for target, value in own.changes
            }
        )
        for own in problem.events
    ]
    smooth, held = _widened(replace(problem, events=()))
    program = _marched(smooth)
    assert program.evolution
    steep = guards.steep()
    watched = sympy.Tuple(*guards.numbers)
    totals = {own: sympy.Dummy(real=True) for own in sympy.ordered(find(watched, Over))}
    plain, integrals = hide_integrals(watched.xreplace(totals))
    values = sympy.ordered(find(plain, Value) | {*held})
    symbols = {own: sympy.Dummy(real=True) for own in values} | {v: k for k, v in integrals.items()}
    symbols |= totals
    function = Function(Source(problem), further=[*symbols.values()])
    for guard in plain.xreplace(symbols):
        function.add(guard)
    kernel, count = function.define("guards"), len(layout.axis)
    initial = {key: Restart(own) for key, own in program.evolution.initial.items()}
    evolution = Switched(
        **vars(replace(program.evolution, initial=initial)),
        guards=lambda times, probes: kernel([*times] * count + [*probes], ()),
        readings=tuple(_reading(problem, own) for own in symbols),
        rules=tuple(rules),
        shown=len(program.fields),
        steep=steep,
        timed=guards.timed(),
        held=tuple(([*symbols].index(value), own) for value, own in held.items()),
    )
    return replace(program, evolution=evolution)


def _reading(problem: Problem, node: sympy.Expr) -> Reading:
    if not isinstance(node, Over):
        return compile_expression(problem, node)
    is_whole = problem.region != sympy.true and node.level == 0 and node.where == sympy.true
    if not is_whole or any(own.part != sympy.true for own in problem.unknowns):
        raise UnfitError(
            "A condition can integrate over the whole domain, and not a side or a part."
        )
    return partial(total, compile_expression(problem, node.integrand))


def _marched(problem: Problem) -> Program:
    try:
        return compile_box(problem)
    except UnfitError:
        if len(problem.spatial) not in (2, 3):
            raise
    program = compile_frozen(problem)
    if not program.evolution:
        raise UnfitError("A march takes time and space, and no swept parameter.")
    return program


def _widened(problem: Problem) -> tuple[Problem, dict[Value, Clock]]:
    """With each function of time alone as one of space too, since a space has only those.

    On a wall, one that is constant between events is a number that the march sets.
    """
    time, symbols = problem.time, tuple(own.symbol for own in problem.variables)
    narrow = {own.name for own in problem.unknowns if own.variables == (time,)}
    rates = {own.residual.as_coeff_Mul()[1] for own in problem.equations}
    held: dict[Value, Clock] = {}

    def wide(value: Value) -> Value:
        point = [value.point[0] if x == time else x for x in symbols]
        return value.of(value.name, point, [value.orders[0] * (x == time) for x in symbols])

    def relation(own: Relation, is_equation: bool) -> Relation:
        values = find(sympy.Tuple(own.left, own.right), Value)
        table: dict[Value, sympy.Expr] = {v: wide(v) for v in values if v.name in narrow}
        is_alone = len(table) == len(values)
        for value in () if is_alone or is_equation else table:
            if value.point == (time,) and value.diff(time) in rates:
                table[value] = held.setdefault(value, Clock.of("held"))
        over = tuple(x for x in symbols if x in own.over or (is_alone and x != time))
        return replace(
            own, left=own.left.xreplace(table), right=own.right.xreplace(table), over=over
        )

    unknowns = (replace(u, variables=symbols) if u.name in narrow else u for u in problem.unknowns)
    return replace(
        problem,
        unknowns=tuple(unknowns),
        equations=tuple(relation(own, True) for own in problem.equations),
        conditions=tuple(relation(own, False) for own in problem.conditions),
    ), held
