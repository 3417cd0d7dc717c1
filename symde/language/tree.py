"""The syntax tree: the shape of the text, before any name has a meaning."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from symde.errors import ProblemError, Span
from symde.language.source import GLUE, Source, SourceSpan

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


# The shape of a number, a vector or a matrix.
Dimensions = tuple[int, ...]


def component(vector: str, *indices: int) -> str:
    stem = vector_of(vector) or vector
    earlier = indices_of(vector) if stem != vector else ()
    return f"{stem}[{','.join(map(str, (*earlier, *indices)))}]"


def indices_of(name: str) -> tuple[int, ...]:
    return tuple(map(int, name[name.rindex("[") + 1 : -1].split(",")))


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


def sign_between(left: Node, right: Node) -> str:
    """It is "dot" or "cross" if the user wrote that sign for a product, and else empty."""
    text, start, end = left.span.text, left.span.end, right.span.start
    if not isinstance(text, Source) or (star := text.find("*", start, end)) < 0:
        return ""
    sign = text.original[slice(*text.origin(star, star + 1))]
    if "\N{MULTIPLICATION SIGN}" in sign or "\\times" in sign:
        return "cross"
    return "dot" * any(own in sign for own in ("·", "⋅", "∙", "•", "\\cdot"))


def ambiguous(span: Span, one: str, other: str) -> ProblemError:
    return ProblemError(
        f"This could be read two ways: as {one} or as {other}. Write the one that you mean.", span
    )
