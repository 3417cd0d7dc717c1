"""One run of the command: read, check, solve, print and write."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from symde.api import load
from symde.cli import answers, outputs, several, tables
from symde.cli.inputs import Input, read_input, read_piped
from symde.cli.points import Found, read_point
from symde.cli.report import Report, spelt
from symde.errors import ConvergenceError, Interrupted, ProblemError
from symde.language.labels import split_label
from symde.problem.model import Problem
from symde.results.vectors import flattened, stem

if TYPE_CHECKING:
    from symde.results.solution import Solution
    from symde.results.solutions import Solutions

Point = dict[str, Any]


def carry_out(options: Namespace, report: Report) -> None:
    piped = read_piped(options)
    source = read_input(options, piped)
    problem = source.problem
    outputs.check_outputs(options, problem, source.origin, piped)
    if source.is_several:
        several.check_options(options, source)
    fields, numbers = _sorted(problem, "--show", options.show)
    _sorted(problem, "--draw", options.draw)
    has_table = bool(options.csv or options.at or (fields and not options.vtk))
    # Mistakes should not wait for the solve.
    unknown: Found = several.differing if source.is_several else lambda _: 0
    _, held = _points(options, problem, has_table, unknown)
    for kind, text in answers.questions(options):
        with _about(f"--{kind}", text):
            answers.check_question(problem, kind, text, held)
    if options.vtk:
        answers.check_vtk(problem, held)
    report.problem(problem, bool(source.each))
    report.unwritten = list(outputs.wanted(options).values())
    if options.check:
        if unwritten := report.unwritten + ["the table"] * (options.csv == "-"):
            report.note(f"--check does not solve, so it does not write {', '.join(unwritten)}.")
        return

    from symde.results.solutions import Solutions

    solution = _solution(source, options, report)
    if options.save:  # First, so that no later mistake costs the solve.
        _write(options.save, solution.save, report)
    if isinstance(solution, Solutions):
        report.members(solution, facts := several.members(solution, numbers))
        tabulate = partial(several.tabulate, solution, facts)
    else:
        report.solution(solution, {label: solution[text] for label, text in numbers.items()})
        asks_exact = options.exact or options.compare
        report.accuracy(solution, solution.compare(options.compare) if asks_exact else None)
        tabulate = partial(tables.tabulate, solution)
    points, held = _points(options, problem, has_table, solution.__getitem__)
    if has_table:
        _give_table(tabulate(fields, points), options.csv, report)
    if options.plot:
        _write(options.plot, partial(outputs.write_picture, solution, options, held), report)
    if options.vtk:
        with outputs.blamed(options.vtk):
            report.wrote(str(solution.to_vtk(options.vtk, *fields, **held)), options.vtk)
    _answer(solution, options, held, report)
    if not isinstance(solution, Solutions) and solution.fit.shortfall:
        raise ConvergenceError(f"This saved solution is unfinished. {solution.fit.shortfall}")


def _answer(
    solution: "Solution | Solutions", options: Namespace, held: Point, report: Report
) -> None:
    for kind, text in answers.questions(options):
        with _about(f"--{kind}", text):
            if isinstance(solution, Sequence):
                found = [answers.answer(own, kind, text, held) for own in solution]
                report.answers(kind, text, *map(list, zip(*found, strict=True)))
            else:
                fact, words = answers.answer(solution, kind, text, held)
                report.answers(kind, text, fact, [words])


def _sorted(problem: Problem, option: str, texts: list[str]) -> tuple[list[str], dict[str, str]]:
    """The expressions that have variables, and by their headings those that have none."""
    fields, numbers = [], {}
    taken = {stem(each.name) for each in problem.variables} | {
        stem(u.name) for u in problem.unknowns
    }
    for text in texts:
        label, expression = split_label(text)
        with _about(option, text):
            if label != text and label in taken:
                raise ProblemError(f"The name {label} is taken. Choose another.")
            taken.add(label)
            if any(own.free_symbols for own in flattened(problem.quantity(expression))[0]):
                fields.append(text)
            else:
                numbers[label] = expression
    return fields, numbers


def _points(
    options: Namespace, problem: Problem, has_table: bool, found: Found
) -> tuple[list[Point], Point]:
    """Those of the table, and the one that the picture holds."""

    def read(option: str, text: str) -> Point:
        with _about(option, text):
            return read_point(text, problem, found)

    points = [read("--at", text) for text in options.at] or [{}] * has_table
    most = tables.FILED if options.csv else tables.PRINTED
    held = read("--hold", options.hold) if options.hold else {}
    return [tables.filled(point, problem, most) for point in points], held


@contextmanager
def _about(option: str, text: str) -> Iterator[None]:
    try:
        yield
    except ProblemError as error:
        raise ProblemError(f"In {option} {text}:\n{spelt(str(error))}") from None


def _solution(source: Input, options: Namespace, report: Report) -> "Solution | Solutions":
    from symde.networks.mlp import MLP
    from symde.results.solution import Solution

    problem, origin, saved, *_ = source
    is_anew = options.start or any(x is not None for x in (options.tol, options.modes))
    if saved and problem is saved.problem and not is_anew:
        return saved
    start = saved or (load(origin) if origin else None)
    if start and not isinstance(start, Solution):
        start = None if source.is_several else start[0]
    if origin and start and isinstance(start.model, MLP):
        outputs.check_classic_is_kept(options, origin)
        report.note(f"{origin} holds a classic network. This solve trains the default one.")
    settings = {name: getattr(options, name) for name in ("tol", "max_time", "device")}
    try:
        from symde.calls.gradients import solve_given

        if source.is_several:
            return several.solve_several(source, start, settings)
        return solve_given(problem, None, {}, start, None, settings)
    except (ConvergenceError, Interrupted) as stop:
        if options.save and stop.solution:
            # A file holds plain text, so it gets the words that its maker has seen.
            if isinstance(best := stop.solution, Solution):
                best = Solution(problem, replace(best.fit, shortfall=spelt(str(stop))))
            _write(outputs.unfinished(options.save), best.save, report)
        raise


def _give_table(columns: tables.Columns, path: str | None, report: Report) -> None:
    if path is None:
        report.table(columns)
    elif path == "-":
        with report.printing(sys.stdout) as stream:
            tables.write_csv(columns, stream)
    else:
        _write(path, partial(outputs.write_table, columns), report)


def _write(path: str, write: Callable[[str], None], report: Report) -> None:
    with outputs.blamed(path):
        write(path)
    report.wrote(path)
