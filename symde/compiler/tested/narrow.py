"""Fitted functions of fewer variables as functions of all, which their fit keeps even."""

from dataclasses import replace

from symde.compiler.tested.pairing import left_to_data
from symde.compiler.tested.remote import side_of
from symde.language.nodes import Value, find
from symde.problem.model import Problem, Relation


def widened(problem: Problem) -> Problem:
    symbols, read = problem.spatial, {own.name for own in problem.measurements}
    names = {*left_to_data(problem)} - read
    narrow = {
        own.name: own.variables
        for own in problem.unknowns
        if own.name in names and own.variables != symbols
    }
    if not narrow:
        return problem

    def relation(own: Relation) -> Relation:
        side = symbols if own in problem.equations else side_of(own, problem)
        table = {}
        for value in (v for v in find(own.left - own.right, Value) if v.name in narrow):
            point, orders = (
                dict(zip(narrow[value.name], each, strict=True))
                for each in (value.point, value.orders)
            )
            table[value] = value.of(
                value.name,
                [point.get(x, at) for x, at in zip(symbols, side, strict=True)],
                [orders.get(x, 0) for x in symbols],
            )
        return replace(own, left=own.left.xreplace(table), right=own.right.xreplace(table))

    unknowns = (replace(u, variables=symbols) if u.name in narrow else u for u in problem.unknowns)
    return replace(
        problem,
        unknowns=tuple(unknowns),
        equations=tuple(map(relation, problem.equations)),
        conditions=tuple(map(relation, problem.conditions)),
    )
