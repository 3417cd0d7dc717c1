"""Points and flat pieces that stand for facets of degree one or two.

Such facets are given by their nodes, in the order of `simplex.nodes`: (facet, node, axis).
"""

import numpy as np

from symde.meshing import simplex
from symde.meshing.closure import proper, welded
from symde.meshing.hull import Hull, areas, unit
from symde.meshing.simplex import Array, Indices

SAMPLES = 3000
# More facets lie closer to a curved side, but slow the search and swell a saved solution.
HULL_FACETS = 16_000
# A sample's barycentric coordinates are at least this.
MARGIN = 0.05

_CHILDREN = {2: [[0, 2], [2, 1]], 3: [[0, 3, 4], [3, 1, 5], [4, 5, 2], [3, 5, 4]]}


def picked(faces: Indices) -> Indices:
    """About `SAMPLES` of the items, with repeats, and equally many from each face."""
    order, counts = faces.argsort(kind="stable"), np.unique(faces, return_counts=True)[1]
    each = SAMPLES // len(counts) + 1
    within = (np.arange(each) + 0.5) / each * counts[:, None]
    return order[(counts.cumsum() - counts)[:, None] + within.astype(int)].ravel()


def scattered(nodes: Array, faces: Indices) -> Array:
    """Points within the facets, on every face."""
    chosen, axes = nodes[picked(faces)], nodes.shape[-1]
    shares = np.random.default_rng(0).dirichlet(np.ones(axes), len(chosen))
    weights = simplex.values(1 + (nodes.shape[1] > axes), MARGIN + (1 - axes * MARGIN) * shares)
    return chosen[:, 0] + np.einsum("nk,nka->na", weights, chosen - chosen[:, :1])


def subdivided(nodes: Array, faces: Indices) -> tuple[Array, Indices]:
    """The same quadratic facets, in as many pieces as a hull may have."""
    axes = nodes.shape[-1]
    places = simplex.nodes(axes - 1, 2)
    weights = simplex.values(2, places @ places[_CHILDREN[axes]])
    while len(nodes) * len(weights) <= HULL_FACETS:
        nodes = (weights @ nodes[:, None]).reshape(-1, *nodes.shape[1:])
        faces = faces.repeat(len(weights))
    return nodes, faces


def flattened(nodes: Array, faces: Indices, gap: float) -> tuple[Hull, float]:
    """The hull through the corners of quadratic facets, and how far from them it may lie."""
    axes = nodes.shape[-1]
    vertices, facets = welded(nodes[:, :axes], gap)
    kept = proper(facets)
    nodes, faces, facets = nodes[kept], faces[kept], facets[kept]
    slopes = simplex.jets(2, np.eye(axes))[1:]
    tangents = np.einsum("sck,nka->ncsa", slopes, nodes - nodes[:, :1]).reshape(-1, axes - 1, axes)
    leanings = unit(areas(np.insert(tangents, 0, 0, axis=1))).reshape(-1, axes, axes)
    first, second = np.triu_indices(axes, 1)
    along = unit(nodes[:, second] - nodes[:, first])
    bulges = nodes[:, axes:] - (nodes[:, first] + nodes[:, second]) / 2
    bulges -= (bulges * along).sum(axis=2, keepdims=True) * along
    # A quadratic bulges at most 4/3 as far as its edges do; the rest covers higher terms.
    tolerance = 2 * float(np.linalg.norm(bulges, axis=2).max()) + gap
    return Hull(vertices, facets, faces, leanings), tolerance
