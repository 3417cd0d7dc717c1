import numpy as np
import pytest

import symde

X = np.linspace(0, 1, 2001)


def test_a_thin_layer_is_resolved():
    sol = symde.solve("1e-5*u'' - u' = 0; u(0) = 0; u(1) = 1; x in [0, 1]")
    x = 1 - X * 1e-4
    assert sol(x) == pytest.approx(np.exp((x - 1) * 1e5), abs=1e-8)


def test_a_condition_that_ties_points_of_different_patches():
    sol = symde.solve("y'' = -900*y; y(0) = 0; y(0.3) + y'(0.9) = sin(9) + 30*cos(27); x in [0, 1]")
    assert sol(X) == pytest.approx(np.sin(30 * X), abs=1e-8)


def test_two_faces_tied_by_hand_are_periodic():
    sol = symde.solve(
        "lap(u) = 0; u(0, y) = u(1, y); u_x(0, y) = u_x(1, y); x, y in [0, 1]",
        "u(x, 0) = sin(8*pi*x + 1); u(x, 1) = exp(-8*pi)*sin(8*pi*x + 1)",
    )
    assert sol(X, 0.1) == pytest.approx(np.exp(-0.8 * np.pi) * np.sin(8 * np.pi * X + 1), abs=1e-8)


def test_the_guess_picks_the_branch():
    text = "u'' = 3*u^2/2; u(0) = 4; u(1) = 1; x in [0, 1]"
    assert symde.solve(text)(X) == pytest.approx(4 / (1 + X) ** 2, abs=1e-8)
    assert symde.solve(text, "u ~ -10*sin(pi*x)")["u'(0)"] == pytest.approx(-35.8585488, rel=1e-7)


def test_three_space_variables():
    sol = symde.solve(
        "lap(u) = u; u = exp(0.6*x)*cosh(0.8*z) + y*exp(x) on boundary; x, y, z in [0, 1]"
    )
    assert sol(0.3, 0.4, 0.5) == pytest.approx(
        np.exp(0.18) * np.cosh(0.4) + 0.4 * np.exp(0.3), rel=1e-9
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u'' = cos(pi*x); u'(0) = u'(1) = 0; x in [0, 1]", "any constant"),
        ("u'' + 4*u = 0; u(0) = u(pi) = 0; x in [0, pi]", "not unique"),
        ("u'' + 4*u = x; u(0) = u(pi) = 0; x in [0, pi]", "no solution"),
        ("u'' + u = 0; u(0) = 0; u(pi) = 1; x in [0, pi]", "no solution"),
        ("lap(u) = 1; u_n = 0 on boundary; x, y in [0, 1]", "no solution"),
        ("u'' + 9*exp(u) = 0; u(0) = u(1) = 0; x in [0, 1]", "no solution"),
    ],
)
def test_a_problem_without_one_solution_is_refused_with_its_cause(text, cause):
    with pytest.raises(symde.ConvergenceError, match=cause):
        symde.solve(text)


def test_without_a_guess_the_branch_nearest_the_data_is_found():
    sol = symde.solve("T'' = 0; T(0) = 1000; -10*T'(1) = 5.67e-8*(T(1)^4 - 300^4); x in [0, 1]")
    assert sol(1) == pytest.approx(545.149, abs=1e-3)
