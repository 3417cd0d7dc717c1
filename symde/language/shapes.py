"""Polygons and shapes from `given`, told from other calls and names in the syntax tree."""

from collections.abc import Collection, Iterator, Sequence

from symde.errors import ProblemError
from symde.language.tree import Node

POLYGON = "polygon"
# The words for the whole boundary, and for what other conditions leave of it.
BOUNDARY, REST = "boundary", "rest"
SHAPES = (POLYGON, "solid")


def used_as_shapes(statements: Sequence[Node]) -> set[str]:
    """The names that follow `in` or `on`, or whose side is named."""
    found: list[Node] = []
    for node in (part for statement in statements for part in statement.walk()):
        if node.kind in ("claim", "placed") and len(node.children) == 2:
            found += _atoms(node.children[1])
        elif node.kind in ("member", "side"):
            found.append(node.children[-1].unbracketed())
    return {node.text for node in found if node.kind == "name"} - {BOUNDARY, REST}


def _atoms(place: Node) -> Iterator[Node]:
    place = place.unbracketed()
    if place.kind in ("and", "or"):
        for part in place.children:
            yield from _atoms(part)
    else:
        yield place


class Shapes:
    """Finds the nodes "polygon", whose children are its corners, and "solid", from `given`."""

    def __init__(
        self, statements: Sequence[Node], solids: Collection[str], given: Collection[str]
    ) -> None:
        self._solids = solids
        claims = (node for node in statements if node.kind == "claim" and len(node.children) == 1)
        sides = {node: node.children[0].children for node in claims if _is_equality(node)}
        defined = {(left.children or (left,))[0].text for left, _ in sides.values()}
        functions = {left.children[0].text for left, _ in sides.values() if left.kind == "call"}
        self._is_taken = POLYGON in functions or (POLYGON in given and POLYGON not in defined)
        self._named: dict[str, Node] = {}
        # The statements that give a polygon a name.
        self.definitions: list[Node] = []
        for node, (left, right) in sides.items():
            if left.kind == "name" and (shape := self._polygon(right.unbracketed())):
                self._named[left.text] = shape
                self.definitions.append(node)
        seen = {*given}
        for node, (left, _) in sides.items():
            if left.kind == "name" and (left.text in self._named or left.text in solids):
                if left.text in seen:
                    raise ProblemError(f"The shape {left.text} is defined twice.", node.span)
                seen.add(left.text)

    def __call__(self, node: Node) -> Node | None:
        """The shape that a node stands for, if it stands for one."""
        if node.kind != "name":
            return self._polygon(node)
        if node.text in self._named:
            return self._named[node.text]._replace(span=node.span)
        return node._replace(kind="solid") if node.text in self._solids else None

    def _polygon(self, node: Node) -> Node | None:
        if node.kind != "call" or node.children[0].text != POLYGON or self._is_taken:
            return None
        corners = tuple(part.unbracketed() for part in node.children[1:])
        if any(corner.kind != "vector" for corner in corners):
            return None
        is_one_list = len(corners) == 1 and corners[0].children[0].kind == "vector"
        return Node(POLYGON, node.span, corners[0].children if is_one_list else corners)


def _is_equality(claim: Node) -> bool:
    return claim.children[0].marks == ("=",)
