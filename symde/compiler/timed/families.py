"""A large family of ODEs as batches, straight from its templates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.evolution import Batch, Coupled, Evolution
from symde.compiler.form import UnfitError
from symde.compiler.layout import real
from symde.compiler.lower import has_roots
from symde.compiler.program import Axis, Field, Probe, Program
from symde.compiler.timed.outset import edges_of, matched
from symde.language.nodes import BREAKING, Applied, Value, find
from symde.problem.families.system import Share, System
from symde.problem.geometry.numeric import evaluate
from symde.problem.model import Problem, Relation, Unknown

NOTHING = np.zeros(0, dtype=np.int64)


def compile_system(problem: Problem, system: System) -> Program:
    """Raises `UnfitError` unless each rate is the plain term of one equation."""
    (variable,) = problem.variables
    size, time = len(system.names), variable.symbol
    slots = sorted({name for own in system.equations for name in own.members})
    unknowns = tuple(Unknown(name, (time,)) for name in slots)
    source = Source(replace(problem, unknowns=unknowns, equations=(), conditions=()))
    linear, batches, timed = [(NOTHING, NOTHING, np.zeros(0))], [], []
    for share in system.equations:
        if has_roots(share.expression):
            raise UnfitError("These are not smooth equations.")
        others = []
        for factor, node in _terms(share.expression, sympy.S.One, share):
            if isinstance(node, Value):
                factors = evaluate(factor, {**share.numbers, time: np.zeros(len(share.rows))})
                linear.append((share.rows, _entries(node, share, size), factors))
            elif factor != 0:
                others.append(factor * node)
        # Apart, a load leaves the slopes of a linear system constant.
        for reads in (True, False):
            if terms := [own for own in others if own.has(Value) == reads]:
                batches.append(_batch(source, share._replace(expression=sympy.Add(*terms)), size))
        timed += [share._replace(expression=own) for own in others if _may_break(own, time)]
    rows, entries, factors = map(np.concatenate, zip(*linear, strict=True))
    if not np.isfinite(factors).all():
        raise UnfitError("A factor is no finite number.")

    def is_top(entries: np.ndarray) -> np.ndarray:
        return entries // size == system.orders[entries % size]

    # A rate with a factor that depends on the unknowns may not settle how they start.
    pairs = [np.stack([rows, entries % size])[:, is_top(entries) & (factors != 0)]]
    for batch in batches:
        for own in batch.entries:
            pairs.append(np.stack([batch.rows, own])[:, is_top(own) & (own < size)])
    fields = matched(np.concatenate(pairs, axis=1), size)
    batched = tuple(own._replace(rows=fields[own.rows]) for own in batches)
    coupled = Coupled(system.start, fields[rows], entries, factors, batched)
    low, high = real(variable.low), real(variable.high)
    labels = tuple(str(system.spans[index]) for index in np.argsort(fields))
    start, end = (
        (low, high) if abs(system.outset - low) < abs(system.outset - high) else (high, low)
    )
    outputs = zip(system.names, system.orders.tolist(), strict=True)
    return Program(
        (Axis(variable.name, low, high, False, _edges(problem, system, timed)),),
        0,
        tuple(Field(name, (0,), (order,)) for name, order in outputs),
        (),
        str(source),
        evolution=Evolution(start, end, {}, labels, coupled),
    )


def _terms(
    node: sympy.Expr, factor: sympy.Expr, share: Share
) -> Iterator[tuple[sympy.Expr, sympy.Expr]]:
    """Each term as a factor that is a plain number for every member, and the rest."""
    if node.is_Add:
        for term in node.args:
            yield from _terms(term, factor, share)
        return
    known: list[sympy.Expr] = []
    others: list[sympy.Expr] = []
    for own in sympy.Mul.make_args(node):
        is_known = own.free_symbols <= share.numbers.keys() and not find(own, Applied)
        (known if is_known else others).append(own)
    if known and len(others) == 1:
        yield from _terms(others[0], factor * sympy.Mul(*known), share)
    else:
        yield factor, node


def _entries(value: Value, share: Share, size: int) -> np.ndarray:
    return value.orders[0] * size + share.members[value.name]


def _batch(source: Source, share: Share, size: int) -> Batch:
    symbols = [own for own in share.numbers if share.expression.has(own)]
    function, layout = Function(source, local=True, further=symbols), source.layout
    if function.add(share.expression) > 1:
        raise UnfitError("This is no real number.")
    values = {layout.probes(own, layout.here)[0]: own for own in find(share.expression, Value)}
    read = [_entries(values[own], share, size) for own in function.probes if isinstance(own, Probe)]
    count = len(share.rows)
    return Batch(
        function.define(source.fresh("terms")),
        share.rows,
        np.ones(count),
        np.array(read, dtype=np.int64).reshape(-1, count),
        np.array([share.numbers[own] for own in symbols]).reshape(-1, count),
    )


def _may_break(term: sympy.Expr, time: sympy.Symbol) -> bool:
    """Whether it reads the time other than in a polynomial or a plain wave."""
    plain = term.xreplace({own: sympy.Dummy() for own in find(term, Value)})
    parts = find(plain, sympy.Function, sympy.Pow, *BREAKING)
    return any(
        own.has(time)
        and not isinstance(own, sympy.sin | sympy.cos)
        and not (own.is_Pow and own.exp.is_Integer and own.exp > 0)
        for own in parts
    )


def _edges(problem: Problem, system: System, timed: list[Share]) -> tuple[float, ...]:
    """Those of one member for each different set of numbers."""
    relations, time = [], problem.variables[0].symbol
    for share in timed:
        columns = [own for x, own in share.numbers.items() if share.expression.has(x)]
        for position in np.unique(columns, axis=1, return_index=True)[1] if columns else [0]:
            span = system.spans[share.rows[position]]
            relations.append(
                Relation(share.filled(position, system.names), sympy.S.Zero, (time,), span)
            )
    if not relations:
        return ()
    return edges_of(replace(problem, equations=tuple(relations), conditions=()))[0]
