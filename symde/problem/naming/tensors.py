"""Vector and matrix unknowns, written as their components."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from symde.errors import ProblemError
from symde.language.tree import Dimensions, Node, component, indices_of, names_in, vector_of
from symde.problem.naming.statements import Equality, Statements

# The names of the components of each stem, as nested tuples.
Layouts = Mapping[str, tuple[Any, ...]]


def layout_of(stem: str, shape: Dimensions) -> tuple[Any, ...]:
    members = (component(stem, index + 1) for index in range(shape[0]))
    return tuple(layout_of(own, shape[1:]) if shape[1:] else own for own in members)


def layouts_of(names: Iterable[str]) -> dict[str, tuple[Any, ...]]:
    """Members with two indices make a matrix if they fill a rectangle, and all else a vector."""
    members = defaultdict(list)
    for name in names:
        if stem := vector_of(name):
            members[stem].append((indices_of(name), name))
    layouts: dict[str, tuple[Any, ...]] = {}
    for stem, own in members.items():
        rows = [[*row] for _, row in groupby(sorted(own), lambda member: member[0][0])]
        columns = {tuple(indices[1:] for indices, _ in row) for row in rows}
        if len(columns) == 1 and {len(indices) for indices, _ in own} == {2}:
            layouts[stem] = tuple(tuple(name for _, name in row) for row in rows)
        else:
            layouts[stem] = tuple(name for row in rows for _, name in row)
    return layouts


def names_of(layout: Any) -> list[str]:
    return [layout] if isinstance(layout, str) else [n for part in layout for n in names_of(part)]


def dimensions_of(layout: Any) -> Dimensions:
    return () if isinstance(layout, str) else (len(layout), *dimensions_of(layout[0]))


@dataclass(frozen=True)
class Spreading:
    """Rewrites `u'(0)` as `[u[1]'(0), u[2]'(0)]`, so that each component has its own usage."""

    layouts: Layouts

    def __call__(self, node: Node, bound: Collection[str] = ()) -> Node:
        if not self.layouts:
            return node
        if node.kind == "name":
            is_whole = node.text in self.layouts and node.text not in bound
            return _literal(self.layouts[node.text], node) if is_whole else node
        children = tuple(self(child, bound) for child in node.children)
        node = node._replace(children=children)
        if node.kind in ("derivative", "call") and children[0].marks == _SPREAD:
            return _inside(children[0], node)
        return node

    def equality(self, equality: Equality) -> Equality:
        return equality._replace(left=self(equality.left), right=self(equality.right))

    def guesses(self, guess: Equality) -> Iterator[Equality]:
        """One for each component."""
        guess = self.equality(guess)
        if guess.left.marks != _SPREAD:
            yield guess
            return
        for index, left in enumerate(entries(guess.left)):
            marks = tuple(map(str, _dimensions(guess.left)))
            right = Node("entry", guess.right.span, (guess.right,), str(index), marks)
            yield guess._replace(left=left, right=right)


# Marks the vectors that stand for a name.
_SPREAD = ("spread",)


def _literal(layout: Any, name: Node) -> Node:
    if isinstance(layout, str):
        return name._replace(text=layout)
    return Node("vector", name.span, tuple(_literal(part, name) for part in layout), "", _SPREAD)


def _inside(operand: Node, around: Node) -> Node:
    if operand.marks != _SPREAD:
        return around._replace(children=(operand, *around.children[1:]))
    parts = tuple(_inside(part, around) for part in operand.children)
    return operand._replace(span=around.span, children=parts)


def entries(node: Node) -> list[Node]:
    return (
        [own for part in node.children for own in entries(part)]
        if node.marks == _SPREAD
        else [node]
    )


def _dimensions(node: Node) -> Dimensions:
    return (len(node.children), *_dimensions(node.children[0])) if node.marks == _SPREAD else ()


def declared_members(statements: Statements) -> list[Node]:
    """`unknown q` declares the members that the text names, but for those that a family defines."""
    if not statements.unknown:
        return []
    stated = statements.equalities + statements.guesses
    names = {*names_in(node for own in stated for node in own.nodes)}
    whole = names & {node.text for node in statements.unknown}
    if statements.expansion.has_families:
        names -= {own.left.text for own in statements.equalities if not own.place}
    spread = Spreading({k: own for k, own in layouts_of(names).items() if k not in whole})
    return [own for node in statements.unknown for own in entries(spread(node))]


def check_members(unknowns: Mapping[str, Any], defined: Iterable[str], layouts: Layouts) -> None:
    """Refuse a name that is both a number and a vector, and a component that there is not."""
    known = {name for layout in layouts.values() for name in names_of(layout)}
    for name in (*unknowns, *defined):
        if (stem := vector_of(name)) in unknowns:
            message = f"{stem} is a number here, and so has no component {name}."
            raise ProblemError(message, unknowns.get(name, unknowns[stem]))
        if stem in layouts and name in unknowns and name not in known:
            first, *_, last = names_of(layouts[stem]) * 2
            message = f"There is no {name}: the components of {stem} are {first} to {last}."
            raise ProblemError(message, unknowns[name])
