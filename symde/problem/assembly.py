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
from symde.language.members import used_as_arrays
from symde.language.nodes import Distance, find
from symde.language.operators import ALGEBRA
from symde.language.shapes import Shapes, used_as_shapes
from symde.language.tree import Node, names_in, vector_of
from symde.problem.arrays import as_array, two_rows
from symde.problem.checks.counting import EquationSurplus, find_unknowns
from symde.problem.checks.exteriors import as_exterior, with_end_values
from symde.problem.checks.homogeneity import with_eigenvalue
from symde.problem.checks.imaginary import with_imaginary_unit
from symde.problem.checks.orders import check_conditions
from symde.problem.checks.pressures import take_zero_means, with_zero_means
from symde.problem.checks.reach import check_reach
from symde.problem.checks.reality import demands_of
from symde.problem.expressions.reader import Reader
from symde.problem.expressions.texts import read_text
from symde.problem.families.reading import FEW
from symde.problem.families.whole import as_one_system
from symde.problem.geometry.samples import Piece
from symde.problem.given import Bindings, bind
from symde.problem.model import Problem, Unknown
from symde.problem.naming.coordinates import with_coordinates
from symde.problem.naming.inference import find_layouts
from symde.problem.naming.names import resolve
from symde.problem.naming.signatures import call_order, find_signatures
from symde.problem.naming.statements import Statements, sort_statements
from symde.problem.naming.tensors import Layouts, check_members
from symde.problem.reading.events import read_events, until
from symde.problem.reading.guesses import read_guesses
from symde.problem.reading.homes import find_parts
from symde.problem.reading.ordering import by_leading_stem, in_order
from symde.problem.reading.ranges import read_shape
from symde.problem.reading.relations import read_relations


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
    indexed, bare = used_as_arrays(nodes) if given else (set(), set())
    shapes = used_as_shapes(nodes) if given else set()

    def reading(arrays: Collection[str]) -> Problem:
        stated = Stated(text, bind(given, shapes, arrays, bare), data, edition, tree_of)
        has_families = any(node.kind == "family" for node in nodes)
        problem = (_with_families if has_families else _assemble)(stated, nodes)
        return replace(
            problem,
            mentioned=problem.mentioned.union(names_in(nodes)),
            is_long=(has_families or bool(problem.arrays)) and len(problem.unknowns) > FEW,
        )

    # Two rows are a table where all unknowns are numbers. Beside vectors, only a tuple is one.
    doubtful, matrices = two_rows(
        given if isinstance(given, Mapping) else None, bare - indexed - shapes
    )
    if not doubtful or not _holds_vector(nodes, given or {}, bare - doubtful):
        return reading(indexed)
    try:
        problem = reading(indexed)
        if not (matrices and any(vector_of(own.name) for own in problem.unknowns)):
            return problem
    except ProblemError as error:
        if not matrices:
            with suppress(ProblemError):
                return reading(indexed | doubtful)
            raise error from None
    return reading(indexed | matrices)


def _holds_vector(nodes: Sequence[Node], given: Mapping[str, Any], bare: Collection[str]) -> bool:
    parts = (part for node in nodes for part in node.walk())
    if any(own.kind in ("vector", "index") or own.text in ("grad", *ALGEBRA) for own in parts):
        return True
    return any(as_array(own, given[own], False, True) is not None for own in given.keys() & bare)


def _with_families(stated: Stated, nodes: Sequence[Node]) -> Problem:
    text, given, data, edition, tree_of = stated
    is_smooth = data is None and not any(
        own.kind == "event" for node in nodes for own in node.walk()
    )
    if is_smooth and (problem := as_one_system(text, nodes, given, edition, tree_of)):
        return problem
    problem = _assemble(stated, nodes)
    if any(node.kind == "unknown" for node in nodes):
        return problem
    return in_order(problem, by_leading_stem([own.name for own in problem.unknowns], nodes))


def _assemble(stated: Stated, nodes: Sequence[Node]) -> Problem:
    given = stated.given
    shapes = Shapes(nodes, given.solids, given.names)
    written = sort_statements(
        nodes, Expansion(nodes, given.numbers, shapes, given.arrays, given.names)
    )
    written = with_coordinates(written, given.names)
    try:
        return _counted(stated, written)
    except ProblemError:
        # An unknown is a number wherever the text can be read so.
        layouts, tensors = _layouts(written, given)
        if not (layouts or tensors):
            raise
    return _counted(stated, replace(written, layouts=layouts, tensors=tensors))


def _layouts(written: Statements, given: Bindings) -> tuple[Layouts, set[str]]:
    try:
        names, statements = resolve(written, given)
    except ProblemError:
        return {}, set()
    return find_layouts(names, statements)


def _counted(stated: Stated, written: Statements) -> Problem:
    try:
        problem = _build(stated, written)
    except ProblemError as error:
        for claimed in _other_readings(written, error):
            with suppress(ProblemError):
                return _build(stated, written, claimed)
        raise
    _check_stray_e(problem, written, stated.given)
    return problem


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
    check_members(names.unknowns, names.definitions, written.layouts)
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
        expression=partial(read_text, reader, exteriors, edition, tree_of, True),
        quantity=partial(read_text, reader, exteriors, edition, tree_of, False),
        arrays=given.arrays,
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
    problem = in_order(problem, [node.text for node in statements.unknown])
    problem = with_end_values(_with_data(problem, data, reader), relations.outside, reader, shape)
    problem = with_eigenvalue(with_zero_means(problem, shape.domain.spatial, means))
    if {*means} <= {unknown.name for unknown in problem.unknowns if unknown.mean_over}:
        check_conditions(problem, reader)
    if statements.events:
        events = read_events(statements.events, written.layouts, reader, problem)
        problem = replace(problem, events=events)

    def readers(bounds: Sequence[tuple[float, float]]) -> dict[str, Any]:
        shorter = read_shape(names, until(statements, names, bounds))[0]
        own = Reader(names, reader.signatures, shorter, parts)
        reading = partial(read_text, own, exteriors, edition, tree_of)
        return {"expression": partial(reading, True), "quantity": partial(reading, False)}

    if any(own.stops for own in problem.events):
        problem = replace(problem, readers=readers)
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


def _with_data(problem: Problem, data: Any, reader: Reader) -> Problem:
    if data is None:
        return problem
    from symde.problem.data import with_measurements

    return with_measurements(problem, data, reader)
