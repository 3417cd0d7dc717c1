"""The Jacobian as the factorisation takes it: patch by patch, as rows or as Gram matrices."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symde.training.collocation.stencil import Stencil, near_probes
from symde.training.spaces.space import Space, along

# Stencils whose rows each lie in one patch, with their slopes (row, probe, cell, point).
Local = Sequence[tuple[Stencil, Tensor]]


def wide_rows(stencil: Stencil, slopes: Tensor, couplings: Mapping[int, Tensor]) -> Tensor:
    """The rows of a term that ties several patches. Shape: (row, entry of the vector)."""
    rows = stencil.space.zeros(len(slopes), *stencil.shape[1:], stencil.space.numbering.size + 1)
    for probe, index in enumerate(stencil.index):
        entries = slopes[:, probe, ..., None] * stencil.rows(probe)
        rows.scatter_add_(3, index.flatten(1)[:, None].expand_as(entries), entries)
    for probe, coupling in couplings.items():
        rows.addcmul_(slopes[:, probe, ..., None], coupling)
    rows[..., -1] = 0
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

    def __init__(self, space: Space, local: Local, modes: Mapping[int, Tensor]) -> None:
        """Along the axes in `modes`, each mode is a patch of its own, which meets no other."""
        self.space, self.modes, self.modal = space, modes, list(modes)
        # Without a grid of two axes or more, there is nothing to save on writing the rows out.
        self.clouds = [PatchRows(space, [pair]) for pair in local if len(pair[0].lines) < 2]
        self.parts = [
            (stencil, [_part(stencil, slopes, field, modes) for field in _near_fields(stencil)])
            for stencil, slopes in local
            if len(stencil.lines) > 1
        ]

    def __call__(self, run: slice) -> Tensor:
        """The Gram matrices of a run of patches. Shape: (patch, weight, weight)."""
        fields, *widths = self.space.index.shape[1:]
        modes = [widths[axis] for axis in self.modal]
        layout = [fields] + [width for axis, width in enumerate(widths) if axis not in self.modal]
        patches = slice(run.start // prod(modes), -(-run.stop // prod(modes)))
        grams = self.space.zeros(patches.stop - patches.start, *modes, *layout, *layout)
        for stencil, parts in self.parts:
            cells, places = stencil.cells_in(patches)
            for i, left in enumerate(parts if len(places) else []):
                for right in parts[: i + 1]:
                    block = _product(left, right, cells, stencil.points, self.modal)
                    self._add(block, left, right, places, grams)
        squares = grams.view(-1, prod(layout), prod(layout))
        for cloud in self.clouds:
            # A run of patches may hold no reading.
            if (rows := cloud(patches)).numel():
                rows = self._by_mode(rows.unflatten(2, (fields, *widths)))
                squares.baddbmm_(rows.mT, rows)
        first = run.start - patches.start * prod(modes)
        return squares[first : first + run.stop - run.start]

    def _by_mode(self, rows: Tensor) -> Tensor:
        """From (patch, row, field, *widths) to (patch and modes, row, weight)."""
        for axis, matrices in self.modes.items():
            rows = along(matrices.mT, rows.flatten(0, 1), axis).unflatten(0, rows.shape[:2])
        rows = rows.movedim([3 + axis for axis in self.modal], list(range(1, 1 + len(self.modal))))
        return rows.flatten(0, len(self.modal)).flatten(2)

    def _add(self, block: Tensor, left: Part, right: Part, places: Tensor, grams: Tensor) -> None:
        batch = 1 + len(self.modal)
        ours, theirs = range(batch, block.ndim, 2), range(batch + 1, block.ndim, 2)
        sides = [(left, right, ours, theirs), (right, left, theirs, ours)]
        for first, second, rows, columns in sides[: 1 if left is right else 2]:
            target = grams[*[slice(None)] * batch, *first.shapes, *second.shapes]
            turned = block.permute(*range(batch), *rows, *columns)
            if len(places) == len(grams):
                target.add_(turned)
            else:
                target.index_add_(0, places, turned)


def _product(
    left: Part, right: Part, cells: slice, points: Sequence[int], modal: list[int]
) -> Tensor:
    """Shape: (cell, *modes, left and right shape on the first other axis, on the next, ...)."""
    dimension = len(points)
    axes = modal + [axis for axis in range(dimension) if axis not in modal]
    mass = (left.slopes[:, :, None, cells] * right.slopes[:, None, :, cells]).sum(0)
    mass = mass.view(*(tables.shape[1] for tables in left.tables + right.tables), -1, *points)
    by_axis = [k for a in axes for k in (a, dimension + a, 2 * dimension + 1 + a)]
    block = mass.permute(2 * dimension, *by_axis)
    sizes: list[int] = []
    for axis in axes:
        ours, theirs = left.tables[axis][cells, :, None], right.tables[axis][cells, None]
        pairs = ours * theirs if axis in modal else ours[..., None] * theirs[..., None, :]
        sizes += pairs.shape[4:]
        pairs = pairs.flatten(4).flatten(1, 3)
        block = torch.bmm(block.reshape(*pairs.shape[:2], -1).mT, pairs)
    return block.view(-1, *sizes)


def _near_fields(stencil: Stencil) -> np.ndarray:
    return np.unique(np.delete(stencil.fields, list(stencil.remotes)))


def _part(stencil: Stencil, slopes: Tensor, field: int, modes: Mapping[int, Tensor]) -> Part:
    probes = np.setdiff1d(np.flatnonzero(stencil.fields == field), list(stencil.remotes))
    near = near_probes(stencil.term)
    slot, tables, shapes = np.zeros_like(probes), [], []
    for axis, line in enumerate(stencil.lines):
        keys = [(near[probe].orders[axis], near[probe].at[axis]) for probe in probes]
        kinds = list(dict.fromkeys(keys))
        slot = slot * len(kinds) + np.array([kinds.index(key) for key in keys])
        chosen = probes[[keys.index(kind) for kind in kinds]]
        whole = stencil.tables[axis].unflatten(0, stencil.shape[:2])[chosen.tolist()]
        if axis in modes:
            whole = whole @ modes[axis][field]
        else:
            used = np.flatnonzero(line.tables[chosen].any(axis=(0, 1, 2)))
            shapes.append(slice(used[0], used[-1] + 1) if len(used) else slice(0, 1))
            whole = whole[..., shapes[-1]]
        tables.append(whole.transpose(0, 1).contiguous())
    grid = slopes.new_zeros(len(slopes), prod(t.shape[1] for t in tables), *stencil.shape[1:])
    grid.index_add_(1, stencil.space.tensor(slot), slopes[:, probes.tolist()])
    return Part(grid, tables, (int(field), *shapes))
