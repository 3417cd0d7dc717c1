"""The least-squares problem on one space: residuals at the collocation points, and their slopes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Term
from symde.networks.features import Array
from symde.training.dissection import dissect
from symde.training.factor import QR, Arithmetic, Factor, factorise
from symde.training.space import Space
from symde.training.stencil import Stencil

# Below this, the conditions drift; far above it, the equations drown in rounding.
CONDITION_WEIGHT = 10.0
# A row whose slopes all but vanish is scaled as if they were this part of its patch's mean.
FLATTEST_ROW = 1e-3

# One tensor (row, cell, point) per term.
Residuals = list[Tensor]


@lru_cache(maxsize=64)
def jitter(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Fixed numbers without a pattern, of about unit size."""
    return torch.as_tensor(np.random.default_rng(0).standard_normal(shape), device=device)


class System:
    """The terms that hold on a space. `emphases` may give the weight of each."""

    def __init__(self, space: Space, terms: Sequence[Term], emphases: Sequence[float] = ()) -> None:
        self.space = space
        self.emphases = emphases or [CONDITION_WEIGHT if t.is_condition else 1.0 for t in terms]
        self.stencils = [Stencil(space, term) for term in terms]
        self.linear = all(term.linear for term in terms)
        wide = [stencil.support for stencil in self.stencils if not stencil.local]
        held = np.unique(np.concatenate(wide)).tobytes() if wide else b""
        self.plan = dissect(space.numbering, space.mesh.counts, held, space.device)

    @cached_property
    def evaluation_work(self) -> float:
        """The cost of one residual and one solve, in the units of `Ledger.work`."""
        values = sum(stencil.index.numel() for stencil in self.stencils)
        calls = len(self.stencils) + len(self.plan.levels)
        return 1e-4 * calls + 4e-8 * values + 5e-10 * self.plan.entries

    def factorisation_work(self, arithmetic: Arithmetic) -> float:
        dense = self.plan.flops / 4e10 + 8e-9 * self.plan.entries
        return 3 * self.evaluation_work + dense * (5 if isinstance(arithmetic, QR) else 1)

    def residuals(self, vector: Tensor) -> Residuals:
        return [_run(stencil, stencil.apply(vector)) for stencil in self.stencils]

    def slopes(self, vector: Tensor) -> tuple[Residuals, list[Tensor]]:
        """The residuals, and their derivatives by the probes: (row, probe, cell, point)."""
        inputs, residuals = [], []
        with torch.enable_grad():
            for stencil in self.stencils:
                # Each row reads its own copy of the probes, so one backward pass serves all.
                copies = stencil.apply(vector)[:, None].expand(-1, len(stencil.term.labels), -1, -1)
                inputs.append(copies.requires_grad_())
                residuals.append(_run(stencil, copies).diagonal().movedim(-1, 0))
            ones = [torch.ones_like(residual) for residual in residuals]
            slopes = torch.autograd.grad(residuals, inputs, ones, materialize_grads=True)
        finite = [slope.transpose(0, 1).nan_to_num(0.0, 0.0, 0.0) for slope in slopes]
        return [residual.detach() for residual in residuals], finite

    def row_weights(self, slopes: Sequence[Tensor], scales: Array) -> list[Tensor]:
        """Weights under which each residual is relative to the size of its own terms."""
        weights = []
        for stencil, slope, emphasis in zip(self.stencils, slopes, self.emphases, strict=True):
            typical = self.space.tensor(stencil.gains * scales[stencil.fields, None])
            size = (slope.abs() * typical[..., None]).sum(1)
            size = size.add_(size.mean(-1, keepdim=True), alpha=FLATTEST_ROW)
            weights.append(stencil.measure / size.masked_fill_(size == 0, 1.0) * emphasis)
        return weights

    def factorise(self, slopes: Sequence[Tensor], arithmetic: Arithmetic, damping: float) -> Factor:
        space, index = self.space, self.space.index
        pairs = list(zip(self.stencils, slopes, strict=True))
        local = [(stencil, slope) for stencil, slope in pairs if stencil.local]
        if isinstance(arithmetic, QR):
            blocks = self._patch_rows(local)
        else:
            blocks = space.zeros(*index.shape, *index.shape[1:])
            for stencil, slope in local:
                stencil.add_gram(slope, blocks)
            blocks = blocks.view(len(index), index[0].numel(), -1)
        wide = [self._wide_rows(stencil, slope) for stencil, slope in pairs if not stencil.local]
        rows = torch.cat(wide) if wide else space.zeros(0, space.numbering.size + 1)
        return factorise(blocks, rows, index, self.plan, arithmetic, damping)

    def _patch_rows(self, local: Sequence[tuple[Stencil, Tensor]]) -> Tensor:
        """The Jacobian's rows, by patch. Shape: (patch, row, weight)."""
        index = self.space.index.flatten(2)
        heights = [len(slope) * stencil.shape[2] for stencil, slope in local]
        blocks = self.space.zeros(len(index), sum(heights), *index.shape[1:])
        for (stencil, slope), block in zip(local, blocks.split(heights, dim=1), strict=True):
            everywhere = stencil.shape[1] == len(index)
            rows = block if everywhere else self.space.zeros(stencil.shape[1], *block.shape[1:])
            columns = rows.unflatten(1, (len(slope), -1)).transpose(0, 1).unbind(3)
            for probe, part in enumerate(slope[..., None].unbind(1)):
                columns[stencil.fields[probe]].addcmul_(part, stencil.rows(probe))
            if not everywhere:
                block[self.space.tensor(stencil.patches[0])] = rows
        return blocks.flatten(2)

    def _wide_rows(self, stencil: Stencil, slope: Tensor) -> Tensor:
        """The rows of a term that ties several patches. Shape: (row, entry of the vector)."""
        rows = self.space.zeros(len(slope), *stencil.shape[1:], self.space.numbering.size + 1)
        for probe, index in enumerate(stencil.index):
            entries = slope[:, probe, ..., None] * stencil.rows(probe)
            rows.scatter_add_(3, index.flatten(1)[:, None].expand_as(entries), entries)
        return rows.flatten(0, 2)


def _run(stencil: Stencil, probes: Tensor) -> Tensor:
    shape = probes.shape[1:]
    outputs = stencil.term.kernel(stencil.coordinates, probes.unbind())
    residuals = torch.stack([r if r.shape == shape else r.expand(shape) for r in outputs])
    return residuals.where(stencil.measure > 0, 0.0) if stencil.term.place.mask else residuals


@dataclass(frozen=True)
class Linearisation:
    """A system's weighted Jacobian at one vector, factorised.

    The weights take the fields to be of size `scales`.
    """

    system: System
    scales: Array
    weights: list[Tensor]
    slopes: list[Tensor]
    factor: Factor

    def weigh(self, residuals: Residuals) -> Residuals:
        return [residual * w for residual, w in zip(residuals, self.weights, strict=True)]

    def solve(self, weighted: Residuals) -> tuple[Tensor, Tensor]:
        """The vector whose image is closest to the residuals, and the length of that image."""
        gradient = self.system.space.blank()
        for stencil, slope, residual in zip(
            self.system.stencils, self.slopes, weighted, strict=True
        ):
            stencil.add_adjoint((slope * residual[:, None]).sum(0), gradient)
        return self.factor.solve(gradient)

    def image(self, vector: Tensor) -> Residuals:
        pairs = zip(self.system.stencils, self.slopes, strict=True)
        return [(slope * stencil.apply(vector)).sum(1) for stencil, slope in pairs]

    @cached_property
    def response(self) -> Tensor:
        """How the weights answer noise in the rows."""
        return self.solve([jitter(tuple(w.shape), w.device) for w in self.weights])[0]

    @cached_property
    def lost_mode(self) -> Tensor | None:
        """A change of the weights that the factor cannot tell from none, if there is one."""
        space, lengths = self.system.space, self.factor.diagonal.sqrt()
        mode = jitter(tuple(lengths.shape), lengths.device) / lengths.where(lengths > 0, torch.inf)
        mode[space.pinned] = 0
        size = float((mode * lengths).norm())
        for round_ in range(3):
            mode = mode - self.solve(self.image(mode))[0]
            before, size = size, float((mode * lengths).norm())
            if size <= before * (0.2 if round_ else 1e-5):
                return None
        return mode
