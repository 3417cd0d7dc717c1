"""Where a solution is defined: the box that was solved, cut by the problem's region."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import sympy
import torch
from numpy.typing import NDArray
from torch import Tensor

from symde.compiler.expression import compile_expression
from symde.problem.model import Problem
from symde.results.sampling import Bounds, finite, random_points
from symde.training.fit import Fit

# A point may lie outside the domain by this many roundings of its range's larger end.
ROUNDINGS = 16
DOUBLE = torch.finfo(torch.float64).eps
ANCHOR_TRIES = 4096

# From copies of points, as (copy, point, axis), to whether a condition holds at each point.
Test = Callable[[Tensor], Tensor]


class Domain:
    """`bounds` is the box, and `axes` are those on which the region depends."""

    def __init__(self, problem: Problem, fit: Fit) -> None:
        self._problem, self._network = problem, fit.network
        self.bounds: Bounds = fit.bounds
        symbols = problem.region.free_symbols
        self.axes = [i for i, v in enumerate(problem.variables) if v.symbol in symbols]

    def slack(self, axis: int, eps: float) -> float:
        """How far rounding to the precision `eps` may carry a point along an axis."""
        size = max(abs(end) for end in (0.0, *self.bounds[axis]) if math.isfinite(end))
        return ROUNDINGS * eps * (size or 1.0)

    def in_region(self, points: Tensor, eps: float = DOUBLE) -> Tensor:
        """Whether points (point, axis) of the box lie in the region or on its boundary."""
        if not self.axes:
            return torch.ones(len(points), dtype=torch.bool, device=points.device)
        steps = points.new_zeros(len(self.axes), 1, len(self.bounds), dtype=torch.float64)
        for row, axis in enumerate(self.axes):
            steps[row, 0, axis] = self.slack(axis, eps)
        return self._test(points.detach() + torch.cat([0 * steps[:1], steps, -steps]))

    def mask(self, points: NDArray) -> NDArray:
        """As `in_region`, for an array."""
        return self.in_region(torch.from_numpy(points)).numpy()

    @cached_property
    def anchor(self) -> tuple[float, ...]:
        """A finite point of the domain, to stand in for variables that do not matter."""
        box = [finite(*ends) for ends in self.bounds]
        points = np.mean(box, axis=1)[None]
        if self.axes:
            points = np.concatenate([points, random_points(box, ANCHOR_TRIES)])
        return tuple(points[self.mask(points).argmax()].tolist())

    @cached_property
    def _test(self) -> Test:
        return self._compiled(self._problem.region.to_nnf(simplify=False))

    def _compiled(self, condition: sympy.Basic) -> Test:
        """Each inequality may hold at a copy of its own, so the tip of a sharp corner is inside."""
        if isinstance(condition, sympy.And | sympy.Or):
            parts = [self._compiled(part) for part in condition.args]
            join = torch.all if isinstance(condition, sympy.And) else torch.any
            return lambda copies: join(torch.stack([part(copies) for part in parts]), dim=0)
        holds = compile_expression(self._problem, sympy.Piecewise((1, condition), (0, True)))
        return lambda copies: torch.stack([holds(self._network, one) > 0 for one in copies]).any(0)
