"""The cells of mesh files, split into triangles or tetrahedra that meet facet to facet."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from symde.meshing.simplex import Array, Indices, lattice


class Kind(NamedTuple):
    """`facets` lists corners in order around each. `extra` lists those between which a node is."""

    dimension: int
    corners: int
    facets: str = ""
    extra: str = ""


_SQUARE = "01 12 23 30"
_CUBE = "0374 1265 0154 3267 0123 4567"
_CUBE_EDGES = "01 12 23 30 45 56 67 74 04 15 26 37"
_BOX = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)

# By meshio's names, and in its order of nodes.
KINDS = {
    "line": Kind(1, 2),
    "line3": Kind(1, 2, extra="01"),
    "triangle": Kind(2, 3),
    "triangle6": Kind(2, 3, extra="01 12 20"),
    "quad": Kind(2, 4, _SQUARE),
    "quad8": Kind(2, 4, _SQUARE, _SQUARE),
    "quad9": Kind(2, 4, _SQUARE, f"{_SQUARE} 0123"),
    "tetra": Kind(3, 4),
    "tetra10": Kind(3, 4, extra="01 12 20 03 13 23"),
    "pyramid": Kind(3, 5, "0123 014 124 234 304"),
    "wedge": Kind(3, 6, "012 345 0143 1254 2035"),
    "hexahedron": Kind(3, 8, _CUBE),
    "hexahedron20": Kind(3, 8, _CUBE, _CUBE_EDGES),
    "hexahedron27": Kind(3, 8, _CUBE, f"{_CUBE_EDGES} {_CUBE} 01234567"),
}


def _lists(text: str) -> list[list[int]]:
    return [[int(own) for own in word] for word in text.split()]


def split(kind: Kind, cells: Indices) -> tuple[Indices, Indices]:
    """The cell that each simplex comes from, and which of that cell's corners it has.

    Every cell and every facet is a fan around its lowest vertex, so neighbours agree.
    """
    if not kind.facets:
        return np.arange(len(cells)), np.tile(np.arange(kind.corners), (len(cells), 1))
    apex, parents, pieces = cells[:, : kind.corners].argmin(axis=1), [], []
    for facet in map(np.array, _lists(kind.facets)):
        (own,) = np.nonzero(~np.isin(apex, facet))
        lowest = cells[own][:, facet].argmin(axis=1)[:, None]
        for steps in ([0, 1, 2], [0, 2, 3]) if len(facet) == 4 else (range(len(facet)),):
            parents.append(own)
            pieces.append(np.column_stack([apex[own], facet[(lowest + steps) % len(facet)]]))
    return np.concatenate(parents), np.concatenate(pieces)


def middles(kind: Kind, nodes: Array, pieces: Indices) -> Array:
    """Where the cells' own maps put the middles of their pieces' edges: (piece, edge, axis)."""
    first, second = np.array(list(combinations(range(kind.dimension + 1), 2))).T
    if not kind.extra:
        corners = np.take_along_axis(nodes, pieces[..., None], axis=1)
        return (corners[:, first] + corners[:, second]) / 2
    places = _BOX[: kind.corners, : kind.dimension] if kind.facets else np.eye(kind.corners)[:, 1:]
    places = np.vstack([places, [places[own].mean(axis=0) for own in _lists(kind.extra)]])
    # The lowest powers: those of degree two, or those with one square, or all.
    grade = (lambda own: own.count(2)) if kind.facets else sum
    powers = np.array(sorted(product(range(3), repeat=kind.dimension), key=grade)[: len(places)])
    halfway = (places[: kind.corners, None] + places[: kind.corners]) / 2
    weights = (halfway[..., None, :] ** powers).prod(axis=-1)
    weights = weights @ np.linalg.inv((places[:, None] ** powers).prod(axis=-1))
    return weights[pieces[:, first], pieces[:, second]] @ nodes


def mirrored(dimension: int, degree: int) -> Indices:
    """The order of nodes that turns a simplex inside out."""
    own = lattice(dimension, degree)
    return (own[:, None, [1, 0, *range(2, dimension + 1)]] == own).all(axis=2).argmax(axis=1)


def facets_of(cells: Indices, dimension: int) -> Indices:
    """The nodes of the facets of positive simplices, facing outward: (cell, facet, node)."""
    edges = list(combinations(range(dimension + 1), 2))
    table = _lists("12 20 01" if dimension == 2 else "123 032 013 021")
    if cells.shape[1] > dimension + 1:
        for own in table:
            own += [dimension + 1 + edges.index((min(e), max(e))) for e in combinations(own, 2)]
    return cells[:, table]
