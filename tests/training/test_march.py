import numpy as np
import pytest
from scipy.special import erf, j1

import symde


def assert_solves(text, low, high, **exact):
    sol, t = symde.solve(text), np.linspace(low, high, 1001)
    for name, formula in exact.items():
        error = np.linalg.norm(sol[name](t) - formula(t)) / np.linalg.norm(formula(t))
        assert error < max(3 * sol.error, 1e-11) < 3e-8


@pytest.mark.parametrize("start", [-1.953125, -1, -0.2, -3.3])
def test_a_crossing_that_is_not_lipschitz_is_continued_smoothly(start):
    text = f"u_t + u = t*u**(2/3); u(0) = {start}; t in [-3, 4]"
    assert_solves(text, -3, 4, u=lambda t: ((np.cbrt(start) + 3) * np.exp(-t / 3) + t - 3) ** 3)


def test_several_flat_zeros_are_crossed_going_backward_too():
    text = "u' = 3*u^(2/3)*cos(t); u(0) = 1/8; t in [-7, 7]"
    assert_solves(text, -7, 7, u=lambda t: (np.sin(t) + 0.5) ** 3)


def test_a_stiff_start_is_resolved():
    text = "y' = -1e8*(y - sin(t)) + cos(t); y(0) = 1; t in [0, 3]"
    assert_solves(text, 0, 3, y=lambda t: np.sin(t) + np.exp(-1e8 * t))


def test_each_unknown_is_accurate_relative_to_its_own_size():
    text = "a' = -a; b' = 1e-20*a - 2*b; a(0) = 1e5; b(0) = 0; t in [0, 9]"
    assert_solves(text, 0, 9, b=lambda t: 1e-15 * (np.exp(-t) - np.exp(-2 * t)))


def test_a_solution_that_sinks_far_below_rounding_comes_back():
    assert_solves(
        "y' = 4*(t - 6)*y; y(0) = 1; t in [0, 12]", 0, 12, y=lambda t: np.exp(2 * t * (t - 12))
    )


def test_a_start_like_a_high_power_does_not_stall():
    assert_solves("y' = 41*t^40; y(0) = 0; t in [0, 1]", 0, 1, y=lambda t: t**41)


def test_a_start_with_an_infinite_slope():
    assert_solves("y' = t^(-1/3); y(0) = 0; t in [0, 8]", 0, 8, y=lambda t: 1.5 * t ** (2 / 3))


def test_a_singular_start():
    text = "t^2*y'' + t*y' + (t^2 - 1)*y = 0; y(0) = 0; y'(0) = 1/2; t in [0, 15]"
    assert_solves(text, 0, 15, y=j1)


def test_a_pulse_in_a_long_quiet_range_is_found():
    text = "y' = exp(-((t - 412)/0.01)^2); y(0) = 0; t in [0, 900]"
    assert_solves(text, 0, 900, y=lambda t: np.pi**0.5 / 200 * (1 + erf((t - 412) / 0.01)))


def test_an_unknown_that_is_zero_does_not_spoil_the_estimate():
    sol = symde.solve("x' = -x; y' = x - exp(-t) - y; x(0) = 1; y(0) = 0; t in [0, 5]")
    assert sol.error < 1e-8
    assert abs(sol(3).y) < 1e-10


def test_an_algebraic_unknown_that_cannot_start_from_zero():
    text = "x' = 1/z; z*exp(x) = exp(x) + t*exp(x); x(0) = 0; t in [0, 4]"
    assert_solves(text, 0, 4, x=np.log1p, z=lambda t: 1 + t)


def test_blow_up_is_named_with_its_time_and_the_part_before_is_kept():
    with pytest.raises(symde.ConvergenceError, match=r"blows up near t = 0\.5\b") as caught:
        symde.solve("y' = y^3; y(0) = 1; t in [0, 1]")
    assert caught.value.solution(0.375) == pytest.approx(2, rel=1e-8)


def test_an_initial_value_that_breaks_a_constraint_is_refused():
    with pytest.raises(symde.SymdeError):
        symde.solve("x' = -y; x^2 + y^2 = 1; x(0) = 0.6; y(0) = 0.3; t in [0, 0.5]")


def test_a_target_below_rounding_raises_with_the_best_try():
    with pytest.raises(symde.ConvergenceError) as caught:
        symde.solve("y' = -y; y(0) = 1; t in [0, 1]", tol=1e-20)
    assert caught.value.solution(1) == pytest.approx(np.exp(-1), rel=1e-13)


@pytest.mark.parametrize(
    ("text", "low", "high", "exact"),
    [
        ("y' = 1e50/y; y(2) = 1", 2, 5, lambda t: np.sqrt(1 + 2e50 * (t - 2))),
        ("y' = 1e60/y; y(0) = 1", 0, 1, lambda t: np.sqrt(1 + 2e60 * t)),
        ("y' = -1e44/y^2; y(1) = 1", 0, 1, lambda t: np.cbrt(1 + 3e44 * (1 - t))),
        ("y'' = 1e40/y^2; y(1) = 1; y'(1) = 0", 1, 2, lambda t: 1 + 2e40**0.5 * (t - 1)),
        ("y' = -1e20*(y - sin(t)); y(1) = 3", 1, 2, lambda t: np.where(t > 1, np.sin(t), 3)),
    ],
)
def test_a_start_that_is_over_within_the_rounding_of_time(text, low, high, exact):
    assert_solves(f"{text}; t in [{low}, {high}]", low, high, y=exact)


def ramp_diffused(x):
    return x * (1 + erf(x / 2)) / 2 + np.exp(-x * x / 4) / np.pi**0.5


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("u_t = u_xx; u(x, 0) = max(x, 0); x in (-oo, oo)", ramp_diffused),
        (
            "u_t = u_xx + u; u(x, 0) = max(-x, 0); x in (-oo, oo)",
            lambda x: np.e * ramp_diffused(-x),
        ),
        ("u_t = x^2*u_xx/10; u(x, 0) = x^1.5; x in [0, oo)", lambda x: x**1.5 * np.exp(0.075)),
        ("u_t = x^2*u_xx/10; u(x, 0) = x^2; x in [0, oo)", lambda x: x**2 * np.exp(0.2)),
        ("u_t = x^2*u_xx/2 + x^2; u(x, 0) = 0; x in [0, oo)", lambda x: x**2 * (np.e - 1)),
    ],
)
def test_on_an_infinite_range_a_solution_may_grow_like_its_data(text, exact):
    x = np.linspace(0.1, 3, 30)
    assert symde.solve(text, "t in [0, 1]")(x=x, t=1) == pytest.approx(exact(x), rel=1e-6)


@pytest.mark.parametrize(("strike", "tol"), [(100, 1e-2), (4000, 1e-5)])
def test_a_call_is_priced_whatever_its_strike(strike, tol):
    sol = symde.solve(
        "V_t + 0.045*S^2*V_SS = 0; V = max(S - K, 0) at t = 1; S in [0, oo); t in [0, 1]",
        given={"K": strike},
        tol=tol,
    )
    assert sol(S=strike, t=0) == pytest.approx(0.119235385 * strike, rel=10 * tol)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("y' = y - 1; y(0) = 1 + 1e-6; t in [0, 30]", 1 + 1e-6 * np.exp(30)),
        ("y' = 1000*(y - 1)*(2 - y); y(0) = 1 + 1e-7; t in [0, 1]", 2),
        ("y' = 60*(y - sin(t)) + cos(t); y(0) = 1e-7; t in [0, 1]", 1e-7 * np.exp(60)),
        (
            "y_t = y_xx + 99*(y - 1)*(2 - y); y(x, 0) = 1 + 1e-7; y_x = 0 on boundary;"
            "x, t in [0, 1]",
            2,
        ),
        ("y' = exp(-((t - 5.5)/0.001)^2); y(0) = 0; t in [0, 10]", 0.001 * np.pi**0.5),
    ],
)
def test_a_faint_start_is_followed(text, value):
    sol = symde.solve(text, tol=1e-4)
    end = {own.name: float(own.high) for own in sol.problem.variables}
    assert sol(**end) == pytest.approx(value, 1e-3)
    assert symde.solve(start=sol, tol=1e-4)(**end) == pytest.approx(value, 1e-3)


@pytest.mark.parametrize("tol", [1e-3, 1e-5])
def test_a_quenched_rod_is_no_contradiction_at_a_loose_tolerance(tol):
    sol = symde.solve("u_t = u_xx; u(x, 0) = 1; u = 0 on boundary; x, t in [0, 1]", tol=tol)
    k = np.pi * np.arange(1, 40, 2)
    assert sol(0.5, 0.05) == pytest.approx((4 / k * np.sin(k / 2)) @ np.exp(-0.05 * k**2), tol)
