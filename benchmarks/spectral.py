"""The evolving PDEs as ODEs for the coefficients of a sine or Fourier series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import pi
from scipy import fft

from benchmarks import equations
from benchmarks.arrays import Array
from benchmarks.equations import PROFILES, snapshot_index


@dataclass(frozen=True)
class Series:
    """c' = linear*c + rest(c) from c = start, where u is the real part of c @ modes(x)."""

    start: Array
    linear: Array
    rest: Callable[[Array], Array | float]
    modes: Callable[[Array], Array]

    def values(self, snapshots: Array, end: float, x: Array, t: Array) -> Array:
        """Sum the series at the points. Shapes: (snapshot, coefficient) to (point,)."""
        rows = zip(snapshot_index(t, end), x, strict=True)
        return np.array([(snapshots[row] @ self.modes(at)).real for row, at in rows])


def burgers(size: int) -> Series:
    """The solution is odd, so `size` cells cover only [0, 1]."""
    k, start = _sines("burgers", size, 1)
    slope, squares = k / (2 * size), np.zeros(size + 1)

    def advection(c: Array) -> Array:
        squares[1:-1] = (fft.dst(c, 1) / 2) ** 2
        return slope * fft.dct(squares, 1)[1:-1]

    return Series(start, -equations.BURGERS_VISCOSITY * k**2, advection, lambda x: np.sin(k * x))


def heat(size: int) -> Series:
    k, start = _sines("heat", size, 1)
    return Series(start, -equations.HEAT_DIFFUSION * k**2, lambda c: 0.0, lambda x: np.sin(k * x))


def wave(size: int) -> Series:
    """Each coefficient is complex, and its imaginary part carries the velocity."""
    k, start = _sines("wave", size, pi)
    return Series(start.astype(complex), 1j * k, lambda c: 0.0, lambda x: np.sin(k * x))


def allen_cahn(size: int) -> Series:
    k = pi * np.arange(size // 2 + 1)

    def reaction(c: Array) -> Array:
        u = fft.irfft(c, norm="forward")
        return fft.rfft(-5 * u * u * u, norm="forward")

    # The profile has a kink at the seam. Sampling it on the grid would cap the order at two, so
    # two finer samplings are extrapolated.
    coarse, fine = (_fourier("allen-cahn", n * size)[: len(k)] for n in (4, 8))
    linear = 5 - equations.ALLEN_CAHN_DIFFUSION * k**2
    return Series((4 * fine - coarse) / 3, linear, reaction, _waves(k))


def kdv(size: int) -> Series:
    k = pi * np.arange(size // 2 + 1)
    slope = -0.5j * k

    def advection(c: Array) -> Array:
        return slope * fft.rfft(fft.irfft(c, norm="forward") ** 2, norm="forward")

    linear = 1j * equations.KDV_DISPERSION * k**3
    return Series(_fourier("kdv", size), linear, advection, _waves(k))


SERIES = {"burgers": burgers, "allen-cahn": allen_cahn, "kdv": kdv, "heat": heat, "wave": wave}


def _sines(name: str, size: int, length: float) -> tuple[Array, Array]:
    """The wavenumbers on [0, length], and the coefficients of the profile."""
    n = np.arange(1, size)
    return n * pi / length, fft.dst(PROFILES[name](n * length / size), 1) / size


def _fourier(name: str, size: int) -> Array:
    return fft.rfft(PROFILES[name](np.linspace(-1, 1, size, endpoint=False)), norm="forward")


def _waves(k: Array) -> Callable[[Array], Array]:
    weight = np.r_[1, np.full(len(k) - 2, 2), 1]
    return lambda x: weight * np.exp(1j * k * (x + 1))
