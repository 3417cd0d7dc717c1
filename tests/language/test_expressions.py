import math

import pytest
import sympy

from symde.errors import ProblemError
from symde.problem.build import parse

ODE = parse("y' = y; y(0) = 1; x in [0, 2]; c = 3; g = x^2; V(s) = s^3")
PDE = parse("u_t = lap(u); u = 0 at t = 0; u = 0 on boundary; x, y, t in [0, 1]")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^2^3", 256),
        ("2**-2", 0.25),
        ("12/2/3", 2),
        ("1/2 c", 1.5),
        ("2 pi", 2 * math.pi),
        ("c(1 + 1)^2", 12),
        ("|2 - |3 - 8||", 3),
        ("(-27)^(1/3)", -3),
        ("(-32)^0.4", 4),
        ("cbrt(-8)", -2),
        ("heaviside(0)", 0.5),
        ("normcdf(1)", 0.8413447460685429),
        ("log10(1000)", 3),
        ("arctan(1)", math.pi / 4),
        ("mod(-1, 3)", 2),
        ("max(1, 5, 2)", 5),
        ("where(1 < 2 < c, 7, 8)", 7),
        ("g(2)", 4),
        ("V'(2)", 12),
        ("(1 + 1e-7)^1e7", 2.718281692544966),
    ],
)
def test_value(text, value):
    assert float(ODE.expression(text)) == pytest.approx(value, rel=1e-14)


def test_decimals_are_exact():
    assert ODE.expression("0.1 + 2e-1") == sympy.Rational(3, 10)


@pytest.mark.parametrize(
    "text",
    ["y_xx", "y_{xx}", "y''(x)", "d^2y/dx^2", "d^2/dx^2(y)", "d/dx(dy/dx)", "(y')_x", "lap(y)"],
)
def test_spellings_of_a_second_derivative_agree(text):
    assert ODE.expression(text) == ODE.expression("diff(y, x, 2)")


@pytest.mark.parametrize(
    ("problem", "text", "same"),
    [
        (ODE, "x(2 - x)^2", "x*((2 - x)^2)"),
        (ODE, "y(1 - y)", "y*(1 - y)"),
        (ODE, "x^2y", "(x^2)*y"),
        (ODE, "-3 dy/dx", "-3*y'"),
        (ODE, "dy/dx(1)", "y'(1)"),
        (ODE, "V(y)'", "3*y^2*y'"),
        (PDE, "d^2u/dxdy", "u_yx"),
        (PDE, "u'", "u_t"),
        (PDE, "div(x*grad(u))", "u_x + x*u_xx + x*u_yy"),
        (PDE, "dot([2, y], grad(u))", "2*u_x + y*u_y"),
        (PDE, "u_n(0, y, t)", "-u_x(0, y, t)"),
    ],
)
def test_same_meaning(problem, text, same):
    assert sympy.expand(problem.expression(text) - problem.expression(same)) == 0


@pytest.mark.parametrize("text", ["1/3y", "1/x(1 + x)", "e^2x", "g(1 - x)", "c(x)", "d/dx x y"])
def test_ambiguous_text_is_refused_with_both_readings(text):
    with pytest.raises(ProblemError, match=r"two ways: as .* or as"):
        ODE.expression(text)


@pytest.mark.parametrize(
    "text",
    ["7^7^7^7", "1e99999999", "exp(exp(50))", "gamma(1e8)", "(3x)^1e9", "diff(y, x, 99999)"],
)
def test_absurd_sizes_are_refused(text):
    with pytest.raises(ProblemError, match="limit"):
        ODE.expression(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [("w", "not defined"), ("y(3)", "outside"), ("y = 1", "comparison"), ("1/(c - 3)", "zero")],
)
def test_an_expression_without_a_value_is_refused(text, words):
    with pytest.raises(ProblemError, match=words):
        ODE.expression(text)
