import math

import numpy as np
import pytest

from symde.compiler.lower import compile_problem
from symde.problem.build import parse


def edges(forcing, span="[0, 10]", **given):
    problem = parse(f"y' = {forcing}; y(1) = 0; t in {span}", given=given)
    return compile_problem(problem).axes[0].edges


def plane_edges(forcing, **given):
    problem = parse(f"lap(u) = {forcing}; u = 0 on boundary; x, y in [0, 1]", given=given)
    return [axis.edges for axis in compile_problem(problem).axes]


def assert_graded(found, centre, width):
    below = max(x for x in found if x < centre)
    above = min(x for x in found if x > centre)
    assert width / 2 < above - below < 4 * width
    assert len(found) < 25


@pytest.mark.parametrize(
    "forcing",
    ["sin(t)*y", "exp(-t)", "1/(1 + t^2)", "sqrt(t)", "abs(y)", "tanh(t - 5)", "log(2 + sin(t))"],
)
def test_smooth_text_and_switches_on_unknowns_have_no_edges(forcing):
    assert edges(forcing) == ()


@pytest.mark.parametrize(
    ("forcing", "expected"),
    [
        ("where(t < 0.3, 1, y)", [0.3]),
        ("heaviside(t - 2) + abs(t - 2)", [2]),
        ("max(t^2, 2)", [math.sqrt(2)]),
        ("min(t, 3, 8 - t)", [3, 4, 5]),
        ("sign(sin(t))", [math.pi, 2 * math.pi, 3 * math.pi]),
        ("floor(t/4) + mod(t, 3)", [3, 4, 6, 8, 9]),
        ("where(abs(t - 7.1) < 1e-6, 1, 0)", [7.1 - 1e-6, 7.1, 7.1 + 1e-6]),
        ("where((t - 7.1)^2 < 1e-12, 1, 0)", [7.1 - 1e-6, 7.1 + 1e-6]),
        ("(t - 1.7)^(1/3)", [1.7]),
        ("sin(t - 4)/(t - 4)", [4]),
    ],
)
def test_breaks_are_found_to_rounding(forcing, expected):
    assert edges(forcing) == pytest.approx(expected, rel=1e-15, abs=0)


def test_a_break_at_zero_is_exactly_zero():
    assert edges("abs(t)", "[-1, 2.3]") == (0.0,)


def test_conditions_and_their_places_give_edges():
    problem = parse("u_t = u_xx; u(x, 0) = abs(x - 0.2); u = 1 on boundary; x, t in [0, 1]")
    assert [axis.edges for axis in compile_problem(problem).axes] == [(0.2,), ()]


@pytest.mark.parametrize(
    "shape",
    ["exp(-{}^2)", "sech({})", "tanh({})", "erf({})", "1/(1 + {}^2)"],
)
@pytest.mark.parametrize("width", [1e-2, 1e-6])
def test_narrow_features_get_graded_edges(shape, width):
    assert_graded(edges(shape.format(f"((t - 6.123)/{width})")), 6.123, width)


def test_a_logistic_step_is_graded_where_it_steps():
    assert_graded(edges("1/(1 + exp(-(t - 6.123)/0.01))"), 6.123, 0.01)


@pytest.mark.parametrize("shape", ["exp(-{}/1e-6)", "1/(1e-6 + {})", "sech(1000*sqrt({}))"])
def test_a_narrow_source_in_the_plane_is_graded_along_both_axes(shape):
    along_x, along_y = plane_edges(shape.format("((x - 0.3)^2 + (y - 0.8)^2)"))
    assert_graded(along_x, 0.3, 1e-3)
    assert_graded(along_y, 0.8, 1e-3)


def test_oblique_fronts_give_no_edges():
    assert plane_edges("tanh(1000*(x - y)) + abs(x + y - 1)") == [(), ()]


def test_table_knots_are_edges_and_are_thinned():
    assert edges("f(2*t)", f=([0, 3, 8, 20], [1, 2, 0, 1])) == (1.5, 4.0)
    xs = np.linspace(0, 10, 20_000)
    assert 8000 < len(edges("f(t)", f=(xs, np.sin(xs)))) <= 16_000


def test_callables_are_sampled_for_jumps_kinks_and_bumps():
    assert edges("f(t)", f=lambda t: math.sin(t) + (t > 2.7)) == pytest.approx([2.7], rel=1e-15)
    assert edges("f(t)", f=lambda t: np.abs(t - 3.3)) == pytest.approx([3.3], abs=1e-7)
    assert_graded(edges("f(t)", f=lambda t: np.exp(-(((t - 4) / 0.003) ** 2))), 4, 0.003)


@pytest.mark.parametrize("rate", [1, 10, 20, 50, 500])
def test_smooth_callables_have_no_edges(rate):
    assert edges("f(t)", f=lambda t: np.sin(rate * t)) == ()


def test_a_callable_bump_in_the_plane_is_found():
    found = plane_edges("f(x, y)", f=lambda x, y: np.exp(-((x - 0.3) ** 2 + (y - 0.8) ** 2) / 1e-5))
    assert_graded(found[0], 0.3, 3e-3)
    assert_graded(found[1], 0.8, 3e-3)
