"""Fronts, corners, flow and strong nonlinearity, at loose tolerances that keep the tests quick."""

import numpy as np
import pytest
from scipy.special import erfc

import symde

X, Y = np.random.default_rng(0).random((2, 3000))


def assert_honest(sol, found, right, tol):
    error = np.linalg.norm(found - right) / np.linalg.norm(right)
    assert error <= max(3 * sol.error, 1e-11)
    assert sol.error <= tol


def test_a_steep_front_is_followed():
    sol = symde.solve(
        "u_t + u*u_x = 0.002*u_xx; w = (1 - tanh((x - 0.2 - t/2)/0.008))/2; x, t in [0, 1]",
        "u = w at t = 0; u = w on boundary",
        tol=1e-6,
    )
    assert_honest(sol, sol(X, Y), (1 - np.tanh((X - 0.2 - Y / 2) / 0.008)) / 2, 1e-6)


def test_a_soliton_on_uneven_patches_stays_stable():
    sol = symde.solve(
        "u_t + 6*u*u_x + u_xxx = 0; u(x, 0) = 2*sech(x + 2)^2; periodic x",
        "x in [-20, 20]; t in [0, 1]",
        tol=1e-6,
    )
    x = 20 * X - 10
    assert_honest(sol, sol(x, Y), 2 / np.cosh(x + 2 - 4 * Y) ** 2, 1e-6)


def test_a_complex_field():
    sol = symde.solve(
        "I*h_t + h_xx/2 + abs(h)^2*h = 0; h(x, 0) = sech(x); h = 0 on boundary",
        "x in [-24, 24]; t in [0, 1]",
    )
    assert_honest(sol, sol(8 * X - 4, Y), np.exp(0.5j * Y) / np.cosh(8 * X - 4), 1e-8)


def test_data_that_disagree_at_a_corner_in_time():
    sol = symde.solve(
        "u_t = u_xx; u(x, 0) = 0; u(0, t) = 1; u(12, t) = 0; x in [0, 12]; t in [0, 1]", tol=1e-5
    )
    assert_honest(sol, sol(12 * X, Y), erfc(6 * X / np.sqrt(Y)), 1e-5)


def test_data_that_disagree_at_a_corner_in_space():
    text = "lap(u) = 0; u = 0 on y = 0; u = pi/2 on x = 0; u = atan2(y, x) on rest; x, y in [0, 1]"
    sol = symde.solve(text, tol=1e-6)
    assert_honest(sol, sol(X, Y), np.arctan2(Y, X), 1e-6)


def test_a_crack_tip_does_not_pollute_the_far_field_unseen():
    sol = symde.solve(
        "lap(u) = 0; u = 0 on y = 0 and x > 0.5; u_n = 0 on y = 0 and x < 0.5; x, y in [0, 1]",
        "u = ((x - 0.5)^2 + y^2)^(1/4)*sin(atan2(y, x - 0.5)/2) on rest",
        tol=1e-4,
    )
    assert_honest(sol, sol(X, Y), np.sqrt(X - 0.5 + 1j * Y).imag, 1e-4)


def test_an_unbounded_pressure_is_measured_away_from_its_corners():
    sol = symde.solve(
        "p_x = lap(u); p_y = lap(v); u_x + v_y = 0; x, y in [0, 1]",
        "u = 1 on y = 1; u = 0 on rest; v = 0 on boundary",
        tol=2e-3,
    )
    assert sol(0.5, 0.5).u == pytest.approx(-0.20519, abs=3e-4)
    assert any("p is unbounded at x = 1, y = 1" in note for note in sol.notes)


def test_a_fluid_at_rest_has_only_a_pressure():
    sol = symde.solve(
        "lap(u) = p_x - 1; lap(v) = p_y; u_x + v_y = 0; u = v = 0 on boundary; x, y in [0, 1]"
    )
    assert sol(0.9, 0.3)._asdict() == pytest.approx({"u": 0, "v": 0, "p": 0.4}, abs=1e-9)


def test_a_slab_of_two_space_variables_is_solved_mode_by_mode():
    sol = symde.solve(
        "u_t = lap(u) + u^2 - w^2 + 26*w; w = exp(t)*sin(3*x)*cos(4*y)",
        "u = w at t = 0; u = w on boundary; x, y in [0, 2]; t in [0, 0.5]",
    )
    assert_honest(sol, sol(2 * X, 2 * Y, 0.4), np.exp(0.4) * np.sin(6 * X) * np.cos(8 * Y), 1e-8)


@pytest.mark.parametrize(
    ("text", "quantity", "value"),
    [
        ("f''' + f*f''/2 = 0; f(0) = f'(0) = 0; f'(80) = 1; x in [0, 80]", "f''(0)", 0.3320573362),
        ("u'' = 20*sinh(20*u); u(0) = 0; u(1) = 1; x in [0, 1]", "u'(0)", 1.6487732e-8),
        ("u''/1000 + u*u' = u; u(0) = -1; u(1) = 1.5; x in [0, 1]", "u(0.6)", 1.1),
        ("u''/10000 = u^3 - u; u(0) = 1; u(1) = 0.5; x in [0, 1]", "u(0.5)", 1),
    ],
)
def test_strongly_nonlinear_problems_need_no_guess(text, quantity, value):
    assert symde.solve(text)[quantity] == pytest.approx(value, rel=1e-6)


def test_newton_does_not_leap_over_a_pole_to_a_negative_concentration():
    sol = symde.solve("u'' = 300*u/(0.02 + u); u'(0) = 0; u(1) = 1; x in [0, 1]")
    assert sol(X).min() > -1e-8


def test_a_rotating_disc_flow_is_found_on_its_physical_branch():
    sol = symde.solve(
        "F''' + F*F'' - (F')^2/2 + G^2/2 = 0; G'' + F*G' - F'*G = 0; x in [0, 25]",
        "F(0) = F'(0) = F'(25) = G(25) = 0; G(0) = 1",
    )
    assert sol["G'(0)"] == pytest.approx(-0.615922 / np.sqrt(2), rel=1e-4)
