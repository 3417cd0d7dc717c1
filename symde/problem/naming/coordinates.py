"""The variables that have no range, because a bounded region gives them one."""

from collections.abc import Collection
from dataclasses import replace

from symde.language.functions import BUILT_IN
from symde.language.tree import names_in
from symde.problem.naming.statements import LETTERS, Range, Statements
from symde.problem.naming.usage import head


def with_coordinates(statements: Statements, given: Collection[str]) -> Statements:
    """Add an open range for each coordinate of a shape's point, and for x, y and z of a region."""
    if not statements.regions:
        return statements
    stated = [(each.left, each.right) for each in statements.equalities if not each.place]
    bodies = {(left.children or [left])[0].text: (left, right) for left, right in stated}
    found, pending = {}, [(name, node) for node in statements.regions for name in names_in([node])]
    while pending:
        name, region = pending.pop()
        if name in bodies and name not in found:
            left, right = bodies[name]
            pending += [(own, region) for own in {*names_in([right])} - {*names_in([left])}]
        found[name] = region

    members = (n for region in statements.regions for n in region.walk() if n.kind == "member")
    points = (member.children[0].unbracketed() for member in members)
    listed = [part.text for point in points for part in point.children if part.kind == "name"]
    order = list(dict.fromkeys([*listed, *LETTERS]))
    wanted = [name for name in order if name in found and name not in statements.ranges]
    if wanted:
        taken = {*given, *BUILT_IN, *_functions_and_values(statements)}
        wanted = [name for name in wanted if name not in taken]
    if not wanted:
        return statements
    ranges = {**statements.ranges, **{name: Range(None, None, found[name].span) for name in wanted}}
    return replace(
        statements, ranges={name: ranges[name] for name in order if name in ranges} | ranges
    )


def _functions_and_values(statements: Statements) -> set[str]:
    """The names that are defined, guessed, declared or differentiated."""
    stated = statements.equalities + statements.guesses
    found = {each.left.text for each in stated if not each.place}
    found |= {node.text for node in statements.unknown}
    for node in (part for each in stated for side in each.nodes[:2] for part in side.walk()):
        if node.kind == "derivative":
            found.add(head(node).text)
        elif node.kind == "name" and node.text.endswith(("_t", "_tt")):
            found.add(node.text.partition("_")[0])
    return found
