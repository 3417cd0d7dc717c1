"""A solution whose values are tensors, with a graph to those in `given`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy
import torch
from torch import Tensor

from symde.compiler.binding import Binding
from symde.compiler.ends import in_fixed_ranges
from symde.errors import ProblemError
from symde.language.nodes import SWITCHES, Over, Parameter, Value, find
from symde.problem.model import Problem
from symde.results.evaluation import Evaluator
from symde.results.places import column
from symde.results.quantity import Quantity
from symde.results.solution import Solution
from symde.results.solved import Reading
from symde.results.vectors import gathered
from symde.results.wholes import whole_reading
from symde.training.fit import Fit


class TrackedSolution(Solution):
    """Calls, expressions and constants are tracked. Grids, pictures and files hold plain values.

    `open_` is the problem with parameters, and `binding` holds their tensors. `tracked` holds what
    needs a gradient, as it was given.
    """

    def __init__(
        self, problem: Problem, fit: Fit, open_: Problem, binding: Binding, given: Mapping[str, Any]
    ) -> None:
        super().__init__(problem, replace(fit, tracked=None))
        assert fit.tracked
        self._open, self._binding, self.tracked = open_, binding, given
        exteriors = (replace(e, value=in_fixed_ranges(open_, e.value, {})) for e in open_.exteriors)
        self._live = self._solved.on(fit.tracked, tuple(exteriors))
        self._evaluate: Evaluator = self._live.evaluate
        pairs = zip(open_.variables, self._solved.domain.bounds, strict=True)
        self._moving = {
            axis: (own, bounds)
            for axis, (own, bounds) in enumerate(pairs)
            if not (own.low.is_Number and own.high.is_Number)
            and find(in_fixed_ranges(open_, sympy.Tuple(own.low, own.high), {}), Parameter, Value)
        }

    @property
    def constants(self) -> dict[str, Any]:
        return gathered({name: self[name] for name in self._solved.constants})

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        order, evaluate = self.problem.call_order, self._evaluate
        here = [{axis: column(axis) for axis in order}] if self._solved.domain.axes else []
        read = self._bound(self._live.whole_unknowns)
        values = evaluate(read, evaluate.arguments.bind(order, positional, named), order, here)
        return values[0] if len(values) == 1 else self._tuple(*values)

    def __getitem__(self, text: str) -> Any:
        if not isinstance(text, str):
            return super().__getitem__(text)
        if text not in self._quantities:
            plain = whole_reading(self._solved, self.problem.quantity(text))
            reading = whole_reading(self._live, self._open.quantity(text), self._reading)
            axes = tuple(own for own in self.problem.call_order if own in reading.axes + plain.axes)
            function = self._bound(reading.function)
            live = replace(plain, function=function, axes=axes, pointwise=None)
            self._quantities[text] = Quantity(text, live, self._evaluate), bool(axes)
        quantity, has_axes = self._quantities[text]
        return quantity if has_axes else quantity()

    def _reading(self, expression: sympy.Expr) -> Reading:
        ranges = {own.symbol: bounds for own, bounds in self._moving.values()}
        fixed = in_fixed_ranges(self._open, expression, ranges)
        for own in find(fixed, Over, sympy.Integral):
            is_moved = isinstance(own, Over) and (
                ranges.keys() & {*own.variables} or find(sympy.Tuple(*own.args[2:]), Parameter)
            )
            if is_moved or any(find(jump, Value, Parameter) for jump in find(own, *SWITCHES)):
                raise ProblemError(
                    "This integral has no gradient: a jump in it, or a side of it, moves with the "
                    "tensors. Solve under torch.no_grad() for its value."
                )
        with self._binding.bound():
            return self._live.reading(fixed)

    def _bound(self, function: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
        """A function of points in the ranges as they were solved, which move with their ends."""

        def bound(points: Tensor) -> Any:
            with self._binding.bound():
                columns = [*points.unbind(1)]
                for axis, (own, (first, last)) in self._moving.items():
                    low, high = self._ends((own.low, own.high), points[:1])
                    columns[axis] = first + (columns[axis] - low) * (last - first) / (high - low)
                return function(torch.stack(columns, 1) if self._moving else points)

        return bound

    def _ends(self, ends: Sequence[sympy.Expr], point: Tensor) -> list[Tensor]:
        fixed = (in_fixed_ranges(self._open, own, {}) for own in ends)
        return [self._live.reading(own).function(point) for own in fixed]
