"""The envelope: a safetensors file with a JSON header, a format version and a checksum."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from symde.errors import FileError
from symde.files.atomic import replacing

VERSION = 2


class Contents(NamedTuple):
    header: dict[str, Any]
    tensors: dict[str, Tensor]


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    header = json.dumps(contents.header)
    tensors = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in contents.tensors.items()
    }
    metadata = {"symde": str(VERSION), "header": header, "sha256": _checksum(header, tensors)}
    with replacing(path) as draft:
        draft.write_bytes(save(tensors, metadata))


def read(path: str | os.PathLike[str]) -> tuple[Contents, int]:
    """What a file holds, and the format version that it is written in."""
    path = Path(path).expanduser()
    path.open("rb").close()  # Python says more plainly why a file cannot be opened.
    try:
        with safe_open(path, "pt", device="cpu") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get("symde", ""))
            # The tensors are mapped from the file, which may be overwritten later.
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
    except SafetensorError as error:
        raise FileError(f"{path} is damaged, or is not a saved solution ({error}).") from None
    header = metadata.get("header", "")
    if metadata.get("sha256") != _checksum(header, tensors):
        raise FileError(f"{path} is damaged: its contents do not match their checksum.")
    return Contents(json.loads(header), tensors), int(metadata["symde"])


def _check_version(path: Path, version: str) -> None:
    if not version.isdecimal():
        raise FileError(f"{path} is damaged, or is not a saved solution: it has no format version.")
    if int(version) > VERSION:
        raise FileError(
            f"{path} has format version {version}, and this symde reads up to version {VERSION}. "
            "Upgrade symde to open it."
        )
    if int(version) < 1:
        raise FileError(f"{path} is damaged: there is no format version {version}.")


def _checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        kind = str(tensor.dtype).removeprefix("torch.")
        digest.update(json.dumps([name, kind, list(tensor.shape)]).encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def floats(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float64, device="cpu")
