"""For a problem that the cells cannot take, a like one that they can.

It is never solved. It only foretells a jump, so that the problem is refused soon and for its cause.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sympy

from symde.compiler.edges.scanning import window
from symde.compiler.laws.reading import ZERO
from symde.language.nodes import Value, find
from symde.problem.model import Problem, Relation

# Diffusion is negligible below this, in the units of the ranges.
FAINT = 1e-6
# A box is sliced at this part of its third range, where no symmetry hides anything.
SLICE = sympy.Rational(47, 100)

Found = tuple[Problem, str] | None


def like(problem: Problem) -> tuple[Problem, str]:
    """With what keeps the problem itself from the cells, and the way out; or with nothing."""
    reasons = list[str]()
    is_partial = len(problem.variables) > 1 and problem.time is not None and problem.spatial
    if is_partial and not problem.events:
        for change in (_inviscid, _of_first_order, _without_data, _bounded, _boxed, _sliced):
            if found := change(problem):
                problem, reasons = found[0], [*reasons, found[1]]
    return problem, " ".join(reasons)


def _inviscid(problem: Problem) -> Found:
    extents = {own.symbol: own.high - own.low for own in problem.variables}
    if not all(own.is_number for own in extents.values()):
        return None
    spans, dropped = {x: float(own) for x, own in extents.items()}, set()
    for equation in problem.equations:
        rates, seconds = [0.0], []
        for term in sympy.Add.make_args(equation.residual):
            factor, value = term.as_independent(Value, as_Add=False)
            if isinstance(value, Value) and factor.is_number and factor.is_real:
                along = _along(value)
                if along == [problem.time]:
                    rates.append(abs(float(factor)) / spans[problem.time])
                elif len(along) == 2 and along[0] == along[1] in problem.spatial:
                    seconds.append((value, abs(float(factor)) / spans[along[0]] ** 2))
        dropped |= {value for value, size in seconds if 0 < size < FAINT * max(rates)}
    if not dropped:
        return None
    table = dict.fromkeys(dropped, sympy.S.Zero)
    equations = tuple(_changed(own, lambda side: side.xreplace(table)) for own in problem.equations)
    return replace(problem, equations=equations), (
        "Its diffusion is too small to resolve. Drop that term to get the limit, the entropy "
        "solution, or make it larger."
    )


def _of_first_order(problem: Problem) -> Found:
    """A wave on a line, in itself, its rate and its slope."""
    symbols = tuple(own.symbol for own in problem.variables)
    if len(symbols) != 2 or len(problem.equations) != 1 or len(problem.unknowns) != 1:
        return None
    (unknown,), (equation,), t = problem.unknowns, problem.equations, problem.time
    (x,) = problem.spatial
    if any(own.point != symbols for own in find(equation.residual, Value)):
        return None
    values = {
        tuple(sorted(_along(v), key=symbols.index)): v for v in find(equation.residual, Value)
    }
    if not {(t, t), (x, x)} <= values.keys() or max(map(len, values)) > 2:
        return None
    second = sympy.Dummy()
    if not equation.residual.xreplace({values[x, x]: second}).diff(second).has(Value):
        return None
    names = {None: unknown.name, t: f"{unknown.name}_rate", x: f"{unknown.name}_slope"}

    def read(first: sympy.Symbol | None = None, then: sympy.Symbol | None = None) -> Value:
        return values[t, t].of(names[first], symbols, [int(own == then) for own in symbols])

    table = {value: read(*along) for along, value in values.items()}
    equations = [
        equation.residual.xreplace(table),
        read(None, t) - read(t),
        read(x, t) - read(t, x),
    ]
    conditions = []
    for own in problem.conditions:
        value, *others = find(own.residual, Value)
        orders, is_initial = _along(value, symbols), t not in value.point
        if others or len(orders) > 1:
            return None
        plain = value.of(names[orders[0] if orders else None], value.point)
        if is_initial or orders:
            conditions.append(replace(own, left=own.residual.xreplace({value: plain}), right=ZERO))
        if not orders:
            along = x if is_initial else t
            rest = own.residual.xreplace({value: (symbol := sympy.Dummy())})
            left = rest.diff(symbol) * value.of(names[along], value.point) + rest.diff(along)
            if left.has(symbol):
                return None
            conditions.append(replace(own, left=left, right=ZERO))
    return replace(
        problem,
        unknowns=tuple(replace(unknown, name=name, guess=None) for name in names.values()),
        equations=tuple(replace(equation, left=own, right=ZERO) for own in equations),
        conditions=tuple(conditions),
    ), (
        "The jump is in its slopes, and only laws of first order can have one. Write it for the "
        "rate v and the slope w, as in  w_t = v_x;  v_t = (w + w^3)_x."
    )


def _without_data(problem: Problem) -> Found:
    if not problem.measurements:
        return None
    constants = (own for own in problem.unknowns if not own.variables)
    guesses = {own.name: own.guess for own in constants if own.guess is not None}

    def guessed(side: sympy.Expr) -> sympy.Expr:
        return side.xreplace({v: guesses[v.name] for v in find(side, Value) if v.name in guesses})

    conditions = (_changed(own, guessed) for own in problem.conditions)
    return replace(
        problem,
        measurements=(),
        unknowns=tuple(own for own in problem.unknowns if own.name not in guesses),
        equations=tuple(_changed(own, guessed) for own in problem.equations),
        conditions=tuple(own for own in conditions if own.residual.has(Value)),
    ), "Such a solution cannot be fitted to data. Add some diffusion, or solve for given values."


def _bounded(problem: Problem) -> Found:
    variables = list(problem.variables)
    for axis, own in enumerate(variables):
        if own.symbol in problem.spatial and (own.high - own.low).is_infinite:
            if not (own.low.is_number and own.high.is_number):
                return None
            low, high = map(sympy.Float, window(float(own.low), float(own.high)))
            variables[axis] = replace(own, low=low, high=high)
    if tuple(variables) == problem.variables:
        return None
    kept = (own for own in problem.conditions if not own.residual.has(sympy.oo, -sympy.oo))
    return replace(problem, variables=tuple(variables), conditions=tuple(kept)), (
        "Such a solution needs finite ranges. Cut them off: with no condition there, waves leave."
    )


def _boxed(problem: Problem) -> Found:
    if problem.region == sympy.true:
        return None
    return replace(problem, region=sympy.true, levels=(), conditions=_initial(problem)), (
        "Such a solution needs a box, and not a region. Take a box, or add some diffusion."
    )


def _sliced(problem: Problem) -> Found:
    if len(problem.spatial) != 3 or len(problem.variables) != 4:
        return None
    axis = [own.symbol for own in problem.variables].index(z := problem.spatial[-1])
    about = problem.variables[axis]
    if any(len(own.variables) != 4 for own in problem.unknowns) or any(
        sum(v.orders) > 1 for own in problem.equations for v in find(own.residual, Value)
    ):
        return None

    def less(row: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*row[:axis], *row[axis + 1 :])

    def flat(side: sympy.Expr) -> sympy.Expr:
        along = {own: ZERO for own in find(side, sympy.Derivative) if z in own.variables}
        table = {
            v: ZERO if v.orders[axis] else v.of(v.name, less(v.point), less(v.orders))
            for v in find(side, Value)
        }
        return side.xreplace(along | table | {z: about.low + SLICE * (about.high - about.low)})

    return replace(
        problem,
        variables=less(problem.variables),
        spatial=problem.spatial[:-1],
        unknowns=tuple(replace(own, variables=less(own.variables)) for own in problem.unknowns),
        equations=tuple(_changed(own, flat) for own in problem.equations),
        conditions=tuple(_changed(own, flat) for own in _initial(problem)),
    ), "Such a solution can have at most two space variables. Add some diffusion, or drop one."


def _initial(problem: Problem) -> tuple[Relation, ...]:
    return tuple(own for own in problem.conditions if problem.time not in own.over)


def _along(value: Value, symbols: tuple[sympy.Expr, ...] = ()) -> list[sympy.Expr]:
    """The variable of each derivative."""
    pairs = zip(symbols or value.point, value.orders, strict=True)
    return [x for x, count in pairs for _ in range(count)]


def _changed(relation: Relation, change: Callable[[sympy.Expr], sympy.Expr]) -> Relation:
    left, right, where = map(change, (relation.left, relation.right, relation.where))
    return replace(relation, left=left, right=right, where=where)
