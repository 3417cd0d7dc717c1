"""The coefficients and data of the problems, for the solvers that do not read text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import cos, pi, sin

from benchmarks.arrays import Array

BURGERS_VISCOSITY = 0.01 / pi
ALLEN_CAHN_DIFFUSION = 1e-4
KDV_DISPERSION = 0.022**2
HEAT_DIFFUSION = 0.1
KOVASZNAY_VISCOSITY = 1 / 40
WAVENUMBER = 100
LAYER_WIDTH = 1e-4
DRUM_GUESS = 5

# An evolving PDE is scored at this many evenly spaced times, so a stepper need keep no others.
SNAPSHOTS = 100

PROFILES: dict[str, Callable[[Array], Array]] = {
    "burgers": lambda x: -sin(pi * x),
    "allen-cahn": lambda x: x**2 * cos(pi * x),
    "kdv": lambda x: cos(pi * x),
    "heat": lambda x: sin(pi * x) + 0.3 * sin(4 * pi * x),
    "wave": sin,
    "inverse": lambda x: sin(pi * x),
}

# The right side and the start of each system of ODEs. The sides take numbers or tensors.
SYSTEMS: dict[str, tuple[Callable[..., Sequence[Any]], tuple[float, ...]]] = {
    "oscillator": (lambda z, v: (v, -z - 0.1 * v), (0, 0.9)),
    "lorenz": (lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z), (1, 1, 1)),
}


def poisson_source(x: Any, y: Any, library: Any = np) -> Any:
    return 2 * pi**2 * library.sin(pi * x) * library.sin(pi * y)


def disc_source(x: Any, y: Any, library: Any = np) -> Any:
    return library.exp(x) * (3 + 4 * x + x**2 + y**2)


def snapshot_times(end: float) -> Array:
    return np.linspace(0, end, SNAPSHOTS + 1)[1:]


def snapshot_index(t: Array, end: float) -> Array:
    return np.rint(t / end * SNAPSHOTS).astype(int) - 1
