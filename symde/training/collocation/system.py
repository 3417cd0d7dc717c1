"""The least-squares problem on one space: residuals at the collocation points, and their slopes."""

from collections.abc import Sequence
from functools import cached_property, reduce
from math import prod

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Term
from symde.networks.features import Array
from symde.networks.probing import recording
from symde.training.algebra.dissection import dissect
from symde.training.algebra.factor import QR, Arithmetic, Cholesky, Factor, factorise
from symde.training.algebra.modes import ModalFactor, mode_matrices, split_numbering
from symde.training.collocation.blocks import PatchGrams, PatchRows, wide_rows
from symde.training.collocation.cloud import stencil_of
from symde.training.collocation.stencil import Stencil
from symde.training.spaces.pieces import Past
from symde.training.spaces.space import Space

# Below this, the conditions drift; far above it, the equations drown in rounding.
CONDITION_WEIGHT = 10.0
# A row whose slopes all but vanish is scaled as if they were this part of its patch's mean.
FLATTEST_ROW = 1e-3

# Floating-point operations in one factorisation, past which iterating on a split one is quicker.
COSTLY = 2e9

# One tensor (row, cell, point) per term.
Residuals = list[Tensor]


def emphasis(term: Term, data_weight: float) -> float:
    if term.place.points:
        return data_weight
    return 1.0 if term.place.is_interior else CONDITION_WEIGHT


class System:
    """The terms that hold on a space. `emphases` may give the weight of each."""

    def __init__(
        self,
        space: Space,
        terms: Sequence[Term],
        past: Past | None = None,
        emphases: Sequence[float] = (),
    ) -> None:
        self.space = space
        emphases = emphases or [emphasis(term, 1.0) for term in terms]
        self.stencils = [stencil_of(space, term, past) for term in terms]
        self.emphases = list(emphases)
        self.linear = all(term.linear for term in terms)
        wide = [stencil.support for stencil in self.stencils if not stencil.local]
        held = np.unique(np.concatenate(wide)).tobytes() if wide else b""
        self.plan = dissect(space.numbering, (*space.mesh.counts, 1), held, space.device)
        self.modal = () if wide else self._modal_axes()
        if self.modal:
            counts = (*space.mesh.counts, prod(space.mesh.widths[axis] for axis in self.modal))
            self.plan = dissect(
                split_numbering(space.numbering, self.modal), counts, b"", space.device
            )

    def _modal_axes(self) -> tuple[int, ...]:
        """The axes along which the factor is split into modes."""
        space, time = self.space, self.space.program.time
        axes = [a for a, orders in enumerate(space.orders) if set(orders) == {0}]
        split = prod(space.mesh.widths[axis] for axis in axes)
        if time is not None and self.plan.flops > COSTLY * split**2 and space.is_slab(time):
            axes.append(time)
        return (
            tuple(sorted(set(axes)))
            if self.plan.flops > COSTLY / 100 and len(space.orders) > 2
            else ()
        )

    @cached_property
    def evaluation_work(self) -> float:
        """The cost of one residual and one solve, in the units of `Ledger.work`."""
        values = sum(stencil.index.numel() for stencil in self.stencils)
        calls = len(self.stencils) + self.plan.batches / 2
        values += (
            sum(prod(s.shape[1:]) for s in self.stencils if not s.local)
            * self.space.numbering.size
            // 20
        )
        return 1e-4 * calls + 4e-8 * values + 1e-9 * self.plan.entries

    def factorisation_work(self, arithmetic: Arithmetic) -> float:
        dense = self.plan.flops / 4e10 + 8e-9 * self.plan.entries
        # Scattered points make no grid, so their rows are written out.
        rows = sum(prod(s.shape[1:]) * len(s.term.labels) for s in self.stencils if not s.lines)
        width = self.space.index[0].numel()
        modes = prod(self.space.mesh.widths[axis] for axis in self.modal)
        dense += rows * width * (width / modes / 4e10 + 1e-8)
        return 3 * self.evaluation_work + dense * (5 if isinstance(arithmetic, QR) else 1)

    def residuals(self, vector: Tensor) -> Residuals:
        return [_masked(s, _run(s.term, s.coordinates, s.read(vector))) for s in self.stencils]

    def jacobian(
        self, vector: Tensor, scales: Array
    ) -> tuple[Residuals, list[Tensor], list[Tensor]]:
        """The residuals, their weights, and the weighted Jacobian.

        The weights make each residual relative to the size of its own terms, where `scales` is
        the size of each field in each patch. A local stencil's Jacobian is its slopes; any
        other's is its rows, written out.
        """
        residuals, weights, parts = [], [], []
        for stencil, emphasis in zip(self.stencils, self.emphases, strict=True):
            residual, slope = kernel_slopes(stencil.term, stencil.coordinates, stencil.read(vector))
            residuals.append(_masked(stencil, residual))
            typical = self.space.tensor(
                stencil.gains * scales[stencil.patches, stencil.fields[:, None]]
            )
            size = (slope.abs() * typical[..., None]).sum(1)
            couplings = stencil.couplings(vector)
            for probe, coupling in couplings.items():
                size += slope[:, probe].abs() * (coupling * self._by_entry(scales)).norm(dim=-1)
            size = size.add_(size.mean(-1, keepdim=True), alpha=FLATTEST_ROW)
            if stencil.term.place.points:
                size = size.amin().expand_as(size).clone()
            weight = stencil.measure / size.masked_fill_(size == 0, 1.0) * emphasis
            slope = slope * weight[:, None]
            weights.append(weight)
            parts.append(slope if stencil.local else wide_rows(stencil, slope, couplings))
        return residuals, weights, parts

    def _by_entry(self, scales: Array) -> Tensor:
        """The typical size of each entry of the vector. Far out, an integrand has died away."""
        space, mesh = self.space, self.space.mesh
        near = reduce(
            np.multiply.outer, [e / r for e, r in zip(mesh.extents, mesh.radii, strict=True)]
        )
        sizes = space.tensor(scales * near.reshape(-1, 1)).view(
            *scales.shape, *(1,) * len(mesh.widths)
        )
        entries, sizes = space.index.view(-1), sizes.expand(space.index.shape).reshape(-1)
        return space.blank().scatter_reduce_(0, entries, sizes, "amax")

    def factorise(self, parts: Sequence[Tensor], arithmetic: Arithmetic, damping: float) -> Factor:
        pairs = list(zip(self.stencils, parts, strict=True))
        local = [(stencil, slope) for stencil, slope in pairs if stencil.local]
        modes = {axis: self.space.tensor(mode_matrices(self.space, axis)) for axis in self.modal}
        arithmetic = Cholesky() if modes else arithmetic
        by_rows = isinstance(arithmetic, QR)
        blocks = PatchRows(self.space, local) if by_rows else PatchGrams(self.space, local, modes)
        wide = [rows for stencil, rows in pairs if not stencil.local]
        rows = torch.cat(wide) if wide else self.space.zeros(0, self.space.numbering.size + 1)
        factor = factorise(blocks, rows, self.plan, arithmetic, damping)
        return (
            ModalFactor(factor.parts, factor.diagonal, [], self.space, modes) if modes else factor
        )


def kernel_slopes(
    term: Term, coordinates: Sequence[Tensor], probes: Tensor
) -> tuple[Tensor, Tensor]:
    """A term's residuals (row, ...), and their derivatives by the probes (row, probe, ...)."""
    with recording(probes, *coordinates) as (own, *points):
        # Each row reads its own copy of the probes, so one backward pass serves all.
        copies = own[:, None].expand(-1, len(term.labels), *own.shape[1:]).requires_grad_()
        residuals = _run(term, points, copies).diagonal().movedim(-1, 0)
        (slopes,) = torch.autograd.grad(residuals.sum(), copies)
    return residuals.detach(), slopes.transpose(0, 1).nan_to_num(0.0, 0.0, 0.0)


def _run(term: Term, coordinates: Sequence[Tensor], probes: Tensor) -> Tensor:
    shape = probes.shape[1:]
    outputs = term.kernel(coordinates, probes.unbind())
    return torch.stack([r if r.shape == shape else r.expand(shape) for r in outputs])


def _masked(stencil: Stencil, residuals: Tensor) -> Tensor:
    return residuals.where(stencil.measure > 0, 0.0) if stencil.masked else residuals
