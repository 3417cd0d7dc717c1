"""Whether a solution levels off toward infinity, as one on infinite ranges must."""

import numpy as np
import torch

from symde.errors import ConvergenceError
from symde.meshing.simplex import Array
from symde.networks.far import Stretch
from symde.networks.fitted import FittedNetwork
from symde.training.fitted.space import node_points
from symde.training.fitted.tails import Tails

# A field grows if it is so many times larger anywhere than within so many radii of the core.
GROWTH, RADII = 2.0, 100.0
# A solution is given up if its tails in the shell are above this, on so many times the first
# patches, by dimension. More patience would reach slower decays, and delay each refusal.
RESTLESS, PATIENCE = 3e-4, {2: 32, 3: 4}
UNSETTLED = (
    "The solution does not level off toward infinity: it grows, goes on as a wave, or cannot reach "
    "the value that is given there. Solve for what is left after its growth is taken away, or end "
    "the ranges at numbers."
)


def require_levelling(tails: Tails, scales: Array) -> None:
    """No mesh resolves a wave or a logarithm all the way out, so refining would never end."""
    space, mesh = tails.state.space, tails.state.space.mesh
    if not (stretch := space.form.stretch):
        return
    in_shell = _gaps(stretch, space.parts.centres) < 1
    cells = in_shell[mesh.roots]
    if cells.sum() > PATIENCE[mesh.dimension] * in_shell.sum():
        by_patch, _ = tails.errors(scales, space.degree)
        far, near = (float(np.linalg.norm(by_patch[own])) for own in (cells, ~cells))
        if far > max(RESTLESS, near):
            raise ConvergenceError(UNSETTLED)


def grows(network: FittedNetwork, stretch: Stretch) -> bool:
    """Its size at infinity would then drown every error nearer by."""
    is_near = _gaps(stretch, node_points(network.mesh, network.degree)) > 1 / RADII
    sizes = np.abs(network.weights.numpy(force=True)).max(axis=1)
    return bool(sizes.max() > GROWTH * sizes[is_near].max())


def _gaps(stretch: Stretch, points: Array) -> Array:
    return stretch.gaps(torch.from_numpy(points).unbind(-1)).numpy()
