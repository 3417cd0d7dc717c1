"""Functions without brackets, as in `sin 3x`, and with a power on the name, as in `sin^2 x`."""

import re
from collections.abc import Collection

from symde.language.functions import FUNCTIONS, SPECIAL
from symde.language.pasted.latex import FUNCTION
from symde.language.pasted.patterns import BRACKET, GAP, NAME, NUMBER, two_readings
from symde.language.source import GLUE, Source

# These are far more often constants that lack a value.
LETTERS = {"gamma", "delta", "re", "im", "cases"}
UNARY = {name.rstrip(SPECIAL) for name, each in FUNCTIONS.items() if each.arity == 1} - LETTERS
POWER = rf"(?:(?:\^|\*\*)(?:-?(?:{NUMBER}|{NAME})|{BRACKET}))"
NAME_POWER = r"(?:\^|\*\*)(?:\d++|\(\d++\)|-1|\(-1\))"
# An argument with none of the usual variables is as likely to be the start of a longer one.
VARIABLE = r"(?:[xyzrst]|theta|phi)(?![A-Za-z])"


def with_brackets(source: Source, own: Collection[str]) -> Source:
    source = source.sub(FUNCTION, f"{GLUE}$1", "\\")
    used = "|".join(sorted(UNARY.intersection(re.findall(r"[A-Za-z]\w*", source)) - {*own}))
    name = rf"(?<![A-Za-z_])({used})(?![A-Za-z0-9_])"
    if not used or not re.search(rf"{name}(?!\()", source):
        return source
    # Another function or a differential ends the argument.
    stop = rf"(?!(?:{used}|d[A-Za-z]|dtheta|dphi|if|else)(?![A-Za-z0-9_]))"
    factor = rf"(?>√?(?:{NUMBER}|{NAME}'*+|{BRACKET}){POWER}?)"
    first = rf"(?>(?:{used}){BRACKET}{POWER}?|\|[^|;\n=]++\||{stop}{factor})"
    run = rf"{first}((?:{GLUE}*+{stop}{factor})*+)"
    after = rf"(?=({GAP}[/*·]{GAP}{stop}{factor})|{GAP}{stop}({factor})|)"
    return source.settle(
        [
            (rf"{name}({NAME_POWER}){GAP}(?=\()({BRACKET})", _powered),
            (rf"{name}({NAME_POWER})?{GAP}(?!\()({run}){after}", _applied),
        ]
    )


def _powered(match: re.Match[str]) -> str:
    """The groups are the name, its power, and the argument."""
    if "-" in (match[2] or ""):
        argument = r"\3" if match[3][0] == "(" else r"(\3)"
        inverse = rf"a\1{argument}" if f"a{match[1]}" in FUNCTIONS else r"the inverse of \1"
        raise two_readings(match, inverse, rf"1/\1{argument}")
    return "$1$3$2" if match[3][0] == "(" else "$1($3)$2"


def _applied(match: re.Match[str]) -> str:
    """Further groups are the argument's later factors, and what follows with a sign or without."""
    if match[6]:
        raise two_readings(match, r"\1(\3*\6)\2", r"\1(\3)\2*\6")
    if match[4].rstrip(GLUE).endswith(")") and (bracket := re.search(BRACKET, match[4])):
        # In sec x(sec x + tan x) the bracket is a factor, and in sin π(x - t) the argument's.
        before = match[3][: len(match[3]) - len(match[4]) + bracket.start()]
        if re.search(rf"(?<![A-Za-z]){VARIABLE}{GLUE}*$", before):
            before, factor = (own.replace("\\", r"\\") for own in (before, bracket[0]))
            raise two_readings(match, r"\1(\3)\2", rf"\1({before})\2*{factor}")
    # Books mean sin(πx/L) by sin πx/L, though they mean sin(x)/x by sin x/x.
    is_angle = (match[5] or " ")[0] == "/" and re.search(r"(?<![A-Za-z])pi\b", match[3])
    if is_angle or (match[5] and not re.search(VARIABLE, match[3])):
        raise two_readings(match, r"\1(\3\5)\2", r"\1(\3)\2\5")
    return _powered(match)
