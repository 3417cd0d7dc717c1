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

# A ball is its centre and then its radius.
Ball = tuple[float, ...]
COLD_HOLES = tuple((x, y, 0.1) for x in (0.2, 0.8) for y in (0.2, 0.8))
CAVITIES = ((0.4, 0.3, 0.6, 0.2), (0.6, 0.7, 0.6, 0.2), (0.2, 0.8, 0.7, 0.1), (0.6, 0.2, 0.3, 0.1))
# Schäfer and Turek (1996), case 2D-1. The drag coefficient is 2/(mean speed² × diameter) forces.
CYLINDER = (0.2, 0.2, 0.05)
CHANNEL_LENGTH, CHANNEL_WIDTH = 2.2, 0.41
CHANNEL_VISCOSITY = 1e-3
PEAK_INFLOW = 0.3
DRAG_PER_FORCE = 500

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


def cavity_potential(x: Any, y: Any, z: Any, library: Any = np) -> Any:
    return sum(
        r / library.sqrt((x - a) * (x - a) + (y - b) * (y - b) + (z - c) * (z - c))
        for a, b, c, r in CAVITIES
    )


def snapshot_times(end: float) -> Array:
    return np.linspace(0, end, SNAPSHOTS + 1)[1:]


def snapshot_index(t: Array, end: float) -> Array:
    return np.rint(t / end * SNAPSHOTS).astype(int) - 1
