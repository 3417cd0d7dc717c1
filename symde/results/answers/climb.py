"""The highest point of a function of several variables, on the unit cube.

The function takes points (point, axis), and is -inf where it has no value.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Function = Callable[[NDArray], NDArray]

# Of the highest samples, those that top their neighbours are climbed from.
HIGHEST, MOST_STARTS = 12_000, 512
ROUNDS = 140
# A cloud keeps this many points for each variable, and draws so many times more.
KEPT, DRAWN = 5, 10
# A cloud is this much wider than the points that were kept. With less, it may close too soon.
WIDENED = 1.5
# After the free rounds a cloud must shrink by this in each: on a ring of tops it never would.
FREE_ROUNDS, SHRINK = 25, 0.86
# A cloud is given up if it lies below the best by this many times the spread of its values.
HOPELESS = 8.0
DIFFERENCE = 1e-6


def starts(points: NDArray, values: NDArray, most: int = MOST_STARTS) -> NDArray:
    """The rows of the samples that are higher than those next to them, highest first."""
    from scipy.spatial import KDTree

    rows = np.argsort(-values, kind="stable")[:HIGHEST]
    rows = rows[values[rows] > -np.inf]
    near = KDTree(points).query(points[rows], min(3 ** points.shape[1], len(points)))[1]
    return rows[values[rows] >= values[near.reshape(len(rows), -1)].max(axis=1)][:most]


@np.errstate(all="ignore")
def by_clouds(function: Function, points: NDArray, values: NDArray, radius: float) -> NDArray:
    """Around each start, a cloud of points takes the shape of its best ones, and shrinks.

    That needs no slope, so ridges, kinks, curved sides and corners are all alike to it.
    """
    random, size = np.random.default_rng(0), points.shape[1]
    kept, shapes = KEPT * size, np.tile(radius * np.eye(size), (len(points), 1, 1))
    best, heights = points[:, None].repeat(kept, 1), np.full((len(points), kept), -np.inf)
    heights[:, 0], centres = values, points
    for turn in range(ROUNDS):
        draws = random.standard_normal((len(best), DRAWN * kept, size))
        trials = (centres[:, None] + draws @ shapes).clip(0, 1)
        found = function(trials.reshape(-1, size)).reshape(len(best), -1)
        limit = 0.3 * SHRINK ** max(turn - FREE_ROUNDS, 0)
        heights[np.abs(best - best[:, :1]).max(axis=2) > 3 * limit] = -np.inf
        trials, found = np.hstack([best, trials]), np.hstack([heights, found])
        order = np.argsort(-found, axis=1, kind="stable")[:, :kept]
        best = np.take_along_axis(trials, order[:, :, None], 1)
        heights = np.take_along_axis(found, order, 1)
        best = np.where(heights[:, :, None] > -np.inf, best, best[:, :1])
        # Measured from the old centre, so that a cloud on the move stretches along its way.
        moves = np.hstack([(best - centres[:, None]) * WIDENED / kept**0.5, 0.15 * shapes])
        _, widths, axes = np.linalg.svd(moves, full_matrices=False)
        shapes, centres = np.fmin(widths, limit)[:, :, None] * axes, best.mean(axis=1)
        spreads, top = heights[:, 0] - heights[:, -1], heights[:, 0].max()
        is_level = spreads <= 1e-15 * abs(top)
        if (is_level | (widths[:, 0] < 1e-15)).all():
            break
        alive = (heights[:, 0] + HOPELESS * spreads >= top) & ~(is_level & (heights[:, 0] < top))
        alive |= (turn < 2) | (heights[:, 0] == top)
        rows = np.flatnonzero(alive)
        rows = rows[np.argsort(-heights[rows, 0])][: max(3, MOST_STARTS >> max(turn // 2 - 2, 0))]
        best, heights, shapes, centres = (own[rows] for own in (best, heights, shapes, centres))
    return best[heights[:, 0].argmax(), 0]


def by_slopes(function: Function, margins: Function | None, point: NDArray) -> NDArray:
    """For many variables. The function has values on all the cube, and `margins` must be >= 0."""
    from scipy.optimize import minimize

    def jet(of: Function, at: NDArray) -> tuple[float, NDArray]:
        steps = DIFFERENCE * np.eye(len(at))
        up, down = (at + steps).clip(0, 1), (at - steps).clip(0, 1)
        found = of(np.vstack([at, up, down]))
        return found[0], (found[1 : 1 + len(at)] - found[1 + len(at) :]) / np.diag(up - down)

    size = max(np.abs(jet(function, point)[1]).max(), 1e-300)
    side = margins and {
        "type": "ineq",
        "fun": lambda at: margins(at[None])[0],
        "jac": lambda at: jet(margins, at)[1],
    }
    found = minimize(
        lambda at: jet(lambda own: -function(own) / size, at),
        point,
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(point),
        constraints=side or (),
        options={"ftol": 1e-15, "maxiter": 200},
    )
    return np.asarray(found.x).clip(0, 1)
