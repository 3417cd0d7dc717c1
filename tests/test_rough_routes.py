"""Problems that are not smooth, beside the other features of a call."""

import numpy as np
import pytest

import symde


def test_an_obstacle_beside_a_root_is_an_obstacle():
    sol = symde.solve("min(-u'' + sqrt(u), u - 2 + 4*x^2) = 0; u = 1 on boundary; x in [-1, 1]")
    assert sol(0) == pytest.approx(2)
    assert sol["u'' - sqrt(u)"](0.7) == pytest.approx(0, abs=1e-6)


def test_a_solution_with_events_serves_as_a_start():
    ball = symde.solve("y'' = -2; y(0) = 1; y'(0) = 0; t in [0, 2]; when y < 0: y' = -y'")
    sol = symde.solve("y'' = 6*y^2; y(0) = 1; y(2) = 1/9; t in [0, 2]", start=ball)
    assert sol(1) == pytest.approx(1 / 4)


@pytest.mark.parametrize("tol", [1e-3, 1e-4])
def test_each_member_keeps_above_its_obstacle(tol):
    text = """min(u_t - k*u_xx, u - 0.5 + 8*(x - 0.5)^2) = 0; x in [0, 1]; t in [0, 0.2]
              u(x, 0) = sin(pi*x); u = 0 on boundary"""
    sols = symde.solve(text, each={"k": [1, 2]}, tol=tol)
    assert sols(0.5, 0.2) == pytest.approx(0.5, abs=tol)
    assert sols(0.5, 0.01) == pytest.approx(np.exp(-0.01 * np.pi**2 * np.array([1, 2])), 10 * tol)
