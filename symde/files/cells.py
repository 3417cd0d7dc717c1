"""The network of a solution that jumps, in a file."""

from collections.abc import Sequence

import numpy as np
import torch

from symde.files.container import Contents, floats
from symde.files.fitted import by_member
from symde.files.marched import require, slab_edges
from symde.networks.cells import CellNetwork, Cells
from symde.networks.marched import Slab


def pack_cells(network: CellNetwork) -> Contents:
    tensors = {"edges": floats(network.edges)}
    for index, basis in enumerate(network.bases):
        assert isinstance(basis, Cells)
        tensors[f"{index}/means"] = network.tails[index]
        tensors[f"{index}/starts"] = torch.as_tensor(basis.starts, device="cpu")
        tensors |= {f"{index}/lines{axis}": floats(own) for axis, own in enumerate(basis.lines)}
    return Contents({"kind": "cells", "time": network.time}, tensors)


def unpack_cells(
    contents: Contents, bounds: Sequence[tuple[float, float]], fields: int
) -> CellNetwork:
    (time, edges), parts, slabs = slab_edges(contents, len(bounds)), by_member(contents.tensors), []
    require(len(bounds) in (2, 3))
    for own in (parts.get(str(index), {}) for index in range(len(edges) - 1)):
        names = ["means", "starts", *(f"lines{axis}" for axis in range(len(bounds) - 1))]
        means, starts, *rest = (own.get(name, torch.zeros(0)) for name in names)
        lines = tuple(line.double().numpy() for line in rest)
        require(
            all(line.ndim == 1 and len(line) > 1 and (np.diff(line) > 0).all() for line in lines)
        )
        require(starts.dtype == torch.int64 and starts.ndim == 1 and starts[:1].tolist() == [0])
        basis = Cells(lines, starts.numpy())
        require((np.diff(basis.starts, append=np.prod(basis.shape)) > 0).all())
        require(means.shape[1:] == (fields, len(starts)))
        require(means.is_floating_point() and len(means) > 1)
        slabs.append(Slab(basis, means[:0].double(), means))
    return CellNetwork(time, edges, slabs)
