"""Regions: their edges, and points on them."""

import torch

import symde
from symde.compiler.lower import compile_problem

POISSON = "lap(u) = 1; u = 0 on boundary; x, y in [-1, 1]; "


def edges(region):
    return [axis.edges for axis in symde.compile(POISSON + region).program.axes]


def test_sides_along_the_axes_are_edges():
    assert edges("x < 0 or y < 0.5") == [(0,), (0.5,)]


def test_points_lie_in_the_region_and_on_its_sides():
    compiled = symde.compile(POISSON + "x^2 + y^2 < 1; y > 0")
    for term, points in zip(compiled.terms, compiled.sample(100), strict=True):
        radii = points.norm(dim=1)
        assert (radii < 1 + 1e-12).all()
        assert (points[:, 1] >= 0).all()
        if term.place.level is not None:
            assert torch.allclose(radii, torch.ones_like(radii))


def test_readings_are_a_term_at_their_own_points():
    data = {"t": [0.25, 0.5], "y": [3.0, 4.0]}
    problem = symde.parse("y' = k*y; y(0) = 1; k ~ 1; t in [0, 1]", data=data)
    term = compile_problem(problem).terms[-1]
    assert (term.labels, term.place.points) == (("data",), ((0.25, 3.0), (0.5, 4.0)))
