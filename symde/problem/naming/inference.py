"""The shape of each unknown, from what it is added to, multiplied by and set equal to.

Shapes pass up and down the trees until nothing changes. Nothing is refused here: the first shape
that a name gets stays, and the reader finds what does not fit.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from symde.errors import ProblemError
from symde.language.functions import FUNCTIONS
from symde.language.limits import MAX_ENTRIES, TOO_MANY_ENTRIES
from symde.language.tree import Dimensions, Node, sign_between
from symde.problem.naming.names import Names
from symde.problem.naming.statements import Statements
from symde.problem.naming.tensors import Layouts, dimensions_of, layout_of, layouts_of
from symde.problem.naming.usage import head

# None while it is open.
Found = Dimensions | None
# The steps of guessing, where nothing settles a shape: what div, dot or a matrix acts on is a
# vector; then a name with components has those that the text names; then what grad acts on is a
# number.
SURE, ACTED_ON, LISTED, PLAIN = range(4)


def find_layouts(names: Names, statements: Statements) -> tuple[Layouts, set[str]]:
    """For the unknowns that the text uses whole and that are no numbers; and all such names."""
    inference = _Inference(names)
    listed = layouts_of(names.definitions) | layouts_of(names.unknowns)
    sides = [(own.left, own.right) for own in statements.equalities + statements.guesses]
    sides += [
        (Node("name", own.span, text=name), own.body)
        for name, own in names.definitions.items()
        if not own.parameters
    ]
    # Conditions first: what they say of a shape is the least likely to be a slip.
    sides.sort(key=lambda pair: pair[0].kind not in ("call", "name"))
    while inference.step <= PLAIN:
        before, inference.calls = len(inference.shapes), {}
        if inference.step == LISTED:
            inference.shapes = {k: dimensions_of(v) for k, v in listed.items()} | inference.shapes
        for pair in sides:
            inference.alike(pair, None, {})
        inference.step = SURE if len(inference.shapes) > before else inference.step + 1
    layouts = {}
    for name, span in names.unknowns.items():
        if shape := inference.shapes.get(name):
            if prod(shape) > MAX_ENTRIES:
                raise ProblemError(TOO_MANY_ENTRIES, span)
            is_listed = name in listed and dimensions_of(listed[name]) == shape
            layouts[name] = listed[name] if is_listed else layout_of(name, shape)
    return layouts, {name for name, shape in inference.shapes.items() if shape}


def _plain(shape: Found) -> Found:
    return () if shape and prod(shape) == 1 else shape


class _Inference:
    def __init__(self, names: Names) -> None:
        self.names, self.space, self.step = names, len(names.spatial), SURE
        self.shapes: dict[str, Dimensions] = {}
        self.calls: dict[object, Found] = {}

    def alike(self, nodes: Sequence[Node], wanted: Found, bound: Mapping[str, Any]) -> Found:
        found = [self.visit(node, wanted, bound) for node in nodes]
        shape = max((own for own in found if own is not None), key=len, default=None)
        if wanted is None and shape is not None:
            for node in (node for node, own in zip(nodes, found, strict=True) if own is None):
                self.visit(node, shape, bound)
        return shape

    def visit(self, node: Node, wanted: Found, bound: Mapping[str, Any]) -> Found:
        """Its shape. If that is open, it becomes the one that is `wanted`."""
        children, wanted = node.children, _plain(wanted)
        match node.kind:
            case "number":
                return None if not node.text.strip("0.") else ()
            case "name":
                return self._name(node.text, wanted, bound)
            case "group" | "negative" | "derivative" | "placed":
                return self.visit(children[0], wanted, bound)
            case "sum":
                return self.alike(children, wanted, bound)
            case "vector":
                rows = self.alike(children, wanted[1:] if wanted else None, bound)
                return (len(children), *(rows or ()))
            case "product":
                return self._product(node, wanted, bound)
            case "power" if children[1].text == "T":
                return self._operator("transpose", children[:1], wanted, bound)
            case "power":
                return self.visit(children[0], wanted, bound)
            case "algebra":
                return self._operator(node.text, children, wanted, bound)
            case "call":
                return self._call(node, wanted, bound)
            case "side":
                return _plain((self.space,))
        found = [self.visit(child, None, bound) for child in children]
        return found[0] and found[0][len(children) - 1 :] if node.kind == "index" else ()

    def _name(self, name: str, wanted: Found, bound: Mapping[str, Any]) -> Found:
        if name in bound:
            argument, outside, shape = bound[name]
            return self.visit(argument, wanted, outside) if shape is None and wanted else shape
        if name in self.names.unknowns or name in self.names.definitions:
            if wanted is not None:
                self.shapes.setdefault(name, wanted)
            return self.shapes.get(name)
        return _plain((self.space,)) if name == "normal" else ()

    def _call(self, node: Node, wanted: Found, bound: Mapping[str, Any]) -> Found:
        callee, *arguments = node.children
        name, names = head(callee).text, self.names
        if (definition := names.definitions.get(name)) and definition.parameters:
            shapes = tuple(self.visit(own, None, bound) for own in arguments)
            if (key := (name, shapes, wanted, None in shapes and node.span)) not in self.calls:
                values = zip(arguments, [bound] * len(shapes), shapes, strict=True)
                inner = dict(zip(definition.parameters, values, strict=False))
                self.calls[key] = self.visit(definition.body, wanted, inner)
            return self.calls[key]
        if name in names.given.functions or (name in FUNCTIONS and name not in names.own):
            return self.visit(arguments[0], wanted, bound) if name != "abs" else ()
        if name and name not in names.own and name not in bound:
            return self._operator(name, arguments, wanted, bound)
        is_read = name in names.unknowns and not names.is_product(node)
        if is_read or len(arguments) > 1 or arguments[0].kind == "number":
            return self.visit(callee, wanted, bound)
        return self._product(node._replace(marks=("*", "*")), wanted, bound)

    def _product(self, node: Node, wanted: Found, bound: Mapping[str, Any]) -> Found:
        pairs = zip(node.marks, node.children, strict=True)
        found = [(own, self.visit(own, () if mark == "/" else None, bound)) for mark, own in pairs]
        factors = [(own, shape) for own, shape in found if shape != ()]
        if len(factors) < 2:
            return self.visit(factors[0][0], wanted, bound) if factors else ()
        shapes = [shape for _, shape in factors]
        sign = sign_between(factors[0][0], factors[1][0])
        if sign and len(factors) == 2 and shapes != [None, None]:
            return self._operator(sign, [own for own, _ in factors], wanted, bound)
        if None in shapes:
            *_, before, last = shapes
            if wanted and before and before[1:] and last is None and wanted != before:
                self.visit(factors[-1][0], (before[1], *wanted[1:]), bound)
            elif self.step >= ACTED_ON and before and before[1:] and last is None and not wanted:
                self.visit(factors[-1][0], before[1:] if self.step < PLAIN else (), bound)
            if self.step < PLAIN:
                return None
        shape: Dimensions = ()
        for own in filter(None, shapes):
            shape = (*shape[:-1], *own[1:]) if shape[1:] else (*shape, *own[bool(shape) :])
        return _plain(shape)

    def _operator(
        self, name: str, arguments: Sequence[Node], wanted: Found, bound: Mapping[str, Any]
    ) -> Found:
        space, first = self.space, arguments[0]
        guess = (space,) if self.step >= ACTED_ON else None

        def operand(shape: Found) -> Found:
            return self.visit(first, shape, bound)

        match name:
            case "grad":
                shape = operand(wanted[:-1] if wanted else () if self.step == PLAIN else None)
                return None if shape is None else _plain((*shape, space))
            case "div":
                shape = operand(guess if wanted is None else (*wanted, space))
                return shape and shape[:-1]
            case "curl":
                across: dict[Found, Found] = {(): (2,), (2,): ()} if space == 2 else {(3,): (3,)}
                shape = operand((3,) if space == 3 else across.get(wanted, guess))
                return None if shape is None else across.get(shape)
            case "transpose":
                shape = operand(wanted and (wanted[1:] if wanted[0] == 1 else wanted[::-1]))
                return shape and (shape[::-1] if shape[1:] else (1, *shape))
            case "trace" | "det":
                operand((space, space) if guess and space > 1 else None)
                return ()
            case "eye":
                size = self.names.expansion.whole(first, {}) if first.kind != "vector" else 1
                return _plain((size, size))
            case "where":
                return self.alike(arguments[1:], wanted, bound)
            case "dot" | "cross" | "outer" if len(arguments) == 2:
                return self._pair(name, arguments, wanted, bound)
        return operand(wanted)

    def _pair(
        self, name: str, arguments: Sequence[Node], wanted: Found, bound: Mapping[str, Any]
    ) -> Found:
        one, other = (self.visit(own, None, bound) for own in arguments)
        if one is not None and other is not None:
            if name == "cross":
                return () if one == other == (2,) else one or other
            return _plain((*one, *other) if name == "outer" else (*one[:-1], *other[1:]))
        left: Found = None
        right: Found = None
        if name == "outer" and wanted:
            left, right = wanted[:1], wanted[1:]
        elif name == "cross" and (3,) in (one, other, wanted):
            left = right = (3,)
        elif name == "dot" and (one or other) and (wanted is not None or self.step >= ACTED_ON):
            rest = wanted or ()
            left = other and (*rest[: len(rest) - len(other) + 1], other[0])
            right = one and (one[-1], *rest[len(one) - 1 :])
        elif name == "dot" and head(arguments[0]).kind == "call" and self.step >= ACTED_ON:
            right = (self.space,)
        self.visit(arguments[0], left, bound)
        self.visit(arguments[1], right, bound)
        return None
