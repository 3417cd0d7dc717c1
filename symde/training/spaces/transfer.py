"""Moving a function from one space to another: other patches, other widths, the next slab."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from symde.networks.features import Array, tabulate
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.shapes import analysis, continuation, fitting, mending, shapes
from symde.training.spaces.space import Space, along

# Maps one coordinate per axis, broadcast against each other, to the values of all fields there.
Function = Callable[[Sequence[Tensor]], Sequence[Tensor]]


@dataclass(frozen=True, eq=False)
class State:
    """A function in a space."""

    space: Space
    vector: Tensor

    @cached_property
    def coefficients(self) -> Tensor:
        return self.space.coefficients(self.vector)

    def handed(self, other: "State") -> "State":
        """This function, with the other's weights where the slab before hands them over."""
        pinned = self.space.pinned
        return State(self.space, self.vector.put(pinned, other.vector.take(pinned)))


def transfer(state: State, space: Space, onward: bool = False) -> State:
    """The function of `space` that is closest to `state`.

    With `onward`, the space is the next slab, and the function its Taylor continuation there.
    """
    old, new = state.space.mesh, space.mesh
    weights, counts = state.space.unpack(state.vector), list(old.counts)
    for axis, orders in enumerate(space.orders):
        before, after = old.widths[axis], new.widths[axis]
        if onward and space.heading and axis == space.heading[0]:
            stretch = new.radii[axis][0] / old.radii[axis][0]
            step = _each(space, continuation, after, axis, space.heading[1], stretch)
            weights = along(step, weights, axis)
            continue
        if not np.array_equal(old.edges[axis], new.edges[axis]):
            features = along(_each(space, shapes, before, axis), weights, axis)
            weights = _resample(space, features, counts, old, axis)
            weights = along(_each(space, analysis, after, axis), weights, axis)
            counts[axis] = new.counts[axis]
        elif before != after:
            weights = along(space.tensor(_rewidening(before, after, orders)), weights, axis)
        else:
            continue
        weights = _join(space, weights, counts, axis)
    return State(space, space.pack(weights))


def from_features(space: Space, weights: Tensor) -> State:
    """The inverse of `State.coefficients`."""
    for axis, width in enumerate(space.mesh.widths):
        weights = along(_each(space, analysis, width, axis), weights, axis)
        weights = _join(space, weights, list(space.mesh.counts), axis)
    return State(space, space.pack(weights))


def interpolate(function: Function, space: Space) -> State:
    """The function of `space` that is closest to one that can be evaluated."""
    mesh, dimension = space.mesh, len(space.orders)
    coordinates = []
    for axis, width in enumerate(mesh.widths):
        points, shape = mesh.points(axis, fitting(width)[0]), [1] * 2 * dimension
        shape[axis], shape[dimension + axis] = points.shape
        coordinates.append(space.tensor(points.reshape(shape)))
    values = torch.broadcast_tensors(*function(coordinates), *coordinates)[:-dimension]
    weights = torch.stack(values, dim=dimension).flatten(0, dimension - 1)
    for axis, width in enumerate(mesh.widths):
        fit = _each(space, analysis, width, axis) @ space.tensor(fitting(width)[1])
        weights = _join(space, along(fit, weights, axis), list(mesh.counts), axis)
    return State(space, space.pack(weights))


def _each(
    space: Space, matrix: Callable[..., Array], width: int, axis: int, *rest: float
) -> Tensor:
    """One matrix per field, for its order along the axis."""
    made = {order: matrix(width, order, *rest) for order in set(space.orders[axis])}
    return space.tensor(np.stack([made[order] for order in space.orders[axis]]))


@cache
def _rewidening(before: int, after: int, orders: tuple[int, ...]) -> Array:
    nodes, fit = fitting(after)
    features = fit @ tabulate(before, nodes)
    return np.stack([analysis(after, order) @ features @ shapes(before, order) for order in orders])


def _lines(values: Tensor, counts: Sequence[int], axis: int) -> Tensor:
    """View (patch, field, *widths) as (field, interval, shape, ...) along one axis."""
    dimension = len(counts)
    return values.unflatten(0, counts).movedim((dimension, axis, dimension + 1 + axis), (0, 1, 2))


def _patches(lines: Tensor, dimension: int, axis: int) -> Tensor:
    """The inverse of `_lines`."""
    values = lines.movedim((0, 1, 2), (dimension, axis, dimension + 1 + axis))
    return values.flatten(0, dimension - 1)


def _resample(space: Space, features: Tensor, counts: list[int], old: Mesh, axis: int) -> Tensor:
    """Features' weights on the space's intervals along an axis, from those on the old ones."""
    nodes, fit = fitting(space.mesh.widths[axis])
    # Offsets from the old centres keep their digits where the coordinates themselves would not.
    source = old.locate(axis, space.mesh.points(axis, nodes))[0]
    shift = space.mesh.centres[axis][:, None] - old.centres[axis][source]
    positions = (shift + space.mesh.radii[axis][:, None] * nodes) / old.radii[axis][source]
    values = tabulate(old.widths[axis], positions)
    pairs, pair = np.unique(
        np.arange(len(source))[:, None] * counts[axis] + source, return_inverse=True
    )
    target, origin = np.divmod(pairs, counts[axis])
    chosen = pair.reshape(source.shape)[target] == np.arange(len(pairs))[:, None]
    blocks = space.tensor(fit @ (values[target] * chosen[..., None]))
    lines = _lines(features, counts, axis)
    parts = blocks @ lines.reshape(*lines.shape[:3], -1)[:, space.tensor(origin)]
    total = space.zeros(len(lines), len(source), *parts.shape[2:])
    total.index_add_(1, space.tensor(target), parts)
    return _patches(total.view(*total.shape[:3], *lines.shape[3:]), len(counts), axis)


def _join(space: Space, weights: Tensor, counts: list[int], axis: int) -> Tensor:
    """Make neighbours along an axis agree on their seams, with the least change."""
    if counts[axis] == 1:
        return weights
    lines, line = _lines(weights, counts, axis), space.numbering.lines[axis]
    stretch = space.tensor(space.stretches[axis].reshape(-1, 1))
    length = line.max() + 2
    slots = space.tensor((line + 1 + length * np.arange(len(line))[:, None, None]).ravel())
    flat = lines.reshape(len(slots), -1)
    sums = space.zeros(len(line) * length, flat.shape[1]).index_add_(0, slots, flat * stretch)
    mass = space.zeros(len(sums), 1).index_add_(0, slots, stretch**2)
    change = _patches(((sums / mass)[slots] * stretch - flat).view(lines.shape), len(counts), axis)
    return weights + along(_each(space, mending, space.mesh.widths[axis], axis), change, axis)
