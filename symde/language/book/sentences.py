"""Commas and joining words as the ends of statements, and ranges that are written in words."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from symde.language.book.marks import DOTTED, FOR, JOINED, KEY
from symde.language.functions import FUNCTIONS
from symde.language.pasted.patterns import GAP
from symde.language.source import Edit, Source

TOKEN = (
    r"subject\s+to\b|such\s+that\b|for\s+all\b|[A-Za-z]\w*|\d+(?:\.(?!\.)\d*)?(?:[eE][+-]?\d+)?"
    r"|\.\.+|[<>=!]=|\n|\S"
)
JOINERS = {",", "with", "and", "for", "where", "subject", "such", "if", "when"}
INEQUALITIES = {"<", "<=", ">", ">="}
RELATIONS = {*INEQUALITIES, "=", "==", "!=", "~", "in", "from"}
PLACES = {"on", "at"}


class Word(NamedTuple):
    """A token outside all brackets. A bracket with all that it holds is one."""

    text: str
    start: int
    end: int


def own_words(text: str) -> set[str]:
    """The names that the text defines, guesses, differentiates or gives a condition or a range."""
    opening = r"(?:^|[;,\n]|\b(?:with|and|where|to|unknown)\s)\s*+"
    stated = re.findall(rf"{opening}([A-Za-z]\w*+)(?:\([^()]*+\))?{GAP}(?:[=~]|in\b)", text)
    return {*stated, *re.findall(r"(?<![A-Za-z_])([A-Za-z]\w*+)'", text)}


def _counted(match: re.Match[str]) -> str:
    first, *others = map(int, re.findall(r"-?\d+", match[1] + match[2]))
    in_ones = others == list(range(first + 1, first + 1 + len(others)))
    return "$1.." if in_ones else "$0"


def parted(source: Source, own: Collection[str]) -> Source:
    """With a marked ";" between the statements of each sentence."""
    source = source.sub(r"(?<![\w.])(-?\d+)((?:,\s*-?\d+){0,3}),?\s*\.\.\.+\s*,", _counted, "...")
    source = source.sub(rf"(?<!\.)\.(?={GAP}(?:[;\n]|$))|(?<=[)\]A-Za-z])\.(?=\s)", ";", ".")
    source = with_conditionals(source, own)
    return source.edited([edit for words in _sentences(source) for edit in _edits(words, own)])


def with_conditionals(source: Source, own: Collection[str]) -> Source:
    """Mark the two words of each `a if c else b`."""
    if "if" in own or "else" in own:
        return source
    pattern = rf"\bif\b(?!{KEY})((?:(?!\bif\b|\belse\b)[^;\n])*?),?\s*\belse\b(?!{KEY})"
    return source.sub(pattern, f"if{KEY}$1 else{KEY}", "else")


def _sentences(source: Source) -> Iterator[list[Word]]:
    words: list[Word] = []
    depth = 0
    for match in re.finditer(TOKEN, source):
        text, (start, end) = match[0], match.span()
        if depth and text != ";":
            words[-1] = words[-1]._replace(end=end)
        elif text == ";" or (text == "\n" and not (words and words[-1].text in "+-*/^=")):
            yield words
            words, depth = [], 0
        elif text != "\n":
            is_marked = text in ("if", "else") and source[end : end + 1] == KEY
            is_called = text == "where" and source[end : end + 1] == "("
            is_decimal = text == "," and re.fullmatch(r"\d,\d", source[start - 1 : end + 1])
            suffix = KEY if is_marked or is_called or is_decimal else ""
            words.append(Word(text.split()[0] + suffix, start, end))
        depth = max(0, depth + (text in "([{") - (text in ")]}"))
    yield words


def _edits(words: list[Word], own: Collection[str]) -> Iterator[Edit]:
    texts = [word.text for word in words]
    if ":" in texts and "when" in texts[: texts.index(":")]:
        # An event runs to the end of its sentence, with all its own joining words.
        at = texts.index("when")
        kept = at - (at > 0 and texts[at - 1] in JOINERS)
        if kept:
            yield from _edits(words[:kept], own)
            yield words[kept - 1].end, words[at].start, ";"
        return
    cuts = [i for i, word in enumerate(words) if word.text in JOINERS and word.text not in own]
    clause = words[: cuts[0]] if cuts else words
    held = {word.text for word in clause}
    for cut, stop in zip(cuts, [*cuts[1:], len(words)], strict=False):
        joiner, following = words[cut], words[cut + 1 : stop]
        if _goes_on(clause, held, joiner.text, following):
            clause += [joiner, *following]
            held |= {word.text for word in following}
            continue
        yield from _range(clause, own)
        yield (
            joiner.start,
            joiner.end,
            ";" + (FOR if joiner.text in ("for", "if", "when") else JOINED),
        )
        clause, held = following, {word.text for word in following}
    yield from _range(clause, own)


def _goes_on(clause: list[Word], held: set[str], joiner: str, following: list[Word]) -> bool:
    """Whether a comma or a word belongs to the statement before it."""
    texts = [word.text for word in following]
    # At the start of a statement, "when" joins nothing.
    if not clause:
        return joiner == "when"
    if clause[-1].text in {*"+-*/^", *RELATIONS}:
        return True
    if joiner == "," and clause[0].text in ("periodic", "unknown"):
        return len(texts) == 1
    if joiner == ",":
        lists_names = len(clause) == 1 or clause[-2].text == ","
        return lists_names and held.isdisjoint(RELATIONS) and clause[-1].text.isidentifier()
    if joiner != "and" or not following:
        return False
    if f"if{KEY}" in held:
        words = [word.text for word in clause]
        return words.count(f"if{KEY}") > words.count(f"else{KEY}")
    if held & PLACES:
        is_condition = texts[1:2] in (["'"], ["("]) and texts[0] not in FUNCTIONS
        return PLACES.isdisjoint(texts) and not is_condition
    return "or" in {*held, *texts} and "=" not in {*held, *texts}


def _range(clause: list[Word], own: Collection[str]) -> Iterator[Edit]:
    """`x from 0 to 1`, `x = 0..1` and `x in 0..1`, in the brackets of a range."""
    texts = [word.text for word in clause]
    at = next((i for i, text in enumerate(texts) if text in RELATIONS), 0)
    if at % 2 == 0 or {*texts[1:at:2]} - {","} or texts[at] not in ("from", "=", "in"):
        return
    in_words = texts[at] == "from" and "from" not in own
    middles = [w for w in clause[at:] if (w.text == "to" if in_words else w.text[:2] == "..")]
    if len(middles) == 1:
        yield clause[at].start, clause[at].end, " in ["
        yield middles[0].start, middles[0].end, "," + (" " if in_words else DOTTED)
        yield clause[-1].end, clause[-1].end, "]"
