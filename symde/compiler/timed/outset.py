"""Where an evolution starts, and from what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np
import sympy

from symde.compiler.codegen.source import Source
from symde.compiler.edges.search import find_edges
from symde.compiler.form import UnfitError
from symde.compiler.layout import Layout, real
from symde.compiler.lower import has_roots
from symde.compiler.program import Axis, Kernel
from symde.language.nodes import Over, RealPower, Value, find
from symde.problem.model import Problem, Relation


class OpenStartError(UnfitError):
    """Only the grid can tell whether such a problem has one solution."""


@dataclass(frozen=True)
class Outset:
    """The `problem` without its initial conditions, and their `values` by unknown and order."""

    problem: Problem
    start: float
    end: float
    values: dict[tuple[str, int], sympy.Expr]

    def kernels(self, source: Source) -> dict[tuple[int, int], Kernel]:
        """By field and order."""
        found = {}
        for (name, order), value in self.values.items():
            fields = source.layout.fields_of[name]
            for field, part in zip(fields, parts_of(value, len(fields)), strict=True):
                found[field, order] = source.kernel(source.fresh("initial"), part)
        return found


def parts_of(expression: sympy.Expr, count: int) -> list[sympy.Expr]:
    """Itself, or its real and its imaginary part."""
    if count == 1:
        return [expression]
    return [part(expression, evaluate=False) for part in (sympy.re, sympy.im)]


def outset_of(problem: Problem) -> Outset:
    """Raises `UnfitError` unless the problem is marched from one end of its time, in one way."""
    _require_one_way(outset := started(problem))
    return outset


def started(problem: Problem) -> Outset:
    """As `outset_of`, for a march that sees for itself whether there is only one way."""
    _require_plain(problem)
    layout, time = Layout(problem), Layout(problem).axis[problem.time]
    branches: dict[tuple[str, int], list[tuple[sympy.Expr, sympy.Basic]]] = {}
    starts, others = set(), []
    for condition in problem.conditions:
        values = find(condition.residual, Value)
        if all(layout.arguments(own)[time] == problem.time for own in values):
            others.append(condition)
            continue
        value, given = initial_value(condition, problem, layout)
        starts.add(real(layout.arguments(value)[time]))
        order = value.orders[layout.axes_of[value.name].index(time)]
        branches.setdefault((value.name, order), []).append((given, condition.where))
    needed = {(name, k) for name, order in time_orders(problem).items() for k in range(order)}
    if len(starts) != 1 or not starts < {*layout.bounds[time]} or needed != branches.keys():
        raise UnfitError("A march needs the initial values, and no others, at one end of time.")
    if any(len(own) > 1 and sympy.true in (where for _, where in own) for own in branches.values()):
        raise UnfitError("An initial value is given twice.")
    rest = replace(problem, conditions=tuple(others))
    for own in (*rest.equations, *rest.conditions):
        values = find(own.residual, Value)
        if any(layout.arguments(value)[time] != problem.time for value in values):
            raise UnfitError("A march reads the unknowns only at the present time.")
        if own.where.has(problem.time) or any(
            node.has(problem.time) for node in find(own.left - own.right, sympy.DiracDelta)
        ):
            raise UnfitError("A march takes no impulse, and no place that changes with time.")
    (start,), (end,) = starts, {*layout.bounds[time]} - starts
    given = {key: sympy.Piecewise(*own) for key, own in branches.items()}
    return Outset(rest, start, end, given)


def _require_one_way(outset: Outset) -> None:
    """A solution may leave in many ways where a root is zero, or where its rate has no factor."""
    problem, layout = outset.problem, Layout(outset.problem)
    orders, time = time_orders(problem), layout.axis[problem.time]

    def order(value: Value) -> int:
        return value.orders[layout.axes_of[value.name].index(time)]

    for residual in (own.residual for own in problem.equations):
        values = find(residual, Value)
        rates = {own for own in values if 0 < order(own) == orders[own.name]}
        terms = sympy.Add.make_args(residual)
        if not has_roots(residual) and any(own.as_coeff_Mul()[1] in rates for own in terms):
            continue
        known = ((own, outset.values.get((own.name, order(own)))) for own in values)
        table = {
            own: at if sum(own.orders) == order(own) else sympy.S.Zero
            for own, at in known
            if at is not None and at.is_number
        }
        table |= {own: sympy.Dummy(real=True) for own in values - table.keys()}
        table[problem.time] = sympy.nsimplify(outset.start)
        bases = (own.args[0] for own in find(residual, sympy.Pow, RealPower) if has_roots(own))
        slopes = [residual.xreplace(table).diff(table[own]) for own in rates]
        if any(own.xreplace(table) == 0 for own in bases) or (slopes and not any(slopes)):
            raise OpenStartError(
                "The solution may not be unique: its start does not settle how it goes on."
            )


def require_settled_start(problem: Problem) -> None:
    try:
        outset_of(problem)
    except OpenStartError:
        raise
    except UnfitError:
        return


def time_orders(problem: Problem) -> dict[str, int]:
    """Each unknown's highest derivative in time."""
    places = {own.name: own.variables.index(problem.time) for own in problem.unknowns}
    orders = dict.fromkeys(places, 0)
    for value in (v for own in problem.equations for v in find(own.residual, Value)):
        orders[value.name] = max(orders[value.name], value.orders[places[value.name]])
    return orders


def matched(pairs: np.ndarray, size: int) -> np.ndarray:
    """The field of each equation, from the pairs (2, pair) of an equation and one it may settle."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    graph = csr_array((np.ones(pairs.shape[1]), tuple(pairs.astype(np.int32))), shape=(size, size))
    fields = maximum_bipartite_matching(graph, perm_type="column")
    if fields.min() < 0:
        raise UnfitError("A constraint must be differentiated before it settles an unknown.")
    return fields.astype(np.int64)


def axes_of(problem: Problem, edges: Sequence[tuple[float, ...]]) -> tuple[Axis, ...]:
    triples = zip(problem.variables, Layout(problem).bounds, edges, strict=True)
    return tuple(Axis(v.name, *bounds, v.periodic, own) for v, bounds, own in triples)


def edges_of(problem: Problem) -> list[tuple[float, ...]]:
    """Those that the statements ask for, whatever the region."""
    return find_edges(replace(problem, region=sympy.true, levels=()))


def _require_plain(problem: Problem) -> None:
    if problem.events:
        raise UnfitError("Only a march that watches for events takes them.")
    symbols = {variable.symbol for variable in problem.variables}
    if problem.time is None or symbols != {problem.time, *problem.spatial}:
        raise UnfitError("A march takes time and space, and no swept parameter.")
    for variable in problem.variables:
        extent = variable.high - variable.low
        if not (extent.is_number and variable.low.is_number and isfinite(extent)) or (
            variable.periodic and variable.symbol == problem.time
        ):
            raise UnfitError(f"A march needs {variable.name} to have two known, finite ends.")
    shapes = sympy.Tuple(problem.region, *(own.part for own in problem.unknowns))
    if shapes.has(problem.time) or problem.measurements or problem.exteriors:
        raise UnfitError("A march takes no data, no history and no shape that moves.")
    if not all(problem.time in own.variables for own in problem.unknowns):
        raise UnfitError("A march takes unknowns that all depend on time.")


def initial_value(
    condition: Relation, problem: Problem, layout: Layout
) -> tuple[Value, sympy.Expr]:
    """The value that an initial condition gives, and what it is."""
    residual, symbol = condition.residual, sympy.Dummy()
    value, *others = find(residual, Value)
    plain, time = residual.xreplace({value: symbol}), layout.axis[problem.time]
    rows = zip(layout.arguments(value).items(), value.orders, strict=True)
    is_whole = all(
        at.is_number if axis == time else layout.axis.get(at) == axis and not order
        for (axis, at), order in rows
    )
    is_direct = not (others or condition.level is not None or condition.sides)
    if not (is_whole and is_direct) or plain.has(Over, sympy.Integral, sympy.DiracDelta):
        raise UnfitError("A march needs each initial value outright.")
    rest, term = plain.as_independent(symbol, as_Add=True)
    factor, bare = term.as_independent(symbol, as_Add=False)
    if bare != symbol:
        raise UnfitError("A march needs each initial value outright.")
    return value, -rest / factor
