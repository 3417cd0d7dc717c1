"""Events, sticking and sliding, roots that run dry, and delays that the state sets."""

import numpy as np
import pytest
import torch
from numpy import e, exp, log, maximum, pi, sin, where
from pytest import approx

import symde

BALL = "y'' = -8; y(0) = 1; y'(0) = 0; t in [0, {}]; when y < 0: y' = -{}*y'"
ROD = "u_t = u_xx; u(x, 0) = sin(pi*x); u = 0 on boundary; x in [0, 1]; t in [0, 0.2]; "


def test_a_ball_bounces_at_a_geometric_series_of_times():
    sol = symde.solve(BALL.format(3.9, 0.8))
    assert sol.events == approx(4.5 - 4 * 0.8 ** np.arange(9), rel=1e-10)
    assert sol.max("y")[0] == approx(1)
    assert sol(0.9) == approx(0.64)


@pytest.mark.parametrize(("kept", "rest"), [(0.8, "4.5"), (0, "0.5")])
def test_bounces_that_pile_up_end_in_a_message_that_says_when(kept, rest):
    with pytest.raises(symde.ConvergenceError, match=f"pile up at t = {rest}:") as caught:
        symde.solve(BALL.format(6, kept))
    assert caught.value.solution(0.25) == approx(0.75)


def test_a_condition_that_holds_only_briefly_is_seen():
    text = "y'' = -y; n' = 0; y(0) = n(0) = 0; y'(0) = 1; t in [0, 9]; when y > 0.999999: n = n + 1"
    sol = symde.solve(text)
    assert sol.events == approx(np.arcsin(0.999999) + np.array([0, 2 * pi]), abs=1e-6)
    assert sol["n"](9) == approx(2)


def test_a_quick_condition_is_seen_beside_a_slow_solution():
    sol = symde.solve("n' = 0; n(0) = 0; t in [0, 1]; when sin(200*t) > 0.99: n = n + 1")
    assert sol(1) == approx(32)


def test_an_equality_counts_crossings_both_ways_but_not_the_start():
    text = "y'' = -y; n' = 0; y(0) = n(0) = 0; y'(0) = 1; t in [0, 10]; when y = 0: n = n + 1"
    assert symde.solve(text).events == approx(pi * np.arange(1, 4))


def test_changes_read_the_values_from_before():
    sol = symde.solve(
        "a' = 0; b' = 0; a(0) = 1; b(0) = 2; t in [0, 2]; when t = 1: a = b and b = a"
    )
    assert sol(1.5) == approx((2, 1))


def test_a_thermostat_switches_between_two_levels():
    sol = symde.solve(
        "T' = 2*h - T; h' = 0; T(0) = h(0) = 1; t in [0, 3]",
        "when T > 1.5: h = 0; when T < 0.5: h = 1",
    )
    assert sol.events == approx(log([2, 6, 18]))


@pytest.mark.parametrize(("heater", "times"), [(1, [1, 3.6]), (0, [3.6])])
def test_a_thermostat_that_starts_too_hot_is_off(heater, times):
    sol = symde.solve(
        f"T' = 2*h - T; h' = 0; T(0) = 1.8; h(0) = {heater}; t in [0, 2]",
        "when T >= 1.5: h = 0; when T <= 0.5: h = 1",
    )
    assert sol.events == approx(log(times))
    assert any("holds at the start" in own for own in sol.notes) == heater


@pytest.mark.parametrize("height", [0, -1])
def test_a_ball_that_starts_upward_from_the_floor_or_under_it_flies(height):
    sol = symde.solve(f"y'' = -2; y(0) = {height}; y'(0) = 3; t in [0, 2]; when y <= 0: y' = -y'")
    assert sol(1) == approx(height + 2)
    assert any("only once it has been false" in own for own in sol.notes) == (height < 0)


def test_the_texts_that_a_pile_suggests_come_to_rest():
    with pytest.raises(symde.ConvergenceError) as caught:
        symde.solve(BALL.format(6, 0))
    dead, bouncing = (own for own in str(caught.value).splitlines() if own.startswith("    "))
    for text in (dead, dead.split("when")[0] + bouncing):
        sol = symde.solve(text, "y(0) = 1; y'(0) = 0; t in [0, 12]")
        assert sol["y"](12) == approx(0, abs=1e-9)


def test_a_stop_beyond_a_singularity_is_not_reached():
    with pytest.raises(symde.ConvergenceError, match=r"t = 0\.5"):
        symde.solve("y' = -1/y; y(0) = 1; t in [0, 1]; when y < -0.001: stop")


def test_sgn_is_still_a_name():
    assert symde.solve("sgn(s) = 2*s; y' = sgn(t); y(0) = 0; t in [0, 3]")(3) == approx(9)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y' = -1; t in [0, oo); when y < 0: stop", "In place of oo"),
        ("y' = -1; t in [0, 2]; when y < 0: y += 1", r"y = y \+"),
        ("y' = -h; h(0) = 1; t in [0, 2]; when y < 0: h = 0", "h' = 0$"),
        ("y' = -h; t in [0, 2]; when y < 0: h = 0", "h' = 0, and its initial"),
        ("y' = -1; t in [0, 2]; when y < 0: n = n + 1", "n' = 0, and its initial"),
        ("y'' = 8; y >= -1; y(1) = 1; x in [0, 1]", r"min\(-u''"),
        ("-y'' >= 0; y >= x; y''*(y - x) = 0; y(1) = 1; x in [0, 1]", r"min\(-u''"),
    ],
)
def test_a_natural_slip_is_told_the_way_out(text, words):
    with pytest.raises(symde.ProblemError, match=words):
        symde.solve(text, "y(0) = 1")


def test_doses_come_at_each_multiple_of_a_time():
    sol = symde.solve("c' = -c; c(0) = 1; t in [0, 5]; when mod(t, 2) = 0: c = c + 1")
    assert sol(5) == approx(2 * exp(-5) + exp(-3) + exp(-1))
    assert sol([0, 2]) == approx([2, 2 * exp(-2) + 1])
    assert "acts at the start" in sol.notes[0]


def test_stop_ends_the_range_of_a_vector():
    sol = symde.solve(
        "r'' = [0, -2], r(0) = [0, 0], r'(0) = [3, 1], 0 < t < 50, when r[2] < 0: stop"
    )
    assert sol(sol.events[0]) == approx([3, 0], abs=1e-9)
    assert sol["mean(r[2])"] == approx(1 / 6)
    with pytest.raises(symde.SymdeError):
        sol(2)


def test_events_are_shown_saved_and_read_again(tmp_path):
    sol = symde.solve(BALL.format(1, "k"), given={"k": 0.8})
    sol.save(tmp_path / "ball.symde")
    assert symde.load(tmp_path / "ball.symde").events.tolist() == sol.events.tolist()
    assert "1 event, at t = 0.5" in repr(sol)
    assert symde.solve(str(sol.problem))(0.9) == approx(0.64)


def test_each_member_has_its_own_events():
    sols = symde.solve(BALL.format(1.2, "k"), each={"k": [0.5, 0.6]})
    assert [own.events[1] for own in sols] == approx([1, 1.1])


def test_when_is_still_a_name():
    sol = symde.solve("when = 2; y' = when; y(0) = 0; t in [0, 1]; when y > when/2: stop")
    assert sol.events == approx([0.5])


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ("when y < 0: y'' = 1", "equations settle"),
        ("when y < 0: 2 = y", "make it an unknown"),
        ("when y < 0: y", "Expected a change"),
        ("when y < 0 y = 1", "needs a colon"),
        ("when y: stop", "Expected a comparison"),
        ("when y < 0: y = 1 and y = 2", "twice"),
        ("when q < 0: stop", "q"),
    ],
)
def test_a_faulty_event_is_refused(event, words):
    with pytest.raises(symde.ProblemError, match=words):
        symde.parse("y'' = -1; y(0) = 1; y'(0) = 0; t in [0, 2]", event)


def test_no_other_method_ignores_an_event():
    text = BALL.format(1, "k")
    with pytest.raises(symde.ProblemError, match="default network"):
        symde.solve(text, given={"k": 0.5}, network="mlp")
    with pytest.raises(symde.ProblemError, match="no gradient"):
        symde.solve(text, given={"k": torch.tensor(0.5, requires_grad=True)})
    with pytest.raises(symde.ProblemError, match="initial values"):
        symde.solve("y'' = 1; y(0) = y(1) = 0; t in [0, 1]; when y < -0.1: stop")


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        # It reaches the jump, slides along it, and is pulled off.
        (
            "y' = t/2 - sign(y); y(0) = 0.5; t in [0, 4]",
            lambda t: where(t < 2, maximum(0.5 - t + t * t / 4, 0), (t - 2) ** 2 / 4),
        ),
        (
            "y'' = t - y - where(y' > 0, 2, -2); y(0) = y'(0) = 0; t in [0, 8]",
            lambda t: maximum(t - 2, 0) - sin(maximum(t - 2, 0)),
        ),
        ("y' = -3*y/abs(y); y(0) = 6; t in [0, 4]", lambda t: maximum(6 - 3 * t, 0)),
        ("y' = t*(2 - 2*y)/|y - 1|; y(0) = 5; t in [0, 4]", lambda t: maximum(5 - t * t, 1)),
        ("y' = -sgn(y); y(0) = 1; t in [0, 4]", lambda t: maximum(1 - t, 0)),
        ("y' = 3*sign(sin(t) - y); y(0) = 0; t in [0, 8]", sin),
        ("y' = -y^(1/3); y(0) = 1; t in [0, 3]", lambda t: maximum(1 - 2 * t / 3, 0) ** 1.5),
        # It runs dry, and is filled again.
        (
            "y' = 3*max(t - 3, 0) - sqrt(y); y(0) = 1; t in [0, 5]",
            lambda t: maximum(1 - t / 2, 0) ** 2 + maximum(t - 3, 0) ** 2,
        ),
        (
            "y' = y*y(log(y(t)))/t; y = 1 on t <= 1; t in [1, 7]",
            lambda t: where(t < e, t, exp(t / e)),
        ),
    ],
)
def test_the_estimate_covers_a_solution_with_corners(text, exact):
    sol = symde.solve(text)
    t = np.linspace(*sol.fit.bounds[0], 1000)
    assert np.linalg.norm(sol(t) - exact(t)) / np.linalg.norm(exact(t)) < 10 * sol.error < 1e-6


def test_a_tank_is_empty_when_torricelli_says():
    sol = symde.solve("h' = -sqrt(h)/2; h(0) = 4; t in [0, 20]; when h <= 0: stop")
    assert sol.events == approx([8], rel=1e-7)


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("y' = -y^(1/3); y(0) = -1; when y = 0: stop", [1.5]),
        ("y' = -sqrt(max(y, 0)); y(0) = 1; when y <= 0: stop", [2]),
        ("y' = -sqrt(y); y(0) = 4; when y = 0: y = 4", [4, 8]),
        ("y' = 1 - sqrt(y); y(0) = 0; when y = 0: stop", []),
        ("y' = 1; y(0) = 0; when exp(-1e6*(y - 3.3)^2) > exp(-1): stop", [3.299]),
        ("y' = 1; y(0) = 0; when abs(y - 3.3) < 1e-4: stop", [3.2999]),
        ("y' = 1; y(0) = 0; when 1/(1 + 1e8*(y - 3.3)^2) > 0.5: stop", [3.2999]),
        ("y' = 1; y(0) = 1; when tan(y) = 0: stop", [pi - 1]),
        ("y' = 1; y(0) = 1; when atan2(sin(y), cos(y)) = 0: stop", [2 * pi - 1]),
        ("y' = 1; y(0) = 0.5; when floor(y) = 2: stop", [1.5]),
        ("y' = 1; y(0) = 0.5; when floor(y) >= 2: stop", [1.5]),
        ("y' = -4*y; y(0) = 1; when y < 1e-14: y = 1", [3.5 * log(10)]),
        ("y' = 0; y(0) = 0; when mod(t, 2) = 0: y = y + 1; when y >= 2: stop", [0, 2, 2]),
        ("y' = 0; y(0) = 0; when t = 0: y = y + 1", [0]),
        ("y' = 0; y(0) = 0; when sin(t) = 0: y = y + 1", [0, pi, 2 * pi]),
        ("y' = 0; y(0) = 0; when mod(t, 4) = 0 and t > 0: y = y + 1", [4, 8]),
        ("y' = 0; y(0) = 0; when mod(t, 4) = 0 and y > 1: y = 0", []),
        ("y' = 0; y(0) = 0; when mod(t, 4) = 0: stop", [4]),
        ("y' = sign(y); y(0) = 0; when t = 0: y = 1", [0]),
        ("y^2*y' = -sqrt(y)/10; y(0) = 1; when y = 0: stop", [4]),
        ("y' = -1/y; y(0) = 2; when y <= 0: stop", [2]),
        ("y'' = -1/y^2; y(0) = 2; y'(0) = 0; when y = 0: stop", [pi]),
        ("y' = 0; y(0) = 0; when t = 1: y = 1; when t > 2 and y = 1: stop", [1, 2]),
        ("y'' = -1; y(0) = 0; y'(0) = -2; when y <= 0: y' = -y'", [0, 4, 8]),
        ("y' = sign(y); y(0) = 1; when t = 1: y = -5; when y < 0: stop", [1, 1]),
        ("y' = -sign(y); y(0) = 1; when y < 0: y = 1", []),
    ],
)
def test_an_event_comes_when_its_condition_first_holds(text, times):
    assert symde.solve(text, "t in [0, 9]").events == approx(times, rel=2e-7)


def test_doses_at_one_moment_add_up():
    sol = symde.solve("c' = 0; c(0) = 0; t in [0, 2]; when t = 1: c = c + 1; when t > 1: c = c + 2")
    assert sol(2) == approx(3)


def test_an_even_root_rests_at_zero_and_says_so():
    sol = symde.solve("h' = -h^0.4; h(0) = 1; t in [0, 3]")
    assert sol([1, 3]) == approx([0.4 ** (5 / 3), 0], abs=1e-8)
    assert "rests" in sol.notes[0]


def test_an_empty_tank_cannot_be_pumped():
    with pytest.raises(symde.ConvergenceError, match="no real value"):
        symde.solve("h' = -0.1 - sqrt(h); h(0) = 1; t in [0, 3]")


def test_a_note_says_if_the_time_of_an_event_is_vague():
    sol = symde.solve("y' = -y; y(0) = 1; t in [0, 100]; when y < 1e-20: stop")
    assert "known only to" in sol.notes[0]


def test_a_delay_that_turns_negative_is_refused():
    with pytest.raises(symde.ConvergenceError, match="later time"):
        symde.solve("y' = -y(t - y(t)) - 1; y = 1 on t <= 0; t in [0, 2]")


def test_a_rod_is_heated_again_each_time_that_it_has_cooled():
    sol = symde.solve(ROD + "when u(0.5, t) < 0.5: u = u + sin(pi*x)/2")
    assert sol.events == approx(log([2, 4]) / pi**2)
    assert sol(0.5, 0.2) == approx(4 * exp(-0.2 * pi**2))


def test_a_thermostat_reads_the_mean_of_a_rod():
    sol = symde.solve(
        "u_t = u_xx - u + 2*h; h' = 0; h(0) = 1; u(x, 0) = 1 + cos(pi*x); u_x = 0 on boundary",
        "x in [0, 1]; t in [0, 2]; when mean(u) > 1.5: h = 0; when mean(u) < 0.5: h = 1",
    )
    assert sol.events == approx(log([2, 6]))
    assert sol["h"](1) == approx(0, abs=1e-9)


def test_a_disc_cools_until_its_mean_has_halved():
    sol = symde.solve(
        "u_t = lap(u) - u; u = 1 + x^2 + y^2 - (x^2 + y^2)^2/2 at t = 0; u_n = 0 on boundary",
        "x^2 + y^2 < 1; t in [0, 1]; when mean(u) < 2/3: stop",
        tol=1e-4,
    )
    assert sol.events == approx([log(2)], rel=1e-4)


def test_a_condition_that_varies_in_space_is_refused():
    with pytest.raises(symde.ProblemError, match="varies with x"):
        symde.parse(ROD + "when u < 0.5: stop")


def test_an_event_beside_a_moving_end_is_refused():
    with pytest.raises(symde.ProblemError, match="stand still"):
        symde.parse(
            "u_t = u_xx; x in [0, 1 + t]; t in [0, 1]; u(x, 0) = sin(pi*x)",
            "u(0, t) = 0; u(1 + t, t) = 0; when u(0.5, t) < 0.5: stop",
        )
