"""The contents of many solutions as one. What they have in common is written once."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from math import prod

import numpy as np
import torch
from torch import Tensor

from symde.files.container import Contents

# A tensor's name, its type and its number of axes.
Key = tuple[str, torch.dtype, int]


def pack_members(members: Iterable[Contents]) -> Contents:
    """Tensors of one name lie end to end. A table gives each one's member, start and shape."""
    headers: dict[str, int] = {}
    pools: dict[Key, dict[bytes, tuple[int, Tensor]]] = defaultdict(dict)
    tables: dict[Key, list[list[int]]] = defaultdict(list)
    ends: dict[Key, int] = defaultdict(int)
    kinds = []
    for place, (header, tensors) in enumerate(members):
        kinds.append(headers.setdefault(json.dumps(header), len(headers)))
        for name, tensor in tensors.items():
            key, flat = (name, tensor.dtype, tensor.ndim), tensor.detach().cpu().reshape(-1)
            digest = hashlib.sha256(flat.numpy().tobytes()).digest()
            if digest not in pools[key]:
                pools[key][digest] = ends[key], flat
                ends[key] += len(flat)
            tables[key].append([place, pools[key][digest][0], *tensor.shape])
    packed = {"kinds": torch.tensor(kinds, dtype=torch.int64, device="cpu")}
    for index, (key, pool) in enumerate(pools.items()):
        packed[f"values/{index}"] = torch.cat([flat for _, flat in pool.values()])
        packed[f"table/{index}"] = torch.tensor(tables[key], device="cpu")
    return Contents(
        {"headers": [*map(json.loads, headers)], "names": [k[0] for k in pools]}, packed
    )


def unpack_member(members: Contents, place: int) -> Contents:
    header, packed = members
    tensors = {}
    for index, name in enumerate(header["names"]):
        table = packed[f"table/{index}"].numpy()
        row = np.searchsorted(table[:, 0], place)
        if row < len(table) and table[row, 0] == place:
            _, start, *shape = table[row].tolist()
            if (values := packed[f"values/{index}"]).ndim != 1:
                raise ValueError("The values are not a row.")
            tensors[name] = values.narrow(0, start, prod(shape)).view(shape).clone()
    return Contents(header["headers"][int(packed["kinds"][place])], tensors)
