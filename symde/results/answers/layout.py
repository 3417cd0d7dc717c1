"""Where a network has its patches, which is where its solution has detail."""

import numpy as np
from numpy.typing import NDArray
from torch import nn

from symde.meshing.bisection import Mesh
from symde.networks.far import FarNetwork
from symde.networks.fitted import FittedBasis, FittedNetwork, panel_edges
from symde.networks.marched import MarchedNetwork
from symde.networks.patches import PatchNetwork
from symde.networks.swept import SweptNetwork
from symde.results.moving import Moving
from symde.results.solved import Solved
from symde.results.window import opened

# Past the window of an infinite range, in its own lengths. Further out, all has levelled off.
BEYOND = np.geomspace(0.05, 1e8, 64)


def knots(solved: Solved, axis: int, count: int, is_whole: bool = True) -> NDArray:
    """The edges of the patches along an axis, and of `count` even panels over the window.

    Unless it `is_whole`, an infinite range ends with the window.
    """
    low, high = solved.window[axis]
    beyond = (high - low) * BEYOND * is_whole
    even = np.concatenate([low - beyond, np.linspace(low, high, count + 1), high + beyond])
    even = even.clip(*solved.domain.bounds[axis])
    is_still = axis not in solved.domain.moving
    network = (solved.still if isinstance(solved, Moving) and is_still else solved).fit.network
    edges = np.union1d(even, _edges(network, axis).clip(even.min(), even.max()))
    # Edges that differ by rounding would make panels of nothing.
    is_apart = np.diff(edges) > 1e-13 * np.fmax(np.abs(edges[1:]), np.abs(edges[:-1]))
    return np.concatenate([edges[:1], edges[1:-1][is_apart[:-1] & is_apart[1:]], edges[-1:]])


def spread(edges: NDArray, shares: NDArray) -> NDArray:
    """From [0, 1] to the range, with an equal share for each panel."""
    return np.interp(shares, np.linspace(0, 1, len(edges)), edges)


def endless(solved: Solved, axis: int) -> NDArray:
    """Whether the low and the high end are infinite."""
    return np.isinf(opened(solved.problem, solved.domain.bounds)[axis])


def mesh_of(network: nn.Module, count: int) -> tuple[Mesh, list[int]] | None:
    """The finest mesh of a network of `count` variables, and the axes that it spans."""
    axes = list(range(count))
    if isinstance(network, FittedNetwork):
        return network.mesh, axes
    if isinstance(network, SweptNetwork):
        found = mesh_of(network.members[0], len(network.spatial))
        return found and (found[0], [network.spatial[axis] for axis in found[1]])
    if isinstance(network, MarchedNetwork):
        meshes = [own.mesh for own in network.bases if isinstance(own, FittedBasis)]
        axes.remove(network.time)
        return (max(meshes, key=lambda own: len(own.cells)), axes) if meshes else None
    return None


def _edges(network: nn.Module, axis: int) -> NDArray:
    if isinstance(network, PatchNetwork):
        return np.concatenate([grid[axis] for grid in network.grids])
    if isinstance(network, MarchedNetwork):
        return network.along(axis)
    if isinstance(network, FittedNetwork):
        return panel_edges(network.mesh, axis)
    if isinstance(network, FarNetwork):
        return np.quantile(network.corners()[:, axis], np.linspace(0, 1, 33), method="nearest")
    if isinstance(network, SweptNetwork) and axis in network.spatial:
        return _edges(network.members[0], network.spatial.index(axis))
    return np.zeros(0)
