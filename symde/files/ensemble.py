"""The network of a batch in a file."""

import torch
from torch import Tensor

from symde.errors import FileError
from symde.files.container import Contents
from symde.networks.ensemble import EnsembleNetwork
from symde.networks.spectral import SpectralBasis


def pack_ensemble(network: EnsembleNetwork, rows: Tensor) -> Contents:
    """With the slabs of some rows of the table."""
    kept, line = torch.isin(network.owners, rows.to(network.owners)), network.line
    header = {
        "time": network.time,
        "span": network.span,
        "line": line and [line.bounds, line.periodic],
    }
    tensors = {name: getattr(network, name)[kept] for name in ("owners", "shares", "weights")}
    return Contents(header, tensors)


def unpack_ensemble(
    contents: Contents, rows: Tensor, fields: int, device: torch.device
) -> EnsembleNetwork:
    header, tensors = contents
    owners, shares, weights = (tensors[name] for name in ("owners", "shares", "weights"))
    if not (
        weights.ndim == 4
        and weights.shape[2] == fields
        and shares.shape == (len(weights), 2) == (*owners.shape, 2)
        and torch.equal(owners.unique_consecutive(), rows.unique())
    ):
        raise FileError("The file is damaged: its network's slabs do not fit its members.")
    line = None
    if header["line"]:
        ((low, high),), (periodic,) = header["line"]
        line = SpectralBasis(((low, high),), (periodic,))
    start, end = header["span"]
    arrays = (own.to(device) for own in (owners, shares, weights))
    return EnsembleNetwork(header["time"], (start, end), line, *arrays)
