"""Sources too thin for a grid's points: solved on fitted patches, or refused."""

import numpy as np
import pytest

import symde

SQUARE = "x, y in [-2, 2]; r = sqrt(x^2 + y^2); u = 0 on boundary"
COLD = "u = 0 at t = 0; t in [0, 1]"


@pytest.mark.parametrize("source", ["where(abs(x - t) < 0.002, 1, 0)", "1e3/cosh(1e4*(x - y - t))"])
def test_an_evolution_with_one_that_moves_is_refused(source):
    with pytest.raises(symde.ProblemError, match="very thin"):
        symde.solve(f"u_t = lap(u) + {source}", SQUARE, COLD)


@pytest.mark.parametrize(
    ("source", "heat"),
    [
        ("where(1 < r and r < 1.01, 100, 0)", 100 * np.pi * (1.01**2 - 1)),
        ("where((x - 0.3)^2 + (y - 0.2)^2 < 1e-5, 1e5, 0)", np.pi),
    ],
)
def test_an_evolution_keeps_all_the_heat_of_one_that_stands_still(source, heat):
    sol = symde.solve(f"u_t = lap(u) + {source}", SQUARE.replace("u =", "u_n ="), COLD, tol=1e-2)
    assert sol["integral(u)"](t=0.5) == pytest.approx(heat / 2, rel=1e-6)


def test_a_guard_at_a_removable_pole_is_no_spot():
    text = "u_t = lap(u) + t*(4 - x^2)*(4 - y^2)*{}"
    guarded, plain = (
        symde.solve(text.format(own), SQUARE, COLD, tol=1e-3)(0.5, 0.5, 1)
        for own in ("where(r < 1e-4, 1, sin(r)/r)", "sin(r)/r")
    )
    assert guarded == pytest.approx(plain, rel=1e-3)


def test_a_steady_ring_in_a_box_gives_off_all_its_heat():
    sol = symde.solve("-lap(u) = where(1 < r and r < 1.002, 500, 0)", SQUARE, tol=1e-5)
    heat = 500 * np.pi * (1.002**2 - 1)
    assert sol["integral(u_n on boundary)"] == pytest.approx(-heat, rel=1e-4)
