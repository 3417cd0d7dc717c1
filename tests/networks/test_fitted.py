"""A fitted network is the function that its nodes hold, wherever and however it is read."""

from functools import cache

import numpy as np
import pytest
import torch

import symde
from symde.networks.fitted import FittedNetwork
from symde.training.fitted.space import node_points

PLATE = "lap(u) = 0; u = x on boundary; x, y in [-1, 1]; x^2 + y^2 > 0.25; x < 0.8 or y < 0.8"
SHELL = "lap(u) = 0; u = x on boundary; x, y, z in [0, 2]; 1 < x^2 + y^2 + z^2 < 4"
PARTS = """
    r = sqrt(x^2 + y^2);  x, y in [-2, 2];  r < 2
    -5*lap(A) = 4 on r < 1;  lap(B) = 0 on r > 1
    -5*A_n = 4*(A - B) on r = 1;  -B_n = 4*(B - A) on r = 1;  B = 0 on r = 2
"""


@cache
def known(text):
    """A network that holds exp(x - y/2) on a graded mesh, and points inside and on the sides."""
    mesh = symde.solve(text, tol=1e-2).model.mesh
    tips = np.arange(len(mesh.vertices)) % 7 == 0
    mesh = mesh.graded(tips, 0.25)
    nodes = node_points(mesh, {2: 14, 3: 11}[mesh.dimension])
    weights = torch.from_numpy(np.exp(nodes[..., 0] - nodes[..., 1] / 2))[:, None]
    network = FittedNetwork(mesh, weights, np.ones((len(mesh.coarse.cells), 1), dtype=bool))
    return network, torch.from_numpy(node_points(mesh, 4).reshape(-1, mesh.dimension))


@pytest.mark.parametrize("text", [PLATE, SHELL], ids=["plane", "space"])
@pytest.mark.parametrize("recorded", [False, True])
def test_values_and_derivatives_on_curved_patches_and_their_sides(text, recorded):
    network, points = known(text)
    orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    requests = [(0, (*own, 0)[: points.shape[1]]) for own in orders]
    with torch.set_grad_enabled(recorded):
        found = network.derivatives(points, requests)
    for (a, b), values in zip(orders, found, strict=True):
        right = (points[:, 0] - points[:, 1] / 2).exp() * (-0.5) ** b
        assert (values - right).abs().max() < (1e-7, 1e-5, 1e-3)[a + b]


def test_one_point_and_no_point_are_read_like_many():
    network, points = known(PLATE)
    with torch.no_grad():
        each = torch.cat([network(point[None]) for point in points[::40]])
        assert torch.allclose(each, network(points[::40]), rtol=1e-11)
        assert network(points[:0]).shape == (0, 1)


def test_points_outside_the_region_get_values_of_the_nearby_sides():
    network, _ = known(PLATE)
    points = torch.tensor([[0.49, 0], [0, 0], [5, 5], [torch.nan, 1e300]], dtype=torch.float64)
    values = network(points)[:, 0].detach()
    assert values[0] == pytest.approx(np.exp(0.5), rel=0.03)
    assert ((values > 0.2) & (values < 4.5)).all()


@pytest.mark.parametrize("model", [torch.float64, torch.float32])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_both_unknowns_of_a_shared_side_have_slopes_in_any_precision(model, dtype):
    sol = symde.solve(PARTS, tol=1e-6)
    sol.model.to(model)
    angles = torch.linspace(0, 6, 50, dtype=torch.float64)
    x, y = (own.to(dtype).requires_grad_() for own in (angles.cos(), angles.sin()))
    inner, outer = sol(x, y)
    assert (inner - outer).detach().numpy() == pytest.approx(0.5, abs=1e-5)
    (slope,) = torch.autograd.grad(outer.sum(), x, create_graph=True)
    (bend,) = torch.autograd.grad(slope.sum(), x)
    assert slope.detach().numpy() == pytest.approx(-2 * angles.cos().numpy(), abs=1e-3)
    assert bend.numpy() == pytest.approx(2 * (2 * angles).cos().numpy(), abs=3e-2)
    assert sol["B_xx"](x.detach(), y.detach()).numpy() == pytest.approx(bend.numpy(), abs=1e-4)


def test_an_unknown_is_nan_off_its_part():
    table = symde.solve(PARTS, tol=1e-4).grid("A_x", x=40, y=40)
    radius = np.hypot(table["x"], table["y"])
    assert (np.isfinite(table["A"]) == (radius < 1)).all()
    assert (np.isfinite(table["A_x"]) == (radius < 1)).all()
    assert (np.isfinite(table["B"]) == ((radius > 1) & (radius < 2))).all()
