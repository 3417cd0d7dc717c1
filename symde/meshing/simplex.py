"""Polynomials on a segment, a triangle or a tetrahedron: nodes, tables and quadrature.

Points are barycentric, of shape (..., corner). Slopes are taken along all but the first of those
coordinates, so that they are the slopes on the unit simplex.
"""

from functools import cache
from itertools import product
from math import factorial

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_jacobi

Array = NDArray[np.float64]
Indices = NDArray[np.int64]

COMPLEX_STEP = 1e-30


@cache
def lattice(dimension: int, degree: int) -> Indices:
    """The multi-index of each node, with the corners first and the inner nodes last."""
    tails = (own for own in product(range(degree + 1), repeat=dimension) if sum(own) <= degree)
    found = [(degree - sum(own), *own) for own in tails]
    return np.array(sorted(found, key=lambda own: (np.count_nonzero(own), [-k for k in own])))


@cache
def nodes(dimension: int, degree: int) -> Array:
    """Isaac's recursive nodes. They are symmetric, and on a facet they are the facet's own."""
    return np.array([_node(tuple(own)) for own in lattice(dimension, degree).tolist()])


@cache
def _node(index: tuple[int, ...]) -> Array:
    degree = sum(index)
    if len(index) == 1 or not degree:
        return np.full(len(index), 1 / len(index))
    weights = _lobatto(degree)[[degree - own for own in index]]
    facets = [np.insert(_node(index[:i] + index[i + 1 :]), i, 0) for i in range(len(index))]
    return weights @ facets / weights.sum()


@cache
def _lobatto(degree: int) -> Array:
    inner = roots_jacobi(degree - 1, 1, 1)[0] if degree > 1 else []
    return (np.array([-1, *inner, 1]) + 1) / 2


def inside(dimension: int) -> Array:
    """A point in each facet, and then one in the simplex, off all lines of symmetry."""
    weights = np.vstack([1 - np.eye(dimension + 1), np.ones(dimension + 1)])
    weights *= np.log(np.arange(5, 6 + dimension))
    return weights / weights.sum(axis=1, keepdims=True)


def orthogonal(degree: int, points: Array) -> Array:
    """Dubiner's polynomials, orthonormal in the mean, with orders `lattice[:, 1:]`."""
    dimension = points.shape[-1] - 1
    orders = lattice(dimension, degree)[:, 1:]
    values, before = np.full(len(orders), factorial(dimension) ** -0.5), 0 * orders[:, 0]
    for axis in range(dimension):
        whole = points[..., : axis + 2].sum(axis=-1, keepdims=True)
        x = 2 * points[..., axis + 1, None] - whole
        a = 2 * np.arange(degree + 1 if axis else 1) + axis
        rows = [np.ones_like(x * a), ((a + 2) * x + a * whole) / 2]
        for n in range(2, degree + 1):
            c = 2 * n + a
            rise = (c - 1) * (c * (c - 2) * x + a**2 * whole) * rows[-1]
            fall = 2 * (n + a - 1) * (n - 1) * c * whole**2 * rows[-2]
            rows.append((rise - fall) / (2 * n * (n + a) * (c - 2)))
        own = np.stack(rows, axis=-1)[..., before, orders[:, axis]]
        before = before + orders[:, axis]
        values = values * own * np.sqrt(2 * before + axis + 1)
    return values


@cache
def analysis(dimension: int, degree: int) -> Array:
    """From the values at the nodes to the weights of the orthogonal polynomials."""
    return np.asarray(np.linalg.inv(orthogonal(degree, nodes(dimension, degree))), float)


def values(degree: int, points: Array) -> Array:
    """Each node's Lagrange polynomial at the points. Shape: (..., node)."""
    return orthogonal(degree, points) @ analysis(points.shape[-1] - 1, degree)


def jets(degree: int, points: Array) -> Array:
    """As `values`, followed by the slopes. Shape: (value and slopes, ..., node)."""
    dimension = points.shape[-1] - 1
    steps = np.eye(dimension + 1)[1:] - np.eye(dimension + 1)[0]
    moved = [orthogonal(degree, points + 1j * COMPLEX_STEP * step) for step in steps]
    parts = [moved[0].real, *(own.imag / COMPLEX_STEP for own in moved)]
    return np.stack(parts) @ analysis(dimension, degree)


@cache
def quadrature(dimension: int, count: int) -> tuple[Array, Array]:
    """Collapsed Gauss-Jacobi points, exact to degree 2*count - 1, with weights that sum to one."""
    points, weights = np.ones((1, 1)), np.ones(1)
    for axis in range(dimension):
        x, own = roots_jacobi(count, axis, 0)
        shares = (x[:, None, None] + 1) / 2
        last = np.broadcast_to(shares, (count, len(points), 1))
        points = np.concatenate([(1 - shares) * points, last], axis=2).reshape(-1, axis + 2)
        weights = np.outer(own / own.sum(), weights).ravel()
    return points, weights
