"""Forms within an expression: conditionals, special functions, du/dn, and differentials."""

from collections.abc import Collection

from symde.errors import ProblemError
from symde.language.book.vocabulary import Vocabulary
from symde.language.functions import COVERED, FUNCTIONS, SPECIAL
from symde.language.tree import Node, ambiguous, stretch


def call(name: str, whole: Node, *arguments: Node) -> Node:
    return Node("call", whole.span, (Node("name", whole.span, text=name), *arguments))


def in_plain_forms(node: Node, own: Collection[str], vocabulary: Vocabulary) -> Node:
    """`own` holds the names that the text has taken for itself."""
    if not node.children:
        return node
    if node.kind == "choice":
        node = _chosen(node)
    node = node._replace(children=tuple(in_plain_forms(c, own, vocabulary) for c in node.children))
    if node.kind == "call" and node.children[0].text not in own:
        return _special(node, own)
    if node.kind == "product" and "/" in node.marks and "n" not in vocabulary.variables:
        return node if "dn" in own else _along_normal(node)
    return node


def _chosen(node: Node) -> Node:
    """The last of some cases holds on all that the others leave, which it is checked to do."""
    whole, rows = node, []
    while node.kind == "choice":
        rows.append(node.children[:2])
        if len(node.children) == 2:
            conditions = tuple(_closure(condition) for _, condition in rows)
            one = Node("number", whole.span, text="1")
            signs = one, Node("negative", whole.span, (one,))
            margin = call("where", whole, Node("or", whole.span, conditions), *signs)
            node = Node("sum", whole.span, (rows.pop()[0], call(COVERED, whole, margin)))
            break
        node = node.children[2]
    for value, condition in reversed(rows):
        node = call("where", whole, condition, value, node)
    return node


def _closure(condition: Node) -> Node:
    """With its edge, for a value there changes no solution."""
    if condition.kind == "compare":
        marks = (mark + "=" * (mark in "<>") for mark in condition.marks)
        return condition._replace(marks=tuple(marks))
    return condition._replace(children=tuple(map(_closure, condition.children)))


def _special(node: Node, own: Collection[str]) -> Node:
    callee, *arguments = node.children
    if callee.text == "sinc":
        x = "x" if len(arguments) > 1 else str(arguments[0].span)
        x = x if x.isalnum() else f"({x})"
        raise ambiguous(node.span, f"sin({x})/{x}", f"sin(pi*{x})/(pi*{x})")
    if callee.text == "hankel1":
        if "I" in own:
            raise ProblemError("hankel1 needs the imaginary unit. Rename your I.", node.span)
        factors = Node("name", node.span, text="I"), call("bessely", node, *arguments)
        imaginary = Node("product", node.span, factors, marks=("*", "*"))
        terms = call("besselj", node, *arguments), imaginary
        return Node("group", node.span, (Node("sum", node.span, terms),))
    if callee.text + SPECIAL in FUNCTIONS.keys() - {COVERED}:
        return node._replace(children=(callee._replace(text=callee.text + SPECIAL), *arguments))
    return node


def _along_normal(product: Node) -> Node:
    done: list[tuple[str, Node]] = []
    for mark, factor in zip(product.marks, product.children, strict=True):
        above = done[-1][1].text if done else ""
        if mark == "/" and factor.text == "dn" and above[:1] == "d" and above[1:]:
            mark, top = done.pop()
            factor = Node("name", stretch(top, factor), text=f"{above[1:]}_n")
        done.append((mark, factor))
    marks, factors = zip(*done, strict=True)
    return factors[0] if len(factors) == 1 else product._replace(children=factors, marks=marks)


def without_differentials(statement: Node, vocabulary: Vocabulary) -> Node:
    """`M dx + N dy = 0`, divided by the differential of its variable."""
    body = statement.children[0]
    if statement.kind != "claim" or body.marks != ("=",):
        return statement
    variables, stated, differentiated = vocabulary
    names = {node.text for node in body.walk() if node.kind == "name"}
    # The dy of `dy = y dx` is no definition.
    taken = stated - {body.children[0].text} | variables
    known = variables | stated | differentiated
    differentials = {name for name in names - taken if name[0] == "d" and name[1:] in known}
    by = [name for name in differentials if name[1:] in variables]
    sides = [side for side in body.children if side.text != "0"]
    if len(by) != 1 or len(differentials) < 2:
        return statement
    if {_degree(side, differentials) for side in sides} != {1}:
        return statement

    def divided(node: Node) -> Node:
        if node.kind != "name" or node.text not in differentials:
            return node._replace(children=tuple(map(divided, node.children)))
        inner = Node("product", node.span, (node, node._replace(text=by[0])), marks=("*", "/"))
        one = Node("number", node.span, text="1")
        return Node("group", node.span, (one if node.text == by[0] else inner,))

    return divided(statement)


def _degree(node: Node, differentials: Collection[str]) -> int | None:
    """How many differentials each term has as factors; None if they differ."""
    degrees = [_degree(child, differentials) for child in node.children]
    if node.kind == "name":
        return int(node.text in differentials)
    if node.kind in ("sum", "group", "negative"):
        return degrees[0] if len({*degrees}) == 1 else None
    if node.kind == "product" and None not in degrees:
        return sum(
            (d or 0) * (-1 if m == "/" else 1) for m, d in zip(node.marks, degrees, strict=True)
        )
    return 0 if {*degrees} <= {0} else None
