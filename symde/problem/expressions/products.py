"""Implicit products and powers: telling `x(1 - x)` from a call, refusing what reads two ways."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

from symde.errors import ProblemError
from symde.language.functions import CONSTANTS, FUNCTIONS
from symde.language.limits import Refusal
from symde.language.nodes import Value
from symde.language.source import SourceSpan
from symde.language.tree import GLUED, Node, ambiguous, joint, stretch
from symde.problem.expressions import user_functions
from symde.problem.expressions.algebra import flat, shape_of
from symde.problem.naming.usage import head

if TYPE_CHECKING:
    from symde.problem.expressions.reader import Reader


def factors(node: Node, reader: Reader) -> list[tuple[str, Node]]:
    """The factors of `node`, each with the mark that joins it to the one before."""
    is_product = node.kind == "product"
    found: list[tuple[str, Node]] = []
    for mark, child in zip(node.marks, node.children, strict=True) if is_product else [("*", node)]:
        parts = _split(child, reader)
        found.append((mark, parts[0]))
        found.extend((joint(left, right), right) for left, right in pairwise(parts))
    for (before, left), (mark, right) in pairwise(found):
        if mark == GLUED:
            _check_glued(found[0][1], before, left, right)
    for _, part in found:
        _check_prime(part, reader)
    return found


def _check_prime(node: Node, reader: Reader) -> None:
    """The derivative of a constant matrix is zero, so `A'` is more likely its transpose."""
    if node.kind != "derivative" or not str(node.span).endswith(("'", "′", "’")):
        return
    operand = node.children[0]
    name = operand.unbracketed()
    has_value = name.kind == "vector" or (
        name.kind == "name"
        and name.text not in reader.signatures
        and not user_functions.is_function(name.text, reader)
    )
    if not has_value:
        return
    value = reader.read(operand)
    if len(shape_of(value)) == 2 and all(own.is_number for own in flat(value)):
        raise ambiguous(node.span, f"the transpose {operand.span}^T", "a derivative, 0")


def check_power(node: Node, reader: Reader) -> None:
    """Refuse `sin^2`, and `y^(4)`, which may be meant as a derivative."""
    base, exponent = node.children
    name, order = base.text, exponent.unbracketed().text
    if base.kind != "name" or name in reader.bound:
        return
    if name in FUNCTIONS and name not in reader.names.own:
        inverse = f", or a{name}(x) for the inverse" * (f"a{name}" in FUNCTIONS)
        example = f"{name}(x)^{exponent.span}{inverse * (exponent.kind != 'number')}"
        raise Refusal(f"Put the power after the brackets, as in {example}.")
    between = node.span.text[base.span.end : exponent.span.start].strip()
    is_whole = exponent.kind == "group" and order.isdigit() and order.lstrip("0") not in "1"
    if (
        name in reader.signatures
        and (name in reader.names.certain or name in reader.names.usage.calls)
        and is_whole
        and between == "^"
    ):
        by = reader.names.time or next(iter(reader.names.variables))
        derivative = f"the derivative diff({name}, {by}, {order})"
        raise ambiguous(node.span, f"the power {name}^{order}", derivative)


def _split(node: Node, reader: Reader) -> list[Node]:
    """Undo the parser's guess of a call: in `x(1 - x)^2` the power is the bracket's alone."""
    if node.kind == "call" and _multiplies(node, reader):
        callee, inner = node.children
        opening = node.span.text.index("(", callee.span.end)
        bracket = Node("group", SourceSpan(node.span.text, opening, node.span.end), (inner,))
        return [*_split(callee, reader), bracket]
    if node.kind not in ("power", "derivative", "negative"):
        return [node]
    # Only a prime or a subscript after the bracket binds to it; d/dx(...) holds all of it.
    if node.kind == "derivative" and node.span.start != node.children[0].span.start:
        return [node]
    parts = _split(node.children[0], reader)
    if node.kind == "negative":
        span = SourceSpan(node.span.text, node.span.start, parts[0].span.end)
        return [node._replace(span=span, children=(parts[0],)), *parts[1:]]
    exponent, *after = _split(node.children[1], reader) if node.kind == "power" else [node]
    if len(parts) == 1 and not after:
        return [node]
    children = (parts[-1], exponent)[: len(node.children)]
    return [
        *parts[:-1],
        node._replace(span=stretch(parts[-1], exponent), children=children),
        *after,
    ]


def _multiplies(call: Node, reader: Reader) -> bool:
    callee, argument, *more = call.children
    name, names = head(callee).text, reader.names
    if more:
        return False
    if callee.kind == "number":  # the index of a sum
        return True
    if head(callee).kind != "name":
        if argument.kind == "vector" or head(callee).kind == "algebra":
            return True
        return argument.kind != "number" and argument.text not in names.variables
    if name not in reader.bound:
        if name in reader.signatures:
            return names.is_product(call)
        has_value = name in names.variables or name in CONSTANTS or name in names.given.numbers
        if user_functions.is_function(name, reader) or not (has_value or name in names.definitions):
            return False
    value = reader.read(callee)
    varies = name in names.definitions and any(own.free_symbols for own in flat(value))
    inner = reader.read(argument)
    if isinstance(inner, tuple) or inner.has(Value):
        return True
    if varies and (inner.is_Symbol or inner.is_number):
        return False
    if name in names.variables and argument.kind == "number":
        message = f"{name} has a range, so it is a variable and has no value at a point."
        raise ProblemError(message, call.span)
    if varies or argument.kind == "number" or argument.text in names.variables:
        at = f"the value of a function {callee.span} at {argument.span}"
        raise ambiguous(call.span, f"{callee.span}*({argument.span})", at)
    return True


def _check_glued(first: Node, mark: str, left: Node, right: Node) -> None:
    if mark == "/":
        above = left.span.text[first.span.start : left.span.start].rstrip("/ \t\r\n")
        one, other = f"({above}/{left.span})*{right.span}", f"{above}/({left.span}*{right.span})"
        raise ambiguous(stretch(first, right), one, other)
    if left.kind == "power":
        base, exponent = left.children
        # x^2y is a monomial, but e^2x and e^x(1 - x) may well be meant as one exponent.
        is_monomial = exponent.kind == "number" and base.text != "e" and base.kind != "number"
        if exponent.kind != "group" and not is_monomial:
            other = f"{base.span}^({exponent.span}*{right.span})"
            raise ambiguous(stretch(left, right), f"({left.span})*{right.span}", other)
