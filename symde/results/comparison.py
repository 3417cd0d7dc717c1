"""The network beside an exact solution."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy.printing.str import StrPrinter

from symde.errors import Message, mention
from symde.language.printing import TextPrinter
from symde.problem.display import escaped
from symde.problem.model import Problem
from symde.results.constants import with_known_constants
from symde.results.exact.budget import Budget
from symde.results.exact.check import Formulas, violation
from symde.results.exact.numeric import values
from symde.results.exact.obstacles import obstacle
from symde.results.exact.posing import pins, recognised, with_decimals, without_normalisation
from symde.results.exact.reading import Exact, read_formulas
from symde.results.exact.search import find_exact
from symde.results.sampling import Sample

__all__ = ["Comparer", "Comparison", "Exact"]

# An exact solution that is further from the network than both of these is another branch, or
# else the estimate is wrong.
SAME_BRANCH = 1e-3
SAME_BRANCH_ESTIMATES = 10
# A constant is taken for a simple number only if it is at least this close, whatever the estimate.
RECOGNISED = (1e-12, 1e-6)


@dataclass(frozen=True)
class Comparison:
    """Exact formulas by unknown, and the network's true relative error against each.

    The `norm` is L2, or L1 if the solution jumps.

    `satisfies` says whether the formulas passed the check by substitution; it is None if there
    are none, or if they could not be checked. `timed_out` is true if none were found and a
    method was stopped for time. A comparison is true if it has formulas.
    """

    estimate: float
    exact: Mapping[str, sympy.Expr] = field(default_factory=dict)
    errors: Mapping[str, float] = field(default_factory=dict)
    satisfies: bool | None = None
    timed_out: bool = False
    notes: tuple[str, ...] = ()
    norm: int = 2
    # The formulas as equations in LaTeX, in the problem's names.
    _typeset: tuple[str, ...] = field(default=(), compare=False)

    @property
    def error(self) -> float | None:
        """The true error of the worst unknown, or None without a formula."""
        return max(self.errors.values(), default=None)

    def __bool__(self) -> bool:
        return bool(self.exact)

    def __repr__(self) -> str:
        lines = [f"  {name} = {_Printer().doprint(one)}" for name, one in self.exact.items()]
        return "\n".join([*self._title(), *lines, *self._summary()])

    def _repr_markdown_(self) -> str:
        lines = [f"$${equation}$$" for equation in self._typeset]
        return "\n\n".join([*self._title(), *lines, *map(escaped, self._summary())])

    def _title(self) -> list[str]:
        return ["Exact solution:" if self.satisfies else "Formula:"] if self else []

    def _summary(self) -> list[str]:
        """The lines of the report that follow the formulas."""
        if not self:
            return [*self.notes, f"Estimated error (relative L{self.norm}): {self.estimate:.1e}"]
        word = "True error" if self.satisfies else "Difference"
        each = ", ".join(f"{name} {error:.1e}" for name, error in self.errors.items())
        detail = f" ({each})" if len(self.errors) > 1 else ""
        measured = f"{word} (relative L{self.norm}): {self.error:.1e}{detail}"
        return [measured, f"Estimated error: {self.estimate:.1e}", *self.notes]


class _Printer(TextPrinter):
    """Prints a formula in the language, with a series as the language's `sum`."""

    # In an exact formula, x/64 reads better than 0.015625*x.
    _print_Mul = StrPrinter._print_Mul
    _print_Rational = StrPrinter._print_Rational

    def __init__(self) -> None:
        super().__init__({}, ())

    def _print_Dummy(self, symbol: sympy.Dummy) -> str:
        return symbol.name

    def _print_Sum(self, series: sympy.Sum) -> str:
        text = self._print(series.function)
        for limits in series.limits:
            text = f"sum({text}, {self.stringify(limits, ', ')})"
        return text


class Comparer:
    """Compares one solution, whose values are read once, with formulas."""

    def __init__(
        self,
        problem: Problem,
        estimate: float,
        sample: Sample,
        found: Mapping[str, NDArray],
        constants: Mapping[str, complex],
        norm: int,
    ) -> None:
        self._norm = norm
        self._problem, self._estimate, self._sample = problem, estimate, sample
        self._symbols = [variable.symbol for variable in problem.variables]
        self._found = {**found, **{n: np.full(len(sample.points), c) for n, c in constants.items()}}
        self._near = max(SAME_BRANCH, SAME_BRANCH_ESTIMATES * estimate)
        doubt = float(np.clip(SAME_BRANCH_ESTIMATES * estimate, *RECOGNISED))
        self._constants = {n: with_decimals(recognised(c, doubt)) for n, c in constants.items()}

    def with_search(self, seconds: float) -> Comparison:
        """Against the solution that SymPy finds in the time."""
        budget = Budget(seconds)
        problem = self._posed(self._constants)
        if reason := obstacle(problem):
            note = f"No closed form was looked for: {reason}."
        elif comparison := self._search(problem, budget):
            return comparison
        elif budget.cut_short:
            note = f"No closed form was found before time ran out (the limit is {seconds:g} s)."
        else:
            note = "No closed form was found."
        call = mention("compare", 'compare("...")')
        advice = Message(f"If you know one, pass it as text: {call}.")
        return Comparison(
            self._estimate, timed_out=budget.cut_short, notes=(note, advice), norm=self._norm
        )

    def with_text(self, exact: Exact, seconds: float) -> Comparison:
        """Against the user's formulas, whether or not they satisfy the problem."""
        formulas = read_formulas(self._problem, exact, self._constants)
        numbers = {name: formulas.get(name, value) for name, value in self._constants.items()}
        problem = self._posed(numbers)
        is_complete = len(formulas) == len(self._problem.unknowns)
        reason = obstacle(problem) if is_complete else "that takes a formula for every unknown"
        verdict = (
            None if reason else Budget(seconds).attempt(lambda: [violation(problem, formulas)])
        )
        notes = []
        if verdict is None:
            reason = reason or "SymPy could not substitute it"
            notes.append(f"The formula was not checked: {reason}.")
        elif verdict[0]:
            notes.append(f"The formula does not satisfy the problem. It fails:  {verdict[0]}")
        scaled = self._scaled(formulas)
        if scaled != formulas:
            notes.append("An eigenfunction has no size of its own: it was scaled to the network.")
        return self._measure(scaled, None if verdict is None else not verdict[0], *notes)

    def _posed(self, numbers: Formulas) -> Problem:
        """The problem that a formula must satisfy."""
        if not numbers:
            return self._problem
        return without_normalisation(with_known_constants(self._problem, numbers))

    def _search(self, problem: Problem, budget: Budget) -> Comparison | None:
        pinned = pins(problem, self._sample, self._found)
        problem = replace(problem, conditions=problem.conditions + pinned)
        formulas = find_exact(problem, budget, lambda f: max(self._errors(f).values()), self._near)
        if formulas is None:
            return None
        if not self._constants:
            return self._measure(formulas, True)
        taken = [f"{n} = {_Printer().doprint(c)}" for n, c in self._constants.items()]
        if pinned:
            taken.append("the size" if problem.eigenvalue else "the missing conditions")
        note = f"Taken from the network, and so not measured: {', '.join(taken)}."
        return self._measure({n: with_decimals(f) for n, f in formulas.items()}, True, note)

    def _scaled(self, formulas: Formulas) -> Formulas:
        """Eigenfunctions times the factor that fits best, unless the text fixes their size."""
        names = [name for name in formulas if name not in self._constants]
        if not (self._problem.eigenvalue and names) or self._problem.normalisation:
            return formulas
        right = np.concatenate([self._values(formulas[name]) for name in names])
        found = np.concatenate([self._found[name] for name in names])
        if not (np.isfinite(right).all() and right.any()):
            return formulas
        factor = np.real_if_close(np.vdot(right, found) / np.vdot(right, right)).item()
        size = with_decimals(recognised(factor, RECOGNISED[0]))
        return {name: size * one if name in names else one for name, one in formulas.items()}

    def _errors(self, formulas: Formulas) -> dict[str, float]:
        return {
            name: self._sample.relative_error(self._found[name], self._values(formula), self._norm)
            for name, formula in formulas.items()
        }

    def _values(self, formula: sympy.Expr, share_of_terms: float = 1.0) -> NDArray:
        return values(formula, self._symbols, self._sample.points, share_of_terms)

    def _measure(self, formulas: Formulas, satisfies: bool | None, *notes: str) -> Comparison:
        errors = self._errors(formulas)
        tails = [
            self._sample.relative_error(self._values(formula, 0.5), self._values(formula))
            for formula in formulas.values()
            if formula.has(sympy.Sum)
        ]
        if tails:
            notes += (
                "The series was truncated. Halving its terms changes it by "
                f"{max(*tails, 1e-16):.0e}, so a true error of that size or less is not resolved.",
            )
        if satisfies and max(errors.values()) > max([self._near, *tails]):
            notes += (
                "This solves the problem, but is far from the network: "
                "either the problem has several solutions, or the estimate is too low.",
            )
        ordered = {u.name: formulas[u.name] for u in self._problem.unknowns if u.name in formulas}
        latex = self._problem.latex
        typeset = tuple(f"{latex(sympy.Symbol(n))} = {latex(one)}" for n, one in ordered.items())
        return Comparison(
            self._estimate,
            ordered,
            errors,
            satisfies,
            notes=notes,
            norm=self._norm,
            _typeset=typeset,
        )
