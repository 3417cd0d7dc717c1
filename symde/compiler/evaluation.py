"""Kernels evaluated on a model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

import numpy as np
import torch
from torch import Tensor, nn

from symde.compiler.callables.differences import Array
from symde.compiler.program import Axis, Integral, Kernel, Probe
from symde.compiler.quadrature import nodes, points_of
from symde.errors import ProblemError
from symde.networks.ensemble import Member
from symde.networks.far import FarNetwork
from symde.networks.fitted import PANELS, FittedNetwork, panel_edges
from symde.networks.marched import MarchedNetwork
from symde.networks.patches import PatchNetwork
from symde.networks.probing import derivatives
from symde.networks.swept import SweptNetwork

# Per panel: enough for the square of a patch's function, to rounding.
NODES = 24
# The panels per axis of a model that has no patches.
EVEN_PANELS = 2
# Integrals are taken for this many points at a time, which bounds the memory of nested ones.
BATCH = 512


def read_probes(
    probes: Sequence[Probe | Integral],
    model: nn.Module,
    points: Tensor,
    axes: Sequence[Axis] = (),
) -> list[Tensor]:
    """One tensor (point,) per probe, for points (point, coordinate).

    Moved probes, integrals and probes at infinity need the `axes`.
    """
    axes = _cut_off(axes, model)
    groups: dict[object, list[Probe]] = defaultdict(list)
    values: dict[Probe | Integral, Tensor] = {}
    for probe in probes:
        if isinstance(probe, Integral):
            batches = points.split(BATCH)
            values[probe] = torch.cat([_integrate(probe, model, some, axes) for some in batches])
        else:
            groups[probe.at, probe.moved].append(probe)
    for group in groups.values():
        requests = [(probe.field, probe.orders) for probe in group]
        found = derivatives(model, _points(group[0], points, axes), requests)
        values.update(zip(group, found, strict=True))
    return [values[probe] for probe in probes]


def evaluate(
    kernel: Kernel,
    probes: Sequence[Probe | Integral],
    model: nn.Module,
    points: Tensor,
    axes: Sequence[Axis] = (),
) -> tuple[Tensor, ...]:
    """The kernel's outputs, each (point,), with its probes read from the model."""
    outputs = kernel(points.unbind(1), read_probes(probes, model, points, axes))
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


def require_finite(axes: Sequence[Axis]) -> None:
    for axis in axes:
        if not isfinite(axis.high - axis.low):
            raise ProblemError(
                f"The range of {axis.name} is infinite, which only the default network handles. "
                "For another network, end the range at a number."
            )


def _points(probe: Probe, points: Tensor, axes: Sequence[Axis]) -> Tensor:
    if probe.moved:
        return points_of(probe, points.unbind(1), axes)
    at = list(probe.at)
    for index, (x, axis) in enumerate(zip(probe.at, axes, strict=False)):
        if x is not None and not isfinite(x):
            at[index] = axis.high if x > 0 else axis.low
    return pinned(points[:, : len(at)], at)


def _integrate(
    integral: Integral, model: nn.Module, points: Tensor, axes: Sequence[Axis]
) -> Tensor:
    if not len(points):
        return points.new_zeros(0)
    rule = nodes(integral, points.unbind(1), axes, panel_edges_of(axes, model), NODES)
    inner = torch.stack(tuple(rule.coordinates), dim=1).to(points)
    (values,) = evaluate(integral.kernel, integral.probes, model, inner, axes)
    shares = values * rule.weights.to(values)
    return shares.new_zeros(len(points)).index_add(0, rule.owner.to(shares.device), shares)


def panel_edges_of(axes: Sequence[Axis], model: nn.Module) -> list[Array]:
    if isinstance(model, Member):
        return panel_edges_of(axes, model.plain)
    if isinstance(model, PatchNetwork):
        return [np.unique(np.concatenate(edges)) for edges in zip(*model.grids, strict=True)]
    if isinstance(model, FittedNetwork):
        return [panel_edges(model.mesh, axis) for axis in range(len(axes))]
    if isinstance(model, MarchedNetwork):
        return [model.along(axis) for axis in range(len(axes))]
    if isinstance(model, FarNetwork):
        shares = np.linspace(0, 1, PANELS + 1)
        return [np.unique(np.quantile(own, shares, method="nearest")) for own in model.corners().T]
    require_finite(axes)
    panels = PANELS if isinstance(model, SweptNetwork) else EVEN_PANELS
    return [np.union1d(np.linspace(a.low, a.high, panels + 1), a.edges) for a in axes]


def _cut_off(axes: Sequence[Axis], model: nn.Module) -> Sequence[Axis]:
    """The axes, with the ends of a patch network in place of infinite ones."""
    if not isinstance(model, PatchNetwork) or all(isfinite(a.high - a.low) for a in axes):
        return axes
    return [
        replace(
            axis,
            low=axis.low if isfinite(axis.low) else float(edges[0]),
            high=axis.high if isfinite(axis.high) else float(edges[-1]),
        )
        for axis, edges in zip(axes, panel_edges_of(axes, model), strict=True)
    ]
