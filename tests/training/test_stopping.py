"""Refusals during training, and stopping on request."""

import itertools

import numpy as np
import pytest

import symde
from symde.training import limits, loop

LONG_MARCH = "y'' = -y; y(0) = 0; y'(0) = 1; t in [0, 3000]"


@pytest.fixture
def ticking(monkeypatch):
    """A clock on which each step of training takes a thousand seconds."""
    ticks = itertools.count(loop.monotonic(), 1000)
    monkeypatch.setattr(loop, "monotonic", lambda: next(ticks))


def test_max_time_keeps_the_part_of_a_march_that_is_done(ticking):
    with pytest.raises(symde.ConvergenceError, match="max_time") as caught:
        symde.solve(LONG_MARCH, max_time=80_000)
    assert caught.value.solution(2) == pytest.approx(np.sin(2), abs=1e-8)
    with pytest.raises(symde.ProblemError):
        caught.value.solution(2900)


def test_a_steady_solve_that_was_never_checked_claims_nothing(ticking):
    with pytest.raises(symde.ConvergenceError, match="max_time") as caught:
        symde.solve("-lap(u) = 1; u = 0 on boundary; x, y in [0, 1]", max_time=2500)
    assert caught.value.solution.error == np.inf
    assert caught.value.solution(0.5, 0.5) == pytest.approx(0.07367, abs=1e-3)


def test_ctrl_c_stays_an_interrupt_and_keeps_the_solution_so_far(monkeypatch):
    steps = itertools.count()

    def clock():
        if next(steps) == 80:
            raise KeyboardInterrupt
        return 0

    monkeypatch.setattr(loop, "monotonic", clock)
    with pytest.raises(KeyboardInterrupt) as caught:
        symde.solve(LONG_MARCH)
    assert caught.value.solution(2) == pytest.approx(np.sin(2), abs=1e-8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u_t = 2*u_x; u(x, 0) = x; u(0, t) = 2*t", "x = 1 is an inflow side"),
        ("u_t + u*u_x = 0; u(x, 0) = 1 + x; u(1, t) = 2/(1 + t)", "x = 0 is an inflow side"),
        ("u_t = u_xx; u(x, 1) = sin(pi*x); u = 0 on boundary", "ill posed"),
        ("u_t = u_xxxx; u(x, 0) = sin(2*pi*x); periodic x", "ill posed"),
        ("u_tt + u_xx = 0; u(x, 0) = 0; u_t(x, 0) = sin(pi*x); u = 0 on boundary", "ill posed"),
    ],
)
def test_an_evolution_that_only_looks_solvable_is_refused(text, cause):
    with pytest.raises(symde.ConvergenceError, match=cause):
        symde.solve(text, "x, t in [0, 1]")


def test_a_flow_that_stands_still_at_one_side_needs_no_condition_there():
    sol = symde.solve("u_t + x*u_x = 0; u(x, 0) = sin(x); x, t in [0, 1]")
    assert sol(0.7, 1) == pytest.approx(np.sin(0.7 / np.e), rel=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "u'' + 900*u = 0; u(0) = u(pi) = 0; x in [0, pi]",
        "u'' + 900*u = sin(x); u(0) = u(pi) = 0; x in [0, pi]",
        "lap(u) + 200*u = 0; u = 0 on boundary; x, y in [0, pi]",
    ],
)
def test_a_resonance_too_fine_for_the_first_mesh_is_found(text):
    with pytest.raises(symde.ConvergenceError, match="not unique"):
        symde.solve(text)


def test_beside_a_resonance_the_solution_is_unique():
    sol = symde.solve("u'' + 901*u = 900*sin(x); u(0) = u(pi) = 0; x in [0, pi]")
    assert sol(1) == pytest.approx(np.sin(1), rel=1e-8)
    assert symde.solve("lap(u) = 0; u = 0 on boundary; x, y in [0, 1]")(0.3, 0.4) == 0


def test_a_decay_slower_than_the_cut_off_is_not_extrapolated():
    sol = symde.solve("y' = -1e-14*y; y(0) = 1; t in [0, oo)")
    with pytest.raises(symde.ProblemError):
        sol(1e14)


@pytest.mark.parametrize(
    "text",
    [
        LONG_MARCH,
        "u_tt = u_xx; u(x, 0) = sin(x); u_t(x, 0) = 0; periodic x; x in [0, 2*pi]; t in [0, 9e3]",
    ],
)
def test_a_smooth_march_at_its_limit_of_work_blames_no_singularity(text, monkeypatch):
    monkeypatch.setattr(limits, "LONG_WORK", 0.1)
    with pytest.raises(symde.ConvergenceError, match=r"limit of work.*larger tol") as caught:
        symde.solve(text)
    assert "shock" not in str(caught.value)


def test_a_front_that_steepens_is_named(monkeypatch):
    monkeypatch.setattr(limits, "LONG_WORK", 2.0)
    text = "u_t + u*u_x = 1e-9*(1 + t)*u_xx; u(x, 0) = 0.5 + sin(x); periodic x; x in [0, 2*pi]"
    with pytest.raises(symde.ConvergenceError, match=r"limit of work.*shock"):
        symde.solve(text, "t in [0, 2]", tol=1e-3)


def test_sticking_beside_an_impulse_is_put_down_to_the_term_that_jumps():
    with pytest.raises(symde.ConvergenceError, match="jumps with an unknown") as caught:
        symde.solve("v' = delta(t - 0.5)/4 - sign(v); v(0) = 1; t in [0, 2]")
    assert "chaotic" not in str(caught.value)
    assert "shock" not in str(caught.value)
