"""An evolution on a line whose solution has kinks or fronts that travel."""

from collections.abc import Sequence

import numpy as np
import sympy

from symde.compiler.codegen.source import Source
from symde.compiler.evolution import Evolution
from symde.compiler.form import UnfitError
from symde.compiler.layout import real
from symde.compiler.line import Line
from symde.compiler.lower import fields_of
from symde.compiler.program import Program
from symde.compiler.tested.pairing import best_columns
from symde.compiler.timed.box import INERTIA
from symde.compiler.timed.clearance import require_clear
from symde.compiler.timed.fronts import diffusivities, has_fronts, has_kinked_waves
from symde.compiler.timed.layered import Layering, layer
from symde.compiler.timed.outset import axes_of, edges_of, started, time_orders
from symde.compiler.timed.reach import obstacle_in
from symde.errors import ProblemError
from symde.language.nodes import Over, RealPower, Value, find
from symde.problem.model import Problem, Relation

# By end, the low (0) or the high (-1), and by field.
Ends = dict[tuple[int, int], sympy.Expr]


def compile_line(stated: Problem) -> Program:
    """Raises `UnfitError` for what it cannot take, and for what is likely to stay smooth."""
    try:
        return _on_line(stated)
    except UnfitError as fault:
        if not (equation := obstacle_in(stated)):
            raise
        raise ProblemError(
            f"This holds an obstacle in time, which only a march can follow. {fault.args[0]}",
            equation.span,
        ) from None


def _on_line(stated: Problem) -> Program:
    outset = started(stated)
    problem, source = outset.problem, Source(stated)
    _require_local(problem)
    writer = Layering(problem, max(time_orders(problem).values()))
    equations = _paired(problem, writer)
    rows = [
        writer.balanced(writer.continued(writer.row(own.left - own.right))) for own in equations
    ]
    for row, rate in zip(rows, writer.jets[1], strict=True):
        _require_sinks(row, writer.fields, rate, outset.end > outset.start)
    rows = [_without_poles(own, writer.x, _ends(problem)) for own in rows]
    values, slopes = _conditions(problem, writer)
    _require_held(problem, equations, {*values, *slopes}, outset.end > outset.start)
    if equation := obstacle_in(problem):
        require_clear(outset, equation, values)
    is_invariant = _is_invariant(rows, writer, slopes)
    if not (has_kinked_waves(outset) if is_invariant else has_fronts(outset, values)):
        raise UnfitError("The solution is likely to stay smooth.")
    fluxes = [writer.continued(writer.by_potentials(own)) for own in writer.fluxes]
    walls = [
        _at_walls(problem, writer, *own, slopes) for own in zip(writer.fluxes, fluxes, strict=True)
    ]
    inner = [*writer.fields, *writer.potentials.values()]
    line = Line(
        layer(source, list(writer.potentials), writer.fields),
        layer(source, fluxes, inner),
        layer(source, walls, inner) if slopes else None,
        layer(
            source,
            rows,
            [*(u for own in writer.jets for u in own), *writer.fluxes.values()],
            writer.haste,
        ),
        {key: source.kernel(source.fresh("wall"), own) for key, own in values.items()},
        tuple(sorted(writer.unsigned)),
        is_invariant,
        any(own.has(writer.haste) for own in rows),
    )
    labels = tuple(str(own.span) for own in equations)
    evolution = Evolution(
        outset.start,
        outset.end,
        outset.kernels(source),
        labels,
        line,
        has_obstacle=equation is not None,
    )
    axes, time = axes_of(stated, edges_of(stated)), source.layout.axis[stated.time]
    return Program(axes, time, tuple(fields_of(source, ())), (), str(source), evolution=evolution)


def _require_local(problem: Problem) -> None:
    symbols = tuple(own.symbol for own in problem.variables)
    is_plain = problem.region == sympy.true and len(problem.equations) == len(problem.unknowns)
    is_plain &= all(own.variables == symbols and not own.is_complex for own in problem.unknowns)
    is_plain &= not any(own.mean_over for own in problem.unknowns)
    for own in (*problem.equations, *problem.conditions):
        is_plain &= own.where == sympy.true
        is_plain &= not find(own.left - own.right, Over, sympy.Integral, sympy.DiracDelta)
    for own in problem.equations:
        is_plain &= all(value.point == symbols for value in find(own.residual, Value))
    if not is_plain:
        raise UnfitError("A front can be followed only in real, local equations on a whole line.")


def _paired(problem: Problem, writer: Layering) -> list[Relation]:
    """The equation of each field: the one that holds its highest derivative."""
    scores = np.zeros((len(writer.names),) * 2)
    for row, equation in enumerate(problem.equations):
        for value in find(equation.residual, Value):
            (rate, count), field = writer.orders(value), writer.names.index(value.name)
            scores[row, field] = max(scores[row, field], INERTIA * rate + count + 1)
    return [problem.equations[row] for row in np.argsort(best_columns(scores))]


def _without_poles(row: sympy.Expr, x: sympy.Symbol, ends: Sequence[sympy.Expr]) -> sympy.Expr:
    """Times what divides it and is zero at an end, as the radius is, since a node stands there."""
    if isinstance(row, sympy.Min | sympy.Max):
        return row.func(*(_without_poles(own, x, ends) for own in row.args), evaluate=False)
    poles = [
        own
        for own in find(row, sympy.Pow)
        if own.exp.is_negative
        and own.free_symbols == {x}
        and 0 in (own.base.subs(x, e) for e in ends)
    ]
    if not poles:
        return row
    worst = min(poles, key=lambda own: (own.exp, str(own)))
    return sympy.Add(*(own / worst for own in sympy.Add.make_args(sympy.expand_mul(row))))


def _is_invariant(rows: Sequence[sympy.Expr], writer: Layering, slopes: Ends) -> bool:
    inputs = {*(u for own in writer.jets for u in own), *writer.slopes, *writer.fluxes.values()}
    return not any(
        (own.has(sympy.Piecewise) and any(c.has(*inputs) for c in find(own, sympy.Rel)))
        or own.diff(symbol).has(writer.t, *inputs)
        for own in (*rows, *writer.fluxes, *slopes.values())
        for symbol in inputs & own.free_symbols
    )


def _require_sinks(
    row: sympy.Expr, fields: Sequence[sympy.Symbol], rate: sympy.Symbol, is_forward: bool
) -> None:
    """A source that is a root of an unknown may set in at any time, wherever that is zero."""
    for root in find(row, sympy.Pow, RealPower):
        base, power = root.args
        if base in (*fields, *map(abs, fields)) and power.is_positive and (power - 1).is_negative:
            size = sympy.Dummy(positive=True)
            plain = row.xreplace({root: size, sympy.sign(base.atoms(sympy.Symbol).pop()): 1})
            if not (plain.diff(size) * plain.diff(rate) * (1 if is_forward else -1)).is_positive:
                raise UnfitError("Beside a front, a root of an unknown must be a sink.")


def _ends(problem: Problem) -> tuple[sympy.Expr, sympy.Expr]:
    variable = next(own for own in problem.variables if own.symbol != problem.time)
    return variable.low, variable.high


def _conditions(problem: Problem, writer: Layering) -> tuple[Ends, Ends]:
    """The values and the slopes that they give."""
    values: Ends = {}
    slopes: Ends = {}
    axis, ends = writer.symbols.index(writer.x), _ends(problem)
    for condition in problem.conditions:
        spots = {own.point[axis] for own in find(condition.residual, Value)}
        places = [real(own) if own.is_number else None for own in spots]
        for end in (0, -1):
            if not (condition.sides or places == [real(ends[end])]):
                continue
            residual = writer.plain(condition.residual).xreplace({writer.x: ends[end]})
            has_slope = residual.has(*writer.slopes)
            symbols = writer.slopes if has_slope else writer.fields
            symbol, *others = [own for own in symbols if residual.has(own)]
            factor, key = residual.diff(symbol), (end, symbols.index(symbol))
            if others or factor.has(symbol) or key in values or key in slopes:
                raise UnfitError("Beside a front, a condition must give one value or one slope.")
            (slopes if has_slope else values)[key] = -residual.xreplace({symbol: 0}) / factor
        if not condition.sides and places not in [[real(own)] for own in ends]:
            raise UnfitError("Beside a front, a condition must stand on one end.")
    return values, slopes


def _require_held(
    problem: Problem, equations: Sequence[Relation], held: set[tuple[int, int]], is_forward: bool
) -> None:
    """What diffuses has a condition on each end, unless nothing diffuses or flows in there."""
    (x,), is_ring = problem.spatial, any(own.periodic for own in problem.variables)
    for field, (unknown, equation) in enumerate(zip(problem.unknowns, equations, strict=True)):
        found = diffusivities(equation.residual, unknown.name, problem)
        for end in (0, -1):
            at = {x: _ends(problem)[end]}
            inward = (1 if end else -1) * (1 if is_forward else -1)
            if (end, field) in held:
                is_sound = any(own.diffusion != 0 for own in found)
            else:
                is_sound = all(
                    (is_ring and own.diffusion != 0)
                    or (
                        own.diffusion.xreplace(at) == 0
                        and (own.drift.xreplace(at) * inward).is_nonpositive
                    )
                    for own in found
                )
            if not is_sound:
                raise UnfitError(f"Beside a front, {unknown.name} needs one condition on each end.")


def _at_walls(
    problem: Problem, writer: Layering, plain: sympy.Expr, flux: sympy.Expr, slopes: Ends
) -> sympy.Expr:
    """A flux with the slopes that conditions give, on the two halves of the line."""
    halves = []
    for side in (0, -1):
        table = {writer.slopes[field]: own for (end, field), own in slopes.items() if end == side}
        halves.append(writer.continued(plain.xreplace(table)) if plain.has(*table) else flux)
    return sympy.Piecewise((halves[0], writer.x < sum(_ends(problem)) / 2), (halves[1], True))
