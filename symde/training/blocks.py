"""The Jacobian as the factorisation takes it: patch by patch, as rows or as Gram matrices."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symde.training.space import Space
from symde.training.stencil import Stencil

# Stencils whose rows each lie in one patch, with their slopes (row, probe, cell, point).
Local = Sequence[tuple[Stencil, Tensor]]


def wide_rows(stencil: Stencil, slopes: Tensor) -> Tensor:
    """The rows of a term that ties several patches. Shape: (row, entry of the vector)."""
    rows = stencil.space.zeros(len(slopes), *stencil.shape[1:], stencil.space.numbering.size + 1)
    for probe, index in enumerate(stencil.index):
        entries = slopes[:, probe, ..., None] * stencil.rows(probe)
        rows.scatter_add_(3, index.flatten(1)[:, None].expand_as(entries), entries)
    return rows.flatten(0, 2)


class PatchRows:
    def __init__(self, space: Space, local: Local) -> None:
        self.space, self.local = space, local

    def __call__(self, patches: slice) -> Tensor:
        """The rows of a run of patches. Shape: (patch, row, weight)."""
        count, fields, width = self.space.index[patches].flatten(2).shape
        blocks = [self.space.zeros(count, 0, fields * width)]
        for stencil, slopes in self.local:
            cells, places = stencil.cells_in(patches)
            if not len(places):
                continue
            rows = self.space.zeros(len(places), len(slopes), stencil.shape[2], fields, width)
            columns = rows.transpose(0, 1).unbind(3)
            for probe, slope in enumerate(slopes[:, :, cells, :, None].unbind(1)):
                columns[stencil.fields[probe]].addcmul_(slope, stencil.rows(probe, cells))
            rows = rows.view(len(places), -1, fields * width)
            if len(places) < count:
                rows = self.space.zeros(count, *rows.shape[1:]).index_copy_(0, places, rows)
            blocks.append(rows)
        return torch.cat(blocks, dim=1)


class Part(NamedTuple):
    """One field's share of a stencil, on the full grid of its derivative orders."""

    slopes: Tensor  # (row, orders, cell, point)
    tables: list[Tensor]  # per axis: (cell, order, point, shape)
    shapes: tuple[int | slice, ...]  # the field, and the shapes that the tables cover


class PatchGrams:
    """The sums over points are taken one axis at a time, which saves a factor of the width."""

    def __init__(self, space: Space, local: Local) -> None:
        self.space = space
        self.parts = [
            (stencil, [_part(stencil, slopes, field) for field in np.unique(stencil.fields)])
            for stencil, slopes in local
        ]

    def __call__(self, patches: slice) -> Tensor:
        """The Gram matrices of a run of patches. Shape: (patch, weight, weight)."""
        count, *layout = self.space.index[patches].shape
        grams = self.space.zeros(count, *layout, *layout)
        for stencil, parts in self.parts:
            cells, places = stencil.cells_in(patches)
            for i, left in enumerate(parts if len(places) else []):
                for right in parts[: i + 1]:
                    block = _product(left, right, cells, stencil.points)
                    ours, theirs = range(1, block.ndim, 2), range(2, block.ndim, 2)
                    sides = [(left, right, ours, theirs), (right, left, theirs, ours)]
                    for first, second, rows, columns in sides[: 1 if left is right else 2]:
                        target = grams[:, *first.shapes, *second.shapes]
                        if len(places) == count:
                            target.add_(block.permute(0, *rows, *columns))
                        else:
                            target.index_add_(0, places, block.permute(0, *rows, *columns))
        return grams.view(count, prod(layout), -1)


def _product(left: Part, right: Part, cells: slice, points: Sequence[int]) -> Tensor:
    """Shape: (cell, left shape and right shape on the first axis, on the second, ...)."""
    dimension = len(points)
    mass = (left.slopes[:, :, None, cells] * right.slopes[:, None, :, cells]).sum(0)
    mass = mass.view(*(tables.shape[1] for tables in left.tables + right.tables), -1, *points)
    by_axis = [k for a in range(dimension) for k in (a, dimension + a, 2 * dimension + 1 + a)]
    block, sizes = mass.permute(2 * dimension, *by_axis), []
    for ours, theirs in zip(left.tables, right.tables, strict=True):
        pairs = ours[cells, :, None, :, :, None] * theirs[cells, None, :, :, None, :]
        sizes += pairs.shape[4:]
        pairs = pairs.flatten(4).flatten(1, 3)
        block = torch.bmm(block.reshape(*pairs.shape[:2], -1).mT, pairs)
    return block.view(-1, *sizes)


def _part(stencil: Stencil, slopes: Tensor, field: int) -> Part:
    probes = np.flatnonzero(stencil.fields == field)
    slot, tables, shapes = np.zeros_like(probes), [], []
    for axis, line in enumerate(stencil.lines):
        keys = [(p.orders[axis], p.at[axis]) for p in stencil.term.probes if p.field == field]
        kinds = list(dict.fromkeys(keys))
        slot = slot * len(kinds) + np.array([kinds.index(key) for key in keys])
        chosen = probes[[keys.index(kind) for kind in kinds]]
        used = np.flatnonzero(line.tables[chosen].any(axis=(0, 1, 2)))
        shapes.append(slice(used[0], used[-1] + 1) if len(used) else slice(0, 1))
        whole = stencil.tables[axis].unflatten(0, stencil.shape[:2])
        tables.append(whole[..., shapes[-1]][chosen.tolist()].transpose(0, 1).contiguous())
    grid = slopes.new_zeros(len(slopes), prod(t.shape[1] for t in tables), *stencil.shape[1:])
    grid.index_add_(1, stencil.space.tensor(slot), slopes[:, probes.tolist()])
    return Part(grid, tables, (int(field), *shapes))
