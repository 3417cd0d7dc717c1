"""LaTeX's displays: cases, matrices, words between formulas, and evaluation bars."""

import re
from collections.abc import Iterator

from symde.errors import ProblemError
from symde.language.book.marks import KEY
from symde.language.pasted.characters import GREEK
from symde.language.pasted.latex import FUNCTION
from symde.language.pasted.patterns import GAP, Rules
from symde.language.source import GLUE, Edit, Source, SourceSpan

LETTER = rf"\\(?:var)?(?:{'|'.join(GREEK.values())})(?![A-Za-z])"
SPACING = r"(?:\s|\\[,;:! ]|\\q?quad\b)"
RELATION = r"(?:[=<>]|\\(?:[lg]eq?|[lg]t|in)\b|\bin\b)"
ROW_END = r"\\\\(?:\[\d+\w\w\])?"
# An environment with no other inside it.
ENVIRONMENT = r"\\begin\{(d?cases|[pb]matrix)\}((?:(?!\\begin|\\end).)*+)\\end\{\1\}"
CASE = (
    rf"(?s)(?P<value>[^&]*?),?{SPACING}*+&{SPACING}*+(?:(?:if|for|when)\b)?"
    rf"(?:{SPACING}*+(?P<other>otherwise|elsewhere|else)|(?P<condition>[^&]+?))[,.;\s]*"
)


def _closed_up(match: re.Match[str]) -> str:
    r"""The space that ends a command is no space on the page: \sin \pi x shows as sin πx."""
    return "$1 " + match[0][len(match[1]) :].replace(" ", "") + GLUE


WORD_RULES: Rules = [
    (r"\\(?:text|textrm|mbox)\{([A-Za-z ,]*[ ,][A-Za-z ,]*|if|for|otherwise|else)\}", " $1 "),
    (r"\\(?:text|textrm|mbox)\{(and|with|where|on|at)\}", " $1 "),
    (r"\\(?:left|right)\.", ""),
    (r"\\[lc]?dots\b|…", "..."),
    # A wide space parts two statements, unless the second could not stand alone.
    (
        r"(?<=[\w)\]}'])[ \t]*+(?:\\q?quad\b[ \t]*+)++(?!(?:on|at|in|or|else|and)\b)"
        rf"(?=(?!{RELATION}|\\(?:cdot|times|\\))[\w\\(][^,;\n]{{0,200}}?{RELATION})",
        ", ",
        "quad",
    ),
    (r"\\q?quad\b", " "),
    (r"\\forall\b|∀", " for "),
    (
        rf"({FUNCTION}(?:\^\d|\^\{{\d+\}})?){GAP}"
        rf"(?:[\d.]*+ *+{LETTER} *+(?={LETTER}|[a-ce-zA-Z](?![A-Za-z]))|[\d.]++ ++(?={LETTER}))++",
        _closed_up,
        "\\",
    ),
]
BAR_RULES: Rules = [
    (r"\|_\{((?:[^{}]|\{[^{}]*+\})++)\}", f"|{KEY}($1)", "|_"),
    (r"\|_\(([^()]++)\)", f"|{KEY}($1)", "|_"),
    (r"\|_([A-Za-z]++)", f"|{KEY}($1)", "|_"),
]


def without_environments(source: Source) -> Source:
    """Matrices in brackets, and cases as conditionals. A brace before a system stays."""
    while edits := [e for m in re.finditer(ENVIRONMENT, source, re.S) for e in _edits(source, m)]:
        source = source.edited(edits)
    return source


def _edits(source: Source, match: re.Match[str]) -> Iterator[Edit]:
    start, end = match.span(2)
    breaks = [each.span() for each in re.compile(ROW_END).finditer(source, start, end)]
    edges = [start, *(edge for span in breaks for edge in span), end]
    rows = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if source[a:b].strip()]
    if rows and "matrix" in match[1]:
        yield from _matrix(source, match, rows)
    elif rows and not re.match(r"[^&]*(=|&\s*=)", source[slice(*rows[0])]):
        yield from _cases(source, match, rows)


def _matrix(source: Source, match: re.Match[str], rows: list[tuple[int, int]]) -> Iterator[Edit]:
    opening, closing = ("[", "]") if "&" in match[2] else ("", "")
    done, before = match.start(), " ["
    for start, end in rows:
        yield done, start, before + opening
        yield from ((i, i + 1, ", ") for i in range(start, end) if source[i] == "&")
        done, before = end, closing + ", "
    yield done, match.end(), closing + "]"


def _cases(source: Source, match: re.Match[str], rows: list[tuple[int, int]]) -> Iterator[Edit]:
    done, before, after = match.start(), " [", ""
    for row in rows:
        case = re.compile(CASE).fullmatch(source, *row)
        if not case or (case["other"] and row != rows[-1]):
            message = r"Write each case as  value & condition,  with \text{otherwise} last."
            raise ProblemError(message, SourceSpan(source, *row))
        yield done, row[0], before
        done, before, after = case.end("value"), f" else{KEY}", "]"
        if case["condition"]:
            yield done, case.start("condition"), f" if{KEY}"
            done, after = case.end("condition"), f" else{KEY}∅]"
    # The comma after the last case is that of the sentence.
    yield done, match.end(), after + "," * source[done : rows[-1][1]].rstrip().endswith(",")
