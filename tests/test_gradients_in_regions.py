"""Gradients on fitted patches, against closed forms and central differences."""

import math

import pytest
import torch
from torch import exp

import symde

pi, J0 = math.pi, 2.404825557695773
DISC = "; x^2 + y^2 < 1"
RING = "; x^2 + y^2 < 4; x^2 + y^2 > 1"


def leaves(**values):
    return {k: torch.tensor(v, dtype=torch.float64, requires_grad=True) for k, v in values.items()}


def assert_same_gradients(found, right, tensors):
    found, right = (
        torch.hstack([own, *torch.autograd.grad(own, tensors)]).tolist() for own in (found, right)
    )
    assert found == pytest.approx(right, rel=1e-6, abs=1e-7)


# The text, the parameters, what is read from the solution, and its closed form.
CLOSED = {
    "values, slopes, integrals and fluxes": (
        "-k*lap(u) = f; u = b*x on boundary" + DISC,
        {"k": 2.0, "f": 3.0, "b": 0.5},
        lambda sol: (
            sol(0.5, 0)
            + sol["u_x + u_yy"](0.5, 0)
            + sol["integral(u) + integral(k*x*u_n on boundary) + integral(u_n on boundary)"]
        ),
        lambda k, f, b: f / k * (3 / 16 - 3 / 4 + pi / 8 - pi) + b * (1.5 + k * pi),
    ),
    "a solution that is zero": (
        "-lap(u) = f*800*sin(20*x)*sin(20*y); u = f*sin(20*x)*sin(20*y) on boundary" + DISC,
        {"f": 0.0},
        lambda sol: sol(0.3, 0.4),
        lambda f: f * math.sin(6) * math.sin(8),
    ),
    "a cooled side": (
        "-k*lap(u) = 1; k*u_n + h*(u - c) = 0 on boundary" + DISC,
        {"k": 2.0, "h": 3.0, "c": 1.0},
        lambda sol: sol(0, 0),
        lambda k, h, c: c + 1 / (2 * h) + 1 / (4 * k),
    ),
    "a value that is held weakly": (
        "-lap(u) = 1; u + h*u_n = c on boundary" + DISC,
        {"h": 0.0, "c": 1.0},
        lambda sol: sol(0, 0),
        lambda h, c: c + h / 2 + 1 / 4,
    ),
    "two materials that are still alike": (
        "-div(where(x^2 + y^2 < 1/4, a, b)*grad(u)) = 1; u = 0 on boundary" + DISC,
        {"a": 2.0, "b": 2.0},
        lambda sol: sol(0, 0),
        lambda a, b: 1 / (16 * a) + 3 / (16 * b),
    ),
    "a point load that is still zero": (
        "-lap(u) = 1 + q*delta(x)*delta(y); u = 0 on boundary" + DISC,
        {"q": 0.0},
        lambda sol: sol(0.5, 0),
        lambda q: 3 / 16 + q * math.log(2) / (2 * pi),
    ),
    "an unknown constant": (
        "-k*lap(u) = c; u = 0 on boundary; integral(u) = Q; c ~ 1" + DISC,
        {"k": 2.0, "Q": 3.0},
        lambda sol: sol.constants["c"],
        lambda k, Q: 8 * k * Q / pi,
    ),
    "a zero mean": (
        "lap(u) = 2*g; u_n = g on boundary; mean(u) = m" + DISC,
        {"g": 2.0, "m": 1.0},
        lambda sol: sol(0, 0),
        lambda g, m: m - g / 4,
    ),
    "a flow": (
        "u*u_x + v*u_y + p_x = m*lap(u); u*v_x + v*v_y + p_y = m*lap(v); u_x + v_y = 0;"
        "u = -w*y on boundary; v = w*x on boundary" + DISC,
        {"m": 0.5, "w": 2.0},
        lambda sol: sol["p + v"](0.5, 0),
        lambda m, w: w / 2 - w**2 / 8 + 0 * m,
    ),
    "complex": (
        "lap(u) + k^2*u = 0; u = a*exp(I*k*x) on boundary" + DISC,
        {"k": 2.0, "a": 1.5},
        lambda sol: sol(0.3, 0.2).imag,
        lambda k, a: a * torch.sin(0.3 * k),
    ),
    "a plate": (
        "D*lap(lap(w)) = q; w = 0 on boundary; w_n = s on boundary" + DISC,
        {"D": 2.0, "q": 3.0, "s": 0.0},
        lambda sol: sol(0, 0),
        lambda D, q, s: q / (64 * D) - s / 2,
    ),
    "an eigenvalue": (
        "-c*lap(u) + b*u = lam*u; u = 0 on boundary; lam ~ 9" + DISC,
        {"c": 1.5, "b": 0.0},
        lambda sol: sol["lam"],
        lambda c, b: c * J0**2 + b,
    ),
    "a ball": (
        "-k*lap(u) = f; u = b*z on boundary; x^2 + y^2 + z^2 < 1",
        {"k": 2.0, "f": 3.0, "b": 1.0},
        lambda sol: sol(0, 0, 0.5) + sol["integral(u)"],
        lambda k, f, b: f / k * (1 / 8 + 4 * pi / 45) + b / 2,
    ),
    "a drift in a ball": (
        "lap(u) = c*u_z; u = a*exp(c*z) on boundary; x^2 + y^2 + z^2 < 1",
        {"c": 0.5, "a": 2.0},
        lambda sol: sol(0, 0, 0.5),
        lambda c, a: a * exp(c / 2),
    ),
    "least squares": (
        "u_x + c*u_y = -k*u; u(0, y) = a*exp(y); u(x, 0) = a*exp(-(k + c)*x); x + y < 1;"
        "x, y in [0, 1]",
        {"c": 2.0, "k": 0.5, "a": 1.5},
        lambda sol: sol(0.3, 0.4),
        lambda c, k, a: a * exp(0.4 - 0.3 * (k + c)),
    ),
    "a side that moves with time": (
        "u_t = k*u_xx; u(x, 0) = a*exp(x); u(0, t) = a*exp(k*t);"
        "u = a*exp(x + k*t) on x = 1 + t; x < 1 + t; x in [0, 2]; t in [0, 1]",
        {"k": 0.5, "a": 2.0},
        lambda sol: sol(x=0.7, t=0.8),
        lambda k, a: a * exp(0.7 + 0.8 * k),
    ),
    "the whole plane outside a disc": (
        "lap(u) = 0; u = a*x + b on x^2 + y^2 = 1; x^2 + y^2 > 1; x, y in [-inf, inf]",
        {"a": 2.0, "b": 1.0},
        lambda sol: sol(8, 0) + sol["u_x"](8, 0),
        lambda a, b: b + a / 8 - a / 64,
    ),
    "data that have no value at a node": (
        "lap(u) = 0; u = a*(x*log(x^2 + y^2)/2 - y*atan2(y, x)) on boundary; x + y < 1;"
        "x, y in [0, 1]",
        {"a": 2.0},
        lambda sol: sol(0.3, 0.3),
        lambda a: a * 0.3 * (math.log(0.18) / 2 - pi / 4),
    ),
}


@pytest.mark.parametrize("name", CLOSED)
def test_a_gradient_is_that_of_the_closed_form(name):
    text, values, read, exact = CLOSED[name]
    given = leaves(**values)
    found = read(symde.solve(text, given=given))
    assert_same_gradients(found, exact(**given), [*given.values()])


DIFFERENCED = {
    "nonlinear, with radiation": (
        "-div((1 + a*u^2)*grad(u)) = f*exp(x); u_n + h*u^4 = 0 on x^2 + y^2 = 4;"
        "u = 1 + a*y on x^2 + y^2 = 1" + RING,
        {"a": 0.2, "f": 0.5, "h": 0.3},
        lambda sol: sol(1.5, 0.2) + sol["integral((1 + a*u^2)*u_n on x^2 + y^2 = 1)"],
    ),
    "a flux at a corner": (
        "-div((1 + a*x)*grad(u)) = 1; u = b*y on boundary; x < 0 or y < 0; x, y in [-1, 1]",
        {"a": 0.0, "b": 0.3},
        lambda sol: sol["integral((1 + a*x)*u_n on x = 0) + integral(u^2)"],
    ),
    "two parts": (
        "-lap(u) = f on x^2 + y^2 < 1/4; -k*lap(v) = x on x^2 + y^2 > 1/4;"
        "u_n = h*(v - u) on x^2 + y^2 = 1/4; u_n = k*v_n on x^2 + y^2 = 1/4;"
        "v = 0 on x^2 + y^2 = 1" + DISC,
        {"f": 1.0, "k": 2.0, "h": 3.0},
        lambda sol: sol["u(0.1, 0.2) + integral(v)"],
    ),
    "a mode at its pin": (
        "-lap(u) + a*x*u + b*u_y = lam*u; u = 0 on boundary; u(0.1, 0) = 1; lam ~ 6" + DISC,
        {"a": 1.0, "b": 0.5},
        lambda sol: sol["lam + u(0.5, 0.3)"],
    ),
    "a normalised mode": (
        "-lap(u) + a*x*u = lam*u; u = 0 on boundary; integral(u^2) = b; lam ~ 6" + DISC,
        {"a": 1.0, "b": 2.0},
        lambda sol: sol["lam + u(0.5, 0.3)^2"],
    ),
    "a complex mode": (
        "-lap(u) + I*a*x^2*u = lam*u; u = 0 on boundary; lam ~ 6" + DISC,
        {"a": 1.0},
        lambda sol: sol["im(lam) + re(u(0.5, 0.3)/u(0, 0))"],
    ),
    "a source that moves, and a kink": (
        "-lap(u) = exp(-((x - s)^2 + y^2)/w) + max(y - c, 0); u = 0 on boundary" + DISC,
        {"s": 0.2, "w": 0.05, "c": 0.3},
        lambda sol: sol["u(0.1, 0.2) + integral(u on x > 0.3)"],
    ),
    "a thin ridge": (
        "-lap(u) = exp(-((y - c)/0.004)^2)*250; u = 0 on boundary" + DISC,
        {"c": 0.2},
        lambda sol: sol(0, 0),
    ),
    "a value from elsewhere": (
        "-lap(u) = 1 + x + a*u(-x, y); u = 0 on boundary" + DISC,
        {"a": 2.0},
        lambda sol: sol(0.3, 0.2),
    ),
    "a source on an infinite range": (
        "-lap(u) + k*u = exp(-(x^2 + y^2)/w); u = 0 on x^2 + y^2 = 1; x^2 + y^2 > 1;"
        "x, y in [-inf, inf]",
        {"k": 2.0, "w": 3.0},
        lambda sol: sol(1.5, 0.5),
    ),
}


@pytest.mark.parametrize("name", DIFFERENCED)
def test_a_gradient_is_that_of_central_differences(name):
    text, values, read = DIFFERENCED[name]
    given, step = leaves(**values), 1e-3
    slopes = torch.autograd.grad(read(symde.solve(text, given=given)), [*given.values()])
    way = {key: 1 / (1 + index) ** 2 for index, key in enumerate(values)}
    above, below = (
        read(symde.solve(text, given={key: values[key] + h * way[key] for key in values}))
        for h in (step, -step)
    )
    found = sum(slope.item() * way[key] for key, slope in zip(values, slopes, strict=True))
    assert found == pytest.approx((above - below) / (2 * step), rel=1e-4)


def test_narrow_sources_that_are_still_zero_have_gradients():
    (heights,) = leaves(heights=[0.0] * 2).values()
    centres = torch.tensor([0.3, 0.6], dtype=torch.float64)

    def source(x, y):
        return exp(-((x[:, None] - centres) ** 2 + y[:, None] ** 2) / 0.01**2) @ heights

    sol = symde.solve("-lap(u) = f(x, y); u = 0 on boundary" + DISC, given={"f": source})
    assert_same_gradients(1e4 * sol(0, 0), -centres.log() / 2 @ heights, [heights])


def test_an_integral_of_zero_follows_a_weight_that_its_change_needs():
    (a,) = leaves(a=0.0).values()
    sol = symde.solve("lap(u) = 0; u = a on boundary" + DISC, given={"a": a})
    found = sol["integral(u*cos(60*(x^2 + y^2)))"]
    assert_same_gradients(found, a * pi * math.sin(60) / 60, [a])


def test_a_module_may_be_a_material():
    module = torch.nn.Linear(2, 1).double()
    torch.nn.init.zeros_(module.weight), torch.nn.init.constant_(module.bias, 2.0)
    text = "-div(k(x, y)*grad(u)) = 1; u = 0 on boundary" + DISC
    symde.solve(text, given={"k": module})(0.5, 0).backward()
    assert module.bias.grad.item() == pytest.approx(-3 / 64)
    assert module.weight.grad[0].tolist() == pytest.approx([-9 / 512, 0], abs=1e-8)


def test_a_repeated_eigenvalue_is_refused():
    text = "-lap(u) + a*x^2*u = lam*u; u = 0 on boundary; lam ~ 15" + DISC
    with pytest.raises(symde.ConvergenceError, match="repeated eigenvalue"):
        symde.solve(text, given=leaves(a=0.0))


def test_a_pole_that_moves_is_refused():
    text = "-lap(u) = 1/sqrt((x - c)^2 + y^2); u = 0 on boundary" + DISC
    with pytest.raises(symde.ProblemError, match="c: it moves a pole"):
        symde.solve(text, given=leaves(c=0.2))


def test_a_small_step_keeps_the_space_of_its_start():
    text = "-div((k + x/2)*grad(u)) = 1; u = 0 on boundary; x < 0 or y < 0; x, y in [-1, 1]"
    first = symde.solve(text, given=leaves(k=1.0))
    second = symde.solve(text, given=leaves(k=1.03), start=first)
    assert second.model.weights.shape == first.model.weights.shape


def test_a_loop_meshes_once_and_keeps_its_mesh_small(monkeypatch):
    text = "-lap(u) = exp(-((x - s)^2 + y^2)/0.003); u = 0 on boundary" + DISC
    sol = symde.solve(text, given=leaves(s=-0.7), tol=1e-5)
    monkeypatch.setattr("symde.problem.geometry.meshes.mesh_region", None)
    sizes = [sol.model.weights.numel()]
    for s in (-0.5, -0.3, -0.1, 0.1, 0.3, 0.5, 0.7):
        sol = symde.solve(text, given=leaves(s=s), tol=1e-5, start=sol)
        sizes.append(sol.model.weights.numel())
    assert max(sizes) < 4 * sizes[0]


@pytest.mark.parametrize(
    "text",
    [
        "-a*lap(u) + b*u_x = 1; u = b*x on boundary" + DISC,
        "-div(where(x > 0, a, 3*a)*grad(u)) = b; u + abs(b)*u_n = x on boundary" + DISC,
    ],
)
def test_a_text_with_new_numbers_is_as_if_they_were_written_in(text):
    for a, b in [(1, 2), (-30, 0.5), (-0.2, -7), (-0.4, -1e-3)]:
        written = symde.solve(f"{text}; a = {a}; b = {b}", tol=1e-6)
        found = symde.solve(text, given={"a": a, "b": b}, tol=1e-6)
        assert found(0.3, 0.2) == pytest.approx(written(0.3, 0.2), rel=1e-5)
