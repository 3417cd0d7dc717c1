"""Thin layers along the sides and ridges of a plane region, which need thin patches."""

from functools import cache
from itertools import combinations, product

import numpy as np
import torch

from symde.meshing import simplex
from symde.meshing.bisection import Mask, Mesh
from symde.meshing.simplex import Array, Indices
from symde.training.fitted.parts import Parts

# An edge ends in a layer if a field makes this part of its swing in the patch on that part of the
# edge. Laxer limits would take waves and corners for layers.
SWING, END = 0.4, 0.06
# A swing under this part of the field's largest may be mere ripple.
FAINT = 0.05
# A patch is thin if refinement has left it this part of its first height, for its length.
THIN = 0.1
# In and beside a thin patch, the edges are halved whose tails are above this part of its largest.
ACROSS = 0.1
# Toward a ridge, each layer is this part of the last, until one spans so many of its widths.
RATIO, WIDTHS, MOST_LAYERS = 0.3, 4.0, 12


def layer_tips(mesh: Mesh, nodal: Array, degree: int, marked: Mask) -> Mask:
    """The vertices of the sides along which marked patches have a layer that they cannot follow.

    Shape of `nodal`: (field, patch, node).
    """
    values = np.tensordot(nodal, _on_edges(degree, (0, END, 1 - END, 1)), (2, 2))
    steps = np.abs(values[..., ::2] - values[..., 1::2]).max(axis=3)
    swings = np.ptp(nodal, axis=2, keepdims=True)
    is_steep = (steps > SWING * swings) & (swings > FAINT * swings.max(axis=1, keepdims=True))
    # The facets of a triangle are its edges in reverse.
    is_side = (mesh.neighbours < 0)[:, ::-1] & marked[:, None]
    found = is_side & (~is_steep & (is_steep.sum(axis=2, keepdims=True) == 2)).any(axis=0)
    return np.isin(np.arange(len(mesh.vertices)), mesh.edges[found])


def graded(mesh: Mesh, tips: Mask, ratio: float) -> Mesh:
    """An inner edge from one side to another has a layer at both ends, so it is halved first."""
    inner = np.unique(np.sort(mesh.edges[(mesh.neighbours >= 0)[:, ::-1]], axis=1), axis=0)
    mesh = mesh.bisected(inner[tips[inner].all(axis=1)], 0.5)
    return mesh.graded(np.pad(tips, (0, len(mesh.vertices) - len(tips))), ratio)


def along_ridges(parts: Parts) -> Mesh:
    """The coarse mesh, graded toward each ridge until the patches beside it are about as thin."""
    mesh = parts.mesh
    for ridge, _ in product(parts.form.ridges, range(MOST_LAYERS)):
        tips = np.isin(
            np.arange(len(mesh.vertices)), mesh.facets[mesh.inherited(parts.on(ridge.surface))]
        )
        corners = mesh.vertices[np.unique(mesh.cells[tips[mesh.cells].any(axis=1)])]
        exponents = ridge.kernel(torch.as_tensor(corners, device="cpu").unbind(1), ())[0]
        if (exponents < -(WIDTHS**2)).any():
            mesh = mesh.graded(tips, RATIO)
    return mesh


def beside_thin(mesh: Mesh, areas: Array) -> Mask:
    """The patches that touch a thin one."""
    first = np.bincount(mesh.roots, areas) / Mesh.of(mesh.coarse).edge_lengths.max(axis=1) ** 2
    is_thin = areas / mesh.edge_lengths.max(axis=1) ** 2 < THIN * first[mesh.roots]
    return np.asarray(np.isin(mesh.cells, mesh.cells[is_thin]).any(axis=1))


def crossing(mesh: Mesh, nodal: Array, degree: int, marked: Mask) -> Indices:
    """The edges (edge, end) of marked patches along which the fields are least resolved."""
    last = simplex.analysis(1, degree)[simplex.lattice(1, degree)[:, 1] > degree - 2]
    table = last @ _on_edges(degree, tuple(simplex.nodes(1, degree)[:, 1].tolist()))
    sizes = np.abs(nodal).max(axis=(1, 2), keepdims=True).clip(1e-300)
    tails = np.linalg.norm(np.tensordot(nodal / sizes, table, (2, 2)), axis=3).max(axis=0)
    chosen = marked[:, None] & (tails > ACROSS * tails.max(axis=1, keepdims=True))
    return np.unique(np.sort(mesh.edges[chosen], axis=1), axis=0)


@cache
def _on_edges(degree: int, shares: tuple[float, ...]) -> Array:
    """From a triangle's nodes to some places along each edge. Shape: (edge, place, node)."""
    places = np.stack([1 - np.array(shares), shares], axis=1)
    pairs = combinations(range(3), 2)
    return np.stack([simplex.values(degree, places @ np.eye(3)[[*pair]]) for pair in pairs])
