"""One axis of a box: whole waves, applied by FFT, or the nodes of one polynomial between walls."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from math import inf, pi, prod

import numpy as np
import torch
from torch import Tensor

from symde.compiler.program import Axis
from symde.networks.features import Array, gauss
from symde.networks.marched import legendre_table

# The sizes for which an FFT is quick. Each is about a sixth more than the last.
SIZES = np.outer(2 ** np.arange(1, 14), [4, 5, 6, 7]).ravel()
# Data are integrated with so many points in a panel, and so many for each feature.
PANEL, DENSITY = 32, 2.2
# They are projected on so many waves at a time, which bounds the memory.
RUN = 256

# What each wall says of a field: the ratio of its value to its slope, or infinity for the value.
Ratios = tuple[float, float]


def size_for(count: float) -> int:
    return int(SIZES[min(int(np.searchsorted(SIZES, count)), len(SIZES) - 1)])


def along(matrix: Tensor, x: Tensor, dim: int) -> Tensor:
    """The product with a matrix along one dimension."""
    if x.is_complex() and not matrix.is_complex():
        return torch.view_as_complex(along(matrix, torch.view_as_real(x), dim % x.ndim))
    dim, x = dim % x.ndim, x.to(matrix.dtype)
    if dim == x.ndim - 1:
        return x @ matrix.T
    flat = x.reshape(-1, x.shape[dim], prod(x.shape[dim + 1 :]))
    return (matrix @ flat).view(*x.shape[:dim], -1, *x.shape[dim + 1 :])


class Line:
    """`nodes` are where fields are read, and `modes` counts what a function holds along it."""

    nodes: Tensor
    modes: int

    def __init__(self, about: Axis, count: int, device: torch.device) -> None:
        self.about, self.count, self.device = about, count, device
        self.length = about.high - about.low

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self.device)

    def quadrature(self, more: int) -> tuple[Array, Array]:
        """Places in [0, 1], in panels that keep to the edges of the data; and their weights."""
        shares = np.linspace(0, 1, int((DENSITY * self.count + more) / PANEL) + 2)
        shares = shares if self.about.periodic else np.sin(pi / 2 * shares) ** 2
        edges = np.union1d(shares, (np.array(self.about.edges) - self.about.low) / self.length)
        (nodes, weights), widths = gauss(PANEL), np.diff(edges)[:, None]
        return (edges[:-1, None] + widths * (nodes + 1) / 2).ravel(), (widths * weights).ravel()


class Waves(Line):
    """Along the last axis, a wave stands for its conjugate too. The shortest is left out."""

    def __init__(self, about: Axis, count: int, device: torch.device, is_last: bool) -> None:
        super().__init__(about, count, device)
        self.is_last = is_last
        self.waves = (np.fft.rfftfreq if is_last else np.fft.fftfreq)(count, 1 / count).round()
        self.modes, self.is_kept = len(self.waves), np.abs(self.waves) < count / 2
        self.nodes = self.tensor(about.low + self.length / count * np.arange(count))
        self.weights = np.where(self.waves > 0, 1.0 + is_last, 1.0)
        self.degrees = np.abs(self.waves).astype(np.int64)

    def factors(self, order: int) -> np.ndarray:
        return (2 * pi / self.length * self.waves) ** order * 1j**order

    def projection(self, places: Array, weights: Array) -> Iterator[Tensor]:
        """The rows of the matrix from values at those places to the modes, a run at a time."""
        for run in np.array_split(np.arange(self.modes), self.modes // RUN + 1):
            angles = self.tensor(np.outer(-2 * pi * self.waves[run], places))
            yield torch.polar(self.tensor(np.outer(self.is_kept[run], weights)), angles)

    def carried(self, x: Tensor, dim: int, other: "Waves") -> Tensor:
        half = min(self.count, other.count) // 2
        new = x.new_zeros(*x.shape[:dim], other.modes, *x.shape[dim + 1 :])
        new.narrow(dim, 0, half).copy_(x.narrow(dim, 0, half))
        if not self.is_last:
            new.narrow(dim, 1 - half, half - 1).copy_(x.narrow(dim, 1 - half, half - 1))
        return new


class Walls(Line):
    """At Lobatto's nodes, collocation is Galerkin's method with a diagonal mass."""

    def __init__(self, about: Axis, count: int, device: torch.device) -> None:
        super().__init__(about, count, device)
        self.modes, self.degrees = count, np.arange(count)
        self.places, self.weights, self._slopes, self._series = _lobatto(count)
        self.nodes = self.tensor(about.low + self.length * self.places)
        self.slopes, self.series = (
            self.tensor(self._slopes / self.length),
            self.tensor(self._series),
        )
        self._curvatures: dict[Ratios, Tensor] = {}

    def curvatures(self, ratios: Ratios) -> Tensor:
        """The second derivative, less what a flux condition misses over its node's weight."""
        if ratios not in self._curvatures:
            matrix = self._slopes @ self._slopes
            for end, sign, ratio in zip((0, -1), (-1, 1), ratios, strict=True):
                if ratio != inf:
                    matrix[end] -= sign * self._slopes[end] / self.weights[end]
                    matrix[end, end] -= ratio * self.length / self.weights[end]
            self._curvatures[ratios] = self.tensor(matrix / self.length**2)
        return self._curvatures[ratios]

    @cached_property
    def wall_weight(self) -> float:
        return self.weights[0] * self.length

    def eigen(self, ratios: Ratios) -> tuple[Array, Tensor, Tensor]:
        """The eigenvalues of that, and the matrices into and out of its modes."""
        low, high = (own * self.length for own in ratios)
        values, into, back = _eigen(self.count, low, high)
        return -values / self.length**2, self.tensor(into), self.tensor(back)

    def projection(self, places: Array, weights: Array) -> Iterator[Tensor]:
        moments = (legendre_table(places, self.count) * weights[:, None]).T
        yield self.tensor(legendre_table(self.places, self.count) @ moments)

    def carried(self, x: Tensor, dim: int, other: "Walls") -> Tensor:
        return along(self.tensor(_carrier(self.count, other.count)), x, dim)


@lru_cache(maxsize=32)
def _lobatto(count: int) -> tuple[Array, Array, Array, Array]:
    """On [0, 1]: the nodes, their weights, and from values there to slopes and to the series."""
    from scipy.special import eval_legendre, roots_jacobi

    nodes = np.concatenate([[-1], roots_jacobi(count - 2, 1, 1)[0], [1]])
    last = eval_legendre(count - 1, nodes)
    weights = 1 / (count * (count - 1) * last**2)
    slopes = (
        2 * np.outer(last, 1 / last) / (np.subtract.outer(nodes, nodes) + np.diag([inf] * count))
    )
    slopes -= np.diag(slopes.sum(axis=1))
    places = (nodes + 1) / 2
    return places, weights, slopes, np.linalg.inv(legendre_table(places, count)).astype(float)


@lru_cache(maxsize=32)
def _carrier(old: int, new: int) -> Array:
    """By interpolation, which keeps the values on the walls."""
    return legendre_table(_lobatto(new)[0], old) @ _lobatto(old)[3]


@lru_cache(maxsize=32)
def _eigen(count: int, low: float, high: float) -> tuple[Array, Array, Array]:
    _, weights, slopes, _ = _lobatto(count)
    stiffness = slopes.T @ (weights[:, None] * slopes)
    stiffness[[0, -1], [0, -1]] += np.nan_to_num([low, high], posinf=0.0)
    free, roots = slice(int(low == inf), count - (high == inf)), np.sqrt(weights)
    values, vectors = np.linalg.eigh((stiffness / np.outer(roots, roots))[free, free])
    values[0] *= bool(low or high)
    modes = np.zeros((count, len(values)))
    modes[free] = vectors
    return values, modes.T * roots, modes / roots[:, None]
