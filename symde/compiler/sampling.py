"""Random points on a place."""

from collections.abc import Sequence

import torch
from torch import Tensor

from symde.compiler.evaluation import pinned
from symde.compiler.program import Axis, Place
from symde.errors import ProblemError

# A masked place is sampled by rejection. These find a part as small as 1e-6 of its box.
MASKED_BATCH = 4096
MASKED_ROUNDS = 1000


def sample_place(
    place: Place,
    axes: Sequence[Axis],
    count: int,
    generator: torch.Generator,
    *,
    dtype: torch.dtype,
    device: torch.device | str,
) -> Tensor:
    """`count` uniform points (point, axis) on the place, or one if the place is a point."""

    def draw(size: int) -> Tensor:
        unit = torch.rand(
            size, len(axes), generator=generator, dtype=torch.float64, device=generator.device
        )
        low, high = unit.new_tensor([(axis.low, axis.high) for axis in axes]).unbind(1)
        return pinned(low + (high - low) * unit, place.fixed)

    if None not in place.fixed:
        return draw(1).to(device, dtype)
    if place.mask is None:
        return draw(count).to(device, dtype)

    kept: list[Tensor] = []
    found = 0
    for _ in range(MASKED_ROUNDS):
        points = draw(max(count, MASKED_BATCH))
        kept.append(points[place.mask(points.unbind(1), ())[0].expand(len(points))])
        found += len(kept[-1])
        if found >= count:
            break
    if not found:
        raise ProblemError("A statement holds on a part of the domain that has no points.")
    repeated = torch.arange(count, device=generator.device) % found
    return torch.cat(kept)[repeated].to(device, dtype)
