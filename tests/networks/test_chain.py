import torch

from symde.networks.chain import ChainNetwork
from symde.networks.probing import autograd_derivatives

REQUESTS = [(0, (0, 0, 0)), (1, (0, 2, 0)), (0, (1, 0, 0)), (0, (0, 0, 2)), (1, (1, 0, 1))]


def draw(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(shape[0]))


def network():
    bounds = torch.tensor([[0.0, 1.0], [-1.0, 2.0], [0.0, 3.0]], dtype=torch.float64)
    return ChainNetwork(bounds, 1 + draw(2), draw(2, 3, 6, 3, 3) - 0.5, [4, 6, 6])


def test_closed_form_derivatives_are_those_of_autograd():
    chain, points = network(), draw(9, 3)
    closed = torch.stack(chain.derivatives(points, REQUESTS))
    assert torch.allclose(closed, torch.stack(autograd_derivatives(chain, points, REQUESTS)))


def test_the_closed_form_jacobian_is_that_of_autograd():
    chain, points, slopes = network(), draw(4, 3), draw(5, 4)
    sums = (torch.stack(chain.derivatives(points, REQUESTS)) * slopes).sum(0)
    rows = [torch.autograd.grad(each, chain.weights, retain_graph=True)[0] for each in sums]
    assert torch.allclose(
        chain.jacobian(chain.features(points, 2), REQUESTS, slopes), torch.stack(rows)
    )
