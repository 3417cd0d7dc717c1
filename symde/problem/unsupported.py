"""What the language can say but symde cannot solve yet. Every such refusal comes from here."""

from collections.abc import Collection, Iterable
from enum import Enum

from symde.errors import ProblemError, Span
from symde.language.tree import Node


class Feature(Enum):
    VECTOR_VARIABLE = "Vector variables"
    SWEPT_OPERATOR = "Swept parameters beside lap, grad or div"
    SUM = "Sums and products over an index"

    def refusal(self, span: Span, advice: str = "") -> ProblemError:
        return ProblemError(f"{self.value} are not supported yet. {advice}".rstrip(), span)


FUNCTIONS = {
    "sum": Feature.SUM,
    "prod": Feature.SUM,
}


def screen(nodes: Iterable[Node], own: Collection[str]) -> None:
    """Refuse the functions above before the names that they bind are taken for unknowns."""
    for node in nodes:
        if node.kind == "call" and (name := node.children[0].text) in FUNCTIONS and name not in own:
            raise FUNCTIONS[name].refusal(node.span)
