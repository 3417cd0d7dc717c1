"""Evaluation bars, as in `u|_{x=0} = 1`, read as the place of their statement."""

from collections.abc import Iterator

from symde.errors import ProblemError
from symde.language.book.vocabulary import Vocabulary, outline
from symde.language.tree import Node, names_in

MISPLACED = (
    "A bar gives the place of a whole condition, so every unknown in it needs the same bar. "
    "For a value at one point among others, write the arguments, as in u(0, t)."
)


def bars_in(node: Node) -> list[Node]:
    return [part for part in node.walk() if part.kind == "evaluated"]


def placed_at(statement: Node, place: Node) -> Node:
    """The statement, on as much of its place as lies in this one."""
    if statement.kind == "family":
        first, *runs = statement.children
        return statement._replace(children=(placed_at(first, place), *runs))
    if statement.kind != "claim":
        raise ProblemError("Only an equation or a condition can hold on a place.", place.span)
    body, *earlier = statement.children
    both = Node("and", place.span, (*earlier, place)) if earlier else place
    return statement._replace(children=(body, both))


def without_bars(statement: Node, vocabulary: Vocabulary) -> Iterator[Node]:
    if not (bars := bars_in(statement)):
        yield statement
        return
    body, *place = statement.children
    if statement.kind != "claim" or {*body.marks} != {"="} or any(map(bars_in, place)):
        raise ProblemError(MISPLACED, bars[0].span)
    *others, value = body.children
    for side in others:
        link = body._replace(children=(side, value), marks=("=",))
        places = [bar.children[1] for bar in bars_in(link)]
        loose = {*_unbarred(side), *_unbarred(value)}
        stems = loose | {name.partition("_")[0] for name in loose}
        stems |= {name[1:] for name in loose if name[0] == "d"}
        if len({outline(place) for place in places}) != 1 or stems & vocabulary.differentiated:
            raise ProblemError(MISPLACED, bars[0].span)
        yield placed_at(statement._replace(children=(_stripped(link), *place)), places[0])


def _unbarred(node: Node) -> list[str]:
    """The names in the terms that have no bar."""
    if not bars_in(node):
        return names_in([node])
    if node.kind == "evaluated":
        return []
    # In du/dx|_{x=0}, the bar is read after the last factor, and belongs to the quotient.
    parts = [c for c in node.children if node.kind != "product" or c.kind != "name"]
    return [name for part in parts for name in _unbarred(part)]


def _stripped(node: Node) -> Node:
    if node.kind == "evaluated":
        return _stripped(node.children[0])
    return node._replace(children=tuple(map(_stripped, node.children)))
