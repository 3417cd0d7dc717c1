"""Habits from other notations that show up as syntax errors, and what to write instead."""

import re

# Each is tried on the statement at fault, with what stands in brackets left out.
HINTS = (
    (r"(\w+'*)\s*([-+*/])=", r"Write the new value in full:  \1 = \1 \2 ..."),
    (r"(\w+)\s*(?:=|\bin\b)\s*(\S+?)\s*\.\.+\s*(\S+)", r"Write a range as:  \1 in [\2, \3]"),
    (r'(\w+)"', r"For a second derivative, type two single primes:  \1''"),
    (r"(?<![\w.])([1-9]\d*),(\d{3})(?!\d)", r"Write \1\2, or for a decimal \1.\2"),
    (r"(?<![\w.])(\d+),(\d+)", r"Write decimals with a point:  \1.\2"),
)


def hint(text: str, position: int) -> str:
    """A line to add to the message of a syntax error at `position`, or nothing."""
    start = max(text.rfind(mark, 0, position) for mark in ";\n") + 1
    # A window, so that the patterns stay quick on a huge statement.
    statement = re.split("[;\n#]", text[max(start, position - 200) : position + 200])[0]
    count = 1
    while count:
        statement, count = re.subn(r"[(\[][^()\[\]]*[)\]]", "_", statement)
    for pattern, advice in HINTS:
        if match := re.search(pattern, statement):
            return "\n" + match.expand(advice)
    return ""
