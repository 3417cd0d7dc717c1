import math

import numpy as np
import pytest
import torch

import symde


@pytest.fixture(scope="module")
def rod():
    return symde.solve(
        "u_t = k*u_xx; k = 2; u(x, 0) = sin(x); u(0, t) = u(pi, t) = 0; x in [0, pi]; t in [0, 1]"
    )


def heat(x, t):
    return np.exp(-2 * t) * np.sin(x)


def test_numbers_give_a_float_by_name_or_position(rod):
    assert type(rod(x=1, t=0.5)) is float
    assert rod(1, 0.5) == rod(t=0.5, x=1) == rod(1, t=0.5) == pytest.approx(heat(1, 0.5))


def test_arrays_and_lists_broadcast(rod):
    x = np.linspace(0, 3, 4)[::-1, None]
    assert rod(x, [0, 0.5, 1]) == pytest.approx(heat(x, np.array([0, 0.5, 1])), abs=1e-6)
    assert rod([], 0).shape == (0,)


def test_many_points_give_the_same_values_as_few(rod):
    x = np.linspace(0, 3, 70001)
    assert rod(x, 0.25)[::10000] == pytest.approx(rod(x[::10000], 0.25), abs=1e-12)


def test_tensors_stay_differentiable_up_to_a_rounded_end(rod):
    x = torch.tensor([1.0, math.pi], requires_grad=True)
    (slope,) = torch.autograd.grad(rod(x, 0).sum(), x)
    assert slope.tolist() == pytest.approx([math.cos(1), -1], abs=1e-5)
    assert not rod(x.detach(), 0).requires_grad


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": 4, "t": 0}, "x = 4 is outside"),
        ({"x": [1, 2], "t": -1e-6}, "t = -1e-06 is outside"),
        ({"x": [1, math.nan], "t": 0}, "NaN"),
        ({"x": 1}, "no value for t"),
        ({"x": 1, "tt": 0}, "Did you mean t"),
        ({"x": "1", "t": 0}, "real number"),
        ({"x": 1j, "t": 0}, "real number"),
        ({"x": [1, 2], "t": [0, 0.5, 1]}, "broadcast"),
    ],
)
def test_bad_arguments_are_named(rod, arguments, message):
    with pytest.raises(symde.ProblemError, match=message):
        rod(**arguments)


def test_an_expression_is_a_function_of_the_variables_in_it(rod):
    assert rod["k*u_x"](x=1, t=0) == pytest.approx(2 * math.cos(1), abs=1e-5)
    assert rod["u(x, 1)"](1) == rod["u(x, 1)"](x=1, t=7) == pytest.approx(heat(1, 1), abs=1e-6)
    assert rod["x^2"](x=2, t=[0, 1]).tolist() == [4, 4]


def test_an_expression_without_variables_is_a_number(rod):
    assert rod["k"] == 2
    assert rod["u(pi/2, 1)"] == pytest.approx(math.exp(-2))
    with pytest.raises(symde.ProblemError, match="outside"):
        rod["u(1, 2)"]


def test_repr_names_the_unknown_and_the_error(rod):
    assert "u(x, t)" in repr(rod)
    assert f"{rod.error:.1e}" in repr(rod)


def test_several_unknowns_are_a_named_tuple():
    sol = symde.solve("q' = lambda; lambda' = -q; q(0) = 0; lambda(0) = 1; t in [0, 2]")
    assert sol(t=1).q == pytest.approx(math.sin(1))
    assert sol(t=1).lambda_ == pytest.approx(math.cos(1))


def test_a_complex_unknown_has_complex_values():
    sol = symde.solve("z' = I*z; z(0) = 1; t in [0, 2]")
    assert sol(1) == pytest.approx(np.exp(1j))
    assert sol["z'"](1) == pytest.approx(1j * np.exp(1j), abs=1e-5)


def test_a_periodic_variable_wraps():
    sol = symde.solve("y'' - y = -2*sin(x); periodic x; x in [0, 2*pi]")
    assert sol([-1, 20]) == pytest.approx(np.sin([-1, 20]))


def test_positions_follow_the_calls_and_not_the_ranges():
    sol = symde.solve("t in [0, 1]; x in [0, 1]; u_t + u_x = 0; u(x, 0) = x; u(0, t) = -t")
    assert sol(0.75, 0.25) == sol["u"](0.75, 0.25) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("y'' = -y; y(0) = 0; y'(0) = 1; t in [-30, 30]", "y''*t"),
        ("z' = I*z*w; w' = -w; z(0) = w(0) = 1; t in [0, 2]", "z'*w"),
        ("u_t + u*u_x = u_xx/50; u(x, 0) = sin(2*pi*x); u = 0 on rest; x, t in [0, 1]", "u*u_xt"),
        ("-u'' = lam*u; u(0) = u(pi) = 0; lam ~ 3; x in [0, pi]", "lam*u_x"),
    ],
)
def test_one_point_gives_what_an_array_of_points_gives(text, expression):
    sol = symde.solve(text)
    lows, highs = sol.model.corners()
    points = np.vstack([lows, highs, 0.3 * lows + 0.7 * highs])[:: 1 + len(lows) // 20]
    names = [variable.name for variable in sol.problem.variables]
    for function in (sol, sol[expression]):
        together = np.array(function(**dict(zip(names, points.T, strict=True)))).T
        apart = np.array([function(**dict(zip(names, p, strict=True))) for p in points.tolist()])
        assert apart == pytest.approx(together, abs=1e-11 * np.abs(together).max())
