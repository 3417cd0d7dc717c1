"""The evolutions: the text that symde reads, and where answers are scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.arrays import Array
from benchmarks.problems import POINTS, Problem, outside, spring_chain

PIPES = ((2, 0, 1), (-2, 0, 1), (0, 2, 0.4))
MASSES = 1000


def _unknown(*points: Array) -> Array:
    raise LookupError("The truth of an evolution comes from its contest.")


@dataclass(frozen=True)
class Evolution(Problem):
    """Time is the last of the ranges, and starts at zero."""

    snapshots: int = 5
    # Whether all unknowns make one vector, whose error counts in place of the worst unknown's.
    is_pooled: bool = False

    @property
    def times(self) -> Array:
        return np.linspace(*self.ranges["t"], self.snapshots + 1)[1:]

    @cached_property
    def points(self) -> Array:
        """Shape: (variable, point). Random places, each at one of the times."""
        if not self.is_pde:
            return self.times[None]
        low, high = np.array(list(self.ranges.values()))[:-1].T
        places = np.random.default_rng(0).uniform(low, high, (POINTS, len(low)))
        if self.on_disc:
            places = places[np.linalg.norm(places, axis=1) < 1]
        for *centre, radius in self.holes:
            places = places[np.linalg.norm(places - centre, axis=1) > radius]
        return np.vstack([places.T, np.resize(self.times, len(places))])

    def snapshot_of(self, t: Array) -> Array:
        return np.searchsorted(self.times, t)

    def error(self, values: Array | Sequence[Array]) -> float:
        if not self.is_pooled:
            return super().error(values)
        return float(np.linalg.norm(values - self.truth) / np.linalg.norm(self.truth))


ALLEN_CAHN = Evolution(
    "allen-cahn-2d",
    "u_t = lap(u)/1000 + u - u^3; periodic x, y; x, y in [0, 1]; t in [0, 10];"
    "u = 0.3*sin(2*pi*x)*cos(4*pi*y) + 0.1*cos(2*pi*(x + y)) at t = 0",
    {"x": (0, 1), "y": (0, 1), "t": (0, 10)},
    _unknown,
)
GRAY_SCOTT = Evolution(
    "gray-scott",
    "u_t = 4e-5*lap(u) - u*v^2 + F*(1 - u); v_t = 2e-5*lap(v) + u*v^2 - (F + k)*v;"
    "F = 0.04; k = 0.06; periodic x, y; x, y in [-0.5, 0.5]; t in [0, 400];"
    "u = 1 - exp(-150*((x + 0.05)^2 + (y + 0.02)^2))/2 at t = 0;"
    "v = exp(-150*((x - 0.05)^2 + (y - 0.02)^2))/2 at t = 0",
    {"x": (-0.5, 0.5), "y": (-0.5, 0.5), "t": (0, 400)},
    _unknown,
    ("u", "v"),
)
BURGERS = Evolution(
    "burgers-2d",
    "u_t + u*u_x + v*u_y = nu*lap(u); v_t + u*v_x + v*v_y = nu*lap(v); nu = 0.01;"
    "periodic x, y; x, y in [0, 1]; t in [0, 0.5];"
    "u = sin(2*pi*x)*cos(2*pi*y) at t = 0; v = 0.3 + cos(2*pi*x)*sin(2*pi*y) at t = 0",
    {"x": (0, 1), "y": (0, 1), "t": (0, 0.5)},
    _unknown,
    ("u", "v"),
)
TAYLOR_GREEN = Evolution(
    "taylor-green-3d",
    "".join(
        f"{q}_t + u*{q}_x + v*{q}_y + w*{q}_z + p_{axis} = nu*lap({q});"
        for q, axis in zip("uvw", "xyz", strict=True)
    )
    + "u_x + v_y + w_z = 0; nu = 0.02; periodic x, y, z; x, y, z in [0, 2*pi]; t in [0, 2];"
    "(u, v, w) = (sin(x)*cos(y)*cos(z), -cos(x)*sin(y)*cos(z), 0) at t = 0",
    {**dict.fromkeys("xyz", (0, 2 * np.pi)), "t": (0, 2)},
    _unknown,
    ("u", "v", "w"),
)
HEATED_HOLES = Evolution(
    "heated-holes",
    f"u_t = lap(u); x in [-4, 4]; y in [-3, 3]; {outside(PIPES)}; t in [0, 3]; u = 0 at t = 0;"
    "u_n + u = 0.1 on x = -4 or x = 4 or y = -3 or y = 3; u_n + u = 5 on rest",
    {"x": (-4, 4), "y": (-3, 3), "t": (0, 3)},
    _unknown,
    holes=PIPES,
)
STRUCK_DRUM = Evolution(
    "struck-drum",
    "u_tt = lap(u); u = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1]; t in [0, 3];"
    "u = exp(-60*((x - 0.3)^2 + y^2)) at t = 0; u_t = 0 at t = 0",
    {"x": (-1, 1), "y": (-1, 1), "t": (0, 3)},
    _unknown,
    on_disc=True,
)
NEURON = Evolution(
    "neuron",
    "V' = 10 - 120*m^3*h*(V - 50) - 36*n^4*(V + 77) - 0.3*(V + 54.387);"
    "m' = 0.1*(V + 40)/(1 - exp(-(V + 40)/10))*(1 - m) - 4*exp(-(V + 65)/18)*m;"
    "h' = 0.07*exp(-(V + 65)/20)*(1 - h) - h/(1 + exp(-(V + 35)/10));"
    "n' = 0.01*(V + 55)/(1 - exp(-(V + 55)/10))*(1 - n) - 0.125*exp(-(V + 65)/80)*n;"
    "V(0) = -65; m(0) = 0.053; h(0) = 0.596; n(0) = 0.318; t in [0, 500]",
    {"t": (0, 500)},
    _unknown,
    ("V", "m", "h", "n"),
    # Enough for some to fall on the spikes, where the error is.
    snapshots=500,
)
CHAIN = Evolution(
    "chain",
    spring_chain(MASSES, 20),
    {"t": (0, 20)},
    _unknown,
    tuple(f"q[{i + 1}]" for i in range(MASSES)),
    is_pooled=True,
)
