"""Given functions, called so that their values keep a graph to the user's tensors."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from symde.errors import ProblemError
from symde.networks.probing import gradients
from symde.problem.given import takes_rows

JUMPING = {"lt", "le", "gt", "ge", "less", "greater", "less_equal", "greater_equal", "heaviside"}
JUMPING |= {"sign", "sgn", "floor", "ceil", "round", "trunc"}


def as_function(source: Callable[..., Any]) -> Callable[..., Any]:
    """A module as a function of flat arguments, in their precision and on their device."""
    return partial(_through_module, source) if isinstance(source, nn.Module) else source


def _through_module(module: nn.Module, *arguments: Tensor) -> Tensor:
    like = arguments[0]
    inputs = (torch.stack(arguments, dim=1),) if takes_rows(module) else arguments
    tensors = {
        name: own.to(like.device, like.dtype if own.is_floating_point() else own.dtype)
        for name, own in (*module.named_parameters(), *module.named_buffers())
        if own.device != like.device or (own.is_floating_point() and own.dtype != like.dtype)
    }
    values = torch.func.functional_call(module, tensors, inputs) if tensors else module(*inputs)
    return values.reshape(like.shape) if values.numel() == like.numel() else values


class Casts(TorchFunctionMode):
    """Sees if a tensor is taken for a plain number, as by `math.sin`, which cuts its graph.

    It also sees if one is compared or rounded, which makes a jump that the graph knows nothing of.
    """

    is_cut, jumps = False, False

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.is_cut |= func is Tensor.__float__ and args[0].requires_grad
        if getattr(func, "__name__", "").strip("_") in JUMPING:
            self.jumps |= any(getattr(own, "requires_grad", False) for own in args)
        return func(*args, **(kwargs or {}))


def live_rule(
    name: str, function: Callable[..., Any], reads_unknown: bool = False
) -> Callable[..., Tensor]:
    is_vetted = False

    def vet(inputs: list[Tensor]) -> None:
        nonlocal is_vetted
        with Casts() as casts, suppress(Exception):
            pairs = ((own.detach().clone(), own.requires_grad or reads_unknown) for own in inputs)
            function(*(own.requires_grad_(is_moved).clone() for own, is_moved in pairs))
        if casts.jumps:
            raise ProblemError(
                f"There is no gradient through {name}: it compares or rounds a value that moves "
                "with the tensors, and so may jump. For a kink use torch.relu, clamp, maximum or "
                "abs, and else tanh."
            )
        is_vetted = True

    def rule(orders: tuple[int, ...], *arguments: Tensor) -> Tensor:
        arguments = torch.broadcast_tensors(*arguments)
        inputs = [own.reshape(-1).clone() for own in arguments]
        if not is_vetted:
            vet(inputs)
        for own, order in zip(inputs, orders, strict=True):
            if order and not own.requires_grad:
                own.requires_grad_().is_argument = True  # type: ignore[attr-defined]
        try:
            with Casts() as casts:
                values = function(*(own.clone() for own in inputs))
            values = values.to(inputs[0]).expand_as(inputs[0])
        except Exception as error:
            raise not_torch(name) from error
        if casts.is_cut:
            raise not_torch(name)
        for own, order in zip(inputs, orders, strict=True):
            for _ in range(order):
                values = gradients(values.clone(), own)
        return values.reshape(arguments[0].shape)

    return rule


def not_torch(name: str) -> ProblemError:
    return ProblemError(
        f"The function given as {name} reads a tensor that needs a gradient, so it must be "
        "written in torch, for a tensor of points. Or detach that tensor."
    )


def interpolant(xs: Tensor, ys: Tensor) -> Callable[[Tensor], Tensor]:
    """SciPy's shape-preserving cubic, for rising `xs`."""
    widths = xs.diff()
    secants = ys.diff() / widths
    slopes = secants.repeat(2)
    if len(xs) > 2:
        left, right = secants[:-1], secants[1:]
        a, b = 2 * widths[1:] + widths[:-1], widths[1:] + 2 * widths[:-1]
        is_monotone = left * right > 0
        means = (a + b) * left * right / torch.where(is_monotone, a * right + b * left, 1.0)
        first, last = _end_slope(widths, secants), _end_slope(widths.flip(0), secants.flip(0))
        slopes = torch.cat([first, means * is_monotone, last])

    def values(x: Tensor) -> Tensor:
        knots, heights, rises = (own.to(x) for own in (xs, ys, slopes))
        i = torch.bucketize(x.detach(), knots[1:-1], right=True)
        width, step = knots[i + 1] - knots[i], heights[i + 1] - heights[i]
        s = (x - knots[i]) / width
        bulge = (1 - s) * (width * rises[i] - step) - s * (width * rises[i + 1] - step)
        return heights[i] + s * (step + (1 - s) * bulge)

    return values


def _end_slope(widths: Tensor, secants: Tensor) -> Tensor:
    near, far = secants[:1], secants[1:2]
    slope = near + (near - far) * widths[0] / (widths[0] + widths[1])
    is_capped = (near.sign() != far.sign()) & (slope.abs() > 3 * near.abs())
    return torch.where(is_capped, 3 * near, slope) * (slope * near > 0)
