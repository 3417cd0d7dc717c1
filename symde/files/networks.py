"""A network in a file: which kind it is, and its weights."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from symde.errors import ProblemError
from symde.files.cells import pack_cells, unpack_cells
from symde.files.container import Contents, floats
from symde.files.fitted import pack_far, pack_fitted, unpack_far, unpack_fitted
from symde.files.marched import pack_marched, unpack_marched
from symde.files.swept import pack_swept, unpack_swept
from symde.networks.cells import CellNetwork
from symde.networks.chain import ChainNetwork
from symde.networks.far import FarNetwork
from symde.networks.fitted import FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.networks.mlp import ACTIVATIONS, MLP, Activation
from symde.networks.narrow import NarrowNetwork
from symde.networks.patches import PatchNetwork
from symde.networks.swept import SweptNetwork

Bounds = Sequence[tuple[float, float]]

# The user's own code is not saved, but its values at this many points are, to know it again.
WITNESSES = 32


def pack_network(network: nn.Module, bounds: Bounds) -> Contents:
    if type(network) is PatchNetwork:
        lines = [edges for grid in network.grids for edges in grid]
        lengths = torch.tensor([len(edges) for edges in lines], device="cpu")
        return Contents(
            {"kind": "patches", "slab_axis": network.slab_axis},
            {
                "weights": network.weights,
                "edges": floats(np.concatenate(lines)),
                "edge_counts": lengths.view(len(network.grids), -1),
            },
        )
    if type(network) in (FittedNetwork, NarrowNetwork):
        assert isinstance(network, FittedNetwork)
        return pack_fitted(network)
    if type(network) is FarNetwork:
        return pack_far(network)
    if type(network) is MarchedNetwork:
        return pack_marched(network)
    if type(network) is CellNetwork:
        return pack_cells(network)
    if type(network) is SweptNetwork:
        return pack_swept(network)
    if type(network) is ChainNetwork:
        return Contents(
            {"kind": "chain", "widths": list(network.widths)},
            {"bounds": network.bounds, "scales": network.scales, "cores": network.cores},
        )
    low, high = np.array(bounds).T
    points = floats(np.random.default_rng(0).uniform(low, high, (WITNESSES, len(low))))
    tensors = {f"state/{name}": tensor for name, tensor in network.state_dict().items()}
    tensors |= {"witness_points": points, "witness_values": _values(network, points)}
    if type(network) is MLP:
        name = next((name for name, own in ACTIVATIONS.items() if own is network.activation), None)
        widths = [len(bias) for bias in network.biases]
        return Contents({"kind": "mlp", "widths": widths, "activation": name}, tensors)
    return Contents({"kind": "module", "class": type(network).__name__}, tensors)


def unpack_network(
    contents: Contents,
    bounds: Bounds,
    fields: int,
    module: nn.Module | None,
    activation: Activation | None,
) -> nn.Module:
    header, tensors = contents
    kind = header["kind"]
    own_activation = kind == "mlp" and not header["activation"]
    _require(kind == "module", module, "network", f"{header.get('class')}(...)")
    _require(own_activation, activation, "activation", "...")
    if kind == "patches":
        counts, edges = tensors["edge_counts"].numpy(), tensors["edges"].numpy()
        lines = [edges[start:end] for start, end in pairwise([0, *counts.cumsum()])]
        grids = [tuple(lines[i : i + len(bounds)]) for i in range(0, len(lines), len(bounds))]
        weights = tensors["weights"]
        return PatchNetwork(grids, header["slab_axis"], weights).to(weights.dtype)
    if kind == "fitted":
        return unpack_fitted(tensors, len(bounds), fields)
    if kind == "far":
        return unpack_far(tensors, len(bounds), fields)
    if kind == "marched":
        return unpack_marched(contents, bounds, fields)
    if kind == "cells":
        return unpack_cells(contents, bounds, fields)
    if kind == "swept":
        return unpack_swept(contents, bounds, fields)
    if kind == "chain":
        return ChainNetwork(
            tensors["bounds"], tensors["scales"], tensors["cores"], header["widths"]
        )
    if module is None:
        activation = activation or ACTIVATIONS[header["activation"]]
        module = MLP(bounds, header["widths"], activation, torch.device("cpu"))
        # In older files, the outputs have no scales.
        tensors = {"state/scales": module.scales, **tensors}
    return _filled(module, tensors)


def _require(is_needed: bool, passed: object, name: str, example: str) -> None:
    if is_needed and not callable(passed):
        raise ProblemError(
            f"This solution was trained with your own {name}, and a file holds no code. "
            f"Pass it again, in Python:  symde.load(path, {name}={example})"
        )
    if passed is not None and not is_needed:
        raise ProblemError(f"This solution was not trained with your own {name}: leave that out.")


def _filled(module: nn.Module, tensors: Mapping[str, Tensor]) -> nn.Module:
    fault = "This is not the network that the solution was trained with"
    if not isinstance(module, nn.Module):
        raise ProblemError(f"{fault}: it must be an instance of torch.nn.Module.")
    state = {
        name.removeprefix("state/"): tensor
        for name, tensor in tensors.items()
        if name.startswith("state/")
    }
    try:
        # Assigned, the weights keep their own precision.
        module.cpu().eval().load_state_dict(state, assign=True)
    except RuntimeError as error:
        raise ProblemError(f"{fault}. {error}") from None
    saved = tensors["witness_values"]
    slack = torch.finfo(saved.dtype).eps ** 0.5 * float(saved.nan_to_num(0, 0, 0).abs().max())
    found = _values(module, tensors["witness_points"])
    if found.shape != saved.shape or not torch.allclose(found, saved, 0, slack, equal_nan=True):
        raise ProblemError(f"{fault}: with the same weights, it gives other values.")
    return module


@torch.no_grad()
def _values(module: nn.Module, points: Tensor) -> Tensor:
    return module(points.to(next(module.parameters())))
