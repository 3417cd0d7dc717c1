"""What a user may choose, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Integral, Real
from typing import Any, Self

import torch
from torch import nn

from symde.compiler.program import Program
from symde.errors import ProblemError, mention
from symde.networks.mlp import ACTIVATIONS, Activation
from symde.training.warm import Start

OPTIMIZERS = ("adam", "lbfgs", "gauss-newton")
# With fewer variables, the matrices are too small to repay the launches on a GPU.
GPU_VARIABLES = 3


@dataclass(frozen=True)
class Recipe:
    """The settings of the classic recipe. None stands for a default that depends on the rest."""

    optimizer: str | None = None
    widths: Sequence[int] | None = None
    activation: str | Activation = "tanh"
    epochs: int | None = None
    points: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    condition_weight: float = 10.0

    def __post_init__(self) -> None:
        if self.optimizer is not None:
            _choice("optimizer", self.optimizer, OPTIMIZERS)
        if isinstance(self.activation, type):
            name = self.activation.__name__
            raise ProblemError(f"activation is a class. Pass an instance:  activation={name}()")
        if not callable(self.activation):
            _choice("activation", self.activation, tuple(ACTIVATIONS))
        if isinstance(self.widths, str) or not isinstance(self.widths, Sequence | None):
            raise ProblemError("widths must list the hidden layers, as in widths=(32, 32).")
        for width in self.widths or ():
            _positive("Each of widths", width, Integral)
        _positive("condition_weight", self.condition_weight, Real)
        for name in ("epochs", "points", "batch_size", "learning_rate"):
            if (value := getattr(self, name)) is not None:
                _positive(name, value, Real if name == "learning_rate" else Integral)
        if self.stated_optimizer != "adam" and (self.batch_size or self.learning_rate):
            raise ProblemError(
                f'"{self.optimizer}" uses all points and finds its own step: batch_size and '
                'learning_rate go with optimizer="adam".'
            )

    @property
    def stated_optimizer(self) -> str | None:
        """A setting that only Adam has stands for its name."""
        return self.optimizer or ("adam" if self.batch_size or self.learning_rate else None)


@dataclass(frozen=True)
class Settings:
    tol: float | None
    device: torch.device
    network: str | nn.Module
    recipe: Recipe
    max_time: float | None = None
    start: Start | None = None

    @classmethod
    def read(
        cls,
        program: Program,
        start: Start | None,
        /,
        tol: float | None = None,
        device: str | torch.device | None = "auto",
        network: str | nn.Module = "auto",
        max_time: float | None = None,
        **recipe: Any,
    ) -> Self:
        for name, limit in ((mention("tol"), tol), (mention("max_time"), max_time)):
            if limit is not None:
                _positive(name, limit, Real)
        if isinstance(network, nn.Module):
            if unused := recipe.keys() & {"widths", "activation"}:
                raise ProblemError(
                    f'{min(unused)} goes with network="mlp", not with your own module.'
                )
        elif network not in ("auto", "mlp"):
            raise ProblemError(
                f'network must be "auto", "mlp" or an instance of torch.nn.Module, not {network!r}.'
            )
        unused = {n for n, value in recipe.items() if n != "optimizer" or value != "gauss-newton"}
        if network == "auto" and unused:
            raise ProblemError(
                f'{min(unused)} is a setting of the classic recipe: add network="mlp", or '
                "leave it out, as the default network needs none."
            )
        if start and network != "auto":
            raise ProblemError(
                "start goes with the default network. To train a classic one further, pass it:  "
                "network=sol.model"
            )
        if device is None or device == "auto":
            device = choose_device(program, network)
        return cls(tol, usable_device(device), network, Recipe(**recipe), max_time, start)


def choose_device(program: Program, network: str | nn.Module) -> torch.device:
    """Where the user's module is; or else a GPU, if there is one and the problem is large."""
    if isinstance(network, nn.Module):
        return next((weight.device for weight in network.parameters()), torch.device("cpu"))
    is_large = network == "mlp" or len(program.axes) >= GPU_VARIABLES
    return torch.device("cuda" if is_large and torch.cuda.is_available() else "cpu")


def _choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        raise ProblemError(f"{name} must be one of {listed}, not {value!r}.")


def _positive(name: str, value: Any, kind: type) -> None:
    number: Any = value
    if isinstance(value, bool) or not (isinstance(value, kind) and isfinite(number) and number > 0):
        whole = "whole " * (kind is Integral)
        raise ProblemError(f"{name} must be a positive {whole}number, not {value!r}.")


def usable_device(name: str | torch.device) -> torch.device:
    try:
        probe = torch.ones(1, dtype=torch.float64, device=name)
        float(probe)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        cpu = mention("device", 'device="cpu"', "cpu")
        raise ProblemError(
            f"The device {str(name)!r} is absent, or cannot compute in float64 ({reason}). "
            f"Use {cpu}."
        ) from error
    return probe.device
