"""A point that lies well inside a region."""

import numpy as np
import sympy

from symde.compiler.codegen.source import Source
from symde.compiler.edges import scanning
from symde.compiler.edges.known import Known

# The deepest of this many points inside is chosen, by its distance from this many outside.
CANDIDATES, OUTSIDERS = 64, 2048


def inner_point(source: Source) -> list[float]:
    """A point of the region: the centre of the box if that will do."""
    centre = [sum(scanning.window(*bounds)) / 2 for bounds in source.layout.bounds]
    if source.problem.region == sympy.true:
        return centre
    inside = Known(source, source.problem.region)
    points, values = inside.scatter(scanning.SAMPLES)
    kept = values.astype(bool)
    found = np.stack([points[axis][kept] for axis in inside.axes], axis=1)
    if len(found):
        others = np.stack([points[axis][~kept] for axis in inside.axes], axis=1)
        depth = np.abs(found[:CANDIDATES, None] - others[:OUTSIDERS]).sum(2).min(1, initial=np.inf)
        for axis, x in zip(inside.axes, found[depth.argmax()].tolist(), strict=True):
            centre[axis] = x
    return centre
