"""The numbering of a problem's axes and fields, and the probe that each `Value` stands for."""

from collections.abc import Iterable, Sequence

import sympy

from symde.compiler.program import Probe
from symde.compiler.translation import fold
from symde.errors import ProblemError
from symde.language.nodes import Value
from symde.problem.model import Problem


class Layout:
    """Axes are numbered as the variables are. A complex unknown takes two fields."""

    def __init__(self, problem: Problem) -> None:
        self.axis = {variable.symbol: i for i, variable in enumerate(problem.variables)}
        self.bounds = [(real(v.low), real(v.high)) for v in problem.variables]
        self.axes_of = {u.name: self.axes(u.variables) for u in problem.unknowns}
        self.fields_of: dict[str, range] = {}
        count = 0
        for unknown in problem.unknowns:
            self.fields_of[unknown.name] = range(count, count + 1 + unknown.is_complex)
            count += 1 + unknown.is_complex

    def axes(self, symbols: Iterable[sympy.Symbol]) -> tuple[int, ...]:
        return tuple(sorted(self.axis[symbol] for symbol in symbols))

    def point(self, value: Value) -> tuple[float | None, ...]:
        """Per axis, the number at which the value stands, if it stands at one."""
        at: list[float | None] = [None] * len(self.axis)
        for axis, argument in zip(self.axes_of[value.name], value.point, strict=True):
            if argument.is_number:
                at[axis] = real(argument)
            elif self.axis.get(argument) != axis:
                raise ProblemError(
                    f"Shifted arguments are not supported: each argument of {value.name} must "
                    "be its own variable or a number."
                )
        return tuple(at)

    def probes(self, value: Value, at: Sequence[float | None]) -> tuple[Probe, ...]:
        """The probe of a real value, or those of the two parts of a complex one."""
        order_of = dict(zip(self.axes_of[value.name], value.orders, strict=True))
        orders = tuple(order_of.get(axis, 0) for axis in range(len(self.axis)))
        return tuple(Probe(field, orders, tuple(at)) for field in self.fields_of[value.name])


def real(number: sympy.Expr) -> float:
    value = fold(number)
    if isinstance(value, complex):
        raise ProblemError("A point of a range must be a real number.")
    return value
