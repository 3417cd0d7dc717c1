"""Unknowns that the equations fix only up to a constant in space, such as a pressure."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import sympy

from symde.language.nodes import Value, find
from symde.problem.model import Problem, Unknown
from symde.problem.naming.statements import Equality, Statements


def take_zero_means(
    statements: Statements, among: Collection[str] | None = None
) -> tuple[Statements, set[str]]:
    """The statements without those of the form `mean(p) = 0`, and the names in those."""
    means = {name for each in statements.equalities if (name := _zero_mean(each))}
    means = means if among is None else means.intersection(among)
    others = [each for each in statements.equalities if _zero_mean(each) not in means]
    return (replace(statements, equalities=others), means) if others else (statements, set())


def with_zero_means(
    problem: Problem, spatial: Sequence[sympy.Symbol], stated: Collection[str]
) -> Problem:
    """Mark the unknowns whose mean is zero, and add a note where the text does not say so."""
    names = [
        unknown.name
        for unknown in problem.unknowns
        if _is_pressure(problem, unknown, spatial, unknown.name in stated)
    ]
    unknowns = tuple(
        replace(each, mean_over=tuple(spatial), mean_is_stated=each.name in stated)
        if each.name in names
        else each
        for each in problem.unknowns
    )
    notes = tuple(
        f"{name} has no condition, so its mean over {', '.join(map(str, spatial))} is set to zero."
        for name in names
        if name not in stated
    )
    return replace(problem, unknowns=unknowns, notes=problem.notes + notes)


def _zero_mean(equality: Equality) -> str | None:
    for call, zero in ((equality.left, equality.right), (equality.right, equality.left)):
        is_zero = zero.kind == "number" and not zero.text.strip("0.")
        if is_zero and call.kind == "call" and not equality.place:
            function, *arguments = call.children
            if function.text == "mean" and [part.kind for part in arguments] == ["name"]:
                return arguments[0].text
    return None


def _is_pressure(
    problem: Problem, unknown: Unknown, spatial: Collection[sympy.Symbol], stated: bool
) -> bool:
    def own(residual: sympy.Expr) -> list[Value]:
        return [value for value in find(residual, Value) if value.name == unknown.name]

    if not spatial or problem.time in spatial or not {*spatial} <= {*unknown.variables}:
        return False
    if not stated and (len(spatial) < 2 or len(problem.unknowns) < 2):
        return False
    if any(own(condition.residual) for condition in problem.conditions):
        return False
    found = [own(equation.residual) for equation in problem.equations]
    by = [
        {x for x, order in zip(unknown.variables, value.orders, strict=True) if order}
        for values in found
        for value in values
    ]
    # A multiplier enforces a constraint, which is an equation that it is absent from.
    is_multiplier = not all(found)
    # A stream function is found anew at each time, like a pressure.
    is_multiplier |= problem.time is not None and all(problem.time not in own for own in by)
    return (stated or is_multiplier) and all(by) and set().union(*by) == {*spatial}
