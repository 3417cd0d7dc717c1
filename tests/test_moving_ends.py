"""Ranges whose ends move with time, given or unknown."""

import numpy as np
import pytest
import torch
from pytest import approx

import symde

# Its solution is u = exp(1 + t - x) - 1, with s = 1 + t.
WARMING = "u_t = u_xx; t in [0, 1]; u(0, t) = exp(1 + t) - 1; u(x, 0) = exp(1 - x) - 1; s(0) = 1; "
FRONT = WARMING + "x in [0, s(t)]; u(s(t), t) = 0; s' = -u_x(s(t), t)"
COOLING = "u_t = u_xx; t in [0, 2]; u = 0 on boundary; u(x, 0) = sin(pi*x)/10; "


@pytest.fixture(scope="module")
def front():
    return symde.solve(FRONT)


@pytest.mark.parametrize(
    "rest",
    [
        "x in [0, s]; u = 0 on x = s; s' = -u_x(s, t)",
        "0 < x < s(t); u = 0 on rest; integral(u) + s = exp(1 + t) - 1",
    ],
)
def test_a_front_follows_its_flux_or_the_balance_of_heat(rest):
    assert symde.solve(WARMING + rest)(1.2, 0.5) == approx((np.exp(0.3) - 1, 1.5), rel=1e-9)


def test_a_wave_passes_between_ends_that_swing():
    sol = symde.solve("""
        g = sin(3*(x - t));  u_tt = u_xx;  x in [sin(t)/4, 1 + t/2];  t in [0, 2]
        u = g on x = sin(t)/4;  u_n = g_x on x = 1 + t/2;  u = g at t = 0;  u_t = g_t at t = 0
    """)
    assert sol(1.7, 1.8) == approx(np.sin(-0.3), rel=1e-8)
    assert not sol.inside(0.2, 1.5)


def test_a_drop_spreads_at_both_ends_and_keeps_its_volume():
    sol = symde.solve("""
        u_t = (u*u_x)_x;  x in [a(t), b(t)];  t in [1, 8];  u = 0 on boundary
        a' = -u_x(a(t), t);  b' = -u_x(b(t), t);  a(1) = -1;  b(1) = 1;  u(x, 1) = (1 - x^2)/6
    """)
    assert (sol["a(8)"], sol["b(8)"]) == approx((-2, 2), rel=1e-8)
    assert sol["integral(u)"](5.0) == approx(2 / 9, rel=1e-8)


def test_a_half_line_moves_with_its_end():
    sol = symde.solve("""
        u_t = u_xx;  x in [s(t), oo);  t in [0, 1];  s' = -u_x(s(t), t);  s(0) = 0
        u(s(t), t) = 0;  u(oo, t) = -1;  u(x, 0) = exp(-x) - 1
    """)
    assert sol(2, 0.5) == approx((np.exp(-1.5) - 1, 0.5), rel=1e-8)


def test_a_side_of_a_box_moves():
    sol = symde.solve("""
        g = exp(-2*t)*sin(x)*cos(y);  u_t = lap(u);  x in [0, 1 + t];  y in [0, 1];  t in [0, 1]
        u = g on boundary;  u = g at t = 0
    """)
    assert sol(1.5, 0, 1) == approx(np.exp(-2) * np.sin(1.5), rel=1e-6)


def test_expressions_are_in_the_true_variables(front):
    assert front["u_t"](1.2, 0.5) == approx(np.exp(0.3))
    assert front["u_x(s(t), t)"](0.2) == approx(-1)
    assert front["u(0.3, t)"](0.5) == approx(np.exp(1.2) - 1)
    assert front["integral(u)"](0.5) == approx(np.exp(1.5) - 2.5)
    assert front.roots("u - 1", t=0.5) == approx([1.5 - np.log(2)])
    assert front.max("s").value == approx(2)
    assert front.model(torch.tensor([[0.5, 1.5]]).double())[0].tolist() == approx(
        [0, 1.5], abs=1e-9
    )


def test_points_beyond_the_end_are_outside(front):
    assert front.inside(np.array([1.5, 1.6]), 0.5).tolist() == [True, False]
    with pytest.raises(symde.ProblemError, match="outside"):
        front(1.6, 0.5)
    with pytest.raises(symde.ProblemError, match="outside"):
        front["u(1.8, t)"](0.5)


def test_it_saves_and_plots(front, tmp_path):
    front.save(tmp_path / "front.symde")
    assert symde.load(tmp_path / "front.symde")(1.2, 0.5) == front(1.2, 0.5)
    (outline,) = front.plot(exact=False).axes[0].patches
    x, t = outline.get_path().vertices.T
    assert (x - t).max() == approx(1, abs=1e-3)
    assert front.plot("patches").axes


def test_readings_of_the_front_give_the_latent_heat():
    text = FRONT.replace("s' = -", "k ~ 1.3; k*s' = -")
    assert symde.solve(text, data={"t": [0.5, 1], "s": [1.5, 2]})["k"] == approx(1)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("x in [0, 1 - t]", "shrinks to nothing near t = 1\\."),
        ("x in [0, s(t)]; s' = -1; s(0) = 1", "shrinks to nothing near t = (1\\.|0\\.99)"),
        ("x in [0, t]", "no length at t = 0"),
        ("x in [0, s(t)]; s' = 1; s(0) = 0", "no length at t = 0"),
        ("x in [0, f(t)]", "f is not defined"),
        ("x in [0, 1 + t]; u(1.5, t) = 0", "outside the range"),
    ],
)
def test_what_has_no_range_is_refused(rest, cause):
    with pytest.raises(symde.SymdeError, match=cause):
        symde.solve(COOLING + rest)


def test_an_end_that_outruns_the_waves_is_named():
    with pytest.raises(symde.ProblemError, match="faster than these waves"):
        symde.solve(
            "u_tt = u_xx; x in [0, 1 + 2*t]; t in [0, 1]; u = 0 on boundary",
            "u(x, 0) = sin(pi*x); u_t(x, 0) = 0",
        )
