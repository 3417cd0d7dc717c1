"""The residuals at the nodes of a mesh, and their slopes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from symde.compiler.line import Layer, Line
from symde.compiler.program import Kernel
from symde.networks.features import Array
from symde.training.line.mesh import Mesh
from symde.training.stepping.symbol import Entry

ENDS = [0, -1]

Slopes = dict[tuple[int, int], Array]


class Linearised(NamedTuple):
    """Residuals (stage, field, node), and their slopes: as `blocks` (stage, patch, node, node) by
    row and field, and at each node by row, field and order in time.
    """

    residual: Array
    blocks: Slopes
    points: dict[tuple[int, int, int], Array]
    # The local slopes of the potentials, the fluxes and the rows.
    layers: tuple[Slopes, Slopes, Slopes]


class Equations:
    def __init__(self, line: Line, mesh: Mesh, time: int, device: torch.device) -> None:
        self.line, self.mesh, self.time, self.device = line, mesh, time, device
        self.count = line.rows.size
        # From a flux at a patch's nodes to its tested slope, without the terms of the ends.
        self._tested = -mesh.patch.slopes.T * mesh.patch.shares

    def called(self, kernel: Kernel, times: Array, places: Array, *inputs: Array) -> list[Array]:
        variables = [places, times] if self.time else [times, places]
        tensors = [torch.as_tensor(own, device=self.device) for own in (*variables, *inputs)]
        return [own.numpy(force=True) for own in kernel(tensors, ())]

    def _layer(
        self, layer: Layer, times: Array, places: Array, inputs: Sequence[Array]
    ) -> tuple[Array, Slopes]:
        outputs = self.called(layer.kernel, times[:, None, None], places, *inputs)
        table = np.empty((len(outputs), *inputs[0].shape))
        for row, own in zip(table, outputs, strict=True):
            row[...] = own
        slopes = table[layer.size :]
        slopes[~np.isfinite(slopes)] = 0.0
        return table[: layer.size], dict(zip(layer.pairs, slopes, strict=True))

    def linearised(
        self, times: Array, jets: Array, haste: float, with_slopes: bool = True
    ) -> Linearised:
        """At jets (order, stage, field, node). The `haste` is the rate that weighs obstacles."""
        line, mesh, count = self.line, self.mesh, self.count
        local, places = jets.swapaxes(1, 2)[..., mesh.nodes], mesh.places
        potentials, by_field = self._layer(line.potentials, times, places, [*local[0]])
        # Without its level, a potential that is flat has no slope even in rounding.
        slopes = (
            (potentials - potentials[..., :1]) @ self.mesh.patch.slopes.T / mesh.widths[:, None]
        )
        inputs = [*local[0], *slopes]
        fluxes, by_input = self._layer(line.fluxes, times, places, inputs)
        by_field = by_field if with_slopes else {}
        blocks = self._chained(by_input, by_field, slice(None))
        at_walls, wall_blocks = fluxes, blocks
        if line.walls:
            ends = [own[:, ENDS] for own in inputs]
            at_walls, by_wall = self._layer(line.walls, times, places[ENDS], ends)
            wall_blocks = self._chained(by_wall, by_field, ENDS)
        tested = fluxes @ self._tested.T
        tested_blocks = {key: self._tested @ own for key, own in blocks.items()}
        for end, sign in zip(ENDS, (-1, 1), strict=True) if not mesh.is_ring else ():
            tested[..., end, end] += sign * at_walls[..., end, end]
            for key, own in wall_blocks.items():
                block = tested_blocks.setdefault(key, np.zeros((*local.shape[2:], mesh.degree + 1)))
                block[:, end, end] += sign * own[:, end, end]
        divergences = (mesh.summed(tested) / mesh.masses)[..., mesh.nodes]
        inputs = [*local.reshape(-1, *local.shape[2:]), *divergences, np.array(haste)]
        rows, by_term = self._layer(line.rows, times, places, inputs)
        points, whole = {}, Slopes()
        for (row, term), own in by_term.items() if with_slopes else ():
            if (flux := term - len(jets) * count) < 0:
                points[row, term % count, term // count] = mesh.mean(own)
                continue
            factor = (mesh.mean(own) / mesh.masses)[:, mesh.nodes, None]
            for (other, field), block in tested_blocks.items():
                if other == flux:
                    whole[row, field] = whole.get((row, field), 0) + factor * block
        residual = mesh.mean(rows).swapaxes(0, 1)
        return Linearised(residual, whole, points, (by_field, by_input, by_term))

    def _chained(self, by_input: Slopes, by_field: Slopes, patches: slice | list[int]) -> Slopes:
        """The slopes of fluxes at a patch's nodes by the weights there, by flux and field."""
        if not by_field:
            return {}
        blocks, slopes = Slopes(), self.mesh.patch.slopes / self.mesh.widths[patches, None, None]
        for (flux, term), own in by_input.items():
            if term < self.count:
                blocks[flux, term] = blocks.get((flux, term), 0) + own[..., None] * np.eye(
                    own.shape[-1]
                )
            for (potential, field), inner in by_field.items():
                if potential == term - self.count:
                    block = own[..., None] * slopes * inner[:, patches, None]
                    blocks[flux, field] = blocks.get((flux, field), 0) + block
        return blocks

    def factors(self, found: Linearised, orders: int) -> dict[Entry, tuple[float, float]]:
        """For a `Symbol`: the mean factor of each derivative, and the mean of its size."""
        by_field, by_input, by_term = found.layers
        count, terms = self.count, dict[Entry, Array]()

        def add(row: int, field: int, rate: int, order: int, factor: Array) -> None:
            entry = Entry(row, field, rate, (order,))
            terms[entry] = terms.get(entry, 0) + factor

        for (row, term), own in by_term.items():
            if term < orders * count:
                add(row, term % count, term // count, 0, own)
            for (flux, column), middle in by_input.items():
                if flux != term - orders * count:
                    continue
                if column < count:
                    add(row, column, 0, 1, own * middle)
                for (potential, field), inner in by_field.items():
                    if potential == column - count:
                        add(row, field, 0, 2, own * middle * inner)
        shares = self.mesh.shares / self.mesh.length
        return {
            entry: (float((own * shares).sum()), float((np.abs(own) * shares).sum()))
            for entry, own in terms.items()
        }
