"""A term at scattered points, where data were measured."""

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Term
from symde.networks.features import Array
from symde.training.collocation.gains import gains
from symde.training.collocation.stencil import Stencil, near_probes
from symde.training.spaces.pieces import Past
from symde.training.spaces.scatter import locate, outer_rows, point_tables
from symde.training.spaces.space import Space


class Cloud(Stencil):
    """The points (point, axis and any measured value) are dealt into their patches, and padded."""

    def __init__(self, space: Space, term: Term, points: Array, past: Past | None) -> None:
        self.space, self.term, self.lines, self.local = space, term, [], True
        intervals, positions = locate(space, points)
        patch = np.ravel_multi_index(tuple(intervals), space.mesh.counts)
        patches, counts = np.unique(patch, return_counts=True)
        slots = np.arange(counts.max())
        taken = np.argsort(patch, kind="stable")[
            (counts.cumsum() - counts)[:, None] + slots % counts[:, None]
        ]
        probes = near_probes(term)
        self.shape = (len(probes), len(patches), len(slots))
        self.fields = np.array([probe.field for probe in probes])
        self.patches = np.tile(patches, (len(probes), 1))
        self.index = space.tensor(space.numbering.index[self.patches, self.fields[:, None]])
        each = [point_tables(space, p, intervals[:, taken], positions[:, taken]) for p in probes]
        self.tables = [torch.cat(tables) for tables in zip(*each, strict=True)]
        self.gains = gains(
            space, term, probes, [np.tile(own[taken[:, 0]], (len(probes), 1)) for own in intervals]
        )
        self.coordinates = list(space.tensor(points[taken]).movedim(-1, 0).contiguous())
        self.measure = space.tensor((slots < counts[:, None]) / np.sqrt(len(points)))
        self.masked = True
        if term.place.mask:
            self.measure = (
                self.measure * term.place.mask(self.coordinates[: len(space.orders)], ())[0]
            )
        self.known = None
        self._reach_out(past)

    def apply(self, vector: Tensor) -> Tensor:
        first, *others = self.tables
        values = torch.bmm(first, vector.take(self.index).view(len(first), first.shape[2], -1))
        for tables in others:
            values = (values.unflatten(2, (tables.shape[2], -1)) * tables[..., None]).sum(dim=2)
        return values.view(self.shape)

    def add_adjoint(self, values: Tensor, vector: Tensor) -> None:
        first, *others = self.tables
        spread = torch.bmm(first.mT, outer_rows([values.reshape(len(first), -1, 1), *others]))
        vector.scatter_add_(0, self.index.view(-1), spread.view(-1))

    def rows(self, probe: int, cells: slice = slice(None)) -> Tensor:
        own = slice(probe * self.shape[1], (probe + 1) * self.shape[1])
        return outer_rows([tables[own][cells] for tables in self.tables])


def stencil_of(space: Space, term: Term, past: Past | None) -> Stencil:
    """The points at which a term is held on a space."""
    points = term.place.points
    return Cloud(space, term, np.array(points), past) if points else Stencil(space, term, past)
