"""Many members of one text, against closed forms."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy import cos, exp, pi, sin
from torch import nn

import symde

DECAY = "y' = -k*y; y(0) = a; t in [0, 2]"
LINE = "x in [0, pi]; t in [0, 1]"
RING = "x in [0, 2*pi]; periodic x; t in [0, 1]"
KS = np.linspace(0.5, 3, 24)

# The text, the first unknown, and whether the members are solved together.
CASES = {
    "logistic": (
        "y' = k*y*(1 - y); y(0) = 0.01; t in [0, 10]",
        lambda k, t: 1 / (1 + 99 * exp(-k * t)),
        True,
    ),
    "second order": (
        "y'' = -k^2*y; y(0) = 0; y'(0) = k; t in [0, 20]",
        lambda k, t: sin(k * t),
        True,
    ),
    "backward": ("y' = k*y; y(2) = 1; t in [0, 2]", lambda k, t: exp(k * (t - 2)), True),
    "complex": ("I*y' = k*y; y(0) = 1; t in [0, 5]", lambda k, t: exp(-1j * k * t), True),
    "forced": ("y' = cos(k*t); y(0) = 0; t in [0, 9]", lambda k, t: sin(k * t) / k, True),
    "from stiff to mild": (
        "y' = -exp(5*k)*(y - cos(t)) - sin(t); y(0) = 1; t in [0, 5]",
        lambda k, t: cos(t) + 0 * k,
        True,
    ),
    "a faint growth": (
        "y' = 100*k*(y - 1)*(2 - y); y(0) = 1.0001; t in [0, 1]",
        lambda k, t: 1 + 1 / (1 + 9999 * exp(-100 * k * t)),
        True,
    ),
    "a start like a power": (
        "y' = k*t^12; y(0) = 0; t in [0, 1]",
        lambda k, t: k * t**13 / 13,
        True,
    ),
    "a break of their own": (
        "y' = heaviside(t - k) - heaviside(t - 2); y(0) = 1; t in [0, 4]",
        lambda k, t: 1 + (t - k).clip(0) - (t - 2).clip(0),
        True,
    ),
    "a branch of their own": (
        "y' = where(k > 1, -y, y); y(0) = 1; t in [0, 1]",
        lambda k, t: exp(np.where(k > 1, -t, t)),
        True,
    ),
    "eight equations": (
        "; ".join(f"q{i}' = k*q{(i + 1) % 8}; q{i}(0) = 1" for i in range(8)) + "; t in [0, 1]",
        lambda k, t: exp(k * t),
        True,
    ),
    "heat": (
        f"u_t = k*u_xx; u(x, 0) = sin(x); u = 0 on boundary; {LINE}",
        lambda k, x, t: sin(x) * exp(-k * t),
        True,
    ),
    "a string with a free end": (
        f"u_tt = k^2*u_xx; u(x, 0) = sin(x/2); u_t(x, 0) = 0; u(0, t) = u_x(pi, t) = 0; {LINE}",
        lambda k, x, t: sin(x / 2) * cos(k * t / 2),
        True,
    ),
    "Burgers on a ring": (
        f"u_t + u*u_x = k*u_xx; u(x, 0) = 2*k*sin(x)/(3 + cos(x)); {RING}",
        lambda k, x, t: 2 * k * sin(x) / (3 * exp(k * t) + cos(x)),
        True,
    ),
    "a narrow pulse of their own": (
        "y' = (t - k)*exp(-1e6*(t - k)^2)*2e6; y(0) = 2; t in [0, 4]",
        lambda k, t: 2 - exp(-1e6 * (t - k) ** 2),
        False,
    ),
    "steady": (
        "u'' = k^2*u; u(0) = 1; u'(1) = k*u(1); t in [0, 1]",
        lambda k, t: exp(k * t),
        False,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_member_is_within_its_estimate(name):
    text, exact, is_batched = CASES[name]
    ks = KS if is_batched else KS[::8]
    sols = symde.solve(text, each={"k": ks})
    assert (type(sols).__name__ == "BatchedSolutions" and not sols._singles) == is_batched
    random, first = np.random.default_rng(0), sols.problem.unknowns[0].name
    points = {
        v.name: random.uniform(float(v.low), float(v.high), 300) for v in sols.problem.variables
    }
    found, right = sols[first](**points), exact(ks[:, None], **points)
    errors = np.linalg.norm(found - right, axis=1) / np.linalg.norm(right, axis=1)
    assert (errors < 3 * sols.error + 1e-12).all()
    assert sols.error.max() < 1e-6
    assert sols[2][first](**points) == pytest.approx(found[2], abs=1e-11)


def test_values_and_expressions_stack():
    sols = symde.solve("x' = k*v; v' = -k*x; x(0) = 0; v(0) = 1; t in [0, 1]", each={"k": KS})
    times = np.linspace(0, 1, 6).reshape(2, 3)
    assert sols(t=times).x == pytest.approx(sin(KS[:, None, None] * times), abs=1e-8)
    assert sols["x'/k"](0.5) == pytest.approx(cos(KS / 2), abs=1e-7)
    assert sols["v(1)"] == pytest.approx(cos(KS), abs=1e-8)
    assert sols["integral(k*v, t, 0, 1)"] == pytest.approx(sin(KS), abs=1e-8)
    assert sols[5:9](0.5).v == pytest.approx(cos(KS[5:9] / 2), abs=1e-8)
    assert sols[3].compare().error < 1e-8


def test_members_that_fail_are_named_and_the_others_kept():
    with pytest.raises(
        symde.ConvergenceError, match=r"(?s)2 of the 4.*Row 1 \(a = 2\).*t = 0.5"
    ) as caught:
        symde.solve("y' = y^2; y(0) = a; t in [0, 1]", each={"a": [0.5, 2, -1, 4]})
    rest = caught.value.solution
    assert rest.rows.tolist() == [0, 2]
    assert rest(1) == pytest.approx([1, -0.5])


def test_a_member_that_is_not_unique_is_refused():
    with pytest.raises(symde.ConvergenceError, match="Row 1") as caught:
        symde.solve("y' = sqrt(y); y(0) = a; t in [0, 2]", each={"a": [1, 0, 4]})
    assert caught.value.solution(2) == pytest.approx([4, 9])


def test_a_member_that_is_solved_alone_takes_its_place():
    sols = symde.solve("y' = sqrt(y) + 1; y(0) = a; t in [0, 1]", each={"a": [1, 0, 2]})
    assert [*sols._singles] == [1]
    before, after = (2 * np.sqrt(y) - 2 * np.log1p(np.sqrt(y)) for y in ([1, 0, 2], sols(1)))
    assert after - before == pytest.approx(np.ones(3))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("u_t = k*u_xx/100; u(x, 0) = 1 + cos(19*x)", 1 + exp(-3.61)),
        ("u_t = k*u_xx + cos(32*x); u(x, 0) = 1", 1 + 1 / 1024),
    ],
)
def test_a_short_wave_is_not_dropped(text, value):
    assert symde.solve(text, RING, each={"k": [1]})(x=0, t=1) == pytest.approx([value], 1e-7)


def test_a_member_that_is_ill_posed_is_refused():
    with pytest.raises(symde.ConvergenceError, match=r"Row 1.*ill posed"):
        symde.solve("u_t = k*u_xx; u(x, 0) = sin(x)", RING, each={"k": [1, -1e-3]})


def test_a_member_that_fades_and_grows_again_is_solved():
    sols = symde.solve("y' = (t - c)*y; y(0) = 1; t in [0, 20]", each={"c": [10]})
    assert sols(20) == pytest.approx([1])


def test_ranges_and_eigenvalues_may_differ():
    sols = symde.solve("-u'' = lam*u; u(0) = u(L) = 0; lam ~ 1; x in [0, L]", each={"L": [2, 3]})
    assert sols["lam"] == pytest.approx([pi**2 / 4, pi**2 / 9])


@pytest.mark.parametrize(
    ("each", "cause"),
    [
        ({"k": [1, 2], "a": [1, 2, 3]}, "k has 2, a has 3"),
        ({"k": [1, np.nan], "a": [1, 2]}, "nan in row 1"),
        ({"k": [1], "a": [1], "b": [1]}, "no b"),
        ({"k": [], "a": []}, "one row of numbers"),
        ({"k": 1, "a": [1]}, "belongs in given"),
        ({"k": ["1"], "a": [1]}, "one row of numbers"),
        ([1, 2], "must map names"),
    ],
)
def test_a_bad_table_is_refused(each, cause):
    with pytest.raises(symde.ProblemError, match=cause):
        symde.solve(DECAY, each=each)


@pytest.mark.parametrize(
    ("text", "point", "exact"),
    [
        (DECAY, {"t": 1.5}, lambda k, a: (a + 1 - 1) * torch.exp(-1.5 * k)),
        (
            "y'' = -9*k^2*y; y(0) = 0; y'(0) = a - 2; t in [0, 9]",
            {"t": 7.0},
            lambda k, a: (a - 2) * torch.sin(21 * k) / 3 / k,
        ),
        (
            "y' = k*y*(1 - y/a); y(0) = 1; t in [0, 3]",
            {"t": 2.0},
            lambda k, a: a / (1 + (a - 1) * torch.exp(-2 * k)),
        ),
        (
            f"u_t = k*u_xx; u(x, 0) = (a - 2)*sin(5*x) + sin(x); u = 0 on boundary; {LINE}",
            {"x": 1.0, "t": 0.1},
            lambda k, a: (a - 2) * sin(5) * torch.exp(-2.5 * k) + sin(1) * torch.exp(-k / 10),
        ),
    ],
)
def test_a_batch_has_gradients_by_its_rows_and_by_what_they_share(text, point, exact):
    k = torch.tensor(KS[:6], requires_grad=True)
    a = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    sols = symde.solve(text, each={"k": k}, given={"a": a})
    assert not sols._singles
    losses = sols(**point).sum() + sols[1](**point), exact(k, a).sum() + exact(k, a)[1]
    for found, right in zip(*(torch.autograd.grad(own, (k, a)) for own in losses), strict=True):
        assert found.numpy() == pytest.approx(right.numpy(), rel=1e-6, abs=1e-7)


def test_a_batch_gives_a_module_its_gradient():
    torch.manual_seed(0)
    module, starts = nn.Linear(1, 1, bias=False).double(), torch.tensor(KS)
    sols = symde.solve("y' = f(y); y(0) = a; t in [0, 1]", each={"a": starts}, given={"f": module})
    sols(1.0).sum().backward()
    assert module.weight.grad.item() == pytest.approx(KS.sum() * exp(module.weight.item()), 1e-6)


SCRIPT = """
import numpy as np, symde
ks = np.linspace(1, 2, 9)
for text in ("y' = -k*y; y(0) = 1", "y'' = k^2*y; y(0) = 1; y'(1) = -k*y(1)"):
    assert np.allclose(symde.solve(text, "t in [0, 1]", each={"k": ks})(1), np.exp(-ks), 1e-7, 0)
"""


def test_processes_share_the_members_and_all_get_the_whole(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    command = [*launch, "--nproc-per-node=2", str(tmp_path / "script.py")]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_a_member_that_fails_spoils_no_gradient():
    c = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    with pytest.raises(symde.ConvergenceError) as caught:
        symde.solve("y' = 0*t - y; y(0) = c/a; t in [0, 1]", each={"a": [1, 0, 2]}, given={"c": c})
    caught.value.solution(0).sum().backward()
    assert c.grad.item() == pytest.approx(1.5)


def test_the_last_of_many_members_is_read_in_its_shortest_slab():
    sols = symde.solve("y' = k*(1 - y); y(0) = 2; t in [0, 1e12]", each={"k": np.ones(2000)})
    assert sols(t=[0, 1])[-1] == pytest.approx([2, 1 + np.exp(-1)], 1e-6)
