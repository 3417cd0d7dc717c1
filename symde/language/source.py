"""Rewritten text that remembers where each character stood in the user's own."""

import re
from collections.abc import Callable, Sequence

from symde.errors import ProblemError, Span
from symde.language.limits import TOO_NESTED

# Parts two tokens that the user wrote with no space between, as in πx. The lexer skips it.
GLUE = "\u200a"
MAX_ROUNDS = 20

Template = str | Callable[[re.Match[str]], str]
# The arguments of `Source.sub`.
Rule = tuple[str, Template] | tuple[str, Template, str]
# A stretch of a text, and what takes its place.
Edit = tuple[int, int, str]


class Source(str):
    """`origins` holds, for each character, its stretch of `original`."""

    original: str
    origins: Sequence[tuple[int, int]]

    @classmethod
    def of(cls, text: str) -> "Source":
        source = cls(text)
        source.original, source.origins = text, [(i, i + 1) for i in range(len(text))]
        return source

    def sub(self, pattern: str, template: Template, cue: str = "") -> "Source":
        """Like `re.sub`. In a template, `$1` is a group, which keeps its origins.

        Every match holds the `cue`. Text without it is spared compiling a long pattern.
        """
        if cue not in self:
            return self
        parts: list[str] = []
        origins: list[tuple[int, int]] = []

        def keep(start: int, end: int) -> None:
            parts.append(self[start:end])
            origins.extend(self.origins[start:end])

        done = 0
        for match in re.finditer(pattern, self):
            keep(done, match.start())
            done, whole = match.end(), self.origin(*match.span())
            filled = template(match) if callable(template) else template
            for index, piece in enumerate(re.split(r"\$(\d)", filled)):
                if index % 2:
                    keep(*match.span(int(piece)))
                else:
                    parts.append(piece)
                    origins.extend([whole] * len(piece))
        if not parts:
            return self
        keep(done, len(self))
        result = Source("".join(parts))
        result.original, result.origins = self.original, origins
        return result

    def edited(self, edits: Sequence[Edit]) -> "Source":
        """With the edits, which are in order and do not overlap."""
        parts: list[str] = []
        origins: list[tuple[int, int]] = []
        done = 0
        for start, end, text in edits:
            parts += self[done:start], text
            # What is inserted belongs to the character before it.
            origin = self.origin(start if end > start else max(start - 1, 0), end)
            origins += [*self.origins[done:start], *[origin] * len(text)]
            done = end
        result = Source("".join(parts) + self[done:])
        result.original, result.origins = self.original, [*origins, *self.origins[done:]]
        return result

    def rewrite(self, rules: Sequence[Rule]) -> "Source":
        """Apply each rule in turn."""
        source = self
        for rule in rules:
            source = source.sub(*rule)
        return source

    def settle(self, rules: Sequence[Rule]) -> "Source":
        """Apply the rules until they change nothing, for notation that nests."""
        source = self
        for _ in range(MAX_ROUNDS):
            before, source = source, source.rewrite(rules)
            if source == before:
                return source
        raise ProblemError(TOO_NESTED.format(MAX_ROUNDS))

    def origin(self, start: int, end: int) -> tuple[int, int]:
        if not (places := self.origins[start : max(end, start + 1)]):
            last = self.origins[-1][1] if self.origins else 0
            return last, last + 1
        return min(places)[0], max(stop for _, stop in places)


class SourceSpan(Span):
    """A stretch of the plain text, whose carets stand under the text that the user wrote."""

    def __str__(self) -> str:
        return re.sub("[\u2002-\u200a\u202f]", " ", super().__str__())

    def underlined(self) -> str:
        if not isinstance(self.text, Source):
            return super().underlined()
        return Span(self.text.original, *self.text.origin(self.start, self.end)).underlined()
