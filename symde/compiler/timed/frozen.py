"""An evolution for fitted patches: a steady problem, with a clock and with its rates as fields."""

from dataclasses import replace

import sympy

from symde.compiler.codegen.source import Source
from symde.compiler.edges.layers import refuse_thin_layers
from symde.compiler.evolution import Evolution, Frozen
from symde.compiler.form import UnfitError
from symde.compiler.layout import Layout
from symde.compiler.lower import fields_of
from symde.compiler.program import Program
from symde.compiler.tested.lower import compile_tested, with_sweep
from symde.compiler.tested.pairing import rate_of
from symde.compiler.tested.sweeps import swept
from symde.compiler.timed.outset import axes_of, edges_of, outset_of, time_orders
from symde.compiler.timed.reach import has_wide_front
from symde.language.nodes import Clock, Over, Value, find
from symde.problem.model import Problem, Relation, Unknown, carry_out


def compile_frozen(stated: Problem) -> Program:
    """Raises `UnfitError` for what fitted patches cannot march."""
    if swept(stated) and stated.region != sympy.true:  # In a box, a grid splits along them.
        return with_sweep(stated, compile_frozen)
    outset, clock = outset_of(stated), Clock.of(str(stated.time))
    refuse_thin_layers(stated, only_moving=True)
    steady = _steady(outset.problem, clock)
    program = compile_tested(steady, known=[*outset.values.values()])
    assert program.form
    fields = Layout(steady).fields_of
    rates = {
        (field, order): rate
        for name, top in time_orders(stated).items()
        for order in range(1, top + 1)
        for field, rate in zip(fields[name], fields[rate_of(name, order)], strict=True)
    }
    lower = {rate for (field, _), rate in rates.items() if field in program.form.pressures}
    form = replace(program.form, rates=(*rates.values(),), pressures=program.form.pressures | lower)
    _require_closed(steady, all(own.fixes for own in form.conditions))
    relations = [own.residual for own in (*steady.equations, *steady.conditions)]
    is_still = not any(own.has(Clock) for own in relations)
    is_invariant = (
        form.linear and not form.remotes and (is_still or all(map(_has_still_slopes, relations)))
    )
    frozen = Frozen(replace(program, form=form), clock, rates, is_invariant, is_still)
    labels = {
        f: label for law in form.laws for f, label in zip(law.tests, law.rows.labels, strict=True)
    }
    own = tuple(fields_of(Source(stated), ()))
    evolution = Evolution(
        outset.start,
        outset.end,
        outset.kernels(Source(steady)),
        tuple(labels.get(field, form.laws[0].rows.labels[0]) for field in range(len(own))),
        frozen,
        has_wide_front=has_wide_front(stated),
    )
    edges = [()] * len(stated.variables) if is_still else edges_of(outset.problem)
    time = Layout(stated).axis[stated.time]
    return Program(axes_of(stated, edges), time, own, (), program.source, evolution=evolution)


def _steady(problem: Problem, clock: Clock) -> Problem:
    time, orders = problem.time, time_orders(problem)
    places = {own.name: own.variables.index(time) for own in problem.unknowns}

    def narrowed(value: Value) -> Value:
        place = places[value.name]
        if (order := value.orders[place]) > orders[value.name]:
            raise UnfitError("A condition reads a higher derivative in time than the equations do.")
        point, others = ([*own[:place], *own[place + 1 :]] for own in (value.point, value.orders))
        return value.of(rate_of(value.name, order) if order else value.name, point, others)

    def frozen(expression: sympy.Basic) -> sympy.Basic:
        timed = (own for own in find(expression, sympy.Derivative) if time in own.variables)
        expression = expression.xreplace({own: carry_out(own) for own in timed})
        table = {value: narrowed(value) for value in find(expression, Value)}
        return expression.xreplace(table).xreplace({time: clock})

    def relation(own: Relation) -> Relation:
        over = tuple(x for x in own.over if x != time)
        return replace(own, left=frozen(own.left), right=frozen(own.right), over=over)

    unknowns = [
        replace(
            own,
            variables=tuple(x for x in own.variables if x != time),
            guess=None if own.guess is None else frozen(own.guess),
        )
        for own in problem.unknowns
    ]
    unknowns += [
        Unknown(rate_of(own.name, order), own.variables, None, own.is_complex)
        for own in unknowns
        for order in range(1, orders[own.name] + 1)
    ]
    return replace(
        problem,
        variables=tuple(own for own in problem.variables if own.symbol != time),
        time=None,
        unknowns=tuple(unknowns),
        equations=tuple(map(relation, problem.equations)),
        conditions=tuple(map(relation, problem.conditions)),
    )


def _require_closed(steady: Problem, gives_values: bool) -> None:
    values = (v for own in steady.equations for v in find(own.residual, Value))
    if not gives_values and any(v.name.endswith("'") and sum(v.orders) > 1 for v in values):
        raise UnfitError("Where a rate diffuses, fitted patches need a value on every side.")


def _has_still_slopes(residual: sympy.Expr) -> bool:
    """For one that is linear."""
    integrands = [own.integrand for own in find(residual, Over)]
    symbols = {own: sympy.Dummy(real=True) for own in find(residual, Value, Over)}
    plain = residual.xreplace(symbols)
    return not any(own.has(Clock) for own in (*integrands, *map(plain.diff, symbols.values())))
