"""Bounds on one name, as in `0 < x < L`, and how they compare."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from symde.errors import ProblemError
from symde.language.book.vocabulary import outline
from symde.language.tree import Node, names_in

CONSTANTS = {"pi": math.pi, "oo": math.inf, "inf": math.inf}
# Ends are numbers or short formulas. Those that go deeper are compared by their form alone.
MAX_STEPS = 6


class Bounds(NamedTuple):
    name: Node
    low: Node | None
    high: Node | None
    node: Node

    @property
    def ends(self) -> list[Node]:
        return [end for end in (self.low, self.high) if end]

    def as_range(self) -> Node:
        names = Node("names", self.name.span, (self.name,))
        return Node("range", self.node.span, (names, *self.ends))

    def as_place(self) -> Node:
        low, high = self.ends
        return Node("compare", self.node.span, (low, self.name, high), marks=("<=", "<="))


def bounds_of(node: Node, variables: Collection[str] = ()) -> Bounds | None:
    """One-sided bounds are found only on the `variables`."""
    if node.kind == "range":
        names, *ends = node.children
        is_single = len(names.children) == 1 and len(ends) == 2
        return Bounds(names.children[0], ends[0], ends[1], node) if is_single else None
    body = node.children[0].unbracketed()
    if body.kind != "compare" or {mark[0] for mark in body.marks} not in ({"<"}, {">"}):
        return None
    match body.children[:: 1 if "<" in body.marks[0] else -1]:
        case low, name, high if name.kind == "name":
            return Bounds(name, low, high, node)
        case name, high if name.text in variables:
            return Bounds(name, None, high, node)
        case low, name if name.text in variables:
            return Bounds(name, low, None, node)
    return None


class Values:
    """The ends of ranges as numbers, as far as the text's definitions tell them."""

    def __init__(self, statements: Sequence[Node], variables: Collection[str]) -> None:
        bodies = (n.children[0] for n in statements if n.kind == "claim" and len(n.children) == 1)
        pairs = (body.children for body in bodies if body.marks == ("=",))
        self.definitions = {left.text: right for left, right in pairs if left.kind == "name"}
        self.variables = {*variables} - self.definitions.keys()

    def varies(self, node: Node) -> bool:
        seen, pending = set[str](), names_in([node])
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += names_in([self.definitions[name]]) if name in self.definitions else []
        return not seen.isdisjoint(self.variables)

    def number(self, node: Node | None, steps: int = MAX_STEPS) -> float:
        """NaN, which passes no comparison, if it is not known."""
        if node is None or not steps or len(node.children) > MAX_STEPS:
            return math.nan
        if node.text in self.definitions:
            return self.number(self.definitions[node.text], steps - 1)
        parts = [self.number(child, steps - 1) for child in node.children]
        match node.kind:
            case "number":
                return float(node.text)
            case "name":
                return CONSTANTS.get(node.text, math.nan)
            case "group" | "sum":
                return sum(parts)
            case "negative":
                return -parts[0]
            case "product" if all(parts):
                pairs = zip(node.marks, parts, strict=True)
                return math.prod(1 / part if mark == "/" else part for mark, part in pairs)
        return math.nan

    def at_most(self, one: Node | None, other: Node | None) -> bool:
        if one is None or other is None or outline(one) == outline(other):
            return True
        low, high = self.number(one), self.number(other)
        return low <= high or low == -math.inf or high == math.inf

    def holds_on(self, bounds: Bounds, whole: Bounds) -> bool:
        return self.at_most(bounds.low, whole.low) and self.at_most(whole.high, bounds.high)

    def extent(self, ranked: Mapping[int, Sequence[Bounds]], rank: int) -> Bounds:
        """The range that the bounds of a rank span. Those of rank 0 stand alone, so must agree."""
        whole, *others = ranked[rank]
        for each in others:
            lows = [a.low for a, b in ((whole, each), (each, whole)) if self.at_most(a.low, b.low)]
            highs = [
                b.high for a, b in ((whole, each), (each, whole)) if self.at_most(a.high, b.high)
            ]
            if not (lows and highs) or (rank == 0 and len(lows + highs) < 4):
                message = f"{each.name.text} has a range already: {whole.node.span}."
                raise ProblemError(message, each.node.span)
            whole = whole._replace(low=lows[0], high=highs[0])
        return whole
