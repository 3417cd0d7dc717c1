"""What follows a statement to say where it holds: a range, a region, a place, or a repetition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from symde.errors import ProblemError
from symde.language.book.bars import placed_at
from symde.language.book.bounds import Bounds, Values, bounds_of
from symde.language.book.families import follows_for
from symde.language.book.vocabulary import Vocabulary, outline
from symde.language.functions import BUILT_IN
from symde.language.tree import Node, names_in, stretch


@dataclass
class Group:
    """Statements, and the qualifiers that follow them."""

    statements: list[Node] = field(default_factory=list)
    qualifiers: list[Node] = field(default_factory=list)


def without_qualifiers(sentences: Sequence[Sequence[Node]], vocabulary: Vocabulary) -> list[Node]:
    groups = [group for sentence in sentences for group in _groups(sentence, vocabulary)]
    return list(Domain(groups, vocabulary).statements())


def shared_bounds(sentence: Sequence[Node]) -> list[Node]:
    """`0 < x, y < 1` bounds both names on both sides."""
    nodes = list(sentence)
    for i in range(len(nodes) - 1):
        one, other = (node.children[0] for node in nodes[i : i + 2])
        if all(len(part.marks) == 1 and part.marks[0][0] == "<" for part in (one, other)):
            (low, x), (y, high) = one.children, other.children
            if x.kind == y.kind == "name" and not names_in([low]) and x.text != y.text:
                for at, name in ((i, x), (i + 1, y)):
                    marks = one.marks + other.marks
                    both = Node("compare", stretch(one, other), (low, name, high), marks=marks)
                    nodes[at] = Node("claim", nodes[at].span, (both,))
    return nodes


def _groups(sentence: Sequence[Node], vocabulary: Vocabulary) -> list[Group]:
    groups = [Group()]
    for node in sentence:
        if _is_qualifier(node, vocabulary) and (
            len(sentence) > 1 or "=" not in node.children[0].marks
        ):
            groups[-1].qualifiers.append(node)
        elif groups[-1].qualifiers and (groups[-1].statements or not follows_for(sentence[0])):
            groups.append(Group([node]))
        else:
            groups[-1].statements.append(node)
    return groups


def _is_qualifier(node: Node, vocabulary: Vocabulary) -> bool:
    if node.kind != "claim" or len(node.children) > 1:
        return node.kind == "range" and bounds_of(node) is not None
    body = node.children[0].unbracketed()
    if {*body.marks} != {"="}:
        is_place = body.kind == "or" and follows_for(node)
        has_equality = any("=" in part.marks for part in body.walk())
        return body.kind in ("compare", "member", "or", "and") and (is_place or not has_equality)
    left = {*names_in(body.children[:1])} - BUILT_IN
    return bool(left) and left <= vocabulary.variables - vocabulary.stated | (
        {body.children[0].text} & vocabulary.variables
    )


class Domain:
    """The range of each variable, from all that is said of it, and then each qualifier's sense."""

    def __init__(self, groups: Sequence[Group], vocabulary: Vocabulary) -> None:
        self.groups, self.vocabulary = groups, vocabulary
        statements = [node for group in groups for node in group.statements]
        self.values = Values(statements, vocabulary.variables)
        self.equations = sum(map(self._equations, groups))
        self.ranges: dict[str, Bounds] = {}
        for node in (n for n in statements if n.kind == "range" and len(n.children) == 3):
            names, low, high = node.children
            self.ranges |= {x.text: Bounds(x, low, high, node) for x in names.children}
        self.written = {*self.ranges}
        self._find_ranges()
        alone = (node for group in groups if not group.statements for node in group.qualifiers)
        self.regions = {outline(node) for node in alone if not self._bounds(node)}

    def _equations(self, group: Group) -> int:
        return sum(map(self.vocabulary.is_differential_equation, group.statements))

    def _bounds(self, node: Node) -> Bounds | None:
        """Those of a variable that has a range, if they hold no other variable."""
        bounds = bounds_of(node, self.ranges)
        is_plain = bounds and not any(map(self.values.varies, bounds.ends))
        return bounds if bounds and is_plain and bounds.name.text in self.ranges else None

    def _find_ranges(self) -> None:
        """A range on its own comes first, then those beside differential equations."""
        found: dict[str, dict[int, list[Bounds]]] = {}
        for group in self.groups:
            rank = 0 if not group.statements else 1 if self._equations(group) else 2
            for bounds in filter(None, map(bounds_of, group.qualifiers)):
                varies = any(map(self.values.varies, bounds.ends))
                is_formula = bounds.name.text in self.values.definitions
                if len(bounds.ends) == 2 and not (varies or is_formula):
                    # Beside a condition, `t in [0, 1]` is as much the range as on its own.
                    own = (
                        1
                        if rank == 2
                        and not follows_for(bounds.node)
                        and bounds.node.kind == "range"
                        else rank
                    )
                    found.setdefault(bounds.name.text, {}).setdefault(own, []).append(bounds)
        for name, ranked in found.items():
            if name not in self.written:
                self.ranges[name] = self.values.extent(ranked, min(ranked))

    def statements(self) -> Iterator[Node]:
        for group in self.groups:
            statements, after = group.statements, []
            for node in group.qualifiers:
                bounds = self._bounds(node)
                if bounds and bounds.name.text not in self.written and len(bounds.ends) == 2:
                    self.written.add(bounds.name.text)
                    after.append(self.ranges[bounds.name.text].as_range())
                if bounds and self.values.holds_on(bounds, self.ranges[bounds.name.text]):
                    continue
                if not statements or (not bounds and self._is_region(node, group)):
                    self.regions.add(outline(node))
                    after.append(node)
                else:
                    statements = [_narrowed(statements, node, bounds)]
            yield from statements
            yield from after

    def _is_region(self, node: Node, group: Group) -> bool:
        """Whether an inequality is the domain: all equations hold there, or nothing else is."""
        if any("=" in part.marks for part in node.walk()):
            return False
        names = {*names_in([node])}
        if outline(node) in self.regions or not self.values.varies(node):
            return True
        own = bounds_of(node)
        is_new = own and len(own.ends) == 2 and own.name.text not in self.ranges
        if is_new and self._equations(group) and names & self.vocabulary.differentiated:
            return True  # An end that moves, as in 0 < x < s(t).
        if not self.regions and names.isdisjoint(self.ranges):
            return self._equations(group) in (0, self.equations)
        is_next = self.vocabulary.is_differential_equation(group.statements[-1])
        return self._equations(group) == self.equations and (is_next or not follows_for(node))


def _narrowed(statements: Sequence[Node], qualifier: Node, bounds: Bounds | None) -> Node:
    if len(statements) > 1:
        raise ProblemError(
            f"This could be read two ways: as the place of {statements[-1].span} alone, or of all "
            f"statements from {statements[0].span} on. Give each statement a line of its own.",
            qualifier.span,
        )
    if qualifier.kind == "range" and not bounds:
        raise ProblemError("The ends of a range cannot hold variables.", qualifier.span)
    place = bounds.as_place() if bounds and qualifier.kind == "range" else qualifier.children[0]
    return placed_at(statements[0], place)
