"""Steady problems in which advection outweighs diffusion, and can make the solution exponential.

Least squares prefers a modest function that cheats in a thin patch to one of size exp(Peclet),
and a wider network does the same.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from torch import Tensor

from symde.errors import ConvergenceError
from symde.networks.features import Array
from symde.training.adaptation.reading import FLAT_ROUNDING, Reading
from symde.training.collocation.stencil import Stencil, near_probes

# Advection is strong if its Peclet number is above this, in all of the outer part of the range.
STRONG, OUTER = 20.0, 0.2
# An end patch cheats if it misses by this many times the tolerance, kept within those bounds.
CHEATING, MISSES = 1e4, (1e-3, 0.1)
# The part of a face on which something must hold, so that its corners do not decide.
MUCH = 0.3

TRAPPED = (
    "The solution cannot be found in float64: the flow leaves at both ends, so the level between "
    "them hangs on exponentially small terms. It can with more diffusion."
)


@dataclass(frozen=True)
class Flow:
    """An equation along an axis. Shapes: (point along the axis, line across it).

    `growth` is the rate of its fast exponential, over the whole range, and `misses` its residuals
    over the usual size of the advection. Both are NaN outside a region.
    """

    field: int
    axis: int
    positions: Array
    shares: Array
    growth: Array
    misses: Array

    def outward(self, end: int) -> Array:
        """For each line, the weakest growth toward an end; 0 where its sign changes."""
        near = self.growth[np.abs(self.positions - end) < OUTER] * (2 * end - 1)
        ends = np.fmin.reduce(near), np.fmax.reduce(near)
        return np.nan_to_num(np.clip(0, *ends))


def is_strong(reading: Reading) -> bool:
    """Whether advection is strong at some end."""
    return any(
        flow.shares @ (np.abs(flow.outward(end)) > STRONG) > MUCH
        for flow in _flows(reading)
        for end in (0, 1)
    )


def is_trapped(reading: Reading) -> bool:
    """Whether layers can stand at both ends of an axis, which may leave the level between open."""
    return any(
        flow.shares @ ((flow.outward(0) > STRONG) & (flow.outward(1) > STRONG)) > MUCH / 3
        for flow in _flows(reading)
    )


def inflows(reading: Reading) -> list[int]:
    """The ends of an ODE, 0 or 1, at which no field can have a layer."""
    flows = list(_flows(reading))
    if {flow.field for flow in flows} != {*range(len(reading.space.program.fields))}:
        return []
    return [end for end in (0, 1) if all(flow.outward(end).max() < -STRONG for flow in flows)]


def refuse_cheated_inflow(reading: Reading, tolerance: float) -> None:
    """Raise if a slope is met only in an end patch, on a side where no layer can stand.

    Then every earlier pass has cheated too, so there is no best try.
    """
    space, least = reading.space, np.clip(CHEATING * tolerance, *MISSES)
    for flow in _flows(reading):
        about, extents = space.program.axes[flow.axis], space.mesh.extents[flow.axis]
        for end, spot in enumerate((about.low, about.high)):
            thinness = extents[-end] / extents.sum()
            if not any(
                spot in (term.place.fixed[flow.axis], probe.at[flow.axis])
                for term in space.program.terms
                for probe in near_probes(term)
                if probe.field == flow.field and probe.orders[flow.axis]
            ):
                continue
            misses = np.fmax.reduce(flow.misses[np.abs(flow.positions - end) < thinness])
            if flow.shares @ ((flow.outward(end) < -STRONG) & (misses > least)) > MUCH:
                raise ConvergenceError(
                    f"The flow enters at {about.name} = {spot:g}, where a slope is prescribed. "
                    "That can make the solution grow exponentially, and training cannot meet it. "
                    "Check the sign of the advection, or prescribe a value there."
                )


def _flows(reading: Reading) -> Iterator[Flow]:
    """One for each highest derivative along a finite axis that has the next lower beside it."""
    space, solved = reading.space, reading.solved
    for stencil, slopes, residuals in zip(
        solved.system.stencils, solved.model.slopes, solved.residuals, strict=True
    ):
        if not (stencil.local and stencil.lines and stencil.term.place.is_interior):
            continue
        probes = near_probes(stencil.term)
        for top, probe in enumerate(probes):
            axis, order = int(np.argmax(probe.orders)), sum(probe.orders)
            about = space.program.axes[axis]
            lower = replace(probe, orders=tuple(max(own - 1, 0) for own in probe.orders))
            is_highest = 1 < order == probe.orders[axis] == space.orders[axis][probe.field]
            if not is_highest or lower not in probes or about.periodic or about.focus is not None:
                continue
            row, span = int(slopes[:, top].abs().sum(dim=(1, 2)).argmax()), about.high - about.low
            diffusion, advection = slopes[row, top], slopes[row, probes.index(lower)]
            usual = advection.abs() * reading.reach[probe.field] / span ** (order - 1)
            misses = (residuals[row].abs() - FLAT_ROUNDING / 100) / usual
            yield Flow(
                probe.field,
                axis,
                (stencil.lines[axis].coordinates.ravel() - about.low) / span,
                _line_shares(stencil, axis),
                _along(stencil, axis, -advection / diffusion * span),
                _along(stencil, axis, misses),
            )


def _along(stencil: Stencil, axis: int, values: Tensor) -> Array:
    """From (cell, point) to (point along the axis, line across it)."""
    count = len(stencil.cells)
    grid = values.cpu().numpy().reshape(*stencil.cells, *stencil.points)
    axes = [axis, *(other for other in range(count) if other != axis)]
    lined = grid.transpose([index for own in axes for index in (own, count + own)])
    return lined.reshape(stencil.cells[axis] * stencil.points[axis], -1)


def _line_shares(stencil: Stencil, axis: int) -> Array:
    parts = [
        np.outer(extents, line.quadrature).ravel()
        for other, (extents, line) in enumerate(
            zip(stencil.space.mesh.extents, stencil.lines, strict=True)
        )
        if other != axis
    ]
    shares = reduce(np.multiply.outer, parts, np.ones(1)).ravel()
    return shares / shares.sum()
