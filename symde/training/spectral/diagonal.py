"""The equations in a box with each factor made even, and so solved mode by mode."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from symde.compiler.form import UnfitError
from symde.training.spectral.axes import along
from symde.training.stepping.radau import Radau
from symde.training.stepping.space import Slopes
from symde.training.stepping.symbol import Entry, Symbol

if TYPE_CHECKING:
    from symde.training.spectral.space import Spectral

# The middle of a factor's range is worth solving for if it is this part of the largest.
WORTH = 0.25
# A wave slower than this part of the fastest stands still at a wall.
STILL = 0.2


def slopes_of(space: "Spectral", time: float, jets: Sequence[Tensor]) -> Slopes:
    """Each factor stands at the middle of its range, which leaves the least to the corrections."""
    axes = sorted(space.axes)
    middles: dict[Entry, float] = {}
    factors: dict[Entry, tuple[float, float]] = {}

    def add(row: int, field: int, orders: Sequence[int], middle: float, *usual: float) -> None:
        entry = Entry(row, field, orders[space.equations.time], tuple(orders[a] for a in axes))
        mean, size = np.add(factors.get(entry, 0.0), usual)
        factors[entry] = mean, size
        if middle:
            middles[entry] = middles.get(entry, 0.0) + middle

    for (row, probe), number in space.box.linear.items():
        assert not callable(number)
        add(row, probe.field, probe.orders, number, number, abs(number))
    for row, field, orders, (low, high, mean, size) in _ranges(space, time, jets):
        middle = (low + high) / 2
        add(row, field, orders, middle * (abs(middle) > WORTH * max(-low, high)), mean, size)
    if space.walls and not any(2 in own.orders for own in factors):
        _require_inflows(space, factors)
    lengths = [high - low for low, high in space.basis.bounds]
    solves = partial(Diagonal, space, middles), partial(_transposed, space, middles)
    return Slopes(*solves, Symbol(factors, space.shape[0], lengths))


def _transposed(
    space: "Spectral", factors: Mapping[Entry, float], rule: Radau, length: float
) -> "Diagonal":
    turned = {
        own._replace(row=own.field, field=own.row): factor * (-1) ** sum(own.orders)
        for own, factor in factors.items()
    }
    diagonal = Diagonal(space, turned, rule, length)
    for kind, lines in diagonal.modes.items():
        diagonal.modes[kind] = [(values, back.T, into.T) for values, into, back in lines]
    return diagonal


def _require_inflows(space: "Spectral", factors: Mapping[Entry, tuple[float, float]]) -> None:
    """Of first order, a wall needs a condition for each wave that may come in there."""
    count = space.shape[0]
    for axis, spatial in zip(space.axes, space.basis.axes[: len(space.walls)], strict=False):
        inertia, means, sizes = np.zeros((3, count, count))
        for (row, field, rate, orders), (mean, size) in factors.items():
            inertia[row, field] += mean * rate
            means[row, field] += mean * orders[spatial]
            sizes[row, field] += size * orders[spatial]
        speeds = np.linalg.eigvals(np.linalg.lstsq(inertia, means, rcond=None)[0])
        # One field's speed may change its sign from place to place.
        is_turning = count == 1 and sizes[0, 0] > 1.001 * abs(means[0, 0])
        for end, inward in ((0, 1), (-1, -1)):
            entering = np.sum(inward * speeds.real > STILL * np.abs(speeds).max())
            given = sum((own.axis, own.end) == (axis, end) for own in space.box.walls)
            if given < max(entering, is_turning):
                raise UnfitError("A wall may lack the condition for what flows in.")


def _ranges(
    space: "Spectral", time: float, jets: Sequence[Tensor]
) -> list[tuple[int, int, list[int], list[float]]]:
    """The kernel's slopes: the least, the largest, the mean, and the mean size."""
    box, keys, rows = space.box, [], []
    if not box.probes:
        return []
    own = [space.view(jet).unbind(1) for jet in (*jets, 0 * jets[0])]
    values = [space.equations.read(own, probe) for probe in box.probes]
    with torch.enable_grad():
        inputs = [value.detach().requires_grad_() for value in values]
        outputs = box.kernel(space.coordinates(np.array([time])), inputs)
        for (row, orders), output in zip(box.outputs, outputs, strict=True):
            if output.requires_grad:
                found = torch.autograd.grad(
                    output.sum(), inputs, retain_graph=True, allow_unused=True
                )
                for probe, slope in zip(box.probes, found, strict=True):
                    if slope is not None:
                        slope = slope.nan_to_num(0.0, 0.0, 0.0)
                        keys.append((row, probe.field, np.add(orders, probe.orders).tolist()))
                        rows += [*slope.aminmax(), slope.mean(), slope.abs().mean()]
    table = torch.stack(rows).view(-1, 4).tolist() if rows else []
    return [(*key, row) for key, row in zip(keys, table, strict=True)]


class Diagonal:
    """For each shift and mode, a small matrix of the fields, eliminated without exchanges."""

    def __init__(
        self, space: "Spectral", factors: Mapping[Entry, float], rule: Radau, length: float
    ) -> None:
        self.space, self.rule = space, rule if space.waves else rule.halved()
        count, lines = space.shape[0], range(len(space.walls))
        self.kinds = [tuple(space.ratios(field, line) for line in lines) for field in range(count)]
        self.modes = {
            kind: [line.eigen(own) for line, own in zip(space.walls, kind, strict=True)]
            for kind in {*self.kinds}
        }
        shifts = torch.as_tensor(self.rule.shifts / length, device=space.device)
        self.shifts = shifts.view(-1, *[1] * len(space.lines))
        self.matrix: dict[tuple[int, int], Tensor] = {}
        for entry, factor in factors.items():
            if (term := self._term(entry)) is not None:
                key = entry.row, entry.field
                self.matrix[key] = self.matrix.get(key, 0) + factor * term
        # The fields whose own rate keeps every pivot from zero.
        self.massive = {e.row for e in factors if e.rate and e.row == e.field and not any(e.orders)}
        self.room: Tensor | None = None
        self._eliminate()

    def _term(self, entry: Entry) -> Tensor | None:
        """What a derivative does to each mode, unless it mixes them."""
        space, term = self.space, self.shifts**entry.rate if entry.rate else self.shifts[:1] ** 0
        orders = [entry.orders[axis] for axis in space.basis.axes]
        if self.kinds[entry.row] != self.kinds[entry.field]:
            if entry.rate or sum(orders) > 1:
                raise UnfitError("Fields that diffuse together have conditions of different kinds.")
            return None
        for index, ((values, _, _), order) in enumerate(
            zip(self.modes[self.kinds[entry.field]], orders, strict=False)
        ):
            if order == 1:
                return None
            term = term * space.shaped(values, index) if order else term
        for index, line in enumerate(space.waves, len(space.walls)):
            term = (
                term * space.shaped(line.factors(orders[index]), index) if orders[index] else term
            )
        return term

    def _eliminate(self) -> None:
        """In place: the inverse pivots, the multipliers below them, and what stays above."""
        space, matrix, pivots = self.space, self.matrix, self.space.box.pivots
        lines = enumerate(space.waves, len(space.walls))
        kept = reduce(
            torch.mul,
            (space.shaped(own.is_kept, i) for i, own in lines),
            torch.ones((), dtype=torch.bool, device=space.device),
        )
        for position, pivot in enumerate(pivots):
            if (pivot, pivot) not in matrix:
                raise UnfitError("An equation does not settle its unknown mode by mode.")
            own = matrix[pivot, pivot]
            if pivot not in self.massive:
                own = self._with_free_mean(own, pivot)
            inverse = matrix[pivot, pivot] = own.reciprocal().nan_to_num_(0.0, 0.0, 0.0) * kept
            later = pivots[position + 1 :]
            for row in (own for own in later if (own, pivot) in matrix):
                below = matrix[row, pivot] = matrix[row, pivot] * inverse
                for column in (own for own in later if (pivot, own) in matrix):
                    matrix[row, column] = (
                        matrix.get((row, column), 0) - below * matrix[pivot, column]
                    )

    def _with_free_mean(self, pivots: Tensor, field: int) -> Tensor:
        """Only the mean of a field may be left open, and only if it is said to be zero."""
        sizes = [len(values) for values, _, _ in self.modes[self.kinds[field]]]
        is_open = (pivots[0] == 0).expand(*sizes, *self.space.shape[1 + len(sizes) :]).clone()
        for index, line in enumerate(self.space.waves, len(sizes)):
            is_open &= self.space.shaped(line.is_kept, index)
        if int(is_open.sum()) != bool(self.space.program.fields[field].mean_axes):
            raise UnfitError("An equation does not settle its unknown mode by mode.")
        return pivots

    def __call__(self, residual: Tensor) -> Tensor:
        space, matrix, pivots = self.space, self.matrix, self.space.box.pivots
        stages = space.view(residual)
        if space.walls:
            parts = [
                self.rule.apart(self._across(own, f, 1)) for f, own in enumerate(stages.unbind(1))
            ]
        else:
            self.room = torch.empty_like(stages) if self.room is None else self.room
            torch.mm(self.rule.into, stages.flatten(1), out=self.room.flatten(1))
            parts = list(self.room.unbind(1))
        for position, pivot in enumerate(pivots):
            for row in (own for own in pivots[position + 1 :] if (own, pivot) in matrix):
                parts[row].addcmul_(matrix[row, pivot], parts[pivot], value=-1)
        for position, pivot in reversed([*enumerate(pivots)]):
            for column in (own for own in pivots[position + 1 :] if (pivot, own) in matrix):
                parts[pivot].addcmul_(matrix[pivot, column], parts[column], value=-1)
            parts[pivot].mul_(matrix[pivot, pivot])
        if self.room is not None:
            torch.mm(self.rule.back, self.room.flatten(1), out=stages.flatten(1))
            return residual
        found = [self.rule.together(own, not space.waves) for own in parts]
        return space.flat(torch.stack([self._across(own, f, 2) for f, own in enumerate(found)], 1))

    def _across(self, stages: Tensor, field: int, way: int) -> Tensor:
        """Into (1) or out of (2) a field's modes between the walls."""
        for dim, modes in enumerate(self.modes[self.kinds[field]], 1):
            stages = along(modes[way], stages, dim)  # type: ignore[arg-type]
        return stages
