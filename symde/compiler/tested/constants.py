"""Integrals and values at points as unknown constants, so that every kernel is local."""

from dataclasses import dataclass, replace

import sympy

from symde.compiler.form import UnfitError
from symde.compiler.tested.remote import MARK
from symde.errors import Span
from symde.language.nodes import Over, RealValue, Value, find
from symde.problem.model import Problem, Relation, Unknown


@dataclass(frozen=True)
class Localised:
    """The problem with more constants: some `stand` for a node, and some are `multipliers`.

    A condition on numbers alone needs a constant to settle. If the text has none left, one is
    added to the equation of the unknown that the condition is about, and must come out as zero.
    In least squares each such condition has one, which names nothing, and so has each stand-in.
    """

    problem: Problem
    scalars: tuple[Relation, ...]
    stand: dict[str, Over | Value]
    multipliers: dict[str, str]


def localised(problem: Problem, is_squared: bool = False) -> Localised:
    relations = [*problem.equations, *problem.conditions, *_zero_means(problem)]
    if problem.normalisation and problem.normalisation not in relations:
        relations.append(problem.normalisation)
    is_complex = any(unknown.is_complex for unknown in problem.unknowns)
    nodes = [node for own in relations for node in sympy.ordered(_numbers(own.left - own.right))]
    stand = {f"#{index}": node for index, node in enumerate(dict.fromkeys(nodes))}
    if any(_numbers(node.integrand) for node in stand.values() if isinstance(node, Over)):
        raise UnfitError("Fitted patches cannot take an integral of an integral.")
    kind = Value if is_complex else RealValue
    table = {node: kind.of(name, ()) for name, node in stand.items()}
    local = [
        replace(own, left=own.left.xreplace(table), right=own.right.xreplace(table))
        if _numbers(own.left - own.right)
        else own
        for own in relations
    ]
    is_scalar = [not any(value.point for value in find(own.residual, Value)) for own in local]
    count = len(problem.equations)
    numeric = [own for own, scalar in zip(relations, is_scalar, strict=True) if scalar]
    # An eigenvalue is the first constant, and is settled by the first condition.
    ranks = [own != problem.normalisation for own in numeric]
    subjects = _pinned(problem, numeric) if problem.measurements or not is_squared else []
    if is_squared and problem.measurements and len(subjects) < len(numeric):
        raise UnfitError("Least squares settles constants by data or by conditions, but not both.")
    if is_squared:
        subjects = [*[""] * sum(ranks), *stand]
    multipliers = {f"#{len(stand) + i}": name for i, name in enumerate(subjects)}
    added = tuple(Unknown(name, (), None, is_complex) for name in (*multipliers, *stand))
    extended = replace(
        problem,
        unknowns=problem.unknowns + added,
        equations=tuple(r for r, s in zip(local[:count], is_scalar, strict=False) if not s),
        conditions=tuple(r for r, s in zip(local[count:], is_scalar[count:], strict=True) if not s),
    )
    scalars = [own for own, scalar in zip(local, is_scalar, strict=True) if scalar]
    ranked = sorted(zip(ranks, scalars, strict=True), key=lambda pair: pair[0])
    return Localised(extended, tuple(own for _, own in ranked), stand, multipliers)


def _numbers(expression: sympy.Basic) -> set[Over | Value]:
    at_points = (v for v in find(expression, Value) if v.point and not v.free_symbols)
    return {*find(expression, Over), *at_points}


def _zero_means(problem: Problem) -> list[Relation]:
    found = []
    for unknown in problem.unknowns:
        if unknown.mean_over:
            value = (Value if unknown.is_complex else RealValue).of(unknown.name, problem.spatial)
            label = f"mean({unknown.name}) = 0"
            total = Over(problem.spatial, value, where=unknown.part)
            found.append(Relation(total, sympy.S.Zero, (), Span(label, 0, len(label))))
    return found


def _pinned(problem: Problem, scalars: list[Relation]) -> list[str]:
    """The unknowns whose level is fixed by the conditions that no constant is left for."""
    is_settled = problem.measurements or problem.eigenvalue
    stated = sum(not own.variables and own.name[0] != MARK for own in problem.unknowns)
    constants = 0 if is_settled else stated
    # Of a pressure, or of a potential with fluxes on all sides, nothing else reads the value.
    others = [own for own in (*problem.equations, *problem.conditions) if own not in scalars]
    levels = {v.name for own in others for v in find(own.residual, Value) if not any(v.orders)}
    scalars = [own for own in scalars if own != problem.normalisation]
    subjects = [
        {value.name for value in find(own.residual, Value) if value.point} for own in scalars
    ]
    names = sorted((min(own) for own in subjects if len(own) == 1), key=lambda name: name in levels)
    names = names[: max(len(scalars) - constants, 0)]
    if problem.measurements:  # The other conditions take some of the constants from the data.
        names = [name for name in names if name not in levels]
        constants = min(len(scalars) - len(names), stated)
    if len({*names}) != len(scalars) - constants:
        raise UnfitError("Fitted patches need one condition on a number for each unknown constant.")
    return names
