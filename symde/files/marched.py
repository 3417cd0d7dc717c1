"""The network of a march in a file."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from symde.errors import FileError
from symde.files.container import Contents, floats
from symde.files.fitted import by_member, pack_fitted, unpack_fitted
from symde.networks.fitted import FittedBasis
from symde.networks.marched import Basis, MarchedNetwork, Slab
from symde.networks.spectral import SpectralBasis


def pack_marched(network: MarchedNetwork) -> Contents:
    """Slabs on one mesh share its tensors, which stand under the first of them."""
    tensors: dict[str, Tensor] = {"edges": floats(network.edges)}
    firsts: dict[int, int] = {}
    for index, basis in enumerate(network.bases):
        tensors |= {f"{index}/head": network.heads[index], f"{index}/tail": network.tails[index]}
        if firsts.setdefault(id(basis), index) == index and isinstance(basis, FittedBasis):
            own = pack_fitted(basis.network(network.heads[index][:1])).tensors
            tensors |= {f"{index}/{name}": own[name] for name in own.keys() - {"weights"}}
    first = network.bases[0]
    periodic = list(first.periodic) if isinstance(first, SpectralBasis) else None
    return Contents({"kind": "marched", "time": network.time, "periodic": periodic}, tensors)


def unpack_marched(
    contents: Contents, bounds: Sequence[tuple[float, float]], fields: int
) -> MarchedNetwork:
    header, tensors = contents
    (time, edges), periodic = slab_edges(contents, len(bounds)), header.get("periodic")
    space, parts = (*bounds[:time], *bounds[time + 1 :]), by_member(tensors)
    basis: Basis | None = None
    if periodic is not None:
        require(isinstance(periodic, list) and [*map(type, periodic)] == [bool] * len(space))
        basis = SpectralBasis(space, tuple(periodic))
    slabs, shape = [], torch.Size()
    for own in (parts.get(str(index), {}) for index in range(len(edges) - 1)):
        head, tail = (own.pop(name, torch.zeros(0)) for name in ("head", "tail"))
        require(head.is_floating_point() and tail.is_floating_point() and head.ndim > 2)
        require(head.numel() and head.shape[1] == fields and head.shape[1:] == tail.shape[1:])
        if periodic is not None:
            pairs = (2,) * any(periodic)
            require(head.ndim == 2 + len(space) + len(pairs))
            require(head.shape[2 + len(space) :] == pairs)
        elif own:
            mesh = unpack_fitted({**own, "weights": head[0].transpose(0, 1)}, len(space), fields)
            basis, shape = FittedBasis(mesh.mesh, mesh.present), head.shape[1:]
        require(basis and (periodic is not None or head.shape[1:] == shape))
        assert basis
        slabs.append(Slab(basis, head, tail))
    return MarchedNetwork(time, edges, slabs)


def slab_edges(contents: Contents, count: int) -> tuple[int, np.ndarray]:
    """Which of so many axes is time, and where the slabs meet along it."""
    time = contents.header.get("time")
    edges = contents.tensors.get("edges", torch.zeros(0)).double().numpy()
    require(type(time) is int and 0 <= time < count and edges.ndim == 1 and len(edges) > 1)
    require(np.isfinite(edges).all() and abs(np.sign(np.diff(edges)).sum()) == len(edges) - 1)
    assert time is not None
    return time, edges


def require(holds: object) -> None:
    if not holds:
        raise FileError("The file is damaged: its network's slabs do not fit together.")
