"""Regions that go on for ever, by infinite ranges or by repeating, and layers along their sides."""

import numpy as np
import pytest
from scipy.special import i0e, k0

import symde

PLANE = "x in (-oo, oo); y in (-oo, oo); "
OUTSIDE = f"{PLANE}x^2 + y^2 > 1; "
CHANNEL = "x in (-oo, oo); y in [-1, 1]; x^2 + y^2 > 0.25; "
CELL = "x, y, z in [-1, 1]; "
X, Y = np.array([[1.1, -2.0, 0.3, 40.0, -1e5, 1e30], [0.2, 0.9, 0.99, 0.5, 0.1, 0.7]])


@pytest.fixture(scope="module")
def dipole():
    return symde.solve(f"{OUTSIDE}lap(u) = 0; u = x on x^2 + y^2 = 1")


def test_the_bounded_solution_is_meant_at_every_distance(dipole):
    assert dipole(X, Y) == pytest.approx(X / (X**2 + Y**2), abs=1e-8)
    assert dipole["u_x"](10, 0) == pytest.approx(-0.01, abs=1e-8)
    assert dipole["u_xx"](1.2, 0) == pytest.approx(2 / 1.2**3, rel=1e-5)


def test_an_outer_solution_is_saved_and_drawn(dipole, tmp_path):
    dipole.save(tmp_path / "dipole.symde")
    assert symde.load(tmp_path / "dipole.symde")(X, Y) == pytest.approx(dipole(X, Y), abs=1e-15)
    assert dipole.plot().axes


def test_integrals_over_bounded_places_of_an_infinite_region(dipole):
    assert dipole["integral(x*u_n on x^2 + y^2 = 1)"] == pytest.approx(np.pi, rel=1e-6)
    assert dipole["integral(u(s, 0), s, 1, 20)"] == pytest.approx(np.log(20), rel=1e-6)
    with pytest.raises(symde.ProblemError, match="finite limits"):
        dipole["integral(u(s, 0)^2, s, 1, oo)"]


def test_a_value_at_infinity_settles_the_level():
    sol = symde.solve(f"{OUTSIDE}lap(u) = 0; u_n = x on x^2 + y^2 = 1; u(oo, y) = 2; u(x, oo) = 2")
    assert sol(X, Y) == pytest.approx(2 + X / (X**2 + Y**2), abs=1e-7)


def test_a_screened_field_fades_as_a_bessel_function():
    sol = symde.solve(f"{OUTSIDE}lap(u) = u; u = 1 on boundary")
    assert sol(X, Y) == pytest.approx(k0(np.hypot(X, Y)) / k0(1), abs=1e-7)


def test_a_half_plane_with_a_hole_has_the_field_of_two_images():
    hole = "x^2 + (y - 2)^2"
    sol = symde.solve(f"{PLANE}y > 0; {hole} > 1; lap(u) = 0; u = 1 on {hole} = 1; u = 0 on rest")
    ratio = (X**2 + (Y + 3**0.5) ** 2) / (X**2 + (Y - 3**0.5) ** 2)
    assert sol(X, Y) == pytest.approx(np.log(ratio) / 2 / np.arccosh(2), abs=1e-7)


def test_a_channel_has_a_profile_of_its_own_at_each_end():
    exact = "tanh(x)*(2 + y)"
    sol = symde.solve(
        f"{CHANNEL}lap(u) = lap({exact}); u = {exact} on boundary",
        "u(oo, y) = 2 + y; u_x(-oo, y) = 0",
    )
    assert sol(X, Y) == pytest.approx(np.tanh(X) * (2 + Y), abs=1e-7)


def test_a_source_that_goes_on_for_ever_gives_a_parabola_far_down_a_channel():
    sol = symde.solve(f"{CHANNEL}lap(u) = -2; u = 0 on boundary")
    assert sol(X[3:], Y[3:]) == pytest.approx(1 - Y[3:] ** 2, abs=1e-7)


def test_a_source_far_down_a_channel_is_not_lost():
    exact = "exp(-(x - 30)^2)*(1 - y^2)"
    sol = symde.solve(f"{CHANNEL}lap(u) = lap({exact}); u = 0 on boundary", tol=1e-5)
    assert sol(30, 0) == pytest.approx(1, abs=1e-5)


def test_a_charged_ball_has_coulombs_field():
    sol = symde.solve(
        "x, y, z in (-oo, oo); x^2 + y^2 + z^2 > 1; lap(u) = 0; u = 1 on boundary; u(oo, y, z) = 0",
        tol=5e-4,
    )
    assert sol(X, Y, 0.5) == pytest.approx((X**2 + Y**2 + 0.25) ** -0.5, abs=5e-4)


@pytest.mark.parametrize(
    "text",
    ["lap(u) + 4*u = 0; u = x on boundary", "lap(u) = 0; u = 1 on boundary; u(oo, y) = 0"],
    ids=["wave", "logarithm"],
)
def test_what_does_not_level_off_is_refused(text):
    with pytest.raises(symde.ConvergenceError, match="level off"):
        symde.solve(OUTSIDE + text)


def test_a_periodic_solid_with_holes_across_its_faces():
    holes = "; ".join(f"(x - {a})^2 + (y - {b})^2 + z^2 > 0.3" for a in (-1, 1) for b in (-1, 1))
    exact = "sin(pi*x + 1)*cos(pi*y + 2)*exp(z)"
    sol = symde.solve(
        f"{CELL}{holes}; periodic x, y; lap(u) = lap({exact}); u = {exact} on boundary", tol=1e-3
    )
    assert sol(1, 0.2, 0.3) == pytest.approx(
        np.sin(np.pi + 1) * np.cos(0.2 * np.pi + 2) * np.exp(0.3), abs=2e-3
    )


def test_a_lattice_of_balls_conducts_as_rayleigh_says():
    sol = symde.solve(
        f"{CELL}periodic x, y, z; k = where(x^2 + y^2 + z^2 < 0.25, 2, 1)",
        "diff(k*(u_x + 1), x) + diff(k*u_y, y) + diff(k*u_z, z) = 0; mean(u) = 0",
        tol=1e-3,
    )
    share = np.pi / 48 / 4
    assert sol["mean(k*(u_x + 1))"] == pytest.approx(1 + 3 * share / (1 - share), abs=2e-5)


def test_a_layer_of_a_ten_thousandth_along_a_circle():
    sol = symde.solve("x^2 + y^2 < 1; 1e-8*lap(u) = u; u = 1 on boundary", tol=1e-4)
    r = 1 - np.array([3e-5, 1e-4, 4e-4])
    exact = i0e(1e4 * r) / i0e(1e4) * np.exp(1e4 * (r - 1))
    assert sol(0.6 * r, 0.8 * r) == pytest.approx(exact, abs=1e-4)


def test_a_thin_ring_acts_as_a_line_source():
    sol = symde.solve(
        "x^2 + y^2 < 1; lap(u) = -exp(-((sqrt(x^2 + y^2) - 0.5)/0.001)^2); u = 0 on boundary"
    )
    assert sol(0.8, 0) == pytest.approx(-0.0005 * np.pi**0.5 * np.log(0.8), rel=1e-7)


def test_data_that_vanish_on_a_curved_side_are_not_taken_for_a_jump():
    sol = symde.solve("x^2 + y^2 < 1; lap(u) = -4; u = 1 - x^2 - y^2 on boundary")
    assert sol(0.1, 0.2) == pytest.approx(0.95, abs=3e-10)


def test_a_python_source_far_out_is_found():
    sol = symde.solve(
        "-lap(u) + u = f(x, y); x^2 + y^2 > 1; x, y in [-inf, inf]; u = 1 on x^2 + y^2 = 1",
        given={"f": lambda x, y: np.exp(-((x - 300) ** 2 + y**2) / 100)},
        tol=1e-3,
    )
    # The integral of exp(-s)/(1 + s/25), from zero on.
    assert sol(300, 0) == pytest.approx(0.96285, 1e-3)
