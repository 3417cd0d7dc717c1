"""A statement as one tree for many members, with a slot for each member and each number in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from symde.language.derivatives import Notation
from symde.language.indices import Expansion, Indices
from symde.language.limits import MAX_TERMS
from symde.language.tree import Node, component, names_in
from symde.problem.families.rows import Irregular, Rows, entries, extended, rows_of, wholes

# A sum of so few terms is written out, and may then stand anywhere.
SHORT_SUM = 8
# Members that differ in what is defined beside them need a template each. Past so many, writing
# them out is no slower.
MOST_TEMPLATES = 400


class Defined(NamedTuple):
    body: Node
    rows: Rows


@dataclass
class Template:
    """`places` numbers its rows among those of the statement, or of the template that sums it."""

    places: np.ndarray
    tree: Node
    members: dict[str, np.ndarray] = field(default_factory=dict)
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    sums: dict[str, list["Template"]] = field(default_factory=dict)

    def walk(self) -> Iterator["Template"]:
        yield self
        for terms in self.sums.values():
            for own in terms:
                yield from own.walk()


class Inlining(Expansion):
    """Puts the value of a defined member in its place, and so of a name that reads members."""

    def define(self, statements: Sequence[Node]) -> list[Node]:
        """Take note of those definitions, and return the other statements."""
        self.bodies: list[Defined] = []
        self.defined: dict[str, tuple[int, int]] = {}
        others = [node for node in statements if not self._define_members(node)]
        self.inlined: dict[str, Node] = {}
        plain = [(node, *sides) for node in others if (sides := _sides(node))]
        plain = [own for own in plain if own[0].kind == "claim" and self._is_plain(own[1])]
        while more := [own for own in plain if self.reads_members(own[2])]:
            for node, left, right in more:
                if left.text in self.inlined:
                    raise Irregular(f"{left.text} is defined twice.", node.span)
                self.inlined[left.text] = right
                others.remove(node)
            plain = [own for own in plain if own[1].text not in self.inlined]
        return others

    def reads_members(self, node: Node) -> bool:
        return any(self.stem(own, {}) or own.text in self.inlined for own in node.walk())

    def _is_plain(self, left: Node) -> bool:
        return left.kind == "name" and not Notation(self.variables, ()).split(left.text)[1]

    def _define_members(self, statement: Node) -> bool:
        sides = _sides(statement)
        if not sides or not (stem := self.stem(sides[0], {})) or stem[1]:
            return False
        rows = rows_of(statement, self)
        names, inverse = self.named(stem[0], sides[0], rows)
        if len(names) < rows.size or not self.defined.keys().isdisjoint(names):
            raise Irregular("A member is defined twice.", statement.span)
        self.defined |= {names[own]: (len(self.bodies), row) for row, own in enumerate(inverse)}
        self.bodies.append(Defined(sides[1], rows))
        return True

    def named(self, stem: str, node: Node, rows: Rows) -> tuple[list[str], np.ndarray]:
        """The distinct members that an index reads, and which of them each row does."""
        columns = [wholes(own, rows, self) for own in node.children[1:]]
        keys = np.zeros(rows.size, dtype=np.int64)
        for own in columns:
            keys = keys * rows.size + np.unique(own, return_inverse=True)[1]
            _, first, keys = np.unique(keys, return_index=True, return_inverse=True)
        distinct = zip(*(own[first].tolist() for own in columns), strict=True)
        return [component(stem, *own) for own in distinct], keys

    def _name(self, node: Node, indices: Indices) -> Node:
        if node.text in self.inlined and node.text not in indices:
            return Node("group", node.span, (self._expand(self.inlined[node.text], {}),))
        return super()._name(node, indices)

    def _member(self, stem: str, node: Node, indices: Indices) -> Node | None:
        member = super()._member(stem, node, indices)
        if member is None or member.text not in self.defined:
            return member
        which, row = self.defined[member.text]
        body, rows = self.bodies[which]
        own = {name: int(values[row]) for name, values in rows.indices.items()}
        return Node("group", node.span, (self._expand(body, own),))


def _sides(statement: Node) -> tuple[Node, ...]:
    """Those of one equality that has no place."""
    claim = statement.children[0] if statement.kind == "family" else statement
    is_equality = claim.kind == "claim" and [own.marks for own in claim.children] == [("=",)]
    return claim.children[0].children if is_equality else ()


class _Differ(Exception):
    """The rows in the mask need another template than the others."""


class Templates(Inlining):
    """`unknowns` numbers the members as they are met."""

    def define(self, statements: Sequence[Node]) -> list[Node]:
        self.unknowns: dict[str, int] = {}
        self._slots, self._made = count(), 0
        return super().define(statements)

    def of(self, tree: Node, rows: Rows, places: np.ndarray) -> list[Template]:
        found, pending = [], [np.arange(rows.size)] if rows.size else []
        while pending:
            self._made += 1
            if self._made > MOST_TEMPLATES:
                raise Irregular("Its members are of too many kinds.", tree.span)
            chosen = pending.pop()
            template = Template(places[chosen], tree)
            try:
                template.tree = self._slotted(tree, rows.take(chosen), template)
                found.append(template)
            except _Differ as differ:
                pending += [chosen[~differ.args[0]], chosen[differ.args[0]]]
        return found

    def _slot(self, table: dict[str, Any], values: Any, at: Node) -> Node:
        table[name := f"#{next(self._slots)}"] = values
        return Node("name", at.span, text=name)

    def _slotted(self, node: Node, rows: Rows, template: Template) -> Node:
        if rows.indices.keys().isdisjoint(names_in([node])) and not self.reads_members(node):
            return self(node)
        if node.kind == "name" and node.text in rows.indices:
            return self._slot(template.numbers, rows.indices[node.text].astype(float), node)
        if node.kind == "name":
            inner = self._slotted(self.inlined[node.text], Rows(rows.size, {}), template)
            return Node("group", node.span, (inner,))
        first = node.children[0]
        if node.kind == "index" and first.text in self.arrays:
            return self._slot(template.numbers, entries(node, rows, self), node)
        if stem := self.stem(node, rows.indices):
            member = self._members(stem[0], node, rows, template)
            return Node("derivative", node.span, (member,), marks=stem[1]) if stem[1] else member
        if node.kind == "call" and self.is_series(node):
            return self._sum(node, rows, template)
        children = _with_differentials(node, self.variables)
        return node._replace(children=tuple(self._slotted(c, rows, template) for c in children))

    def _members(self, stem: str, node: Node, rows: Rows, template: Template) -> Node:
        names, inverse = self.named(stem, node, rows)
        which, places = np.array([self.defined.get(own, (-1, 0)) for own in names])[inverse].T
        if (which != which[0]).any():
            raise _Differ(which == which[0])
        if len(template.members) + len(template.numbers) > MOST_TEMPLATES:
            raise Irregular("This reads too many members.", node.span)
        if which[0] >= 0:
            body, own = self.bodies[which[0]]
            return Node("group", node.span, (self._slotted(body, own.take(places), template),))
        numbers = [self.unknowns.setdefault(own, len(self.unknowns)) for own in names]
        return self._slot(template.members, np.array(numbers)[inverse], node)

    def _sum(self, node: Node, rows: Rows, template: Template) -> Node:
        callee, body, *run = node.children
        if run[0].kind != "name":
            raise Irregular("Expected a name.", run[0].span)
        terms, parents = extended(rows, run, self, node, MAX_TERMS)
        counts = np.bincount(parents, minlength=rows.size)
        if counts.min() == counts.max() and 0 < (length := counts[0]) <= SHORT_SUM:
            columns = (terms.take(np.arange(k, terms.size, length)) for k in range(length))
            parts = [self._slotted(body, own, template) for own in columns]
            return self.joined(node, parts)
        if callee.text != "sum":
            raise Irregular("This is a long product.", node.span)
        return self._slot(template.sums, self.of(body, terms, parents), node)


def _with_differentials(node: Node, variables: set[str]) -> Iterator[Node]:
    """Its children, with `dq[i]/dt` as `d(q[i])/dt`."""
    for index, own in enumerate(node.children):
        is_above = node.kind == "product" and node.marks[index + 1 : index + 2] == ("/",)
        if is_above and own.kind == "index" and (base := own.children[0]).text[:1] == "d":
            below = names_in([node.children[index + 1]])[:1]
            if base.text[1:] and below and below[0] in {f"d{x}" for x in variables}:
                member = own._replace(
                    children=(base._replace(text=base.text[1:]), *own.children[1:])
                )
                yield Node("call", own.span, (base._replace(text="d"), member))
                continue
        yield own
