"""A solution whose ranges move, in the true variables. Its network was trained on their shares."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import sympy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from symde.compiler.ends import held_still, still_ranges
from symde.compiler.rescaling import Rescaling
from symde.language.functions import substitute
from symde.language.nodes import Value, find
from symde.problem.geometry.moving import moments, moving
from symde.problem.model import Problem, Variable
from symde.results.places import places
from symde.results.solved import Reading, Solved
from symde.training.fit import Fit

# A point counts as inside within so many times the error of an unknown end, up to this share.
ERRORS, MOST_SLACK = 10.0, 1e-5
# An end's extreme is closed in on so often, which finds it to rounding.
ZOOMS = 3

Function = Callable[[Tensor], Tensor]


def solved_of(problem: Problem, fit: Fit) -> Solved:
    return (Moving if moving(problem.variables) else Solved)(problem, fit)


class MovingNetwork(nn.Module):
    """Maps true points to values. `shares` gives each moving axis's share from the true points."""

    def __init__(self, still: nn.Module, shares: Mapping[int, tuple[Function, Function]]) -> None:
        super().__init__()
        self.still, self._shares = still, shares

    def shares(self, points: Tensor) -> Tensor:
        """Shapes: (point, axis)."""
        columns = list(points.unbind(1))
        # The ends depend on time alone, and zero is a share of every range.
        inner = torch.stack([x * (a not in self._shares) for a, x in enumerate(columns)], dim=1)
        for axis, (offset, slope) in self._shares.items():
            columns[axis] = offset(inner) + slope(inner) * columns[axis]
        return torch.stack(columns, dim=1)

    def forward(self, points: Tensor) -> Tensor:
        return self.still(self.shares(points))


class Course:
    """Where the ends of a range are, over the times that were solved."""

    def __init__(self, still: Solved, variable: Variable) -> None:
        self._still, self._variable = still, variable
        self.axis = [own.symbol for own in still.problem.variables].index(still.problem.time)
        self.times = moments(*still.fit.bounds[self.axis])

    def along(self, expression: sympy.Expr, times: NDArray) -> NDArray:
        """An expression of time alone."""
        points = np.tile(self._still.domain.anchor, (len(times), 1))
        points[:, self.axis] = times
        return self._still.unchecked(self._still.reading(expression), points)

    def farthest(self, sign: int) -> float:
        """Of the low end (-1) or the high one (1)."""
        end, times = self._variable.high if sign > 0 else self._variable.low, self.times
        if end.is_number:
            return float(end)
        for _ in range(ZOOMS):
            values = sign * self.along(end, times)
            best = int(values.argmax())
            times = moments(times[max(best - 1, 0)], times[min(best + 1, len(times) - 1)])
        return sign * float(values[best])


class Moving(Solved):
    """Its `problem` has a box that holds the ranges at all times, and them as its region."""

    def __init__(self, problem: Problem, fit: Fit) -> None:
        self.still = still = Solved(held_still(problem), fit)
        self._rescale = Rescaling(problem, still_ranges(problem), is_strict=False)
        variables, bounds, region, shares = (
            [*problem.variables],
            [*fit.bounds],
            [problem.region],
            {},
        )
        for axis, own in enumerate(problem.variables):
            if own not in self._rescale.moving:
                continue
            share, course = self._rescale.share(own.symbol, own), Course(still, own)
            parts = share.xreplace({own.symbol: sympy.S.Zero}), share.diff(own.symbol)
            shares[axis] = still.reading(parts[0]).function, still.reading(parts[1]).function
            ends = course.farthest(-1), course.farthest(1)
            variables[axis] = Variable(own.symbol, *map(sympy.Float, ends))
            # A half line may have been solved only so far.
            reach = (ends[1] + bounds[axis][0], ends[0] + bounds[axis][1])
            low, high = np.where(np.isinf(ends), reach, ends).tolist()
            bounds[axis] = low, high
            sides = (own.low, sympy.Ge), (own.high, sympy.Le)
            region += (kind(own.symbol, end) for end, kind in sides if not end.is_number)
        self.network = MovingNetwork(still.fit.network, shares)
        super().__init__(
            replace(problem, variables=tuple(variables), region=sympy.And(*region)),
            replace(fit, network=self.network, bounds=tuple(bounds)),
        )
        for axis in shares:
            is_open = sympy.Tuple(problem.variables[axis].low, problem.variables[axis].high).has(
                Value
            )
            self.domain.moving[axis] = min(MOST_SLACK, ERRORS * fit.error) if is_open else 0.0

    @property
    def patches(self) -> int:
        return self.still.patches

    def table(self, points: NDArray) -> dict[str, NDArray]:
        """A function of time alone has its value also beside a point that is outside."""
        found, symbols = super().table(points), {own.symbol for own in self._rescale.moving}
        if names := [name for name, own in self.variables_of.items() if symbols.isdisjoint(own)]:
            inner = self.still.table(self._inner(points))
            found |= {name: inner[name] for name in names}
        return found

    def column(self, reading: Reading, points: NDArray) -> NDArray:
        if self.domain.moving.keys() & {*reading.axes}:
            return super().column(reading, points)
        return self.unchecked(reading, points)

    def _inner(self, points: NDArray) -> NDArray:
        axes = [*self.domain.moving]
        points = points.copy()
        points[:, axes] = np.array(self.still.domain.anchor)[axes]
        return points

    def _reading(self, expression: sympy.Expr) -> Reading:
        own = self.still.reading(self._rescale.node(expression, self._rescale.scales))
        symbols = [variable.symbol for variable in self.problem.variables]
        read = sympy.Tuple(expression, *_at_limits(expression))
        return Reading(
            expression,
            partial(_in_shares, own.function, self.network),
            tuple(a for a in self.problem.call_order if symbols[a] in expression.free_symbols),
            tuple(places(self._settled, self.network, read)),
            own.is_complex,
        )


def _in_shares(function: Function, network: MovingNetwork, points: Tensor) -> Tensor:
    return function(network.shares(points))


def _at_limits(expression: sympy.Expr) -> Iterator[Value]:
    """What integrals read at their limits, which must not pass an end."""
    for integral in find(expression, sympy.Integral):
        ((dummy, *limits),) = integral.limits
        for value in find(integral.function, Value):
            ends = (substitute(value, {dummy: at}) for at in limits if not at.is_infinite)
            yield from (own for own in ends if not own.has(sympy.Dummy))
