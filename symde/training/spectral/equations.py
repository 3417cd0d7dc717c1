"""The residuals in a box. Linear terms stay in the modes, and only the others go to the nodes."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, prod
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from symde.compiler.evolution import Wall
from symde.compiler.program import Kernel, Probe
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
        self.numbers = {key: self.number(own) for key, own in self.box.linear.items()}
        for (row, probe), number in self.numbers.items():
            key = (row, probe.field, probe.orders[self.time], self.across(probe.orders))
            factors = self.factors(probe.orders)
            term = number * (self.one if factors is None else factors)
            self.linear[key] = self.linear[key] + term if key in self.linear else term

    @cached_property
    def one(self) -> Tensor:
        dtype = torch.complex128 if self.space.waves else torch.float64
        return torch.ones((), dtype=dtype, device=self.space.device)

    def number(self, factor: float | Kernel) -> float | Tensor:
        if not callable(factor):
            return factor
        return factor([self.one.real] * len(self.space.program.axes), ())[0]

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

    def read(self, jets: Sequence[Sequence[Tensor]], probe: Probe) -> Tensor:
        """At the nodes, from the stages' modes by order in time and by field."""
        modes = jets[probe.orders[self.time]][probe.field]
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
        is_known = self.box.outputs and not self.box.probes
        fluxes = [own for own in self._walls if own[0].ratio != inf]
        fluxes = [own for own in fluxes if own[2].requires_grad or own[2].any()]
        if not (is_known or fluxes):
            return None
        rows = self._blank()
        if is_known:
            self._add(self.box.kernel(self.coordinates, ()), rows)
        for flux in fluxes:
            self._add_flux(*flux, rows)
        return torch.stack(rows, 1)

    def _blank(self) -> list[Tensor]:
        count, *modes = self.space.shape
        return [self.equations.one.new_zeros(len(self.times), *modes) for _ in range(count)]

    def _add_flux(self, wall: Wall, line: int, values: Tensor, rows: Sequence[Tensor]) -> None:
        for (row, probe), number in self.equations.numbers.items():
            if probe.field == wall.field and probe.orders[wall.axis] == 2:
                face = rows[row].narrow(1 + line, wall.end, 1)
                face.add_(values * (number / self.space.walls[line].wall_weight))

    def residual(self, jets: Sequence[Tensor]) -> Tensor:
        space, equations, probes = self.space, self.equations, self.box.probes
        fields = [space.view(own).unbind(1) for own in jets]
        if jets[0].requires_grad:
            return self._recorded(fields)
        if equations.room.shape != (shape := (len(self.times), *space.shape)):
            equations.room = equations.one.new_empty(shape)
        total = equations.room.zero_() if self._loads is None else equations.room.copy_(self._loads)
        self._add_linear(fields, rows := total.unbind(1))
        count = len(total)
        if probes and total.is_cpu:
            count = max(RUN_NUMBERS // (prod(space.counts) * (1 + len(probes))), 1)
        if probes and count >= len(total):
            self._add_kernel(self.coordinates, fields, rows)
        for start in range(0, len(total), count) if count < len(total) else ():
            run, coordinates = slice(start, start + count), [*self.coordinates]
            coordinates[equations.time] = coordinates[equations.time][run]
            own = [[field[run] for field in jet] for jet in fields]
            self._add_kernel(coordinates, own, total[run].unbind(1))
        return space.flat(total)

    def _recorded(self, fields: Sequence[Sequence[Tensor]]) -> Tensor:
        """With each row by itself: autograd copies a whole tensor for each change of a part."""
        self._add_linear(fields, rows := self._blank())
        if self.box.probes:
            self._add_kernel(self.coordinates, fields, rows)
        for wall, line, _ in self._walls:
            if wall.open_ratio:
                face = fields[0][wall.field].narrow(1 + line, wall.end, 1)
                self._add_flux(wall, line, -self.equations.number(wall.open_ratio) * face, rows)
        total = torch.stack(rows, 1)
        return self.space.flat(total if self._loads is None else total + self._loads)

    def _add_linear(self, fields: Sequence[Sequence[Tensor]], rows: Sequence[Tensor]) -> None:
        for (row, field, rate, across), factors in self.equations.linear.items():
            modes = self.equations.differentiated(fields[rate][field], field, across)
            rows[row].addcmul_(modes, factors)

    def _add_kernel(
        self, coordinates: list[Tensor], fields: Sequence[Sequence[Tensor]], rows: Sequence[Tensor]
    ) -> None:
        values = [self.equations.read(fields, probe) for probe in self.box.probes]
        self._add(self.box.kernel(coordinates, values), rows)

    def _add(self, outputs: Sequence[Tensor], rows: Sequence[Tensor]) -> None:
        for (row, orders), output in zip(self.box.outputs, outputs, strict=True):
            modes, factors = (
                self.space.modal(self.space.whole(output)),
                self.equations.factors(orders),
            )
            rows[row].add_(modes) if factors is None else rows[row].addcmul_(modes, factors)
