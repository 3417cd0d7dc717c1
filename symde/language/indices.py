"""Vector variables, arrays, families and sums over an index, written out in the syntax tree."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import prod
from typing import Any

import sympy

from symde.errors import ProblemError
from symde.language.derivatives import Notation
from symde.language.functions import BUILT_IN, FUNCTIONS, number
from symde.language.limits import (
    MAX_ENTRIES,
    MAX_MEMBERS,
    MAX_SPELT_OUT,
    MAX_VARIABLES,
    MAX_WRITTEN_OUT,
    TOO_MANY_ENTRIES,
    TOO_MANY_VARIABLES,
    Refusal,
)
from symde.language.members import (
    algebra_in,
    array_node,
    check_index,
    parameters_of,
    stated,
    variables_in,
)
from symde.language.operators import SERIES
from symde.language.shapes import Shapes
from symde.language.tree import Node, component, names_in

# The values of the indices of the sums around a node.
Indices = Mapping[str, Any]

NOT_WHOLE = (
    "Expected a known whole number here: one made of numbers, of names defined as such, "
    "and of the index of a sum or a family around it."
)


class Expansion:
    """Rewrites trees so that each component is a name, such as "x[3]", and each sum has terms.

    What stands for one of the `shapes` becomes that shape.
    """

    def __init__(
        self,
        statements: Sequence[Node],
        given: Mapping[str, sympy.Expr],
        shapes: Shapes,
        arrays: Mapping[str, Any],
        taken: Collection[str],
    ) -> None:
        self.given, self._budget, self.shapes = given, MAX_WRITTEN_OUT, shapes
        self.arrays, self.variables = arrays, variables_in(statements)
        self.has_families = any(node.kind == "family" for node in statements)
        self._algebra = algebra_in(stated(statements), taken, self.variables)
        self._parameters: Collection[str] = ()
        sides = list(_equalities(statements))
        for left, _ in sides:
            if left.text in arrays:
                raise ProblemError(f"{left.text} is defined here and in given too.", left.span)
        self._values = {left.text: right for left, right in sides if left.kind == "name"}
        # As a definition, k_x = 2 needs a k that is nothing else.
        used = {*names_in(statements)} - {*self._values}
        self._own = {*given, *(k for k in self._values if k.rpartition("_")[0] not in used)}
        self._lengths: dict[str, int] = {}
        # What an index picks a component of, where it does not name a member.
        self._wholes = {*self._values, *taken, *self.variables, *FUNCTIONS, "normal", "pi"}
        self._wholes -= {"gamma"} - {*self._values, *taken}
        ranges = [node.children for node in statements if node.kind == "range"]
        for names, *_, size in (parts for parts in ranges if len(parts) == 4):
            length = self.whole(size, {})
            if length < 1:
                raise ProblemError("A vector needs at least one component.", size.span)
            self._lengths |= {name.text: length for name in names.children}
            if sum(self._lengths.values()) > MAX_VARIABLES:
                raise ProblemError(TOO_MANY_VARIABLES, size.span)
        scalars = (name for parts in ranges if len(parts) == 3 for name in parts[0].children)
        for name in (*scalars, *(left for left, _ in sides)):
            if name.text in self._lengths:
                message = f"{name.text} is a vector variable, and can have no other range or value."
                raise ProblemError(message, name.span)
        # With f(p) = dot(p, p), the call f(x) passes one vector, and not its components.
        self._functions = {
            left.children[0].text
            for left, _ in sides
            if left.kind == "call"
            and all(part.kind == "name" for part in left.children)
            and self._lengths.keys().isdisjoint(part.text for part in left.children)
        }

    def __call__(self, node: Node) -> Node:
        self._budget, self._parameters = MAX_WRITTEN_OUT, parameters_of(node)
        return self._expand(node, {})

    def statements(self, node: Node) -> Iterator[Node]:
        """Itself, or each member of a family."""
        if node.kind != "family":
            yield self(node)
            return
        body, *runs = node.children
        members: list[Indices] = [{}]
        for name, *ends in zip(runs[::3], runs[1::3], runs[2::3], strict=True):
            longer: list[Indices] = []
            for own in members:
                first, last = self.ends(ends, own, node)
                if len(longer) + last - first >= MAX_SPELT_OUT:
                    raise ProblemError(too_many_members(last - first + 1), node.span)
                longer += ({**own, name.text: i} for i in range(first, last + 1))
            members = longer
        for indices in members:
            self._budget, self._parameters = MAX_WRITTEN_OUT, parameters_of(body)
            yield self._expand(body, indices)._replace(span=node.span)

    def ends(self, ends: Sequence[Node], indices: Indices, around: Node) -> tuple[int, int]:
        first, last = (self.whole(end, indices) for end in ends)
        if last < first - 1:
            raise ProblemError(f"The index runs backwards, from {first} to {last}.", around.span)
        return first, last

    def stem(self, node: Node, indices: Indices) -> tuple[str, tuple[str, ...]] | None:
        """For a member such as `q[i]` or `u_xx[i]`: its family, and the marks of a derivative."""
        if node.kind != "index" or (base := node.children[0]).kind != "name":
            return None
        stem, marks = Notation(self.variables, self._own).split(base.text)
        is_whole = stem in self._wholes or stem in self._parameters or stem in indices
        return None if is_whole or "[" in stem else (stem, marks)

    def _expand(self, node: Node, indices: Indices) -> Node:
        self._budget -= bool(indices)
        if self._budget < 0:
            message = f"Written out, this is too large: the limit is {MAX_WRITTEN_OUT} symbols."
            raise ProblemError(message, node.span)
        if node.text not in indices:
            node = self.shapes(node) or node
        if node.kind == "name":
            return self._name(node, indices)
        if not node.children:
            return node
        first, *rest = node.children
        if node.kind == "index" and first.text in self._lengths:
            return self._component(node, indices)
        if node.kind == "index" and first.text in self.arrays:
            return self._entry(node, indices)
        if (stem := self.stem(node, indices)) and (member := self._member(stem[0], node, indices)):
            return Node("derivative", node.span, (member,), marks=stem[1]) if stem[1] else member
        if node.kind == "call" and first.text in self._algebra:
            arguments = tuple(self._expand(child, indices) for child in rest)
            return Node("algebra", node.span, arguments, first.text)
        if node.kind == "call" and self.is_series(node):
            return self._series(node, indices)
        children = [self._expand(child, indices) for child in node.children]
        is_function = first.text in BUILT_IN or first.text in self._functions
        takes_point = node.kind == "call" and not is_function
        if self._lengths and (takes_point or node.kind in ("names", "periodic")):
            children = [part for child in children for part in _components(child)]
        return node._replace(children=tuple(children[:3] if node.kind == "range" else children))

    def is_series(self, call: Node) -> bool:
        name = call.children[0].text
        return name in SERIES and len(call.children) == 5 and name not in self._functions

    def _name(self, node: Node, indices: Indices) -> Node:
        name = node.text
        if name in indices:
            return Node("number", node.span, text=str(indices[name]))
        if name in self.arrays and name not in self._parameters:
            return self._array(self.arrays[name], node)
        if name in self._lengths:
            texts = (component(name, i + 1) for i in range(self._lengths[name]))
            return Node("vector", node.span, tuple(node._replace(text=text) for text in texts))
        if "[" in name:  # as in u_{x[i]}
            text = re.sub(r"(?<=\[)\w+(?=\])", lambda i: str(indices.get(i[0], i[0])), name)
            return node._replace(text=text)
        stem, _, suffix = name.rpartition("_")
        if stem and name not in self._own:
            for vector in (each for each in self._lengths if suffix and not suffix.strip(each)):
                raise ProblemError(
                    f"{vector} is a vector. Write {vector}[1] for a component, and "
                    f"diff({stem}, {vector}[1]), grad({stem}) or lap({stem}) for a derivative.",
                    node.span,
                )
        return node

    def _member(self, stem: str, node: Node, indices: Indices) -> Node | None:
        try:
            own = [self.whole(position, indices) for position in node.children[1:]]
        except ProblemError:
            if indices:
                raise
            return None
        return Node("name", node.span, text=component(stem, *own))

    def _entry(self, node: Node, indices: Indices) -> Node:
        return self._array(self._read(node, indices), node)

    def _read(self, node: Node, indices: Indices) -> Any:
        own = [self.whole(position, indices) for position in node.children[1:]]
        check_index(array := self.arrays[node.children[0].text], own, node)
        return array[tuple(i - 1 for i in own)]

    def _array(self, array: Any, node: Node) -> Node:
        if array.size > MAX_ENTRIES:
            raise ProblemError(TOO_MANY_ENTRIES, node.span)
        return array_node(array.tolist(), node)

    def _component(self, node: Node, indices: Indices) -> Node:
        base, position, *others = node.children
        if others:
            raise ProblemError(f"{base.text} is a vector, and takes one index.", node.span)
        index, length = self.whole(position, indices), self._lengths[base.text]
        if not 1 <= index <= length:
            raise ProblemError(
                f"The index {index} is out of range: the components of {base.text} are numbered "
                f"1 to {length}.",
                node.span,
            )
        return Node("name", node.span, text=component(base.text, index))

    def _series(self, node: Node, indices: Indices) -> Node:
        callee, body, by, *ends = node.children
        if by.kind != "name":
            raise ProblemError(f"Expected a name, as in {callee.text}(i^2, i, 1, 9).", by.span)
        first, last = self.ends(ends, indices, node)
        terms = [self._expand(body, {**indices, by.text: i}) for i in range(first, last + 1)]
        return self.joined(node, terms)

    def joined(self, node: Node, terms: Sequence[Node]) -> Node:
        """The sum or the product that a series comes to."""
        callee = node.children[0]
        parts = tuple(Node("group", node.span, (term,)) for term in terms)
        if not parts:
            whole = Node("number", node.span, text=str(int(callee.text == "prod")))
        elif callee.text == "sum":
            whole = Node("sum", node.span, parts)
        else:
            whole = Node("product", node.span, parts, marks=("*",) * len(parts))
        return Node("group", node.span, (whole,))

    def whole(self, node: Node, indices: Indices) -> int:
        if (value := self.fraction(node, indices)).denominator != 1:
            raise ProblemError(NOT_WHOLE, node.span)
        return value.numerator

    def fraction(self, node: Node, indices: Indices) -> Fraction:
        try:
            return self._number(node, indices)
        except (Refusal, ZeroDivisionError, RecursionError):
            raise ProblemError(NOT_WHOLE, node.span) from None

    def _number(self, node: Node, indices: Indices) -> Fraction:
        self._budget -= 1
        if node.kind == "name" and node.text in indices:
            return Fraction(indices[node.text])
        if node.kind == "name" and node.text in self._values and self._budget > 0:
            return self._number(self._values[node.text], {})
        if node.kind == "index" and node.children[0].text in self.arrays:
            entry = self._read(node, indices)
            if entry.ndim or entry.imag:
                raise Refusal(NOT_WHOLE)
            return Fraction(entry.real.item())
        known = number(node.text) if node.kind == "number" else self.given.get(node.text)
        if known is not None and (known.is_Rational or known.is_Float):
            return Fraction(str(known))
        is_mod = node.kind == "call" and node.children[0].text == "mod"
        parts = [self._number(child, indices) for child in node.children[is_mod:]]
        if any(max(abs(part.numerator), part.denominator) > 1e18 for part in parts):
            raise Refusal(NOT_WHOLE)
        match node.kind:
            case "group" | "sum":
                return sum(parts, Fraction(0))
            case "negative":
                return -parts[0]
            case "product":
                pairs = zip(node.marks, parts, strict=True)
                return Fraction(prod(1 / part if mark == "/" else part for mark, part in pairs))
            case "call" if len(parts) == 2:
                return parts[0] % parts[1]
            case "power" if parts[1] in range(64):
                return parts[0] ** int(parts[1])
        raise Refusal(NOT_WHOLE)


def too_many_members(count: int) -> str:
    if count > MAX_MEMBERS:
        return f"This family is too large: the limit is {MAX_MEMBERS} members."
    return (
        f"The limit is {MAX_SPELT_OUT} members for this family. Only smooth real ODEs, with a "
        f"number for each initial value, may have up to {MAX_MEMBERS}."
    )


def _equalities(statements: Iterable[Node]) -> Iterator[tuple[Node, ...]]:
    """The two sides of each statement that may be a definition."""
    for node in statements:
        if node.kind == "claim" and len(node.children) == 1 and node.children[0].marks == ("=",):
            yield node.children[0].children


def _components(node: Node) -> tuple[Node, ...]:
    return node.children if node.kind == "vector" else (node,)
