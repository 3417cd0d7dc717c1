import threading
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy

import symde

ROD = "; x in [0, 1]; t in [0, 0.2]"
SQUARE = "; x, y in [0, 1]"


@pytest.fixture(scope="module")
def spring():
    return symde.solve("p' = q; q' = -4*p; p(0) = 1; q(0) = 0; t in [0, 2]")


@pytest.mark.parametrize(
    "text",
    [
        "y' = 3*y^(2/3); y(0) = -8; x in [0, 1]",
        "y*y' = x; y(0) = -2; x in [0, 1]",
        "y'' = 4*y; y(0) = 1; y'(1) + y(1) = 0; x in [0, 1]",
        "y'' + 2/x*y' + y = 0; y(0) = 1; y'(0) = 0; x in [0, 2]",
        "y'' - y = cos(3*x); periodic x; x in [0, 2*pi]",
        "a' = -a^2; b' = a; a(0) = 1; b(0) = 0; t in [0, 2]",
        "z' = 2*I*z; z(0) = 1; t in [0, 1]",
        "u_t = u_xx; u(x, 0) = 1 + x + sin(2*pi*x); u(0, t) = 1; u(1, t) = 2" + ROD,
        "u_t = u_xx; u(x, 0) = cos(pi*x)^2; u_x(0, t) = u_x(1, t) = 0" + ROD,
        "u_t + u_x = u_xx/10; u(x, 0) = cos(2*pi*x); periodic x" + ROD,
        "u_tt = 4*u_xx; u(x, 0) = 0; u_t(x, 0) = sin(pi*x/2); u(0, t) = u_x(1, t) = 0" + ROD,
        "u_t + 3*u_x = 0; u(x, 0) = exp(x); u(0, t) = exp(-3*t)" + ROD,
        "lap(u) = 0; u(x, 0) = sin(pi*x); u(0, y) = sin(2*pi*y); u(x, 1) = u(1, y) = 0" + SQUARE,
    ],
)
def test_the_closed_form_is_found(text):
    comparison = symde.solve(text).compare()
    assert comparison.satisfies
    assert comparison.error < 1e-6
    assert not any(formula.has(sympy.Sum) for formula in comparison.exact.values())


def test_simple_constants_are_recognised_in_rounded_data():
    (formula,) = (
        symde.solve("y' = y; y(1) = 0.9060939428196817; x in [0, 1]").compare().exact.values()
    )
    assert str(formula) == "exp(x)/3"


def test_a_fourier_series_says_that_it_is_truncated():
    text = "u_t = u_xx; u(x, 0) = x*(1 - x); u(0, t) = u(1, t) = 0" + ROD
    comparison = symde.solve(text, tol=1e-3).compare()
    assert comparison.exact["u"].has(sympy.Sum)
    assert comparison.error < 1e-3
    assert "truncated" in str(comparison)


def test_a_callable_has_no_closed_form():
    sol = symde.solve("y' = f(x); y(0) = 0; x in [0, 1]", given={"f": lambda x: 2 * x})
    assert not sol.compare()
    assert "No closed form" in str(sol.compare())
    assert sol.compare("x^2").error < 1e-6
    assert sol.compare("x^2").satisfies is None


def test_the_time_limit_stops_sympy_from_any_thread(monkeypatch):
    def hang(*arguments, **options):
        mpmath.mp.prec = 300
        while True:
            pass

    sol = symde.solve("y' = -y; y(0) = 1; x in [0, 1]")
    threads, precision = threading.active_count(), mpmath.mp.prec
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(sympy, "dsolve", hang)
        comparison = pool.submit(sol.compare, time_limit=0.3).result()
    assert comparison.timed_out
    assert "time ran out" in str(comparison)
    assert (threading.active_count(), mpmath.mp.prec) == (threads, precision)
    assert sol.compare().satisfies


def test_the_result_is_kept(spring):
    assert spring.compare() is spring.compare()


@pytest.mark.parametrize(
    "exact", ["p = cos(2*t); q(t) = -2*sin(2*t)", {"q": "-2*sin(2*t)", "p": "cos(2*t)"}]
)
def test_the_users_formulas_are_checked_and_measured(spring, exact):
    comparison = spring.compare(exact)
    assert comparison.satisfies
    assert comparison.error < 1e-6


def test_a_wrong_formula_is_told_what_it_fails(spring):
    comparison = spring.compare("p = 1.000001*cos(2*t); q = -2.000002*sin(2*t)")
    assert comparison.satisfies is False
    assert "p(0) = 1" in str(comparison)
    assert comparison.error == pytest.approx(1e-6, rel=0.1)


@pytest.mark.parametrize("exact", ["cos(2*t)", "t = 1", "p = q", "p = 1; p = 2", "", 3])
def test_unusable_formulas_are_refused(spring, exact):
    with pytest.raises(symde.ProblemError):
        spring.compare(exact)
