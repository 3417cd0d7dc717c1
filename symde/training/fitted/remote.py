"""Fields that stand for what is read elsewhere. They are set at the nodes, and are never free."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from symde.compiler.evaluation import NODES, evaluate
from symde.compiler.program import Axis, Probe
from symde.networks.probing import Request, derivatives
from symde.training.algebra.krylov import least_residual
from symde.training.algebra.square import Inverse, Pattern
from symde.training.fitted.space import Space, State, node_points

# The part of a step that Krylov's method may leave, and its most iterations.
TOLERANCE, MOST_STEPS = 1e-9, 60
# The relative size of the change by which the slope of a nonlinear one is taken.
DIFFERENCE = 1e-7


class Remotes:
    def __init__(self, space: Space) -> None:
        self.space, self.remotes = space, space.form.remotes
        self.fields = [field for own in self.remotes for field in own.fields]
        self.entries = np.unique([space.index[field] for field in self.fields]).astype(np.int64)

    @property
    def work(self) -> float:
        """That of one solve, in the units of `Ledger.work`."""
        probes = [probe for own in self.remotes for probe in own.probes]
        points = sum(
            1 if isinstance(own, Probe) else NODES * self.space.degree / 3 for own in probes
        )
        return 1.5e-5 * points * len(self.entries) / max(len(self.fields), 1)

    @cached_property
    def _nodes(self) -> tuple[Tensor, np.ndarray]:
        """Each node's place, and one of its positions among those of all patches."""
        space = self.space
        rows = np.unique(space.index[self.fields[0]], return_index=True)[1]
        points = node_points(space.mesh, space.degree).reshape(-1, space.mesh.dimension)
        return space.tensor(points[rows]), rows

    @cached_property
    def _axes(self) -> list[Axis]:
        """With panels that differ from degree to degree, so that two solves check their rule."""
        panels = self.space.degree // 3
        return [
            replace(own, edges=tuple(np.linspace(own.low, own.high, panels + 1)[1:-1].tolist()))
            for own in self.space.parts.program.axes
        ]

    def filled(self, vector: Tensor) -> Tensor:
        if not self.remotes:
            return vector
        space, (points, rows) = self.space, self._nodes
        is_recorded = torch.is_grad_enabled() and vector.requires_grad
        model = _Plain(State(space, vector).network(self.fields[0]), is_recorded)
        vector = vector.clone()
        for own in self.remotes:
            values = evaluate(own.kernel, own.probes, model, points, self._axes)
            for field, column in zip(own.fields, values, strict=False):
                vector[space.index[field].ravel()[rows]] = column
        return vector

    def followed(self, vector: Tensor, change: Tensor) -> Tensor:
        """A change of a filled vector, with what it does to these fields."""
        if not self.remotes or not change.any():
            return change
        step = (float(vector.abs().max()) or 1.0) / float(change.abs().max())
        step *= 1.0 if all(own.linear for own in self.remotes) else DIFFERENCE
        moves = (self.filled(vector + step * change) - vector)[self.entries] / step
        return change.index_copy(0, self.space.tensor(self.entries), moves)

    def coupled(
        self, local: Inverse, pattern: Pattern, matrices: Tensor, vector: Tensor
    ) -> Inverse:
        """The inverse of all slopes, from that of the `matrices`, which hold these fields still."""
        if not self.remotes:
            return local
        return _Coupled(self, local, pattern, matrices, self.filled(vector))


class _Plain(nn.Module):
    """Hides the patches, whose edges would make an integral far dearer and no better."""

    def __init__(self, network: nn.Module, is_recorded: bool) -> None:
        super().__init__()
        self.network, self.is_recorded = network, is_recorded

    def derivatives(self, points: Tensor, requests: list[Request]) -> list[Tensor]:
        with torch.set_grad_enabled(self.is_recorded):
            return [own.nan_to_num() for own in derivatives(self.network, points, requests)]


@dataclass(frozen=True)
class _Coupled:
    remotes: Remotes
    local: Inverse
    pattern: Pattern
    matrices: Tensor
    vector: Tensor

    def _apply(self, change: Tensor) -> Tensor:
        moves = self.remotes.followed(self.vector, change) - change
        return change + self.local.solve(self.pattern.image(self.matrices, moves))

    def solve(self, right: Tensor) -> Tensor:
        change = least_residual(self._apply, self.local.solve(right), TOLERANCE, MOST_STEPS)
        return self.remotes.followed(self.vector, change) if change.isfinite().all() else change

    def transposed(self) -> Inverse:
        """Only that of the local part, which serves to precondition."""
        return self.local.transposed()

    def probe(self, right: Tensor) -> tuple[Tensor, Tensor]:
        return self.solve(right), self.local.probe(right)[1]
