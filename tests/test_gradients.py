"""Gradients through a solve, against closed forms."""

import math

import numpy as np
import pytest
import torch
from torch import cos, cosh, exp, nn, sin, sinh, sqrt

import symde

pi = math.pi


def leaves(**values):
    return {k: torch.tensor(v, dtype=torch.float64, requires_grad=True) for k, v in values.items()}


def assert_same_gradients(found, right, tensors, rel=1e-6):
    assert found.item() == pytest.approx(right.item(), rel=rel, abs=1e-9)
    for a, b in zip(
        *(torch.autograd.grad(own, tensors, materialize_grads=True) for own in (found, right)),
        strict=True,
    ):
        assert a.numpy() == pytest.approx(b.numpy(), rel=rel, abs=rel * float(b.abs().max()) + 1e-9)


# The text, the parameters, what is read from the solution, and its closed form.
CASES = {
    "a rate and a start": (
        "y' = -k*y; y(0) = a; t in [0, 2]",
        {"k": 0.7, "a": 3.0},
        lambda sol: sol(1.5),
        lambda k, a: a * exp(-1.5 * k),
    ),
    "nonlinear": (
        "y' = r*y*(1 - y/K); y(0) = a; t in [0, 10]",
        {"r": 1.3, "K": 2.0, "a": 0.01},
        lambda sol: sol(4.0),
        lambda r, K, a: K / (1 + (K / a - 1) * exp(-4 * r)),
    ),
    "a solution that is zero": (
        "y'' + 400*y = f*cos(t); y(0) = a; y'(0) = 0; t in [0, 10]",
        {"f": 0.0, "a": 0.0},
        lambda sol: sol(7.3),
        lambda f, a: a * math.cos(146) + f * (math.cos(7.3) - math.cos(146)) / 399,
    ),
    "a stiff rest": (
        "y' = -1e4*(y - b); y(0) = 1; t in [0, 1]",
        {"b": 1.0},
        lambda sol: sol(1e-4),
        lambda b: b + (1 - b) / math.e,
    ),
    "an unstable zero": (
        "y' = y*(1 - y); y(0) = a; t in [0, 25]",
        {"a": 0.0},
        lambda sol: sol(25.0),
        lambda a: a * math.exp(25),
    ),
    "a pulse of no height yet": (
        "y' = 1 + a*exp(-((t - 3.3)/0.03)^2); y(0) = 0; t in [0, 10]",
        {"a": 0.0},
        lambda sol: sol(10.0),
        lambda a: 10 + a * 0.03 * pi**0.5,
    ),
    "two materials that are still alike": (
        "(where(x < 0.3, a, 1)*u')' = 0; u(0) = 0; u(1) = 1; x in [0, 1]",
        {"a": 1.0},
        lambda sol: sol(0.3),
        lambda a: 0.3 / (0.3 + 0.7 * a),
    ),
    "a history": (
        "y' = -y(t - 1); y = a on t <= 0; t in [0, 2]",
        {"a": 1.0},
        lambda sol: sol["y(t - 1)"](0.5),
        lambda a: 1 * a,
    ),
    "a frequency": (
        "y' = cos(w*t); y(0) = 0; t in [0, 5]",
        {"w": 3.0},
        lambda sol: sol["y + w*y'"](2.0),
        lambda w: sin(2 * w) / w + w * cos(2 * w),
    ),
    "an exponent": (
        "y' = -y^n; y(0) = 1; t in [0, 1]",
        {"n": 2.0},
        lambda sol: sol(1.0),
        lambda n: n ** (1 / (1 - n)),
    ),
    "a kink": (
        "y' = max(t - s, 0); y(0) = 0; t in [0, 1]",
        {"s": 0.3},
        lambda sol: sol(1.0),
        lambda s: (1 - s) ** 2 / 2,
    ),
    "a source that is switched on": (
        "y' = -y + a*heaviside(t - 1); y(0) = 0; t in [0, 3]",
        {"a": 2.0},
        lambda sol: sol(2.0),
        lambda a: a * (1 - 1 / math.e),
    ),
    "a delay": (
        "y' = -k*y(t - 1); y = a on t <= 0; t in [0, 2]",
        {"k": 0.8, "a": 1.5},
        lambda sol: sol(2.0),
        lambda k, a: a * (1 - 2 * k + k**2 / 2),
    ),
    "an integral": (
        "u'' = k^2*u; u(0) = 0; u(1) = b; x in [0, 1]",
        {"k": 2.0, "b": 1.5},
        lambda sol: sol["integral(u, x, 0, 1)"],
        lambda k, b: b * (cosh(k) - 1) / k / sinh(k),
    ),
    "two materials": (
        "diff(where(x < 0.5, a, b)*u', x) = 0; u(0) = 0; u(1) = 1; x in [0, 1]",
        {"a": 1.0, "b": 5.0},
        lambda sol: sol(0.5),
        lambda a, b: b / (a + b),
    ),
    "the ends of a range": (
        "u'' = u; u(a) = 0; u'(b) = 1; x in [a, b]",
        {"a": 0.0, "b": 2.0},
        lambda sol: sol(0.7) + sol["u'(1) + u(b) + integral(u, x, a, b)"],
        lambda a, b: (sinh(0.7 - a) + cosh(1 - a) + sinh(b - a) + cosh(b - a) - 1) / cosh(b - a),
    ),
    "the end of time": (
        "y' = y/T; y(0) = 1; t in [0, T]",
        {"T": 2.0},
        lambda sol: sol(1.0) + sol["y(T)"],
        lambda T: exp(1 / T) + math.e,
    ),
    "an infinite range": (
        "u'' = k*u; u(0) = 1; u(inf) = 0; x in [0, inf]",
        {"k": 2.0},
        lambda sol: sol(1.0),
        lambda k: exp(-sqrt(k)),
    ),
    "an eigenvalue": (
        "-c*u'' = lam*u; u(0) = u(L) = 0; lam ~ 4; x in [0, L]",
        {"c": 1.5, "L": 2.0},
        lambda sol: sol["lam"],
        lambda c, L: c * pi**2 / L**2,
    ),
    "an unknown end": (
        "y'' = -g; y(0) = 0; y'(0) = v; y(T) = 0; T ~ 2; t in [0, T]",
        {"g": 9.8, "v": 10.0},
        lambda sol: sol.constants["T"] + sol(0.5) + sol["y'(T)"],
        lambda g, v: 2 * v / g + v / 2 - g / 8 - v,
    ),
    "complex": (
        "I*y' = w*y; y(0) = 1; t in [0, 2]",
        {"w": 1.5},
        lambda sol: sol(1.0).imag,
        lambda w: -sin(w),
    ),
    "a square": (
        "-k*lap(u) + u = f*sin(x)*sin(y); u = 0 on boundary; x, y in [0, pi]",
        {"k": 0.5, "f": 2.0},
        lambda sol: sol(1, 2) + sol["integral(u)"],
        lambda k, f: f * (math.sin(1) * math.sin(2) + 4) / (1 + 2 * k),
    ),
    "heat between walls": (
        "u_t = k*u_xx; u(x, 0) = a*sin(x); u(0, t) = u(pi, t) = 0; x in [0, pi]; t in [0, 1]",
        {"k": 0.5, "a": 2.0},
        lambda sol: sol(x=1, t=0.8),
        lambda k, a: a * math.sin(1) * exp(-0.8 * k),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_gradient_is_that_of_the_closed_form(name):
    text, values, read, exact = CASES[name]
    given = leaves(**values)
    found = read(symde.solve(text, given=given))
    assert_same_gradients(found, exact(**given), [*given.values()])


def test_a_module_gets_points_in_rows_and_all_its_weights_a_gradient():
    torch.manual_seed(0)
    module = nn.Linear(2, 1)
    sol = symde.solve("y' = f(y, t); y(0) = 1; t in [0, 1]", given={"f": module})
    (a, b), c = module.weight[0].double(), module.bias[0].double()
    offset = b / a**2 + c / a
    assert_same_gradients(
        sol(1.0), (1 + offset) * exp(a) - b / a - offset, [*module.parameters()], 1e-5
    )


def test_a_closure_gives_its_tensors_a_gradient():
    (p,) = leaves(p=0.3).values()
    height = exp(p)
    sol = symde.solve(
        "y' = f'(t); y(0) = 0; t in [0, 1]", given={"f": lambda t: height * sin(p * t)}
    )
    assert_same_gradients(sol(1.0), exp(p) * sin(p), [p])


def test_narrow_sources_that_are_still_zero_have_gradients():
    (heights,) = leaves(heights=[0.0] * 5).values()
    centres = torch.linspace(0.2, 0.8, 5, dtype=torch.float64)

    def source(x):
        return exp(-(((x[:, None] - centres) / 0.02) ** 2)) @ heights

    sol = symde.solve("-u'' = f(x); u(0) = u(1) = 0; x in [0, 1]", given={"f": source})
    assert_same_gradients(sol(0.05), 0.05 * 0.02 * pi**0.5 * (1 - centres) @ heights, [heights])


def test_the_values_of_a_table_have_gradients():
    from scipy.interpolate import PchipInterpolator

    xs, values = np.array([0, 0.3, 1, 1.4, 2]), np.array([1, 2, 2.5, 1, 1.2])
    ys = torch.tensor(values, requires_grad=True)
    symde.solve("y' = f(t); y(0) = 0; t in [0, 2]", given={"f": (xs, ys)})(2.0).backward()
    above, below = (
        PchipInterpolator(xs, values[:, None] + h * np.eye(5)).integrate(0, 2)
        for h in (1e-6, -1e-6)
    )
    assert ys.grad.numpy() == pytest.approx((above - below) / 2e-6, 1e-6)


def test_one_solve_feeds_another():
    (k,) = leaves(k=0.5).values()
    text = "y' = -k*y; y(0) = a; t in [0, 1]"
    first = symde.solve(text, given={"k": k, "a": 1})
    assert_same_gradients(symde.solve(text, given={"k": k, "a": first(1)})(1), exp(-2 * k), [k])


def test_without_autograd_values_are_numbers():
    with torch.no_grad():
        sol = symde.solve("y' = -k*y; y(0) = 1; t in [0, 1]", given=leaves(k=1.0))
    assert sol(1) == pytest.approx(1 / math.e)
    assert isinstance(sol(1), float)


def test_a_tracked_solution_is_drawn_and_saved_as_any_other(tmp_path):
    sol = symde.solve("y' = -k*y; y(0) = 1; t in [0, 1]", given=leaves(k=1.0))
    sol.save(tmp_path / "y.symde")
    assert symde.load(tmp_path / "y.symde")(1) == pytest.approx(sol(1).item())
    assert sol.plot().axes[0].has_data()
    assert sol.grid(t=3)["y"] == pytest.approx(np.exp([0, -0.5, -1]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lap(u) = 1; u = 0 on boundary; x^2 + y^2 < k", "a side"),
        ("y' = heaviside(t - k); y(0) = 0; t in [0, 1]", "a jump"),
        ("y' = -y(t - k); y = 1 on t <= 0; t in [0, 2]", "is read"),
        ("y' = where(y > 1, k, 1); y(0) = 0; t in [0, 2]", "jumps with an unknown"),
    ],
)
def test_a_gradient_that_cannot_be_given_is_refused(text, cause):
    with pytest.raises(symde.ProblemError, match=f"(?s)no gradient with respect to k.*{cause}"):
        symde.solve(text, given=leaves(k=0.5))


@pytest.mark.parametrize(
    "f",
    [lambda a, t: a * math.sin(t), lambda a, t: math.sin(a * t), lambda a, t: a if t > 0.5 else 0],
)
def test_a_function_that_leaves_torch_is_refused(f):
    (a,) = leaves(a=1.0).values()
    with pytest.raises(symde.ProblemError, match="written in torch"):
        symde.solve("y' = f(t); y(0) = 0; t in [0, 1]", given={"f": lambda t: f(a, t)})


def test_a_second_derivative_is_refused():
    given = leaves(k=1.0)
    value = symde.solve("y' = -k*y; y(0) = 1; t in [0, 1]", given=given)(1.0)
    with pytest.raises(symde.ProblemError, match="first derivatives only"):
        torch.autograd.grad(value, given["k"], create_graph=True)


def test_a_start_keeps_the_tensors_that_are_not_replaced():
    given = leaves(k=0.5, a=1.0)
    first, (a,) = symde.solve(CASES["a rate and a start"][0], given=given), leaves(a=2.0).values()
    found = symde.solve(start=first, given={"a": a})(1.0)
    assert_same_gradients(found, a * exp(-given["k"]), [a, given["k"]])


def test_a_tensor_that_a_module_hides_is_found_each_time():
    class Scaled(nn.Module):
        def forward(self, x):
            return self.factor * x

    module = Scaled()
    for value in (0.5, 0.7):
        (module.factor,) = leaves(factor=value).values()
        found = symde.solve("y' = f(y); y(0) = 1; t in [0, 1]", given={"f": module})(1.0)
        assert_same_gradients(found, exp(module.factor), [module.factor])


@pytest.mark.parametrize("each", [None, {"a": [1.0, 1.0]}])
def test_a_function_may_change_before_the_backward_pass(each):
    (a,), total = leaves(a=1.0).values(), 0
    for c in (0.5, 2):
        given = {"f": lambda y: c * y, "b": a} | ({} if each else {"a": 1})  # noqa: B023
        total += symde.solve("y' = -f(y); y(0) = a*b; t in [0, 1]", given=given, each=each)(
            1
        ).mean()
    assert_same_gradients(total, a * (math.exp(-0.5) + math.exp(-2)), [a])


def test_a_jump_of_no_height_yet_has_its_gradient():
    (a,) = leaves(a=0.0).values()
    sol = symde.solve("-u'' = a*heaviside(x - 0.3); u(0) = u(1) = 0; x in [0, 1]", given={"a": a})
    assert_same_gradients(sol(0.3), a * 0.3 * 0.7**2 / 2, [a])


def test_what_a_function_is_about_to_have_is_found():
    (a,) = leaves(a=0.0).values()
    given = {
        "f": lambda x: a * exp(-(((x - 0.77) / 0.001) ** 2)),
        "g": ([0, 0.37, 0.371, 0.372, 1], [0, 0, a, 0, 0]),
    }
    sol = symde.solve("y' = 1 + f(x) + g(x); y(0) = 0; x in [0, 1]", given=given)
    assert_same_gradients(sol(1), 1 + a * 0.001 * (1 + pi**0.5), [a])
    given = {"k": lambda x: 1 + a * (x < 0.3)}
    sol = symde.solve("(k(x)*u')' = 0; u(0) = 0; u(1) = 1; x in [0, 1]", given=given)
    assert_same_gradients(sol(0.3), 0.3 / (1 + 0.7 * a), [a])


@pytest.mark.parametrize(
    ("argument", "f"),
    [
        ("t", lambda p, t: torch.where(t > p, p, 0.0)),
        ("y", lambda p, y: torch.where(y > 0.1, 1, p)),
    ],
)
def test_a_function_whose_jump_moves_is_refused(argument, f):
    (p,) = leaves(p=0.4).values()
    with pytest.raises(symde.ProblemError, match="may jump"):
        symde.solve(f"y' = f({argument}); y(0) = 0; t in [0, 1]", given={"f": lambda s: f(p, s)})


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_function_that_has_changed_is_not_read_beside_its_old_solution(is_tracked):
    f = torch.nn.Linear(1, 1, bias=False).requires_grad_(is_tracked)
    f.weight.data.fill_(1)
    sol = symde.solve("y' = -f(y); y(0) = 1; t in [0, 1]", given={"f": f})
    sols = symde.solve("y' = -f(y); y(0) = a; t in [0, 1]", given={"f": f}, each={"a": [1, 2]})
    flux = sol["f(y)"]
    assert torch.as_tensor(flux(t=1)).item() == pytest.approx(np.exp(-1))
    f.weight.data.fill_(2)
    assert torch.as_tensor(sol(t=1)).item() == pytest.approx(np.exp(-1))
    for read in (lambda: flux(t=1), lambda: sols["f(y)"](1), lambda: sols[1]["f(y)"](1)):
        with pytest.raises(symde.ProblemError, match="has changed since this solve"):
            read()


def test_several_solutions_serve_as_a_start():
    text, each = "u'' = k*u; u(0) = 1; u(1) = 0; x in [0, 1]", {"k": [1.0, 4.0]}
    sols = symde.solve(text, each=each, start=symde.solve(text, each=each))
    assert sols(0.5)[1] == pytest.approx(np.sinh(1) / np.sinh(2))
