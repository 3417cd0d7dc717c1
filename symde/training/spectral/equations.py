"""The residuals in a box. Linear terms stay in the modes, and only the others go to the nodes."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, prod
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from symde.compiler.evolution import Wall
from symde.compiler.program import Probe
from symde.networks.features import Array
from symde.training.spectral.axes import along

if TYPE_CHECKING:
    from symde.training.spectral.space import Spectral

# On a CPU, stages are taken in runs with about so many numbers. More fall out of the cache.
RUN_NUMBERS = 600_000


class Equations:
    """`linear` has a factor for each row, field, order in time, and orders between the walls."""

    def __init__(self, space: "Spectral") -> None:
        self.space, self.box, self.time = space, space.box, space.program.time or 0
        self.room = self.one
        self._factors: dict[tuple[int, ...], Tensor | None] = {}
        self.linear: dict[tuple[int, int, int, tuple[int, ...]], Tensor] = {}
        for (row, probe), number in self.box.linear.items():
            key = (row, probe.field, probe.orders[self.time], self.across(probe.orders))
            factors = self.factors(probe.orders)
            term = number * (self.one if factors is None else factors)
            self.linear[key] = self.linear[key] + term if key in self.linear else term

    @cached_property
    def one(self) -> Tensor:
        dtype = torch.complex128 if self.space.waves else torch.float64
        return torch.ones((), dtype=dtype, device=self.space.device)

    def across(self, orders: Sequence[int]) -> tuple[int, ...]:
        """Those between walls."""
        return tuple(orders[axis] for axis in self.space.axes[: len(self.space.walls)])

    def factors(self, orders: Sequence[int]) -> Tensor | None:
        """What a derivative does to each wave, if anything."""
        space, first = self.space, len(self.space.walls)
        key = tuple(orders[axis] for axis in space.axes[first:])
        if key not in self._factors:
            parts = [
                space.shaped(line.factors(order), index)
                for index, (line, order) in enumerate(zip(space.waves, key, strict=True), first)
                if order
            ]
            self._factors[key] = prod(parts[1:], start=parts[0]) if parts else None
        return self._factors[key]

    def differentiated(self, modes: Tensor, field: int, across: Sequence[int]) -> Tensor:
        """Between the walls. Shapes: (stage, *modes)."""
        for index, (line, order) in enumerate(zip(self.space.walls, across, strict=True)):
            if order:
                matrix = (
                    line.curvatures(self.space.ratios(field, index)) if order > 1 else line.slopes
                )
                modes = along(matrix, modes, 1 + index)
        return modes

    def read(self, jets: Sequence[Tensor], probe: Probe) -> Tensor:
        """At the nodes, from the derivatives in time (stage, field, *modes)."""
        modes = jets[probe.orders[self.time]][:, probe.field]
        modes = self.differentiated(modes, probe.field, self.across(probe.orders))
        factors = self.factors(probe.orders)
        return self.space.nodal(modes if factors is None else modes * factors)


class Stages:
    """The equations at some times."""

    def __init__(self, equations: Equations, times: Array) -> None:
        self.equations, self.space, self.box = equations, equations.space, equations.box
        self.times, self.coordinates = times, self.space.coordinates(times)

    @cached_property
    def _walls(self) -> list[tuple[Wall, int, Tensor]]:
        """Each with its line, and what it gives (stage, *modes of its face)."""
        space, found = self.space, []
        for wall in self.box.walls:
            coordinates, line = [*self.coordinates], space.axes.index(wall.axis)
            coordinates[wall.axis] = coordinates[wall.axis].narrow(line, wall.end, 1)
            values = space.modal(space.whole(wall.given(coordinates, ())[0]))
            found.append((wall, line, values))
        return found

    def placed(self, start: Tensor, increments: Tensor) -> Tensor:
        before, modes = self.space.view(start), self.space.view(increments)
        for wall, line, values in self._walls:
            if wall.ratio == inf:
                face = before[:, wall.field].narrow(1 + line, wall.end, 1)
                modes[:, wall.field].narrow(1 + line, wall.end, 1).copy_(values - face)
        return increments

    @cached_property
    def _loads(self) -> Tensor | None:
        """The terms that read no unknown, unless they are in a kernel that does."""
        space, is_known = self.space, self.box.outputs and not self.box.probes
        fluxes = [own for own in self._walls if own[0].ratio != inf and own[2].any()]
        if not (is_known or fluxes):
            return None
        total = self.equations.one.new_zeros(len(self.times), *space.shape)
        if is_known:
            self._add(self.box.kernel(self.coordinates, ()), total)
        for wall, line, values in fluxes:
            for (row, probe), number in self.box.linear.items():
                if probe.field == wall.field and probe.orders[wall.axis] == 2:
                    face = total[:, row].narrow(1 + line, wall.end, 1)
                    face.add_(values, alpha=number / space.walls[line].wall_weight)
        return total

    def residual(self, jets: Sequence[Tensor]) -> Tensor:
        space, equations, probes = self.space, self.equations, self.box.probes
        jets = [space.view(own) for own in jets]
        if equations.room.shape != jets[0].shape:
            equations.room = torch.empty_like(jets[0])
        total = equations.room.zero_() if self._loads is None else equations.room.copy_(self._loads)
        for (row, field, rate, across), factors in equations.linear.items():
            total[:, row].addcmul_(
                equations.differentiated(jets[rate][:, field], field, across), factors
            )
        count = len(total)
        if probes and total.is_cpu:
            count = max(RUN_NUMBERS // (prod(space.counts) * (1 + len(probes))), 1)
        for start in range(0, len(total) * bool(probes), count):
            run, coordinates = slice(start, start + count), [*self.coordinates]
            coordinates[equations.time] = coordinates[equations.time][run]
            own = [jet[run] for jet in jets]
            self._add(
                self.box.kernel(coordinates, [equations.read(own, p) for p in probes]), total[run]
            )
        return space.flat(total)

    def _add(self, outputs: Sequence[Tensor], total: Tensor) -> None:
        for (row, orders), output in zip(self.box.outputs, outputs, strict=True):
            modes, factors = (
                self.space.modal(self.space.whole(output)),
                self.equations.factors(orders),
            )
            total[:, row].add_(modes) if factors is None else total[:, row].addcmul_(modes, factors)
