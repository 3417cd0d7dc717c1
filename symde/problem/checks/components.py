"""Components follow the order of the ranges. With y before x, that has two readings."""

from collections.abc import Iterable, Iterator, Sequence

import sympy

from symde.errors import ProblemError
from symde.language.tree import Node

DIRECTED = {"grad", "div", "curl", "normal"}


def is_shuffled(spatial: Sequence[sympy.Symbol]) -> bool:
    letters = [own.name for own in spatial if own.name in ("x", "y", "z")]
    return len(letters) == len(spatial) and letters != sorted(letters)


def check_components(
    spatial: Sequence[sympy.Symbol], nodes: Iterable[Node], has_vectors: bool
) -> None:
    """Refuse the nodes if they tell the components of a direction in space apart."""
    parts = [part for node in nodes for part in _parts(node)] if is_shuffled(spatial) else []
    has_vectors |= any(own.kind in ("vector", "index") or own.text == "curl" for own in parts)
    for own in (own for own in parts if own.text in DIRECTED and has_vectors):
        stated, usual = (", ".join(order(map(str, spatial))) for order in (list, sorted))
        raise ProblemError(
            f"The components of this could go as {usual}, or as the ranges do: {stated}. State the "
            f"ranges in the order {usual}.",
            own.span,
        )


def _parts(node: Node) -> Iterator[Node]:
    """Without the points of shapes, and the lists in `(u, v) = (0, 0)`."""
    if node.kind == "member" or (node.kind == "call" and node.children[0].text == "polygon"):
        return
    yield node
    is_listed = node.kind == "compare" and all(own.kind == "vector" for own in node.children)
    for child in node.children:
        for own in child.children if is_listed else [child]:
            yield from _parts(own)
