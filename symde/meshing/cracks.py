"""A mesh that is cut open along some of its inner facets."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from symde.meshing.bisection import Mask, Mesh
from symde.meshing.coarse import Coarse


def cracked(coarse: Coarse, cracks: Mask) -> Coarse:
    """Give each side of the marked facets (patch, facet) its own vertices, but at their front."""
    whole = Mesh.of(coarse)
    # An edge with both ends on the front would hold the two sides together.
    edges = whole.facets[cracks][:, list(combinations(range(whole.dimension), 2))]
    mesh = whole.bisected(np.unique(edges.reshape(-1, 2), axis=0), 0.5)
    cells, facets = np.nonzero((mesh.twins >= 0) & ~mesh.inherited(cracks))
    width = mesh.dimension + 1
    across = mesh.twins[cells, facets] // width
    pair, ours, theirs = np.nonzero(mesh.cells[cells][:, :, None] == mesh.cells[across][:, None])
    links = (cells[pair] * width + ours, across[pair] * width + theirs)
    graph = coo_array((np.ones(len(pair)), links), shape=(mesh.cells.size,) * 2)
    count, labels = connected_components(graph, directed=False)
    vertices = np.zeros((count, mesh.dimension))
    vertices[labels] = mesh.vertices[mesh.cells.ravel()]
    return replace(
        mesh, vertices=vertices, cells=labels.reshape(-1, width).astype(np.int64)
    ).flattened()
