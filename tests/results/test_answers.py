import numpy as np
import pytest
from pytest import approx

import symde

PI = np.pi


@pytest.fixture(scope="module")
def sine():
    return symde.solve("y'' = -y; y(0) = 0; y'(0) = 1; x in [0, 4*pi]")


@pytest.fixture(scope="module")
def ring():
    """u = 4 - r^2, between the radii 1 and 2."""
    return symde.solve("-lap(u) = 4; u = 4 - x^2 - y^2 on boundary; 1 < x^2 + y^2 < 4")


@pytest.fixture(scope="module")
def heat():
    return symde.solve("u_t = u_xx; u(x, 0) = sin(x); u = 0 on boundary; x in [0, pi]; t in [0, 1]")


@pytest.mark.parametrize(
    ("text", "zeros"),
    [
        ("y", np.arange(5) * PI),
        ("y^2", np.arange(5) * PI),
        ("y^3", np.arange(5) * PI),
        ("abs(y)", np.arange(5) * PI),
        ("y/y'", np.arange(5) * PI),
        ("y - 1", [PI / 2, 5 * PI / 2]),
        ("log(y)", [PI / 2, 5 * PI / 2]),
        ("y - 1.000001", []),
        ("y - cos(0.001)", [at + side for at in (PI / 2, 5 * PI / 2) for side in (-1e-3, 1e-3)]),
        ("sin(500*x)^2", np.arange(2001) * PI / 500),
        ("y(x - 1)", 1 + np.arange(4) * PI),
        ("1/y", []),
        ("sign(y - 0.5)", []),
    ],
)
def test_roots_are_all_zeros_and_no_poles_or_jumps(sine, text, zeros):
    assert sine.roots(text) == approx(np.array(zeros), abs=1e-7)


def test_a_stretch_of_zeros_is_named(sine):
    with pytest.raises(symde.ProblemError, match=r"all x from 3\.14159 to 6\.28319"):
        sine.roots("max(y, 0)")


def test_a_faded_tail_has_no_zeros_and_growth_hides_none():
    assert not symde.solve("y' = -y; y(0) = 1; t in [0, 60]").roots("y").size
    assert symde.solve("y' = y; y(0) = 1; t in [0, 50]").roots("y - 2") == approx([np.log(2)])
    zeros = symde.solve("y'' + 2*y' + 2*y = 0; y(0) = 0; y'(0) = 1; t in [0, 90]").roots("y")
    assert len(zeros) > 5
    assert zeros == approx(PI * np.arange(len(zeros)), abs=1e-2)


def test_an_infinite_range():
    sol = symde.solve("y'' = y; y(0) = 1; y(oo) = 0; x in [0, oo]")
    assert not sol.roots("y").size
    assert sol.roots("y - 0.001") == approx([np.log(1000)])
    assert sol.max("x*y") == (approx(1 / np.e), {"x": approx(1)})
    assert sol.max("1 - y") == (approx(1), {"x": np.inf})
    with pytest.raises(symde.ProblemError, match="without bound"):
        sol.max("x")


def test_roots_along_a_line_that_leaves_the_region(ring):
    assert ring.roots("u", y=0) == approx([-2, 2])
    assert ring.roots("u - 2", y=0) == approx([-(2**0.5), 2**0.5])
    assert not ring.roots("x", y=0).size
    with pytest.raises(symde.ProblemError, match="Hold all but one"):
        ring.roots("u")


def test_extremes_lie_on_curved_sides(ring):
    value, at = ring.max("u + 0.1*(3*x + 4*y)")
    assert value == approx(3.5, abs=1e-8)
    assert at == approx({"x": 0.6, "y": 0.8}, abs=1e-4)
    assert ring.min("3*x + 4*y").value == approx(-10, abs=1e-9)
    assert ring.max("u").value == approx(3, abs=1e-7)


def test_extremes_over_time_and_at_one_time(heat):
    assert heat.max("t*exp(-t)*u") == (approx(0.5 / np.e), approx({"x": PI / 2, "t": 0.5}))
    assert heat.min("u_x", t=1.0) == (approx(-1 / np.e), approx({"x": PI, "t": 1}, abs=1e-5))
    assert heat.roots("integral(u) - 1") == approx([np.log(2)])


def test_the_highest_of_many_peaks(heat):
    value, at = heat.max("cos(40*(x - 1))*cos(60*(t - 0.3)) - 1e-3*((x - 1)^2 + (t - 0.3)^2)")
    assert (value, at) == (approx(1, abs=1e-10), approx({"x": 1, "t": 0.3}))


def test_a_pole_is_no_maximum(sine):
    with pytest.raises(symde.ProblemError, match="without bound near x"):
        sine.max("1/(y - 0.5)")


def test_members_and_loaded_solutions_answer(tmp_path):
    sols = symde.solve("y'' = -k^2*y; y(0) = 0; y'(0) = k; t in [0, 2]", each={"k": [1.0, 2.0]})
    sols.save(tmp_path / "all.symde")
    sols = symde.load(tmp_path / "all.symde")
    assert [own.tolist() for own in sols.roots("y")] == [[0], approx([0, PI / 2])]
    value, at = sols.max("y")
    assert (value, at["t"]) == (approx([1, 1]), approx([PI / 2, PI / 4]))


def test_a_cusp_is_a_zero_wherever_it_falls_between_floats():
    sol = symde.solve("y'' = -y; y(0) = 0; y'(0) = 1; x in [0, 10]")
    assert sol.roots("abs(y)^(1/3)") == approx(np.arange(4) * PI, abs=1e-8)


def test_error_that_is_magnified_far_out_makes_no_extreme():
    sol = symde.solve("y'' = y; y(0) = 1; y(inf) = 0; x in [0, inf)")
    assert sol.min("x^4*y").value == approx(0, abs=1e-8)
    assert sol.max("x^8*y").value == approx((8 / np.e) ** 8, rel=1e-6)
    assert sol.max("x*exp(x/2)*y").value == approx(2 / np.e)
    with pytest.raises(symde.ProblemError, match="without bound"):
        sol.max("exp(x) + y")
    with pytest.raises(symde.ProblemError, match="magnifies"):
        sol.max("exp(2*x)*y")


@pytest.mark.parametrize(
    "text",
    [
        "u_t = u_xx; u(x, 0) = 0; u(0, t) = 1; u_x(1, t) = 0; x, t in [0, 1]",
        "u_t = u_xx; u(x, 0) = where(x < 0.4, 1, 0); u_x = 0 on boundary; x, t in [0, 1]",
        "lap(u) = 0; u = 1 on y = 1; u = 0 on rest; x, y in [0, 1]",
        "lap(u) = 0; u = where(y > 0.3, 1, 0) on boundary; x^2 + y^2 < 1",
        "u_t = lap(u); u = 0 at t = 0; u = 1 on boundary; x^2 + y^2 < 1; t in [0, 1]",
    ],
)
def test_the_overshoot_at_a_jump_of_the_data_is_no_extreme(text):
    sol = symde.solve(text, tol=1e-4)
    for found, value in ((sol.min("u"), 0), (sol.max("u"), 1)):
        assert found.value == pytest.approx(value, abs=3e-4)
        assert sol.inside(**found.at)
    with pytest.raises(symde.ProblemError, match="jump or disagree"):
        sol.max("u^3")
