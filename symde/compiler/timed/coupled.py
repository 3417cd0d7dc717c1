"""A system of ODEs, with all terms of one shape in one kernel."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import sympy

from symde.compiler.codegen.folding import fold
from symde.compiler.codegen.source import Function, Source
from symde.compiler.evolution import Batch, Coupled, Evolution
from symde.compiler.form import UnfitError
from symde.compiler.layout import Layout
from symde.compiler.lower import has_roots
from symde.compiler.program import Field, Probe, Program
from symde.compiler.timed.families import compile_system
from symde.compiler.timed.outset import Outset, axes_of, edges_of, matched, outset_of, time_orders
from symde.language.nodes import SWITCHES, Applied, Given, Parameter, RealPower, Value, find
from symde.problem.model import Problem

# A value or a number.
Leaf: TypeAlias = sympy.Expr
# In a shape, this marks what may read the variable itself.
TIME = "#"


def compile_coupled(stated: Problem) -> Program:
    """Raises `UnfitError` unless it is a real initial value problem with one solution."""
    if stated.system:
        with suppress(UnfitError):
            return compile_system(stated, stated.system)
    stated = replace(stated, time=stated.variables[0].symbol, spatial=())
    outset = outset_of(stated)
    _require_lipschitz(outset.problem)
    edges = partial(edges_of, outset.problem)
    return coupled_program(Source(stated), outset, rows_of(stated), edges)


def coupled_program(
    source: Source,
    outset: Outset,
    rows: Sequence[int],
    find_edges: Callable[[], Sequence[tuple[float, ...]]],
) -> Program:
    """That of the source's problem. `rows` gives the field of each equation."""
    stated, layout, orders = source.problem, source.layout, time_orders(source.problem)
    linear: list[tuple[int, int, float]] = []
    alike: dict[Any, list[tuple[int, float, sympy.Expr, list[Leaf]]]] = defaultdict(list)
    for row, equation in zip(rows, stated.equations, strict=True):
        for factor, node in _terms(equation.residual, 1.0):
            if isinstance(node, Value):
                linear.append((row, entry_of(node, layout), factor))
            else:
                shape, leaves = _shape(node)
                pattern = tuple(leaves.index(own) for own in leaves if isinstance(own, Value))
                alike[shape, pattern].append((row, factor, node, leaves))
    batches = tuple(_batch(source, own) for own in alike.values())
    start = np.zeros((max(orders.values()), len(rows)))
    open_ = {key: own for key, own in outset.values.items() if find(own, Parameter, Given)}
    if any(own.has(sympy.I) for own in open_.values()):
        raise UnfitError("This is no real number.")
    for (name, order), value in outset.values.items():
        start[order, layout.fields_of[name][0]] = 0 if (name, order) in open_ else _number(value)
    initial = replace(outset, values=open_).kernels(source)
    table = np.array(linear).reshape(-1, 3).T
    coupled = Coupled(
        start, table[0].astype(np.int64), table[1].astype(np.int64), table[2], batches
    )
    labels = tuple(str(stated.equations[index].span) for index in np.argsort(rows))
    fields = tuple(Field(name, (0,), (order,)) for name, order in orders.items())
    edges = find_edges() if any(TIME in shape for shape, _ in alike) else [()]
    evolution = Evolution(outset.start, outset.end, initial, labels, coupled)
    return Program(axes_of(stated, edges), 0, fields, (), str(source), evolution=evolution)


def _require_lipschitz(problem: Problem) -> None:
    """At a root or a jump, a solution may rest or stick. The grid's march knows about that."""
    is_plain = problem.region == sympy.true and not problem.conditions
    is_plain &= len(problem.equations) == len(problem.unknowns)
    is_plain &= not any(own.is_complex or own.guess is not None for own in problem.unknowns)
    for equation in problem.equations if is_plain else ():
        residual = equation.residual
        is_rough = has_roots(residual) or any(own.has(Value) for own in find(residual, *SWITCHES))
        is_plain &= not is_rough and equation.where == sympy.true
        is_plain &= not find(residual, sympy.Integral, sympy.DiracDelta)
    if not is_plain:
        raise UnfitError("These are not smooth real equations with initial values alone.")


def rows_of(problem: Problem) -> list[int]:
    """For each equation, the field whose highest derivative it gives, or else one that has none."""
    orders = time_orders(problem)
    numbers = {name: index for index, name in enumerate(orders)}
    pairs = [
        (row, numbers[value.name])
        for row, equation in enumerate(problem.equations)
        for value in find(equation.residual, Value)
        if value.orders[0] == orders[value.name]
    ]
    return matched(np.array(pairs).T, len(numbers)).tolist()


def _number(value: sympy.Expr) -> float:
    if not value.is_number or isinstance(number := fold(value), complex):
        raise UnfitError("This is no real number.")
    return number


def entry_of(value: Value, layout: Layout) -> int:
    """Among the fields' derivatives, laid end to end by order."""
    return value.orders[0] * len(layout.fields_of) + layout.fields_of[value.name][0]


def _terms(node: sympy.Expr, factor: float) -> Iterator[tuple[float, sympy.Expr]]:
    if node.is_Add:
        for term in node.args:
            yield from _terms(term, factor)
    elif node.is_number:
        yield factor * _number(node), sympy.S.One
    elif node.is_Mul and node.args[0].is_Number:
        rest = node.args[1] if len(node.args) == 2 else node._new_rawargs(*node.args[1:])
        yield from _terms(rest, factor * _number(node.args[0]))
    else:
        yield factor, node


def _ordered(node: sympy.Basic) -> list[tuple[str, list[Leaf], sympy.Basic]]:
    """The arguments with their shapes and leaves. SymPy sorts sums and products by name."""
    parts = [(*_shape(own), own) for own in node.args]
    return sorted(parts, key=lambda part: part[0]) if node.is_Add or node.is_Mul else parts


def _shape(node: sympy.Basic) -> tuple[str, list[Leaf]]:
    """What is left without the values and the numbers, and those in order."""
    if isinstance(node, Value):
        return "v", [node]
    if node.is_number:
        return "n", [node]
    if isinstance(node, Applied) or not node.args or not isinstance(node, sympy.Expr):
        return f"{TIME}{sympy.srepr(node)}", [*sympy.ordered(find(node, Value))]
    if isinstance(node, sympy.Pow | RealPower) and node.args[1].is_Number:
        shape, leaves = _shape(node.args[0])
        return f"{type(node).__name__}({shape},{node.args[1]})", leaves
    parts = _ordered(node)
    shapes = ",".join(part[0] for part in parts)
    return f"{type(node).__name__}({shapes})", [leaf for part in parts for leaf in part[1]]


def _rebuilt(node: sympy.Basic, leaves: Iterator[Leaf]) -> sympy.Basic:
    """With other leaves, in the order of `_shape`."""
    if isinstance(node, Value) or node.is_number:
        return next(leaves)
    if isinstance(node, Applied) or not node.args or not isinstance(node, sympy.Expr):
        return node.xreplace({own: next(leaves) for own in sympy.ordered(find(node, Value))})
    if isinstance(node, sympy.Pow | RealPower) and node.args[1].is_Number:
        return node.func(_rebuilt(node.args[0], leaves), node.args[1])
    return node.func(*(_rebuilt(part[2], leaves) for part in _ordered(node)))


def _batch(source: Source, terms: Sequence[tuple[int, float, sympy.Expr, list[Leaf]]]) -> Batch:
    """The numbers in which the terms differ become coordinates."""
    rows, factors, nodes, leaves = zip(*terms, strict=True)
    columns, layout = [*zip(*leaves, strict=True)], source.layout
    symbols = {
        index: sympy.Dummy(real=True)
        for index, own in enumerate(columns)
        if own[0].is_number and len({*own}) > 1
    }
    function = Function(source, local=True, further=[*symbols.values()])
    chosen = (symbols.get(index, own[0]) for index, own in enumerate(columns))
    if function.add(_rebuilt(nodes[0], chosen) if symbols else nodes[0]) > 1:
        raise UnfitError("This is no real number.")
    entries = {
        layout.probes(own[0], layout.here)[0]: [entry_of(value, layout) for value in own]
        for own in columns
        if isinstance(own[0], Value)
    }
    probes = [own for own in function.probes if isinstance(own, Probe)]
    return Batch(
        function.define(source.fresh("terms")),
        np.array(rows),
        np.array(factors),
        np.array([entries[own] for own in probes], dtype=np.int64).reshape(-1, len(rows)),
        np.array([[*map(_number, columns[index])] for index in symbols]).reshape(-1, len(rows)),
    )
