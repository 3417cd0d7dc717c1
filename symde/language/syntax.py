"""Text to syntax trees, and syntax errors in plain words."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from symde.errors import ProblemError, Span
from symde.language.hints import hint
from symde.language.limits import MAX_CHARACTERS, MAX_DEPTH, TOO_NESTED
from symde.language.pasted.normalise import normalise
from symde.language.source import SourceSpan
from symde.language.tokens import Surroundings, Unclosed
from symde.language.tree import PRIME, Node, joint, stretch

EXPECTED = {
    "NAME": "a name",
    "NUMBER": "a number",
    "LPAR": "an opening bracket",
    "TIMES": "an operator",
    "RELATION": "'='",
    "COMMA": "a comma",
    "RPAR": "')'",
    "RSQB": "']'",
    "CLOSING_BAR": "'|'",
    "IN": "'in'",
    "SEPARATOR": "the end of the statement",
}


def read_statements(text: str) -> tuple[Node, ...]:
    check_length(text)
    return parse_plain(normalise(text))


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ProblemError(f"The text is too long: the limit is {MAX_CHARACTERS} characters.")


def parse_plain(text: str) -> tuple[Node, ...]:
    try:
        tree = _parser().parse(str(text))
    except Unclosed as error:
        message = f"This bracket, '{error.opener}', is never closed."
        raise ProblemError(message, _span(text, error.opener)) from None
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        message = (
            f"Unexpected character {text[start]!r}. Expected a name, a number or an operator, "
            f"in plain notation such as u_t = nu*u_xx.{hint(text, start)}"
        )
        raise ProblemError(message, SourceSpan(text, start, start + 1)) from None
    except UnexpectedToken as error:
        raise _unexpected(text, error) from None
    return tuple(_convert(part, text, 0) for part in tree.children if not isinstance(part, Token))


def only_expression(statements: tuple[Node, ...], text: str) -> Node:
    if [(node.kind, len(node.children)) for node in statements] != [("claim", 1)]:
        raise ProblemError("Expected one expression, such as 2*u.", SourceSpan(text, 0, len(text)))
    return statements[0].children[0]


@cache
def _parser() -> Lark:
    grammar = files("symde_grammar").joinpath("symde.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", postlex=Surroundings())


def _span(text: str, token: Token) -> Span:
    return SourceSpan(text, token.start_pos or 0, token.end_pos or 0)


def _unexpected(text: str, error: UnexpectedToken) -> ProblemError:
    token, span = error.token, _span(text, error.token)
    found = "end of the statement" if token.type in ("$END", "SEPARATOR") else f"'{token}'"
    if token.type == "$END":
        span = SourceSpan(text, span.end, span.end + 1)
    accepted = set(error.accepts or error.expected)
    if "TIMES" in accepted:  # an operand may follow too, as an implicit product: no help to say
        accepted -= {"NAME", "NUMBER", "LPAR"}
    *others, last = [words for kind, words in EXPECTED.items() if kind in accepted] or ["more"]
    options = f"{', '.join(others)} or {last}" if others else last
    return ProblemError(f"Unexpected {found}. Expected {options}.{hint(text, span.start)}", span)


def _convert(tree: Any, text: str, depth: int) -> Node:
    kind, parts = str(tree.data), tree.children
    if kind in ("name", "number"):
        return Node(kind, _span(text, parts[0]), text=_without_braces(parts[0]))
    if depth > MAX_DEPTH:
        raise ProblemError(TOO_NESTED.format(MAX_DEPTH))
    parts = [part if isinstance(part, Token) else _convert(part, text, depth + 1) for part in parts]
    first, last = (
        _span(text, part) if isinstance(part, Token) else part.span
        for part in (parts[0], parts[-1])
    )
    span = SourceSpan(text, first.start, last.end)
    children = tuple(part for part in parts if isinstance(part, Node))
    match kind:
        case "sum":
            signs = ["+", *parts[1::2]]
            terms = (_signed(sign, term) for sign, term in zip(signs, children, strict=True))
            return Node(kind, span, tuple(terms))
        case "signed":
            return _signed(parts[0], children[0])._replace(span=span)
        case "product":
            return _product(parts, span)
        case "compare":
            marks = tuple("=" if mark == "==" else str(mark) for mark in parts[1::2])
            return Node(kind, span, children, marks=marks)
        case "member":
            return Node(kind, span, children, marks=(" ".join(parts[1].split()),))
        case "members":
            point = Node("vector", stretch(children[0], children[-2]), children[:-1])
            marks = (" ".join(parts[-2].split()),)
            return Node("claim", span, (Node("member", span, (point, children[-1]), marks=marks),))
        case "side":
            return Node(kind, span, children, text=parts[1][1:])
        case "prime":
            return Node("derivative", span, children, marks=(PRIME,) * len(parts[1]))
        case "subscript":
            return Node(kind, span, children, text=_without_braces(parts[1])[1:])
        case "declaration":
            return Node(str(parts[0]), span, children[0].children)
        case "group" if len(children) > 1:
            return Node("vector", span, children)
    return Node(kind, span, children)


def _without_braces(token: Token) -> str:
    return re.sub("[{}, ]", "", token) if "{" in token else str(token)


def _signed(sign: str, node: Node) -> Node:
    return Node("negative", node.span, (node,)) if sign == "-" else node


def _product(parts: list[Any], span: Span) -> Node:
    """Signs are moved to the front, so that the factors of `-dy/dx` stand side by side."""
    factors: list[Node] = []
    marks: list[str] = []
    negative = False
    for before, part in zip([Token("TIMES", "*"), *parts], parts, strict=False):
        if isinstance(part, Token):
            continue
        if isinstance(before, Node) and str(part.span)[0] in ".0123456789":
            message = "Expected an operator, such as *, before this number."
            raise ProblemError(message + hint(span.text, part.span.start), part.span)
        marks.append(joint(before, part) if isinstance(before, Node) else str(before))
        while part.kind == "negative":
            negative, part = not negative, part.children[0]
        factors.append(part)
    return _signed("-" * negative, Node("product", span, tuple(factors), marks=tuple(marks)))
