import numpy as np
import pytest
import torch
from torch import nn

import symde
from symde.compiler.lower import compile_problem
from symde.training.settings import choose_device

DECAY = "y' = -y; y(0) = 1; t in [0, 1]"
CUBE = "lap(u) = 1; u = 0 on boundary; x, y, z in [0, 1]"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tol": 0}, "tol must be a positive number"),
        ({"tol": float("nan")}, "tol must be a positive number"),
        ({"tol": "1e-6"}, "tol must be a positive number"),
        ({"toll": 1e-6}, "Did you mean tol"),
        ({"optimiser": "adam"}, "Did you mean optimizer"),
        ({"device": "abacus"}, "'abacus' is absent"),
        ({"device": "meta"}, "cannot compute in float64"),
        ({"network": "cnn"}, "network must be"),
        ({"network": nn.Linear}, "an instance of torch.nn.Module"),
        ({"epochs": 10}, 'add network="mlp"'),
        ({"optimizer": "adam"}, 'add network="mlp"'),
        ({"network": nn.Linear(1, 1), "widths": (8,)}, "not with your own module"),
    ],
)
def test_bad_setting_is_named(settings, message):
    with pytest.raises(symde.ProblemError, match=message):
        symde.solve(DECAY, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "sgd"}, '"adam", "lbfgs", "gauss-newton"'),
        ({"activation": "relu"}, "activation must be one of"),
        ({"activation": nn.Tanh}, r"activation=Tanh\(\)"),
        ({"widths": 32}, r"widths=\(32, 32\)"),
        ({"widths": (32, 0)}, "widths must be a positive whole number"),
        ({"widths": (None,)}, "widths must be a positive whole number"),
        ({"epochs": 2.5}, "epochs must be a positive whole number"),
        ({"epochs": True}, "epochs must be a positive whole number"),
        ({"points": 0}, "points must be a positive whole number"),
        ({"batch_size": -1}, "batch_size must be a positive whole number"),
        ({"learning_rate": float("inf")}, "learning_rate must be a positive number"),
        ({"condition_weight": 0}, "condition_weight must be a positive number"),
        ({"optimizer": "lbfgs", "batch_size": 8}, 'go with optimizer="adam"'),
    ],
)
def test_bad_setting_of_the_classic_recipe_is_named(settings, message):
    with pytest.raises(symde.ProblemError, match=message):
        symde.solve(DECAY, network="mlp", **settings)


def test_default_network_accepts_the_name_of_its_optimizer():
    assert symde.solve(DECAY, optimizer="gauss-newton").error < 1e-8


def test_numpy_numbers_are_numbers():
    whole = {name: np.int64(4) for name in ("epochs", "points", "batch_size")}
    sol = symde.solve(DECAY, network="mlp", widths=[np.int64(4)], tol=np.float32(100), **whole)
    assert len(sol.history) == 4


@pytest.mark.parametrize(
    ("text", "network", "has_cuda", "device"),
    [
        (DECAY, "auto", True, "cpu"),
        ("lap(u) = 1; u = 0 on boundary; x, y in [0, 1]", "auto", True, "cpu"),
        (CUBE, "auto", True, "cuda"),
        (CUBE, "auto", False, "cpu"),
        (DECAY, "mlp", True, "cuda"),
        (DECAY, "mlp", False, "cpu"),
        (CUBE, nn.Linear(3, 1), True, "cpu"),
        (DECAY, nn.Linear(1, 1, device="meta"), True, "meta"),
    ],
)
def test_a_gpu_is_chosen_for_large_problems(monkeypatch, text, network, has_cuda, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    assert choose_device(compile_problem(symde.parse(text)), network).type == device


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_the_default_is_the_automatic_choice(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(symde.ProblemError, match="'cuda' is absent"):
        symde.solve(CUBE)
