"""From sorted arguments to points for the network, and from its values to the result."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from symde.errors import ProblemError, mention
from symde.problem.model import Problem
from symde.results.arguments import Arguments
from symde.results.domain import DOUBLE, Domain
from symde.results.places import Place
from symde.results.vectors import show_point

# Points in one pass through the network: enough to amortise the call, few enough to bound memory.
CHUNK = 32768
# With more variables than this, the passes shrink in proportion.
CHUNK_AXES = 4
# Points times unknowns in one pass, for large families.
CHUNK_NUMBERS = 4_000_000

Read = Callable[[Tensor], Sequence[Tensor]]
Result = TypeVar("Result")


class Evaluator:
    """Evaluates functions of the network's points, on whatever the user passes for them."""

    def __init__(
        self, problem: Problem, network: nn.Module, domain: Domain, is_tracked: bool = False
    ) -> None:
        self._is_tracked = is_tracked
        self._problem, self._network, self._domain = problem, network, domain
        self._names = [variable.name for variable in problem.variables]
        self.arguments = Arguments(problem)

    def lone_point(
        self, order: Sequence[int], positional: Sequence[Any], named: Mapping[str, Any]
    ) -> list[float] | None:
        """The point of the commonest call, with a plain number for each axis in `order`.

        Any other call, or a point outside, gives None, and is left to the full checks.
        """
        if not (values := self.arguments.plain(order, positional, named)):
            return None
        point = list(self._domain.anchor)
        for axis, value in values.items():
            low, high = self._domain.bounds[axis]
            if not low <= value <= high:
                return None
            point[axis] = float(value)
        return point if self._domain.has(point) else None

    @torch.no_grad()
    def at(self, function: Callable[[Tensor], Result], point: Sequence[float]) -> Result:
        """What a function of points gives at a `lone_point`."""
        device, dtype = self._placement()
        return function(torch.tensor([point], device=device, dtype=dtype))

    def __call__(
        self, read: Read, arguments: Mapping[int, Any], used: Sequence[int], places: Sequence[Place]
    ) -> list[Any]:
        """What `read` gives at the broadcast arguments, as numbers, arrays or tensors like them.

        It reads the network at the `places`, which must lie in the domain.
        """
        points, shape = self.points(arguments, used, places)
        # Without points, one is read all the same, for the number and type of the outputs.
        asked = points if len(points) else self._points({}, (1,))
        outputs = [
            output[: len(points)].reshape((*shape, *output.shape[1:]))
            for output in self._in_chunks(read, asked)
        ]
        return [like(output, arguments, self._is_tracked) for output in outputs]

    def points(
        self, arguments: Mapping[int, Any], used: Sequence[int], places: Sequence[Place] = ()
    ) -> tuple[Tensor, tuple[int, ...]]:
        """The broadcast arguments as checked points (point, axis), and their shape."""
        columns, shape = self.arguments.columns(arguments)
        points = self._points({axis: self._checked(axis, columns[axis]) for axis in used}, shape)
        for place in places if len(points) else ():
            self._check(place, points.detach(), _precision(columns))
        return points, shape

    def contains(self, arguments: Mapping[int, Any]) -> Any:
        """Whether the broadcast arguments are points of the domain."""
        columns, shape = self.arguments.columns(arguments)
        placed = {axis: self.placed(axis, column) for axis, column in columns.items()}
        points = self._points({axis: column for axis, (column, _) in placed.items()}, shape)
        inside = self._domain.in_region(points, _precision(columns)).reshape(shape)
        for _, in_range in placed.values():
            inside = inside & in_range.to(inside.device)
        return like(inside, arguments)

    def pin(self, point: Sequence[float | None]) -> tuple[float | None, ...]:
        """A point that is written in an expression, as in u(5, t), checked like an argument."""
        return tuple(
            None if at is None else self._checked(axis, self.arguments.numbers(axis, at)).item()
            for axis, at in enumerate(point)
        )

    def within(self, axis: int, value: Any) -> NDArray:
        """As `array`, but checked against the range, and wrapped or rounded into it."""
        return self.arguments.array(axis, self._checked(axis, self.arguments.numbers(axis, value)))

    def _in_chunks(self, read: Read, points: Tensor) -> list[Tensor]:
        is_recorded = self._is_tracked and torch.is_grad_enabled()
        with torch.set_grad_enabled(points.requires_grad or is_recorded):
            size = CHUNK * CHUNK_AXES // max(CHUNK_AXES, points.shape[1])
            size = min(size, max(CHUNK_NUMBERS // len(self._problem.unknowns), 1))
            chunks = [read(chunk) for chunk in points.split(size)]
            return [torch.cat(parts) for parts in zip(*chunks, strict=True)]

    def _placement(self) -> tuple[torch.device, torch.dtype]:
        """Looked up at each call, since the user may have moved the model."""
        for tensor in itertools.chain(self._network.parameters(), self._network.buffers()):
            if tensor.is_floating_point():
                return tensor.device, tensor.dtype
        return torch.device("cpu"), torch.float64

    def _points(self, columns: Mapping[int, Tensor], shape: tuple[int, ...]) -> Tensor:
        """Shape: (point, axis). An axis without a column stands somewhere in the domain."""
        device, dtype = self._placement()
        return torch.stack(
            [
                columns[axis].to(device, dtype).expand(shape).reshape(-1)
                if axis in columns
                else torch.full(shape, anchor, device=device, dtype=dtype).reshape(-1)
                for axis, anchor in enumerate(self._domain.anchor)
            ],
            dim=1,
        )

    def _is_whole(self, axis: int) -> bool:
        variable, (low, high) = self._problem.variables[axis], self._domain.bounds[axis]
        return math.isclose(high - low, float(variable.high - variable.low), rel_tol=1e-12)

    def placed(self, axis: int, column: Tensor, eps: float = DOUBLE) -> tuple[Tensor, Tensor]:
        """The values in float64, wrapped or rounded into the range, and which of them can be."""
        low, high = self._domain.bounds[axis]
        slack = self._domain.slack(axis, max(eps, torch.finfo(column.dtype).eps))
        column = column.double()
        moved = plain = column.detach()
        if (in_range := (low <= plain) & (plain <= high)).all():
            return column, in_range
        if self._problem.variables[axis].periodic and self._is_whole(axis):
            moved = low + torch.remainder(plain - low, high - low)
        in_range = (low - slack <= moved) & (moved <= high + slack)
        # The value is the moved one, and the gradient that of the original.
        return moved.clamp(low, high) + (column - plain).nan_to_num(), in_range

    def _checked(self, axis: int, column: Tensor, eps: float = DOUBLE) -> Tensor:
        placed, in_range = self.placed(axis, column, eps)
        if in_range.all():
            return placed
        name, (low, high) = self._names[axis], self._domain.bounds[axis]
        stray = column[~in_range][0].item()
        if not math.isfinite(stray):
            raise ProblemError(f"{name} must be finite, and holds NaN or infinity.")
        is_whole = self._is_whole(axis)
        cover = "its range" if is_whole else "the part of its range that was solved,"
        advice = " To go there, solve on a wider range." if is_whole else ""
        raise ProblemError(
            f"{name} = {stray:.15g} is outside {cover} [{low:.15g}, {high:.15g}].{advice}"
        )

    def _check(self, place: Place, points: Tensor, eps: float) -> None:
        columns = {axis: self._checked(axis, at(points), eps) for axis, at in place.items()}
        if self._domain.axes and set(self._domain.axes) <= set(columns):
            self._check_region(self._points(columns, (len(points),)), eps)

    def _check_region(self, points: Tensor, eps: float) -> None:
        if len(strays := points[~self._domain.in_region(points, eps)]):
            place = show_point({self._names[a]: strays[0, a].item() for a in self._domain.axes}, 15)
            listed = self.arguments.listed(self._problem.call_order)
            region = self._problem.show(self._problem.region)
            advice = mention("inside", f" sol.inside({listed}) says which points are in it.")
            raise ProblemError(f"{place} is outside the region {region}.{advice}")


def _precision(columns: Mapping[int, Tensor]) -> float:
    return max((torch.finfo(column.dtype).eps for column in columns.values()), default=DOUBLE)


def like(output: Tensor, arguments: Mapping[int, Any], is_tracked: bool = False) -> Any:
    """A tensor if any argument is one, on its device, in single precision only if all are."""
    tensors = [value for value in arguments.values() if isinstance(value, Tensor)]
    if is_tracked and not tensors:
        return output
    if not tensors:
        return output.cpu().numpy() if output.ndim else output.item()
    if output.dtype != torch.bool and all(tensor.dtype == torch.float32 for tensor in tensors):
        output = output.to(torch.complex64 if output.is_complex() else torch.float32)
    return output.to(max(tensors, key=lambda tensor: tensor.ndim).device)
