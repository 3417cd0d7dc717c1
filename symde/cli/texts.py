"""The text that a word of the command stands for, and the way back from a line to its file."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from symde.errors import FileError, ProblemError, Span
from symde.language.limits import MAX_CHARACTERS
from symde.language.source import Source
from symde.problem.decoding import NOT_UTF8, UNREAD, decode

# A character takes at most four bytes. One more character is enough for the text to be refused.
MOST_BYTES = 4 * (MAX_CHARACTERS + 2)
STANDARD_INPUT = "standard input"
# With an = in it, a word may also be a statement that ends as k=2.x or k=np.pi do.
FILE_NAME = re.compile(r"[^ =<>~\n]*|[^=]*\.[A-Za-z]+|[^;#\n]*\.(?!pi$)[A-Za-z]{2,}")
UNREAD_STATEMENT = re.compile(f"^[^#\\n]*?{UNREAD}", re.MULTILINE)


class Text(NamedTuple):
    """`file` is empty for text that was typed or piped."""

    text: str
    file: str = ""


def read_text(word: str, piped: bytes) -> Text:
    if word == "-":
        return _decoded(piped)
    if os.path.exists(word):
        with open(word, "rb") as file:
            return _decoded(file.read(MOST_BYTES), word)
    if FILE_NAME.fullmatch(word):
        raise FileError(
            f"There is no file {word}. If that is part of a problem, put the whole in quotes."
        )
    return Text(word)


def is_saved(word: str) -> bool:
    """Whether a file is meant as a saved solution. It may be a damaged one."""
    return os.path.isfile(word) and (word.endswith(".symde") or _header(word) is not None)


def holds_solution(path: Path) -> bool:
    """Whether symde wrote the file, whatever its name. Other networks have the same envelope."""
    try:
        return "symde" in json.loads(_header(path) or b"")["__metadata__"]
    except (KeyError, TypeError, ValueError):
        return False


def _header(path: str | Path) -> bytes | None:
    """A saved solution opens with a short length, in eight bytes, and a JSON object that long."""
    with open(path, "rb") as file:
        if (opening := file.read(9))[4:] != b"\0\0\0\0{":
            return None
        file.seek(8)
        return file.read(min(int.from_bytes(opening[:4], "little"), os.path.getsize(path)))


def is_table(word: str) -> bool:
    return os.path.isfile(word) and Path(word).suffix.lower() in (".csv", ".tsv", ".xlsx")


def located(error: ProblemError, texts: Sequence[Text]) -> str:
    """An error in the joined texts, with the name of its file and the line within that."""
    reason = error.reason.marked
    if not (span := error.span):
        files = ", ".join(each.file for each in texts if each.file)
        return f"With {files}: {reason}" if files else reason
    start, end = span.start, span.end
    if isinstance(span.text, Source):
        start, end = span.text.origin(start, end)
    while len(texts) > 1 and start >= (length := len(texts[0].text) + 1):
        texts, start, end = texts[1:], start - length, end - length
    return f"{_underlined(texts[0], start, end)}\n{reason}"


def _underlined(text: Text, start: int, end: int) -> str:
    line, _, carets = Span(text.text, start, end).underlined().partition("\n")
    label = f"{text.file}, " if text.file else ""
    return f"{label}{line}\n{' ' * len(label)}{carets}"


def _decoded(raw: bytes, file: str = "") -> Text:
    """Bytes that are not UTF-8 may stand in comments, where they cannot matter."""
    text, name = Text(decode(raw), file), file or STANDARD_INPUT
    if "\0" in text.text:
        raise FileError(
            f"What is in {name} is not text. A problem is plain text, saved as UTF-8, and a saved "
            "solution is opened by the name of its file."
        )
    if found := UNREAD_STATEMENT.search(text.text, 0, MAX_CHARACTERS):
        place = _underlined(text, found.end() - 1, found.end())
        raise FileError(f"{place}\nThis character cannot be read: {name} {NOT_UTF8}")
    return text
