"""The inverse of the slopes, which turns a residual into an error, at its largest.

Least squares sees that inverse only as far as the mesh resolves it. Where the equations hold a
change of the solution more weakly than they are resolved, as they hold the place of a standing
shock, ripple decides that change. Both solves can then agree, with small residuals, and be wrong.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from torch import Tensor

from symde.networks.features import Array, gauss
from symde.training.adaptation.reading import Reading
from symde.training.collocation.stencil import Stencil
from symde.training.newton.linearisation import jitter, norm

INVERSE_ITERATIONS = 3
# A function is ripple if less than this part of it lies in the lower half of the features.
SMOOTH = 0.5
# A mode whose relative residual is under this is held by rounding alone.
LEAST_STIFFNESS = 1e-13


@dataclass(frozen=True)
class WeakestMode:
    """The change of the solution that the terms notice least, and the field that it moves most.

    `stiffness` is the relative residual that it leaves if it is as large as the solution. It
    `is_hidden` if that residual is only the ripple of its resolution: the true one is smaller.
    """

    field: int
    stiffness: float
    is_hidden: bool

    @property
    def is_lost(self) -> bool:
        return self.stiffness < LEAST_STIFFNESS


def weakest_mode(reading: Reading) -> WeakestMode:
    """Found by inverse iteration with the factor that the solve has left."""
    space, model = reading.space, reading.solved.model
    relative = model.scales.min() / model.scales
    mass = space.tensor(space.mesh.shares.reshape(-1, 1) * reading.counted * relative**2)
    mass = mass.view(*mass.shape, *(1,) * len(space.orders))
    mode = jitter((space.numbering.size + 1,), space.device)
    for _ in range(INVERSE_ITERATIONS):
        mode = model.factor.solve(space.gradient(mass * space.coefficients(mode)))[0]
        mode = mode / mode.abs().max()
    moves, image = reading.moves(mode) / model.scales, model.image(mode)
    weights = mass.sqrt() * space.coefficients(mode)
    lower = weights[:, :, *(slice(width // 2) for width in space.mesh.widths)]
    smooth = [_smooth_part(*pair) for pair in zip(model.system.stencils, image, strict=True)]
    # A mode that is ripple itself, as those of an algebraic constraint are, hides nothing.
    is_hidden = lower.norm() > (1 + SMOOTH) / 2 * weights.norm() and (
        norm(smooth) < SMOOTH * norm(image)
    )
    return WeakestMode(int(moves.argmax()), float(norm(image) / moves.max()), bool(is_hidden))


def _smooth_part(stencil: Stencil, residuals: Tensor) -> Tensor:
    """The residuals' components along the lower half of each patch's polynomials."""
    if not stencil.lines:
        return residuals
    values = residuals.flatten(0, 1)
    for count in stencil.points:
        lower = stencil.space.tensor(_lower_half(count))
        values = values.reshape(len(values), count, -1).mT @ lower
    return values


@cache
def _lower_half(count: int) -> Array:
    nodes, weights = gauss(count)
    table = np.polynomial.legendre.legvander(nodes, count // 2) * np.sqrt(weights)[:, None]
    return table / np.linalg.norm(table, axis=0)
