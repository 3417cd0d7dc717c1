"""Syntax trees in plain notation, put together as a `Problem`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import sympy

from symde.errors import ProblemError
from symde.language.indices import Expansion
from symde.language.limits import placed
from symde.language.nodes import Distance, find
from symde.language.shapes import Shapes, used_as_shapes
from symde.language.tree import Node, names_in
from symde.problem.checks.counting import EquationSurplus, find_unknowns
from symde.problem.checks.exteriors import as_exterior, with_end_values
from symde.problem.checks.homogeneity import with_eigenvalue
from symde.problem.checks.imaginary import with_imaginary_unit
from symde.problem.checks.orders import check_conditions
from symde.problem.checks.pressures import take_zero_means, with_zero_means
from symde.problem.checks.reach import always_read, check_reach
from symde.problem.checks.reality import demands_of, with_gaps
from symde.problem.demands import Demands
from symde.problem.expressions.reader import Reader
from symde.problem.geometry.samples import Piece
from symde.problem.given import Bindings, bind
from symde.problem.model import Exterior, Measurements, Problem, Unknown, carry_out
from symde.problem.naming.coordinates import with_coordinates
from symde.problem.naming.names import resolve
from symde.problem.naming.signatures import call_order, find_signatures
from symde.problem.naming.statements import Statements, sort_statements
from symde.problem.reading.guesses import read_guesses
from symde.problem.reading.homes import find_parts
from symde.problem.reading.ordering import in_order
from symde.problem.reading.ranges import read_shape
from symde.problem.reading.relations import check_value, read_relations


class Stated(NamedTuple):
    """All but the statements. `tree_of` reads one more expression."""

    text: str
    given: Bindings
    data: Any
    edition: int
    tree_of: Callable[[str], Node]


def assemble(
    text: str,
    nodes: Sequence[Node],
    given: Mapping[str, Any] | None,
    data: Any,
    edition: int,
    tree_of: Callable[[str], Node],
) -> Problem:
    bindings = bind(given, used_as_shapes(nodes) if given else ())
    shapes = Shapes(nodes, bindings.solids, bindings.names)
    written = sort_statements(nodes, Expansion(nodes, bindings.numbers, shapes))
    written = with_coordinates(written, bindings.names)
    stated = Stated(text, bindings, data, edition, tree_of)
    try:
        problem = _build(stated, written)
    except ProblemError as error:
        for claimed in _other_readings(written, error):
            with suppress(ProblemError):
                problem = _build(stated, written, claimed)
                break
        else:
            raise
    else:
        _check_stray_e(problem, written, bindings)
    return replace(problem, mentioned=problem.mentioned.union(names_in(nodes)))


def _check_stray_e(problem: Problem, written: Statements, given: Bindings) -> None:
    """SymPy writes Euler's number as E, but a bare E is more often a modulus with no value."""
    nodes = [part for each in written.equalities for node in each.nodes for part in node.walk()]
    stray = next((node for node in nodes if node.kind == "name" and node.text == "E"), None)
    own = {each.left.text for each in written.equalities} | {*given.numbers, *given.functions}
    own |= {each.name for each in problem.unknowns} | {each.name for each in problem.variables}
    relations = problem.equations + problem.conditions
    if stray and "E" not in own and any(each.residual.has(sympy.E) for each in relations):
        message = "E is not defined. Give it a value, or write e for Euler's number."
        raise ProblemError(message, stray.span)


def _other_readings(written: Statements, error: ProblemError) -> Iterator[set[str]]:
    """Names that only the count of the equations shows to be unknown functions."""
    # In V = R*I; C*V' = -I, the I is a current.
    used = names_in(node for each in written.equalities for node in each.nodes)
    if "I" in used:
        yield {"I"}
    if "E" in used and all(each.left.text != "E" for each in written.equalities):
        yield {"E"}
    # In z^3 + z = y; z ~ 1, the z is no constant.
    if isinstance(error, EquationSurplus):
        guessed = [guess.left.text for guess in written.guesses if guess.left.kind == "name"]
        yield from ({name} for name in guessed)
        yield {*guessed}


def _build(stated: Stated, written: Statements, claimed: Collection[str] = ()) -> Problem:
    others, means = take_zero_means(written)
    problem = _read(stated, others, claimed, means)
    pressures = {unknown.name for unknown in problem.unknowns if unknown.mean_over}
    if means - pressures:
        # A zero mean of anything but a pressure is a condition like any other.
        others, means = take_zero_means(written, pressures)
        problem = _read(stated, others, claimed, means)
    return problem


def _read(
    passed: Stated, written: Statements, claimed: Collection[str], means: Collection[str]
) -> Problem:
    text, given, data, edition, tree_of = passed
    names, statements = resolve(written, given, claimed)
    signatures = find_signatures(names, written)
    shape, of_region = read_shape(names, statements)
    reader = Reader(names, signatures, shape)
    if parts := find_parts(statements.equalities, reader):
        reader = Reader(names, signatures, shape, parts)

    relations = read_relations(statements.equalities, reader)
    solved = find_unknowns(reader, relations, has_data=data is not None)
    exteriors = tuple(as_exterior(each, reader) for each in relations.outside)
    for each in relations.equations + relations.conditions:
        with placed(each.span):
            place = Piece({}, each.where, each.level)
            check_reach(sympy.Tuple(each.left, each.right), place, exteriors, reader)
    guesses = read_guesses(statements.guesses, solved, reader)

    stated = relations.equations + relations.conditions
    histories = zip(exteriors, relations.outside, strict=True)
    demands = (*of_region, *demands_of(stated, histories, reader)) if edition > 1 else ()

    # From here on, a name that is not solved for is undefined.
    reader = Reader(names, {name: signatures[name] for name in solved}, shape, parts)
    seams = (seam.level for part in parts.values() for seam in part.seams if not seam.fixed)
    problem = Problem(
        text=text,
        variables=tuple(shape.domain.variables.values()),
        time=names.variables[names.time] if names.time else None,
        unknowns=tuple(
            Unknown(
                name,
                tuple(names.variables[variable] for variable in signatures[name].variables),
                guesses.get(name),
                names.takes_complex_values(name),
                part=parts[name].where if name in parts else sympy.true,
            )
            for name in solved
        ),
        equations=tuple(relations.equations),
        conditions=tuple(relations.conditions),
        functions=given.functions,
        numbers=given.numbers,
        expression=partial(_expression, reader, exteriors, edition, tree_of),
        call_order=call_order(names, [signatures[name] for name in solved]),
        region=shape.domain.region,
        levels=tuple(dict.fromkeys([*shape.levels, *seams])),
        spatial=shape.domain.spatial,
        exteriors=exteriors,
        edition=edition,
        mentioned=frozenset(names.usage.first),
        demands=tuple(dict.fromkeys(demands)),
    )
    problem = _with_solids(problem, given)
    problem = in_order(problem, [node.text for node in written.unknown])
    problem = with_end_values(_with_data(problem, data), relations.outside, reader, shape)
    problem = with_eigenvalue(with_zero_means(problem, shape.domain.spatial, means))
    if {*means} <= {unknown.name for unknown in problem.unknowns if unknown.mean_over}:
        check_conditions(problem, reader)
    imaginary = "I" in names.usage.first and "I" not in names.own
    return with_imaginary_unit(problem) if imaginary else problem


def _with_solids(problem: Problem, given: Bindings) -> Problem:
    relations = problem.equations + problem.conditions
    stated = [problem.region, *(u.guess for u in problem.unknowns if u.guess is not None)]
    stated += [part for each in relations for part in (each.left, each.right, each.where)]
    stated += [part for each in problem.exteriors for part in (each.value, each.where)]
    found = {str(d.name): d.solid for part in stated for d in find(part, Distance)}
    notes = tuple(
        f"The file of {name} has lengths in {solid.unit}, and so have the coordinates."
        for name, solid in given.solids.items()
        if solid.unit
    )
    solids = dict(sorted(found.items())) | given.solids
    return replace(problem, solids=solids, notes=problem.notes + notes)


def _with_data(problem: Problem, data: Any) -> Problem:
    if data is None:
        return problem
    if isinstance(data, tuple) and {type(each) for each in data} == {Measurements}:
        return replace(problem, measurements=data)
    from symde.problem.data import read_measurements

    measurements = read_measurements(data, problem.variables, problem.unknowns)
    return replace(problem, measurements=measurements)


def _expression(
    reader: Reader,
    exteriors: Sequence[Exterior],
    edition: int,
    tree_of: Callable[[str], Node],
    text: str,
) -> sympy.Expr:
    if not isinstance(text, str):
        raise ProblemError(f"An expression is written as text, not as {type(text).__name__}.")
    node = reader.names.notation.rewrite(reader.names.expansion(tree_of(text)))
    reader = replace(reader, memo={}, demands=Demands())
    with reader.demands.apart() as demands:
        expression = carry_out(reader.scalar(node))
    with placed(node.span):
        check_value(expression, reader)
        # y(t + 1) has a value for most t, so it is checked at the points that are asked for.
        later = () if exteriors and reader.names.ends else always_read(expression)
        check_reach(expression, Piece({}), exteriors, reader, later)
    return with_gaps(expression, demands, reader.shape) if edition > 1 else expression
