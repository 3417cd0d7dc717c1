"""Networks at the values of swept parameters in a file."""

from collections.abc import Sequence
from math import prod

from torch import Tensor, nn

from symde.errors import FileError
from symde.files.container import Contents
from symde.files.fitted import by_member, pack_fitted, unpack_fitted
from symde.files.marched import pack_marched, unpack_marched
from symde.networks.fitted import FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.networks.swept import SweptNetwork


def pack_swept(network: SweptNetwork) -> Contents:
    tensors: dict[str, Tensor] = {}
    for index, member in enumerate(network.members):
        assert isinstance(member, FittedNetwork | MarchedNetwork)
        own = pack_fitted(member) if isinstance(member, FittedNetwork) else pack_marched(member)
        tensors |= {f"{index}/{name}": tensor for name, tensor in own.tensors.items()}
    header = {"kind": "swept", "axes": network.axes, "counts": network.counts}
    return Contents({**own.header, **header}, tensors)


def unpack_swept(
    contents: Contents, bounds: Sequence[tuple[float, float]], fields: int
) -> SweptNetwork:
    header, parts = contents.header, by_member(contents.tensors)
    axes, counts = header.get("axes"), header.get("counts")
    if not (
        isinstance(axes, list)
        and isinstance(counts, list)
        and all(type(own) is int for own in axes + counts)
        and len({*axes} & {*range(len(bounds))}) == len(axes) == len(counts)
        and min(counts, default=0) > 1
        and prod(counts) == len(parts)
    ):
        raise FileError("The file is damaged: its network's swept parameters are not listed.")
    others = [own for axis, own in enumerate(bounds) if axis not in axes]

    def member(index: int) -> nn.Module:
        if "time" in header:
            return unpack_marched(Contents(header, parts[str(index)]), others, fields)
        return unpack_fitted(parts[str(index)], len(others), fields)

    return SweptNetwork([*map(member, range(len(parts)))], axes, counts, bounds)
