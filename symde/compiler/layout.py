"""The numbering of a problem's axes and fields, and the probe that each `Value` stands for."""

from collections.abc import Iterable, Sequence
from math import inf

import sympy

from symde.compiler.codegen.folding import fold
from symde.compiler.program import Kernel, Probe
from symde.errors import ProblemError
from symde.language.nodes import Value, find
from symde.problem.geometry.moving import clock_of
from symde.problem.model import Problem


class Layout:
    """Axes are numbered as the variables are. A complex unknown takes two fields.

    In `bounds`, an unknown end stands at its guess, and a range that moves may lie anywhere.
    """

    def __init__(self, problem: Problem) -> None:
        self._guesses = {u.name: u.guess for u in problem.unknowns if not u.variables}
        self.axis = {variable.symbol: i for i, variable in enumerate(problem.variables)}
        self.bounds = [
            (-inf, inf) if clock_of(v) else (real(self.guessed(v.low)), real(self.guessed(v.high)))
            for v in problem.variables
        ]
        self.axes_of = {u.name: self.axes(u.variables) for u in problem.unknowns}
        self.fields_of: dict[str, range] = {}
        count = 0
        for unknown in problem.unknowns:
            self.fields_of[unknown.name] = range(count, count + 1 + unknown.is_complex)
            count += 1 + unknown.is_complex
        self.here: tuple[None, ...] = (None,) * len(self.axis)
        self.plain_probes = tuple(Probe(i, (0,) * len(self.axis), self.here) for i in range(count))

    def axes(self, symbols: Iterable[sympy.Symbol]) -> tuple[int, ...]:
        """The axes of those symbols that are variables."""
        return tuple(sorted(self.axis[symbol] for symbol in symbols if symbol in self.axis))

    def guessed(self, expression: sympy.Expr) -> sympy.Expr:
        """The expression with each unknown constant at its guess."""
        guesses = {value: self._guesses.get(value.name) for value in find(expression, Value)}
        return expression.xreplace({v: guess for v, guess in guesses.items() if guess is not None})

    def arguments(self, value: Value) -> dict[int, sympy.Expr]:
        """The value's argument along each of its axes."""
        return dict(zip(self.axes_of[value.name], value.point, strict=True))

    def is_shifted(self, value: Value) -> bool:
        """Whether some argument is neither its own variable nor a number."""
        return not all(
            self.axis.get(argument) == axis or argument.is_number
            for axis, argument in self.arguments(value).items()
        )

    def point(self, value: Value) -> tuple[float | None, ...]:
        """Per axis, the number at which the value stands, if it stands at one."""
        numbers = {axis: real(x) for axis, x in self.arguments(value).items() if x.is_number}
        return tuple(numbers.get(axis) for axis in self.axis.values())

    def probes(
        self, value: Value, at: Sequence[float | None], moved: Kernel | None = None
    ) -> tuple[Probe, ...]:
        """The probe of a real value, or those of the two parts of a complex one."""
        order_of = dict(zip(self.axes_of[value.name], value.orders, strict=True))
        orders = tuple(order_of.get(axis, 0) for axis in range(len(self.axis)))
        return tuple(Probe(field, orders, tuple(at), moved) for field in self.fields_of[value.name])


def real(number: sympy.Expr) -> float:
    value = fold(number)
    if isinstance(value, complex):
        raise ProblemError("A point of a range must be a real number.")
    return value
