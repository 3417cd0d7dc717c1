"""One problem, from its program to its solution."""

from dataclasses import replace
from functools import partial
from typing import Any

from symde.compiler.choice import default_program
from symde.compiler.edges.pulses import with_pulses
from symde.compiler.lower import compile_problem
from symde.compiler.program import Program
from symde.compiler.reality import check_demands
from symde.errors import ConvergenceError, Interrupted
from symde.problem.model import Problem
from symde.results.solution import Solution
from symde.results.window import opened
from symde.training.fit import Fit
from symde.training.settings import Settings
from symde.training.train import train
from symde.training.warm import Start


def solve_problem(problem: Problem, start: Solution | None, /, **options: Any) -> Solution:
    if any(own.expression is not None for own in problem.measurements):
        from symde.calls.fits import solve_together

        return solve_together([problem], start, options)[0]
    if is_default(options):
        program = default_program(problem)
    else:  # A classic network's error is measured against its rival.
        program = replace(compile_problem(problem), rival=partial(default_program, problem))
    return Solution(problem, trained(problem, program, start, options))


def is_default(options: dict[str, Any]) -> bool:
    return bool(options.get("network", "auto") == "auto")


def trained(
    problem: Problem, program: Program, start: Solution | None, options: dict[str, Any]
) -> Fit:
    """A fit that meets its target. One that falls short is raised, as a solution."""
    warm = None
    if start:
        old, bounds = start.problem, opened(start.problem, start.fit.bounds)
        solved = None if old.events else partial(compile_problem, old)
        warm = Start(start.model, bounds, *old.columns, program, solved)
    settings = Settings.read(program, warm, **options)
    fit = train(program, settings)
    while is_default(options) and not (fit.interrupted or (fit.shortfall and settings.max_time)):
        if not (finer := with_pulses(problem, program, fit.network)):
            break
        fit = train(program := finer, settings)
    if fit.shortfall:
        raise (Interrupted if fit.interrupted else ConvergenceError)(
            fit.shortfall, Solution(problem, fit)
        )
    check_demands(problem, fit.network, fit.bounds, fit.error)
    return fit
