"""The statements that give the domain: ranges, whose ends may be unknown, and regions."""

import math
from dataclasses import replace

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.limits import placed
from symde.language.nodes import Applied, Distance, Given, Marks, Over, Value, find
from symde.language.tree import Node, names_in
from symde.problem.demands import Demand
from symde.problem.expressions.reader import Reader
from symde.problem.geometry import moving
from symde.problem.geometry.bounds import find_bounds, rounded_outward
from symde.problem.geometry.domain import Domain
from symde.problem.geometry.inequalities import smooth_sides, solid_of
from symde.problem.geometry.numeric import evaluate
from symde.problem.geometry.samples import Piece
from symde.problem.geometry.shape import Shape
from symde.problem.model import Variable, carry_out
from symde.problem.naming import advice
from symde.problem.naming.names import Names
from symde.problem.naming.signatures import Signature
from symde.problem.naming.statements import Range, Statements
from symde.problem.reading.guesses import read_starts

EMPTY = "The region is empty: no point of the ranges meets its inequalities."


def read_shape(names: Names, statements: Statements) -> tuple[Shape, tuple[Demand, ...]]:
    """The shape of the domain, and what the inequalities of its region demand."""
    # The domain is read before there is a box, and with no unknowns but the constants and ends.
    signatures = dict.fromkeys(names.constants, Signature((), ()))
    for name in names.ends - names.constants:
        _check_moving_end(name, names, statements)
        signatures[name] = Signature((str(names.time),), (str(names.time),))
    reader = Reader(names, signatures, Shape(Domain({}, ())))
    periodic = {node.text for node in statements.periodic}
    variables = {
        names.variables[name]: _variable(name, bounds, name in periodic, reader)
        for name, bounds in statements.ranges.items()
    }
    spatial = tuple(names.variables[name] for name in names.spatial)
    domain = Domain(variables, spatial, read_starts(statements.guesses, reader))
    for variable in sorted(variables.values(), key=lambda own: bool(moving.clock_of(own))):
        check = _check_moving if moving.clock_of(variable) else _check_range
        check(variable.symbol, domain, statements.ranges[variable.name])

    with reader.demands.apart() as demands:
        region = sympy.And(*(_region(node, reader) for node in statements.regions))
    for own in moving.moving(variables.values()):
        if region.has(own.symbol):
            message = f"The range of {own.name} has an end that moves, so no region can cut it."
            raise ProblemError(message, statements.regions[0].span)
    shape = Shape(_bounded(replace(domain, region=region), statements))
    if shape.samples.is_elusive and not shape.samples.touches(Piece({})):
        raise ProblemError(
            "The region is empty, or too thin to sample. In so many variables, one that fills "
            "little of its box must be bounded and star-shaped, as a ball or a simplex is.",
            statements.regions[-1].span,
        )
    if not shape.is_box and not shape.sides and not shape.samples.touches(Piece({})):
        raise ProblemError(EMPTY, statements.regions[-1].span)
    return shape, tuple(demands)


def _bounded(domain: Domain, statements: Statements) -> Domain:
    """With the extent of the region as the range of each variable that has none."""
    lacking = [x for x in domain.variables if not statements.ranges[x.name].ends]
    if not lacking:
        return domain
    axes = [x for x in domain.variables if x in lacking or x in domain.region.free_symbols]
    # An unknown end could move anywhere.
    known = {x: not (v.high - v.low).has(Value) for x, v in domain.variables.items()}
    box = np.array([domain.ends(x) if known[x] else (-math.inf, math.inf) for x in axes])
    found = dict(zip(axes, find_bounds(domain.region, axes, box).tolist(), strict=True))
    if any(low >= high for low, high in found.values()):
        raise ProblemError(EMPTY, statements.regions[-1].span)
    if unbounded := [x.name for x in lacking if not all(map(math.isfinite, found[x]))]:
        raise ProblemError(advice.ranges_of_region(unbounded), statements.regions[0].span)
    for x in (x for x in lacking if domain.variables[x].periodic):
        raise ProblemError(advice.add_range(x.name), statements.periodic[0].span)
    ranged = {x: Variable(x, *rounded_outward(*found[x])) for x in lacking}
    return replace(domain, variables={**domain.variables, **ranged})


def _variable(name: str, bounds: Range, periodic: bool, reader: Reader) -> Variable:
    ends = [carry_out(reader.scalar(node)) for node in bounds.ends]
    low, high = ends or (-sympy.oo, sympy.oo)
    held = {x.name for x in low.free_symbols | high.free_symbols}
    if held - {reader.names.time} or name in held:
        raise ProblemError(
            "The ends of a range cannot hold variables, except for those of space, which may move "
            "with time. To cut a region out of a box, "
            f"write an inequality, and give {name} a range that holds the whole region.",
            bounds.span,
        )
    return Variable(reader.names.variables[name], low, high, periodic)


def _check_range(symbol: sympy.Symbol, domain: Domain, bounds: Range) -> None:
    if not bounds.ends:
        return
    variable = domain.variables[symbol]
    for end, node in zip((variable.low, variable.high), bounds.ends, strict=True):
        end = end.xreplace(domain.starts)
        is_real = not end.has(Applied, sympy.Integral) and end.is_extended_real
        if not is_real or not (end.is_infinite or math.isfinite(float(end))):
            raise ProblemError("The end of a range must be a real number, or oo.", node.span)
    low, high = domain.ends(symbol)
    if low >= high:
        message = f"The range of {symbol} is empty: its first end must be below its second."
        raise ProblemError(message, bounds.span)
    if variable.periodic and math.isinf(high - low):
        raise ProblemError(f"{symbol} is periodic, so its range must be finite.", bounds.span)


def _check_moving_end(name: str, names: Names, statements: Statements) -> None:
    """Refuse a function of time that is only read, for `u(f(t), t) = 0` would pass for its law."""
    points = (own for call in names.usage.calls.get(name, ()) for own in call.children[1:])
    placed = {each.left.text for each in statements.equalities}
    is_set = name in placed or any(names.time not in names_in([own]) for own in points)
    if not (is_set or name in names.certain | names.guessed):
        raise names.undefined(name, names.unknowns[name])


def _check_moving(symbol: sympy.Symbol, domain: Domain, bounds: Range) -> None:
    """Ends that are known must stay apart. The solution shows whether unknown ones do."""
    variable = domain.variables[symbol]
    time, ends = moving.clock_of(variable), sympy.Tuple(variable.low, variable.high)
    assert time
    if symbol not in domain.spatial:
        message = f"Nothing is differentiated by {symbol}, so the ends of its range cannot move."
        raise ProblemError(message, bounds.span)
    if ends.has(sympy.I, sympy.Integral, Over) or math.isinf(np.ptp(domain.ends(time))):
        message = f"An end that moves must be real, with no integral, on a finite range of {time}."
        raise ProblemError(message, bounds.span)
    if ends.xreplace(domain.starts).has(Applied):
        return
    times = moving.with_starts({time: moving.moments(*domain.ends(time))}, domain.starts)
    lengths = evaluate(variable.high, times) - evaluate(variable.low, times)
    if (lengths > 0).all():
        return
    first = int(np.argmin(lengths > 0))
    if np.isnan(lengths[first]):
        message = f"An end of the range has no real value at {time} = {times[time][first]:.6g}."
    elif not first:
        message = moving.starts_empty(symbol.name, time.name, times[time][0])
    else:
        pair = np.s_[first : first - 2 if first > 1 else None : -1]
        moment = float(np.interp(0, lengths[pair], times[time][pair]))
        message = moving.shrinks(symbol.name, time.name, moment)
    raise ProblemError(message, bounds.span)


def _region(node: Node, reader: Reader) -> Boolean:
    names = reader.names
    if names.unknowns.keys() & {*names_in([node])} - names.constants:
        for side in node.children:
            if side.text in names.unknowns and side.text in names.certain:
                raise ProblemError("A region cannot depend on an unknown.", node.span)
            if side.kind == "call" and (name := side.children[0].text) in names.certain:
                raise ProblemError(
                    "A region cannot depend on an unknown. For an end that moves, write a range, "
                    f"as in:  x in [0, {name}(t)]",
                    node.span,
                )
        if node.children[0].text in names.unknowns:
            raise ProblemError(advice.ranges_of_region([node.children[0].text]), node.span)
        undefined = names.unknowns.keys() - names.certain - names.constants
        if lacking := sorted(undefined & {"x", "y", "z"} & {*names_in([node])}):
            raise ProblemError(advice.ranges_of_region(lacking), node.span)
    region = reader.truth(node)
    if region.has(Value, Given, sympy.Integral):
        message = "A region cannot depend on an unknown, an integral or a given function."
        raise ProblemError(message, node.span)
    if region.has(Marks) or not all(map(solid_of, find(region, Distance))):
        message = "In a region, the point of a whole shape is made of variables:  (x, y) in ..."
        raise ProblemError(message, node.span)
    with placed(node.span):
        return smooth_sides(region)
