"""What the command does otherwise for --modes, --each and several --data."""

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symde.api import solve
from symde.cli import outputs, tables
from symde.cli.answers import components
from symde.cli.inputs import Input
from symde.errors import ProblemError
from symde.language.labels import split_label
from symde.results.parts import real_parts

if TYPE_CHECKING:
    from symde.results.solution import Solution
    from symde.results.solutions import Solutions


def check_options(options: Namespace, source: Input) -> None:
    lone = {
        "--exact": options.exact,
        "--compare": options.compare,
        "--kind": options.kind,
        "An animation": options.plot and outputs.is_animation(options),
    }
    for name in (name for name, is_asked in lone.items() if is_asked):
        raise ProblemError(f"{name} is for one solution, and this gives several.")
    if source.each and source.modes is not None:
        raise ProblemError("--modes and --each cannot go together.")
    if source.experiments and source.modes is not None:
        raise ProblemError("--modes and --data cannot go together.")
    for text in filter(None, [*options.at, options.hold]):
        for name in source.each.keys() & re.findall(r"\w+", text):
            differing(name)


def differing(text: str) -> complex:
    raise ProblemError(f"{text} differs between the solutions. Give the point as numbers.")


def solve_several(source: Input, start: "Solution | None", settings: dict[str, Any]) -> "Solutions":
    problem = source.problem
    if source.modes is not None:
        from symde.calls.modes import solve_modes

        return solve_modes(problem, source.modes, start, settings)
    given = {**problem.numbers, **problem.functions, **problem.given_solids}
    given = {name: own for name, own in given.items() if name not in source.each}
    data = [*source.experiments] or problem.measurements or None
    found: Any = solve(
        problem.text, given=given, data=data, start=start, each=source.each or None, **settings
    )
    return found


def members(solutions: "Solutions", numbers: Mapping[str, str]) -> tables.Columns:
    """A row for each: its number, its given values, its constants and the `numbers`."""
    values = {label: solutions[text] for label, text in numbers.items()}
    is_fit = bool(solutions.problem.measurements) and not solutions.each
    if is_fit:
        # Experiments share their constants, and each row shows them.
        texts = {name: name for name in solutions[0].constants} | dict(numbers)
        values = {
            label: np.array([own[text] for own in solutions]) for label, text in texts.items()
        }
    index = {"row": solutions.rows} if solutions.each or is_fit else {"mode": solutions.rows + 1}
    columns: tables.Columns = {}
    for label, own in components(
        {**index, **solutions.each, **solutions.constants, **values}, 1
    ).items():
        columns |= real_parts(label, own)
    return columns


def tabulate(
    solutions: "Solutions",
    facts: tables.Columns,
    expressions: Sequence[str],
    points: Sequence[Mapping[str, Any]],
) -> tables.Columns:
    """The members' tables one below the other, with their `facts` in each row."""
    from symde.results.ensemble import BatchedSolutions

    if isinstance(solutions, BatchedSolutions):
        counts, columns = _together(solutions, expressions, points)
    else:
        parts = [tables.tabulate(own, expressions, points) for own in solutions]
        counts = [len(next(iter(own.values()))) for own in parts]
        if any(own.keys() != parts[0].keys() for own in parts):
            raise ProblemError("Some members are complex and some are real: solve them apart.")
        columns = {label: np.concatenate([own[label] for own in parts]) for label in parts[0]}
    return {label: own.repeat(counts) for label, own in facts.items()} | columns


def _together(
    solutions: "Solutions", expressions: Sequence[str], points: Sequence[Mapping[str, Any]]
) -> tuple[list[int], tables.Columns]:
    """For members that share their domain."""
    first, problem = tables.tabulate(solutions[0], (), points), solutions.problem
    places = {own.name: first[own.name] for own in problem.variables}
    columns = {name: np.tile(own, len(solutions)) for name, own in places.items()}
    asked = {u.name: u.name for u in problem.unknowns} | dict(map(split_label, expressions))
    found = {label: solutions[text](**places) for label, text in asked.items()}
    for label, own in components(found, 2).items():
        columns |= real_parts(label, own.ravel())
    return [len(next(iter(places.values())))] * len(solutions), columns
