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


@pytest.mark.parametrize("eps", [1e-7, 1e-9, 1e-11])
def test_a_layer_far_thinner_than_any_patch_is_found_at_either_end(eps):
    left = symde.solve(f"{eps}*u'' + u' = 1; u(0) = u(1) = 0; x in [0, 1]")
    right = symde.solve(f"{eps}*u'' = ((1 + x)*u)'; u(2) = 1; u(5) = 3; x in [2, 5]")
    assert left(X[1:]) == pytest.approx(X[1:] - 1, abs=1e-6)
    assert right(2 + 2 * X) == pytest.approx(3 / (3 + 2 * X), abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "u''/100 + u' = 1; u(0) = 0; u'(1) = 0",
        "u''/100 + u' = 1; u(0) = 0; u'(1) = 0.99",
        "u''/1e9 - u' = 1; u'(0) = 0; u(1) = 0",
        "u_xxxx/1e4 + u_xxx = 1; u(0) = u'(0) = u(1) = u_xxx(1) = 0",
        "lap(u)/1e4 + u_x = 1; u(0, y) = u_x(1, y) = 0; u_y(x, 0) = u_y(x, 1) = 0; y in [0, 1]",
    ],
)
def test_a_slope_at_an_inflow_is_not_met_by_a_kink_in_a_thin_patch(text):
    # The true solutions are exponentially large. With a kink at the end, a polynomial would do.
    with pytest.raises(symde.ConvergenceError, match="flow enters"):
        symde.solve(text, "x in [0, 1]")


def test_a_slope_at_an_inflow_is_met_where_a_reaction_allows_it():
    sol = symde.solve("1e-9*u'' + u' - u = x; u(0) = 0; u'(1) = 0; x in [0, 1]")
    assert sol(X[1:]) == pytest.approx(np.exp(X[1:] - 1) - X[1:] - 1, abs=1e-7)


def test_the_level_between_two_outflows_is_right_or_refused():
    # The slope is a multiple of exp(x^2/(2*eps)), so all of the rise is at x = 2.
    text = "eps*u'' = x*u'; u(-1) = 0; u(2) = 1; x in [-1, 2]"
    assert symde.solve(text, given={"eps": 0.05})(X) == pytest.approx(0, abs=1e-8)
    for eps in (0.01, 1e-5):
        with pytest.raises(symde.ConvergenceError, match="leaves at both ends"):
            symde.solve(text, given={"eps": eps})


def test_an_infinite_slope_at_an_end_is_no_contradiction():
    sol = symde.solve("u'' + u'/(2*x) = 0; u(0) = 0; u(1) = 1; x in [0, 1]")
    assert sol(X) == pytest.approx(np.sqrt(X), abs=1e-3)


def test_a_constant_that_places_a_jump_does_not_stay_at_its_guess():
    with pytest.raises(symde.ConvergenceError, match="cannot determine s"):
        symde.solve("y' = heaviside(t - s); y(0) = 0; y(10) = 7.7; t in [0, 10]; s ~ 2")


def test_a_guess_may_lead_to_zero():
    sol = symde.solve("y'' = -sin(y); y(0) = y(3) = 0; y ~ sin(pi*x/3); x in [0, 3]")
    assert not sol(3 * X).any()
    assert "larger guess" in sol.notes[0]


def test_a_nonlinear_level_between_two_outflows_is_refused_too():
    with pytest.raises(symde.ConvergenceError, match="leaves at both ends"):
        symde.solve("u''/1000 = (x + u/100)*u'; u(-1) = 0; u(2) = 1; x in [-1, 2]")


@pytest.mark.parametrize("peclet", [12, 15, 17])
def test_amplified_rounding_is_in_the_estimate(peclet):
    sol = symde.solve("c'' = P*c'; c'(1) = P*c(1); c(0) = 1; x in [0, 1]", given={"P": peclet})
    exact = np.exp(peclet * X)
    assert np.linalg.norm(sol(X) - exact) < 10 * sol.error * np.linalg.norm(exact)


def test_a_solution_too_large_to_find_is_not_called_a_contradiction():
    with pytest.raises(symde.ConvergenceError, match="too large for float64"):
        symde.solve("c''/30 = c'; c'(1)/30 = c(1); c(0) = 1; x in [0, 1]")
