"""The network beside an exact solution."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import sympy
from numpy.typing import NDArray
from sympy.printing.str import StrPrinter

from symde.errors import ProblemError
from symde.language.nodes import Given, Value
from symde.language.printing import TextPrinter
from symde.problem.model import Problem
from symde.results.exact.budget import Budget
from symde.results.exact.check import Formulas, violation
from symde.results.exact.numeric import values
from symde.results.exact.search import find_exact, uses_given
from symde.results.sampling import Sample

UNSEEN_LOADS = "substituting a formula cannot test it at a point load or a differentiated jump"

Exact = str | Mapping[str, str | float]

# An exact solution that is further from the network than both of these is another branch, or
# else the estimate is wrong.
SAME_BRANCH = 1e-3
SAME_BRANCH_ESTIMATES = 10
NAMED = re.compile(r"\s*(\w+)\s*(?:\([\w\s,]*\))?\s*=(?!=)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Comparison:
    """Exact formulas by unknown, and the network's true relative L2 error against each.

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

    @property
    def error(self) -> float | None:
        """The true error of the worst unknown, or None without a formula."""
        return max(self.errors.values(), default=None)

    def __bool__(self) -> bool:
        return bool(self.exact)

    def __repr__(self) -> str:
        lines = [f"  {name} = {_Printer().doprint(one)}" for name, one in self.exact.items()]
        if lines:
            title, word = (
                ("Exact solution", "True error") if self.satisfies else ("Formula", "Difference")
            )
            each = ", ".join(f"{name} {error:.1e}" for name, error in self.errors.items())
            detail = f" ({each})" if len(self.errors) > 1 else ""
            lines = [f"{title}:", *lines, f"{word} (relative L2): {self.error:.1e}{detail}"]
            return "\n".join([*lines, f"Estimated error: {self.estimate:.1e}", *self.notes])
        return "\n".join([*self.notes, f"Estimated error (relative L2): {self.estimate:.1e}"])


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
        bounds: Sequence[tuple[float, float]],
        estimate: float,
        network: Callable[[NDArray], Mapping[str, NDArray]],
    ) -> None:
        self._problem, self._estimate = problem, estimate
        self._symbols = [variable.symbol for variable in problem.variables]
        self._sample = Sample.of(bounds)
        self._found = network(self._sample.points)
        self._near = max(SAME_BRANCH, SAME_BRANCH_ESTIMATES * estimate)

    def with_search(self, seconds: float) -> Comparison:
        """Against the solution that SymPy finds in the time."""
        budget, formulas = Budget(seconds), None
        if not _has_loads(self._problem):
            formulas = find_exact(
                self._problem, budget, lambda one: max(self._errors(one).values()), self._near
            )
        if formulas is not None:
            return self._measure(formulas, True)
        if uses_given(self._problem):
            note = "No closed form was found: SymPy cannot see into the functions from given=."
        elif _has_loads(self._problem):
            note = f"No closed form was looked for: {UNSEEN_LOADS}."
        elif budget.cut_short:
            note = f"No closed form was found before time ran out (the limit is {seconds:g} s)."
        else:
            note = "No closed form was found."
        advice = 'If you know one, pass it as text: compare("...").'
        return Comparison(self._estimate, timed_out=budget.cut_short, notes=(note, advice))

    def with_text(self, exact: Exact, seconds: float) -> Comparison:
        """Against the user's formulas, whether or not they satisfy the problem."""
        formulas = read_formulas(self._problem, exact)
        if len(formulas) < len(self._problem.unknowns):
            reason = "that takes a formula for every unknown"
        elif uses_given(self._problem):
            reason = "SymPy cannot see into the functions from given="
        elif _has_loads(self._problem):
            reason = UNSEEN_LOADS
        elif verdict := Budget(seconds).attempt(lambda: [violation(self._problem, formulas)]):
            if verdict[0] is None:
                return self._measure(formulas, True)
            note = f"The formula does not satisfy the problem. It fails:  {verdict[0]}"
            return self._measure(formulas, False, note)
        else:
            reason = "SymPy could not substitute it"
        return self._measure(formulas, None, f"The formula was not checked: {reason}.")

    def _errors(self, formulas: Formulas) -> dict[str, float]:
        return {
            name: self._sample.relative_error(self._found[name], self._values(formula))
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
        return Comparison(self._estimate, ordered, errors, satisfies, notes=notes)


def _has_loads(problem: Problem) -> bool:
    """Whether an equation holds delta, or the derivative of something that may jump."""
    steps = (sympy.Piecewise, sympy.Heaviside, sympy.sign, sympy.floor, sympy.Mod)
    return any(
        equation.residual.has(sympy.DiracDelta)
        or any(
            step.has(*derivative.variables)
            for derivative in (equation.left - equation.right).atoms(sympy.Derivative)
            for step in derivative.atoms(*steps)
        )
        for equation in problem.equations
    )


def read_formulas(problem: Problem, exact: Exact) -> Formulas:
    """The user's formulas by unknown, from `"sin(x)"`, `"u = ..; v = .."` or a mapping."""
    names = [unknown.name for unknown in problem.unknowns]
    if isinstance(exact, str):
        pairs = _split(exact, names)
    elif isinstance(exact, Mapping):
        pairs = list(exact.items())
    else:
        raise ProblemError(f'Give the exact solution as text, such as "{names[0]} = ...".')
    formulas = {}
    for name, text in pairs:
        node = problem.expression(str(name))
        if not isinstance(node, Value) or any(node.orders):
            raise ProblemError(f"{name} is not an unknown. The unknowns are {', '.join(names)}.")
        formula = problem.expression(str(text))
        if formula.has(Value, Given):
            raise ProblemError(
                f"The formula for {name} must be a closed form, "
                "with no unknown and no function from given= in it."
            )
        if node.name in formulas:
            raise ProblemError(f"There are two formulas for {name}.")
        formulas[node.name] = formula
    if not formulas:
        raise ProblemError("The exact solution is empty.")
    return formulas


def _split(text: str, names: Sequence[str]) -> list[tuple[str, str | float]]:
    # A new line starts a new formula only if it starts with `name =`: a long one may run on.
    parts = re.split(r";|\n(?=\s*\w+\s*(?:\([\w\s,]*\))?\s*=(?!=))", re.sub("#.*", "", text))
    pairs: list[tuple[str, str | float]] = []
    for part in filter(str.strip, parts):
        if named := NAMED.fullmatch(part):
            pairs.append((named[1], named[2].strip()))
        elif len(names) == 1:
            pairs.append((names[0], part.strip()))
        else:
            example = "; ".join(f"{name} = ..." for name in names)
            raise ProblemError(f'There are several unknowns, so name each formula: "{example}".')
    return pairs
