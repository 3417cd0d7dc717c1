"""Regions, infinite ranges, memory and unknown constants, alone and two at a time."""

import numpy as np
import pytest
from scipy.special import erfc, erfcx, jn_zeros, y0

import symde

T = np.linspace(0, 1, 201)
ANGLES = np.linspace(0, 2 * np.pi, 201)


def assert_close(sol, found, right, tol=1e-6):
    error = np.linalg.norm(found - right) / np.linalg.norm(right)
    assert error <= min(max(5 * sol.error, 1e-10), tol)


def test_a_ring_off_the_centre_of_its_box():
    sol = symde.solve(
        "lap(u) = 0; R = (x - 0.1)^2 + y^2; 0.16 < R < 0.81; x, y in [-1, 1]",
        "u = log(0.4) on R = 0.16; u_n = 1/0.9 on R = 0.81",
    )
    r = 0.4 + 0.5 * T
    assert_close(sol, sol(0.1 + r * np.cos(ANGLES), r * np.sin(ANGLES)), np.log(r))


def test_a_sliver_does_not_spoil_the_solve():
    sol = symde.solve(
        "lap(u) = 0; u = exp(2*x)*sin(2*y) on boundary",
        "x^2 + y^2 < 1; x in [-1, 2.998]; y in [-1, 1]",
    )
    x, y = T * np.cos(ANGLES), T * np.sin(ANGLES)
    assert_close(sol, sol(x, y), np.exp(2 * x) * np.sin(2 * y))


def test_algebraic_decay_needs_no_cut_off():
    sol = symde.solve("y'' = 6*y^2; y(0) = 1; y(oo) = 0; x in [0, oo)")
    assert_close(sol, sol(500 * T), 1 / (1 + 500 * T) ** 2)


def test_the_bounded_solution_is_meant_without_a_condition():
    sol = symde.solve("u'' = exp(-x); u(0) = 0; x in [0, oo)")
    assert_close(sol, sol(40 * T), np.exp(-40 * T) - 1)


def test_a_field_that_grows_is_not_extrapolated_past_the_cut_off():
    sol = symde.solve("y'' = -exp(-x); y(0) = 0; y'(oo) = 1; x in [0, oo)")
    assert_close(sol, sol(9 * T), 9 * T + 1 - np.exp(-9 * T))
    with pytest.raises(symde.ProblemError):
        sol(1e14)


def test_a_weakly_singular_kernel():
    sol = symde.solve("u(t) = 1 - 2*integral(u(s)/sqrt(t - s), s, 0, t); t in [0, 1]")
    assert_close(sol, sol(T[1:]), erfcx(2 * np.sqrt(np.pi * T[1:])))


def test_a_short_memory_in_a_long_range():
    sol = symde.solve("u = 1 + 100*integral(exp(200*(s - t))*u(s), s, 0, t); t in [0, 10]")
    assert_close(sol, sol(10 * T**3), 2 - np.exp(-1000 * T**3))


def test_nested_integrals():
    sol = symde.solve("u = 1 - integral(integral(u(r), r, 0, s), s, 0, t); t in [0, 4]")
    assert_close(sol, sol(4 * T), np.cos(4 * T))


@pytest.mark.parametrize("guess", [1.4, 22, 170, 1000])
def test_the_eigenvalue_nearest_the_guess_is_found(guess):
    sol = symde.solve(f"-u'' = lam*u; u(0) = u(pi) = 0; lam ~ {guess}; x in [0, pi]")
    assert sol["lam"] == pytest.approx(round(np.sqrt(guess)) ** 2, rel=1e-8)
    assert any("normalised" in note for note in sol.notes)


def test_a_repeated_eigenvalue():
    sol = symde.solve("-lap(u) = lam*u; u = 0 on boundary; lam ~ 4.6; x, y in [0, pi]")
    assert sol["lam"] == pytest.approx(5, rel=1e-8)


def test_noise_does_not_bend_the_equation_and_sets_the_standard_error():
    noise = 0.01 * np.random.default_rng(0).standard_normal(len(T))
    sol = symde.solve("y' = k; y(0) = 0; k ~ 1; t in [0, 1]", data={"t": T, "y": 3 * T + noise})
    slope = T @ (3 * T + noise) / (T @ T)
    scatter = np.linalg.norm(3 * T + noise - slope * T) / np.sqrt(len(T) - 1)
    assert sol(T) == pytest.approx(slope * T, abs=1e-8)
    assert sol.standard_errors["k"] == pytest.approx(scatter / np.linalg.norm(T), rel=1e-3)


def test_constants_that_the_data_cannot_tell_apart_are_named():
    with pytest.raises(symde.SymdeError, match="tell a and b apart"):
        symde.solve(
            "y' = -(a + b)*y; y(0) = 1; a ~ 1; b ~ 2; t in [0, 1]", data={"t": T, "y": np.exp(-T)}
        )


def test_a_rate_fitted_in_a_delay_equation():
    t = 3 * T
    y = 1 - 0.8 * t + 0.32 * np.maximum(t - 1, 0) ** 2 - 0.512 * np.maximum(t - 2, 0) ** 3 / 6
    sol = symde.solve(
        "y' = -k*y(t - 1); y = 1 on t <= 0; k ~ 0.3; t in [0, 3]", data={"t": t, "y": y}
    )
    assert sol["k"] == pytest.approx(0.8, rel=1e-7)


def test_an_eigenvalue_on_a_disc():
    sol = symde.solve("-lap(u) = lam*u; u = 0 on boundary; lam ~ 8; x^2 + y^2 < 4; x, y in [-2, 2]")
    assert sol["lam"] == pytest.approx(jn_zeros(0, 2)[1] ** 2 / 4, rel=1e-6)


def test_heat_flow_in_a_ring():
    sol = symde.solve(
        "u_t = lap(u); w = exp(-t)*bessely(0, sqrt(x^2 + y^2)); u = w at t = 0; u = w on boundary",
        "1 < x^2 + y^2 < 4; x, y in [-2, 2]; t in [0, 0.3]",
        tol=1e-3,
    )
    r = 1 + T
    assert_close(
        sol, sol(x=r * np.cos(ANGLES), y=r * np.sin(ANGLES), t=0.3), np.exp(-0.3) * y0(r), 1e-3
    )


def test_an_integral_condition_on_the_whole_line():
    sol = symde.solve("p' = -2*x*p; integral(p, x, -oo, oo) = 1; x in (-oo, oo)")
    assert_close(sol, sol(6 * T - 3), np.exp(-((6 * T - 3) ** 2)) / np.sqrt(np.pi))


def test_a_rate_fitted_in_a_fractional_equation():
    data = {"t": T, "u": np.exp(4 * T) * erfc(2 * np.sqrt(T))}
    sol = symde.solve("caputo(u, t, 0.5) = -k*u; u(0) = 1; k ~ 1; t in [0, 1]", data=data, tol=1e-5)
    assert sol["k"] == pytest.approx(2, rel=1e-4)


def test_an_unknown_end_set_by_an_integral():
    sol = symde.solve("y' = y; y(0) = 1; integral(y, t, 0, T) = 4; T ~ 1; t in [0, T]")
    assert sol["T"] == pytest.approx(np.log(5), rel=1e-8)


def test_a_front_between_two_infinite_ends():
    sol = symde.solve("u'' = u^3 - u; u(-oo) = -1; u(oo) = 1; u(0) = 0; x in (-oo, oo)")
    assert_close(sol, sol(9 * T - 4), np.tanh((9 * T - 4) / np.sqrt(2)))


@pytest.mark.parametrize("tol", [1e-3, 1e-5])
def test_growth_far_out_does_not_excuse_errors_nearby(tol):
    text = "u_t = u_xx; u(x, 0) = x^2 + exp(-100*x^2); u_x(0, t) = 0; x in [0, oo); t in [0, 1]"
    sol = symde.solve(text, tol=tol)
    x, t = np.meshgrid(np.linspace(0, 2, 101), np.linspace(0, 1, 101))
    exact = x**2 + 2 * t + np.exp(-100 * x**2 / (1 + 400 * t)) / np.sqrt(1 + 400 * t)
    assert np.linalg.norm(sol(x=x, t=t) - exact) < 10 * sol.error * np.linalg.norm(exact)
