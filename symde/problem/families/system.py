"""ODEs as a few expressions, each with the members and the numbers that fill its slots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy

from symde.errors import Span
from symde.language.functions import number
from symde.language.nodes import Value, find


class Share(NamedTuple):
    """An expression that is added to the residuals of some equations, its ascending `rows`.

    For each row, `members` has the unknown that a name stands for, and `numbers` a symbol's value.
    """

    expression: sympy.Expr
    rows: np.ndarray
    members: Mapping[str, np.ndarray]
    numbers: Mapping[sympy.Symbol, np.ndarray]

    def filled(self, position: int, names: Sequence[str]) -> sympy.Expr:
        rule = {x: number(repr(own[position].item())) for x, own in self.numbers.items()}
        for own in find(self.expression, Value):
            rule[own] = own.of(names[self.members[own.name][position]], own.point, own.orders)
        return self.expression.xreplace(rule)


@dataclass(frozen=True)
class System:
    """An initial value problem. `start` (order, unknown) holds the values at the time `outset`."""

    names: tuple[str, ...]
    orders: np.ndarray
    equations: tuple[Share, ...]
    spans: tuple[Span, ...]
    conditions: tuple[Share, ...]
    condition_spans: tuple[Span, ...]
    outset: float
    start: np.ndarray

    def residual(self, shares: Sequence[Share], row: int) -> sympy.Expr:
        return sympy.Add(
            *(
                own.filled(position, self.names)
                for own in shares
                for position in range(*own.rows.searchsorted([row, row + 1]))
            )
        )


class OnDemand(Sequence[Any]):
    """The equations or the conditions of a system. Each is built when it is first asked for."""

    def __init__(self, system: System, count: int, build: Callable[[int], Any]) -> None:
        self.system, self._rows, self._build = system, range(count), cache(build)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self._rows[index]
        return tuple(map(self._build, rows)) if isinstance(rows, range) else self._build(rows)

    def __add__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*self, *other)

    def __radd__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*other, *self)
