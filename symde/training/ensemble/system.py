"""The equations of a batch, tested against some features. A function is (..., entry, member)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from symde.compiler.ensemble import Ensemble, Rows
from symde.networks.ensemble import line_features
from symde.networks.features import gauss
from symde.networks.spectral import SpectralBasis

# The equations are read at no fewer points than these, which see a source of 1/50 of the line.
# Their number is another for each count of features, so that no two share an alias.
LEAST_POINTS, INITIAL_POINTS = 50, 240
# Up to this size, matrices are inverted entry by entry, across all members.
SMALL = 6

# For each part, the slope of a row by a probe. Shapes: (stage, point, member).
Slopes = list[dict[tuple[int, int], Tensor]]


@dataclass(frozen=True)
class Part:
    """Rows at their points (point, 1), with a table (point, feature) for each derivative, and the
    tests (test, point) of each row. An ODE has neither.
    """

    rows: Rows
    points: Tensor | None = None
    tables: Mapping[int, Tensor] | None = None
    tests: Sequence[Tensor] | None = None


class System:
    """Each field has `count` features along the line, or one if there is none."""

    def __init__(self, ensemble: Ensemble, count: int, device: torch.device) -> None:
        self.ensemble, self.count, self.device = ensemble, count, device
        self.orders = [order for _, order in ensemble.fields]
        self.fields, self.top = len(self.orders), max(self.orders)
        self.size = self.fields * count
        about = ensemble.line
        self.line = SpectralBasis(((about.low, about.high),), (about.periodic,)) if about else None
        self.parts = [self._part(own) if about else Part(own) for own in ensemble.parts]

    def tensor(self, values: object) -> Tensor:
        return torch.tensor(np.array(values), dtype=torch.float64, device=self.device)

    def _rule(self, count: int) -> tuple[Tensor, Tensor]:
        """Points along the line, and the matrix from values there to the features' weights."""
        assert self.line
        nodes, weights = gauss(count)
        if self.line.periodic[0]:
            nodes, weights = (2 * np.arange(count) + 1) / count - 1, np.full(count, 1 / count)
        x = self.tensor(np.interp(nodes, [-1, 1], self.line.bounds[0]))
        return x, line_features(self.line, x, self.count).T * self.tensor(weights)

    def _part(self, rows: Rows) -> Part:
        assert self.line
        if rows.end is None:
            x, tests = self._rule(self.count + max(self.count // 2, LEAST_POINTS))
            is_ring = self.line.periodic[0]
            each = [tests[: self.count - own * (not is_ring)] for own in rows.losses]
        else:
            x = self.tensor([self.line.bounds[0][rows.end]])
            each = [x.new_ones(1, 1)] * len(rows.losses)
        orders = {own.orders[1 - self.ensemble.time] for own in rows.probes}
        tables = {own: line_features(self.line, x, self.count, own) for own in orders}
        return Part(rows, x[:, None], tables, each)

    def _coordinates(self, times: Tensor, points: Tensor | None) -> list[Tensor]:
        if points is None:
            return [times]
        return [times, points] if self.ensemble.time == 0 else [points, times]

    def initial(self, members: int) -> tuple[Tensor, Tensor]:
        """The state (order, entry, member), and what it leaves out (field, point, member)."""
        x, tests = self._rule(INITIAL_POINTS + self.count) if self.line else (None, None)
        first, last = self.ensemble.span
        start = self.tensor([[first]])
        coordinates = self._coordinates(start, x if x is None else x[:, None])
        values = start.new_zeros(self.top, self.fields, 1 if x is None else len(x), members)
        for (field, order), kernel in self.ensemble.initial.items():
            values[order, field] = kernel(coordinates, ())[0]
        if x is None or tests is None:
            return values.flatten(1, 2), values.new_zeros(self.fields, 1, members)
        state, spans = tests @ values, ((last - first) / self.count) ** np.arange(self.top)
        rests = (values - self._features(x) @ state) * self.tensor(spans)[:, None, None, None]
        return state.flatten(1, 2), rests.sum(0) * self._roots(tests)

    def _features(self, x: Tensor) -> Tensor:
        assert self.line
        return line_features(self.line, x, self.count)

    @staticmethod
    def _roots(tests: Tensor) -> Tensor:
        """Those of the points' weights. The first feature is one."""
        return tests[0, :, None].sqrt()

    def unseen(self, outputs: Sequence[Tensor], slopes: Slopes, sizes: Tensor) -> Tensor:
        """By member: the square of the relative error that the equations' finer waves stand for.

        No test sees those. The `outputs` are untested, and `sizes` are the fields' squares.
        """
        part, time, about = self.parts[0], self.ensemble.time, self.ensemble.line
        assert about
        assert part.points is not None
        wave = np.pi * self.count / (about.high - about.low)
        rate = 1 / abs(self.ensemble.span[1] - self.ensemble.span[0])
        heights = torch.zeros_like(sizes)
        for (row, index), slope in slopes[0].items():
            probe = part.rows.probes[index]
            gain = wave ** probe.orders[1 - time] * rate ** probe.orders[time]
            heights[row] += slope.abs().mean((0, 1)) * gain * sizes[probe.field].sqrt()
        x, tests = self._rule(len(part.points))
        values = torch.stack(torch.broadcast_tensors(*outputs, part.points * sizes[:1, None])[:-1])
        rests = (values - self._features(x) @ (tests @ values)) * self._roots(tests)
        return (rests.square().sum(2).mean(1) / heights.square().clamp(min=1e-300)).amax(0)

    def outputs(
        self, times: Tensor, jets: Sequence[Tensor], part: Part | None = None
    ) -> Sequence[Tensor]:
        """The residuals of the equations, or of another part, at its points."""
        part = part or self.parts[0]
        return part.rows.kernel(self._coordinates(times, part.points), self._probes(part, jets))

    def changes(self, slopes: Slopes, jets: Sequence[Tensor], index: int = 0) -> list[Tensor]:
        """As `outputs`, for a change of the derivatives."""
        part = self.parts[index]
        probes, outputs = self._probes(part, jets), [jets[0].new_zeros(())] * len(part.rows.losses)
        for (row, probe), slope in slopes[index].items():
            outputs[row] = torch.addcmul(outputs[row], slope, probes[probe])
        return outputs

    def is_on_root(self, state: Tensor) -> Tensor:
        """By member. The highest derivatives are not known yet, and are taken for zero."""
        found = torch.zeros_like(state[0, 0], dtype=torch.bool)
        if roots := self.ensemble.roots:
            probes = self._probes(Part(roots), [*state[:, None], 0 * state[:1]])
            for base in roots.kernel([self.tensor(self.ensemble.span[0])], probes):
                found |= base.reshape(-1) == 0
        return found

    def _probes(self, part: Part, jets: Sequence[Tensor]) -> list[Tensor]:
        time, count, found = self.ensemble.time, self.count, []
        for probe in part.rows.probes:
            own = jets[probe.orders[time]][:, probe.field * count : (probe.field + 1) * count]
            found.append(part.tables[probe.orders[1 - time]] @ own if part.tables else own)
        return found

    def _tested(self, part: Part, outputs: Sequence[Tensor], like: Tensor) -> Iterator[Tensor]:
        points = 1 if part.points is None else len(part.points)
        for row, output in enumerate(outputs):
            values = output.expand(len(like), points, like.shape[2])
            yield part.tests[row] @ values if part.tests else values

    def residual(self, times: Tensor, jets: Sequence[Tensor]) -> Tensor:
        """At times (stage, 1, member), from the derivatives in time there."""
        parts = (self._tested(own, self.outputs(times, jets, own), times) for own in self.parts)
        return torch.cat([row for rows in parts for row in rows], dim=1)

    def slopes(self, times: Tensor, jets: Sequence[Tensor]) -> Slopes:
        found: Slopes = []
        for part in self.parts:
            inputs = [own.detach().requires_grad_() for own in self._probes(part, jets)]
            found.append({})
            with torch.enable_grad():
                outputs = part.rows.kernel(self._coordinates(times, part.points), inputs)
                for row, output in enumerate(outputs):
                    if output.requires_grad:
                        own = torch.autograd.grad(
                            output.sum(), inputs, retain_graph=True, allow_unused=True
                        )
                        found[-1] |= {(row, k): s for k, s in enumerate(own) if s is not None}
        return found

    def linear(self, slopes: Slopes, jets: Sequence[Tensor]) -> Tensor:
        """The change of the residual, for a change of the derivatives."""
        parts = (
            self._tested(own, self.changes(slopes, jets, k), jets[0])
            for k, own in enumerate(self.parts)
        )
        return torch.cat([row for rows in parts for row in rows], dim=1)

    def matrices(self, slopes: Slopes, stage: int, members: int) -> Tensor:
        """Those of one stage. Shape: (order in time, test, entry, member)."""
        time, count, first = self.ensemble.time, self.count, 0
        zeros = partial(torch.zeros, dtype=torch.float64, device=self.device)
        shape = (self.top + 1, self.size, self.size)
        is_small = self.size <= SMALL
        matrices = (
            zeros(*shape, members) if is_small else zeros(members, *shape).permute(1, 3, 2, 0)
        )
        for part, own in zip(self.parts, slopes, strict=True):
            heights = [len(t) for t in part.tests] if part.tests else [1] * len(part.rows.losses)
            starts = (first + np.cumsum([0, *heights])).tolist()
            for (row, index), slope in own.items():
                probe, block = part.rows.probes[index], slope[stage][None]
                if part.tests and part.tables:
                    table = part.tables[probe.orders[1 - time]]
                    block = _weighted(part.tests[row], table, block[0])
                columns = slice(probe.field * count, (probe.field + 1) * count)
                matrices[probe.orders[time], starts[row] : starts[row + 1], columns] += block
            first = starts[-1]
        return matrices

    @cached_property
    def _kin(self) -> Tensor | None:
        names = [name for name, _ in self.ensemble.fields]
        return self.tensor(np.equal.outer(names, names)) if len({*names}) < len(names) else None

    def squares(self, functions: Tensor) -> Tensor:
        """The mean square of each field's unknown. Shape: (..., field, member)."""
        return self.gathered(functions.square())

    def gathered(self, squares: Tensor) -> Tensor:
        """As `squares`, from those of the entries."""
        own = squares.unflatten(-2, (self.fields, -1)).sum(-2) if self.line else squares
        return own if self._kin is None else self._kin @ own


def _weighted(tests: Tensor, table: Tensor, slope: Tensor) -> Tensor:
    """The tests of the features times a slope (point, member). Shape: (test, feature, member)."""
    if (slope == slope[0]).all():
        return (slope[0, :, None, None] * (table.T @ tests.T)).permute(2, 1, 0)
    products = table[:, :, None] * tests.T.contiguous()[:, None]
    return torch.tensordot(slope.T, products, 1).permute(2, 1, 0)
