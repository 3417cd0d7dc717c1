"""The members of a batch, read all at once."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import sympy
import torch
from numpy.typing import NDArray
from torch import Tensor

from symde.compiler.binding import Binding, current
from symde.compiler.callables.witness import Witness
from symde.compiler.evaluation import pinned
from symde.compiler.expression import Expression, compile_expression
from symde.compiler.program import Probe
from symde.errors import ProblemError
from symde.language.nodes import Given, Over, find
from symde.networks.ensemble import EnsembleNetwork, Member
from symde.problem.model import Problem
from symde.results.evaluation import like
from symde.results.solution import Solution
from symde.results.solutions import Lazy, Solutions, stacked
from symde.results.tracked import TrackedSolution
from symde.results.vectors import flattened, joined
from symde.training.fit import Fit


@dataclass(frozen=True)
class Batched:
    """By row of the table. `open` is the problem with parameters, whose values are in `binding`."""

    network: EnsembleNetwork
    errors: NDArray
    open: Problem
    binding: Binding
    is_tracked: bool
    problem: Callable[[int], Problem]
    witness: Witness = field(default_factory=lambda: Witness(current().calls))

    def numbers(self, rows: Any) -> Binding:
        numbers = {k: own[rows] if own.ndim else own for k, own in self.binding.numbers.items()}
        return replace(self.binding, numbers=numbers)

    def member(self, row: int) -> Solution:
        problem, network = self.problem(row), self.network.member(row)
        bounds = tuple((float(own.low), float(own.high)) for own in problem.variables)
        fit = Fit(network, float(self.errors[row]), (), bounds)
        with torch.enable_grad(), Binding(calls=self.witness.calls).bound():
            if not self.is_tracked:
                return Solution(problem, fit)
            fit = replace(fit, tracked=Member(self.network, row, network))
            return TrackedSolution(problem, fit, self.open, self.numbers(row), {})

    def values(
        self, expressions: Sequence[Expression], rows: NDArray, points: Tensor
    ) -> list[Tensor]:
        """Shapes: (member, point)."""
        members = torch.as_tensor(rows, device=points.device)
        probes = {
            own: None for each in expressions for own in each.probes if isinstance(own, Probe)
        }
        read: dict[object, Tensor] = {}
        for at in {own.at for own in probes}:
            group = [own for own in probes if own.at == at]
            requests = [(own.field, own.orders) for own in group]
            read |= zip(
                group, self.network.read(members, pinned(points, at), requests), strict=True
            )
        with self.numbers(members[:, None]).bound():
            found = [
                own.kernel(points.unbind(1), [read[p] for p in own.probes]) for own in expressions
            ]
        wholes = (torch.complex(*own) if len(own) == 2 else own[0] for own in found)
        return [own.expand(len(rows), len(points)) for own in wholes]


class BatchedSolutions(Solutions):
    """`singles` holds, by row, the members that were solved alone."""

    def __init__(
        self,
        batch: Batched,
        singles: Mapping[int, Solution],
        rows: NDArray,
        each: Mapping[str, NDArray],
    ) -> None:
        def member(place: int) -> Solution:
            row = int(rows[place])
            return singles[row] if row in singles else batch.member(row)

        super().__init__(Lazy(len(rows), member), rows, each)
        self._batch, self._singles = batch, singles
        self._is_single = np.isin(rows, [*singles])
        self._alone = [singles[row] for row in rows[self._is_single].tolist()]

    @cached_property
    def _first(self) -> Solution:
        """It checks the arguments and the expressions for all."""
        return self._batch.member(int(np.isfinite(self._batch.errors).argmax()))

    @property
    def error(self) -> NDArray:
        errors = self._batch.errors[self.rows]
        errors[self._is_single] = [own.error for own in self._alone]
        return errors

    @property
    def constants(self) -> dict[str, Any]:
        return {}

    def subset(self, indices: NDArray) -> Solutions:
        each = {name: column[indices] for name, column in self.each.items()}
        return BatchedSolutions(self._batch, self._singles, self.rows[indices], each)

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        first, problem = self._first, self._batch.open
        nodes = (problem.expression(own.name) for own in problem.unknowns)
        compiled = [compile_expression(problem, own) for own in nodes]
        shapes = [*first._solved.shapes.values()]
        alone = [own(*positional, **named) for own in self._alone]
        alone = [(own,) for own in alone] if len(shapes) == 1 else alone
        values = self._read(compiled, shapes, problem.call_order, alone, positional, named)
        return values[0] if len(values) == 1 else first._tuple(*values)

    def quantity(self, text: str) -> Any:
        first, problem = self._first, self._batch.open
        first[text]
        try:
            parts, shape = flattened(problem.quantity(text))
        except ProblemError:
            return super().quantity(text)
        expression = sympy.Tuple(*parts)
        if find(expression, Over, sympy.Integral):
            return super().quantity(text)
        compiled = [compile_expression(problem, own) for own in parts]
        if any(not isinstance(p, Probe) or p.moved for own in compiled for p in own.probes):
            return super().quantity(text)
        pin = first._solved.evaluate.pin
        for index, own in enumerate(compiled):
            probes = (replace(p, at=pin(p.at)) for p in own.probes if isinstance(p, Probe))
            compiled[index] = replace(own, probes=tuple(probes))
        axes = [axis for axis in problem.call_order if any(axis in own.axes for own in compiled)]

        def function(*positional: Any, **named: Any) -> Any:
            own = [member[text] for member in self._alone]
            alone = [(q(*positional, **named) if callable(q) else q,) for q in own]
            return self._read(compiled, [shape], axes, alone, positional, named)[0]

        guarded = self._batch.witness.guarded(
            {own.name for own in find(expression, Given)}, function
        )
        return guarded if axes else guarded()

    def _read(
        self,
        expressions: Sequence[Expression],
        shapes: Sequence[tuple[int, ...]],
        axes: Sequence[int],
        alone: Sequence[Sequence[Any]],
        positional: Sequence[Any],
        named: Mapping[str, Any],
    ) -> list[Any]:
        """One value for each of the `shapes`, whose components the expressions are in turn."""
        batch, evaluate = self._batch, self._first._solved.evaluate
        arguments = evaluate.arguments.bind(axes, positional, named)
        points, shape = evaluate.points(arguments, axes)
        with torch.set_grad_enabled(
            torch.is_grad_enabled() and (batch.is_tracked or points.requires_grad)
        ):
            found = batch.values(expressions, self.rows[~self._is_single], points)
            parts = (own.reshape(len(own), *shape) for own in found)
            found = [joined([*islice(parts, math.prod(own))], own) for own in shapes]
            if alone:
                order = torch.as_tensor(np.argsort(np.argsort(self._is_single, kind="stable")))
                others = (torch.as_tensor(stacked(own)) for own in zip(*alone, strict=True))
                pairs = zip(found, others, strict=True)
                found = [
                    torch.cat([a, b.to(a).reshape(len(b), *a.shape[1:])])[order] for a, b in pairs
                ]
        return [like(own.contiguous(), arguments, batch.is_tracked) for own in found]
