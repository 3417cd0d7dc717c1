import numpy as np
import pytest
import torch

from symde.networks.features import frequencies, tabulate
from symde.networks.patches import PatchNetwork
from symde.networks.probing import autograd_derivatives

X = np.linspace(-1, 1, 201)


def distance_from_span(width, values):
    features = tabulate(width, X)
    return np.abs(features @ np.linalg.lstsq(features, values, rcond=None)[0] - values).max()


@pytest.mark.parametrize("width", [8, 12, 16, 20, 24, 28])
def test_features_span_their_sines_and_the_affine_functions(width):
    waves = [wave(omega * X) for omega in frequencies(width) for wave in (np.sin, np.cos)]
    assert len(waves) + 2 == width
    assert max(distance_from_span(width, f) for f in [*waves, X, X**0]) < 1e-12


def uneven_network():
    grids = [
        (np.array([0.0, 0.3, 1.0]), np.array([0.0, 0.5])),
        (np.array([0.0, 0.1, 0.6, 1.0]), np.array([0.5, 2.0])),
    ]
    weights = torch.randn(
        5, 2, 8, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    )
    return PatchNetwork(grids, 1, weights)


def test_each_point_is_given_to_the_patch_that_holds_it():
    points = torch.tensor(
        [[0.2, 0.1], [1, 0], [0.05, 1], [0.3, 0.7], [0.9, 2]], dtype=torch.float64
    )
    assert uneven_network().locate(points).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("count", [1, 7, 3000])
def test_closed_form_derivatives_are_those_of_autograd(count):
    network = uneven_network()
    points = torch.rand(count, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    requests = [(0, (0, 0)), (1, (1, 0)), (0, (2, 1)), (1, (0, 3))]
    closed = network.derivatives(points, requests)
    for ours, theirs in zip(closed, autograd_derivatives(network, points, requests), strict=True):
        assert torch.allclose(ours, theirs, rtol=0, atol=1e-11 * ours.abs().max().item())
