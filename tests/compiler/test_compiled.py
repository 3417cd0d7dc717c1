import pytest
import torch
from torch import nn

import symde
from symde.compiler.compiled import Compiled
from symde.compiler.expression import compile_expression
from symde.errors import ProblemError
from symde.networks.probing import derivatives
from symde.problem.build import parse

HEAT = "u_t = u_xx/4; u(x, 0) = sin(2*x); periodic x; x in [0, pi]; t in [0, 1]"


class Mode(nn.Module):
    """exp(-rate*t)*sin(2*x)"""

    def __init__(self, rate=1.0):
        super().__init__()
        self.rate = nn.Parameter(torch.tensor(rate, dtype=torch.float64))

    def forward(self, points):
        return torch.exp(-self.rate * points[:, 1:]) * torch.sin(2 * points[:, :1])


def test_the_exact_solution_has_no_residual():
    compiled = Compiled(parse(HEAT))
    assert compiled.variables == ("x", "t")
    assert compiled.terms[-1].labels == ("periodic x",) * 2
    assert compiled.loss(Mode()) < 1e-28
    assert compiled.loss(Mode(2.0)) > 1e-2


def test_the_loss_trains_a_module():
    compiled, model = Compiled(parse(HEAT)), Mode(1.5)
    for _ in range(60):
        (slope,) = torch.autograd.grad(compiled.loss(model, 32), [model.rate])
        model.rate.data -= slope
    assert model.rate.item() == pytest.approx(1, abs=1e-6)


def test_residuals_take_the_dtype_of_the_model_and_leave_the_global_generator_alone():
    compiled, model = Compiled(parse(HEAT)), nn.Linear(2, 1)
    state = torch.get_rng_state()
    assert compiled.loss(model).dtype == torch.float32
    assert torch.equal(state, torch.get_rng_state())


def test_samples_lie_on_their_places_and_repeat_with_the_seed():
    problem = parse("lap(u) = 0; u = 1 on y = 1 and x < 0.25; u = 0 on rest; x, y in [0, 1]")
    compiled = Compiled(problem)
    points = compiled.sample(50)
    assert all(map(torch.equal, points, Compiled(problem).sample(50)))
    lid = next(p for t, p in zip(compiled.terms, points, strict=True) if "0.25" in t.labels[0])
    assert lid.shape == (50, 2)
    assert (lid[:, 0] < 0.25).all()
    assert (lid[:, 1] == 1).all()


def test_wrong_shapes_are_explained():
    compiled = Compiled(parse("a' = b; b' = -a; a(0) = b(0) = 1; t in [0, 1]"))
    with pytest.raises(ProblemError, match="column for each of a, b"):
        compiled.loss(nn.Linear(1, 1))
    with pytest.raises(ProblemError, match="one for each term"):
        compiled.residuals(nn.Linear(1, 2), torch.zeros(5, 1))


def test_an_expression_knows_its_axes_and_reads_values_elsewhere():
    problem = parse(HEAT)
    expression = compile_expression(problem, problem.expression("t*u_x(0, t)"))
    points = torch.tensor([[1.0, 0.5]], dtype=torch.float64)
    assert expression.axes == (1,)
    assert expression(Mode(), points).item() == pytest.approx(torch.e**-0.5)


def test_derivatives_are_differentiable_in_the_points_and_work_without_grad():
    points = torch.tensor([[0.3, 0.5], [1.0, 0.2]], dtype=torch.float64, requires_grad=True)
    requests = [(0, (0, 0)), (0, (2, 1)), (0, (3, 1))]
    value, mixed, third = derivatives(Mode(), points, requests)
    torch.testing.assert_close(mixed, 4 * value)
    torch.testing.assert_close(torch.autograd.grad(mixed.sum(), points)[0][:, 0], third)
    with torch.no_grad():
        torch.testing.assert_close(derivatives(Mode(), points.detach(), requests)[2], third)


def test_derivatives_past_the_degree_of_a_model_are_zero():
    assert not derivatives(nn.Linear(1, 1), torch.ones(3, 1), [(0, (3,))])[0].any()


def test_a_model_with_its_own_derivatives_is_asked():
    model = Mode()
    model.derivatives = lambda points, requests: ["closed form"]
    assert derivatives(model, torch.ones(1, 2), [(0, (1, 0))]) == ["closed form"]


def test_a_model_with_the_wrong_inputs_is_told_the_variables():
    compiled = symde.compile("y' = y; y(0) = 1; age in [0, 1]")
    with pytest.raises(symde.ProblemError, match="a column for each of age"):
        compiled.loss(torch.nn.Linear(3, 1))
