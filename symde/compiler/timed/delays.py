"""The values of an ODE at other times, as its history or as what the march has already made."""

from dataclasses import replace

import sympy

from symde.compiler.form import UnfitError
from symde.compiler.recall import Recall
from symde.compiler.timed.outset import time_orders
from symde.language.nodes import Given, Value
from symde.problem.model import Problem

# A delay may be negative by this part of the range, as one that vanishes is by its error.
AHEAD = sympy.Rational(1, 10**7)


def with_recalls(problem: Problem) -> tuple[Problem, dict[sympy.Basic, str]]:
    """With only present values; and the conditions under which it has no meaning, with why."""
    (variable,), orders = problem.variables, time_orders(problem)
    time, low = variable.symbol, variable.low
    functions, faults = dict(problem.functions), dict[sympy.Basic, str]()

    def recalled(value: Value) -> sympy.Expr:
        (at,), (order,), name = value.point, value.orders, value.name
        if order >= orders[name]:
            raise UnfitError(f"Here a delay cannot stand in the highest derivative of {name}.")
        functions.setdefault(key := f"#{name}#{order}", Recall(name, order))
        is_ahead = at > time + AHEAD * (variable.high - low)
        faults[is_ahead] = f"{name} is read at a later time, since its delay has turned negative."
        history = [own for own in problem.exteriors if own.name == name]
        covered = sympy.Or(*(own.where for own in history)).xreplace({time: at})
        faults[(at < low) & ~covered] = f"{name} is read before its history begins. Extend that."
        if not history:
            return Given.of(key, [at])
        *others, last = ((own.value.diff(time, order), own.where) for own in history)
        before = sympy.Piecewise(*others, (last[0], True)).xreplace({time: at})
        return sympy.Piecewise((before, at < low), (Given.of(key, [at]), True))

    def present(expression: sympy.Basic) -> sympy.Basic:
        return expression.replace(
            lambda own: isinstance(own, Value) and own.point not in ((time,), ()), recalled
        )

    equations = tuple(
        replace(own, left=present(own.residual), right=sympy.S.Zero) for own in problem.equations
    )
    events = tuple(
        replace(
            own,
            condition=present(own.condition),
            changes=tuple((target, present(value)) for target, value in own.changes),
        )
        for own in problem.events
    )
    plain = replace(problem, equations=equations, events=events, exteriors=(), functions=functions)
    return plain, faults
