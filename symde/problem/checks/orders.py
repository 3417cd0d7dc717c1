"""Conditions against orders, refusing only where the count is beyond doubt.

That is where each equation gives the highest derivative of one unknown, with a coefficient that
is nowhere zero. Algebraic constraints, pressures, singular faces, infinite ranges and fits to data
are left to the trainer, which tests rank and consistency numerically.
"""

from collections.abc import Iterable, Mapping, Sequence

import sympy

from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Given, RealPower, Value, find
from symde.language.printing import place_of
from symde.problem.checks.counting import count, in_words
from symde.problem.expressions.integrals import localised
from symde.problem.expressions.reader import Reader
from symde.problem.model import Problem, Relation, Variable
from symde.problem.reading.coverage import uncovered

ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth"}
# Counting the roots of a polynomial is too slow from this degree on.
MAX_DEGREE = 20
WITH_POLES = (
    *(sympy.tan, sympy.cot, sympy.sec, sympy.csc, sympy.coth, sympy.csch),
    *(sympy.log, sympy.gamma, sympy.bessely, Given),
)


def check_conditions(problem: Problem, reader: Reader) -> None:
    shape = reader.shape
    functions = [unknown for unknown in problem.unknowns if unknown.variables]
    if any(len(unknown.variables) < len(problem.variables) for unknown in functions):
        return
    for equation in problem.equations:
        if not _values(equation):
            raise ProblemError("The unknowns cancel out of this equation.", equation.span)
    if problem.measurements:
        return
    exempt = {symbol for unknown in functions for symbol in unknown.mean_over}
    if reader.parts or not shape.is_box:
        _check_sides(problem, reader)
        exempt |= {*shape.domain.spatial, *problem.region.free_symbols}
    for axis, variable in enumerate(problem.variables):
        is_infinite = (variable.high - variable.low).is_infinite
        if not (variable.periodic or is_infinite or variable.symbol in exempt):
            _check_axis(problem, axis, variable)


def conditions_along(problem: Problem, variable: Variable) -> list[Relation]:
    """The conditions that hold for all values of the other variables, once for each face."""
    found = []
    for condition in problem.conditions:
        if variable.symbol in condition.sides:
            found += [condition] * 2
        elif variable.symbol not in condition.over:
            found += [condition] * (len(condition.over) == len(problem.variables) - 1)
    return found


def _values(equation: Relation) -> frozenset[Value]:
    return frozenset(value for value in find(localised(equation.residual), Value) if value.point)


def _orders(problem: Problem, axis: int) -> dict[str, int]:
    orders = {unknown.name: 0 for unknown in problem.unknowns if unknown.variables}
    for value in set().union(*map(_values, problem.equations)):
        orders[value.name] = max(orders[value.name], value.orders[axis])
    return orders


def _leading(problem: Problem, axis: int, orders: Mapping[str, int]) -> dict[str, Relation]:
    """The equation that gives each unknown's highest derivative; none if that is in doubt."""
    symbols = tuple(variable.symbol for variable in problem.variables)
    leading: dict[str, Relation] = {}
    for equation in problem.equations:
        highest = [value for value in _values(equation) if value.orders[axis] == orders[value.name]]
        if len({value.name for value in highest}) != 1 or all(v.point != symbols for v in highest):
            return {}
        if not _is_regular(localised(equation.residual), highest, problem.variables):
            return {}
        leading[highest[0].name] = equation
    return leading if len(leading) == len(orders) and all(orders.values()) else {}


def _check_axis(problem: Problem, axis: int, variable: Variable) -> None:
    orders, present = _orders(problem, axis), conditions_along(problem, variable)
    is_ordinary = len(problem.variables) == 1
    constants = [each.name for each in problem.unknowns if is_ordinary and not each.variables]
    # An eigenproblem may leave the size of its mode open.
    settled = constants if problem.normalisation or not problem.eigenvalue else []
    needed = sum(orders.values())
    if len(present) == needed + len(settled) or not (leading := _leading(problem, axis, orders)):
        return
    if len(present) < needed and _may_stay_open(problem, variable, orders):
        return
    if len(present) < needed:
        raise _too_few(problem, axis, orders, leading, present)
    if len(present) < needed + len(settled):
        raise ProblemError(
            f"With {', '.join(constants)} unknown, this needs "
            f"{count(needed + len(settled), 'condition')}, and it has {in_words(len(present))}. "
            "Each unknown constant takes one more condition, or data to fit it to.",
            problem.equations[0].span,
        )
    if is_ordinary and not constants:
        _check_surplus(orders, present)


def _may_stay_open(problem: Problem, variable: Variable, orders: Mapping[str, int]) -> bool:
    """Waves of first order from data that jump may leave freely. The trainer sees what enters."""
    is_wave = problem.time not in (None, variable.symbol) and {*orders.values()} == {1}
    return is_wave and any(find(own.residual, *SWITCHES) for own in problem.conditions)


def _check_sides(problem: Problem, reader: Reader) -> None:
    """Second derivatives in every direction take a condition on every side of a region or part."""
    axes = [i for i, v in enumerate(problem.variables) if v.symbol in problem.spatial]
    orders = {axis: _orders(problem, axis) for axis in axes}
    if not axes or any(min(each.values()) < 2 for each in orders.values()):
        return
    homes = {name: reader.parts.get(name, reader.shape) for name in orders[axes[0]]}
    for shape in {id(home): home for home in homes.values()}.values():
        names = [name for name, home in homes.items() if home is shape]
        bare = uncovered({*names}, problem.conditions, reader, shape)
        # In one dimension, all conditions may stand at one end.
        is_sure = len(axes) > 1 or not reader.parts
        if bare and is_sure and all(_leading(problem, axis, orders[axis]) for axis in axes):
            fixed, where, level, _ = bare[0]
            sides = fixed.items() if level is None else [(level, 0)]
            place = problem.show(sympy.And(*(place_of(a - b, sympy.true) for a, b in sides), where))
            whose = "the region" if shape is reader.shape else f"the part of {names[0]}"
            raise ProblemError(
                f"Every side of {whose} needs a condition, and {place} has none.\n"
                f"For example, add:  {names[0]} = 0 on rest",
                problem.equations[0].span,
            )


def _is_regular(
    residual: sympy.Expr, highest: Sequence[Value], variables: Sequence[Variable]
) -> bool:
    """Whether the highest derivatives surely never drop out, nor the other terms blow up."""
    if any(node.free_symbols for node in find(residual, *WITH_POLES)):
        return False
    stand_ins = {value: sympy.Dummy(real=True) for value in find(residual, Value)}
    if any(not at.free_symbols for value in stand_ins for at in value.point):
        return False
    plain = residual.xreplace(stand_ins)
    symbols = {variable.symbol for variable in variables}
    risky = [plain.diff(stand_ins[value]) for value in highest]
    for node in find(plain, sympy.Pow, RealPower):
        base, exponent = node.args
        if not exponent.is_nonnegative and base.free_symbols & symbols:
            risky.append(base)
    return all(_never_zero(factor, variables) for factor in risky)


def _never_zero(expression: sympy.Expr, variables: Sequence[Variable]) -> bool:
    if expression.is_zero is False:
        return True
    for variable in variables:
        is_bounded = (variable.high - variable.low).is_number and variable.high.is_finite
        if expression.free_symbols == {variable.symbol} and is_bounded and variable.low.is_finite:
            polynomial = expression.as_poly(variable.symbol)
            if polynomial is not None and (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
                # Widened, so that rounding an end such as pi cannot hide a root.
                low, high = float(variable.low), float(variable.high)
                slack = 1e-9 * (high - low)
                ends = sympy.Rational(low - slack), sympy.Rational(high + slack)
                return polynomial.degree() < MAX_DEGREE and polynomial.count_roots(*ends) == 0
    return False


def _too_few(
    problem: Problem,
    axis: int,
    orders: Mapping[str, int],
    leading: Mapping[str, Relation],
    present: Sequence[Relation],
) -> ProblemError:
    variable = problem.variables[axis]
    named = [(each, {value.name for value in find(each.residual, Value)}) for each in present]
    about = {name: [each for each, names in named if name in names] for name in orders}
    name = min(orders, key=lambda name: len(about[name]) - orders[name])
    order, own = orders[name], about[name]
    has = f"{in_words(len(own))}: {_quote(own)}" if own else "none"
    cause = (
        f"This is {ORDINALS.get(order, f'{order}th')} order in {variable.name}, so {name} needs "
        f"{count(order, 'condition')} in {variable.name}, and it has {has}."
    )
    if len(own) >= order:
        total = count(sum(orders.values()), "condition")
        cause = f"This system needs {total} in {variable.name}, and has {len(present)}."

    # What is given already, as (coordinate, order of derivative).
    values = (v for each in own for v in find(each.residual, Value) if v.name == name)
    taken = {(value.point[axis], value.orders[axis]) for value in values}
    ends = (variable.low, variable.high)
    taken |= {(end, k) for at, k in taken if at == variable.symbol for end in ends}
    evolves = variable.symbol == problem.time or len(problem.variables) == 1
    if evolves:
        start = min((at for at, _ in taken if at.is_number), default=variable.low)
        options = [(start, k) for k in range(order)]
    else:
        options = [(end, k) for k in range(order) for end in ends]
        options.sort(key=lambda option: any(at == option[0] for at, _ in taken))
    chosen = [option for option in options if option not in taken][: max(1, order - len(own))]
    additions = []
    for at, k in chosen:
        point = [at if other is variable else other.symbol for other in problem.variables]
        value = Value.of(name, point, [k * (other is variable) for other in problem.variables])
        additions.append(f"{problem.show(value)} = 0")
    at_rest = variable.symbol == problem.time and [k for _, k in chosen] == [1]
    remedy = f"{'For a start from rest' if at_rest else 'For example'}, add:  "
    return ProblemError(f"{cause}\n{remedy}{'; '.join(additions)}", leading[name].span)


def _check_surplus(orders: Mapping[str, int], present: Sequence[Relation]) -> None:
    """Refuse values beyond a full set of initial ones."""
    if any(not isinstance(each.left, Value) or each.right.has(Value) for each in present):
        return
    needed = sum(orders.values())
    # One more may pin the constant that fluxes leave free, or the size of a mode.
    sizes = sum(each.left.orders[0] == 0 and each.right != 0 for each in present)
    if len(present) == needed + 1 and needed > 1 and sizes <= 1:
        return
    starts: dict[sympy.Expr, dict[Value, Relation]] = {}
    for each in present:
        if each.left.orders[0] < orders[each.left.name]:
            starts.setdefault(each.left.point[0], {}).setdefault(each.left, each)
    for start in starts.values():
        if len(start) == needed:
            extra = next(each for each in present if each not in start.values())
            raise ProblemError(
                f"This condition is one too many. The problem takes {count(needed, 'condition')}, "
                f"and its solution is already settled by {_quote(start.values())}.",
                extra.span,
            )


def _quote(conditions: Iterable[Relation]) -> str:
    return "; ".join(dict.fromkeys(str(each.span) for each in conditions))
