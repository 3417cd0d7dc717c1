"""Greek letters, typographic signs, and raised or lowered characters."""

import re
import unicodedata

from symde.language.pasted.patterns import Rules
from symde.language.source import GLUE

GREEK = {
    letter: case(unicodedata.name(letter).split()[-1]).replace("amda", "ambda")
    for letters, case in (
        ("αβγδεζηθικλμνξοπρστυφχψω", str.lower),
        ("ΓΘΛΞΠΣΥΦΨΩ", str.capitalize),
    )
    for letter in letters
} | {"ħ": "hbar", "ℓ": "ell"}

ALIKE = {
    "−–‐‑": "-",
    "⋅∙•": "·",
    "×∗": "*",
    "÷∕⁄": "/",
    "≤⩽": "<=",
    "≥⩾": ">=",
    "≠": "!=",
    "∈∊": " in ",
    "∞": " oo",
    "′’‘´": "'",
    "″”": "''",
    "‴": "'''",
    "⁗": "''''",
    "∼": "~",
    "∆": "Δ",
    "\ufeff\u200b\u2060": "",
    "\u00a0\u2002\u2003\u2009\u200a\u202f": " ",
}
SIGNS = {sign: plain for signs, plain in ALIKE.items() for sign in signs}
RAISED, LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿˣᵗ", "₀₁₂₃₄₅₆₇₈₉ₓₜᵣₙ"


def _folded(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0]).replace("−", "-")


def _raised(match: re.Match[str]) -> str:
    exponent = _folded(match)
    return f"^{exponent}" if exponent[0] == "(" else f"**({exponent})"


def _spelt(match: re.Match[str]) -> str:
    """Each Greek letter is a factor of its own, except in a subscript or after the d of dθ."""
    stem, mark, suffix = match[0].partition("_")
    letters = "".join(GREEK)
    stem = re.sub(rf"(?<=[^\W\d])(?<!\bd)(?=[{letters}])|(?<=[{letters}])(?=[^\W\d])", GLUE, stem)
    return (stem + mark + suffix).translate(str.maketrans(GREEK))


SIGN_RULES: Rules = [
    (f"[{''.join(SIGNS)}]", lambda match: SIGNS[match[0]]),
    (f"[{RAISED}]+", _raised),
    (f"[{LOWERED}]+", lambda match: f"_{_folded(match)}{GLUE}"),
    (f"{GLUE}(?=_)", ""),
    ("[µϵϑϕϱϰ\u2126\U0001d400-\U0001d7ff]", _folded),
    ("[½⅓⅔¼¾]", lambda match: f"{GLUE}[{_folded(match).replace('⁄', '/')}]"),
]
GREEK_RULES: Rules = [
    (r"(?<=[^\W_])Δ", f"{GLUE}Δ"),
    (
        r"[^\WΔ]++(?:(?<=_)\{[\w ,]*\})?",
        lambda match: "$0" if match[0].isascii() else _spelt(match),
    ),
]
