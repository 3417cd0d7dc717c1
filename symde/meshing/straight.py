"""Meshes of straight simplices: their edges and facets, and their bisection."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from symde.meshing.levels import Level, project
from symde.meshing.simplex import Array, Indices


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


def parts(simplices: Indices, count: int) -> Indices:
    """Those with `count` corners, each sorted. Shape: (simplex, part, corner)."""
    chosen = list(combinations(range(simplices.shape[1]), count))
    return np.sort(simplices[:, chosen], axis=-1)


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
    return np.linalg.norm(vertices[edges[..., 0]] - vertices[edges[..., 1]], axis=-1)


def diameters(vertices: Array, simplices: Indices) -> Array:
    return lengths(vertices, parts(simplices, 2)).max(axis=1)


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
    pairs = np.array(list(combinations(range(simplices.shape[1]), 2)))
    known, origin, done = keys(edges), np.arange(len(simplices)), []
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
    edges = edges[np.argsort(-lengths(mesh.vertices, edges), kind="stable")]
    count = len(mesh.vertices)
    cells, _ = bisect(mesh.cells, edges, count)
    facets, origin = bisect(mesh.facets, edges, count)
    which = mesh.which[origin]
    vertices = np.concatenate([mesh.vertices, mesh.vertices[edges].mean(axis=1)])
    held = holders(which, facets, len(vertices))
    vertices[count:] = project(levels, held[count:], vertices[count:])
    return Straight(vertices, cells, facets, which)
