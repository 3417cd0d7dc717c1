"""Polynomial maps of a high degree, which stand for the curved edges and faces of a CAD part."""

from dataclasses import dataclass
from functools import cache
from math import factorial

import numpy as np

from symde.meshing import simplex
from symde.meshing.simplex import Array, Indices
from symde.meshing.straight import bisect, distinct, keys, lookup

# Higher follows a face more closely, until the mesher's projections fail near its poles.
DEGREE = 16
NEWTON_STEPS = 3
# An edge or a face that strays less than this from a line or a plane is straight.
STRAIGHT = 1e-11
BATCH = 64


@dataclass(frozen=True, eq=False)
class Charts:
    """Curved edges or triangles by their `corners`, with the `nodes` of their maps.

    `doubts` says how far each may lie from the part.
    """

    corners: Indices
    nodes: Array
    doubts: Array

    def parts(self, count: int) -> "Charts":
        """The parts with so many corners that are curved, each once."""
        own, numbers = distinct(self.corners, count)
        owner = np.unique(numbers, return_index=True)[1] // numbers.shape[1]
        held = own[:, :, None] == self.corners[owner][:, None]
        whole = simplex.lattice(self.corners.shape[1] - 1, DEGREE)
        nodes = self.nodes[
            owner[:, None], _places(whole, simplex.lattice(count - 1, DEGREE) @ held)
        ]
        offsets = nodes - nodes[:, :1]
        span = np.linalg.qr(offsets[:, 1:count].swapaxes(1, 2))[0]
        curved = abs(offsets - offsets @ span @ span.swapaxes(1, 2)).max(axis=(1, 2)) > STRAIGHT
        return Charts(own[curved], nodes[curved], self.doubts[owner[curved]])

    def joined(self, other: "Charts") -> "Charts":
        """With those of the others that it lacks."""
        new = ~np.isin(keys(other.corners), keys(self.corners))
        return Charts(
            *(np.concatenate([a, vars(other)[name][new]]) for name, a in vars(self).items())
        )

    def halved(self, edges: Indices, first: int) -> "Charts":
        """The pieces that `straight.bisect` makes of them."""
        corners, origin = bisect(self.corners, edges, first)
        corners, nodes = np.sort(corners), self.nodes[origin]
        ends = np.vstack([np.arange(first).repeat(2).reshape(-1, 2), edges])
        shares = (ends[corners, :, None] == self.corners[origin, None, None]).mean(axis=2)
        for own in np.unique(shares[corners[:, -1] >= first], axis=0):
            chosen = (shares == own).all(axis=(1, 2))
            nodes[chosen] = _piece(len(own), tuple(own.ravel())) @ nodes[chosen]
        return Charts(corners, nodes, self.doubts[origin])

    def feet(self, points: Array, shares: Array, steps: int = NEWTON_STEPS) -> Array:
        """The nearest point of its chart to each of the points, which is near those shares."""
        found, (lower, table) = np.empty_like(points), _casteljau(shares.shape[-1])
        for rows in (slice(at, at + BATCH) for at in range(0, len(points), BATCH)):
            nodes = self.nodes[rows]
            weights = (table @ (nodes - nodes[:, :1])).reshape(len(nodes), len(lower), -1)
            own = shares[None]
            for _ in range(steps + 1):
                # The last step of de Casteljau's scheme gives the tangents too.
                last = (_bernstein(lower, own) @ weights).reshape(len(nodes), *shares.shape, -1)
                found[rows] = nodes[:, :1] + (own[..., None] * last).sum(axis=2)
                tangents = DEGREE * (last[:, :, 1:] - last[:, :, :1])
                pull = tangents @ (points[rows] - found[rows])[..., None]
                step = np.linalg.solve(tangents @ tangents.swapaxes(2, 3), pull)[..., 0]
                own = own + np.concatenate([-step.sum(axis=2, keepdims=True), step], axis=2)
        return found


def _bernstein(orders: Indices, shares: Array) -> Array:
    degree = int(orders[0].sum())
    powers = np.ones((degree + 1, *shares.T.shape))
    for own in range(1, degree + 1):
        powers[own] = powers[own - 1] * shares.T / own
    found = float(factorial(degree)) * powers[orders[:, 0], 0]
    for corner in range(1, shares.shape[-1]):
        found *= powers[orders[:, corner], corner]
    return found.T


def _places(orders: Indices, wanted: Indices) -> Indices:
    return lookup(keys(orders), keys(wanted))


@cache
def _casteljau(count: int) -> tuple[Indices, Array]:
    """The orders of one degree less, and from nodes to their weights toward each corner."""
    lower, whole = (simplex.lattice(count - 1, own) for own in (DEGREE - 1, DEGREE))
    inverse = np.asarray(np.linalg.inv(_bernstein(whole, simplex.nodes(count - 1, DEGREE))), float)
    return lower, inverse[_places(whole, lower[:, None] + np.eye(count, dtype=int)).ravel()]


@cache
def _piece(count: int, corners: tuple[float, ...]) -> Array:
    return simplex.values(
        DEGREE, simplex.nodes(count - 1, DEGREE) @ np.reshape(corners, (count, -1))
    )
