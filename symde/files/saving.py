"""A solution's problem and fit as the contents of a file, and back."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from symde.errors import FileError
from symde.files.container import Contents, floats
from symde.files.networks import pack_network, unpack_network
from symde.files.problems import names_of, pack_problem, unpack_problem
from symde.networks.mlp import Activation
from symde.problem.model import Problem
from symde.training.fit import Fit


def pack(problem: Problem, fit: Fit, varied: Collection[str] = ()) -> Contents:
    """Without the `varied` numbers, which a table holds."""
    network = pack_network(fit.network, fit.bounds)
    return joined(problem=pack_problem(problem, varied), network=network, fit=_pack_fit(fit))


@dataclass(frozen=True)
class Reader:
    """The file's name, the code that no file holds, and where the weights go."""

    path: str
    functions: Mapping[str, Callable[..., Any]]
    module: nn.Module | None
    activation: Activation | None
    device: torch.device

    def problem(self, contents: Contents, varied: Mapping[str, Any]) -> Problem:
        problem = unpack_problem(part(contents, "problem"), self.functions, varied)
        if names_of(problem) != contents.header["problem"]["names"]:
            raise FileError(
                f"The text in {self.path} does not name the unknowns that its network has."
            )
        return problem

    def fit(self, contents: Contents) -> Fit:
        header, tensors = part(contents, "fit")
        bounds = tuple((low, high) for low, high in tensors["bounds"].tolist())
        fields = len(contents.header["problem"]["names"]["outputs"])
        network = part(contents, "network")
        return Fit(
            unpack_network(network, bounds, fields, self.module, self.activation).to(self.device),
            tensors["error"].item(),
            tuple(tensors["history"].tolist()),
            bounds,
            header["shortfall"],
            tuple(header["notes"]),
            header["interrupted"],
            dict(zip(header["fitted"], tensors["standard_errors"].tolist(), strict=True)),
            events=tuple(tensors["events"].tolist()) if "events" in tensors else (),
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Tensors that are made in inference mode could never be differentiated."""
        try:
            with torch.inference_mode(False):
                yield
        except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise FileError(f"{self.path} is damaged: its parts do not fit together.") from error


def joined(**parts: Contents) -> Contents:
    header = {name: own.header for name, own in parts.items()}
    tensors = {f"{name}/{k}": t for name, own in parts.items() for k, t in own.tensors.items()}
    return Contents(header, tensors)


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
        **({"events": fit.events} if fit.events else {}),
    }
    return Contents(header, {name: floats(values) for name, values in numbers.items()})


def part(contents: Contents, name: str) -> Contents:
    prefix = f"{name}/"
    own = {k.removeprefix(prefix): t for k, t in contents.tensors.items() if k.startswith(prefix)}
    return Contents(contents.header[name], own)
