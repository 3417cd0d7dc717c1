"""Where a solution is defined: the box that was solved, cut by the problem's region."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import sympy
import torch
from numpy.typing import NDArray
from torch import Tensor

from symde.compiler.expression import compile_expression
from symde.language.nodes import Distance, find
from symde.problem.geometry.inequalities import level_of
from symde.problem.geometry.numeric import margin
from symde.problem.model import Problem
from symde.results.sampling import Bounds, finite, random_points
from symde.results.window import opened
from symde.training.fit import Fit

# A point may lie outside the domain by this many roundings of its range's larger end.
ROUNDINGS = 16
DOUBLE = torch.finfo(torch.float64).eps
ANCHOR_TRIES = 4096

# From points (point, axis) and steps (copy, axis), to whether a condition holds at each point
# after one of the steps.
Test = Callable[[Tensor, Tensor], Tensor]


class Domain:
    """`bounds` is the box, and `axes` are those on which the region depends."""

    def __init__(self, problem: Problem, fit: Fit) -> None:
        self._problem, self._network = problem, fit.network
        self.bounds: Bounds = fit.bounds
        self._opened = opened(problem, fit.bounds)
        symbols = problem.region.free_symbols
        self.axes = [i for i, v in enumerate(problem.variables) if v.symbol in symbols]
        # For each axis with an end that moves, the share of it within which that end is known.
        self.moving: dict[int, float] = {}

    def spanned(self, axes: set[int]) -> set[int]:
        """With those that the region ties to them. Time alone is tied to no range that moves."""
        return axes | {*self.axes} if axes & {*(self.moving or self.axes)} else axes

    def slack(self, axis: int, eps: float) -> float:
        """How far rounding to the precision `eps` may carry a point along an axis."""
        size = max(abs(end) for end in (0.0, *self._opened[axis]) if math.isfinite(end))
        return max(ROUNDINGS * eps, self.moving.get(axis, 0.0)) * (size or 1.0)

    def in_region(self, points: Tensor, eps: float = DOUBLE) -> Tensor:
        """Whether points (point, axis) of the box lie in the region or on its boundary."""
        points = points.detach().double()
        inside = self._holds(points)
        if not inside.all():
            steps = points.new_zeros(len(self.axes), len(self.bounds))
            for row, axis in enumerate(self.axes):
                steps[row, axis] = self.slack(axis, eps)
            rest = ~inside
            inside[rest] = self._test(points[rest], torch.cat([0 * steps[:1], steps, -steps]))
        return inside

    def has(self, point: Sequence[float]) -> bool:
        """As `holds`, for one point."""
        return not self.axes or bool(self.holds(np.array([point]))[0])

    def holds(self, points: NDArray) -> NDArray:
        """As `mask`, but faster for making no allowance for rounding."""
        return self._holds(torch.from_numpy(points)).numpy()

    def mask(self, points: NDArray) -> NDArray:
        """As `in_region`, for an array."""
        return self.in_region(torch.from_numpy(points)).numpy()

    @cached_property
    def anchor(self) -> tuple[float, ...]:
        """A finite point of the domain, to stand in for variables that do not matter."""
        box = [finite(*ends) for ends in self._opened]
        middle = np.mean(box, axis=1)
        if self.holds(middle[None])[0]:
            return tuple(middle.tolist())
        # With many variables a region fills next to none of its box, so the tries are also drawn
        # in toward the middle and toward the lowest corner.
        tries, shares = random_points(box, ANCHOR_TRIES), np.linspace(1, 0, ANCHOR_TRIES)[:, None]
        drawn = (to + shares * (tries - to) for to in (middle, np.min(box, axis=1)))
        points = np.vstack([middle, tries, *drawn])
        return tuple(points[self.holds(points).argmax()].tolist())

    def _holds(self, points: Tensor) -> Tensor:
        if not self.axes:
            return torch.ones(len(points), dtype=torch.bool, device=points.device)
        return self._test(points, points.new_zeros(1, len(self.bounds)))

    @cached_property
    def _test(self) -> Test:
        return self._compiled(self._problem.region.to_nnf(simplify=False))

    def _compiled(self, condition: sympy.Basic) -> Test:
        """Each inequality may hold at a copy of its own, so the tip of a sharp corner is inside."""
        if isinstance(condition, sympy.And | sympy.Or):
            parts = [self._compiled(part) for part in condition.args]
            join = torch.all if isinstance(condition, sympy.And) else torch.any
            return lambda points, steps: join(torch.stack([p(points, steps) for p in parts]), dim=0)
        for distance in find(condition, Distance):
            # The true side of a solid lies within this of the one that distances are taken to.
            condition = level_of(condition) <= sympy.Float(margin(distance))
        holds = compile_expression(self._problem, sympy.Piecewise((1, condition), (0, True)))

        def test(points: Tensor, steps: Tensor) -> Tensor:
            # A condition may read the network's constants, so it is asked where the network is.
            device = next(self._network.parameters(), points).device
            found = [holds(self._network, (points + step).to(device)) > 0 for step in steps]
            return torch.stack(found).any(0).to(points.device)

        return test
