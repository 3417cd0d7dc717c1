"""Curved patches for a region that is given by inequalities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.meshing import parts, worker
from symde.meshing.coarse import Coarse
from symde.problem.geometry.trees import Frame, zeros_of

# The rounding of a distance from a level, as a part of the size of the coordinates.
ROUNDING = 2e-15


def mesh_region(
    symbols: Sequence[sympy.Symbol],
    box: Sequence[tuple[float, float]],
    region: Boolean,
    surfaces: Sequence[sympy.Expr],
    splits: Sequence[sympy.Expr],
    size: float,
) -> Coarse:
    """Patches that fill the region within the box, and that no zero set of `splits` crosses.

    `Coarse.on` lists the facets of the boundary and of the splits that lie on each of the
    `surfaces`. No edge is longer than `size` times the longest side of the box.
    """
    worker.start()
    ends = np.array(box, float)
    centre, scale = ends.mean(axis=1), float(np.diff(ends).max())
    frame = Frame(tuple(symbols), centre, scale)
    unit = (ends - centre[:, None]) / scale
    with np.errstate(all="ignore"):
        found = parts.mesh(
            unit,
            frame.region(sympy.sympify(region)),
            [frame.negative(factor) for split in splits for factor in zeros_of(split)],
            [frame.side(surface) for surface in surfaces],
            size,
            ROUNDING * (1 + float(abs(centre).max()) / scale),
        )
    vertices = centre + scale * found.vertices
    for end in (0, 1):
        vertices = np.where(abs(found.vertices - unit[:, end]) < ROUNDING, ends[:, end], vertices)
    return replace(found, vertices=vertices, nodes=centre + scale * found.nodes)
