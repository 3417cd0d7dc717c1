"""Curved patches for a region that is given by inequalities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.meshing import parts, worker
from symde.meshing.coarse import Coarse
from symde.meshing.seams import sewn
from symde.problem.geometry.trees import Frame, zeros_of

# The rounding of a distance from a level, as a part of the size of the coordinates.
ROUNDING = 2e-15
# The longest edge, as a part of a period. From one half on, a patch could meet itself.
OF_PERIOD = 0.48


def mesh_region(
    symbols: Sequence[sympy.Symbol],
    box: Sequence[tuple[float, float]],
    region: Boolean,
    surfaces: Sequence[sympy.Expr],
    splits: Sequence[sympy.Expr],
    size: float,
    periodic: Sequence[int] = (),
) -> Coarse:
    """Patches that fill the region within the box, and that no zero set of `splits` crosses.

    `Coarse.on` lists the facets of the boundary and of the splits that lie on each of the
    `surfaces`. No edge is longer than `size` times the longest side of the box. The two ends of
    each `periodic` axis are one.
    """
    worker.start()
    ends = np.array(box, float)
    centre, scale = ends.mean(axis=1), float(np.diff(ends).max())
    frame = Frame(tuple(symbols), centre, scale)
    unit = (ends - centre[:, None]) / scale
    size = min([size, *(OF_PERIOD * np.ptp(unit[axis]) for axis in periodic)])
    with np.errstate(all="ignore"):
        found = parts.mesh(
            unit,
            frame.region(sympy.sympify(region)),
            [frame.negative(factor) for split in splits for factor in zeros_of(split)],
            [frame.side(surface) for surface in surfaces],
            size,
            ROUNDING * (1 + float(abs(centre).max()) / scale),
            tuple((axis, unit[axis, 0], unit[axis, 1]) for axis in periodic if len(box) == 3),
        )
    vertices = centre + scale * found.vertices
    for end in (0, 1):
        vertices = np.where(abs(found.vertices - unit[:, end]) < ROUNDING, ends[:, end], vertices)
    found = replace(found, vertices=vertices, nodes=centre + scale * found.nodes)
    return sewn(found, [(axis, *box[axis]) for axis in periodic]) if periodic else found
