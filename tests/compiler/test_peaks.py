"""A narrow source is found by fitted patches, however it is written."""

from math import log, pi

import pytest

import symde

SQUARE = "((x - 0.31)^2 + (y - 0.2)^2)"


@pytest.mark.parametrize(
    ("peak", "total"),
    [
        (f"exp(-1e6*{SQUARE})", pi),
        (f"2^(-1e6*{SQUARE})", pi / log(2)),
        (f"(1 - {SQUARE}/4)^4000000", pi),
    ],
)
def test_the_flux_carries_all_of_a_narrow_source(peak, total):
    disc = "u = 0 on boundary; x, y in [-1, 1]; x^2 + y^2 < 1"
    sol = symde.solve(f"-lap(u) = 1 + 1e6*{peak}; {disc}", tol=1e-5)
    assert sol["integral(u_n on boundary)"] == pytest.approx(-pi - total, rel=1e-4)
