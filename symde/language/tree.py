"""The syntax tree: the shape of the text, before any name has a meaning."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from symde.errors import ProblemError, Span
from symde.language.source import GLUE, SourceSpan

# How a factor is joined to the one before it, beside "*" and "/".
SPACED, GLUED = " ", ""


class Node(NamedTuple):
    """A piece of text. `kind` is a rule of the grammar, "negative", "derivative" or a shape.

    `text` is a name or a number. `marks` holds the operators of a product (one for each factor)
    or of a comparison, or the variables of a derivative (one for each order).
    """

    kind: str
    span: Span
    children: tuple["Node", ...] = ()
    text: str = ""
    marks: tuple[str, ...] = ()

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(node.children[::-1])

    def unbracketed(self) -> "Node":
        node = self
        while node.kind == "group":
            node = node.children[0]
        return node


# The marks of a derivative by a prime and along the normal. No variable can have these names.
PRIME, NORMAL = "'", "_n"


def component(vector: str, index: int) -> str:
    return f"{vector}[{index}]"


def vector_of(name: str) -> str:
    """The vector that a variable is a component of; empty if there is none."""
    return name.rpartition("[")[0]


def names_in(nodes: Iterable[Node]) -> list[str]:
    return [part.text for node in nodes for part in node.walk() if part.kind == "name"]


def stretch(first: Node, last: Node) -> Span:
    return SourceSpan(first.span.text, first.span.start, last.span.end)


def joint(left: Node, right: Node) -> str:
    between = left.span.text[left.span.end : right.span.start]
    return SPACED if left.span.end > right.span.start or between.strip(GLUE) else GLUED


def ambiguous(span: Span, one: str, other: str) -> ProblemError:
    return ProblemError(
        f"This could be read two ways: as {one} or as {other}. Write the one that you mean.", span
    )
