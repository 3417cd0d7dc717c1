"""Patches for a region in which solids from files take part."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from symde.meshing import pipeline, worker
from symde.meshing.coarse import Coarse, MeshingError, Seam
from symde.meshing.curving import Bent
from symde.meshing.exact import EMPTY
from symde.meshing.following import follow
from symde.meshing.levels import Level
from symde.meshing.placed import NEAR, Placed, Skin
from symde.meshing.ready import as_it_is
from symde.meshing.regions import EVERYWHERE, NOWHERE, Join, Region, Side, leaves, replace
from symde.meshing.simplex import Array

# How far a wall is moved out where it only touches a solid, since it would split its faces.
CLEARANCE = 0.05


def mesh(
    box: Array,
    region: Region,
    splits: Sequence[Region],
    surfaces: Sequence[Level | Skin],
    size: float,
    rounding: float,
    seams: tuple[Seam, ...] = (),
) -> Coarse:
    """As `pipeline.mesh`, where a leaf may be a `Placed` solid. A file's cells keep their size."""
    solids = [own for own in leaves(region, *splits) if isinstance(own, Placed)]
    required = region.parts if isinstance(region, Join) and region.every else [region]
    for own in (own for own in solids if Side(own) in required):
        if bent := as_it_is(own, box, region, splits):
            return pipeline.handed_over(bent, surfaces, rounding)
        outward = np.array([-1, 1])
        box = box + CLEARANCE * outward * (outward * (box - own.bounds) > -NEAR)
    built = {own: own.figure() for own in solids}
    region, *splits = (
        replace(own, lambda side: Side(built.get(side.leaf, side.leaf), side.inside))
        for own in (region, *splits)
    )
    rounding += max((own.tolerance for own in solids if own.solid.brep is None), default=0)
    if all(own.solid.brep is None for own in solids):
        return pipeline.mesh(box, region, splits, surfaces, size, rounding, seams)
    region, *splits = (replace(own, partial(_recipes, box=box)) for own in (region, *splits))
    if region == NOWHERE:
        raise MeshingError(EMPTY)
    splits = [own for own in splits if own not in (EVERYWHERE, NOWHERE)]
    bent = pipeline.settled(partial(_fit, box, region, splits, size), len(box))
    return pipeline.handed_over(bent, surfaces, rounding)


def _recipes(side: Side, box: Array) -> Region:
    if (found := pipeline.as_figure(side, box)) is None:
        raise MeshingError(
            "A shape from a CAD file can be combined only with other shapes, planes, spheres, "
            "ellipsoids, cylinders and cones."
        )
    return replace(found, lambda own: Side(own.leaf.recipe, own.inside))


def _fit(box: Array, region: Region, splits: Sequence[Region], size: float, finer: Array) -> Bent:
    arguments = box, region, splits, size / pipeline.OVERSHOOT, finer
    if (found := worker.call("symde.meshing.bodies:mesh", *arguments)) is None:
        raise MeshingError(EMPTY)
    return follow(found[0], found[1], size)
