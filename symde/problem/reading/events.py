"""Statements such as `when y < 0: y' = -0.9*y'`, read as events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import sympy

from symde.errors import ProblemError
from symde.language.limits import placed
from symde.language.nodes import Value, find
from symde.language.tree import Node
from symde.problem.checks.reach import check_reach
from symde.problem.expressions import algebra
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.moving import moving
from symde.problem.geometry.samples import Piece
from symde.problem.model import Event, Problem, carry_out
from symde.problem.naming.names import Names
from symde.problem.naming.statements import Range, Statements, links
from symde.problem.naming.tensors import Layouts, Spreading
from symde.problem.reading.relations import check_value


def read_events(
    nodes: Sequence[Node], layouts: Layouts, reader: Reader, problem: Problem
) -> tuple[Event, ...]:
    names = reader.names
    wholes = {name: own for name, own in layouts.items() if name not in names.definitions}

    def plain(node: Node) -> Node:
        node = names.notation.rewrite(node)
        return Spreading(wholes)(node) if wholes else node

    with reader.demands.apart():
        return tuple(_event(node, plain, reader, problem) for node in nodes)


def until(
    statements: Statements, names: Names, bounds: Sequence[tuple[float, float]]
) -> Statements:
    """With the range of time that a solution has covered before it stopped."""
    name = names.time or next(iter(names.variables))
    span = statements.ranges[name].span

    def number(value: float) -> Node:
        size = Node("number", span, text=repr(abs(float(value))))
        return Node("negative", span, (size,)) if value < 0 else size

    low, high = map(number, bounds[[*names.variables].index(name)])
    return replace(statements, ranges=statements.ranges | {name: Range(low, high, span)})


def _event(node: Node, plain: Callable[[Node], Node], reader: Reader, problem: Problem) -> Event:
    first, *others = node.children
    time = problem.variables[0].symbol if len(problem.variables) == 1 else problem.time
    if time is None:
        raise ProblemError("An event needs a time. Name it t, or declare:  time s", node.span)
    if moving(problem.variables):
        raise ProblemError(
            "Events need ends that stand still. Write the problem on a fixed range.",
            node.span,
        )
    condition = carry_out(reader.truth(plain(first)))
    if condition in (sympy.true, sympy.false) or condition.has(sympy.Ne):
        message = "This never turns from false to true. Compare with <, > or =, as in:  y < 0"
        raise ProblemError(message, first.span)
    for symbol in sympy.ordered(condition.free_symbols - {time}):
        raise ProblemError(
            f"The condition of an event must be on numbers, and this varies with {symbol}. "
            "Read the unknown at a point, as in u(0.5, t), or take mean(u).",
            first.span,
        )
    with placed(first.span):
        check_reach(condition, Piece({}), problem.exteriors, reader)
    parts = [part for own in others for part in _joined(own)]
    stated = [own for own in parts if (own.kind, own.text) != ("name", "stop")]
    changes: dict[Value, sympy.Expr] = {}
    for part in stated:
        with placed(part.span):
            for target, value in _changes(part, plain, reader):
                _check_change(target, value, part, time, problem)
                check_value(value, reader)
                check_reach(value, Piece({}), problem.exteriors, reader)
                if target in changes:
                    raise ProblemError(f"This changes {problem.show(target)} twice.", node.span)
                changes[target] = value
    return Event(condition, (*changes.items(),), len(stated) < len(parts), node.span)


def _joined(node: Node) -> Iterator[Node]:
    node = node.unbracketed()
    if node.kind == "and":
        for child in node.children:
            yield from _joined(child)
    else:
        yield node


def _changes(
    node: Node, plain: Callable[[Node], Node], reader: Reader
) -> Iterator[tuple[sympy.Expr, sympy.Expr]]:
    if node.kind != "compare" or {*node.marks} != {"="}:
        raise ProblemError("Expected a change, such as y' = -0.9*y', or the word stop.", node.span)
    for pair in links(node.children):
        sides = algebra.alike([reader.read(plain(own)) for own in pair], "sets equal")
        targets, values = ([*map(carry_out, algebra.flat(own))] for own in sides)
        yield from zip(targets, values, strict=True)


def _check_change(
    target: sympy.Expr, value: sympy.Expr, node: Node, time: sympy.Symbol, problem: Problem
) -> None:
    variables = {own.name: own.variables for own in problem.unknowns}
    if not isinstance(target, Value) or target.point != variables[target.name] or not target.point:
        raise ProblemError(
            "An event changes an unknown as a whole, or a derivative of one in time. To change a "
            "constant k, make it an unknown:  k' = 0; k(0) = 1",
            node.children[0].span,
        )
    axis = target.point.index(time)
    values = (v for own in problem.equations for v in find(own.residual, Value))
    top = max((own.orders[axis] for own in values if own.name == target.name), default=0)
    if not sum(target.orders) == target.orders[axis] < top:
        raise ProblemError(
            f"The equations settle {problem.show(target)}, so an event cannot. It can change only "
            "what has an initial value.",
            node.children[0].span,
        )
    for symbol in sympy.ordered(value.free_symbols - {*target.point}):
        raise ProblemError(f"This varies with {symbol}, and {target.name} does not.", node.span)
