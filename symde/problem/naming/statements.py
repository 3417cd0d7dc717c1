"""Statements sorted by their shape: ranges, declarations, guesses and equalities."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from symde.errors import ProblemError, Span
from symde.language.indices import Expansion
from symde.language.limits import MAX_VARIABLES, TOO_MANY_VARIABLES
from symde.language.tree import Node, names_in

# The names that a region takes for coordinates, even if they have no range.
LETTERS = ("x", "y", "z")


class Range(NamedTuple):
    """Without ends, it is the extent of the region."""

    low: Node | None
    high: Node | None
    span: Span

    @property
    def ends(self) -> tuple[Node, ...]:
        return (self.low, self.high) if self.low and self.high else ()


class Equality(NamedTuple):
    """`left = right on place`: an equation, a condition or a definition."""

    left: Node
    right: Node
    place: Node | None
    span: Span

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (self.left, self.right, self.place) if self.place else (self.left, self.right)


@dataclass
class Statements:
    expansion: Expansion
    ranges: dict[str, Range] = field(default_factory=dict)
    equalities: list[Equality] = field(default_factory=list)
    regions: list[Node] = field(default_factory=list)
    guesses: list[Equality] = field(default_factory=list)
    periodic: list[Node] = field(default_factory=list)
    unknown: list[Node] = field(default_factory=list)
    time: list[Node] = field(default_factory=list)
    events: list[Node] = field(default_factory=list)
    # The names of the components of each vector or matrix that is used whole, as nested tuples.
    layouts: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    # The defined names that are no numbers.
    tensors: Collection[str] = ()


def sort_statements(nodes: Sequence[Node], expansion: Expansion) -> Statements:
    named = {node.span for node in expansion.shapes.definitions}
    nodes = [own for node in nodes if node.span not in named for own in expansion.statements(node)]
    statements, settled = Statements(expansion), _settled(nodes)
    others = (node for node in nodes if node.kind != "event")
    stated = (node if node.kind == "guess" else node.children[0] for node in others)
    valued = {own.children[0].text for own in stated if own.kind == "guess" or own.marks == ("=",)}
    loose = {*LETTERS} - valued - {*expansion.given}
    for node in nodes:
        if node.kind == "range":
            names, low, high = node.children
            for name in names.children:
                _add_range(statements, name, Range(low, high, node.span))
        elif node.kind == "guess":
            statements.guesses.append(Equality(node.children[0], node.children[1], None, node.span))
        elif node.kind == "claim":
            _add_claim(statements, node, settled, loose)
        elif node.kind == "event":
            statements.events.append(node)
        else:
            getattr(statements, node.kind).extend(node.children)
    if not statements.equalities:
        raise ProblemError(
            "There is no equation. A problem looks like this:  y' = -y; y(0) = 1; t in [0, 5]"
        )
    return statements


def _settled(nodes: Sequence[Node]) -> set[str]:
    """The names for which `a < name < b` is a region: they have a range, or stand for a formula."""
    ranged = {*names_in(node.children[0] for node in nodes if node.kind == "range")}
    claims = (node.children[0] for node in nodes if node.kind == "claim" and not node.children[1:])
    equalities = (claim.children for claim in claims if claim.marks == ("=",))
    return ranged | {left.text for left, right in equalities if names_in([right])}


def _add_range(statements: Statements, name: Node, bounds: Range) -> None:
    if name.text in statements.ranges:
        earlier = statements.ranges[name.text].span
        raise ProblemError(f"{name.text} has a range already: {earlier}.", bounds.span)
    if len(statements.ranges) == MAX_VARIABLES:
        raise ProblemError(TOO_MANY_VARIABLES, name.span)
    statements.ranges[name.text] = bounds


def _add_claim(
    statements: Statements, claim: Node, settled: Collection[str], loose: set[str]
) -> None:
    """`loose` holds the letters with no value. With x among them, `0 < y < x` is a region."""
    body, *place = claim.children
    body = body.unbracketed()
    if body.kind not in ("compare", "member", "and", "or"):
        raise ProblemError(f"Expected '=' in this statement, as in:  {body.span} = 0", body.span)
    marks = set(body.marks)
    if marks == {"="}:
        for left, right in links(body.children):
            statements.equalities.append(Equality(left, right, next(iter(place), None), claim.span))
    elif place or any({"=", "!="} & set(part.marks) for part in body.walk()):
        if names_in([body])[:1] == ["when"]:
            raise ProblemError("An event needs a colon, as in:  when y < 0: y' = -y'", body.span)
        raise ProblemError("Expected one equation here. Separate statements with ';'.", body.span)
    elif (
        len(body.marks) == 2
        and body.children[1].kind == "name"
        and body.children[1].text not in {*settled, *statements.ranges}
        and not (body.children[1].text in LETTERS and loose & {*names_in(body.children[::2])})
        and (marks <= {"<", "<="} or marks <= {">", ">="})
    ):
        low, name, high = body.children[:: 1 if "<" in body.marks[0] else -1]
        _add_range(statements, name, Range(low, high, claim.span))
    else:
        statements.regions.append(body)


def _column(side: Node) -> Node:
    """Books print a column as `(0, 1)^T`."""
    if side.kind != "power" or side.children[1].unbracketed().text != "T":
        return side
    base = side.children[0]
    is_flat = base.kind == "vector" and all(own.kind != "vector" for own in base.children)
    return base if is_flat else side


def links(sides: tuple[Node, ...]) -> Iterator[tuple[Node, Node]]:
    """`a = b = 0` says that a = 0 and b = 0, as do `0 = a = b` and `(a, b) = (0, 0)`."""
    sides = tuple(map(_column, sides))
    leads = len(sides) > 2 and not any(part.kind == "name" for part in sides[0].walk())
    *others, value = sides[1:] + sides[:1] if leads else sides
    for side in others:
        parts = [own.unbracketed() for own in (side, value)]
        if {own.kind for own in parts} == {"vector"} and len({len(p.children) for p in parts}) == 1:
            yield from zip(*(own.children for own in parts), strict=True)
        else:
            yield side, value
