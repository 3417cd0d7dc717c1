"""From the arguments of a call to points for the network, and from its values to the result."""

import difflib
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symde.errors import ProblemError
from symde.problem.model import Problem
from symde.training.fit import Fit

# Points in one pass through the network: enough to amortise the call, few enough to bound memory.
CHUNK = 32768
# A point may lie outside a range by this many roundings of the range's larger end.
ROUNDINGS = 16

Read = Callable[[Tensor], Sequence[Tensor]]


class Evaluator:
    """Evaluates functions of the network's points, on whatever the user passes for them."""

    def __init__(self, problem: Problem, fit: Fit) -> None:
        self._problem, self._fit = problem, fit
        self._names = [variable.name for variable in problem.variables]

    def bind(
        self, order: Sequence[int], positional: Sequence[Any], named: Mapping[str, Any]
    ) -> dict[int, Any]:
        """The argument for each axis in `order`. Other variables may be named too."""
        needed = self.listed(order)
        if len(positional) > len(order):
            raise ProblemError(f"This is a function of {needed}, and got {len(positional)} values.")
        arguments = dict(zip(order, positional, strict=False))
        for name, value in named.items():
            axis = self._axis(name)
            if axis in arguments:
                raise ProblemError(
                    f"{name} is given twice. The order of the arguments is {needed}."
                )
            arguments[axis] = value
        if missing := [self._names[axis] for axis in order if axis not in arguments]:
            raise ProblemError(
                f"This is a function of {needed}, and there is no value for {', '.join(missing)}."
            )
        return arguments

    def __call__(self, read: Read, arguments: Mapping[int, Any], used: Sequence[int]) -> list[Any]:
        """What `read` gives at the broadcast arguments, as numbers, arrays or tensors like them."""
        columns = {axis: self._numbers(axis, value) for axis, value in arguments.items()}
        try:
            shape = np.broadcast_shapes(*(column.shape for column in columns.values()))
        except ValueError:
            shapes = ", ".join(f"{self._names[a]} {tuple(c.shape)}" for a, c in columns.items())
            raise ProblemError(f"These shapes do not broadcast together: {shapes}.") from None
        device, dtype = self._placement()
        points = torch.stack(
            [
                self._inside(axis, columns[axis]).to(device, dtype).expand(shape).reshape(-1)
                if axis in used
                else torch.full(shape, (low + high) / 2, device=device, dtype=dtype).reshape(-1)
                for axis, (low, high) in enumerate(self._fit.bounds)
            ],
            dim=1,
        )
        # Without points, two corners are read all the same, for the number and type of the outputs.
        asked = points if len(points) else points.new_tensor(self._fit.bounds).T
        outputs = [output[: len(points)].reshape(shape) for output in _in_chunks(read, asked)]
        if tensors := [value for value in arguments.values() if isinstance(value, Tensor)]:
            return [_like(output, tensors) for output in outputs]
        return [output.cpu().numpy() if shape else output.item() for output in outputs]

    def listed(self, axes: Sequence[int]) -> str:
        return ", ".join(self._names[axis] for axis in axes)

    def inside(self, point: Sequence[float | None]) -> tuple[float | None, ...]:
        """A point that is written in an expression, as in u(5, t), checked like an argument."""
        return tuple(
            None if at is None else self._inside(axis, self._numbers(axis, at)).item()
            for axis, at in enumerate(point)
        )

    def _axis(self, name: str) -> int:
        if name in self._names:
            return self._names.index(name)
        try:  # Another spelling, such as θ for theta.
            symbol = self._problem.expression(name)
        except ProblemError:
            symbol = None
        for axis, variable in enumerate(self._problem.variables):
            if variable.symbol == symbol:
                return axis
        close = difflib.get_close_matches(name, self._names, n=1)
        advice = f" Did you mean {close[0]}?" if close else ""
        raise ProblemError(
            f"{name} is not a variable. The variables are {', '.join(self._names)}.{advice}"
        )

    def _placement(self) -> tuple[torch.device, torch.dtype]:
        """Looked up at each call, since the user may have moved the model."""
        network = self._fit.network
        for tensor in itertools.chain(network.parameters(), network.buffers()):
            if tensor.is_floating_point():
                return tensor.device, tensor.dtype
        return torch.device("cpu"), torch.float64

    def _numbers(self, axis: int, value: Any) -> Tensor:
        if isinstance(value, Tensor) and not value.is_complex():
            return value if value.is_floating_point() else value.double()
        try:
            array = np.asarray(value)
            if array.dtype.kind in "biufO" and value is not None:
                kind = np.float32 if array.dtype == np.float32 else np.float64
                return torch.from_numpy(array.astype(kind, order="C"))
        except (TypeError, ValueError, RuntimeError):
            pass
        raise ProblemError(f"{self._names[axis]} must be a real number, or an array of them.")

    def _inside(self, axis: int, column: Tensor) -> Tensor:
        """The values in float64, wrapped or rounded into the range; or an error."""
        name, variable = self._names[axis], self._problem.variables[axis]
        low, high = self._fit.bounds[axis]
        slack = ROUNDINGS * torch.finfo(column.dtype).eps * max(abs(low), abs(high))
        column = column.double()
        if not column.numel():
            return column
        least, most = (end.item() for end in torch.aminmax(column.detach()))
        if low <= least and most <= high:
            return column
        if not np.isfinite([least, most]).all():
            raise ProblemError(f"{name} must be finite, and holds NaN or infinity.")
        is_whole = np.isclose(high - low, float(variable.high - variable.low), rtol=1e-12, atol=0)
        plain = column.detach()
        if variable.periodic and is_whole:
            moved = low + torch.remainder(plain - low, high - low)
        elif least < low - slack or most > high + slack:
            stray = least if least < low - slack else most
            cover = "its range" if is_whole else "the part of its range that was solved,"
            advice = " To go there, solve on a wider range." if is_whole else ""
            raise ProblemError(
                f"{name} = {stray:.15g} is outside {cover} [{low:.15g}, {high:.15g}].{advice}"
            )
        else:
            moved = plain
        # The value is the moved one, and the gradient that of the original.
        return moved.clamp(low, high) + (column - plain)


def _in_chunks(read: Read, points: Tensor) -> list[Tensor]:
    with torch.set_grad_enabled(points.requires_grad):
        chunks = [read(chunk) for chunk in points.split(CHUNK)]
        return [torch.cat(parts) for parts in zip(*chunks, strict=True)]


def _like(output: Tensor, tensors: Sequence[Tensor]) -> Tensor:
    """On the arguments' device, and in single precision only if all of them are."""
    if all(tensor.dtype == torch.float32 for tensor in tensors):
        output = output.to(torch.complex64 if output.is_complex() else torch.float32)
    return output.to(max(tensors, key=lambda tensor: tensor.ndim).device)
