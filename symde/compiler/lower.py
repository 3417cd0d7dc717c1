"""The compiler's front door: a `Problem` to a `Program`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy

from symde.compiler.edges import find_edges
from symde.compiler.interfaces import Interface, find_interfaces
from symde.compiler.jumps import Jumps
from symde.compiler.layout import Layout
from symde.compiler.loads import after_opening_impulses
from symde.compiler.program import Axis, Cut, Field, Kernel, Place, Program, Term
from symde.compiler.singular import Edge, regular
from symde.compiler.source import Function, Source, blaming
from symde.errors import Span
from symde.language.nodes import RealValue, Value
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
    edges = find_edges(problem)
    axes = tuple(
        Axis(variable.name, *layout.bounds[axis], variable.periodic, edges[axis])
        for axis, variable in enumerate(problem.variables)
    )
    jumps = Jumps(problem, axes)
    interfaces = list(find_interfaces(jumps))
    conditions = [*after_opening_impulses(jumps), *_pins(problem)]

    sites: dict[Site, list[Relation]] = defaultdict(list)
    for is_condition, relations in ((False, problem.equations), (True, conditions)):
        for relation in relations:
            with blaming(relation.span):
                sites[_site(relation, is_condition, layout)].append(relation)
    plain = len(sites)
    for interface in interfaces:
        for relation in interface.relations:
            sites[_site_on(interface.edge, relation, layout)].append(relation)

    terms = tuple(_term(source, index, *item) for index, item in enumerate(sites.items()))
    fields = tuple(_fields(source, terms[:plain], interfaces))
    return Program(axes, layout.axis.get(problem.time), fields, terms, str(source))


def _pins(problem: Problem) -> Iterator[Relation]:
    """For each unknown with a mean of zero, a value at the centre, which the trainer shifts."""
    centres = {v.symbol: (v.low + v.high) / 2 for v in problem.variables}
    for unknown in problem.unknowns:
        if unknown.mean_over:
            point = [centres[x] if x in unknown.mean_over else x for x in unknown.variables]
            over = tuple(x for x in unknown.variables if x not in unknown.mean_over)
            value = (Value if unknown.is_complex else RealValue).of(unknown.name, point)
            label = f"mean({unknown.name}) = 0"
            yield Relation(value, sympy.S.Zero, over, Span(label, 0, len(label)))


def _site_on(edge: Edge, relation: Relation, layout: Layout) -> Site:
    site = _site(relation, False, layout)
    fixed = (*site.fixed[: edge.axis], edge.position, *site.fixed[edge.axis + 1 :])
    return site._replace(fixed=fixed, apart=frozenset({(edge.axis, edge.position)}))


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
            labels += [str(relation.span)] * function.add(regular(relation.residual))
    kernel = function.define(name)
    with blaming(relations[0].span):
        mask = (
            None
            if site.where == sympy.true
            else source.kernel(f"term{index}_mask", regular(site.where))
        )
    place = Place(site.fixed, mask)
    return Term(kernel, function.probes, place, tuple(labels), function.linear, site.is_condition)


def _fields(
    source: Source, terms: Sequence[Term], interfaces: Sequence[Interface]
) -> Iterator[Field]:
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
            cuts = tuple(
                Cut(edge.axis, edge.position, edge.shared[unknown.name])
                for edge in (interface.edge for interface in interfaces)
                if edge.shared[unknown.name] < orders[edge.axis]
            )
            axes, mean_axes = layout.axes_of[unknown.name], layout.axes(unknown.mean_over)
            yield Field(unknown.name, axes, orders, guess, cuts, mean_axes)


def _guess(source: Source, unknown: Unknown, field: int) -> Kernel | None:
    if unknown.guess is None:
        return None
    part = sympy.re if field == source.layout.fields_of[unknown.name][0] else sympy.im
    return source.kernel(f"u{field}_guess", part(unknown.guess, evaluate=False))
