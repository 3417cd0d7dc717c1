"""Special functions at the places where SciPy's own fail."""

import mpmath
import numpy as np
import pytest

import symde


@pytest.fixture(scope="module")
def line():
    return symde.solve("y' = 1; y(0) = 0; x in [0, 1]")


def test_lambert_w_has_values_up_to_its_branch_point(line):
    x = np.geomspace(1e-15, 1, 500)
    w = line["lambertw(x - exp(-1))"](x=x)
    assert w * np.exp(w) == pytest.approx(x - np.exp(-1), abs=1e-14)


@pytest.mark.parametrize(("name", "exact"), [("ellipk", mpmath.ellipk), ("ellipe", mpmath.ellipe)])
def test_elliptic_integrals_hold_around_the_unit_circle(line, name, exact):
    x = np.linspace(0.05, 0.95, 28)
    expected = [complex(exact(m)) for m in np.exp(2j * np.pi * x)]
    assert line[f"{name}(exp(2*pi*I*x))"](x=x) == pytest.approx(expected, rel=1e-8)
