"""An evolution of ODEs, or on a line, for many values of its parameters at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy

from symde.compiler.binding import Binding
from symde.compiler.codegen.source import Function, Source
from symde.compiler.codegen.switches import switches
from symde.compiler.edges.pulses import has_pulses
from symde.compiler.ensemble import Ensemble, Rows
from symde.compiler.form import UnfitError
from symde.compiler.lower import root_bases
from symde.compiler.program import Probe
from symde.compiler.sites import site_of
from symde.compiler.timed.fronts import has_obstacle
from symde.compiler.timed.outset import axes_of, edges_of, outset_of, time_orders
from symde.language.nodes import BREAKING, SWITCHES, Over, Parameter, Value, find
from symde.problem.model import Problem, Relation
from symde.problem.parameters import stated


def compile_ensemble(problem: Problem, samples: Sequence[Binding]) -> Ensemble:
    """For a problem with parameters. The `samples` are single members, with the extreme ones.

    Raises `UnfitError` if only a solve of its own can be trusted with each member.
    """
    if len(problem.variables) == 1:
        problem = replace(problem, time=problem.variables[0].symbol, spatial=())
    _require_plain(problem)
    outset, source = outset_of(problem), Source(problem)
    time, orders = source.layout.axis[problem.time], time_orders(problem)
    line = 1 - time if len(problem.variables) == 2 else None
    if not all(orders.values()) or (line is None and outset.problem.conditions):
        raise UnfitError("A batch takes no constraints.")
    parts = [_rows(source, problem.equations, None, line)]
    for end in (0, 1) if line is not None else ():
        on_wall = [own for own in outset.problem.conditions if end in _ends(source, own, line)]
        parts += [_rows(source, on_wall, end, line)] if on_wall else []
    if line is not None and not problem.variables[line].periodic:
        losses = parts[0].losses
        if {*losses} - {0, 2} or [2 * len(own.losses) for own in parts[1:]] != [sum(losses)] * 2:
            raise UnfitError("Between walls, a batch takes equations of second order.")
    stops = [*sympy.ordered({*_moving_stops(problem)})]
    moving = source.positions("stops", stops, (), "A break") if stops else None
    fixed = []
    for sample in samples:
        with sample.bound():
            edges = edges_of(problem)
            fixed.append([own for own in edges[time] if not _is_among(own, stops, sample)])
        if fixed[-1] != fixed[0] or (line is not None and edges[line]):
            raise UnfitError("The members have narrow features of their own.")
    axes = axes_of(problem, [tuple(fixed[0]) * (axis == time) for axis in range(len(edges))])
    fields = [own.name for own in problem.unknowns for _ in source.layout.fields_of[own.name]]
    return Ensemble(
        axes,
        time,
        (outset.start, outset.end),
        tuple((name, orders[name]) for name in fields),
        tuple(parts),
        outset.kernels(source),
        moving,
        _roots(source, line),
    )


def _require_plain(problem: Problem) -> None:
    text = stated(problem)
    is_plain = len(problem.variables) < 3 and problem.region == sympy.true and not problem.demands
    is_plain &= len(problem.equations) == len(problem.unknowns) and not has_pulses(problem)
    is_plain &= all(own.where == sympy.true for own in problem.equations + problem.conditions)
    is_plain &= all(own.guess is None for own in problem.unknowns)
    is_plain &= not find(text, sympy.Integral, Over, sympy.DiracDelta)
    is_plain &= not any(own.has(Value) for own in find(text, *SWITCHES))
    is_plain &= not (len(problem.variables) > 1 and has_obstacle(problem))
    # The text's decimals are exact, and a sum of floats may fall on the other side of one.
    for switch in (own for own in find(text, *SWITCHES) if not own.free_symbols):
        is_simple = all(isinstance(own, Parameter) or own.is_number for own in switch.args)
        is_plain &= is_simple and not isinstance(switch, sympy.Mod)
    if not is_plain or any(find(x, Parameter) for own in find(text, Value) for x in own.point):
        raise UnfitError("A batch takes smooth differential equations in time, or on a line.")


def _ends(source: Source, condition: Relation, line: int | None) -> tuple[int, ...]:
    assert line is not None
    site, bounds = site_of(source, condition, True, (0.0, 0.0)), source.layout.bounds[line]
    if site.apart or site.reach or not (site.sides or site.fixed[line] in bounds):
        raise UnfitError("A batch takes conditions on one wall at a time.")
    if source.problem.variables[line].periodic:
        raise UnfitError("A ring has no walls.")
    return (0, 1) if site.sides else (bounds.index(site.fixed[line]),)


def _rows(source: Source, relations: Sequence[Relation], end: int | None, line: int | None) -> Rows:
    function, losses = Function(source, local=end is not None), []
    for relation in relations:
        values = find(relation.residual, Value)
        order = 0 if line is None else max((own.orders[line] for own in values), default=0)
        losses += [order] * function.add(relation.residual)
    probes = [own for own in function.probes if isinstance(own, Probe)]
    if any(own.moved or {*own.at} != {None} for own in probes):
        raise UnfitError("A batch reads the unknowns only where its equations hold.")
    return Rows(function.define(source.fresh("rows")), tuple(probes), tuple(losses), end)


def _roots(source: Source, line: int | None) -> Rows | None:
    equations = source.problem.equations
    bases = [
        replace(own, left=base, right=0) for own in equations for base in root_bases(own.residual)
    ]
    if bases and line is not None:
        raise UnfitError("Along a line, a batch takes no roots of an unknown.")
    return _rows(source, bases, None, None) if bases else None


def _moving_stops(problem: Problem) -> Iterator[sympy.Expr]:
    """The times of the breaks that a parameter places, as in heaviside(t - s)."""
    for node in find(stated(problem), *BREAKING, sympy.Rel):
        for switch in switches(node):
            if switch.free_symbols == {problem.time} and find(switch, Parameter):
                slope = switch.diff(problem.time)
                if slope.free_symbols or switch.has(Value) or slope == 0:
                    raise UnfitError("The members have breaks of their own.")
                yield -switch.xreplace({problem.time: sympy.S.Zero}) / slope


def _is_among(edge: float, stops: Sequence[sympy.Expr], sample: Binding) -> bool:
    rule = {Parameter.of(name, ()): float(own) for name, own in sample.numbers.items()}
    return any(abs(float(own.xreplace(rule)) - edge) <= 1e-12 * abs(edge) for own in stops)
