"""What the statements of a text say about its names, before any of them is read."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from symde.language.functions import BUILT_IN
from symde.language.tree import Node, names_in

DIFFERENTIATING = ("lap", "grad", "div", "curl", "diff", "caputo")


class Vocabulary(NamedTuple):
    variables: set[str]
    # The names with a value, a guess, a declaration or a condition at a point.
    stated: set[str]
    differentiated: set[str]

    @classmethod
    def of(cls, nodes: Sequence[Node], given: Collection[str]) -> "Vocabulary":
        variables: set[str] = set()
        stated = {*given}
        for node in (node.children[0] if node.kind == "family" else node for node in nodes):
            body = node.children[0].unbracketed() if node.kind == "claim" else node
            if node.kind == "range":
                variables |= {*names_in(node.children[:1])}
            elif node.kind == "unknown":
                stated |= {*names_in([node])}
            elif node.kind == "guess" or {*body.marks} == {"="}:
                stated |= {*_targets(body, is_placed=len(node.children) > 1 and body is not node)}
            elif len(body.marks) == 2 and body.kind == "compare" and body.children[1].text:
                variables.add(body.children[1].text)
            else:
                variables |= {*names_in([body])} & {*"xyz"}
        differentiated = {name for node in nodes for name in derived(node, variables)}
        return cls(variables - differentiated, stated, differentiated)

    def is_differential_equation(self, statement: Node) -> bool:
        """Whether it holds a derivative that is not taken at a point or on a side."""
        if statement.kind == "family":
            statement = statement.children[0]
        if statement.kind != "claim" or any(
            part.kind != "compare" or "=" in part.marks for part in statement.children[1:]
        ):
            return False
        return any(derived(statement.children[0], self.variables, at_points=False))


def _targets(body: Node, is_placed: bool) -> Iterator[str]:
    for side in body.children[:-1]:
        if side.kind == "call" and all(part.kind != "sum" for part in side.children):
            side = side.children[0]
        while side.kind == "index":
            side = side.children[0]
        # In `ku_x = 1` or `ku = 1 on x = 0`, the name may be a product.
        if side.kind == "name" and (len(side.text) == 1 or not is_placed):
            yield side.text


def derived(node: Node, variables: Collection[str], at_points: bool = True) -> Iterator[str]:
    """The names that are differentiated in a tree."""
    pending = [node]
    while pending:
        node = pending.pop()
        children = node.children
        if node.kind == "call" and not at_points:
            is_point = any(not names_in([part]) for part in children[1:])
            if is_point and children[0].text not in BUILT_IN:
                continue
        pending += children
        if node.kind in ("derivative", "subscript"):
            yield from _heads(children[0], variables)
        elif node.kind == "call" and children[0].text in DIFFERENTIATING:
            yield from _heads(children[1], variables)
        elif node.kind == "name" and "_" in node.text:
            stem, _, suffix = node.text.rpartition("_")
            if re.fullmatch("(?:{})+".format("|".join([*variables, "n"])), suffix[:40]):
                yield stem
        elif node.kind == "product" and "/" in node.marks:
            pattern = r"(?<![A-Za-z])d(?:\^\d+|\*\*\(\d+\))?\s*([A-Za-z]\w*)?\s*/\s*\(?\s*d[A-Za-z]"
            yield from (name or "d" for name in re.findall(pattern, str(node.span)))


def _heads(operand: Node, variables: Collection[str]) -> list[str]:
    while operand.kind in ("index", "group", "derivative"):
        operand = operand.children[0]
    if operand.kind == "name":
        return [operand.text]
    return [name for name in names_in([operand]) if name not in variables and name not in BUILT_IN]


def outline(node: Node) -> tuple[object, ...]:
    """What two trees share if they say the same, wherever they stand."""
    return tuple((part.kind, part.text, part.marks, len(part.children)) for part in node.walk())
