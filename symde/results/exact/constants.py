"""Fit the constants of a general solution to the conditions."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from symde.problem.model import Problem
from symde.results.exact.budget import Budget
from symde.results.exact.check import NOT_FINITE, Formulas, periodicity, scattered, substitute
from symde.results.exact.numeric import DIGITS, MP, UNDEFINED, precise
from symde.results.sampling import finite

Constants = Mapping[sympy.Symbol, sympy.Expr]

STARTS = 24
NEWTON_STEPS = 40
CONVERGED = 1e-30
# Data with a longer denominator than this were typed as floats; exact algebra on them is noise.
LONG_DENOMINATOR = 10**9
SIMPLE_DENOMINATOR = 10**4
# Rounding a constant to a simple number may move the solution by this part of its size.
ROUNDING = 1e-13
# Exact constants with more operations than this are harder to read than decimals.
READABLE = 60


def fitted(problem: Problem, general: Formulas, budget: Budget) -> Iterator[Formulas]:
    """Members of a family of solutions that may meet the conditions, the best-looking first."""
    prepared = budget.attempt(_conditions, problem, general, share=0.2)
    if prepared is None:
        return
    general, constants, residuals = prepared
    if not constants:
        yield general
        return
    typed = [condition.residual for condition in problem.conditions]
    if not any(n.q > LONG_DENOMINATOR for one in typed for n in one.atoms(sympy.Rational)):
        for choice in budget.attempt(exactly, residuals, constants, share=0.1) or []:
            is_short = all(sympy.count_ops(value) <= READABLE for value in choice.values())
            if is_short or len(problem.variables) > 1:
                yield _with(general, choice)
    if len(problem.variables) > 1:
        return
    seen: list[list[Any]] = []
    system = budget.attempt(_Newton, residuals, constants, share=0.1)
    for start in _starts(len(constants)) if system else []:
        root = budget.attempt(system.root, start, share=0.05) if system else None
        if root is None or any(MP.norm(MP.matrix(root) - MP.matrix(old)) < 1e-20 for old in seen):
            continue
        seen.append(root)
        found = dict(zip(constants, root, strict=True))
        if member := budget.attempt(_rounded, problem, general, found, share=0.1):
            yield member
        if system and system.is_linear:
            return


def exactly(residuals: Sequence[sympy.Expr], constants: Sequence[sympy.Symbol]) -> list[Constants]:
    """The symbolic solutions of the conditions. Constants that they leave free stay out."""
    if not _is_linear(residuals, constants):
        return sympy.solve(residuals, constants, dict=True)
    matrix, right = sympy.linear_eq_to_matrix([sympy.expand_mul(r) for r in residuals], constants)
    # Elimination with numbers such as exp(-1000) is quick only while they are opaque.
    opaque = {entry: sympy.Dummy() for entry in [*matrix, *right] if not entry.is_Rational}
    if not matrix.is_square or len(opaque) > 12:
        return sympy.solve(residuals, constants, dict=True)
    hidden = (part.applyfunc(lambda entry: opaque.get(entry, entry)) for part in (matrix, right))
    names = {dummy: entry for entry, dummy in opaque.items()}
    return [
        {c: sympy.factor_terms(v.xreplace(names)) for c, v in zip(constants, row, strict=True)}
        for row in sympy.linsolve(tuple(hidden), *constants)
    ]


def free_constants(problem: Problem, *expressions: sympy.Basic) -> list[sympy.Symbol]:
    symbols = set().union(*(expression.free_symbols for expression in expressions))
    return sorted(symbols - {variable.symbol for variable in problem.variables}, key=str)


def _conditions(
    problem: Problem, general: Formulas
) -> tuple[Formulas, list[sympy.Symbol], list[sympy.Expr]]:
    """The bounded part of the family, its constants, and the residuals that fix them."""
    constants = free_constants(problem, *general.values())
    if _is_linear(list(general.values()), constants):
        general = _with(
            general, {c: sympy.S.Zero for c in constants if _blows_up(problem, general, c)}
        )
        constants = free_constants(problem, *general.values())
    typed = [condition.residual for condition in problem.conditions] + periodicity(problem)
    residuals = [substitute(residual, problem, general) for residual in typed]
    return general, constants, [residual for residual in residuals if residual.has(*constants)]


def _blows_up(problem: Problem, general: Formulas, constant: sympy.Symbol) -> bool:
    """Whether the constant multiplies a function that is infinite at an end of a range."""
    for formula, variable in itertools.product(general.values(), problem.variables):
        part = formula.diff(constant)
        for end, side in ((variable.low, "+"), (variable.high, "-")):
            if not part.subs(variable.symbol, end).has(*NOT_FINITE):
                continue
            if sympy.limit(part, variable.symbol, end, side).has(*NOT_FINITE):
                return True
    return False


def _is_linear(expressions: Sequence[sympy.Expr], constants: Sequence[sympy.Symbol]) -> bool:
    return not any(one.diff(c).has(*constants) for one in expressions for c in constants)


def _with(general: Formulas, constants: Constants) -> Formulas:
    return {name: formula.xreplace(constants) for name, formula in general.items()}


def _starts(count: int) -> Iterator[list[Any]]:
    """Real starts first: complex constants can give a real solution, but an ugly one."""
    generator = np.random.default_rng(0)
    yield [MP.one] * count
    for index in range(STARTS):
        real, imaginary = generator.normal(size=(2, count)) * 10 ** generator.uniform(-1, 1.5)
        is_real = index < 2 * STARTS // 3
        yield [MP.mpf(a) if is_real else MP.mpc(a, b) for a, b in zip(real, imaginary, strict=True)]


class _Newton:
    """Damped Newton steps on the conditions, at high precision."""

    def __init__(self, residuals: list[sympy.Expr], constants: list[sympy.Symbol]) -> None:
        self.is_linear = _is_linear(residuals, constants)
        self._residuals = precise(constants, residuals)
        self._columns = [precise(constants, [r.diff(c) for r in residuals]) for c in constants]

    def root(self, start: list[Any]) -> list[Any] | None:
        point = MP.matrix(start)
        miss = MP.matrix(self._residuals(*point))
        for _ in range(NEWTON_STEPS):
            columns = [MP.matrix(column(*point)) for column in self._columns]
            # Columns such as exp(-1000) would look singular if they were not scaled.
            lengths = [MP.norm(column) for column in columns]
            scaled = MP.matrix([list(c / n) for c, n in zip(columns, lengths, strict=True)]).T
            solved = MP.lu_solve(scaled, miss)
            step = MP.matrix([part / n for part, n in zip(solved, lengths, strict=True)])
            if MP.norm(step) <= CONVERGED * (1 + MP.norm(point)):
                return list(point - step)
            for damping in (1, 0.5, 0.1, 0.01):
                trial = point - damping * step
                trial_miss = MP.matrix(self._residuals(*trial))
                if MP.norm(trial_miss) < MP.norm(miss):
                    point, miss = trial, trial_miss
                    break
            else:
                return None
        return None


def _rounded(problem: Problem, general: Formulas, root: Mapping[sympy.Symbol, Any]) -> Formulas:
    """The member at a root, with simple numbers for those constants that are simple."""
    (variable,) = problem.variables
    function = precise([variable.symbol, *root], list(general.values()))
    points = [MP.mpf(point) for point in scattered(problem, 8)[:, 0].tolist()]
    low, high = finite(float(variable.low), float(variable.high))
    points += [MP.mpf(low + share * (high - low)) for share in (1e-9, 1 - 1e-9)]

    def table(constants: Mapping[sympy.Symbol, Any]) -> Any:
        return MP.matrix([list(function(point, *constants.values())) for point in points])

    original = table(root)

    def is_harmless(constant: sympy.Symbol, value: sympy.Expr) -> bool:
        try:
            change = table({**root, constant: precise([], value)()}) - original
        except UNDEFINED:
            return False
        return all(
            MP.norm(change.column(i)) <= 100 * ROUNDING * MP.norm(original.column(i))
            for i in range(change.cols)
        )

    chosen = {}
    for constant, value in root.items():
        forms: list[Callable[[Any], sympy.Expr]] = [simple, _decimal(17), _decimal(DIGITS)]
        options = (form(MP.re(value)) + sympy.I * _chopped(form, value) for form in forms)
        chosen[constant] = next(option for option in options if is_harmless(constant, option))
    return _with(general, chosen)


def _chopped(form: Callable[[Any], sympy.Expr], value: Any) -> sympy.Expr:
    return sympy.S.Zero if abs(MP.im(value)) <= CONVERGED * abs(value) else form(MP.im(value))


def _decimal(digits: int) -> Callable[[Any], sympy.Expr]:
    return lambda value: sympy.Float(MP.nstr(value, digits), digits)


def simple(value: Any) -> sympy.Expr:
    """A nearby small fraction, or one times pi, if there is one; else a decimal."""
    if abs(value) < SIMPLE_DENOMINATOR**2:
        for unit in (sympy.S.One, sympy.pi):
            ratio = float(value) / float(unit)
            near = Fraction(ratio).limit_denominator(SIMPLE_DENOMINATOR)
            if abs(near - ratio) <= 10 * ROUNDING * max(1, abs(ratio)):
                return sympy.Rational(near.numerator, near.denominator) * unit
    return _decimal(17)(value)
