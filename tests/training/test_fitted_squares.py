"""Odd problems in regions, against what the mathematics says."""

import numpy as np
import pytest
from numpy import cos, exp, log, sin
from scipy.special import j0, jn_zeros

import symde
from symde.networks.fitted import FittedNetwork

TOL = 1e-4
DISC, CLAMPED = "x^2 + y^2 < 1; x, y in [-1, 1]", "u = 0 on boundary; u_n = 0 on boundary"
MOVING = "x < 1 + t/2; x in [0, 2]; t in [0, 1]"
MOMENT = "0.3*lap(u) + 0.7*(x^2*u_xx + 2*x*y*u_xy + y^2*u_yy)"
J0 = jn_zeros(0, 1)[0]
X, Y = np.random.default_rng(0).uniform(-0.7, 0.7, (2, 200))


def dome(x, y):
    return 1 - x**2 - y**2


def distance(values, exact):
    return np.linalg.norm(values - exact) / np.linalg.norm(exact)


CASES = {
    "anisotropic plate": (
        f"u_xxxx + u_xxyy + 3*u_yyyy = 104; {DISC}; {CLAMPED}",
        lambda x, y: dome(x, y) ** 2,
    ),
    "hinged plate with Poisson's ratio": (
        f"lap(lap(u)) = 64; {DISC}; u = 0 on boundary; {MOMENT} = 0 on boundary",
        lambda x, y: dome(x, y) * (dome(x, y) + 4 / 1.3),
    ),
    "plate on a point support": (
        f"lap(lap(u)) = 64; {DISC}; {CLAMPED}; u(0, 0) = 0",
        lambda x, y: (dome(x, y) - 1) * (dome(x, y) + log(x**2 + y**2)),
    ),
    "Monge-Ampere": (
        f"u_xx*u_yy - u_xy^2 = (1 + x^2 + y^2)*exp(x^2 + y^2); {DISC}; "
        "u = exp(0.5) on boundary; u ~ (x^2 + y^2)/2 + 1",
        lambda x, y: exp((x**2 + y**2) / 2),
    ),
    "minimal surface": (
        f"(1 + u_y^2)*u_xx - 2*u_x*u_y*u_xy + (1 + u_x^2)*u_yy = 0; {DISC}; "
        "u = log(cos(y)/cos(x)) on boundary",
        lambda x, y: log(cos(y) / cos(x)),
    ),
    "a first order beside a second, in other units": (
        f"lap(u) = v/1e9 - exp(x) - 4; v_x = 1e9*(exp(x) + u - 1 + x^2 + y^2); {DISC}; "
        "u = 0 on boundary; v = 1e9*exp(x) on x^2 + y^2 = 1 and x < 0",
        dome,
    ),
    "a constant that a pin settles": (
        f"u_xxxx + u_xxyy + 3*u_yyyy = c; c ~ 1; {DISC}; {CLAMPED}; u(0, 0) = 2",
        lambda x, y: 2 * dome(x, y) ** 2,
    ),
    "a complex plate that reads elsewhere": (
        f"u_xxxx + u_xxyy + 3*u_yyyy + u(-x, y) = I*(104 + (1 - x^2 - y^2)^2); {DISC}; {CLAMPED}",
        lambda x, y: 1j * dome(x, y) ** 2,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_solution_is_within_its_estimate(name):
    text, exact = CASES[name]
    sol = symde.solve(text, tol=TOL)
    assert isinstance(sol.model, FittedNetwork)
    assert distance(sol["u"](x=X, y=Y), exact(X, Y)) <= sol.error <= TOL


def test_a_plate_bends_alike_in_any_units():
    text = f"1e7*(u_xxxx + u_xxyy + 3*u_yyyy) = 104e19; x^2 + y^2 < 1e-6; {CLAMPED}"
    sol = symde.solve(text, tol=TOL)
    assert distance(sol(x=X / 1000, y=Y / 1000), dome(X, Y) ** 2) <= sol.error


def test_a_hinged_disc_rings_at_its_known_frequency():
    text = f"lap(lap(u)) = k^4*u; k ~ 2; {DISC}; u = 0 on boundary; {MOMENT} = 0 on boundary"
    assert symde.solve(text, tol=TOL)["k"] ** 2 == pytest.approx(4.935149, rel=TOL)


@pytest.mark.parametrize(
    ("conditions", "finding"),
    [
        ("u = 0 on boundary; u_n = 0 on x^2 + y^2 = 1 and x > 0", "not unique"),
        (f"{CLAMPED}; mean(u) = 1", "contradict"),
    ],
)
def test_a_plate_without_one_solution_is_refused(conditions, finding):
    with pytest.raises(symde.ConvergenceError, match=finding):
        symde.solve(f"u_xxxx + u_xxyy + 3*u_yyyy = 1; {DISC}; {conditions}", tol=TOL)


def test_data_decide_a_source():
    data = {"x": X, "y": Y, "u": dome(X, Y) * X * Y}
    sol = symde.solve(f"lap(u) = q; q(x, y) ~ 0; {DISC}; u = 0 on boundary", data=data, tol=TOL)
    assert distance(sol["q"](x=X, y=Y), -12 * X * Y) <= TOL


def test_a_fitted_function_of_one_variable_is_read_across_a_hole(tmp_path):
    ring, x = "0.01 < x^2 + y^2 < 1", np.linspace(-1, 1, 9)
    kept = np.hypot(X, Y) > 0.1
    data = {"x": X[kept], "y": Y[kept], "u": exp(X[kept])}
    text = f"lap(u) = q(x); q(x) ~ 0; {ring}; u = exp(x) on boundary"
    symde.solve(text, data=data, tol=TOL).save(tmp_path / "fit.symde")
    sol = symde.load(tmp_path / "fit.symde")
    assert distance(sol["q"](x), exp(x)) <= TOL
    assert distance(sol["q_x"](x), exp(x)) <= 100 * TOL


def test_data_replace_a_missing_condition():
    sol = symde.solve(f"lap(u) = 0; {DISC}", data={"x": X, "y": Y, "u": exp(X) * cos(Y)}, tol=TOL)
    assert sol(x=0.99, y=0) == pytest.approx(exp(0.99), rel=TOL)


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("u_t = u_xx; u = exp(x) at t = 0; u = exp(x + t) on boundary", exp),
        (
            "u_tt = u_xx; u = sin(x) at t = 0; u_t = cos(x) at t = 0; u = sin(x + t) on boundary",
            sin,
        ),
    ],
)
def test_a_side_may_move(text, exact):
    sol, x, t = symde.solve(text, MOVING, tol=TOL), np.abs(X), np.abs(Y)
    assert distance(sol(x=x, t=t), exact(x + t)) <= sol.error


def test_an_evolution_is_fitted_to_data():
    start = f"u = besselj(0, {J0}*sqrt(x^2 + y^2)) at t = 0"
    text = f"u_t = k*lap(u); k ~ 2; {DISC}; t in [0, 0.2]; {start}; u = 0 on boundary"
    t = np.array([0.1, 0.2])
    sol = symde.solve(text, data={"x": 0 * t, "y": 0 * t, "t": t, "u": exp(-(J0**2) * t)}, tol=TOL)
    assert sol["k"] == pytest.approx(1, rel=TOL)
    assert sol(x=0.5, y=0, t=0.1) == pytest.approx(j0(J0 / 2) * exp(-(J0**2) / 10), rel=10 * TOL)
    assert sol["integral(u)"](t=0) == pytest.approx(1.3563905, rel=10 * TOL)


def test_a_shape_may_follow_a_parameter():
    text = "u_xx + u_yy = -4; x^2 + y^2 < a^2; x, y in [-1, 1]; a in [0.5, 1]"
    sol = symde.solve(text, "u = 0 on x^2 + y^2 = a^2", tol=TOL)
    assert sol(x=0.1, y=0.2, a=0.7) == pytest.approx(0.44, rel=TOL)


def test_a_start_without_slopes_is_no_solution():
    with pytest.raises(symde.ConvergenceError):
        symde.solve("u_x^2 + u_y^2 = -1; u = 0 on boundary; x^2 + y^2 < 1", tol=1e-3)
