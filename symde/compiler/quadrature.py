"""Where a moved probe is read, and the nodes of an integral."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Axis, Integral, Kernel, Probe

# An infinite limit is cut off here, beyond any range that the trainer keeps.
FARTHEST = 1e13
# Toward a singular point, each piece is this many times shorter than the last.
GRADING = 4.0
# With an infinite limit, this many graded cuts to each side reach nearly to FARTHEST.
FAR_CUTS = 22
# A piece is halved while the kernel's tail on it is above this part of the whole integral.
ROUGH, HALVINGS = 1e-8, 12
# Halving stops once there are this many times as many pieces as at first, which bounds memory.
MOST_GROWTH = 200


class Nodes(NamedTuple):
    """Flat lists: each node's point of the holder, its coordinates, and its weight."""

    owner: Tensor
    coordinates: list[Tensor]
    weights: Tensor


def _outputs(kernel: Kernel, coordinates: Sequence[Tensor]) -> Tensor:
    return torch.stack([out.expand_as(coordinates[0]) for out in kernel(coordinates, ())], dim=1)


def _unwrapped(probe: Probe, coordinates: Sequence[Tensor], dimension: int) -> Tensor:
    if probe.moved:
        return _outputs(probe.moved, coordinates)
    pairs = zip(coordinates[:dimension], probe.at, strict=True)
    return torch.stack([x if at is None else torch.full_like(x, at) for x, at in pairs], dim=1)


def points_of(probe: Probe, coordinates: Sequence[Tensor], axes: Sequence[Axis]) -> Tensor:
    """The points of the box at which a probe is read. Shape: (point, axis)."""
    columns = _unwrapped(probe, coordinates, len(axes)).unbind(1)
    inside = [
        a.low + (x - a.low) % (a.high - a.low) if a.periodic else x.clamp(a.low, a.high)
        for x, a in zip(columns, axes, strict=True)
    ]
    return torch.stack(inside, dim=1)


def nodes(
    integral: Integral,
    coordinates: Sequence[Tensor],
    axes: Sequence[Axis],
    edges: Sequence[np.ndarray],
    count: int,
) -> Nodes:
    """Gauss rules of `count` nodes, on pieces between the kernel's breaks and the `edges`."""
    first, second = _outputs(integral.limits, coordinates).clamp(-FARTHEST, FARTHEST).unbind(1)
    low, high = torch.minimum(first, second)[:, None], torch.maximum(first, second)[:, None]
    breaks = _outputs(integral.breaks, coordinates) if integral.breaks else low[:, :0]
    cuts = [low, high, breaks, *_crossings(integral, coordinates, low, high, axes, edges)]
    if (high - low).max() >= FARTHEST / 2:
        steps = GRADING ** torch.arange(FAR_CUTS, dtype=low.dtype, device=low.device)
        middle = torch.zeros_like(low).clamp(low, high)
        cuts += [middle - steps, middle, middle + steps]
    plain = torch.cat(cuts, dim=1).clamp(low, high)
    graded = [
        _grading(plain, breaks[:, i, None], high - low, power)
        for i, power in enumerate(integral.powers)
        if power != 0
    ]
    ends = torch.cat([plain, *graded], dim=1).clamp(low, high).sort(dim=1).values
    owner, piece = torch.nonzero(ends[:, 1:] > ends[:, :-1], as_tuple=True)
    left, right = ends[owner, piece], ends[owner, piece + 1]
    for _ in range(HALVINGS):
        singular = _singular_ends(integral, breaks[owner], left, right)
        s, weights = _rules(left, right, singular, count)
        held = [x[owner, None].expand_as(s) for x in coordinates]
        rough = _rough(integral, [*held, s], weights, owner, len(low)) & ~singular.any(dim=1)
        if not rough.any() or len(owner) > MOST_GROWTH * ends.shape[1] * len(low):
            break
        middle = (left + right) / 2
        rights = torch.cat([torch.where(rough, middle, right), right[rough]])
        owner, left, right = (
            torch.cat([owner, owner[rough]]),
            torch.cat([left, middle[rough]]),
            rights,
        )
    owner = owner[: len(s)]
    weights = weights * torch.sign(second - first)[owner, None]
    return Nodes(
        owner.repeat_interleave(count), [x.flatten() for x in (*held, s)], weights.flatten()
    )


def _crossings(
    integral: Integral,
    coordinates: Sequence[Tensor],
    low: Tensor,
    high: Tensor,
    axes: Sequence[Axis],
    edges: Sequence[np.ndarray],
) -> list[Tensor]:
    """Where the probes, taken to move at a steady rate, cross from one patch to the next."""
    found = []
    start = torch.where(high - low < FARTHEST / 2, low, torch.zeros_like(low).clamp(low, high))
    span = torch.where(high - low < FARTHEST / 2, high - low, 1.0)
    for probe, depth in {p.moved: (p, depth) for p, depth in _moved(integral)}.values():
        here, there = (
            _unwrapped(probe, [*coordinates, s[:, 0], *[0 * s[:, 0]] * depth], len(axes))
            for s in (start, start + span)
        )
        for axis, about in enumerate(axes):
            rate = (there - here)[:, axis, None] / span
            if rate.nan_to_num(0.0).any():
                own = edges[axis][np.isfinite(edges[axis])]
                turns = np.arange(-3, 4) * (about.high - about.low) if about.periodic else [0.0]
                marks = torch.as_tensor(np.add.outer(turns, own).ravel(), device=low.device)
                found.append((start + (marks - here[:, axis, None]) / rate).nan_to_num(FARTHEST))
    return found


def _moved(integral: Integral, depth: int = 0) -> Iterator[tuple[Probe, int]]:
    """Each with the number of further integrals that it lies in."""
    for probe in integral.probes:
        if isinstance(probe, Integral):
            yield from _moved(probe, depth + 1)
        elif probe.moved:
            yield probe, depth


def _grading(cuts: Tensor, point: Tensor, length: Tensor, power: float | None) -> Tensor:
    """Cuts under which no piece is much longer than its distance from a singular point."""
    distances = (cuts - point).abs()
    rounding = 2e-12 * point.abs()
    nearest = distances.masked_fill(distances <= rounding, torch.inf).amin(dim=1, keepdim=True)
    # With no known power, no rule fits the last piece, so it is made too short to matter.
    nearest = (
        torch.minimum(nearest, length) if power is not None else (length * 1e-14).maximum(rounding)
    )
    depth = (length / nearest).nan_to_num(1.0, 1.0).max().log() / np.log(GRADING)
    steps = nearest * GRADING ** torch.arange(int(depth) + 1, dtype=cuts.dtype, device=cuts.device)
    return torch.cat([point - steps, point + steps], dim=1)


def _singular_ends(integral: Integral, breaks: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """The power of the distance at the two ends of each piece. Shape: (piece, 2)."""
    # An unknown power still marks its piece, as one that halving would not help.
    powers = left.new_tensor([1e-30 if power is None else power for power in integral.powers])
    return torch.stack([((breaks == end[:, None]) * powers).sum(dim=1) for end in (left, right)], 1)


@lru_cache(maxsize=64)
def _jacobi(count: int, left: float, right: float) -> tuple[np.ndarray, np.ndarray]:
    """A rule on [-1, 1] for kernels that go like these powers of the distance to its ends."""
    from scipy.special import roots_jacobi

    x, weights = roots_jacobi(count, right, left)
    return x, weights / ((1 + x) ** left * (1 - x) ** right)


def _rules(left: Tensor, right: Tensor, singular: Tensor, count: int) -> tuple[Tensor, Tensor]:
    radius = (right - left)[:, None] / 2
    x, weights = (left.new_tensor(a).repeat(len(left), 1) for a in _jacobi(count, 0.0, 0.0))
    for powers in singular[singular.any(dim=1)].unique(dim=0) if singular.any() else ():
        chosen = (singular == powers).all(dim=1)
        x[chosen], weights[chosen] = map(left.new_tensor, _jacobi(count, *powers.tolist()))
    return left[:, None] + radius * (1 + x), radius * weights


def _rough(
    integral: Integral, coordinates: Sequence[Tensor], weights: Tensor, owner: Tensor, holders: int
) -> Tensor:
    """The pieces on which the rule does not resolve the kernel's known part."""
    x = _jacobi(weights.shape[1], 0.0, 0.0)[0]
    highest = weights.new_tensor(np.polynomial.legendre.legvander(x, len(x) - 1)[:, -2:])
    stand_ins = [torch.full_like(weights, 0.7 - 0.1 / (i + 1)) for i in range(len(integral.probes))]
    values = (integral.kernel(coordinates, stand_ins)[0] * weights).nan_to_num(0.0, 0.0, 0.0)
    whole = weights.new_zeros(holders).index_add_(0, owner, values.abs().sum(dim=1))
    return (values @ highest).abs().sum(dim=1) > ROUGH * whole[owner]
