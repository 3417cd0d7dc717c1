"""Equations of fourth order as two of second order, for an unknown and for its Laplacian."""

from dataclasses import replace

import sympy

from symde.compiler.form import UnfitError
from symde.compiler.tested.fluxes import differentiated, jumps, order
from symde.compiler.tested.places import ROUGH
from symde.language.nodes import Value, find
from symde.problem.model import Problem, Relation, Unknown


def mixed(problem: Problem) -> tuple[Problem, dict[Relation, str]]:
    """The problem with those Laplacians as last unknowns, and the unknown that tests each equation.

    The symmetric pairing holds a clamped side as it does a hinged one.
    """
    high = {
        own: v for own in problem.equations for v in find(own.residual, Value) if sum(v.orders) == 4
    }
    if not high:
        return problem, {}
    names = {value.name: f"lap({value.name})" for value in high.values()}
    if len(names) < len(high) or any(own.where != sympy.true or _jumps(own) for own in high):
        raise UnfitError("Fitted patches take a fourth order with one smooth stiffness.")
    tests = {_reduced(own, names, 3): value.name for own, value in high.items()}
    for own, value in high.items():
        plain = value.of(value.name, value.point)
        laplacian = sympy.Add(*(plain.diff(x, 2) for x in problem.spatial))
        tests[Relation(laplacian, value.of(names[value.name], value.point), own.over, own.span)] = (
            names[value.name]
        )
    others = [_reduced(own, names, 3) for own in problem.equations if own not in high]
    added = [
        Unknown(names[own.name], own.variables, _laplacian(own, problem), own.is_complex)
        for own in problem.unknowns
        if own.name in names
    ]
    conditions = tuple(_reduced(own, names, 2) for own in problem.conditions)
    unknowns = (*problem.unknowns, *added)
    return replace(
        problem, unknowns=unknowns, equations=(*tests, *others), conditions=conditions
    ), tests


def _jumps(equation: Relation) -> bool:
    return jumps(differentiated(equation.left - equation.right))


def _laplacian(unknown: Unknown, problem: Problem) -> sympy.Expr | None:
    if unknown.guess is None or find(unknown.guess, *ROUGH):
        return None
    return sympy.Add(*(unknown.guess.diff(x, 2) for x in problem.spatial))


def _reduced(relation: Relation, names: dict[str, str], least: int) -> Relation:
    """With each derivative of that order or more in terms of the Laplacian, if they all can be."""

    def is_high(node: sympy.Basic) -> bool:
        return isinstance(node, Value) and node.name in names and sum(node.orders) >= least

    def through_laplacian(value: Value) -> sympy.Expr:
        *others, last = value.orders
        if last < 2:
            return value
        across = (
            value.of(
                value.name,
                value.point,
                [*(n + 2 * (i == axis) for i, n in enumerate(others)), last - 2],
            )
            for axis in range(len(others))
        )
        own = value.of(names[value.name], value.point, [*others, last - 2])
        return own - sympy.Add(*map(through_laplacian, across))

    values = [own for own in find(relation.residual, Value) if is_high(own)]
    if not values:
        return relation
    residual = relation.residual.xreplace({own: through_laplacian(own) for own in values})
    left = {own: sympy.Dummy(real=True) for own in find(residual, Value) if is_high(own)}
    residual = residual.xreplace(left)
    if (
        any(sympy.expand(residual.diff(own)) != 0 for own in left.values())
        or order(residual) > least - 1
    ):
        message = "Fitted patches take derivatives above the second as those of lap(u)."
        raise UnfitError(message, relation.span)
    return replace(
        relation,
        left=residual.xreplace(dict.fromkeys(left.values(), sympy.S.Zero)),
        right=sympy.S.Zero,
    )
