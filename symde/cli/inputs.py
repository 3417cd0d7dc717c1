"""The problem that a command is about: from its words, from files, or from standard input."""

import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from symde.api import load
from symde.cli.points import read_settings
from symde.cli.rows import read_each
from symde.cli.texts import MOST_BYTES, STANDARD_INPUT, Text, is_saved, is_table, located, read_text
from symde.errors import FileError, ProblemError
from symde.problem.build import parse
from symde.problem.model import Problem
from symde.problem.revision import revised, without_definitions
from symde.problem.sheets import DataFile

if TYPE_CHECKING:
    from symde.results.solution import Solution
    from symde.results.solutions import Solutions

SETTING = re.compile(r"\w+\s*=[^;\n]+")


class Input(NamedTuple):
    """`origin` is the file of the solution to begin from; `saved`, that, if it gave the problem."""

    problem: Problem
    origin: str | None
    saved: "Solution | Solutions | None" = None
    # With `each`, the problem is that of the first row.
    each: Mapping[str, Any] = {}
    modes: int | None = None
    # The data of each, if there are several. The problem is that of the first.
    experiments: Sequence[Any] = ()

    @property
    def is_several(self) -> bool:
        return bool(self.each) or self.modes is not None or bool(self.experiments)


def read_piped(options: Namespace) -> bytes:
    """Standard input, if the problem or the data come from there."""
    if options.data.count("-") > 1:
        raise ProblemError("Only one --data can come from standard input.")
    if "-" in options.data and "-" in options.problem:
        raise ProblemError("The problem and --data cannot both come from standard input.")
    if "-" in options.data:
        return sys.stdin.buffer.read()
    is_piped = "-" in options.problem or not (options.problem or sys.stdin.isatty())
    return sys.stdin.buffer.read(MOST_BYTES) if is_piped else b""


def read_input(options: Namespace, piped: bytes) -> Input:
    files = [_data(path, piped) for path in options.data]
    source = _read(options, piped, files[0] if files else None)
    return source._replace(experiments=files) if files[1:] else source


def _read(options: Namespace, piped: bytes, data: DataFile | None) -> Input:
    words, given = options.problem, read_settings(options.set)
    if word := next(filter(is_table, words), None):
        raise ProblemError(
            f"{word} is a table, not a problem. To fit a problem to it, write:  "
            f"symde PROBLEM --data {shlex.quote(word)}"
        )
    if word := next(filter(is_saved, words), None):
        if len(words) > 1 or options.start:
            advice = _set_advice([each for each in words if each != word]) or (
                f" To begin another problem from it, write:  --start {shlex.quote(word)}"
            )
            raise ProblemError(f"{word} is a saved solution, and stands alone.{advice}")
        return _from_saved(word, given, data, options)
    texts = [read_text(word, piped) for word in words or ["-"] * ("-" not in options.data)]
    if words or any(each.text.strip() for each in texts):
        each = _each(options.each, "\n".join(own.text for own in texts), given)
        problem = _from_texts(texts, {**given, **_first(each)}, data)
        return Input(problem, options.start, None, each, options.modes)
    if options.start:
        return _from_saved(options.start, given, data, options)
    raise ProblemError(
        "There is no problem to solve. See symde --help, or try:\n"
        """  symde "y' = -y; y(0) = 1; t in [0, 5]" --at t=1"""
    )


def _data(path: str, piped: bytes) -> DataFile:
    if path == "-":
        return DataFile(STANDARD_INPUT, piped)
    return DataFile(Path(path).name, Path(path).expanduser().read_bytes())


def _each(path: str | None, text: str, given: Mapping[str, Any]) -> dict[str, Any]:
    if path == "-":
        raise ProblemError("--each takes the name of a file.")
    each = {} if path is None else read_each(_data(path, b""), text)
    for name in sorted(each.keys() & given.keys()):
        raise ProblemError(f"{name} has a value from --set, and a column in {path}. Leave one out.")
    return each


def _first(each: Mapping[str, Any]) -> dict[str, Any]:
    return {name: column[0].item() for name, column in each.items()}


def _from_saved(
    path: str, given: Mapping[str, Any], data: DataFile | None, options: Namespace
) -> Input:
    """Saved modes and members are solved again as they were, unless an option says otherwise."""
    saved = load(path, device="cpu" if options.device in (None, "auto") else options.device)
    each, modes = _each(options.each, saved.problem.text, given), options.modes
    problem = revised(saved.problem, {**given, **_first(each)}, data)
    if isinstance(saved, Sequence) and not each and modes is None:
        kept: Any = saved
        each = {name: own for name, own in kept.each.items() if name not in given}
        if data is None and len(kept) > 1 and problem.measurements:
            readings = [own.problem.measurements for own in kept]
            if not kept.each or any(own != readings[0] for own in readings):
                return Input(problem, path, kept, each, None, readings)
        modes = None if kept.each or not problem.eigenvalue else len(saved)
    return Input(problem, path, saved, each, modes)


def _from_texts(texts: Sequence[Text], given: Mapping[str, Any], data: DataFile | None) -> Problem:
    text = "\n".join(each.text for each in texts)
    try:
        text = without_definitions(text, given) if given else text
        return parse(text, given=given, data=data)
    except FileError:
        raise
    except ProblemError as error:
        raise ProblemError(f"{located(error, texts)}{_redefinition_advice(texts)}") from None


def _redefinition_advice(texts: Sequence[Text]) -> str:
    """For `heat.txt k=2`, where the file defines k already."""
    typed = [each.text for each in texts if not each.file]
    filed = "\n".join(each.text for each in texts if each.file)
    with suppress(ProblemError):
        if (advice := _set_advice(typed)) and without_definitions(
            filed, read_settings(typed)
        ) != filed:
            return advice
    return ""


def _set_advice(words: Sequence[str]) -> str:
    if not (words and all(map(SETTING.fullmatch, words))):
        return ""
    return " To change a value, write:  " + " ".join(f"--set {shlex.quote(w)}" for w in words)
