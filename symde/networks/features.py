"""The hidden layer of a patch: whitened sines on [-1, 1], with an affine skip connection.

Sines of low frequency are nearly dependent, and whitening their values would lose most digits.
They are whitened in their Legendre expansions instead, which are known in closed form. Feature k
then is the k-th Legendre polynomial plus a small tail of degree `width` and above, and it is
evaluated through that expansion.
"""

from functools import cache

import numpy as np
import torch
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.float64]

# Degrees past the width that the expansions keep. What they drop is under 1e-8 of the last feature.
TAIL_DEGREES = 12


@cache
def gauss(count: int) -> tuple[Array, Array]:
    """Gauss nodes on [-1, 1], and weights that sum to one."""
    nodes, weights = legendre.leggauss(count)
    return nodes, weights / 2


def frequencies(width: int) -> Array:
    """The frequencies of a layer of even `width`: each gives a sine and a cosine.

    A wider band resolves waves with fewer features; this one is the widest that still holds
    low powers of x to rounding, which small patches need.
    """
    nodes = gauss(width - 2)[0]
    return width**2 / 110 * min(1.0, width / 16) ** 2 * nodes[nodes > 0]


@cache
def expansion(width: int, order: int = 0) -> Array:
    """Chebyshev coefficients of the features' derivatives. Shape: (degree, feature)."""
    degrees = width + TAIL_DEGREES
    if order:
        return np.pad(chebyshev.chebder(expansion(width, order - 1)), ((0, 1), (0, 0)))
    series = np.eye(degrees, width)
    waves = _legendre_series_of_waves(frequencies(width), degrees)
    for parity in (0, 1):
        head, tail = slice(2 + parity, width, 2), slice(width + parity, None, 2)
        size = np.abs(waves[head]).max(axis=1, keepdims=True)
        series[tail, head] = np.linalg.solve((waves[head] / size).T, waves[tail].T).T / size.T
    return _legendre_to_chebyshev(degrees) @ (series * np.sqrt(2 * np.arange(width) + 1))


def _legendre_series_of_waves(omega: Array, degrees: int) -> Array:
    """Even rows expand cos(omega x), odd rows sin(omega x). Shape: (degree, frequency)."""
    n = np.arange(degrees)[:, None]
    # The power series of the spherical Bessel function keeps tiny values relatively accurate.
    term: Array = np.where(n > 0, omega / (2 * n + 1), 1.0).cumprod(axis=0)
    bessel = term.copy()
    for k in range(1, 40):
        term = term * -(omega**2) / (2 * k * (2 * n + 2 * k + 1))
        bessel += term
    return (-1.0) ** (n // 2) * (2 * n + 1) * bessel


def _legendre_to_chebyshev(degrees: int) -> Array:
    binomials = np.cumprod([1.0] + [(2 * k - 1) / (2 * k) for k in range(1, degrees)])
    matrix = np.zeros((degrees, degrees))
    for n in range(degrees):
        k = np.arange(n + 1)
        np.add.at(matrix[:, n], np.abs(n - 2 * k), binomials[k] * binomials[n - k])
    return matrix


def tabulate(width: int, positions: Array, order: int = 0) -> Array:
    """The features' derivatives at positions in [-1, 1]. Shape: (..., feature)."""
    return chebyshev.chebvander(positions, width + TAIL_DEGREES - 1) @ expansion(width, order)


def chebyshev_rows(width: int, positions: Tensor) -> Tensor:
    """The polynomials in which `expansion` is written, differentiably. Shape: (degree, ...)."""
    rows = torch.stack([torch.ones_like(positions), positions])
    while (missing := width + TAIL_DEGREES - len(rows)) > 0:
        count = min(missing, len(rows) - 1)
        mirrored = rows[len(rows) - 1 - count : -1].flip(0)
        rows = torch.cat([rows, torch.addcmul(-mirrored, rows[1 : count + 1], rows[-1], value=2)])
    return rows
