"""Which names take indices, and which calls are those of linear algebra."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from symde.errors import ProblemError
from symde.language.operators import ALGEBRA
from symde.language.tree import Node, names_in


def stated(statements: Iterable[Node]) -> list[Node]:
    """Each family as its claim."""
    return [node.children[0] if node.kind == "family" else node for node in statements]


def algebra_in(statements: Sequence[Node], taken: Collection[str], variables: set[str]) -> set[str]:
    """The names such as `det` that the text does not use for something of its own."""
    uses = Counter(names_in(statements))
    free = ALGEBRA.keys() - {*taken}
    if free.isdisjoint(uses):
        return free
    calls: Counter[str] = Counter()
    for node in (part for own in statements for part in own.walk() if part.kind == "call"):
        callee, *arguments = node.children
        calls[callee.text] += not all(own.text in variables for own in arguments)
    free = {name for name in free if calls[name] == uses[name]}
    for node in statements:
        if (parameters := parameters_of(node)) and node.children[0].marks == ("=",):
            left, right = node.children[0].children
            name, inside = left.children[0].text, Counter(names_in([node]))
            # In curl(u) = w and in curl(B) = B, the argument has a meaning elsewhere.
            shared = {own for own in parameters if uses[own] > inside[own]}
            if not (shared - {*names_in([right])} or (shared and uses[name] == inside[name])):
                free.discard(name)
    return free


def parameters_of(statement: Node) -> set[str]:
    """Those of `f(a, b) = ...`."""
    if statement.kind != "claim" or len(statement.children) > 1:
        return set()
    left = (statement.children[0].children or statement.children)[0]
    if left.kind != "call" or any(own.kind != "name" for own in left.children):
        return set()
    return {own.text for own in left.children[1:]}


def variables_in(statements: Iterable[Node]) -> set[str]:
    """The names that may have a range."""
    found = set()
    for node in statements:
        if node.kind == "range":
            found |= {*names_in(node.children[:1])}
        elif node.kind == "claim" and "=" not in (body := node.children[0]).marks:
            found |= {*names_in([body])} & {*"xyz"}
            found |= {own.text for own in body.children[1:-1] if own.kind == "name"}
    return found


def used_as_arrays(statements: Sequence[Node]) -> tuple[set[str], set[str]]:
    """The names that are indexed, and those that are never called."""
    nodes = [part for own in statements for part in own.walk() if part.children]
    indexed = {own.children[0].text for own in nodes if own.kind == "index"}
    callees = (own.children[0] for own in nodes if own.kind == "call")
    return indexed, {*names_in(statements)} - {*names_in(callees)}


def check_index(array: Any, indices: Sequence[int], node: Node) -> None:
    name, sizes = node.children[0].text, array.shape
    if len(indices) > len(sizes):
        raise ProblemError(
            f"{name} takes {'two indices' if sizes[1:] else 'one index'}.", node.span
        )
    for index, size in zip(indices, sizes, strict=False):
        if not 1 <= index <= size:
            message = f"The index {index} is out of range: {name} is numbered 1 to {size} there."
            raise ProblemError(message, node.span)


def array_node(values: Any, at: Node) -> Node:
    """Nested lists of numbers, as if they stood in the text."""
    if isinstance(values, list):
        return Node("vector", at.span, tuple(array_node(own, at) for own in values))
    if isinstance(values, complex):
        factors = array_node(values.imag, at), Node("name", at.span, text="I")
        imaginary = Node("product", at.span, factors, marks=("*", "*"))
        inner = Node("sum", at.span, (array_node(values.real, at), imaginary))
    else:
        inner = Node("number", at.span, text=repr(values))
    return Node("group", at.span, (inner,))
