"""The signs that stand before their operand: ∂, ∇, Δ, √ and ∫."""

import re
from collections.abc import Callable

from symde.language.functions import BUILT_IN
from symde.language.limits import MAX_ORDER
from symde.language.pasted.patterns import (
    BRACKET,
    GAP,
    NAME,
    NUMBER,
    OPERAND,
    POWER,
    Rules,
    grouped,
    two_readings,
)
from symde.language.source import GLUE

SQUARED = r"(?:\^2|\*\*\(2\))"
# The operand, then a power or a factor that may or may not belong to it.
TARGET = rf"{GAP}({OPERAND})({POWER}|{GAP}(?!d[a-z]\b){OPERAND})?"
LIMIT = rf"(?:\{{([^{{}}]*)\}}|({BRACKET}|{NUMBER}|{GAP}[A-Za-z]+))"


def _is_unclear(operand: str, after: str | None) -> bool:
    """Brackets end an operand before a factor, but not before a power."""
    return after is not None and (operand[0] not in "([" or after.lstrip()[0] in "^*")


def _prefix(function: str) -> Callable[[re.Match[str]], str]:
    def template(match: re.Match[str]) -> str:
        if _is_unclear(match[1], match[2]):
            raise two_readings(match, rf"{function}(\1\2)", rf"{function}(\1)\2")
        return f"{GLUE}{function}($1)$2"

    return template


def _laplacian(match: re.Match[str]) -> str:
    if re.search(rf"\b{re.escape(match[1])}(?:{GAP},{GAP}\w+)*\s+in\b", match.string):
        raise two_readings(match, r"lap(\1)", r"a name, Delta_\1")
    return _prefix("lap")(match)


def _along(match: re.Match[str]) -> str:
    if _is_unclear(match[2], match[3]):
        raise two_readings(match, r"(\1·∇)(\2\3)", r"((\1·∇)\2)\3")
    return f"{GLUE}dot(grad($2), $1)$3"


def _partial(match: re.Match[str]) -> str:
    by = (match[1] or match[2]) * min(int(match[3] or match[4] or 1), MAX_ORDER + 1)
    if _is_unclear(match[5], match[6]):
        raise two_readings(match, rf"(\5\6)_{by}", rf"(\5)_{by}\6")
    if name := re.match(NAME, match[5]):
        rest = match[5][name.end() :]
        if rest[:1] != "'" and name[0] not in BUILT_IN:
            return f"{GLUE}{name[0]}_{{{by}}}{rest}$6"
    return grouped("$5") + f"_{{{by}}}$6"


OPERATOR_RULES: Rules = [
    (
        rf"∂_(?:\{{([\w ]+)\}}|([A-Za-z]++))(?:\^([1-9])|\*\*\(([1-9]\d?)\))?{TARGET}",
        _partial,
        "∂_",
    ),
    (rf"\({GAP}({OPERAND}){GAP}·{GAP}∇{GAP}\){TARGET}", _along, "∇"),
    (rf"∇{SQUARED}{TARGET}", _prefix("lap"), "∇"),
    (rf"Δ{TARGET}", _laplacian, "Δ"),
    (rf"∇{GAP}·{TARGET}", _prefix("div"), "∇"),
    (rf"∇{GAP}\*{TARGET}", _prefix("curl"), "∇"),
    (rf"∇{TARGET}", _prefix("grad"), "∇"),
    (rf"√{TARGET}", _prefix("sqrt"), "√"),
    (
        rf"∫{GAP}_{LIMIT}{GAP}(?:\^|\*\*){LIMIT}([^∫;\n=]*?)(?<![A-Za-z_])d ?({NAME})",
        f"{GLUE}integral($5, $6, $1$2, $3$4)",
        "∫",
    ),
]
LAST_RULES: Rules = [
    (  # An exponent or a divisor is no side of a dot product.
        rf"(?:\^|\*\*|/){GAP}-?{OPERAND}|(?<![\w.)\]])({OPERAND}){GAP}·{GAP}(grad{BRACKET})",
        lambda match: "dot($2, $1)" if match[1] else "$0",
        "grad",
    ),
    ("·", "*"),
    (rf"∂(?!_){GAP}", f"{GLUE}d"),
    ("Δ", "Delta"),
]
