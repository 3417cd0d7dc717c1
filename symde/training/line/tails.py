"""What the last weights of each patch say, and the mesh that would suit them."""

import numpy as np

from symde.networks.features import Array
from symde.training.line.mesh import Mesh
from symde.training.stepping.space import beyond

# The part of the tolerance that a new mesh aims at.
AIM = 0.45
# A patch is joined with the next if that leaves this part of the error at which it is halved.
IDLE = 0.25
# So many patches on each side of one that is needed are as narrow, since a front moves on. The mesh
# is made anew when fewer than the second number are left.
REACH, LEAST_REACH = 4.0, 1.5
# Beyond those, widths grow by this part of the distance.
GRADING = 0.7
# A mesh is worth changing for one that has this part of its patches.
SHRUNK = 0.75
# The weights of a wave's kink fall too unevenly to foresee the rest, so the last three stand for
# it, times this. More would refine space beyond what the slabs can follow.
RIPPLES = 0.7
# A front that is caught on an edge leaves no tail. It may be off by this part of a patch.
HIDDEN = 0.02
# No patch is narrower than this part of the numbers on the line.
NARROWEST = 1e-10


def _bands(mesh: Mesh, values: Array) -> Array:
    return np.abs(np.moveaxis(mesh.series(values)[..., -3:], -1, 0))


def _weighed(mesh: Mesh, errors: Array) -> Array:
    return errors.max(axis=0) * np.sqrt(mesh.widths / mesh.length)


def errors_of(mesh: Mesh, values: Array) -> Array:
    """What each patch adds to the root mean square error, of the worst of values (field, node)."""
    return _weighed(mesh, beyond(_bands(mesh, values))[0])


def ripples_of(mesh: Mesh, values: Array) -> Array:
    """The same for a wave."""
    return _weighed(mesh, RIPPLES * np.linalg.norm(_bands(mesh, values), axis=0))


def front_errors(mesh: Mesh, values: Array) -> Array:
    """The same for a front, which may also show as a jump of the slope between two patches."""
    slopes = values[..., mesh.nodes] @ mesh.patch.slopes[[0, -1]].T / mesh.widths[:, None]
    jumps = np.abs(slopes[..., 0] - np.roll(slopes[..., 1], 1, axis=-1))
    jumps[..., 0] *= mesh.is_ring
    hidden = HIDDEN * np.maximum(jumps, np.roll(jumps, -1, axis=-1)) * mesh.widths
    return np.maximum(errors_of(mesh, values), _weighed(mesh, hidden))


def suited(mesh: Mesh, errors: Array, may_join: bool, narrowest: float = 0.0) -> Mesh | None:
    """For `errors` in tolerances. None if the mesh is about as good."""
    ordered = np.sort(errors)
    # Halving the patches above this level would leave the aim, if their errors came down to it.
    totals = np.cumsum(ordered**2) + ordered**2 * np.arange(len(errors))[::-1]
    kept = int(np.searchsorted(totals, AIM**2))
    rest = float((ordered[:kept] ** 2).sum())
    level = np.sqrt((AIM**2 - rest) / max(len(errors) - kept, 1))
    is_idle = errors * 2**mesh.degree < IDLE * min(level, AIM / np.sqrt(len(errors)) * 2)
    factors = np.where(errors > 8 * level, 0.25, np.where(errors > level, 0.5, 1.0))
    if may_join:
        factors = np.where(is_idle, 2.0, np.ones_like(factors))
    least = max(narrowest, NARROWEST * np.abs(mesh.roots).max())
    wanted = np.maximum(mesh.widths * factors, np.minimum(least, mesh.widths))
    is_urgent = errors > level / 8

    def allowed(points: Array, reach: float) -> Array:
        reaches = reach * wanted * is_urgent
        return _widths(points, mesh.points[:-1] - reaches, mesh.points[1:] + reaches, wanted, mesh)

    cuts = np.arange(float(len(mesh.roots))) if may_join else mesh.cuts
    is_lean = may_join and is_idle.mean() < 2 * (1 - SHRUNK)
    if is_lean and (mesh.widths <= 1.5 * allowed(mesh.points, LEAST_REACH)).all():
        return None
    while (is_wide := np.diff(points := mesh.placed(cuts)) > 1.01 * allowed(points, REACH)).any():
        cuts = np.sort(np.append(cuts, (cuts[1:] + cuts[:-1])[is_wide] / 2))
    return None if np.array_equal(cuts, mesh.cuts) else mesh.cut(cuts)


def _widths(points: Array, lows: Array, highs: Array, wanted: Array, mesh: Mesh) -> Array:
    """The most for each patch between the points, if some stretches want these widths."""
    gaps = np.maximum(lows - points[1:, None], points[:-1, None] - highs)
    if mesh.is_ring:
        around = mesh.length - np.maximum(points[1:, None] - lows, highs - points[:-1, None])
        gaps = np.minimum(gaps, around)
    # A mere neighbour may be twice as wide.
    is_beside = gaps > -1e-3 * wanted
    return (wanted * (1 + is_beside) + GRADING * gaps.clip(0)).min(axis=1)
