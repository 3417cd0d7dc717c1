"""Derivatives of any module's outputs by its inputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

# A field, and how often to differentiate it along each axis.
Request = tuple[int, tuple[int, ...]]


@contextmanager
def recording(*tensors: Tensor) -> Iterator[list[Tensor]]:
    """Turn autograd on, whatever the mode, and give copies of the tensors that it can record."""
    with torch.inference_mode(False), torch.enable_grad():
        yield [tensor.clone() for tensor in tensors]


def argument(values: Tensor) -> Tensor:
    """The same values, to differentiate by. A new leaf is marked as none of the user's tensors."""
    if values.requires_grad:
        return values.view_as(values)
    leaf = values.detach().requires_grad_()
    leaf.is_argument = True  # type: ignore[attr-defined]
    return leaf


def derivatives(model: nn.Module, points: Tensor, requests: Sequence[Request]) -> list[Tensor]:
    """One tensor (point,) per request, for a model that maps (point, axis) to (point, field).

    The results are differentiable in the model's parameters and in `points`. The model must
    treat each point on its own. One that has a `derivatives` method is asked instead.
    """
    closed_form = getattr(model, "derivatives", None)
    if callable(closed_form):
        return list(closed_form(points, requests))
    return autograd_derivatives(model, points, requests)


def autograd_derivatives(
    model: Callable[[Tensor], Tensor], points: Tensor, requests: Sequence[Request]
) -> list[Tensor]:
    """As `derivatives`, but always by autograd."""
    if not any(any(orders) for _, orders in requests):
        values = _columns(model(points))
        return [values[:, field] for field, _ in requests]

    keep_graph = torch.is_grad_enabled()
    with recording(points) as (points,):
        points.requires_grad_()
        values = _columns(model(points))
        known = {(field, (0,) * points.shape[1]): values[:, field] for field, _ in requests}
        results = [_derivative(known, points, field, tuple(orders)) for field, orders in requests]
    return results if keep_graph else [result.detach() for result in results]


def gradients(values: Tensor, inputs: Tensor) -> Tensor:
    """The slope of each value by its own inputs, itself differentiable; zero if there is none."""
    if not values.requires_grad:
        return torch.zeros_like(inputs)
    return torch.autograd.grad(values.sum(), inputs, create_graph=True, materialize_grads=True)[0]


def _columns(values: Tensor) -> Tensor:
    return values[:, None] if values.ndim == 1 else values


def _derivative(
    known: dict[Request, Tensor], points: Tensor, field: int, orders: tuple[int, ...]
) -> Tensor:
    if (field, orders) not in known:
        parents = [_shifted(orders, axis, -1) for axis, order in enumerate(orders) if order]
        parent = next((lower for lower in parents if (field, lower) in known), parents[0])
        slopes = gradients(_derivative(known, points, field, parent), points)
        # One backward pass gives the slope along every axis.
        for axis, slope in enumerate(slopes.unbind(1)):
            known.setdefault((field, _shifted(parent, axis, 1)), slope)
    return known[field, orders]


def _shifted(orders: tuple[int, ...], axis: int, step: int) -> tuple[int, ...]:
    return (*orders[:axis], orders[axis] + step, *orders[axis + 1 :])
