"""A problem read again, with other values for its parameters or with other data."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from symde.errors import ProblemError
from symde.language.book.readings import readings
from symde.language.source import Source
from symde.language.tree import Node, names_in
from symde.problem.build import read, vet
from symde.problem.given import bind, check_mentioned
from symde.problem.model import Problem


def revised(problem: Problem, given: Mapping[str, Any] | None, data: Any) -> Problem:
    """The same text, in which `given` takes the place of earlier values and of definitions."""
    names = {*given} if isinstance(given, Mapping) else bind(given).names
    if not names and data is None:
        return problem
    text = without_definitions(
        problem.text, names - {*problem.functions, *problem.given_solids}, problem
    )
    if data is None:
        data = problem.measurements or None
    values = {**problem.given, **(given or {})}
    return vet(read(text, values, data, problem.edition), names)


def _statements(text: str, given: Collection[str], problem: Problem | None) -> Sequence[Node]:
    """The reading with the names of the problem, or else the one that has understood the most."""
    found: list[Sequence[Node]] = []
    with suppress(ProblemError):
        for nodes in readings(text, given):
            found.append(nodes)
    if not found:
        return next(readings(text, given))
    if problem is None:
        return found[-1]
    return min(reversed(found), key=lambda nodes: len(problem.mentioned ^ {*names_in(nodes)}))


def without_definitions(text: str, names: Collection[str], problem: Problem | None = None) -> str:
    """The text with blanks for each `name = ...` and `name ~ ...`, so that all keeps its place."""
    statements = _statements(text, {*names, *(problem.given if problem else ())}, problem)
    _check_effect(statements, names)
    for node in statements:
        if _defined(node) in names:
            source, start, end = node.span.text, node.span.start, node.span.end
            if isinstance(source, Source):
                start, end = source.origin(start, end)
            blanks = "".join(c if c == "\n" else " " for c in text[start:end])
            text = text[:start] + blanks + text[end:]
    return text


def _check_effect(statements: Sequence[Node], names: Collection[str]) -> None:
    """Refuse a name that nothing would read, once the definitions of `names` are gone."""
    check_mentioned(names, names_in(statements))
    uses = [(own := _defined(node), {*names_in([node])} - {own}) for node in statements]

    def read_without(gone: Collection[str]) -> set[str]:
        return {name for own, used in uses if own not in gone for name in used}

    # A definition that served only the replaced ones goes with them.
    before, gone = read_without(()), {*names}
    while orphans := before - (after := read_without(gone)) - gone:
        gone |= orphans
    for name in sorted({*names} - after):
        users = ", ".join(own for own, used in uses if own and name in used)
        cause = f"only the definition of {users} uses it, which is then" if users else "it is"
        raise ProblemError(f"A value for {name} would have no effect: {cause} never used.")


def _defined(statement: Node) -> str | None:
    if statement.kind == "claim" and len(statement.children) == 1:
        statement = statement.children[0].unbracketed()
    gives_value = statement.kind == "guess" or statement.marks == ("=",)
    is_definition = gives_value and statement.children[0].kind == "name"
    return statement.children[0].text if is_definition else None
