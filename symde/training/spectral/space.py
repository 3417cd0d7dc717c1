"""The functions of a box, for the march."""

from collections.abc import Sequence
from functools import cached_property, reduce
from math import inf, log2, prod
from weakref import proxy

import numpy as np
import torch
from torch import Tensor

from symde.compiler.evolution import Box
from symde.compiler.program import Kernel, Program
from symde.networks.features import Array
from symde.networks.spectral import SpectralBasis
from symde.training.spectral.axes import Ratios, Walls, Waves, along, size_for
from symde.training.spectral.data import changes_of, least_counts, require_agreeing_corners
from symde.training.spectral.diagonal import slopes_of
from symde.training.spectral.equations import RUN_NUMBERS, Equations, Stages
from symde.training.spectral.tails import SpectralTails
from symde.training.stepping.space import Cost, Slopes, Space, Spaces

# Initial values that jump along a curve are integrated at about so many points.
RAGGED_POINTS = 3e6


def spaces_in_a_box(program: Program, device: torch.device) -> Spaces:
    require_agreeing_corners(program)
    least, first = least_counts(program)
    if program.twin:
        require_agreeing_corners(changes := changes_of(program))
        least, first = np.maximum((least, first), least_counts(changes)).tolist()

    def space(tolerance: float) -> Space:
        # Two marches that start differently do not overlook the same wave.
        more = max(-np.log10(tolerance), 4) / 8
        return Spectral(program, [size_for(max(n, 16) * more**0.5) for n in first], least, device)

    return Spaces(space, is_dear=False)


class Spectral:
    """A function is (field, *modes): nodal between walls, and then complex along waves.

    `counts` are the nodes of each space axis, which never fall under the `least`.
    """

    def __init__(
        self, program: Program, counts: Sequence[int], least: Sequence[int], device: torch.device
    ) -> None:
        assert program.evolution
        assert isinstance(program.evolution.equations, Box)
        self.program, self.box, self.device = program, program.evolution.equations, device
        self.counts, self.least = list(counts), least
        spatial = [axis for axis in range(len(program.axes)) if axis != program.time]
        about = [program.axes[axis] for axis in spatial]
        self.basis = SpectralBasis(
            tuple((own.low, own.high) for own in about), tuple(own.periodic for own in about)
        )
        order = self.basis.axes
        # The program's axis of each line.
        self.axes = [spatial[index] for index in order]
        self.walls = [Walls(about[i], counts[i], device) for i in order if not about[i].periodic]
        self.waves = [
            Waves(about[i], counts[i], device, i == order[-1]) for i in order if about[i].periodic
        ]
        self.lines: list[Walls | Waves] = [*self.walls, *self.waves]
        self.shape = (len(program.fields), *(line.modes for line in self.lines))
        self.size = prod(self.shape) * (1 + bool(self.waves))
        self.is_invariant = not self.box.probes
        self.is_touchy = False
        self.is_constrained = any(field.mean_axes for field in program.fields)
        names = [field.unknown for field in program.fields]
        self._kin = np.equal.outer(names, names).astype(float)

    def on(self, counts: Sequence[int]) -> "Spectral":
        return Spectral(self.program, counts, self.least, self.device)

    def like(self, program: Program) -> "Spectral":
        return Spectral(program, self.counts, self.least, self.device)

    def finer(self) -> "Spectral":
        return self.on([size_for(max(1.1 * own, own + 4)) for own in self.counts])

    @cached_property
    def cost(self) -> Cost:
        points, fields = prod(self.counts), self.shape[0]
        transforms = len(self.box.probes) + len(self.box.outputs) * bool(self.box.probes)
        each = 1.5e-10 * log2(points) * transforms * bool(self.waves) + 1.5e-9 * transforms
        each += 7e-9 * fields + 1e-10 * fields * sum(line.count for line in self.walls)
        work = 2e-5 * (fields + transforms) + points * each
        return Cost(work, 0.7 * work, 8 * points * 16 * fields)

    def stages(self, digits: float) -> float:
        """Where one correction settles a slab, a longer one is no dearer."""
        return min(0.7 * digits + 4 if self.is_invariant else 0.65 * digits, 11)

    def ratios(self, field: int, line: int) -> Ratios:
        """A field that has no conditions takes the modes of one without a flux."""
        found = {
            w.end: w.ratio for w in self.box.walls if (w.axis, w.field) == (self.axes[line], field)
        }
        return found.get(0, 0.0), found.get(-1, 0.0)

    @cached_property
    def given(self) -> Tensor:
        marks = torch.zeros(1, self.size, dtype=torch.float64, device=self.device)
        for wall in (own for own in self.box.walls if own.ratio == inf):
            face = self.view(marks)[0, wall.field].select(self.axes.index(wall.axis), wall.end)
            face.fill_(1 + 1j if self.waves else 1)
        return marks[0] > 0

    def view(self, functions: Tensor) -> Tensor:
        """Shape: (function, field, *modes)."""
        if not self.waves:
            return functions.view(-1, *self.shape)
        return torch.view_as_complex(functions.view(-1, *self.shape, 2))

    def flat(self, functions: Tensor) -> Tensor:
        return (torch.view_as_real(functions) if self.waves else functions).flatten(1)

    def shaped(self, values: np.ndarray | Tensor, line: int) -> Tensor:
        """Along one line, to broadcast against the others."""
        shape = [-1 if own == line else 1 for own in range(len(self.lines))]
        return torch.as_tensor(values, device=self.device).view(shape)

    def coordinates(self, times: Array, nodes: Sequence[Tensor] = ()) -> list[Tensor]:
        """Each broadcasts to (time, *nodes)."""
        nodes = nodes or [own.nodes for own in self.lines]
        found = {axis: self.shaped(nodes[line], line) for line, axis in enumerate(self.axes)}
        clock = torch.as_tensor(times, device=self.device).view(-1, *[1] * len(self.lines))
        return [found.get(axis, clock) for axis in range(len(self.program.axes))]

    def whole(self, values: Tensor) -> Tensor:
        """A kernel's output, with a dimension for the time and for each line."""
        return values[(None,) * (len(self.lines) + 1 - values.ndim)]

    def nodal(self, modes: Tensor) -> Tensor:
        counts = [line.count for line in self.waves]
        return torch.fft.irfftn(modes, counts, norm="forward") if counts else modes

    def modal(self, values: Tensor) -> Tensor:
        if not self.waves:
            return values
        counts = [line.count for line in self.waves]
        values = values.expand(*values.shape[: -len(counts)], *counts)
        return torch.fft.rfftn(values, counts, norm="forward")

    def initial(self, orders: int, tolerance: float) -> Tensor:
        evolution = self.program.evolution
        assert evolution
        state = torch.zeros(orders, self.size, dtype=torch.float64, device=self.device)
        # A finer space takes other points, so the two solves differ by what these miss.
        more = self.box.is_ragged * int(
            RAGGED_POINTS ** (1 / len(self.lines)) + 10 * self.counts[0] ** 0.5
        )
        rules = [line.quadrature(more) for line in self.lines]
        pairs = [*zip(self.lines, rules, strict=True)]
        nodes = [line.tensor(line.about.low + line.length * x) for line, (x, _) in pairs]
        coordinates = self.coordinates(np.array([evolution.start]), nodes)
        kernels: dict[tuple[int, int], Kernel | None] = {
            (index, 0): field.guess for index, field in enumerate(self.program.fields)
        }
        for (field, order), kernel in (kernels | dict(evolution.initial)).items():
            if kernel:
                values = self.whole(kernel(coordinates, ())[0])[0]
                for dim in np.argsort(values.shape, kind="stable")[::-1].tolist():
                    runs = self.lines[dim].projection(*rules[dim])
                    if values.shape[dim] == 1:
                        runs = (own.sum(1, keepdim=True) for own in runs)
                    values = torch.cat([along(own, values, dim) for own in runs], dim)
                self.view(state)[order, field] = values
        return state

    @cached_property
    def equations(self) -> Equations:
        return Equations(proxy(self))  # A cycle would keep its buffers until Python collects it.

    def at(self, times: Array) -> Stages:
        return Stages(self.equations, times)

    def slopes(self, time: float, jets: Sequence[Tensor]) -> Slopes:
        return slopes_of(self, time, jets)

    @cached_property
    def _weights(self) -> Tensor:
        weights = reduce(np.multiply.outer, [line.weights for line in self.lines]).ravel()
        return torch.as_tensor(weights.repeat(1 + bool(self.waves)), device=self.device)

    def sizes(self, functions: Tensor) -> Array:
        flat = functions.view(len(functions), self.shape[0], -1)
        runs = flat.split(max(RUN_NUMBERS // self.size, 1))
        squares = torch.cat([own.square() @ self._weights for own in runs])
        return np.sqrt(squares.numpy(force=True) @ self._kin)

    def spread(self, values: Array) -> Tensor:
        own = torch.as_tensor(values, dtype=torch.float64, device=self.device)
        return own.repeat_interleave(self.size // len(own))

    def imbalance(self, residual: Tensor) -> Tensor:
        if not self.is_constrained:
            return residual[:0]
        modes = self.view(residual)[0]
        return (modes.flatten(1 + len(self.walls))[..., 0].real if self.waves else modes).clone()

    def unmet(self, imbalance: Tensor, function: Tensor) -> Array:
        """The mean of the equation of a field whose own mean is free."""
        if not self.is_constrained:
            return np.zeros(self.shape[0])
        means = imbalance.numpy(force=True)
        for line in reversed(self.walls):
            means = means @ line.weights
        return np.abs(means) * [bool(field.mean_axes) for field in self.program.fields]

    def tails(self, functions: Tensor, scales: Array, tolerance: float) -> SpectralTails:
        return SpectralTails(self, self.series(functions), scales * tolerance)

    def carried(self, functions: Tensor, other: "Spectral") -> Tensor:
        own = self.view(functions)
        for dim, (old, new) in enumerate(zip(self.lines, other.lines, strict=True), 2):
            own = old.carried(own, dim, new)  # type: ignore[arg-type]
        return other.flat(own)

    def series(self, functions: Tensor) -> Tensor:
        """The weights of orthonormal features. Shape: (function, field, *modes)."""
        own = self.view(functions)
        for dim, line in enumerate(self.walls, 2):
            own = along(line.series, own, dim)
        return own

    def weights(self, functions: Tensor) -> Tensor:
        own = self.series(functions)
        return torch.view_as_real(own) if self.waves else own
