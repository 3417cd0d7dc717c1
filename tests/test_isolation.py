"""A call neither depends on the global state of its libraries nor changes it."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import symde

DECAY = "y' = -y; y(0) = 1; t in [0, 1]"
CLASSIC = {"network": "mlp", "widths": (6,), "points": 16, "epochs": 3, "tol": 100}
CALLS = {
    "ode": ("y' = -y^2 + sqrt(2); y(0) = 1; t in [0, 1]", {}),
    "boundary": ("u'' = 2*u^3; u(0) = 1; u(1) = 1/2; x in [0, 1]", {}),
    "heat": ("u_t = u_xx; u(x, 0) = sin(x); periodic x; x in [0, 2*pi]; t in [0, 1]", {}),
    "poisson": ("lap(u) = 4; u = x^2 + y^2 on boundary; x, y in [0, 1]", {}),
    "given": (
        "y' = -f(t)*y + g(t); y(0) = 1; t in [0, 1]",
        {"given": {"f": np.cos, "g": ([0, 0.5, 1], [0, 1, 0])}},
    ),
    "adam": (DECAY, CLASSIC),
    "lbfgs": (DECAY, {**CLASSIC, "optimizer": "lbfgs"}),
    "gauss-newton": (
        "u'' = u; u(0) = u(1) = 1; x in [0, 1]",
        {**CLASSIC, "optimizer": "gauss-newton"},
    ),
}
FEATURES = {
    "region": ("-lap(u) = 4; u = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1]", {}),
    "integral": ("y' + y = integral(exp(s - t)*y(s), s, 0, t); y(0) = 1; t in [0, 1]", {}),
    "delay": ("y' = -y(t - 1); y = 1 on t <= 0; t in [0, 2]", {}),
    "eigenproblem": ("-u'' = lam*u; u(0) = u(pi) = 0; lam ~ 3; x in [0, pi]", {}),
    "fit": (
        "y' = -k*y; k ~ 1; t in [0, 1]",
        {"data": {"t": np.linspace(0, 1, 8), "y": np.exp(-2 * np.linspace(0, 1, 8))}},
    ),
    "infinite": ("y'' = y; y(0) = 1; y(oo) = 0; x in [0, oo)", {}),
    "marching": (
        "u_t + u*u_x = 0.1*u_xx; u(x, 0) = sin(x); periodic x; x in [0, 2*pi]; t in [0, 2]",
        {"tol": 1e-5},
    ),
}
each_call = pytest.mark.parametrize("call", CALLS)

STATE = """
import pickle
import matplotlib, numpy as np, torch

matplotlib.use("Agg")

def state():
    return {
        "torch generator": torch.get_rng_state().tolist(),
        "dtype": torch.get_default_dtype(),
        "device": torch.get_default_device(),
        "threads": torch.get_num_threads(),
        "grad": torch.is_grad_enabled(),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "matmul": torch.get_float32_matmul_precision(),
        "numpy generator": pickle.dumps(np.random.get_state()),
        "numpy errors": np.geterr(),
        "numpy printing": np.get_printoptions(),
        "matplotlib": dict(matplotlib.rcParams),
    }

before = state()
import symde
text = "y' = -y; y(0) = 1; t in [0, 1]"
sol = symde.solve(text)
sol["y_t"](0.5), sol.compare(), sol.plot(), symde.compile(text)
symde.solve(text, network="mlp", epochs=1, tol=100)
changed = [name for name, value in state().items() if value != before[name]]
assert not changed, changed
"""


def outcome(call, **more):
    text, settings = (CALLS | FEATURES)[call]
    sol = symde.solve(text, **settings, **more)
    point = {variable.name: 0.3 for variable in sol.problem.variables}
    name = next(unknown.name for unknown in sol.problem.unknowns if unknown.variables)
    slope = sol[f"{name}_{min(point)}"]
    return sol(**point), slope(**point), sol.error, sol.history


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_importing_and_calling_change_no_global_state():
    run(STATE)


def test_reading_a_problem_does_not_import_torch():
    run(f"import sys, symde; symde.parse({DECAY!r}); assert 'torch' not in sys.modules")


@each_call
def test_same_text_gives_the_same_result_whatever_the_seed(call):
    first = outcome(call)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        assert outcome(call) == first


@each_call
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_result_is_the_same_with_autograd_switched_off(call, mode):
    with mode():
        inside = outcome(call)
        assert not torch.is_grad_enabled()
    assert inside == outcome(call)


@pytest.mark.parametrize("call", CALLS | FEATURES)
def test_every_tensor_is_made_on_the_chosen_device(call):
    # A tensor that fell to the default device would hold no values.
    with torch.device("meta"):
        chosen = outcome(call, device="cpu")
    assert chosen == outcome(call, device="cpu")
