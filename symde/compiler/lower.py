"""The compiler's front door: a `Problem` to a `Program`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import sympy

from symde.compiler.codegen.source import Function, Source
from symde.compiler.edges.inner import inner_point
from symde.compiler.edges.search import find_edges
from symde.compiler.ends import ends_kernel, held_still, on_unit_ranges
from symde.compiler.interfaces.balance import Interface, find_interfaces
from symde.compiler.interfaces.distributions import regular
from symde.compiler.interfaces.impulses import after_opening_impulses
from symde.compiler.interfaces.jumps import Jumps
from symde.compiler.measurements import data_term
from symde.compiler.monic import monic
from symde.compiler.program import Axis, Cut, Field, Kernel, Place, Program, Region, Term
from symde.compiler.sites import Site, site_of
from symde.errors import ProblemError, Span
from symde.language.limits import TOO_DEEP, placed
from symde.language.nodes import SWITCHES, RealPower, RealValue, Value, find
from symde.problem.model import Problem, Relation, Unknown


def compile_problem(stated: Problem) -> Program:
    """Generate the kernels of a problem, and say where each must vanish."""
    if stated.events:
        raise ProblemError(
            "Events need `solve` with its default network, and no data.", stated.events[0].span
        )
    try:
        return _program(held_still(stated))
    except RecursionError:
        raise ProblemError(TOO_DEEP) from None


def _program(stated: Problem) -> Program:
    problem = on_unit_ranges(stated)
    source = Source(problem)
    layout = source.layout
    axes = tuple(
        Axis(variable.name, *bounds, variable.periodic, edges, ends_kernel(source, variable))
        for variable, bounds, edges in zip(
            stated.variables, layout.bounds, find_edges(problem), strict=True
        )
    )
    inner = inner_point(Source(problem))
    jumps = Jumps(problem, axes)
    interfaces = list(find_interfaces(jumps))
    conditions = [*after_opening_impulses(jumps), *_pins(problem, inner)]
    if problem.normalisation not in (None, *problem.conditions, *problem.equations):
        conditions += filter(None, [problem.normalisation])

    sites: dict[Site, list[Relation]] = defaultdict(list)
    for is_condition, relations in ((False, problem.equations), (True, conditions)):
        for relation in relations:
            with placed(relation.span):
                sites[site_of(source, relation, is_condition, inner)].append(relation)
    for interface in interfaces:
        for relation in interface.relations:
            sites[site_of(source, relation, False, inner).on(interface.edge)].append(relation)

    terms = [_term(source, index, *item) for index, item in enumerate(sites.items())]
    terms += (data_term(readings, layout, inner) for readings in problem.measurements)
    fields, region = tuple(fields_of(source, interfaces)), _region(source)
    eigenvalue = layout.fields_of[problem.eigenvalue][0] if problem.eigenvalue else None
    time = layout.axis.get(problem.time)
    rough = _switching(problem), any(has_roots(own.residual) for own in problem.equations)
    return Program(axes, time, fields, tuple(terms), str(source), region, eigenvalue, *rough)


def has_roots(residual: sympy.Expr) -> bool:
    """Whether its slope by an unknown may be infinite."""
    return bool(root_bases(residual))


def root_bases(residual: sympy.Expr) -> list[sympy.Expr]:
    """That slope may be infinite where one of these is zero."""
    powers = (own for own in find(residual, sympy.Pow, RealPower) if not own.args[1].is_Integer)
    bases = [own.args[0] for own in powers if not own.args[0].is_positive]
    bases += [own.args[0] for own in find(residual, sympy.log)]
    bases += [1 - own.args[0] ** 2 for own in find(residual, sympy.asin, sympy.acos)]
    return [own for own in bases if own.has(Value)]


def _switching(problem: Problem) -> str | None:
    for equation in problem.equations:
        if any(node.has(Value) for node in find(equation.residual, *SWITCHES)):
            return str(equation.span)
    return None


def _pins(problem: Problem, inner: Sequence[float]) -> Iterator[Relation]:
    """For each unknown with a mean of zero, a value at one point, which the trainer shifts."""
    centres = {v.symbol: sympy.Rational(x) for v, x in zip(problem.variables, inner, strict=True)}
    for unknown in problem.unknowns:
        if unknown.mean_over:
            point = [centres[x] if x in unknown.mean_over else x for x in unknown.variables]
            over = tuple(x for x in unknown.variables if x not in unknown.mean_over)
            value = (Value if unknown.is_complex else RealValue).of(unknown.name, point)
            label = f"mean({unknown.name}) = 0"
            yield Relation(value, sympy.S.Zero, over, Span(label, 0, len(label)))


def _term(source: Source, index: int, site: Site, relations: Sequence[Relation]) -> Term:
    name = f"term{index}_{'conditions' if site.is_condition else 'equations'}"
    function = Function(source, local=not site.apart)
    labels: list[str] = []
    for relation in relations:
        with placed(relation.span):
            residual = regular(relation.residual)
            if source.problem.measurements and not site.is_condition:
                residual = monic(residual, source.problem, source.layout)
            labels += [str(relation.span)] * function.add(residual)
    kernel = function.define(name)
    with placed(relations[0].span):
        mask = (
            None
            if site.where == sympy.true
            else source.kernel(f"term{index}_mask", regular(site.where))
        )
    place = Place(site.fixed, mask, site.level, sides=site.sides)
    kind = (site.is_condition, site.normalises)
    return Term(kernel, function.probes, place, tuple(labels), function.linear, *kind)


def _region(source: Source) -> Region | None:
    region, levels = source.problem.region, source.problem.levels
    if region == sympy.true:
        return None
    return Region(
        source.kernel("inside", regular(region)),
        tuple(source.kernel(f"level{i}", regular(level)) for i, level in enumerate(levels)),
        source.layout.axes(region.free_symbols),
    )


def fields_of(source: Source, interfaces: Sequence[Interface]) -> Iterator[Field]:
    layout = source.layout
    highest: dict[tuple[str, int], int] = defaultdict(int)
    for value in (v for e in source.problem.equations for v in find(regular(e.residual), Value)):
        for (axis, at), order in zip(layout.arguments(value).items(), value.orders, strict=True):
            if not at.is_number:
                highest[value.name, axis] = max(highest[value.name, axis], order)
    for unknown in source.problem.unknowns:
        orders = tuple(highest[unknown.name, axis] for axis in layout.axis.values())
        cuts = tuple(
            Cut(edge.axis, edge.position, edge.shared[unknown.name])
            for edge in (interface.edge for interface in interfaces)
            if edge.shared[unknown.name] < orders[edge.axis]
        )
        axes, mean_axes = layout.axes_of[unknown.name], layout.axes(unknown.mean_over)
        for field in layout.fields_of[unknown.name]:
            yield Field(unknown.name, axes, orders, _guess(source, unknown, field), cuts, mean_axes)


def _guess(source: Source, unknown: Unknown, field: int) -> Kernel | None:
    if unknown.guess is None:
        return None
    part = sympy.re if field == source.layout.fields_of[unknown.name][0] else sympy.im
    guess = source.layout.guessed(unknown.guess)
    return source.kernel(f"u{field}_guess", part(guess, evaluate=False))
