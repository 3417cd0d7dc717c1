"""Many variables, swept parameters and large systems."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import symde

X = np.random.default_rng(0).random((2000, 5))
T = np.random.default_rng(1).random(2000)
BOX = "; u = g on boundary; x in [0, 1]^5"
SUM = "s = sum(x[i], i, 1, 5); "


def assert_honest(sol, found, right, tol):
    assert np.linalg.norm(found - right) / np.linalg.norm(right) <= 2 * sol.error <= 2 * tol


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("g = 1e9*prod(cos(x[i]), i, 1, 5); lap(u) = -5*g", 1e9 * np.cos(X).prod(1)),
        (SUM + "g = sin(s); lap(u) = -5*g", np.sin(X.sum(1))),
        (SUM + "g = 1/(3 + s); lap(u) = 10*u^3", 1 / (3 + X.sum(1))),
        (
            "g = exp(x[1]*x[4]) + x[2]*x[5]; lap(u) = (x[1]^2 + x[4]^2)*exp(x[1]*x[4])",
            np.exp(X[:, 0] * X[:, 3]) + X[:, 1] * X[:, 4],
        ),
    ],
)
def test_products_sums_and_couplings_are_as_good_as_their_estimate(text, right):
    sol = symde.solve(text + BOX, tol=1e-3)
    assert_honest(sol, sol(x=X), right, 1e-3)


def test_a_final_condition():
    text = SUM + "g = exp(t - 1)*sin(s/sqrt(5)); u_t + lap(u) = 0; u = g at t = 1; t in [0, 1]"
    sol = symde.solve(text + BOX, tol=1e-4)
    assert_honest(sol, sol(x=X, t=T), np.exp(T - 1) * np.sin(X.sum(1) / np.sqrt(5)), 1e-4)


def test_a_ball():
    text = "lap(u) = 10; u = 1 + x[1] on boundary; sum(x[i]^2, i, 1, 5) < 1; x in [-1, 1]^5"
    sol, x = symde.solve(text, tol=1e-5), 0.4 * X
    assert_honest(sol, sol(x=x), (x**2).sum(1) + x[:, 0], 1e-5)


def test_a_solution_is_differentiable_in_a_swept_parameter():
    sol = symde.solve("y' = -k*y; y(0) = 1; t in [0, 2]; k in [0.5, 3]")
    k = torch.tensor(1.5, dtype=torch.float64, requires_grad=True)
    sol(t=2, k=k).backward()
    assert k.grad.item() == pytest.approx(-2 * np.exp(-3), rel=1e-6)


def test_a_long_chain_of_decays():
    lines = [f"y{i}' = y{i - 1} - y{i}; y{i}(0) = 0" for i in range(1, 30)]
    sol = symde.solve("y0' = -y0; y0(0) = 1; t in [0, 20]", *lines)
    assert sol["y12"](20) == pytest.approx(20**12 * np.exp(-20) / 479001600, rel=1e-8)


def test_two_processes_give_the_answer_of_one(tmp_path):
    text = "g = prod(cos(x[i]), i, 1, 5); lap(u) = -5*g" + BOX
    script = tmp_path / "solve.py"
    script.write_text(
        "import numpy, torch, symde\n"
        f"sol = symde.solve({text!r}, tol=1e-5)\n"
        "assert torch.distributed.get_world_size() == 2\n"
        "values = sol(x=numpy.random.default_rng(0).random((2000, 5)))\n"
        f"numpy.save({str(tmp_path)!r} + f'/{{torch.distributed.get_rank()}}.npy', values)\n"
    )
    launch = ["-m", "torch.distributed.run", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    launch += ["--local-addr=127.0.0.1"]
    subprocess.run([sys.executable, *launch, "--nproc-per-node=2", script], check=True, timeout=300)
    sol = symde.solve(text, tol=1e-5)
    for rank in range(2):
        assert_honest(sol, np.load(tmp_path / f"{rank}.npy"), sol(x=X), 1e-5)


def test_a_source_that_random_points_would_miss_is_refused():
    source = "1e12*exp(-sum((x[i] - 0.37)^2, i, 1, 5)/0.005^2)"
    with pytest.raises(symde.ProblemError, match="narrow"):
        symde.solve(f"-lap(u) = {source}; u = 1 on boundary; x in [0, 1]^5")
