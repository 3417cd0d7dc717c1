"""Kinks and fronts that travel along a line."""

import numpy as np
import pytest
import torch
from pytest import approx

import symde

SEEPAGE = "u_t = (u*u_x)_x; x in [0, 2]; t in [0, 1]; u(x, 0) = 0; u_x(2, t) = 0"
HEAP = "x in [-3, 3]; t in [0, 1]; u = max(0, 1 - x^2) at t = 0; u_x = 0 on boundary"


def miss(sol, exact, x, t):
    x, t = np.random.default_rng(0).uniform(*np.transpose([x, t]), (20_000, 2)).T
    return np.linalg.norm(sol["u"](x=x, t=t) - exact(x, t)) / np.linalg.norm(exact(x, t))


@pytest.fixture(scope="module")
def heap():
    return symde.solve("u_t = (u^2)_xx/4", HEAP, tol=2e-4)


@pytest.mark.parametrize("inflow", ["u(0, t) = t", "u*u_x = -t on x = 0"])
def test_water_seeps_into_dry_ground_at_a_finite_speed(inflow):
    sol = symde.solve(SEEPAGE, inflow, tol=1e-3)
    assert miss(sol, lambda x, t: np.maximum(t - x, 0), (0, 2), (0, 1)) < 2 * sol.error < 2e-3


@pytest.mark.parametrize("m", [1.5, 3])
def test_barenblatts_mound_of_any_exponent(m):
    a = 1 / (m + 1)
    k = a * (m - 1) / (2 * m)
    sol = symde.solve(
        f"u_t = (u^{m})_xx; x in [0, 6]; t in [1, 1.5]; u_x = 0 on boundary",
        f"u = max(0, 1 - {k}*x^2)^(1/{m - 1}) at t = 1",
        tol=1e-3,
    )

    def exact(x, t):
        return np.maximum(0, 1 - k * x**2 / t ** (2 * a)) ** (1 / (m - 1)) / t**a

    assert miss(sol, exact, (0, 6), (1, 1.5)) < 2 * sol.error


def test_a_front_has_its_speed_however_the_flux_is_written(heap):
    ring = HEAP.replace("u_x = 0 on boundary", "periodic x")
    sol = symde.solve("2*u_t = u*u_xx + u_x^2", ring, tol=2e-4)
    assert miss(sol, heap["u"], (-3, 3), (0, 1)) < 4e-4


def test_a_mound_keeps_its_mass_and_its_file(heap, tmp_path):
    assert heap["integral(u, x, -3, 3)"](t=1.0) == approx(4 / 3, rel=1e-5)
    heap.save(tmp_path / "heap.symde")
    assert symde.load(tmp_path / "heap.symde")(x=1.2, t=0.7) == heap(x=1.2, t=0.7)


@pytest.mark.parametrize(
    ("equation", "start", "way"),
    [("min(u_t - u_xx + 1, u)", 0, 1), ("max(u_t + u_xx - 1, -u)", 1, -1)],
)
def test_oxygen_advances_into_tissue_forward_or_backward(equation, start, way):
    sol = symde.solve(
        f"{equation} = 0; x in [0, 2]; t in [0, 1]; z = 0.5 + {way}*(t - {start}) - x",
        f"g = where(z > 0, exp(z) - 1 - z, 0); u = g at t = {start}; u = g on boundary",
        tol=1e-5,
    )

    def exact(x, t):
        z = np.maximum(0.5 + way * (t - start) - x, 0)
        return np.expm1(z) - z

    assert miss(sol, exact, (0, 2), (0, 1)) < 3 * sol.error < 3e-5


def test_a_reaction_between_two_fields_keeps_their_sum():
    sol = symde.solve(
        "u_t = (u*u_x)_x + u*v; v_t = v_xx - u*v; v = 1 at t = 0; v_x = 0 on boundary",
        HEAP,
        tol=1e-3,
    )
    assert sol["integral(u + v, x, -3, 3)"](t=1.0) == approx(6 + 4 / 3, rel=1e-4)


def test_a_smooth_solution_keeps_its_digits_where_diffusion_vanishes():
    sol = symde.solve(
        "u_t = (u*u_x)_x; x in [0, 1]; t in [0, 0.5]; g = x^2/(6 - 6*t)",
        "u = g at t = 0; u = g on boundary",
    )
    assert miss(sol, lambda x, t: x**2 / (6 - 6 * t), (0, 1), (0, 0.5)) < 1e-8


def test_the_kink_of_a_plucked_string_runs_to_and_fro():
    sol = symde.solve(
        "u_tt = u_xx; x in [0, 1]; t in [0, 1]; u = 0 on boundary",
        "u(x, 0) = min(x/0.3, (1 - x)/0.7); u_t(x, 0) = 0",
        tol=2e-4,
    )

    def exact(x, t):
        return sum(np.interp(x + s * t, [-0.3, 0.3], [-0.5, 0.5], period=2) for s in (-1, 1))

    assert miss(sol, exact, (0, 1), (0, 1)) < 3 * sol.error


def test_a_round_mound_spreads_from_its_centre():
    sol = symde.solve(
        "u_t = (r*u*u_r)_r/r; r in [0, 5]; t in [1, 2]; u_r = 0 on boundary",
        "u = max(0, 1 - r^2/8) at t = 1",
        tol=1e-3,
    )
    r = np.array([0, 1, 3, 4])
    assert sol(r=r, t=2) == approx(np.maximum(2**-0.5 - r**2 / 16, 0), abs=1e-3)


def test_a_sink_that_makes_diffusion_run_backward_is_refused():
    with pytest.raises(symde.ConvergenceError, match="u becomes negative"):
        symde.solve("u_t = (u^2)_xx - 1", HEAP)


def test_an_obstacle_in_time_is_refused_in_the_plane():
    with pytest.raises(symde.ProblemError, match="only one space variable"):
        symde.solve(
            "min(u_t - lap(u) + 1, u) = 0; x, y in [-1, 1]; t in [0, 1]",
            "u = (1 - x^2)*(1 - y^2) at t = 0; u = 0 on boundary",
        )


def test_a_front_has_no_gradient():
    k = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    with pytest.raises(symde.ProblemError, match="no gradient"):
        symde.solve("u_t = k*(u^2)_xx", HEAP, given={"k": k})


OXYGEN = "min(u_t - k*u_xx + 1, u) = 0; t in [0, 0.5]; u(x, 0) = 0; u(0, t) = t"


def test_an_obstacle_in_time_has_no_gradient():
    k = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    with pytest.raises(symde.ProblemError, match="no gradient"):
        symde.solve(OXYGEN, "x in [0, 1]; u(1, t) = 0", given={"k": k})


def test_an_obstacle_in_time_takes_no_data():
    data = {"x": [0.1, 0.2], "t": [0.4, 0.4], "u": [0.3, 0.2]}
    with pytest.raises(symde.ProblemError, match=r"obstacle in time.*no data"):
        symde.solve(OXYGEN, "x in [0, 1]; u(1, t) = 0; k ~ 1", data=data)


@pytest.mark.parametrize(
    "text",
    [OXYGEN + "; k = 1", "u_t = (u^2)_xx; t in [0, 1]; u(x, 0) = max(0, 1 - x); u_x(0, t) = 0"],
)
def test_a_front_needs_a_finite_range(text):
    with pytest.raises(symde.ProblemError, match="only on a finite range"):
        symde.solve(text, "x in [0, inf); u(inf, t) = 0")


@pytest.mark.parametrize(
    ("equation", "exact"),
    [
        ("u_tt + max(u_t, 0) = lap(u); u_t = 0 at t = 0", np.cos(0.5 * 2**0.5)),
        ("min(2*u_t, u_t) = lap(u)", np.exp(-0.5)),
    ],
)
def test_a_kink_in_a_rate_is_no_obstacle(equation, exact):
    sol = symde.solve(
        equation, "x, y in [0, pi]; t in [0, 0.5]; u = sin(x)*sin(y) at t = 0; u = 0 on boundary"
    )
    assert sol(x=np.pi / 2, y=np.pi / 2, t=0.5) == approx(exact, rel=1e-6)


def test_an_obstacle_that_falls_back_leaves_the_solution_at_its_peak():
    sol = symde.solve(
        "min(u_t - u_xx, u - sin(3.7*t)) = 0; x, t in [0, 1]; u_x = 0 on boundary; u(x, 0) = 0"
    )
    assert abs(sol(x=0.5, t=1) - 1) < 10 * sol.error < 1e-6


def test_a_mound_in_the_plane_has_a_few_digits():
    sol = symde.solve(
        "u_t = lap(u^2); x, y in [-6, 6]; t in [1, 1.2]; u = 0 on boundary",
        "u = max(0, 1 - (x^2 + y^2)/16) at t = 1",
        tol=1e-2,
    )
    assert sol(x=2, y=0, t=1.2) == approx(1.2**-0.5 - 1 / 4.8, rel=1e-2)


@pytest.mark.parametrize(("start", "side"), [(0, 1), (1, 0)])
def test_data_beyond_an_obstacle_are_refused(start, side):
    with pytest.raises(symde.ProblemError, match="beyond this obstacle"):
        symde.solve(
            "min(u_t - u_xx, u - 0.5) = 0; x in [0, 1]; t in [0, 1]",
            f"u = {start} at t = 0; u = {side} on boundary",
        )
