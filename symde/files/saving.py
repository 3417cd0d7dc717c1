"""Writing a solution's problem and fit to a file, and reading them back."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from symde.errors import FileError
from symde.files.container import Contents, floats, read, write
from symde.files.migrations import migrated
from symde.files.networks import pack_network, unpack_network
from symde.files.problems import names_of, pack_problem, unpack_problem
from symde.networks.mlp import Activation
from symde.problem.model import Problem
from symde.training.fit import Fit
from symde.training.settings import usable_device


def save(problem: Problem, fit: Fit, path: str | os.PathLike[str]) -> None:
    parts = {
        "problem": pack_problem(problem),
        "network": pack_network(fit.network, fit.bounds),
        "fit": _pack_fit(fit),
    }
    header = {name: part.header for name, part in parts.items()}
    tensors = {
        f"{name}/{key}": tensor
        for name, part in parts.items()
        for key, tensor in part.tensors.items()
    }
    write(path, Contents(header, tensors))


# Tensors that are made in inference mode could never be differentiated.
@torch.inference_mode(False)
def load(
    path: str | os.PathLike[str],
    functions: Mapping[str, Callable[..., Any]],
    module: nn.Module | None,
    activation: Activation | None,
    device: str | torch.device,
) -> tuple[Problem, Fit]:
    place, contents = usable_device(device), migrated(*read(path))
    problem = unpack_problem(_part(contents, "problem"), functions)
    if names_of(problem) != contents.header["problem"]["names"]:
        raise FileError(f"The text in {path} does not name the unknowns that its network has.")
    header, tensors = _part(contents, "fit")
    bounds = tuple((low, high) for low, high in tensors["bounds"].tolist())
    fields = len(names_of(problem)["outputs"])
    network = unpack_network(_part(contents, "network"), bounds, fields, module, activation)
    return problem, Fit(
        network.to(place),
        tensors["error"].item(),
        tuple(tensors["history"].tolist()),
        bounds,
        header["shortfall"],
        tuple(header["notes"]),
        header["interrupted"],
        dict(zip(header["fitted"], tensors["standard_errors"].tolist(), strict=True)),
    )


def _pack_fit(fit: Fit) -> Contents:
    """JSON has no infinity, so all numbers are tensors."""
    header = {
        "shortfall": fit.shortfall,
        "notes": fit.notes,
        "interrupted": fit.interrupted,
        "fitted": list(fit.standard_errors),
    }
    numbers = {
        "error": fit.error,
        "history": fit.history,
        "bounds": fit.bounds,
        "standard_errors": list(fit.standard_errors.values()),
    }
    return Contents(header, {name: floats(values) for name, values in numbers.items()})


def _part(contents: Contents, name: str) -> Contents:
    prefix = f"{name}/"
    own = {k.removeprefix(prefix): t for k, t in contents.tensors.items() if k.startswith(prefix)}
    return Contents(contents.header[name], own)
