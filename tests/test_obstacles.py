"""Steady obstacles, written with min and max."""

import numpy as np
import pytest
import torch
from pytest import approx

import symde

LINES = {
    "a heavy string on a floor": (
        "min(2 - u'', u) = 0; x in [0, 2]; u(0) = 0.25; u(2) = 0.09",
        lambda x: np.maximum(0, 0.5 - x) ** 2 + np.maximum(0, x - 1.7) ** 2,
    ),
    "between two walls": (
        "max(min(-u'' - 2*sign(x - 1), u + 0.01), u - 0.01) = 0; x in [0, 2]; u = 0 on boundary",
        lambda x: np.sign(x - 1) * (0.01 - np.maximum(0, abs(abs(x - 1) - 0.5) - 0.4) ** 2),
    ),
    "over a table with corners": (
        "u = max(where(abs(x - 1) < 0.5, 1, -1), u + u''); x in [0, 2]; u = 0 on boundary",
        lambda x: np.minimum(1, 2 - 2 * abs(x - 1)),
    ),
    "a beam that is lifted": (
        "min(u'''' + 24, u) = 0; x in [0, 2]; u(0) = 1; u'(0) = -2; u(2) = 0; u'(2) = 0",
        lambda x: 2 * np.maximum(0, 1 - x) ** 3 - np.maximum(0, 1 - x) ** 4,
    ),
    "never touched": (
        "min(-u'' - 2, u + 1) = 0; x in [0, 2]; u = 0 on boundary",
        lambda x: x * (2 - x),
    ),
}


@pytest.mark.parametrize("name", LINES)
def test_a_line_has_eight_digits(name):
    text, exact = LINES[name]
    sol, x = symde.solve(text), np.linspace(0, 2, 1001)
    error = np.linalg.norm(sol(x) - exact(x)) / np.linalg.norm(exact(x))
    assert error <= max(2 * sol.error, 1e-13) <= 2e-8


def test_a_perpetual_put_is_exercised_at_mertons_price():
    sol = symde.solve("""
        min(0.05*V - 0.05*S*V' - 0.02*S^2*V'', V - max(100 - S, 0)) = 0
        S in [1, oo);  V(1) = 99;  V(oo) = 0
    """)
    assert sol(100) == approx(200 / 7 * 1.4**-2.5, rel=1e-7)


def test_an_obstacle_that_is_barely_touched_is_felt():
    sol = symde.solve("min(-u'', u - 1e-6 + (x - 0.01)^2) = 0; x in [-1, 1]; u = 0 on boundary")
    assert sol(0.505) == approx(5e-7, rel=1e-5)


def test_a_membrane_lies_on_a_disc(tmp_path):
    sol = symde.solve(
        "min(4 - lap(u), u) = 0; x^2 + y^2 < 1; u = 0.75 - log(2)/2 on boundary", tol=1e-4
    )
    grid = sol.grid()
    r = np.maximum(np.hypot(grid["x"], grid["y"]), 0.5)
    miss = grid["u"] - (r**2 - 0.25 - np.log(2 * r) / 2)
    assert np.sqrt(np.nansum(miss**2) / np.nansum(grid["u"] ** 2)) <= sol.error <= 1e-4
    sol.save(tmp_path / "membrane.symde")
    assert symde.load(tmp_path / "membrane.symde")(0.7, 0.1) == sol(0.7, 0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("min(-u'', u - 1) = 0; x in [0, 1]", "beyond its obstacle"),
        ("min(-lap(u), u - x) = 0; x, y in [0, 1]", "beyond its obstacle"),
        ("min(u'', u + 1) = 0; x in [0, 1]", "Turn the sign"),
    ],
)
def test_what_has_no_one_solution_is_refused(text, cause):
    with pytest.raises(symde.SymdeError, match=cause):
        symde.solve(text + "; u = 0 on boundary")


def test_there_is_no_gradient():
    given = {"w": torch.tensor(2.0, requires_grad=True)}
    with pytest.raises(symde.ProblemError, match="no gradient"):
        symde.solve("min(w - u'', u) = 0; x in [0, 2]; u = 0.1 on boundary", given=given)
