"""Every way to write a derivative, rewritten as the one "derivative" node."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from symde.errors import ProblemError
from symde.language.limits import MAX_ORDER, check_order
from symde.language.tree import GLUED, NORMAL, SPACED, Node, ambiguous, stretch

Factors = list[tuple[str, Node]]


@dataclass(frozen=True)
class Notation:
    """Reads `u_xx`, `(k*u)_x` and `dy/dx`, leaving alone the names that are `defined`."""

    variables: Collection[str]
    defined: Collection[str]

    def rewrite(self, node: Node) -> Node:
        if node.kind == "name":
            return self._name(node)
        if node.kind == "product" and "/" in node.marks:
            node = self._leibniz(node)
        if not node.children:
            return node
        children = tuple(map(self.rewrite, node.children))
        if node.kind != "subscript":
            return Node(node.kind, node.span, children, node.text, node.marks)
        marks = self._spell(node.text)
        if marks is None:
            message = f"A subscript here must spell variables with a range; {node.text} does not."
            raise ProblemError(message, node.span)
        return _derivative(children[0], marks, node)

    def split(self, name: str) -> tuple[str, tuple[str, ...]]:
        """`u_xt` as ("u", ("x", "t")). A name that is no derivative has no marks."""
        if "_" in name and name not in self.defined and name not in self.variables:
            for gap in reversed(list(re.finditer("_", name))[-MAX_ORDER:]):
                if marks := self._spell(name[gap.end() :]):
                    stem, earlier = self.split(name[: gap.start()])
                    return stem, earlier + marks
        return name, ()

    def _name(self, node: Node) -> Node:
        stem, marks = self.split(node.text)
        return _derivative(node._replace(text=stem), marks, node) if marks else node

    def _spell(self, suffix: str, prefix: str = "") -> tuple[str, ...] | None:
        """The variables that make up `suffix`, each after `prefix`; long names are tried first."""
        words = {prefix + name: name for name in sorted(self.variables, key=len, reverse=True)}
        if not prefix:
            words.setdefault("n", NORMAL)
        spelt: dict[int, tuple[str, ...]] = {0: ()}
        for start in range(len(suffix)):
            for word, mark in words.items():
                if start in spelt and suffix.startswith(word, start):
                    spelt.setdefault(start + len(word), (*spelt[start], mark))
        return spelt.get(len(suffix))

    def _leibniz(self, product: Node) -> Node:
        done: Factors = []
        rest = list(zip(product.marks, product.children, strict=True))[::-1]
        while rest:
            mark, factor = rest.pop()
            if mark == "/":
                self._refuse_bare_orders(done[-1][1], factor)
            if mark == "/" and self._differentials(factor) and (top := self._numerator(done)):
                done.append((top[0], self._quotient(*top[1:], factor, rest)))
            else:
                done.append((mark, factor))
        marks, factors = zip(*done, strict=True)
        return factors[0] if marks == ("*",) else product._replace(children=factors, marks=marks)

    def _refuse_bare_orders(self, above: Node, below: Node) -> None:
        top = re.fullmatch(r"d(\d+)([A-Za-z]\w*)?", above.text)
        bottom = re.match(r"d([A-Za-z]+)\^?\d", str(below.span))
        if top and bottom and above.text not in self.defined:
            form = f"d^{top[1]}{top[2] or ''}/d{bottom[1]}^{top[1]}"
            raise ProblemError(f"Write the orders as powers:  {form}", stretch(above, below))

    def _differentials(self, node: Node) -> tuple[str, ...]:
        """The variables of `dx`, `dx^2`, `dxdy`, `(dx dy)` or `dx(...)`; else none."""
        if node.kind == "name" and node.text not in self.defined:
            return self._spell(node.text, "d") or ()
        if node.kind in ("call", "group"):
            return self._differentials(node.children[0])
        if node.kind == "power" and (marks := self._differentials(node.children[0])):
            if node.children[0].kind == "call":
                raise ambiguous(node.span, "the derivative of a power", "a derivative's power")
            return marks + marks[-1:] * (_order(node.children[1]) - 1)
        if node.kind == "product" and "/" not in node.marks:
            parts = [self._differentials(child) for child in node.children]
            return sum(parts, ()) if all(parts) else ()
        return ()

    def _numerator(self, done: Factors) -> tuple[str, Node, int, Node | None] | None:
        """Takes `dy`, `d`, `d(...)`, `d^2 y` or `d^2` off the factors.

        Returns how it was joined, its first node, its order and what it differentiates.
        """
        mark, last = done[-1]
        if mark in (GLUED, SPACED) and _is_d(done[-2][1]):
            done.pop()
            mark, head = done.pop()
            return mark, head, _order(head.children[1]) if head.children else 1, last
        if _is_d(last):
            order, operand = _order(last.children[1]) if last.children else 1, None
        elif last.kind == "call" and len(last.children) == 2 and last.children[0].text == "d":
            order, operand = 1, last.children[1]
        elif last.kind == "name" and re.match("d[A-Za-z]", last.text):
            order, operand = 1, last._replace(text=last.text[1:])
        else:
            return None
        done.pop()
        return mark, last, order, operand

    def _quotient(
        self, head: Node, order: int, operand: Node | None, below: Node, rest: Factors
    ) -> Node:
        """The derivative whose denominator starts at `below` and may go on in `rest`."""
        marks = self._differentials(below)
        while len(marks) < order and _adjoins(rest) and (more := self._differentials(rest[-1][1])):
            marks, below = marks + more, rest.pop()[1]
        whole = head._replace(span=stretch(head, below))
        if len(marks) != order:
            message = f"The orders differ: {order} above the line and {len(marks)} below it."
            raise ProblemError(message, whole.span)
        arguments = below.children[1:] if below.kind == "call" else ()
        if operand is not None:
            derivative = _derivative(operand, marks, whole)
            if not arguments:
                return derivative
            derivative = derivative._replace(span=stretch(head, below.children[0]))
            return Node("call", whole.span, (derivative, *arguments))
        if len(arguments) == 1:
            return _derivative(arguments[0], marks, whole)
        if arguments or not _adjoins(rest):
            raise ProblemError("Expected what to differentiate, as in d/dx(k*u).", whole.span)
        operand = rest.pop()[1]
        if operand.kind != "group" and _adjoins(rest):
            one, other = operand.span, rest[-1][1].span
            readings = f"{whole.span}({one}*{other})", f"{whole.span}({one})*{other}"
            raise ambiguous(stretch(head, rest[-1][1]), *readings)
        return _derivative(operand, marks, head._replace(span=stretch(head, operand)))


def _adjoins(rest: Factors) -> bool:
    return bool(rest) and rest[-1][0] in (GLUED, SPACED)


def _is_d(node: Node) -> bool:
    return (node.children[0] if node.kind == "power" else node).text == "d"


def _order(node: Node) -> int:
    digits = node.unbracketed().text
    if not (digits.isdigit() and len(digits) < 20 and int(digits) > 0):
        raise ProblemError("The order of a derivative must be a positive whole number.", node.span)
    check_order(int(digits), node.span)
    return int(digits)


def _derivative(operand: Node, marks: tuple[str, ...], whole: Node) -> Node:
    check_order(len(marks), whole.span)
    return Node("derivative", whole.span, (operand,), marks=marks)
