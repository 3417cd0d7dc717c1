"""Straight meshes of regions whose leaves Open CASCADE can build."""

from collections.abc import Sequence
from time import monotonic

import numpy as np

from symde.meshing import worker
from symde.meshing.coarse import MeshingError, Seam
from symde.meshing.levels import Level, gaps
from symde.meshing.regions import Region, Side, replace
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import Straight, keys

EMPTY = "The region is empty, or too thin to find."
# A side lies on a plane if it is this close, and else on the nearest level within `NEAR`.
ON_PLANE, NEAR = 1e-9, 1e-3
# The points of each side that are tried.
WITNESSES = 12
# Curved sides are meshed this much more finely in turn, while their chords cross other sides.
CAUTIONS = (1, 2, 5, 12)


def mesh_figures(
    box: Array,
    region: Region,
    splits: Sequence[Region],
    levels: Sequence[Level],
    seams: tuple[Seam, ...],
    size: float,
    finer: Array,
) -> Straight:
    """The leaves are `Figure`s, and `levels` holds all of theirs."""

    def plain(side: Side) -> Side:
        return Side(side.leaf.recipe, side.inside)

    region, *splits = (replace(own, plain) for own in (region, *splits))
    deadline = monotonic() + worker.SECONDS
    for caution in CAUTIONS:
        try:
            arguments = (box, region, splits, size, finer, caution, seams)
            points, *rest = worker.call("symde.meshing.cascade:mesh", *arguments)
            if not len(points):
                break
            return _labelled(levels, seams, points, *rest).checked()
        except MeshingError:
            if caution == CAUTIONS[-1] or monotonic() > deadline:
                raise
    raise MeshingError(EMPTY)


def _labelled(
    levels: Sequence[Level],
    seams: tuple[Seam, ...],
    points: Array,
    cells: Indices,
    facets: Indices,
    sides: Indices,
) -> Straight:
    dimension = points.shape[1]
    which = _levels_of(points[facets], sides, levels)
    facets = np.sort(facets[:, :dimension], axis=1)
    once = np.unique(keys(facets), return_index=True)[1]
    return Straight(points, cells, facets[once], which[once, None], seams)


def _levels_of(points: Array, sides: Indices, levels: Sequence[Level]) -> Indices:
    """The level of each facet, from points that lie on it. Shape: (facet, point, axis)."""
    order, count = np.argsort(sides, kind="stable"), points.shape[1]
    _, own, counts = np.unique(sides, return_inverse=True, return_counts=True)
    shares = np.arange(WITNESSES)
    rows = (np.cumsum(counts) - counts)[:, None] + counts[:, None] * shares // WITNESSES
    witnesses = points[order[rows], shares % count]
    best, which = np.full(len(counts), NEAR), np.full(len(counts), -1)
    for number, level in enumerate(levels):
        near = np.flatnonzero(abs(gaps(level, witnesses[:, -1])[0]) < best)
        distance = abs(gaps(level, witnesses[near])[0]).max(axis=1)
        if level.flat:
            distance[distance < ON_PLANE] = 0
        better = distance < best[near]
        best[near[better]], which[near[better]] = distance[better], number
    return which[own]
