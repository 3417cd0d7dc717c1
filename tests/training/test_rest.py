"""Starts from rest at which the equations are not Lipschitz."""

import re

import numpy as np
import pytest

import symde

T = np.linspace(0, 2, 201)


@pytest.mark.parametrize(
    ("text", "leaving"),
    [
        ("y' = sqrt(y); y(0) = 0", T**2 / 4),
        ("y' = y^(1/3); y(0) = 0", (2 * T / 3) ** 1.5),
        ("y' = -sqrt(abs(y)); y(0) = 0", -(T**2) / 4),
        ("y' = sqrt(y - 1); y(0) = 1", 1 + T**2 / 4),
        ("y' = t*sqrt(abs(y)); y(0) = 0", T**4 / 16),
        ("y' = sqrt(1 - y^2); y(0) = -1", -np.cos(T)),
        ("y'' = sqrt(y); y(0) = y'(0) = 0", T**4 / 144),
        ("y' = -sqrt(y); y(2) = 0", (2 - T) ** 2 / 4),
        ("x' = sqrt(y); y' = x; x(0) = y(0) = 0", T**4 / 144),
        ("x' = 1; y' = x*sqrt(y); x(0) = y(0) = 0", T**4 / 16),
    ],
)
def test_a_family_is_refused_and_each_guess_in_the_message_picks_its_member(text, leaving):
    with pytest.raises(symde.ConvergenceError, match="not unique") as caught:
        symde.solve(text, "t in [0, 2]")
    rests, leaves = re.findall(r"`(.*? ~ .*?)`", str(caught.value))
    assert np.ptp(symde.solve(text, "t in [0, 2]", rests)["y"](T)) < 1e-12
    sol = symde.solve(text, "t in [0, 2]", leaves)
    assert sol["y"](T) == pytest.approx(leaving, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "y' = (t - 1)*sqrt(y); y(0) = 0",
        "x' = 1; y' = x*sqrt(y); x(0) = -1; y(0) = 0",
        "y' = sqrt(y) + where(t < 1, 0, 1); y(0) = 0",
        "x' = sqrt(x); y' = sqrt(y); x(0) = y(0) = 0; x ~ t^2",
        "y' = k*sqrt(y); y(0, k) = 0; k in [1, 2]",
        "u_t = u_xx + sqrt(u); u(x, 0) = 0; u = 0 on boundary; x in [0, 1]",
    ],
)
def test_rest_that_could_be_left_is_refused(text):
    with pytest.raises(symde.ConvergenceError, match="not unique"):
        symde.solve(text, "t in [0, 2]")


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("y' = -sqrt(y); y(0) = 0", 0),
        ("y' = -y^(1/3); y(0) = 0", 0),
        ("y' = sqrt(y); y(2) = 0", 0),
        ("y' = sqrt(1 - y^2); y(0) = 1", 1),
        ("y'' = -y^(1/3); y(0) = y'(0) = 0", 0),
        ("y' = y^2 + abs(y); y(0) = 0", 0),
        ("x' = -x; y' = sqrt(x); x(0) = y(0) = 0", 0),
        ("x' = -x; y' = -x*sqrt(y - 2); x(0) = 1; y(0) = 2", 2),
        ("y' = sqrt(y) + t; y(0) = 0", T**2),
        ("x' = 1; y' = sqrt(y) + x; x(0) = y(0) = 0", T**2),
    ],
)
def test_the_only_solution_is_returned(text, exact):
    assert symde.solve(text, "t in [0, 2]")["y"](T) == pytest.approx(exact + 0 * T, abs=1e-9)


@pytest.mark.parametrize("text", ["y'^2 = y", "y'^2 = -y", "y'^3 = y", "y'^2 = y*(1 - y)"])
def test_rest_that_could_be_left_is_refused_where_the_rate_is_a_multiple_root(text):
    with pytest.raises(symde.ConvergenceError, match="not unique"):
        symde.solve(text, "y(0) = 0; t in [0, 2]")


@pytest.mark.parametrize(
    ("text", "exact"),
    [("y'^3 = -y", 0), ("y'^2 = y^2", 0), ("y'^2 = y; y ~ 0", 0), ("y'^2 = y; y ~ t^2", T**2 / 4)],
)
def test_a_rate_that_is_a_multiple_root_gives_the_only_or_the_guessed_solution(text, exact):
    sol = symde.solve(text, "y(0) = 0; t in [0, 2]")
    assert sol(T) == pytest.approx(exact + 0 * T, abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "y' = sqrt(y(t/2)); y(0) = 0",
        "y' = sqrt(y) + y(t - 1); y = 0 at t <= 0",
        "y' = integral(sqrt(y(s)), s, 0, t); y(0) = 0",
        "y = integral(sqrt(y(s)), s, 0, t)",
    ],
)
def test_rest_with_a_memory_is_one_of_a_family_too(text):
    with pytest.raises(symde.ConvergenceError, match="not unique"):
        symde.solve(text, "t in [0, 2]")
    assert symde.solve(text, "t in [0, 2]; y ~ 0")(1.5) == 0


@pytest.mark.parametrize(
    "text",
    [
        "y' = sqrt(y(t - 1)); y = 0 at t <= 0",
        "y' = -cbrt(y(t/2)); y(0) = 0",
        "y' = 50*y*(1 - y(t - 1)); y = 0 at t <= 0",
    ],
)
def test_rest_with_a_memory_is_returned_if_nothing_feeds_on_it(text):
    assert symde.solve(text, "t in [0, 2]")(1.5) == 0
