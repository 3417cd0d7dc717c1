"""Balance laws whose solution jumps."""

import numpy as np
import pytest
import torch
from pytest import approx

import symde

SHOCK = "u_t + u*u_x = 0; u = where(x < 0.2, 2, -1) at t = 0; x in [-1, 2]; t in [0, 2]"
WATER = "h_t + (h*v)_x = 0; (h*v)_t + (h*v^2 + h^2/2)_x = 0; v = 0 at t = 0; x in [-3, 3]; "


def missed(found, right):
    return np.abs(found - right).sum() / np.abs(right).sum()


@pytest.fixture(scope="module")
def shock():
    return symde.solve(SHOCK, tol=1e-3)


def test_a_shock_moves_at_the_mean_of_its_states_and_does_not_overshoot(shock):
    x, t = np.random.default_rng(0).uniform([-1, 0], [2, 2], (50_000, 2)).T
    found = shock(x=x, t=t)
    assert missed(found, np.where(x < 0.2 + t / 2, 2, -1)) < 2 * shock.error
    assert (found.min(), found.max()) == approx((-1, 2), abs=1e-3)


def test_the_notes_say_what_was_assumed(shock):
    said = " ".join(shock.notes)
    assert all(words in said for words in ("L1", "conserves u", "Nothing says what comes in"))


def test_a_solution_that_jumps_is_integrated_compared_and_saved(shock, tmp_path):
    assert shock["integral(u)"](t=1.0) == approx(0.6 + 1.5, rel=1e-3)
    comparison = shock.compare("where(x < 0.2 + t/2, 2, -1)")
    assert comparison.norm == 1
    assert comparison.error < 2e-3
    shock.save(path := tmp_path / "shock.symde")
    x = np.linspace(0.69, 0.71, 50)
    assert (symde.load(path)(x=x, t=1.0) == shock(x=x, t=1.0)).all()


def test_a_wave_that_breaks_keeps_its_total_and_one_that_does_not_keeps_its_digits():
    text = "u_t + (u^2/2)_x = 0; u(x, 0) = 1 + sin(x); periodic x; x in [0, 2*pi]; t in [0, {}]"
    broken, x = symde.solve(text.format(3), tol=1e-3), np.linspace(0, 2 * np.pi, 200_001)
    assert broken(x=x[1:], t=3.0).mean() == approx(1, abs=1e-5)
    assert symde.solve(text.format(0.3))(x=1 + 0.3 * (1 + np.sin(1)), t=0.3) == approx(
        1 + np.sin(1), rel=1e-7
    )


def test_a_flux_that_inflects_gives_a_shock_with_a_fan_attached():
    text = "u_t + (u^3)_x = 0; u = -sign(x) at t = 0; x in [-1, 4]; t in [0, 1]"
    x = np.linspace(-1, 4, 5000)
    right = np.where(x < 0.75, 1, -np.sqrt(np.clip(x / 3, 0, 1)))
    assert missed(symde.solve(text, tol=2e-3)(x=x, t=1.0), right) < 3e-3


def test_a_step_from_the_inflow_follows_a_varying_speed_and_decays():
    text = "u_t + (1 + x)*u_x = -u; u(x, 0) = 0; u(0, t) = 1; x in [0, 1]; t in [0, 0.5]"
    x = np.linspace(0, 1, 5000)
    right = (x < np.exp(0.5) - 1) / (1 + x)
    assert missed(symde.solve(text, tol=5e-3)(x=x, t=0.5), right) < 5e-3


def test_walls_keep_the_water_in():
    text = WATER + "h = where(x < 0, 2, 1) at t = 0; v = 0 on boundary; t in [0, 6]"
    x = np.linspace(-3, 3, 400_001)
    assert symde.solve(text, tol=2e-2)["h"](x=x, t=6.0).mean() == approx(1.5, rel=1e-5)


def test_a_dam_breaks_onto_a_dry_bed_as_ritter_found():
    sol = symde.solve(WATER + "h = where(x < 0, 1, 0) at t = 0; t in [0, 1]", tol=0.3)
    x = np.linspace(-3, 3, 2000)
    assert missed(sol["h"](x=x, t=1.0), np.clip((2 - x) / 3, 0, 1) ** 2) < 1e-2
    assert sol["h"](x=x, t=1.0).min() >= 0


def test_an_equation_of_state_closes_the_laws():
    sol = symde.solve(
        "r_t + (r*v)_x = 0; m_t + (m*v + r)_x = 0; m = r*v; r = 1 at t = 0; v = -1.5 at t = 0; "
        "v = 0 on x = 0; r = 1 on x = 1; v = -1.5 on x = 1; x, t in [0, 1]",
        tol=1e-2,
    )
    # An isothermal gas that hits a wall at the speed sqrt(r) - 1/sqrt(r) is compressed to r.
    assert sol["r"](x=0.25, t=1.0) == approx(4, rel=1e-2)
    assert sol["m"](x=0.75, t=1.0) == approx(-1.5)


def test_a_square_is_carried_round_a_torus(tmp_path):
    sol = symde.solve(
        "u_t + u_x - u_y = 0; u = where(max(abs(x), abs(y)) < 0.5, 2, 1) at t = 0; "
        "x, y in [-1, 1]; periodic x; periodic y; t in [0, 1]",
        tol=1e-2,
    )
    sol.save(path := tmp_path / "square.symde")
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 20_000))
    right = 1 + (np.minimum(abs(x), abs(y)) > 0.5)
    assert missed(symde.load(path)(x=x, y=y, t=1.0), right) < 1e-2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("h_t + (h*v)_x = 0; v_t + v*v_x + h_x = 0; v = 0 at t = 0", "conservation form"),
        ("h_t + v_x = 0; v_t - h_x = 0; v = 0 at t = 0", "not hyperbolic"),
        ("h_t + h_x = 0", "x = 0 is an inflow side"),
    ],
)
def test_what_the_text_leaves_open_is_refused(text, cause):
    with pytest.raises(symde.SymdeError, match=cause):
        symde.solve(text, "h = x + where(x < 0.5, 2, 1) at t = 0; x, t in [0, 1]")


def test_a_solution_that_jumps_has_no_gradient():
    text = "u_t + c*u_x = 0; u(x, 0) = 0; u(0, t) = 1; x, t in [0, 1]"
    with pytest.raises(symde.ProblemError, match="no gradient"):
        symde.solve(text, given={"c": torch.tensor(0.5, requires_grad=True)})
