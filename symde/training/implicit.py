"""Weights as a differentiable function of what the residuals read: the implicit function theorem.

A trainer evaluates its residuals once more at the solution, with a graph to the user's tensors.
`implicit` hangs the weights on those. Backward, it asks for one solve with the transposed slopes,
and autograd does the rest.
"""

import copy
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any, TypeVar
from weakref import ref

import numpy as np
import torch
from torch import Tensor, nn

from symde.compiler.binding import Binding
from symde.errors import ProblemError
from symde.training.targets import AIM

# From the gradient by the weights to that by each residual: minus the transposed inverse.
Pull = Callable[[Tensor], Sequence[Tensor | None]]
Module = TypeVar("Module", bound=nn.Module)

# A change of the solution is resolved to so many times the error of the solution itself.
LOOSER = 10.0
# It counts as being at least this part of the solution. Less may be mere rounding.
FAINT = 1e-5
UNIQUE = (
    "The solution has no gradient that float64 can give: it is one of many, as the mode of a "
    "repeated eigenvalue is, or far too sensitive."
)
UNRESOLVED = (
    "The gradient cannot be resolved: a small change of the tensors makes the solution far rougher "
    "than it is, or leaves none. A larger tol may do."
)


def tangent_tolerance(tol: float | None, error: float) -> float:
    """For a solution with that estimated error."""
    return tol or max(LOOSER * AIM, error)


def implicit(weights: Tensor, residuals: Sequence[Tensor], pull: Pull) -> Tensor:
    """The weights that make the residuals vanish. `pull` runs with the present binding."""
    context = copy_context()

    def bound(gradient: Tensor) -> Sequence[Tensor | None]:
        return context.copy().run(pull, gradient)

    # Only a saved tensor holds on to the factors, so that they go when the graph is freed.
    with torch.autograd.graph.saved_tensors_hooks(lambda own: (own, bound), lambda own: own[0]):
        return _Implicit.apply(ref(bound), weights, *residuals)


class _Implicit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pull: Callable[[], Pull], weights: Tensor, *_: Tensor) -> Tensor:
        ctx.pull = pull
        ctx.save_for_backward(weights.new_zeros(()))
        return weights.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivatives()
        _ = ctx.saved_tensors  # After an earlier pass, this raises torch's usual error.
        return None, None, *ctx.pull()(gradients[0])


def refuse_second_derivatives() -> None:
    """Within a backward pass."""
    if torch.is_grad_enabled():
        raise ProblemError(
            "A solve has first derivatives only, by what is in given: leave out create_graph."
        )


def pushed(residuals: Sequence[Tensor], binding: Binding) -> list[Tensor]:
    """How the residuals change along one fixed direction, in which all tensors move.

    A space that suits a solution may not suit its changes, as when the solution is zero. The
    answer to this load shows what they need.
    """
    live = [own for own in residuals if own.requires_grad]
    sources = sources_of(live, [*binding.numbers.values(), *binding.tables])
    if not sources:
        return [torch.zeros_like(own) for own in residuals]
    random = np.random.default_rng(0)
    with torch.enable_grad():
        probes = [torch.zeros_like(own, requires_grad=own.requires_grad) for own in residuals]
        wanted = [own for own in probes if own.requires_grad]
        slopes = torch.autograd.grad(live, sources, wanted, create_graph=True, allow_unused=True)
        total = sum(
            (slope * direction_of(source, random)).sum().real
            for slope, source in zip(slopes, sources, strict=True)
            if slope is not None
        )
        total = torch.as_tensor(total)
        is_moved = total.requires_grad
        changes = iter(
            torch.autograd.grad(total, wanted, materialize_grads=True) if is_moved else ()
        )
    return [
        next(changes).nan_to_num(0.0, 0.0, 0.0) if own.requires_grad and is_moved else own.detach()
        for own in probes
    ]


def direction_of(source: Tensor, random: np.random.Generator) -> Tensor:
    size = float(source.detach().abs().mean()) or 1.0
    shares = random.uniform(0.5, 1.5, source.shape) * random.choice([-1, 1], source.shape)
    return source.new_tensor(size * shares)


def sources_of(outputs: Sequence[Tensor], known: Sequence[Tensor]) -> list[Tensor]:
    """The tensors that some outputs come from: the known ones, and other leaves of the graph."""
    stops = {own.grad_fn: own for own in known if own.grad_fn}
    pending, seen, found = [own.grad_fn for own in outputs], set(), []
    while pending:
        if (node := pending.pop()) is None or node in seen:
            continue
        seen.add(node)
        if (source := stops.get(node, getattr(node, "variable", None))) is None:
            pending += (own for own, _ in node.next_functions)
        elif not getattr(source, "is_argument", False):
            found.append(source)
    return found


def with_weights(network: Module, **weights: Tensor) -> Module:
    """A twin of a network, in which some parameters are tensors with a graph."""
    twin = copy.copy(network)
    twin._parameters = {**network._parameters, **weights}  # type: ignore[dict-item]
    return twin
