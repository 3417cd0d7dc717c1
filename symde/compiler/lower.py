"""The compiler's front door: a `Problem` to a `Program`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy

from symde.compiler.edges import find_edges
from symde.compiler.jumps import refuse_differentiated_jumps
from symde.compiler.layout import Layout
from symde.compiler.program import Axis, Field, Kernel, Place, Program, Term
from symde.compiler.source import Function, Source, blaming
from symde.language.nodes import Value
from symde.problem.model import Problem, Relation, Unknown


class Site(NamedTuple):
    """What the relations of one term share.

    `apart` holds the (axis, number) pairs at which their values stand, unless all stand at
    the term's own point.
    """

    is_condition: bool
    fixed: tuple[float | None, ...]
    where: sympy.Basic
    apart: frozenset[tuple[int, float]]


def compile_problem(problem: Problem) -> Program:
    """Generate the kernels of a problem, and say where each must vanish."""
    source = Source(problem)
    layout = source.layout
    sites: dict[Site, list[Relation]] = defaultdict(list)
    for is_condition, relations in ((False, problem.equations), (True, problem.conditions)):
        for relation in relations:
            with blaming(relation.span):
                refuse_differentiated_jumps(relation, problem)
                sites[_site(relation, is_condition, layout)].append(relation)

    terms = tuple(_term(source, index, *item) for index, item in enumerate(sites.items()))
    fields = tuple(_fields(source, terms))
    edges = find_edges(problem)
    axes = tuple(
        Axis(variable.name, *layout.bounds[axis], variable.periodic, edges[axis])
        for axis, variable in enumerate(problem.variables)
    )
    return Program(axes, layout.axis.get(problem.time), fields, terms, str(source))


def _site(relation: Relation, is_condition: bool, layout: Layout) -> Site:
    numbers = frozenset(
        (axis, number)
        for value in relation.residual.atoms(Value)
        for axis, number in enumerate(layout.point(value))
        if number is not None
    )
    free = layout.axes(relation.over)
    fixed = tuple(
        None if axis in free else min((x for i, x in numbers if i == axis), default=low)
        for axis, (low, _) in enumerate(layout.bounds)
    )
    local = all(fixed[axis] == number for axis, number in numbers)
    return Site(is_condition, fixed, relation.where, frozenset() if local else numbers)


def _term(source: Source, index: int, site: Site, relations: Sequence[Relation]) -> Term:
    name = f"term{index}_{'conditions' if site.is_condition else 'equations'}"
    function = Function(source, local=not site.apart)
    labels: list[str] = []
    for relation in relations:
        with blaming(relation.span):
            labels += [str(relation.span)] * function.add(relation.residual)
    kernel = function.define(name)
    with blaming(relations[0].span):
        mask = None if site.where == sympy.true else source.kernel(f"term{index}_mask", site.where)
    place = Place(site.fixed, mask)
    return Term(kernel, function.probes, place, tuple(labels), function.linear, site.is_condition)


def _fields(source: Source, terms: Sequence[Term]) -> Iterator[Field]:
    layout = source.layout
    highest: dict[tuple[int, int], int] = defaultdict(int)
    for probe in (probe for term in terms if not term.is_condition for probe in term.probes):
        for axis, order in enumerate(probe.orders):
            if probe.at[axis] is None:
                highest[probe.field, axis] = max(highest[probe.field, axis], order)
    for unknown in source.problem.unknowns:
        for field in layout.fields_of[unknown.name]:
            orders = tuple(highest[field, axis] for axis in layout.axis.values())
            guess = _guess(source, unknown, field)
            yield Field(unknown.name, layout.axes_of[unknown.name], orders, guess)


def _guess(source: Source, unknown: Unknown, field: int) -> Kernel | None:
    if unknown.guess is None:
        return None
    part = sympy.re if field == source.layout.fields_of[unknown.name][0] else sympy.im
    return source.kernel(f"u{field}_guess", part(unknown.guess, evaluate=False))
