"""What a command prints: prose as it comes, or one JSON object at the end."""

import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from textwrap import indent
from typing import TYPE_CHECKING, Any, TextIO

from symde.errors import Message, Topic

if TYPE_CHECKING:
    from symde.cli.tables import Columns
    from symde.problem.model import Problem
    from symde.results.comparison import Comparison
    from symde.results.solution import Solution
    from symde.results.solutions import Solutions

# So many members of a table are printed.
MOST_LISTED = 20
# The command's words for what a message mentions.
WORDS: dict[Topic, str] = {
    "at": "--hold",
    "device": "--device {}",
    "given": "--set {}",
    "max_time": "--max-time",
    "modes": "--modes",
    "of": "--draw",
    "over": "With --hold, hold all but one of",
    "start": "--start",
    "tol": "--tol",
    "compare": '--compare "..."',
    "evaluate": "use --at",
    "inside": "",
    "keep": "keep the best try with --save",
    "point": "--at {}",
}


def spelt(message: str) -> str:
    return Message(message).spelt(WORDS)


class Report:
    """Without a `stream` for prose, `finish` prints the facts as JSON.

    A stream that fails stops nothing, so that the files are still written. `lost` holds its error.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self.stream = stream
        self.lost: OSError | None = None
        # The files that were asked for, and are not written yet.
        self.unwritten: list[str] = []
        self._facts: dict[str, Any] = {}

    def problem(self, problem: "Problem", is_first_row: bool = False) -> None:
        self._facts["problem"] = text = str(problem)
        self._say(f"Understood{', for the first row' * is_first_row}:\n{indent(text, '  ')}")

    def solution(self, solution: "Solution", numbers: Mapping[str, complex]) -> None:
        """`numbers` are those of the expressions that have no variable."""
        from symde.cli.answers import components

        spreads, constants = solution.standard_errors, {**solution.constants, **numbers}
        self._facts |= {
            "estimated_error": solution.error,
            "constants": constants,
            "standard_errors": spreads,
            "notes": [*self._facts.get("notes", ()), *map(spelt, solution.problem.notes)],
        }
        spreads = dict(solution.fit.standard_errors)
        for name, value in (solution._solved.constants | components(numbers)).items():
            self._say(
                f"{name} = {value:.10g}" + (f" ± {spreads[name]:.2g}" if name in spreads else "")
            )
        if solution.problem.events:
            from symde.results.summary import show_events

            self._facts["events"] = [*solution.fit.events]
            self._say(f"Found {show_events(solution._solved)}")
        for note in solution.fit.notes:
            self.note(spelt(note))

    def members(self, solutions: "Solutions", facts: "Columns") -> None:
        """`facts` has a row for each."""
        from symde.cli.tables import aligned

        errors = solutions.error
        self._facts |= {
            "estimated_error": float(errors.max()),
            "members": {k: own.tolist() for k, own in {**facts, "estimated_error": errors}.items()},
            "notes": [*self._facts.get("notes", ()), *map(spelt, solutions.problem.notes)],
        }
        count = MOST_LISTED if solutions.each else len(errors)
        rounded = errors.copy()
        rounded[:count] = [float(f"{own:.1e}") for own in errors[:count]]
        self._say(aligned({k: own[:count] for k, own in {**facts, "error": rounded}.items()}))
        if len(errors) > count:
            self._say(f"And {len(errors) - count:,} more, which --csv and --json list.")
        if not solutions.each and (spreads := solutions[0].fit.standard_errors):
            self._facts["standard_errors"] = solutions[0].standard_errors
            self._say("Standard errors: " + ", ".join(f"{k} ± {x:.2g}" for k, x in spreads.items()))
        for note in solutions[0].fit.notes:
            self.note(f"For the first: {spelt(note)}")
        self._say(f"Largest estimated relative error: {errors.max():.1e}")

    def answers(self, kind: str, text: str, found: Any, lines: Sequence[str]) -> None:
        self._facts.setdefault(kind, {})[text] = found
        self._say("\n".join(lines[:MOST_LISTED]))
        if len(lines) > MOST_LISTED:
            self._say(f"And {len(lines) - MOST_LISTED:,} more, which --json lists.")

    def note(self, text: str) -> None:
        self._facts.setdefault("notes", []).append(text)
        self._say(f"Note: {text}")

    def accuracy(self, solution: "Solution", comparison: "Comparison | None") -> None:
        if comparison is None:
            self._say(f"Estimated error (relative L{solution.fit.norm}): {solution.error:.1e}")
            return
        comparison = replace(comparison, notes=tuple(map(spelt, comparison.notes)))
        self._say(str(comparison))
        self._facts["comparison"] = {
            "exact": {n: solution.problem.show(f) for n, f in comparison.exact.items()},
            "error": comparison.error,
            "errors": comparison.errors,
            "satisfies": comparison.satisfies,
            "notes": list(comparison.notes),
        }

    def table(self, columns: "Columns") -> None:
        from symde.cli.tables import aligned

        if self.stream:
            self._say(f"\n{aligned(columns)}")
        else:
            self._facts["values"] = {label: column.tolist() for label, column in columns.items()}

    def wrote(self, path: str, asked: str | None = None) -> None:
        """`asked` is the name that was given, if the file has another."""
        self.unwritten = [each for each in self.unwritten if each != (asked or path)]
        self._facts.setdefault("files", []).append(path)
        self._say(f"Wrote {path}")

    def finish(self, status: str, message: str | None) -> None:
        if self.unwritten:
            self._facts["unwritten"] = self.unwritten
        if message:
            lists = {"Written": self._facts.get("files"), "Not written": self.unwritten}
            lines = [f"{title}: {', '.join(paths)}" for title, paths in lists.items() if paths]
            self.complain(message := "\n".join([spelt(message), *lines]))
        if not self.stream:
            facts = _plain({"status": status, "message": message, **self._facts})
            self._print(json.dumps(facts), sys.stdout)

    def complain(self, message: str) -> None:
        self._print(message, sys.stderr)

    @contextmanager
    def printing(self, stream: TextIO) -> Iterator[TextIO]:
        try:
            yield stream
            stream.flush()
        except OSError as error:
            self.lost = self.lost or error

    def _say(self, text: str) -> None:
        if self.stream:
            self._print(text, self.stream)

    def _print(self, text: str, stream: TextIO) -> None:
        with self.printing(stream):
            print(text, file=stream)


def _plain(value: Any) -> Any:
    """JSON has no complex numbers, no infinity and no NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, complex):
        return _plain({"re": value.real, "im": value.imag})
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
