import re

import numpy as np
import pytest

import symde
from symde.compiler.program import Cut

ENDS = "; u(0) = u(1) = 0; x in [0, 1]"
SQUARE = "; u = 0 on boundary; x, y in [0, 1]"
X = np.array([0.1, 0.3, 0.45, 0.6, 0.9])


def step(x):
    return np.where(x < 0.4, 1.0, 5.0)


def green(x, c=0.4):
    return np.minimum(x, c) * (1 - np.maximum(x, c))


def given_for(text):
    return {"g": step} if re.search(r"\bg\b", text) else {}


def solve(text):
    return symde.solve(text, given=given_for(text))


@pytest.mark.parametrize(
    ("equation", "exact"),
    [
        ("-u'' = delta(x - 0.4)", green(X)),
        ("-u'' = delta(2*x - 1)", green(X, 0.5) / 2),
        ("-u'' = exp(x)*delta(x^2 - 0.16)", green(X) * np.exp(0.4) / 0.8),
        ("-u'' = delta(x - 0.4) + 2*delta(x - 0.7)", green(X) + 2 * green(X, 0.7)),
        ("-u'' = diff(where(x < 0.4, 0, 1), x)", green(X)),
        ("-u'' = f'(x); f(s) = where(s < 0.4, 0, 1)", green(X)),
        ("-u'' = diff(floor(x + 0.6), x)", green(X)),
        ("-u'' = diff(abs(x - 0.4), x, 2)", 2 * green(X)),
        ("-u'' = g'(x)", 4 * green(X)),
        ("-u'' = (1 - u)*delta(x - 0.4)", green(X) / 1.24),
        ("u'' = diff(delta(x - 0.4), x)", (X > 0.4) - X),
        ("u'' = x*diff(delta(x - 0.4), x)", 0.4 * ((X > 0.4) - X) + green(X)),
        ("-((1 + u)*u')' = delta(x - 0.4)", np.sqrt(1 + 2 * green(X)) - 1),
        ("-(g*u)'' = delta(x - 0.7)", green(X, 0.7) / step(X)),
    ],
)
def test_point_loads(equation, exact):
    assert solve(equation + ENDS)(X) == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize(
    "k",
    ["where(x < 0.4, 1, 5)", "1 + 4*heaviside(x - 0.4)", "3 + 2*sign(x - 0.4)", "g(x)"],
)
def test_the_flux_is_continuous(k):
    sol = solve(f"(k*u_x)_x = 0; k = {k}; u(0) = 0; u(1) = 0.52; x in [0, 1]")
    assert sol(X) == pytest.approx(np.minimum(X, 0.32 + X / 5), abs=1e-9)


def test_a_stepped_beam_keeps_its_moment():
    sol = solve("(g*w'')'' = 0; w(0) = w'(0) = w''(1) = 0; w'''(1) = -0.2; x in [0, 1]")
    assert sol["w''"](X) == pytest.approx((1 - X) / step(X), abs=1e-7)


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("(g*y)' = 0; y(0) = 1", 1 / step(X)),
        ("y' + y = delta(t - 0.4); y(0) = 0", (X > 0.4) * np.exp(0.4 - X)),
        ("y'' + y = delta(t - 0.4); y(0) = y'(0) = 0", (X > 0.4) * np.sin(X - 0.4)),
        ("y'' + y = delta(t); y(0) = 1; y'(0) = 0", np.cos(X) + np.sin(X)),
        ("y' + y = diff(heaviside(t), t); y(0) = 0", np.exp(-X)),
        ("y' = diff(mod(t + 0.1, 0.6), t); y(0) = 0.1", np.mod(X + 0.1, 0.6)),
    ],
)
def test_impulses(text, exact):
    assert solve(text + "; t in [0, 1]")(X) == pytest.approx(exact, abs=1e-8)


def test_a_kink_under_one_derivative_needs_no_cut():
    for k in ("1 + abs(x - 0.4)", "where(x < 0.4, 1, x + 0.6)"):
        assert symde.compile(f"(({k})*u_x)_x = 1" + ENDS).program.fields[0].cuts == ()


def test_an_inclusion_in_an_elastic_solid_cuts_both_displacements_on_both_axes():
    program = symde.compile("""
        m = where(x < 0.5 and y < 0.25, 1, 3); s = m*(u_y + v_x)
        (m*(3*u_x + v_y))_x + s_y = 0; s_x + (m*(u_x + 3*v_y))_y = 1
        u = v = 0 on boundary; x, y in [0, 1]
    """).program
    for field in program.fields:
        assert (field.orders, field.cuts) == ((2, 2), (Cut(0, 0.5, 1), Cut(1, 0.25, 1)))
    assert [len(term.labels) for term in program.terms[-2:]] == [2, 2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("u'' = delta(x)" + ENDS, "end of a range"),
        ("u' = delta(x - 1); u(0) = 0; x in [0, 1]", "end of a range"),
        ("u'' = delta((x - 0.5)^2)" + ENDS, "cross zero"),
        ("u'' = delta(x - 0.4)^2" + ENDS, "no meaning"),
        ("g*u'' = delta(x - 0.4)" + ENDS, "no meaning"),
        ("u' = u*delta(x - 0.5); u(0) = 1; x in [0, 1]", "no meaning"),
        ("(where(u < 0.1, 1, 2)*u')' = 1" + ENDS, "free boundary"),
        ("(g(u)*u')' = 1" + ENDS, "g jumps"),
        ("u'' = delta(u - 1)" + ENDS, "free boundary"),
        ("div(where(x < y, 1, 2)*grad(u)) = 1" + SQUARE, "oblique"),
        ("div(g(x^2 + y^2)*grad(u)) = 1" + SQUARE, "oblique"),
        ("lap(u) = delta(x - y)" + SQUARE, "oblique"),
        ("lap(u) = delta(x - 0.5)*delta(y - 0.5)" + SQUARE, "different variables"),
        ("u - (g*u')' = x; periodic x; x in [0, 1]", "wraps round"),
        ("u_t = u_xx; u(x, 0) = delta(x - 0.5); periodic x; x, t in [0, 1]", "condition cannot"),
        (
            "u_t = u_xx; u = diff(where(x < 0.5, t, 1), x) at t = 0; periodic x; x, t in [0, 1]",
            "condition cannot",
        ),
    ],
)
def test_loads_without_a_meaning_or_a_method_are_refused(text, words):
    with pytest.raises(symde.ProblemError, match=words):
        symde.compile(text, given=given_for(text))


@pytest.mark.parametrize("step", ["x/abs(x)", "(2*x - 0.6)/abs(x - 0.3)/2"])
def test_a_quotient_by_a_kink_has_a_load_for_its_slope(step):
    sol = symde.solve(f"y' = diff({step}, x); y(-1) = 1; x in [-1, 1]")
    assert sol(0.5) == pytest.approx(3)
