"""Conditions that pick whole faces of a side: those that lie on a curve."""

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from symde.language.nodes import Distance, Marks, find
from symde.problem.geometry.numeric import Array, evaluate, margin
from symde.problem.geometry.samples import Piece, Samples

# A curve runs along a side where its equation holds this well, relative to its size in the box.
ON_CURVE = 1e-7
# A mask is looser, for it is also read at the points of a mesh, which only approach the side.
IN_MASK = 1e-5
# A curve that only crosses or touches a side meets a smaller share of its samples than this.
MIN_SHARE = 0.02
# A curve runs along a solid's face only if their normals make an angle with at least this cosine.
PARALLEL = 0.95


def lies_on(curve: sympy.Expr, samples: Samples) -> Boolean:
    """The mask of the faces on which `curve` is zero."""
    curve = -curve if curve.could_extract_minus_sign() else curve
    size = np.ptp(curve.solid.bounds, axis=1).max() if isinstance(curve, Distance) else None
    tolerance = (
        IN_MASK * samples.size_of(curve) if size is None else max(IN_MASK * size, margin(curve))
    )
    return Marks(curve) <= sympy.Rational(f"{tolerance:.0e}")


def along(curve: sympy.Expr, side: Piece, samples: Samples) -> Piece | None:
    """The side, or the part of it, on which `curve` is zero."""
    points = samples.evenly(side)
    is_solid = side.level is not None and bool(find(side.level, Distance))
    tolerance = (IN_MASK if is_solid else ON_CURVE) * samples.size_of(curve)
    tolerance += max(map(margin, find(curve, Distance)), default=0.0)
    on_curve = np.abs(evaluate(curve, points)) <= tolerance
    if on_curve.size and on_curve.all():
        return side
    # A solid's faces may be small, and have few samples each.
    least = 0 if is_solid else MIN_SHARE * on_curve.size
    if is_solid and on_curve.any():
        on_curve = on_curve & _is_parallel(curve, side, samples)
    if on_curve.sum() > least:
        return side._replace(where=side.where & lies_on(curve, samples))
    return None


def _is_parallel(curve: sympy.Expr, side: Piece, samples: Samples) -> Array:
    assert side.normal
    points, domain = samples.evenly(side), samples.domain
    normal = [evaluate(side.normal[n], points) for n in domain.normals.values()]
    # A distance has no slope on a corner of its own, and a one-sided quotient is enough.
    value, step = evaluate(curve, points), samples.step(curve)
    slopes = [evaluate(curve, {**points, x: points[x] + step}) - value for x in domain.spatial]
    product = np.abs(np.sum(np.multiply(normal, slopes), axis=0))
    return product >= PARALLEL * np.linalg.norm(slopes, axis=0)
