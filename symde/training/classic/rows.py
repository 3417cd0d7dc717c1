"""A term's weighted residuals on a module, and their Jacobian."""

from collections import defaultdict
from collections.abc import Sequence
from math import pi, prod

import torch
from torch import Tensor, nn

from symde.compiler.evaluation import pinned, read_probes
from symde.compiler.program import Axis, Probe, Term
from symde.compiler.quadrature import points_of
from symde.networks.jets import Jets
from symde.networks.mlp import ACTIVATIONS, MLP
from symde.training.collocation.system import kernel_slopes
from symde.training.descent.crew import Crew

# The cost of a Jacobian by batched autograd grows with the square of this many points.
JACOBIAN_POINTS = 32


def trainable(model: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def has_jets(model: nn.Module) -> bool:
    """An activation of the user's own may mix the units, or have weights."""
    return (
        type(model) is MLP
        and model.activation in ACTIVATIONS.values()
        and all(parameter.requires_grad for parameter in model.parameters())
    )


def rate(probe: Probe, axes: Sequence[Axis]) -> float:
    """The size of a derivative on the slowest mode of the box."""
    return prod((pi / (a.high - a.low)) ** n for a, n in zip(axes, probe.orders, strict=True))


class Rows:
    """Any module's, by autograd. `weights` broadcasts against (label, point)."""

    def __init__(
        self, term: Term, model: nn.Module, axes: Sequence[Axis], points: Tensor, weights: Tensor
    ) -> None:
        self.term, self.model, self.axes, self.points = term, model, axes, points
        self.weights = weights.expand(len(term.labels), len(points))
        self.coordinates = points.T.contiguous().unbind()

    def read(self) -> Tensor:
        """The probes, as (probe, point)."""
        return torch.stack(read_probes(self.term.probes, self.model, self.points, self.axes))

    def residuals(self) -> Tensor:
        outputs = self.term.kernel(self.coordinates, self.read().unbind())
        return torch.stack([own.expand(len(self.points)) for own in outputs]) * self.weights

    def linearise(self, into: Tensor) -> Tensor:
        """Add the Jacobian `into` (label, point, weight), and return the residuals."""
        parameters, found = trainable(self.model), []
        for start in range(0, len(self.points), JACOBIAN_POINTS):
            some = slice(start, start + JACOBIAN_POINTS)
            chunk = Rows(self.term, self.model, self.axes, self.points[some], self.weights[:, some])
            probes = chunk.read()
            residuals, slopes = kernel_slopes(self.term, chunk.coordinates, probes.detach())
            found.append(residuals * chunk.weights)
            if not probes.requires_grad:
                continue
            linear = ((slopes * probes).sum(1) * chunk.weights).flatten()
            picks = torch.eye(len(linear), dtype=linear.dtype, device=linear.device)
            rows = torch.autograd.grad(
                linear, parameters, picks, is_grads_batched=True, allow_unused=True
            )
            columns = into[:, some].split([own.numel() for own in parameters], dim=2)
            for own, row in zip(columns, rows, strict=True):
                if row is not None:
                    own.add_(row.reshape(own.shape))
        return torch.cat(found, dim=1)


class JetRows(Rows):
    """An MLP's, in closed form, for a term without integrals."""

    def __init__(
        self, term: Term, model: MLP, axes: Sequence[Axis], points: Tensor, weights: Tensor
    ) -> None:
        super().__init__(term, model, axes, points, weights)
        self.network = model
        groups: dict[object, dict[int, Probe]] = defaultdict(dict)
        for index, probe in enumerate(term.probes):
            assert isinstance(probe, Probe)
            groups[probe.at, probe.moved][index] = probe
        self.indices = [list(own) for own in groups.values()]
        self.queries = [
            (
                points_of(own[min(own)], self.coordinates, axes)
                if own[min(own)].moved
                else pinned(points[:, : len(axes)], own[min(own)].at),
                [(probe.field, probe.orders) for probe in own.values()],
            )
            for own in groups.values()
        ]

    def read(self) -> Tensor:
        return self._probes([Jets(self.network, *query) for query in self.queries])

    def linearise(self, into: Tensor) -> Tensor:
        passes = [Jets(self.network, *query) for query in self.queries]
        residuals, slopes = kernel_slopes(self.term, self.coordinates, self._probes(passes))
        for slope, rows in zip(slopes * self.weights[:, None], into, strict=True):
            for own, jets in zip(self.indices, passes, strict=True):
                jets.add_jacobian(slope[own], rows)
        return residuals * self.weights

    def _probes(self, passes: Sequence[Jets]) -> Tensor:
        values: dict[int, Tensor] = {}
        for own, jets in zip(self.indices, passes, strict=True):
            values.update(zip(own, jets.values, strict=True))
        return torch.stack([values[index] for index in range(len(values))])


def rows_of(
    term: Term,
    model: nn.Module,
    axes: Sequence[Axis],
    points: Tensor,
    weights: Tensor | None = None,
) -> Rows:
    weights = points.new_ones(()) if weights is None else weights
    if has_jets(model) and all(isinstance(probe, Probe) for probe in term.probes):
        assert isinstance(model, MLP)
        return JetRows(term, model, axes, points, weights)
    return Rows(term, model, axes, points, weights)


class Stacked:
    """The rows of all terms, as an `Objective`."""

    def __init__(self, model: nn.Module, rows: Sequence[Rows]) -> None:
        self.parameters, self.rows = trainable(model), rows
        self.crew: Crew | None = None
        self.counts = [own.weights.numel() for own in rows]
        weights = sum(parameter.numel() for parameter in self.parameters)
        self.jacobian = self.parameters[0].new_empty(sum(self.counts), weights)

    def residuals(self) -> Tensor:
        return torch.cat([own.residuals().flatten() for own in self.rows])

    def linearise(self) -> tuple[Tensor, Tensor]:
        blocks = zip(self.rows, self.jacobian.zero_().split(self.counts), strict=True)
        found = [own.linearise(block.view(*own.weights.shape, -1)) for own, block in blocks]
        return torch.cat([own.flatten() for own in found]), self.jacobian
