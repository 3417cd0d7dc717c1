"""The statements that give the domain: ranges, whose ends may be unknown, and regions."""

import math
from dataclasses import replace

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.errors import ProblemError
from symde.language.limits import placed
from symde.language.nodes import Applied, Distance, Given, Marks, Value, find
from symde.language.tree import Node, names_in
from symde.problem.demands import Demand
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.bounds import find_bounds, rounded_outward
from symde.problem.geometry.domain import Domain
from symde.problem.geometry.inequalities import smooth_sides, solid_of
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
    # The domain is read before there is a box, and with no unknowns but the constants.
    constants = dict.fromkeys(names.constants, Signature((), ()))
    reader = Reader(names, constants, Shape(Domain({}, ())))
    periodic = {node.text for node in statements.periodic}
    variables = {
        names.variables[name]: _variable(name, bounds, name in periodic, reader)
        for name, bounds in statements.ranges.items()
    }
    spatial = tuple(names.variables[name] for name in names.spatial)
    domain = Domain(variables, spatial, read_starts(statements.guesses, reader))
    for symbol in variables:
        _check_range(symbol, domain, statements.ranges[symbol.name])

    with reader.demands.apart() as demands:
        region = sympy.And(*(_region(node, reader) for node in statements.regions))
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
    if low.free_symbols or high.free_symbols:
        raise ProblemError(
            "The ends of a range cannot hold variables. To cut a region out of a box, "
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


def _region(node: Node, reader: Reader) -> Boolean:
    names = reader.names
    if names.unknowns.keys() & {*names_in([node])} - names.constants:
        for side in node.children:
            if side.text in names.unknowns and side.text in names.certain:
                raise ProblemError("A region cannot depend on an unknown.", node.span)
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
