"""Errors that a wider network makes too, so that comparing the two solves cannot show them.

Each is a root mean square for each field, as the difference of the two solves is.
"""

import numpy as np
import torch

from symde.networks.features import Array
from symde.training.adaptation.reading import MEAN_ROUNDING, Reading
from symde.training.algebra.factor import QR
from symde.training.collocation.stencil import near_probes
from symde.training.newton.linearisation import Linearisation, jitter

# Weighing thin patches heavily moves even a right solution, but by less than this part of it.
GROSS = 1e-3
# The rounding of a coefficient times a derivative, which a wider network does not lessen.
TERM_ROUNDING = 2e-14


def shared_errors(reading: Reading, seen: Array) -> Array:
    """For a steady solve, in which the two networks differ by `seen`."""
    known = np.max([seen, _pollution(reading), _rounded(reading)], axis=0)
    if len(reading.space.orders) > 1:
        return known
    drift = reading.drift * reading.sizes
    return np.max([known, drift, _squeezed(reading)], axis=0)


def _pollution(reading: Reading) -> Array:
    """How far each field would move if the equations' mean misses all pulled one way.

    Least squares can trade a singularity for a faint, smooth residual everywhere.
    """
    solved = reading.solved
    weighted = solved.model.weigh(reading.raw_residuals)
    pulls = [
        (part * stencil.measure).sum(-1, keepdim=True).abs()
        * stencil.measure
        * (stencil.term.place.is_interior and bool(stencil.lines))
        for stencil, part in zip(solved.system.stencils, weighted, strict=True)
    ]
    return reading.moves(solved.model.solve(pulls)[0])


def _rounded(reading: Reading) -> Array:
    """How far the fields move when each term of each equation and condition is rounded."""
    model, vector = reading.solved.model, reading.solved.state.vector
    pulls = []
    for index, stencil in enumerate(model.system.stencils):
        pulls.append(torch.zeros_like(model.weights[index]))
        if stencil.local and not stencil.term.place.points:
            values = stencil.apply(vector)
            bits = TERM_ROUNDING * jitter((index + 1, len(values), 1, 1), vector.device)[index]
            pulls[index] = (model.slopes[index] * values * bits).sum(1)
    return reading.moves(model.solve(pulls)[0])


def _squeezed(reading: Reading) -> Array:
    """How far the fields move when each patch is weighed by what changes across it.

    Otherwise a jump in a slope costs nothing if it is squeezed into a small enough patch.
    """
    solved, space, misses = reading.solved, reading.space, reading.mean_misses
    scales, gain = solved.model.scales, space.mesh.widths[0] / 2
    changes = solved.state.coefficients[..., 1:].norm(dim=-1).cpu().numpy() / scales
    parts = np.maximum(changes.max(axis=1), space.mesh.shares).clip(max=1)
    if (misses / parts).max() * gain < GROSS / 10:
        return 0 * reading.sizes
    parts[_free_ends(reading)] = 1
    residuals, weights, slopes = solved.system.jacobian(
        solved.state.vector, np.outer(parts, scales)
    )
    for index, stencil in enumerate(solved.system.stencils):
        if stencil.term.place.points:
            weights[index], slopes[index] = solved.model.weights[index], solved.model.slopes[index]
    factor = solved.system.factorise(slopes, QR(), 0.0)
    model = Linearisation(solved.system, scales, weights, slopes, factor, 0, solved.model.ledger)
    weighted = model.weigh(residuals)
    step = model.solve(weighted)[0]
    # What no step removes is a contradiction, even if it moves nothing.
    rest = [part - image for part, image in zip(weighted, model.image(step), strict=True)]
    left = gain * float((reading.means(rest) - MEAN_ROUNDING / parts).max())
    errors = np.maximum(reading.moves(step), left * reading.sizes)
    return errors * (errors > GROSS * reading.reach)


def _free_ends(reading: Reading) -> list[int]:
    """The end patches in which no condition reads a slope, so that a wrong one does no harm."""
    space = reading.space
    ends = set() if space.periodic[0] else {0, len(space.index) - 1}
    for stencil in reading.solved.system.stencils:
        if stencil.term.is_condition:
            for probe, patches in zip(near_probes(stencil.term), stencil.patches, strict=False):
                if any(probe.orders):
                    ends -= set(patches.tolist())
    return list(ends)
