"""Exponax: ETDRK4 in float64, compiled as one loop that stays in Fourier space."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import exponax as ex
import jax
import numpy as np
from numpy import cos, exp, pi, sin

from benchmarks.arrays import Array
from benchmarks.evolution.problems import ALLEN_CAHN, Evolution
from benchmarks.measure import Answer, Solve

jax.config.update("jax_enable_x64", True)

# The stepper and the initial values of each problem.
SETUPS: dict[str, tuple[Callable[..., Any], Callable[..., Sequence[Array]]]] = {
    "allen-cahn-2d": (
        partial(ex.stepper.reaction.AllenCahn, diffusivity=1e-3),
        lambda x, y: [0.3 * sin(2 * pi * x) * cos(4 * pi * y) + 0.1 * cos(2 * pi * (x + y))],
    ),
    "gray-scott": (
        partial(
            ex.stepper.reaction.GrayScott,
            diffusivity_1=4e-5,
            diffusivity_2=2e-5,
            feed_rate=0.04,
            kill_rate=0.06,
        ),
        lambda x, y: [
            1 - exp(-150 * ((x + 0.05) ** 2 + (y + 0.02) ** 2)) / 2,
            exp(-150 * ((x - 0.05) ** 2 + (y - 0.02) ** 2)) / 2,
        ],
    ),
    "burgers-2d": (
        partial(ex.stepper.Burgers, diffusivity=0.01),
        lambda x, y: [sin(2 * pi * x) * cos(2 * pi * y), 0.3 + cos(2 * pi * x) * sin(2 * pi * y)],
    ),
    "taylor-green-3d": (
        partial(ex.stepper.NavierStokesVelocity, diffusivity=0.02),
        lambda x, y, z: [sin(x) * cos(y) * cos(z), -cos(x) * sin(y) * cos(z), 0 * x],
    ),
}


def prepare(problem: Evolution, grid: int, steps: int) -> Solve:
    """Compile a march of `steps`, a multiple of the snapshots."""
    stepper, start = SETUPS[problem.name]
    *sides, (_, end) = problem.ranges.values()
    low, high = sides[0]
    count = len(sides)

    def initial() -> Array:
        axis = np.linspace(low, high, grid, endpoint=False)
        return np.array(start(*np.meshgrid(*[axis] * count, indexing="ij")))

    def march(u: jax.Array, dt: float) -> jax.Array:
        # These solutions are resolved, so dealiasing would only waste modes.
        step = stepper(count, high - low, grid, dt, order=4, dealiasing_fraction=1.0).step_fourier
        leap = ex.repeat(step, steps // problem.snapshots)
        modes = ex.rollout(leap, problem.snapshots)(ex.fft(u, num_spatial_dims=count))
        return ex.ifft(modes, num_spatial_dims=count, num_points=grid)

    compiled = jax.jit(march).lower(initial(), end / steps).compile()

    def solve() -> Answer:
        return partial(_values, problem, np.asarray(compiled(initial(), end / steps)))

    return solve


@cache
def warm_up() -> None:
    """Pay for the start of the compiler."""
    prepare(ALLEN_CAHN, 8, ALLEN_CAHN.snapshots)()


def _values(problem: Evolution, snapshots: Array, *points: Array) -> Array:
    """The Fourier series through the snapshots (time, unknown, *grid). Shape: (unknown, point)."""
    *places, t = points
    low, high = problem.ranges["x"]
    grid = snapshots.shape[-1]
    waves = 2j * pi * np.fft.fftfreq(grid, (high - low) / grid)
    values = np.empty((snapshots.shape[1], len(t)))
    for index, fields in enumerate(snapshots):
        now = problem.snapshot_of(t) == index
        *others, last = (exp(np.outer(waves, place[now] - low)) for place in places)
        sums = np.fft.fftn(fields, axes=range(1, fields.ndim), norm="forward") @ last
        for factors in reversed(others):
            sums = (sums * factors).sum(-2)
        values[:, now] = sums.real
    return values
