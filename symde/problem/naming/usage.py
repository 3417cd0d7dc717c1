"""How the text uses each name: plain, called or differentiated."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from symde.errors import Span
from symde.language.functions import FUNCTIONS
from symde.language.operators import INTEGRALS, OPERATORS
from symde.language.tree import NORMAL, Node, names_in

# The mark of a derivative by lap, grad or div. No variable can have this name.
SPACE = "_space"
SPATIAL_OPERATORS = ("lap", "grad", "div")


def head(node: Node) -> Node:
    """What stands under the derivatives and brackets of `node`."""
    while node.kind in ("derivative", "group"):
        node = node.children[0]
    return node


@dataclass
class Usage:
    """A survey of trees whose derivatives have been rewritten."""

    # Where each name first stands, in the order of the text.
    first: dict[str, Span] = field(default_factory=dict)
    # The names that stand outside every derivative, and inside any.
    plain: set[str] = field(default_factory=set)
    inside: set[str] = field(default_factory=set)
    # The marks by which each name itself is differentiated, and by which anything is.
    differentiated: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The names that events give new values.
    changed: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)
    calls: dict[str, list[Node]] = field(default_factory=lambda: defaultdict(list))
    # The calls with an argument that is integrated over, and whether there is any integral.
    integrated: list[Node] = field(default_factory=list)
    integrates: bool = False

    def add(self, nodes: Iterable[Node], bound: Collection[str] = ()) -> "Usage":
        """`bound` holds the parameters of the definition whose body is surveyed."""
        for node in nodes:
            self._visit(node, bound, False)
        return self

    def _visit(self, node: Node, bound: Collection[str], inside: bool) -> None:
        if node.kind == "name":
            if node.text not in bound:
                self.first.setdefault(node.text, node.span)
                (self.inside if inside else self.plain).add(node.text)
            return
        # As after a statement, the words of a place are no unknowns.
        children = node.children[:1] if node.kind == "placed" else node.children
        if node.kind == "derivative":
            inside = True
            self._differentiate(children[0], node.marks, bound)
        elif node.kind == "algebra" and node.text == "curl":
            inside = True
            self._differentiate(children[0], [SPACE], bound)
        elif node.kind == "call":
            name = head(children[0]).text
            if name not in bound:
                self.calls[name].append(node)
            self.integrates |= name in INTEGRALS
            if name == "integral" and len(children) == 5:
                self._integrate(node, bound, inside)
                return
            if name in ("mean", "integral"):
                self.marks.add(SPACE)
            if name == "caputo" and len(children) == 4:
                self._differentiate(children[1], [children[2].text], bound)
            if name == "diff" or name in SPATIAL_OPERATORS:
                by = [part.text for part in children[2:] if part.kind == "name"]
                self._differentiate(children[1], by if name == "diff" else [SPACE], bound)
                inside = True
        for child in children:
            self._visit(child, bound, inside)

    def _integrate(self, call: Node, bound: Collection[str], inside: bool) -> None:
        callee, body, by, *ends = call.children
        self.marks.add(by.text)
        inner = (node for node in body.walk() if node.kind == "call")
        self.integrated += [node for node in inner if by.text in names_in(node.children[1:])]
        self._visit(body, {*bound, by.text}, inside)
        for part in (callee, *ends):
            self._visit(part, bound, inside)

    def _differentiate(self, operand: Node, marks: Iterable[str], bound: Collection[str]) -> None:
        marks = set(marks) - {NORMAL}
        self.marks |= marks
        operand = head(operand)
        for part in operand.children if operand.kind == "vector" else ():
            self._differentiate(part, marks, bound)
        if operand.kind == "call" and all(part.kind == "name" for part in operand.children):
            callee = operand.children[0]
            operand = operand if callee.text in FUNCTIONS or callee.text in OPERATORS else callee
        if operand.kind == "name" and operand.text not in bound:
            self.differentiated[operand.text] |= marks
