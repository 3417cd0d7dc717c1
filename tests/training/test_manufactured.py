"""A seeded generator draws an operator and a solution, and SymPy derives the forcing."""

import random

import numpy as np
import pytest
import sympy

import symde

x, y, t = sympy.symbols("x y t", real=True)


def number(draw, low, high):
    return sympy.Rational(round(20 * draw.uniform(low, high)), 20)


def smooth(draw, *variables):
    def phase():
        return sum(number(draw, 0.3, 3) * draw.choice([-1, 1]) * v for v in variables)

    bump = draw.choice([sympy.cos(phase()), sympy.exp(phase() / 4), 1 / (2 + sympy.sin(phase()))])
    return number(draw, -1, 1) + sympy.sin(phase() + number(draw, 0, 3)) * bump


def reaction(draw):
    """An increasing function of u, under which each problem below has one solution."""
    return draw.choice([lambda u: 0 * u, lambda u: 2 * u, lambda u: u**3, sympy.atan])


def initial_value_problem(draw):
    u, g, damping = smooth(draw, t), reaction(draw), number(draw, 0.1, 2)
    forcing = u.diff(t, 2) + damping * u.diff(t) + g(u)
    return u, (
        f"u'' + {damping}*u' + {g(sympy.Symbol('u'))} = {forcing}; t in [0, 2]\n"
        f"u(0) = {u.subs(t, 0)}; u'(0) = {u.diff(t).subs(t, 0)}"
    )


def boundary_value_problem(draw):
    u, g, k = smooth(draw, x), reaction(draw), 2 + sympy.sin(number(draw, 1, 4) * x)
    forcing = -(k * u.diff(x)).diff(x) + g(u)
    return u, (
        f"-(({k})*u_x)_x + {g(sympy.Symbol('u'))} = {forcing}; x in [0, 2]\n"
        f"u(0) = {u.subs(x, 0)}; u'(2) + u(2) = {(u.diff(x) + u).subs(x, 2)}"
    )


def elliptic_problem(draw):
    u, g, wind = smooth(draw, x, y), reaction(draw), number(draw, -3, 3)
    forcing = -u.diff(x, 2) - u.diff(y, 2) + wind * u.diff(x) + g(u)
    return u, (
        f"-lap(u) + ({wind})*u_x + {g(sympy.Symbol('u'))} = {forcing}; x, y in [0, 2]\n"
        f"u_n = {u.diff(y)} on y = 2; u = {u} on rest"
    )


def parabolic_problem(draw):
    u, g, nu = smooth(draw, x, t), reaction(draw), number(draw, 0.1, 1)
    forcing = u.diff(t) + u * u.diff(x) - nu * u.diff(x, 2) + g(u)
    return u, (
        f"u_t + u*u_x - {nu}*u_xx + {g(sympy.Symbol('u'))} = {forcing}; x, t in [0, 2]\n"
        f"u = {u} on boundary; u = {u} at t = 0"
    )


def wave_problem(draw):
    u, g = smooth(draw, x, t), reaction(draw)
    forcing = u.diff(t, 2) - u.diff(x, 2) + g(u)
    return u, (
        f"u_tt - u_xx + {g(sympy.Symbol('u'))} = {forcing}; x, t in [0, 2]\n"
        f"u = {u} on boundary; u = {u} at t = 0; u_t = {u.diff(t)} at t = 0"
    )


KINDS = [
    initial_value_problem,
    boundary_value_problem,
    elliptic_problem,
    parabolic_problem,
    wave_problem,
]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_true_error_is_within_the_estimate_and_the_target(kind, seed):
    exact, text = kind(random.Random(seed))
    tol = [None, 1e-4, None, 1e-10][seed]
    sol = symde.solve(text, tol=tol)
    variables = sorted(exact.free_symbols, key=str)
    points = np.random.default_rng(seed).uniform(0, 2, (len(variables), 2000))
    right = sympy.lambdify(variables, exact)(*points)
    found = sol(**{v.name: values for v, values in zip(variables, points, strict=True)})
    error = np.linalg.norm(found - right) / np.linalg.norm(right)
    assert sol.error <= (tol or 1e-8)
    assert error <= max(2 * sol.error, 1e-13)
