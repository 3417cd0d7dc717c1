"""Problems whose solution hangs on terms that are smaller than any residual."""

import numpy as np
import pytest
import torch
from scipy.optimize import brentq

import symde
from symde.compiler.lower import compile_problem
from symde.training.adaptation.refinement import first_mesh
from symde.training.collocation.system import System
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, interpolate
from symde.training.steady.resonance import shaken

X = np.linspace(-1, 1, 201)


@pytest.mark.parametrize("tol", [None, 1e-3])
@pytest.mark.parametrize(
    "text",
    [
        "0.02*u'' = u*u'; u(-1) = 1 + 1e-7; u(1) = -1",
        "0.02*u'' = u*u'; u(-1) = tanh(30); u(1) = -tanh(20)",
        "u''/1000 + u*u' = 0; u(-1) = -1; u(1) = 1.00001",
        "u''/1800 + u - u^3 = 0; u(-1) = tanh(-36); u(1) = tanh(24)",
    ],
)
def test_a_front_that_exponentially_small_terms_place_is_refused(text, tol):
    with pytest.raises(symde.ConvergenceError, match="too sensitive"):
        symde.solve(text, "x in [-1, 1]", tol=tol)


def test_so_is_one_in_the_plane():
    text = "0.02*lap(u) = u*u_x; u = 1 + 1e-7 on x = -1; u = -1 on x = 1; u_n = 0 on rest"
    with pytest.raises(symde.ConvergenceError, match="too sensitive"):
        symde.solve(text, "x, y in [-1, 1]", tol=1e-3)


@pytest.mark.parametrize("tol", [None, 1e-3])
@pytest.mark.parametrize("excess", [1e-7, 1e-3])
def test_a_standing_shock_within_reach_of_float64_is_placed(excess, tol):
    # The solution is -a*tanh(10*a*(x - place)), and each end gives the place from a.
    def places(a):
        return -1 + np.arctanh((1 + excess) / a) / (10 * a), 1 - np.arctanh(1 / a) / (10 * a)

    a = brentq(lambda a: np.subtract(*places(a)), 1 + excess + 1e-15 * 2, 2, xtol=1e-16)
    exact = -a * np.tanh(10 * a * (X - places(a)[1]))
    text = f"0.05*u'' = u*u'; u(-1) = 1 + {excess}; u(1) = -1; x in [-1, 1]"
    assert symde.solve(text, tol=tol)(X) == pytest.approx(exact, abs=1e-4)


def test_a_shaken_problem_has_the_slopes_of_its_nonlocal_terms():
    text = "u'' = u*integral(u(s)^3, s, 0, x) + u(x/2)^2 + 1; u(0) = 0; u(1) = 1; x in [0, 1]"
    program = compile_problem(symde.parse(text))
    space = Space(program, first_mesh(program), torch.device("cpu"))
    base, change = (
        interpolate(lambda x, f=f: [f(x[0])], space).vector for f in (torch.exp, torch.cos)
    )
    system = System(space, program.terms)
    linear = System(space, shaken(program, State(space, base)).terms)
    ahead, behind = (system.residuals(base + step * change)[0] for step in (1e-5, -1e-5))
    slope = linear.residuals(change)[0] - linear.residuals(0 * change)[0]
    assert slope.numpy() == pytest.approx(((ahead - behind) / 2e-5).numpy(), abs=1e-7)
