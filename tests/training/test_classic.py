from time import monotonic

import numpy as np
import pytest
import torch
from torch import nn

import symde
from symde.compiler.lower import compile_problem
from symde.compiler.residuals import Residuals
from symde.networks.mlp import ACTIVATIONS, MLP
from symde.training.classic.gauge import Gauge
from symde.training.classic.rows import JetRows, Rows
from symde.training.loop import Ledger, OutOfTimeError

DECAY = "y' = -y; y(0) = 1; t in [0, 1]"
SMALL = {"network": "mlp", "widths": (10, 10), "points": 48}
NEWTON = {**SMALL, "epochs": 30}


def module(*layers, dtype=torch.float64):
    model = nn.Sequential(*layers).to(dtype)
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        nn.init.uniform_(parameter, -1, 1, generator=generator)
    return model


def assert_honest(sol, exact):
    assert sol.error == pytest.approx(sol.compare(exact).error, rel=0.2)


@pytest.mark.parametrize(
    ("settings", "tol"),
    [
        ({"optimizer": "adam", "epochs": 200, "learning_rate": 0.02}, 3e-2),
        ({"optimizer": "lbfgs", "epochs": 8}, 1e-3),
        ({"optimizer": "gauss-newton", "epochs": 30}, 1e-4),
    ],
)
def test_each_optimizer_converges_and_knows_its_error(settings, tol):
    sol = symde.solve(DECAY, tol=tol, **SMALL, **settings)
    assert sol.history[-1] < sol.history[0]
    assert_honest(sol, "exp(-t)")


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("z_t = v; v_t = -z; z(0) = 0; v(0) = 1; t in [0, 2]", "z = sin(t); v = cos(t)"),
        ("u - u'' = 2*sin(x); periodic x; x in [0, 2*pi]", "sin(x)"),
        ("u'' = 2*u^3; u(0) = 1; u(1) = 1/2; x in [0, 1]", "1/(1 + x)"),
        ("lap(u) = 0; u = x*y on boundary; x, y in [0, 1]", "x*y"),
        (
            "u_t = u_xx; u(x, 0) = sin(x); u(0, t) = u(pi, t) = 0; x in [0, pi]; t in [0, 1]",
            "exp(-t)*sin(x)",
        ),
        ("z' = I*z; z(0) = 1; t in [0, 2]", "exp(I*t)"),
        ("y = 1 + integral(y(s), s, 0, t); t in [0, 1]", "exp(t)"),
    ],
    ids=["system", "periodic", "nonlinear", "laplace", "heat", "complex", "integral"],
)
def test_each_kind_of_problem_converges_and_knows_its_error(text, exact):
    assert_honest(symde.solve(text, tol=1e-2, **NEWTON), exact)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("optimizer", "epochs"), [("adam", 20), ("lbfgs", 4), ("gauss-newton", 8)])
def test_own_module_is_trained_in_place_in_its_own_precision(dtype, optimizer, epochs):
    model = module(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1), dtype=dtype)
    sol = symde.solve(DECAY, network=model, optimizer=optimizer, epochs=epochs, points=32, tol=10)
    assert sol.model is model
    assert {parameter.dtype for parameter in model.parameters()} == {dtype}
    assert sol.history[-1] < sol.history[0]
    assert sol["y_t"](t=0.5) == pytest.approx((sol(0.51) - sol(0.49)) / 0.02, abs=1e-3)
    assert_honest(sol, "exp(-t)")


def test_module_may_have_dropout_frozen_weights_and_a_flat_output():
    model = module(nn.Linear(1, 8), nn.Tanh(), nn.Dropout(), nn.Linear(8, 1), nn.Flatten(0))
    frozen = model[0].requires_grad_(False).weight.clone()
    sol = symde.solve(DECAY, network=model, optimizer="gauss-newton", epochs=20, points=32)
    assert sol(t=1) == pytest.approx(np.exp(-1), abs=1e-3)
    assert torch.equal(model[0].weight, frozen)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Tanh(), "no parameters"),
        (nn.Linear(2, 1), "a column for each of t .* fails"),
        (nn.Linear(1, 3), r"a column for each of y, and gives the shape \(2, 3\)"),
    ],
)
def test_module_that_does_not_fit_is_refused(model, message):
    with pytest.raises(symde.ProblemError, match=message):
        symde.solve(DECAY, network=model)


def test_module_built_in_inference_mode_is_refused():
    with torch.inference_mode(), pytest.raises(symde.ProblemError, match="inference_mode"):
        symde.solve(DECAY, network=nn.Linear(1, 1))


@pytest.mark.parametrize(
    "change",
    [
        {"widths": (6,)},
        {"activation": "sigmoid"},
        {"activation": nn.ELU()},
        {"points": 40},
        {"batch_size": 16},
        {"learning_rate": 0.1},
        {"condition_weight": 1},
    ],
    ids=str,
)
def test_each_setting_changes_the_training(change):
    plain = {**SMALL, "epochs": 3, "tol": 100}
    history = symde.solve(DECAY, **plain | change).history
    assert len(history) == 3
    assert history != symde.solve(DECAY, **plain).history


def test_miss_raises_and_carries_the_best_try():
    with pytest.raises(symde.ConvergenceError, match="did not converge") as caught:
        symde.solve(DECAY, **SMALL, epochs=2, tol=1e-6)
    assert_honest(caught.value.solution, "exp(-t)")
    assert caught.value.solution.plot(exact="exp(-t)").axes


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs", "gauss-newton"])
def test_undefined_loss_is_reported(optimizer):
    with pytest.raises(symde.ConvergenceError, match="not finite in epoch 1"):
        symde.solve(
            "y' = log(y - 99); y(0) = 101; y ~ 0; t in [0, 1]", **SMALL, optimizer=optimizer
        )


def test_small_loss_does_not_hide_a_solution_that_blows_up():
    with pytest.raises(symde.ConvergenceError, match="could not be checked"):
        symde.solve("y' = y^2; y(0) = 1; t in [0, 2]", **NEWTON)


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("-u'' = 16*pi^2*sin(4*pi*x); u(0) = u(1) = 0; x in [0, 1]", "sin(4*pi*x)"),
        ("y' = -1e6*y; y(0) = 1e-12; t in [0, 2e-6]", "1e-12*exp(-1e6*t)"),
        (
            "a' = 1e9*b; b' = -1e-9*a; a(0) = 0; b(0) = 1; t in [0, 2]",
            "a = 1e9*sin(t); b = cos(t)",
        ),
        ("y' = sqrt(y - 99); y(0) = 100; t in [0, 1]", "99 + (1 + t/2)^2"),
    ],
    ids=["humps", "tiny", "unequal", "undefined at zero"],
)
def test_mlp_needs_no_setting_in_any_units(text, exact):
    assert symde.solve(text, network="mlp").compare(exact).error < 2e-6


def test_points_find_a_thin_layer():
    sol = symde.solve("1e-4*u'' = u; u(0) = 1; u(1) = 0; x in [0, 1]", **SMALL, tol=1e-4)
    assert sol(0.01) == pytest.approx(np.exp(-1), rel=1e-3)


@pytest.mark.parametrize(("size", "height"), [("", 1), ("u'(0) = -6", 2)])
def test_eigenvalue_nearest_the_guess_is_found(size, height):
    sol = symde.solve(
        f"-u'' = k*u; u(0) = u(pi) = 0; k ~ 8; x in [0, pi]; {size}", **SMALL, tol=1e-4
    )
    assert sol["k"] == pytest.approx(9, rel=1e-4)
    assert abs(sol(np.pi / 2)) == pytest.approx(height, rel=1e-2)
    assert any("normalised" in note for note in sol.notes) == (not size)


def test_pendulum_from_near_the_top_keeps_to_its_orbit():
    text = "x'' = -sin(x); x(0) = 3; x'(0) = 0; t in [0, 20]"
    sol = symde.solve(text, network="mlp", widths=(8, 8, 8), points=96, tol=1e-3)
    assert sol["x_t^2/2 - cos(x)"](20) == pytest.approx(-np.cos(3), abs=1e-3)


def test_guess_picks_the_branch():
    text = "u'' + exp(u) = 0; u(0) = u(1) = 0; u ~ 16*x*(1 - x); x in [0, 1]"
    assert symde.solve(text, **SMALL, tol=1e-4)(0.5) == pytest.approx(4.0914672, rel=1e-3)


@pytest.mark.parametrize("setting", [{"batch_size": 16}, {"learning_rate": 0.1}], ids=str)
def test_setting_that_only_adam_has_chooses_adam(setting):
    short = {"network": "mlp", "points": 32, "epochs": 2, "tol": 100, **setting}
    named = symde.solve(DECAY, **short, optimizer="adam")
    assert symde.solve(DECAY, **short).history == named.history


def test_large_network_is_trained_by_adam():
    short = {"network": "mlp", "widths": (110, 110), "points": 8, "epochs": 2, "tol": 100}
    named = symde.solve(DECAY, **short, optimizer="adam")
    assert symde.solve(DECAY, **short).history == named.history


def test_tol_ends_the_training():
    rough, fine = (symde.solve(DECAY, **SMALL, tol=tol) for tol in (1e-2, 1e-7))
    assert len(rough.history) < len(fine.history)
    assert fine.compare("exp(-t)").error < 1.2e-7


def test_network_that_is_stopped_by_max_time_knows_its_error(monkeypatch):
    def tick(ledger):
        # The default network has a ledger of its own, with half of the time.
        if ledger.deadline > monotonic() + 750 and len(ledger.history) == 3:
            raise OutOfTimeError

    monkeypatch.setattr(Ledger, "tick", tick)
    with pytest.raises(symde.ConvergenceError, match=r"max_time.*estimated error") as caught:
        symde.solve(DECAY, **SMALL, tol=1e-7, max_time=1000)
    assert len(caught.value.solution.history) == 3
    assert_honest(caught.value.solution, "exp(-t)")


def test_no_step_depends_on_the_default_networks_answer(monkeypatch):
    checked = symde.solve(DECAY, **SMALL, epochs=12)
    monkeypatch.setattr(Gauge, "find_witness", lambda *_, **__: None)
    with pytest.raises(symde.ConvergenceError, match="could not be checked") as caught:
        symde.solve(DECAY, **SMALL, epochs=12)
    assert caught.value.solution.history == checked.history


def test_trained_mlp_is_saved_with_its_scales_and_trains_further(tmp_path):
    text = "y' = -y; y(0) = 1e7; t in [0, 1]"
    rough = symde.solve(text, **SMALL, tol=1e-2)
    rough.save(tmp_path / "y.symde")
    again = symde.load(tmp_path / "y.symde")
    assert again(0.3) == rough(0.3)
    assert symde.solve(text, network=again.model, tol=1e-6).history[0] < rough.history[0]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_jacobian_in_closed_form_is_that_of_autograd(activation):
    text = """
    u_t + u*v_x + u_xxx = u_xt + v(x, 0); v_t = u*v_xx
    u(x, 0) = v(x, 0) = sin(x); periodic x; x in [0, 2*pi]; t in [0, 1]
    """
    program = compile_problem(symde.parse(text))
    model = MLP([(0, 7), (0, 1)], [4, 3, 2], ACTIVATIONS[activation], torch.device("cpu"))
    model.scales.copy_(torch.tensor([2.0, 0.3]))
    points = torch.rand(5, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    weights = sum(own.numel() for own in model.parameters())
    for term in Residuals(program).terms:
        found = []
        for kind in (Rows, JetRows):
            rows = kind(term, model, program.axes, points, 1 + points[:, 0])
            jacobian = points.new_zeros(len(term.labels), len(points), weights)
            found.append((rows.linearise(jacobian), jacobian))
        torch.testing.assert_close(*found, rtol=1e-10, atol=1e-12)
