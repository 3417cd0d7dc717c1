"""What coarse cells could miss in balance laws, and what is out of their reach."""

import numpy as np
import pytest
from pytest import approx

import symde
from symde.training.laws import reach

BURGERS, BOX = "u_t + (u^2/2)_x = 0; ", "x in [-1, 1]; t in [0, 1]"
STEP = "u = where(x < 0, 1, 0) at t = 0; "
LAKE = "h_t + m_x = 0; m_t + (m^2/h + h^2/2)_x = -h*b_x; h = 1 - b at t = 0; m = 0 at t = 0; "
X = np.linspace(-1, 1, 200_001)


@pytest.mark.parametrize(
    ("text", "total"),
    [
        (BURGERS + "u = where(abs(x + 0.51) < 5e-5, 1000, 0) at t = 0", 0.1),
        (BURGERS + "u(x, 0) = 0; u(-1, t) = where(abs(t - 0.31) < 1e-3, 4, 0)", 0.016),
        ("u_t + (u^2/2)_x = where(abs(t - 0.31) < 1e-4, 1000, 0); periodic x; " + STEP, 1.4),
    ],
)
def test_a_narrow_pulse_brings_in_all_that_it_holds(text, total):
    assert 2 * symde.solve(text, BOX, tol=5e-2)(x=X, t=1.0).mean() == approx(total, rel=2e-3)


@pytest.mark.parametrize(
    ("text", "states", "speed"),
    [
        ("(u^2)_t + (u^3/3)_x = 0; u = where(x < 0, 2, 1) at t = 0", (2, 1), 7 / 9),
        ("(u^2)_t + (u^3/3)_x = 0; u = where(x < 0, -1, -2) at t = 0", (-1, -2), -7 / 9),
        ("(u + u/(1 + u))_t + u_x = 0; " + STEP, (1, 0), 2 / 3),
    ],
)
def test_the_density_that_is_written_sets_the_speed_of_a_shock(text, states, speed):
    found = symde.solve(text, BOX, tol=5e-3)(x=X, t=1.0)
    assert np.abs(found - np.where(speed > X, *states)).mean() < 5e-3


def test_a_lake_over_a_smooth_bed_stays_at_rest():
    sol = symde.solve(LAKE, "b = 0.3*exp(-20*x^2); m = 0 on boundary", BOX)
    assert sol["m"](x=X[::1000], t=1.0) == approx(0, abs=1e-8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LAKE + "b = where(x < 0, 0, 0.3); m = 0 on boundary", "slope of a step"),
        ("u_t + u_x = -1e5*u*(u - 1)*(u - 0.3); " + STEP, "stiff"),
        ("u_t + u_x = 1e5*u^2*(1 - u); u(x, 0) = 0; u(-1, t) = 1", "stiff"),
        ("u_t + u_x = where(abs(x - 0.31) < 1e-5, 1e4, 0); " + STEP, "narrower"),
    ],
)
def test_what_the_cells_would_miss_is_refused(text, cause):
    with pytest.raises(symde.ConvergenceError, match=cause):
        symde.solve(text, BOX)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BURGERS + "u = exp(-x^2) at t = 0; x in [-inf, inf]; t in [0, 3]", "finite ranges"),
        (
            "u_t + u*u_x + u*u_y = 0; " + STEP + "u = 1 on boundary; x^2 + y^2 < 1; t in [0, 1]",
            "needs a box",
        ),
        ("u_t + u*u_x = 1e-9*u_xx; u(x, 0) = 1 + sin(pi*x); periodic x; " + BOX, "diffusion"),
        (
            "u_tt = (u_x + u_x^3)_x; u(x, 0) = sin(pi*x); u_t(x, 0) = 0; u = 0 on boundary; " + BOX,
            "first order",
        ),
    ],
)
def test_a_shock_that_is_out_of_reach_is_named(text, cause, monkeypatch):
    monkeypatch.setattr(reach, "BRIEF_WORK", 0.1)
    with pytest.raises(symde.ConvergenceError, match=f"shock.*{cause}"):
        symde.solve(text)


def test_a_shock_is_not_fitted_to_data():
    data = {"x": [-0.5, 0.1, 0.5], "t": [0.5] * 3, "u": [1, 1, 0]}
    with pytest.raises(symde.ConvergenceError, match="fitted to data"):
        symde.solve("u_t + (a*u^2/2)_x = 0; a ~ 0.9", STEP + BOX, data=data)
