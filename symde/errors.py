"""The errors that symde raises."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

# What a message can mention that each front end has its own words for: arguments, and then acts.
Topic = Literal[
    "at", "device", "given", "max_time", "modes", "of", "over", "start", "tol",
    "compare", "evaluate", "inside", "keep", "point",
]  # fmt: skip
# Unicode sets these characters aside for use within a program, so no user's text holds them.
_MENTION = re.compile("\ufdd0(.*?)\ufdd1(.*?)\ufdd1(.*?)\ufdd2", re.DOTALL)


def mention(topic: Topic, python: str | None = None, value: str = "") -> str:
    """A field for the f-string of an error or a `Message`.

    Python's words for it are `python`, or else the topic itself. `value` is for the words of
    another front end, as in `mention("device", 'device="cpu"', "cpu")`.
    """
    return f"\ufdd0{topic}\ufdd1{topic if python is None else python}\ufdd1{value}\ufdd2"


class Message(str):
    """A string in Python's words, which remembers its mentions."""

    marked: str

    def __new__(cls, text: str) -> Self:
        marked = text.marked if isinstance(text, Message) else text
        message = super().__new__(cls, _MENTION.sub(r"\2", marked))
        message.marked = marked
        return message

    def spelt(self, words: Mapping[Any, str]) -> str:
        """With other words for each topic, in which `{}` stands for the mention's value."""
        return _MENTION.sub(lambda m: words[m[1]].format(m[3]).rstrip(), self.marked)


@dataclass(frozen=True)
class Span:
    """A stretch of the user's text, by character offsets."""

    text: str
    start: int
    end: int

    def __str__(self) -> str:
        return self.text[self.start : self.end]

    def underlined(self) -> str:
        """The line on which the stretch starts, with carets under it."""
        first = self.text.rfind("\n", 0, self.start) + 1
        line = self.text[first:].partition("\n")[0].rstrip("\r").replace("\t", " ")
        number = self.text.count("\n", 0, first) + 1
        label, column = f"line {number}: ", self.start - first
        width = max(1, min(self.end - self.start, len(line) - column))
        return f"{label}{line}\n{' ' * (len(label) + column)}{'^' * width}"


class SymdeError(Exception):
    """Base of every error that symde raises on purpose."""

    def __init__(self, message: str) -> None:
        super().__init__(Message(message))

    def __str__(self) -> str:
        return self.args[0]


class ProblemError(SymdeError):
    """The text, or something passed beside it, is at fault. `reason` leaves out the `span`."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        self.reason, self.span = Message(message), span
        super().__init__(f"{span.underlined()}\n{self.reason.marked}" if span else message)


class FileError(ProblemError):
    """A file is damaged, is not a saved solution, or comes from a newer symde."""


class ConvergenceError(SymdeError):
    """The trainer fell short. `solution` is its best try, or None if it has none."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. `solution` is the best so far, or None if there is none yet."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(Message(message))
        self.solution = solution

    def __str__(self) -> str:
        return self.args[0]
