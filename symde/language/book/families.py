"""Statements gathered into their sentences, and runs such as `i = 1..N` into families."""

import re
from collections.abc import Sequence

from symde.language.book.marks import DOTTED, FOR, JOINED
from symde.language.tree import Node, ambiguous, names_in, stretch

INDICES = {*"ijklmn"}


def sentences_of(nodes: Sequence[Node]) -> list[list[Node]]:
    sentences: list[list[Node]] = []
    for before, node in zip([None, *nodes], nodes, strict=False):
        between = node.span.text[before.span.end : node.span.start] if before else ";"
        # A line that ends in a comma goes on.
        is_joined = re.fullmatch(rf"[^;\n]*(?:;[{JOINED}{FOR}][^;]*)+", between)
        if is_joined or (FOR in between and _is_run(node)):
            sentences[-1].append(node)
        else:
            sentences.append([node])
    return sentences


def follows_for(node: Node) -> bool:
    before = node.span.text[max(0, node.span.start - 40) : node.span.start]
    return FOR in before[len(before.rstrip()) :]


def _is_run(node: Node) -> bool:
    return (
        node.kind == "range"
        and len(node.children) == 3
        and DOTTED in node.span.text[node.span.start : node.span.end]
    )


def with_families(sentence: Sequence[Node]) -> list[Node]:
    """A run covers the statements before it that use its index, or else those after it."""
    statements = list(sentence)
    for run in filter(_is_run, sentence):
        names, first, last = run.children
        used = False
        at = next(i for i, node in enumerate(statements) if node is run)
        for name in names.children:
            if not _is_index(name, run, statements):
                continue
            free = [i for i, node in enumerate(statements) if _uses(node, name.text)]
            for i in [i for i in free if i < at] or free:
                node = statements[i]
                held = node.children if node.kind == "family" else (node,)
                span = stretch(node, run) if i + 1 == at else node.span
                statements[i], used = Node("family", span, (*held, name, first, last)), True
        if used:
            del statements[at]
    return statements


def _uses(statement: Node, index: str) -> bool:
    if statement.kind == "family" and index in names_in(statement.children[1::3]):
        return False
    return statement.kind in ("claim", "guess", "family") and index in names_in([statement])


def _is_index(name: Node, run: Node, statements: Sequence[Node]) -> bool:
    parts = [part for statement in statements for part in statement.walk()]
    if any(part.kind == "index" and name.text in names_in(part.children[1:]) for part in parts):
        return True
    if name.text not in INDICES:
        return False
    for part in (part for part in parts if part.text.endswith(f"_{name.text}")):
        member = f"{part.text.rpartition('_')[0]}[{name.text}]"
        raise ambiguous(part.span, f"the member {member}", f"a derivative by {name.text}")
    return follows_for(run) and any(part.kind == "index" for part in parts)
