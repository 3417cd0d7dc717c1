"""What a token means by its surroundings: brackets, bars, and lines that go on."""

from collections.abc import Iterator

from lark import Token
from lark.lark import PostLex

OPENERS = {"LPAR", "LSQB", "CALL", "INDEX", "BAR", "EVALUATED"}
OPERAND_ENDS = {"NAME", "NUMBER", "PRIMES", "SUBSCRIPT", "RPAR", "RSQB", "CLOSING_BAR", "SIDE"}
CALLABLE_ENDS = {"NAME", "PRIMES", "SUBSCRIPT"}
INDEXED = {"NAME", "SIDE"}
CONTINUED_AFTER = {"SIGN", "TIMES", "POWER", "RELATION", "COMMA", "TILDE", "AND", "OR", "COLON"}


class Unclosed(Exception):
    """A bracket or bar is still open where its statement ends."""

    def __init__(self, opener: Token) -> None:
        self.opener = opener


class Surroundings(PostLex):
    """Retypes the tokens that an LALR parser could not tell apart, and joins continued lines."""

    always_accept = ()

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[Token] = []
        last, index_end, is_family = Token("SEPARATOR", ""), None, False
        for token in stream:
            kind = token.type
            if kind == "SEPARATOR":
                if token == "\n" and (opened or last.type in CONTINUED_AFTER):
                    continue
                if opened:
                    raise Unclosed(opened[-1])
                is_family = False
            elif kind in ("TIME", "WHEN") and last.type != "SEPARATOR":
                token.type = "NAME"
            elif kind == "FOR":
                is_family = True
            elif kind in ("IN", "WITHIN") and is_family:
                token.type = "IN_RUN"
            elif kind == "LPAR" and (last.type in CALLABLE_ENDS or last is index_end):
                token.type = "CALL"
            elif kind == "LSQB" and last.type in INDEXED and last.end_pos == token.start_pos:
                token.type = "INDEX"
            elif kind == "BAR" and opened and opened[-1] == "|" and last.type in OPERAND_ENDS:
                token.type = "CLOSING_BAR"

            if token.type in OPENERS:
                opened.append(token)
            elif token.type in ("RPAR", "RSQB", "CLOSING_BAR") and opened:
                index_end = token if opened.pop().type == "INDEX" else None
            last = token
            yield token
        if opened:
            raise Unclosed(opened[-1])
