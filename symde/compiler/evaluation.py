"""Kernels evaluated on a model."""

from collections import defaultdict
from collections.abc import Sequence

from torch import Tensor, nn

from symde.compiler.program import Kernel, Probe
from symde.networks.probing import derivatives


def read_probes(probes: Sequence[Probe], model: nn.Module, points: Tensor) -> list[Tensor]:
    """One tensor (point,) per probe, for points (point, axis)."""
    groups: dict[tuple[float | None, ...], list[Probe]] = defaultdict(list)
    for probe in probes:
        groups[probe.at].append(probe)
    values: dict[Probe, Tensor] = {}
    for at, group in groups.items():
        requests = [(probe.field, probe.orders) for probe in group]
        values.update(zip(group, derivatives(model, pinned(points, at), requests), strict=True))
    return [values[probe] for probe in probes]


def evaluate(
    kernel: Kernel, probes: Sequence[Probe], model: nn.Module, points: Tensor
) -> tuple[Tensor, ...]:
    """The kernel's outputs, each (point,), with its probes read from the model."""
    outputs = kernel(points.unbind(1), read_probes(probes, model, points))
    return tuple(output.expand(len(points)) for output in outputs)


def pinned(points: Tensor, at: Sequence[float | None]) -> Tensor:
    """The points (point, axis), moved to the number that `at` gives for an axis, if any."""
    if all(number is None for number in at):
        return points
    points = points.clone()
    for axis, number in enumerate(at):
        if number is not None:
            points[:, axis] = number
    return points
