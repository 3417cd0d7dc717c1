"""Of several solutions, the one that people mean."""

from contextlib import suppress

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import symde
from symde.training.steady import continuation, lengthening, paths


def ranged(length):
    return f"x in [0, {length}" + (")" if length == "oo" else "]")


@pytest.mark.parametrize("length", [20, 60, "oo"])
@pytest.mark.parametrize(("prandtl", "shear", "flux"), [(1, 0.6422, 0.5671), (10, 0.4192, 1.1693)])
def test_free_convection_has_no_reversed_flow(length, prandtl, shear, flux):
    sol = symde.solve(
        f"f''' + 3*f*f'' - 2*f'^2 + T = 0; T'' + 3*{prandtl}*f*T' = 0; f(0) = f'(0) = 0",
        f"T(0) = 1; f'({length}) = 0; T({length}) = 0",
        ranged(length),
    )
    assert (sol["f''(0)"], -sol["T'(0)"]) == pytest.approx((shear, flux), abs=1e-4)


@pytest.mark.parametrize("length", [8, 50])
def test_a_retarded_boundary_layer_is_attached(length):
    text = f"f''' + f*f'' = 0.1*(1 - f'^2); f(0) = f'(0) = 0; f'({length}) = 1"
    assert symde.solve(text, ranged(length))["f''(0)"] == pytest.approx(0.319270, abs=1e-6)


def test_a_range_grows_away_from_zero_on_either_side():
    text = "f''' + f*f'' = 0.1*(1 - f'^2); f(0) = f'(0) = 0; f'(-30) = 1; x in [-30, 0]"
    assert symde.solve(text)["f''(0)"] == pytest.approx(-0.319270, abs=1e-6)


@pytest.mark.parametrize("length", [30, "oo"])
def test_a_spinning_disc_needs_no_guess(length):
    sol = symde.solve(
        "F'' = F^2 - G^2 + H*F'; G'' = 2*F*G + H*G'; H' = -2*F; F(0) = H(0) = 0; G(0) = 1",
        f"F({length}) = G({length}) = 0",
        ranged(length),
    )
    assert sol["F'(0)"] == pytest.approx(0.510233, abs=1e-6)


def test_a_population_fills_its_habitat():
    sol = symde.solve("u'' + u*(1 - u) = 0; u(0) = 0; u(20) = 0.1; x in [0, 20]")
    assert sol(10) == pytest.approx(1, abs=1e-3)


def test_phases_settle_where_diffusion_takes_them():
    x = np.linspace(0, 5, 501)

    def rate(_, u):
        bend = np.diff(u, 2) / (x[1] - x[0]) ** 2
        return np.pad(0.01 * bend + (u - u**3 - 0.7 * np.cos(3 * x))[1:-1], 1)

    settled = solve_ivp(rate, (0, 200), -x / 5, "LSODA", lband=1, uband=1, rtol=1e-6).y[:, -1]
    sol = symde.solve("0.01*u'' + u - u^3 = 0.7*cos(3*x); u(0) = 0; u(5) = -1; x in [0, 5]")
    assert sol(x) == pytest.approx(settled, abs=2e-2)


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("u_y = u_xx; time y", lambda x, y: np.exp(-x / 2**0.5) * np.cos(y - x / 2**0.5)),
        ("lap(u) = 0", lambda x, y: np.exp(-x) * np.cos(y)),
    ],
)
def test_a_periodic_load_dies_away_in_a_half_space(text, exact):
    sol = symde.solve(text, "x in [0, oo); y in [0, 2*pi]; periodic y; u(0, y) = 3 + cos(y)")
    x = np.array([0.3, 2.0, 9.0, 1e9])
    assert sol(x=x, y=1.0) == pytest.approx(3 + exact(x, 1.0), abs=1e-7)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (lengthening, "u'' = 20*sinh(20*u); u(0) = 0; u(1) = 1"),
        (continuation, "u'' + 4*exp(u) = 0; u(0) = u(1) = 0"),
    ],
)
def test_a_path_that_makes_no_headway_is_given_up(path, text, monkeypatch):
    tries = []
    monkeypatch.setattr(path, "resolve", lambda *args: tries.append(1) or paths.resolve(*args))
    with suppress(symde.ConvergenceError):
        symde.solve(text, "x in [0, 1]")
    assert 0 < len(tries) < paths.MOST_STEPS


def test_an_ignition_is_followed_through_its_short_steps():
    sol = symde.solve("u'' + 5*exp(u/(1 + 0.1*u)) = 0; u(0) = u(1) = 0; x in [0, 1]")
    assert sol(0.5) == pytest.approx(13628.089, rel=1e-6)
