"""Equations without slopes, as one of state is, put into the others."""

from dataclasses import replace

import sympy

from symde.compiler.form import UnfitError
from symde.compiler.laws.reading import Table, has_slope, solved_for
from symde.language.nodes import Value, find
from symde.problem.model import Problem, Relation


def closed(problem: Problem) -> tuple[Problem, dict[str, sympy.Expr]]:
    """The problem without them, and the unknowns that they give: those with no initial value."""
    closures = [own for own in problem.equations if not has_slope(own.left - own.right)]
    if not closures:
        return problem, {}
    symbols = tuple(own.symbol for own in problem.variables)
    time = symbols.index(problem.time)
    read = (value for own in problem.conditions for value in find(own.residual, Value))
    started = {own.name for own in read if own.point[time] != problem.time}
    values = sorted({v for own in closures for v in find(own.residual, Value)}, key=str)
    table: Table = {own: sympy.Dummy(real=True) for own in values if own.name not in started}
    found = solved_for([own.residual.xreplace(table) for own in closures], [*table.values()])
    back = {symbol: own for own, symbol in table.items()}
    given = {back[symbol].name: own.xreplace(back) for symbol, own in found.items()}
    if len(given) == len(problem.unknowns):
        raise UnfitError("No balance law is left.")

    def put(value: Value) -> sympy.Expr:
        axes = [x for x, count in zip(symbols, value.orders, strict=True) if count]
        if axes and value.point != symbols:
            raise UnfitError("A condition of a balance law gives a value.")
        own = given[value.name].subs(dict(zip(symbols, value.point, strict=True)))
        return sympy.Derivative(own, *axes, evaluate=False) if axes else own

    def without(relation: Relation) -> Relation:
        left, right = (
            side.xreplace({own: put(own) for own in find(side, Value) if own.name in given})
            for side in (relation.left, relation.right)
        )
        return replace(relation, left=left, right=right)

    rest = replace(
        problem,
        unknowns=tuple(own for own in problem.unknowns if own.name not in given),
        equations=tuple(without(own) for own in problem.equations if own not in closures),
        conditions=tuple(map(without, problem.conditions)),
    )
    return rest, given
