"""Letters that are run together, as in `2xy`, parted into factors."""

import re
from collections.abc import Iterator, Sequence

from symde.language.book.vocabulary import Vocabulary
from symde.language.functions import BUILT_IN, SPECIAL
from symde.language.source import GLUE, Edit
from symde.language.tree import Node


def partings(nodes: Sequence[Node], vocabulary: Vocabulary) -> list[Edit]:
    """Where to part each name that means nothing, and whose letters all mean something."""
    variables, stated, differentiated = vocabulary
    known = variables | stated | differentiated
    whole = variables | stated | BUILT_IN | {"boundary", "rest"}
    return sorted(
        (node.span.start + cut, node.span.start + cut, GLUE)
        for statement in nodes
        for node in statement.walk()
        if node.kind == "name" and whole.isdisjoint({node.text, node.text + SPECIAL})
        for cut in _cuts(node, known, whole, vocabulary)
    )


def _cuts(node: Node, known: set[str], whole: set[str], vocabulary: Vocabulary) -> Iterator[int]:
    stem, mark, suffix = node.text.partition("_")
    text, start, end = node.span.text, node.span.start, node.span.end
    if stem in whole or not stem.isalpha():
        return
    above, below = re.match(r"\s*/\s*\(?\s*d", text[end : end + 9]), text[max(0, start - 9) : start]
    if stem[0] == "d" and (above or re.search(r"/\s*\(?\s*$", below)):
        return
    letters = re.findall("." if "d" in known else "d.$|.", stem)
    *others, last = letters
    is_exponential = last == "e" and text.startswith(("^", "**"), end)
    ends_well = last[-1] in known or last[-1] + mark + suffix in known or is_exponential
    if not (ends_well and known.issuperset(others)):
        return
    # ux and uxx are as likely to be derivatives that lack their underscore.
    variables = vocabulary.variables
    lacks_mark = (
        stem[0] in vocabulary.differentiated | vocabulary.stated and {*stem[1:]} <= variables
    )
    is_function = stem[0] in vocabulary.differentiated or f"{stem[0]}(" in text
    if not (lacks_mark and is_function and (len(variables) > 1 or len(stem) > 2)):
        yield from range(1, len(letters))
