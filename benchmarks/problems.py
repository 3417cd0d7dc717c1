"""The problems: the text that symde reads, where answers are scored, and what is right there."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy import cos, cosh, exp, pi, sin

from benchmarks import references
from benchmarks.arrays import Array
from benchmarks.equations import (
    CAVITIES,
    LAYER_WIDTH,
    SNAPSHOTS,
    WAVENUMBER,
    Ball,
    cavity_potential,
)

POINTS = 2000
SENSORS = np.linspace(-1, 1, 10)


@dataclass(frozen=True)
class Problem:
    """`solution` takes one array for each of `ranges`, and gives one for each of `unknowns`."""

    name: str
    text: str
    ranges: Mapping[str, tuple[float, float]]
    solution: Callable[..., Array | Sequence[Array]]
    unknowns: tuple[str, ...] = ("u",)
    # Above 1, the points crowd toward the low ends, so that a thin layer there is scored.
    grading: float = 1
    # Unknown constants. An answer gives them after the unknowns, repeated at every point.
    constants: Mapping[str, float] = field(default_factory=dict)
    data: Mapping[str, Array] | None = None
    on_disc: bool = False
    holes: tuple[Ball, ...] = ()

    @property
    def is_pde(self) -> bool:
        return len(self.ranges) > 1

    @cached_property
    def points(self) -> Array:
        """Shape: (variable, point). Random, but a PDE's times are those of the snapshots."""
        unit = np.random.default_rng(0).random((len(self.ranges), POINTS)) ** self.grading
        if self.on_disc:
            return np.sqrt(unit[0]) * np.array([cos(2 * pi * unit[1]), sin(2 * pi * unit[1])])
        if self.is_pde and "t" in self.ranges:
            unit[list(self.ranges).index("t")] = (np.arange(POINTS) % SNAPSHOTS + 1) / SNAPSHOTS
        low, high = np.array(list(self.ranges.values())).T[..., None]
        points = low + (high - low) * unit
        for *centre, radius in self.holes:
            points = points[:, np.linalg.norm(points.T - centre, axis=1) > radius]
        return points

    @cached_property
    def truth(self) -> Array:
        """Shape: (unknown, point)."""
        count = self.points.shape[1]
        constants = (np.full(count, value) for value in self.constants.values())
        return np.vstack([np.reshape(self.solution(*self.points), (-1, count)), *constants])

    def error(self, values: Array | Sequence[Array]) -> float:
        """The relative L2 error of the worst unknown, given the values at `points`."""
        miss = np.linalg.norm(np.reshape(values, self.truth.shape) - self.truth, axis=1)
        return float(np.max(miss / np.linalg.norm(self.truth, axis=1)))


def squared_distance(ball: Ball) -> str:
    """From the ball's centre, as symde reads it."""
    return " + ".join(f"({name} - {at})^2" for name, at in zip("xyz", ball[:-1], strict=False))


def outside(holes: Iterable[Ball]) -> str:
    return "; ".join(f"{squared_distance(hole)} > {hole[-1]}^2" for hole in holes)


def spring_chain(count: int, end: float) -> str:
    """Masses on springs that stiffen."""
    return (
        "q[i]'' = q[i - 1] - 2*q[i] + q[i + 1] - q[i]^3 for i in 1..N; q[0] = q[N + 1] = 0;"
        "q[i](0) = sin(i) for i in 1..N; q[i]'(0) = 0 for i in 1..N;"
        f"N = {count}; t in [0, {end}]"
    )


def wave_packet(d: int) -> Problem:
    """Poisson's equation in d variables. The solution is a Gaussian times an oblique wave."""
    return Problem(
        "wave-packet",
        f"s = sum(x[i]^2, i, 1, {d})/{d}; m = sum(x[i], i, 1, {d})/sqrt({d});"
        f"-lap(u) = exp(-s)*(3*cos(m) - 4*(s*cos(m) + m*sin(m))/{d});"
        f"u = exp(-s)*cos(m) on boundary; x in [-1, 1]^{d}",
        {f"x[{i + 1}]": (-1, 1) for i in range(d)},
        lambda *x: exp(-np.mean(np.square(x), axis=0)) * cos(np.sum(x, axis=0) / np.sqrt(d)),
    )


_PROBLEMS = (
    Problem(
        "burgers",
        "u_t + u*u_x = nu*u_xx; nu = 0.01/pi; u(x, 0) = -sin(pi*x); u(-1, t) = u(1, t) = 0;"
        "x in [-1, 1]; t in [0, 1]",
        {"x": (-1, 1), "t": (0, 1)},
        references.cole_hopf,
    ),
    Problem(
        "allen-cahn",
        "u_t = 0.0001*u_xx + 5*u - 5*u^3; u(x, 0) = x^2*cos(pi*x); periodic x;"
        "x in [-1, 1]; t in [0, 1]",
        {"x": (-1, 1), "t": (0, 1)},
        references.overresolved("allen-cahn", size=16384, steps=10000),
    ),
    Problem(
        "kdv",
        "u_t + u*u_x + 0.022^2*u_xxx = 0; u(x, 0) = cos(pi*x); periodic x;"
        "x in [-1, 1]; t in [0, 1]",
        {"x": (-1, 1), "t": (0, 1)},
        references.overresolved("kdv", size=768, steps=50000),
    ),
    Problem(
        "poisson",
        "-lap(u) = 2*pi^2*sin(pi*x)*sin(pi*y); u = 0 on boundary; x, y in [0, 1]",
        {"x": (0, 1), "y": (0, 1)},
        lambda x, y: sin(pi * x) * sin(pi * y),
    ),
    Problem(
        "kovasznay",
        "u*u_x + v*u_y + p_x = nu*lap(u); u*v_x + v*v_y + p_y = nu*lap(v); u_x + v_y = 0;"
        "nu = 1/40; m = 20 - sqrt(400 + 4*pi^2); u = 1 - exp(m*x)*cos(2*pi*y) on boundary;"
        "v = m/(2*pi)*exp(m*x)*sin(2*pi*y) on boundary; p(0, 0) = 0;"
        "x in [-0.5, 1]; y in [-0.5, 1.5]",
        {"x": (-0.5, 1), "y": (-0.5, 1.5)},
        references.kovasznay,
        ("u", "v", "p"),
    ),
    Problem(
        "helmholtz",
        "lap(u) + 100^2*u = 0; u = sin(60*x + 80*y) on boundary; x, y in [0, 1]",
        {"x": (0, 1), "y": (0, 1)},
        lambda x, y: sin(WAVENUMBER * (0.6 * x + 0.8 * y)),
    ),
    Problem(
        "heat",
        "u_t = 0.1*u_xx; u(x, 0) = sin(pi*x) + 0.3*sin(4*pi*x); u(0, t) = u(1, t) = 0;"
        "x in [0, 1]; t in [0, 1]",
        {"x": (0, 1), "t": (0, 1)},
        references.heat,
    ),
    Problem(
        "wave",
        "u_tt = u_xx; u(x, 0) = sin(x); u_t(x, 0) = 0; u(0, t) = u(pi, t) = 0;"
        "x in [0, pi]; t in [0, 2*pi]",
        {"x": (0, pi), "t": (0, 2 * pi)},
        lambda x, t: sin(x) * cos(t),
    ),
    Problem(
        "oscillator",
        "z_t = v; v_t = -z - 0.1*v; z(0) = 0; v(0) = 0.9; t in [0, 15]",
        {"t": (0, 15)},
        references.oscillator,
        ("z", "v"),
    ),
    Problem(
        "lorenz",
        "x' = 10*(y - x); y' = x*(28 - z) - y; z' = x*y - 8/3*z; x(0) = y(0) = z(0) = 1;"
        "t in [0, 15]",
        {"t": (0, 15)},
        references.lorenz,
        ("x", "y", "z"),
    ),
    Problem(
        "boundary-layer",
        "eps*u'' + u' = 1; eps = 1e-4; u(0) = u(1) = 0; x in [0, 1]",
        {"x": (0, 1)},
        lambda x: x - 1 + exp(-x / LAYER_WIDTH),
        grading=4,
    ),
    Problem(
        "disc",
        "-lap(u) = exp(x)*(3 + 4*x + x^2 + y^2); u = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1]",
        {"x": (-1, 1), "y": (-1, 1)},
        lambda x, y: (1 - x**2 - y**2) * exp(x),
        on_disc=True,
    ),
    Problem(
        "drum",
        "-lap(u) = lam*u; u = 0 on boundary; lam ~ 5; x^2 + y^2 < 1; x, y in [-1, 1]",
        {"x": (-1, 1), "y": (-1, 1)},
        lambda x, y: [],
        unknowns=(),
        constants={"lam": 5.783185962946783},
        on_disc=True,
    ),
    Problem(
        "volterra",
        "u' + u = integral(exp(s - t)*u(s), s, 0, t); u(0) = 1; t in [0, 5]",
        {"t": (0, 5)},
        lambda t: exp(-t) * cosh(t),
    ),
    Problem(
        "inverse",
        "u_t = C*u_xx + (pi^2 - 1)*exp(-t)*sin(pi*x); C ~ 2; u(x, 0) = sin(pi*x);"
        "u(-1, t) = u(1, t) = 0; x in [-1, 1]; t in [0, 1]",
        {"x": (-1, 1), "t": (0, 1)},
        lambda x, t: exp(-t) * sin(pi * x),
        constants={"C": 1},
        data={"x": SENSORS, "t": np.ones_like(SENSORS), "u": exp(-1) * sin(pi * SENSORS)},
    ),
)
PROBLEMS = {problem.name: problem for problem in _PROBLEMS}

# Measured by `benchmarks.shapes` and `benchmarks.scaling`.
POROUS_CUBE = Problem(
    "porous-cube",
    f"lap(u) = 0; x, y, z in [0, 1]; {outside(CAVITIES)}; u = "
    + " + ".join(f"{ball[-1]}/sqrt({squared_distance(ball)})" for ball in CAVITIES)
    + " on boundary",
    {"x": (0, 1), "y": (0, 1), "z": (0, 1)},
    cavity_potential,
    holes=CAVITIES,
)
