"""The eigenpairs nearest the guess."""

from dataclasses import replace
from math import frexp, gcd
from numbers import Integral
from typing import Any

import sympy

from symde.calls.single import is_default
from symde.compiler.choice import default_program
from symde.compiler.program import Program, Spectrum
from symde.errors import ConvergenceError, Interrupted, ProblemError, mention
from symde.language.nodes import Over, Value, find
from symde.problem.model import Problem
from symde.results.solution import Solution
from symde.results.solutions import Solutions
from symde.training.fit import Fits
from symde.training.settings import Settings
from symde.training.train import train

# The iteration's work grows with the cube of the count.
MOST_MODES = 500
MODES = mention("modes")


def solve_modes(
    problem: Problem, count: int, start: Solution | None, options: dict[str, Any]
) -> Solutions:
    """In the order of their eigenvalues. The search for all of them has no use for a `start`."""
    spectrum = read_spectrum(problem, count)
    if not is_default(options):
        raise ProblemError(f"{MODES} goes with the default network.")
    program = _asking(default_program(problem), spectrum)
    fit = train(program, Settings.read(program, None, **options))
    assert isinstance(fit, Fits)
    members = [Solution(problem, own) for own in fit.members]
    solutions = Solutions(sorted(members, key=_place))
    if fit.shortfall:
        raise (Interrupted if fit.interrupted else ConvergenceError)(fit.shortfall, solutions)
    return solutions


def read_spectrum(problem: Problem, count: Any) -> Spectrum:
    if isinstance(count, bool) or not (isinstance(count, Integral) and int(count) > 0):
        raise ProblemError(f"{MODES} must be a positive whole number, not {count!r}.")
    if int(count) > MOST_MODES:
        raise ProblemError(
            f"{MODES} can be {MOST_MODES} at most. For more, solve several times, with guesses "
            "further up."
        )
    if not (name := problem.eigenvalue):
        raise ProblemError(
            f"{MODES} needs an eigenvalue: one unknown constant with a guess, in equations and "
            "conditions that are linear and have no source, as in:\n"
            "  -u'' = lam*u;  u(0) = u(1) = 0;  lam ~ 0"
        )
    if len({own.is_complex for own in problem.unknowns}) > 1:
        raise ProblemError(f"{MODES} needs {name} and the functions all real, or all complex.")
    powers = _powers(problem, name)
    return Spectrum(int(count), gcd(*powers), max(powers) // gcd(*powers))


def _powers(problem: Problem, name: str) -> set[int]:
    """Those of the eigenvalue in the equations and conditions."""
    ends = sympy.Tuple(
        problem.region, *(x for own in problem.variables for x in (own.low, own.high))
    )
    if ends.has(Value):
        raise ProblemError(
            f"{MODES} needs a fixed domain, and {name} moves it. Scale the variable, so that "
            f"{name} stands in the equation."
        )
    symbol, powers = sympy.Dummy(), set()
    for relation in {*problem.equations, *problem.conditions} - {problem.normalisation}:
        nodes = (own for own in find(relation.residual, Value) if own.name == name)
        residual = relation.residual.xreplace(dict.fromkeys(nodes, symbol))
        if (found := _exponents(residual, symbol)) is None:
            raise ProblemError(
                f"{MODES} needs a polynomial in {name}. Multiply this out, or take as the unknown "
                f"constant what {name} stands in.",
                relation.span,
            )
        powers |= found
    if not any(powers):
        raise ProblemError(f"{name} stands in no equation, so it is no eigenvalue.")
    return powers


def _exponents(expression: sympy.Basic, symbol: sympy.Symbol) -> set[int] | None:
    """Of the symbol in a polynomial, without expanding it. None if it is no polynomial."""
    if not expression.has(symbol) or expression == symbol:
        return {int(expression == symbol)}
    parts, is_sum = expression.args, bool(expression.is_Add)
    if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
        parts = (expression.base,) * int(expression.exp)
    elif isinstance(expression, sympy.Piecewise):
        if any(where.has(symbol) for _, where in parts):
            return None
        parts, is_sum = [value for value, _ in parts], True
    elif isinstance(expression, Over):
        parts = (expression.integrand,)
    elif isinstance(expression, sympy.Integral | sympy.Derivative):
        parts = parts[:1]
    elif not (is_sum or expression.is_Mul):
        return None
    total = set() if is_sum else {0}
    for part in parts:
        if (own := _exponents(part, symbol)) is None:
            return None
        total = total | own if is_sum else {a + b for a in total for b in own}
    return total


def _asking(program: Program, spectrum: Spectrum) -> Program:
    rival = program.rival
    return replace(program, spectrum=spectrum, rival=rival and (lambda: _asking(rival(), spectrum)))


def _place(solution: Solution) -> tuple[float, float]:
    """Real parts that differ by rounding alone leave the order to the imaginary ones."""
    (value,) = map(complex, solution.constants.values())
    unit = 1e-7 * 2.0 ** frexp(abs(value))[1]
    return round(value.real / unit) * unit if value.imag else value.real, value.imag
