"""The order in which pasted notation is rewritten."""

import re

from symde.language.pasted.characters import GREEK_RULES, SIGN_RULES
from symde.language.pasted.latex import BRACE_RULES, COMMAND_RULES, FUNCTION_RULES, LEFTOVER_RULES
from symde.language.pasted.operators import LAST_RULES, OPERATOR_RULES
from symde.language.pasted.scripts import SCRIPT_RULES, SCRIPT_WORD
from symde.language.source import Source


def normalise(text: str) -> str:
    """The text in plain notation: a `Source`, unless it was plain already."""
    if not (typeset := is_typeset(text)) and not re.search(SCRIPT_WORD, text):
        return text
    source = uncommented(text)
    if typeset:
        source = spelt(source.rewrite(SIGN_RULES)).settle(FUNCTION_RULES)
    return with_operators(source, typeset)


def is_typeset(text: str) -> bool:
    return not text.isascii() or bool(re.search(r"[\\$]|\^\{", text))


def uncommented(text: str) -> Source:
    return Source.of(text).sub(r"#[^\n]*", "")


def spelt(source: Source) -> Source:
    """With Latin letters and brackets for commands, Greek letters and braces."""
    return source.rewrite(COMMAND_RULES + GREEK_RULES).settle(BRACE_RULES)


def with_operators(source: Source, typeset: bool) -> Source:
    """With calls for the signs of calculus, and the language's names for those of scripts."""
    if typeset:
        source = source.rewrite(LEFTOVER_RULES).settle(OPERATOR_RULES).rewrite(LAST_RULES)
    return source.settle(SCRIPT_RULES)
