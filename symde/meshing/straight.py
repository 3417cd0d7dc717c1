"""Meshes of straight simplices: their edges and facets, and their bisection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from symde.meshing.coarse import MeshingError, Seam
from symde.meshing.levels import Level, project
from symde.meshing.opposites import in_order, paired
from symde.meshing.simplex import Array, Indices

Truths = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Straight:
    """Cells, and those of their facets that lie on a side or a split.

    `which` lists for each facet the number of its level, or -1 if it is flat and has none, and
    then the switches of that level, which hold only the edges and vertices on a crease.
    """

    vertices: Array
    cells: Indices
    facets: Indices
    which: Indices
    # The facets on the two ends of each match, and are halved alike.
    seams: tuple[Seam, ...] = ()

    def checked(self) -> "Straight":
        """Itself, if the cells have all the facets and end nowhere else."""
        own, numbers = distinct(self.cells, self.vertices.shape[1])
        ends = np.flatnonzero(np.bincount(numbers.ravel()) != 2)
        places = lookup(keys(own), keys(np.sort(self.facets, axis=1)))
        if not len(own) or (places < 0).any() or not np.isin(ends, places).all():
            raise MeshingError("The mesher could not fill the region.")
        return self

    def compact(self) -> "Straight":
        """Without the vertices that no cell has."""
        used = np.unique(self.cells)
        cells, facets = np.searchsorted(used, self.cells), np.searchsorted(used, self.facets)
        return replace(self, vertices=self.vertices[used], cells=cells, facets=facets)


def parts(simplices: Indices, count: int) -> Indices:
    """Those with `count` corners, each sorted. Shape: (simplex, part, corner)."""
    chosen = list(combinations(range(simplices.shape[1]), count))
    found = simplices[:, chosen]
    if count != 2:
        return np.sort(found, axis=-1)
    a, b = found[..., 0], found[..., 1]
    return np.stack([np.minimum(a, b), np.maximum(a, b)], axis=-1)


def keys(simplices: Indices) -> Indices:
    """One number for each sorted vertex, edge or triangle."""
    return simplices @ (1 << (21 * np.arange(simplices.shape[-1])[::-1]))


def distinct(simplices: Indices, count: int) -> tuple[Indices, Indices]:
    """Each part once, in the order of `keys`, and the numbers of each simplex's parts."""
    found = parts(simplices, count)
    flat = found.reshape(-1, count)
    _, first, numbers = np.unique(keys(flat), return_index=True, return_inverse=True)
    return flat[first], numbers.reshape(found.shape[:2])


def lookup(known: Indices, wanted: Indices) -> Indices:
    """The place of each wanted key among the known ones, or -1."""
    if not len(known):
        return np.full(wanted.shape, -1)
    order = np.argsort(known)
    places = order[np.searchsorted(known[order], wanted).clip(max=len(known) - 1)]
    return np.where(known[places] == wanted, places, -1)


def lengths(vertices: Array, edges: Indices) -> Array:
    steps = vertices.take(edges[..., 0], axis=0) - vertices.take(edges[..., 1], axis=0)
    return np.sqrt(np.einsum("...i,...i->...", steps, steps))


def diameters(vertices: Array, simplices: Indices) -> Array:
    return lengths(vertices, parts(simplices, 2)).max(axis=1)


def determinants(sides: Array) -> Array:
    """As `numpy.linalg.det` for two or three rows, but many times faster."""
    (a, b, *c), (d, e, *f), *g = np.moveaxis(sides, (-2, -1), (0, 1))
    if not g:
        return a * e - b * d
    return (
        g[0][0] * (b * f[0] - c[0] * e)
        + g[0][1] * (c[0] * d - a * f[0])
        + g[0][2] * (a * e - b * d)
    )


def roundness(corners: Array) -> Array:
    """1 for a regular simplex, 0 for a flat one, less if inverted. Shape: (..., corner, axis)."""
    dimension, sides = corners.shape[-1], corners[..., 1:, :] - corners[..., :1, :]
    total = np.einsum("...ij->...j", sides)
    squares = np.einsum("...ij,...ij->...", sides, sides) * (dimension + 1)
    squares = (squares - np.einsum("...j,...j->...", total, total)) / (dimension * (dimension + 1))
    return determinants(sides) / np.sqrt((dimension + 1) * squares**dimension)


def winners(claimants: Indices, claims: Indices, merit: Array) -> Truths:
    """Claimants that share no claim, the best first. A merit of NaN takes no part."""
    rank = np.argsort(np.argsort(merit, kind="stable"))
    playing, won = ~np.isnan(merit), np.zeros(len(merit), bool)
    while playing.any():
        claimants, claims = claimants[playing[claimants]], claims[playing[claimants]]
        top = np.full(claims.max() + 1, -1)
        np.maximum.at(top, claims, rank[claimants])
        first = playing.copy()
        first[claimants[top[claims] != rank[claimants]]] = False
        won |= first
        playing[claimants[np.isin(claims, claims[first[claimants]])]] = False
    return won


def gather(owners: Indices, items: Indices, count: int) -> Indices:
    """For each of `count` owners, the different items that are paired with it, padded by -1."""
    owners, items = (own.ravel() for own in np.broadcast_arrays(owners, items))
    owners, items = np.divmod(np.unique(((owners << 32) + items)[items >= 0]), 1 << 32)
    columns = np.arange(len(owners)) - np.searchsorted(owners, owners)
    table = np.full((count, columns.max(initial=0) + 1), -1)
    table[owners, columns] = items
    return table


def holders(which: Indices, numbers: Indices, count: int) -> Indices:
    """The levels that hold each part of the facets, from the `numbers` of each facet's parts.

    A switch is listed as `2*level + side`, and holds what has facets on both of its sides.
    """
    table = gather(numbers, which[:, :1], count)
    if which.shape[1] == 1:
        return table
    sides = gather(numbers[..., None], which[:, None, 1:], count)
    owners, columns = np.nonzero((sides[:, :-1] % 2 == 0) & (np.diff(sides) == 1))
    return np.hstack([table, gather(owners, sides[owners, columns] // 2, count)])


def bisect(simplices: Indices, edges: Indices, first: int) -> tuple[Indices, Indices]:
    """Cut the sorted edges, in their order, at new vertices that are numbered from `first`.

    Returns the pieces, oriented as before, and the simplex that each came from.
    """
    pairs, known = np.array(list(combinations(range(simplices.shape[1]), 2))), keys(edges)
    near = np.isin(simplices, edges).sum(axis=1) > 1
    done = [(simplices[~near], np.flatnonzero(~near))]
    simplices, origin = simplices[near], np.flatnonzero(near)
    while True:
        places = lookup(known, keys(parts(simplices, 2)))
        turn = np.where(places < 0, len(edges), places)
        whole = turn.min(axis=1) == len(edges)
        done.append((simplices[whole], origin[whole]))
        if whole.all():
            return np.concatenate([a for a, _ in done]), np.concatenate([b for _, b in done])
        turn, halves = turn[~whole], np.stack([simplices[~whole]] * 2)
        for half, corner in zip(halves, pairs[turn.argmin(axis=1)].T, strict=True):
            half[np.arange(len(half)), corner] = first + turn.min(axis=1)
        simplices, origin = np.concatenate(halves), np.tile(origin[~whole], 2)


def halve(mesh: Straight, edges: Indices, levels: Sequence[Level]) -> Straight:
    """Cut edges in the middle, the longest first, and put the new vertices on their levels."""
    edges = in_order(mesh.vertices, edges, paired(mesh.vertices, mesh.facets, mesh.seams))
    edges = np.sort(edges, axis=1)
    count = len(mesh.vertices)
    cells, _ = bisect(mesh.cells, edges, count)
    facets, origin = bisect(mesh.facets, edges, count)
    which = mesh.which[origin]
    vertices = np.concatenate([mesh.vertices, mesh.vertices[edges].mean(axis=1)])
    held = holders(which, facets, len(vertices))
    vertices[count:] = project(levels, held[count:], vertices[count:])
    return Straight(vertices, cells, facets, which, mesh.seams)
