"""Shifted values and integrals along an axis as more fields, so that every kernel is local."""

from collections.abc import Iterator
from dataclasses import replace

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.form import Remote, UnfitError
from symde.compiler.layout import Layout
from symde.language.nodes import Over, RealValue, Value, find
from symde.problem.model import Problem, Relation, Unknown

# What the names of these fields start with. No name of a user's does.
MARK = "@"


def with_remotes(problem: Problem) -> tuple[Problem, tuple[Remote, ...]]:
    """The problem with those fields as its last unknowns, and what each is to be."""
    nodes = [n for own in problem.equations for n in _far(own.left - own.right, problem)]
    nodes += (n for own in problem.conditions for n in _far_from_side(own, problem))
    if not nodes:
        return problem, ()
    if sympy.Tuple(*nodes).has(Over):
        raise UnfitError("An integral along an axis cannot hold one over a region.")
    is_complex = any(unknown.is_complex for unknown in problem.unknowns)
    constants = {own.name for own in problem.unknowns if not own.variables}
    if problem.eigenvalue and any(v.name in constants for v in find(sympy.Tuple(*nodes), Value)):
        raise UnfitError("In a region, write the eigenvalue outside the integral.")
    symbols, source = tuple(own.symbol for own in problem.variables), Source(problem)
    names = {node: f"{MARK}{index}" for index, node in enumerate(dict.fromkeys(nodes))}
    kind = Value if is_complex else RealValue

    def local(own: Relation) -> Relation:
        point = symbols if own in problem.equations else side_of(own, problem)
        found = (
            _far(own.left - own.right, problem)
            if own in problem.equations
            else _far_from_side(own, problem)
        )
        table = {node: kind.of(names[node], point) for node in found}
        return replace(own, left=own.left.xreplace(table), right=own.right.xreplace(table))

    added = tuple(Unknown(name, symbols, None, is_complex) for name in names.values())
    extended = replace(
        problem,
        unknowns=problem.unknowns + added,
        equations=tuple(map(local, problem.equations)),
        conditions=tuple(map(local, problem.conditions)),
        exteriors=(),
    )
    remotes, fields = [], Layout(extended).fields_of
    for node, name in names.items():
        (function := Function(source)).add(node)
        kernel = function.define(source.fresh("remote"))
        remotes.append(Remote(tuple(fields[name]), kernel, function.probes, function.linear))
    return extended, tuple(remotes)


def _far(node: sympy.Basic, problem: Problem) -> Iterator[sympy.Expr]:
    """The outermost nodes that read elsewhere. A value at one point is a constant instead."""
    if isinstance(node, sympy.Integral):
        yield node
    elif isinstance(node, Value):
        variables = next(own.variables for own in problem.unknowns if own.name == node.name)
        if node.point != variables and node.free_symbols:
            yield node
    elif not isinstance(node, Over) and find(node, Value, sympy.Integral):
        for part in node.args:
            yield from _far(part, problem)


def _far_from_side(condition: Relation, problem: Problem) -> list[sympy.Expr]:
    side = side_of(condition, problem)
    nodes = _far(condition.left - condition.right, problem)
    return [own for own in nodes if not (isinstance(own, Value) and own.point == side)]


def side_of(condition: Relation, problem: Problem) -> tuple[sympy.Expr, ...]:
    """Where a condition stands: where it reads its highest derivative, or else on its left."""
    symbols = tuple(own.symbol for own in problem.variables)
    values = [
        own
        for part in (condition.left, condition.right)
        for own in sympy.ordered(find(part, Value))
        if len(own.point) == len(symbols)
        and own.free_symbols
        and all(at == x or at.is_number for at, x in zip(own.point, symbols, strict=True))
    ]
    if condition.level is not None or not values:
        return symbols
    return max(values, key=lambda own: sum(own.orders)).point
