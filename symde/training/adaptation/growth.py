"""How a faint change of an evolution grows. A patch that is long against that damps it unseen."""

import numpy as np

from symde.compiler.program import Probe
from symde.networks.features import Array
from symde.training.algebra.motions import exponents
from symde.training.collocation.remote import is_remote
from symde.training.collocation.system import System, kernel_slopes
from symde.training.newton.linearisation import Linearisation, jitter
from symde.training.spaces.transfer import State

# For each feature along time, a patch follows a growth by this exponent.
FOLLOWED = 0.4
# A growth that falls by this much across a patch is that of a singular point, at any length.
SINGULAR = 2.5
# Least squares on a whole evolution loses a change that grows by more than this.
MOST_AMPLIFIED = 1e4


def growth(system: System, state: State, axis: int, direction: int) -> float:
    """The most on any interval along time, over what it follows. Slopes are averaged in space."""
    space, mesh = state.space, state.space.mesh
    stencils = [own for own in system.stencils if own.term.place.is_interior and own.lines]
    if len(stencils) != 1 or len(stencils[0].term.labels) != len(space.program.fields):
        return 0.0
    (stencil,), count, dimension = stencils, len(space.program.fields), len(mesh.widths)
    slopes = kernel_slopes(stencil.term, stencil.coordinates, stencil.read(state.vector))[1]
    slopes = (slopes * stencil.measure**2).numpy(force=True) * mesh.shares.reshape(-1, 1)
    slopes = slopes.reshape(*slopes.shape[:2], *stencil.cells, *stencil.points)
    across = [2 + k for k in range(2 * dimension) if k % dimension != axis]
    slopes = slopes.sum(tuple(across))[..., np.array([3, 5, 7]) * stencil.points[axis] // 10]
    matrices = np.zeros((max(space.orders[axis]) + 1, *slopes.shape[2:], count, count))
    for index, probe in enumerate(stencil.term.probes):
        if (
            isinstance(probe, Probe)
            and not is_remote(probe)
            and sum(probe.orders) == probe.orders[axis] < len(matrices)
        ):
            matrices[probe.orders[axis], ..., probe.field] += np.moveaxis(slopes[:, index], 0, -1)
    if len(matrices) == 1:
        return 0.0
    lengths = 2 * direction * mesh.radii[axis]
    return max(map(_usual, matrices.swapaxes(0, 1), lengths)) / (FOLLOWED * mesh.widths[axis])


def _usual(matrices: Array, length: float) -> float:
    """From those (order, place, row, field) at three places in an interval."""
    if not exponents(matrices, length).real.max(initial=0) > 1:
        return 0.0
    low, middle, high = (
        exponents(own, length).real.max(initial=0) for own in matrices.swapaxes(0, 1)
    )
    return 0.0 if max(low, high) > SINGULAR * min(low, high) > 0 else middle


def is_magnifying(model: Linearisation, state: State, axis: int, direction: int) -> bool:
    """Whether a solve for all of an evolution at once may have lost a change that grows."""
    noise = [jitter(tuple(own.shape), own.device) for own in model.weights]
    answer = state.space.sizes(model.solve(noise)[0]) / model.scales
    return bool(answer.max() > MOST_AMPLIFIED or growth(model.system, state, axis, direction) > 1.5)
