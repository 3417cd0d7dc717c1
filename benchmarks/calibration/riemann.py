"""Riemann problems against their exact solutions:  python -m benchmarks.calibration.riemann"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from time import process_time

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.stats import qmc

import symde

GAMMA = 1.4
EULER = (
    "p = 0.4*(W - m^2/(2*rho));  rho_t + m_x = 0;  m_t + (m^2/rho + p)_x = 0;  "
    "W_t + ((W + p)*m/rho)_x = 0"
)
FLUXES = {
    "u^2/2": lambda u: u**2 / 2,
    "u*(1 - u)": lambda u: u * (1 - u),
    "u^3 - u": lambda u: u**3 - u,
    "u^2/(u^2 + (1 - u)^2/2)": lambda u: u**2 / (u**2 + (1 - u) ** 2 / 2),
    "sin(4*u)/4": lambda u: np.sin(4 * u) / 4,
}
TOLERANCES = (1e-2, 3e-3, None)
State = tuple[float, float, float]


@dataclass(frozen=True)
class Case:
    """A problem, its box, and its unknowns as functions of the variables."""

    text: str
    box: dict[str, tuple[float, float]]
    exact: Callable[..., dict[str, NDArray]]

    def sample(self) -> dict[str, NDArray]:
        """Enough even points for dozens to fall into the narrowest jump."""
        shares = qmc.Sobol(len(self.box), seed=0).random(2**18).T
        return {k: a + (b - a) * s for (k, (a, b)), s in zip(self.box.items(), shares, strict=True)}

    def error(self, solution: symde.Solution) -> float:
        points = self.sample()
        exact = self.exact(**points)
        return max(distance(solution[name](**points), own) for name, own in exact.items())


def distance(found: NDArray, right: NDArray) -> float:
    return float(np.abs(found - right).sum() / np.abs(right).sum())


def scalar_fan(flux: Callable[[NDArray], NDArray], left: float, right: float, ratio: NDArray):
    """By the lower convex hull of the flux, or the upper one if the state falls."""
    us = np.linspace(left, right, 200_001)
    fs, hull = flux(us), [0]

    def slope(a: int, b: int) -> float:
        return (fs[b] - fs[a]) / (us[b] - us[a])

    for index in range(1, len(us)):
        while len(hull) > 1 and slope(hull[-2], hull[-1]) >= slope(hull[-1], index):
            hull.pop()
        hull.append(index)
    return us[hull][np.searchsorted(np.diff(fs[hull]) / np.diff(us[hull]), ratio)]


def gas_fan(left: State, right: State, ratio: NDArray) -> dict[str, NDArray]:
    """From the density, the speed and the pressure on each side, at each x/t."""
    power, mu = (GAMMA - 1) / (2 * GAMMA), (GAMMA - 1) / (GAMMA + 1)

    def drop(p: float, state: State) -> float:
        rho, _, own = state
        if p > own:
            return (p - own) * np.sqrt(2 / (GAMMA + 1) / rho / (p + mu * own))
        return 2 * np.sqrt(GAMMA * own / rho) / (GAMMA - 1) * ((p / own) ** power - 1)

    star = brentq(lambda p: drop(p, left) + drop(p, right) + right[1] - left[1], 1e-12, 1e7)
    contact = left[1] - drop(star, left)

    def half(state: State, sign: int) -> NDArray:
        """The right one is the mirror image of a left one."""
        rho, u, p, s, v = state[0], sign * state[1], state[2], sign * ratio, sign * contact
        c = np.sqrt(GAMMA * p / rho)
        if star > p:
            dense = rho * (star / p + mu) / (mu * star / p + 1)
            behind = s > (dense * v - rho * u) / (dense - rho)
            return np.where(behind, [[dense], [sign * v], [star]], np.array(state)[:, None])
        sound = np.clip(mu * (u - s) + (1 - mu) * c, c * (star / p) ** power, c) / c
        speed = u + 2 * c * (1 - sound) / (GAMMA - 1)
        return np.array([rho * sound ** (2 / (GAMMA - 1)), sign * speed, p * sound ** (1 / power)])

    rho, u, p = np.where(ratio < contact, half(left, 1), half(right, -1))
    return {"rho": rho, "m": rho * u, "W": p / (GAMMA - 1) + rho * u**2 / 2}


def tube(left: State, right: State, end: float, sides: str = "") -> Case:
    states = ((rho, rho * u, p / (GAMMA - 1) + rho * u * u / 2) for rho, u, p in (left, right))
    start = ", ".join(f"where(x < 0.5, {a:.15g}, {b:.15g})" for a, b in zip(*states, strict=True))
    text = f"{EULER};  (rho, m, W) = ({start}) at t = 0;  x in [0, 1];  t in [0, {end}];  {sides}"
    return Case(
        text, {"x": (0, 1), "t": (0, end)}, lambda x, t: gas_fan(left, right, (x - 0.5) / t)
    )


def gas(draw: Random) -> Case:
    left, right = (
        (10 ** draw.uniform(-1, 0.5), draw.uniform(-0.5, 0.5), 10 ** draw.uniform(-1, 1.5))
        for _ in range(2)
    )
    sound = max(np.sqrt(GAMMA * max(left[2], right[2]) / own[0]) for own in (left, right))
    return tube(left, right, round(0.4 / (1 + sound), 4))


def scalar(draw: Random) -> Case:
    flux, place = draw.choice([*FLUXES]), round(draw.uniform(-0.3, 0.3), 3)
    left, right = draw.sample([round(-0.7 + 0.17 * k, 2) for k in range(11)], 2)
    text = f"u_t + ({flux})_x = 0;  u = where(x < {place}, {left}, {right}) at t = 0"
    return Case(
        f"{text};  x in [-1, 1];  t in [0, 0.3]",
        {"x": (-1, 1), "t": (0, 0.3)},
        lambda x, t: {"u": scalar_fan(FLUXES[flux], left, right, (x - place) / t)},
    )


def plane(draw: Random) -> Case:
    """Stripes across a periodic square: a shock and a fan, which have not met."""
    low, high = round(draw.uniform(-0.5, 0.3), 2), round(draw.uniform(0.5, 1), 2)
    k = draw.choice([1, 2, -2])
    text = (
        f"u_t + (u^2/2)_x + (u^2/2)_y = 0;  u = where(mod(x + {k}*y, 1) < 0.5, {high}, {low}) "
        "at t = 0;  x, y in [0, 1];  periodic x;  periodic y;  t in [0, 0.1]"
    )

    def exact(x: NDArray, y: NDArray, t: NDArray) -> dict[str, NDArray]:
        def flux(u: NDArray) -> NDArray:
            return (1 + k) * u**2 / 2

        drift = (1 + k) * (low + high) / 2 * t
        s = (x + k * y - drift + 0.25) % 1 - 0.25 + drift
        rising, falling = (
            scalar_fan(flux, low, high, s / t),
            scalar_fan(flux, high, low, (s - 0.5) / t),
        )
        return {"u": np.where(s - drift < 0.25, rising, falling)}

    return Case(text, {"x": (0, 1), "y": (0, 1), "t": (0, 0.1)}, exact)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=60, help="how many problems")
    kinds, ratios = (scalar, gas, scalar, plane), []
    for seed in range(parser.parse_args().count):
        kind, tol = kinds[seed % len(kinds)], TOLERANCES[seed % len(TOLERANCES)]
        case, begun = kind(Random(seed)), process_time()
        solution = symde.solve(case.text, tol=tol)
        seconds, error = process_time() - begun, case.error(solution)
        ratios.append(error / solution.error)
        errors = f"error {error:.1e}, estimate {solution.error:.1e}"
        print(f"{seed} {kind.__name__}, tol {tol}: {errors}, {seconds:.1f} s", flush=True)
    print(f"True error over estimate: median {np.median(ratios):.2f}, worst {max(ratios):.2f}")
    return max(ratios) > 10


if __name__ == "__main__":
    raise SystemExit(main())
