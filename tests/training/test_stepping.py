"""Evolutions in boxes, in regions and of many ODEs, against what the mathematics says."""

import numpy as np
import pytest
import torch
from numpy import cos, exp, hypot, pi, sin, sqrt
from scipy.linalg import expm
from scipy.special import erf, j0, j1, jn_zeros

import symde

RING = "x in [0, 2*pi]; periodic x"
TORUS = "x, y in [0, 2*pi]; periodic x, y"
SQUARE = "x, y in [0, pi]"
DISC, K = "x^2 + y^2 < 1", jn_zeros(0, 1)[0]
BESSEL = f"besselj(0, {K}*sqrt(x^2 + y^2))"
FLOW = """
u_t + u*u_x + v*u_y + p_x = lap(u)/10; v_t + u*v_x + v*v_y + p_y = lap(v)/10; u_x + v_y = 0
a = -cos(x)*sin(y)*exp(-t/5); b = sin(x)*cos(y)*exp(-t/5); (u, v) = (a, b) at t = 0; t in [0, 1]
"""


def vortices(x, y, t):
    return -cos(x) * sin(y) * exp(-t / 5)


def quenched(x, y, t):
    return sum(2 * j0(k * hypot(x, y)) / (k * j1(k)) * exp(-k * k * t) for k in jn_zeros(0, 80))


def slab(x, t):
    waves = np.arange(1, 400, 2)[:, None]
    return (4 / pi / waves * sin(waves * x) * exp(-(waves**2) * t)).sum(axis=0)


def stripe(x, t):
    edges = ((1 + 2 * pi * n, 2 + 2 * pi * n) for n in (-1, 0, 1))
    return sum(erf((x - a) / sqrt(4 * t)) - erf((x - b) / sqrt(4 * t)) for a, b in edges) / 2


# The text, the first unknown, and the tolerance.
CASES = {
    "soliton": (
        "u_t + 6*u*u_x + u_xxx = 0; u(x, 0) = 2*sech(x)^2; x in [-15, 15]; periodic x; t in [0, 1]",
        lambda x, t: 2 / np.cosh(x - 4 * t) ** 2,
        1e-7,
    ),
    "complex": (
        f"I*u_t + lap(u) + abs(u)^2*u = 0; u = exp(I*(x + 2*y)) at t = 0; {TORUS}; t in [0, 2]",
        lambda x, y, t: exp(1j * (x + 2 * y - 4 * t)),
        1e-8,
    ),
    "three hundred periods": (
        f"u_tt = lap(u); u = sin(3*x + 4*y) at t = 0; u_t = 0 at t = 0; {TORUS}; t in [0, 120*pi]",
        lambda x, y, t: sin(3 * x + 4 * y) * cos(5 * t),
        1e-4,
    ),
    "a faint short wave": (
        f"u_t + u_x = 0; u(x, 0) = sin(x) + 1e-4*sin(45*x); {RING}; t in [0, 1]",
        lambda x, t: sin(x - t) + 1e-4 * sin(45 * (x - t)),
        1e-8,
    ),
    "a short wave in the source": (
        f"u_t = -u + cos(40*x) + 1e-9*u_xx; u(x, 0) = 1; {RING}; t in [0, 1]",
        lambda x, t: exp(-t) + cos(40 * x) * (1 - exp(-1.0000016 * t)) / 1.0000016,
        1e-8,
    ),
    "a quick turn beside diffusion": (
        f"u_t = lap(u) + 600*v; v_t = lap(v) - 600*u; (u, v) = (cos(x), 0) at t = 0; {TORUS}; "
        "t in [0, 1]",
        lambda x, y, t: cos(x) * cos(600 * t) * exp(-t),
        1e-3,
    ),
    "pressure": (f"{FLOW}; {TORUS}", vortices, 1e-8),
    "stream function": (
        "w_t + s_y*w_x - s_x*w_y + w_x = lap(w)/10; lap(s) = -w; w = sin(x)*sin(y) at t = 0; "
        f"{TORUS}; t in [0, 1]",
        lambda x, y, t: sin(x - t) * sin(y) * exp(-t / 5),
        1e-8,
    ),
    "backward": (
        f"u_t + lap(u) = 0; u = sin(x)*sin(y) at t = 1; u = 0 on boundary; {SQUARE}; t in [0, 1]",
        lambda x, y, t: sin(x) * sin(y) * exp(2 * t - 2),
        1e-8,
    ),
    "walls of each kind": (
        "g = exp(x + y + 2*t); u_t = lap(u); u = g at t = 0; x, y, t in [0, 1]; u = g on x = 0; "
        "u_x = g on x = 1; u_y - 3*u = -2*g on y = 0; u_n + u = 2*g on y = 1",
        lambda x, y, t: exp(x + y + 2 * t),
        1e-8,
    ),
    "a channel with a varying factor": (
        "g = sin(x - t)*y^2; u_t - (2 + y)*lap(u) = g_t - (2 + y)*lap(g); u = g at t = 0; "
        f"u = g on y = 0 or y = 1; {RING}; y, t in [0, 1]",
        lambda x, y, t: sin(x - t) * y**2,
        1e-8,
    ),
    "a solid box": (
        "u_t = lap(u); u = cos(x)*cos(y)*cos(z) at t = 0; u_n = 0 on boundary; "
        "x, y, z in [0, pi]; t in [0, 1]",
        lambda x, y, z, t: cos(x) * cos(y) * cos(z) * exp(-3 * t),
        1e-8,
    ),
    "a source that is switched on": (
        f"u_t = lap(u) + heaviside(t - 0.3)*cos(x); u = 0 at t = 0; {TORUS}; t in [0, 1]",
        lambda x, y, t: cos(x) * (1 - exp(0.3 - t)) * (t > 0.3),
        1e-8,
    ),
    "a quenched square": (
        f"u_t = lap(u); u = 1 at t = 0; u = 0 on boundary; {SQUARE}; t in [0, 1]",
        lambda x, y, t: slab(x, t) * slab(y, t),
        1e-7,
    ),
    "a stripe": (
        f"u_t = lap(u); u = where(1 < x and x < 2, 1, 0) at t = 0; {TORUS}; t in [0, 0.5]",
        lambda x, y, t: stripe(x, t),
        1e-7,
    ),
    "a quenched disc": (
        f"u_t = lap(u); u = 1 at t = 0; u = 0 on boundary; {DISC}; t in [0, 0.5]",
        quenched,
        1e-4,
    ),
    "a drum": (
        f"u_tt = lap(u); u = 0 at t = 0; u_t = {BESSEL} at t = 0; u = 0 on boundary; {DISC}; "
        "t in [0, 10]",
        lambda x, y, t: j0(K * hypot(x, y)) * sin(K * t) / K,
        1e-6,
    ),
    "a front through a disc": (
        f"g = (1 + exp(x - 5*t))^(-2); u_t = lap(u) + 6*u*(1 - u); u = g at t = 0; {DISC}; "
        "u_n = g_x*normal[1] on boundary; t in [0, 0.3]",
        lambda x, y, t: (1 + exp(x - 5 * t)) ** -2,
        1e-6,
    ),
    "a flow in a disc": (f"{FLOW}; (u, v) = (a, b) on boundary; {DISC}", vortices, 1e-4),
    "a species that stays put": (
        f"u_t = lap(u) + v; v_t = -v; (u, v) = (0, 1) at t = 0; u_n = 0 on boundary; {DISC}; "
        "t in [0, 1]",
        lambda x, y, t: 1 - exp(-t),
        1e-5,
    ),
    "a bath that cools": (
        "u_t = lap(u) + m(t); m' = -mean(u); u = 0 at t = 0; m(0) = 1; u_n = 0 on boundary; "
        f"{DISC}; t in [0, 2]",
        lambda x, y, t: sin(t),
        1e-5,
    ),
    "a fourth order": (
        f"g = exp(x - t); u_t + lap(lap(u)) = 0; u = g at t = 0; u = g on boundary; {DISC}; "
        "lap(u) = g on boundary; t in [0, 0.3]",
        lambda x, y, t: exp(x - t),
        1e-5,
    ),
    "a swept factor": (
        f"u_t = k*(u_xx + u_yy); u = {BESSEL} at t = 0; u = 0 on x^2 + y^2 = 1; {DISC}; "
        "x, y in [-1, 1]; t in [0, 0.1]; k in [1, 2]",
        lambda x, y, t, k: j0(K * hypot(x, y)) * exp(-K * K * k * t),
        1e-3,
    ),
}


def sampled(sol, count=400):
    """Points of the domain, past the layers at the start."""
    random = np.random.default_rng(0)
    pairs = zip(sol.problem.variables, sol.fit.bounds, strict=True)
    points = {
        own.name: random.uniform(low + 0.003 * (high - low), high, count)
        for own, (low, high) in pairs
    }
    inside = sol.inside(**points)
    return {name: own[inside] for name, own in points.items()}


def true_error(sol, exact):
    points = sampled(sol)
    right = exact(**points)
    found = sol[sol.problem.unknowns[0].name](**points)
    return np.linalg.norm(found - right) / np.linalg.norm(right)


@pytest.mark.parametrize("name", CASES)
def test_a_march_is_within_its_estimate(name):
    text, exact, tol = CASES[name]
    sol = symde.solve(text, tol=tol)
    assert type(sol.model).__name__ in ("MarchedNetwork", "SweptNetwork")
    assert true_error(sol, exact) < 3 * max(sol.error, 1e-10)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"u_t = -lap(u); u = sin(x) at t = 0; {TORUS}", "ill posed"),
        (f"u_t = -lap(u); u = 1 - x^2 - y^2 at t = 0; u = 0 on boundary; {DISC}", "ill posed"),
        (f"u_tt + lap(u) = 0; u = sin(x) at t = 0; u_t = 0 at t = 0; {TORUS}", "ill posed"),
        (f"u_t = lap(u) + u^2; u = 2 at t = 0; {TORUS}", "blows up near t = 0.(499|5)"),
        (f"w_t = lap(w) + s_x; lap(s) = w; w = 1 + sin(x) at t = 0; {TORUS}", "no solution"),
        (f"u_t = lap(u); u = log(sin(x)) at t = 0; {TORUS}", "real value"),
    ],
)
def test_a_march_says_why_it_cannot_go_on(text, cause):
    with pytest.raises(symde.SymdeError, match=cause):
        symde.solve(text, "t in [0, 1]", tol=1e-4)


def test_a_layer_at_the_start_is_reported():
    (note,) = symde.solve(CASES["a quenched square"][0], tol=1e-7).fit.notes
    assert "measured from 0.0025 in t" in note


def test_a_flow_that_starts_with_sources_jumps_and_says_so():
    text = FLOW.replace("(a, b) at", "(a + sin(x), b) at")
    sol = symde.solve(text, TORUS, tol=1e-5)
    assert true_error(sol, vortices) < 1e-5
    assert any("jumps at once" in note for note in sol.notes)


@pytest.fixture(scope="module", params=["walls of each kind", "a drum", "pressure"])
def marched(request):
    text, exact, _ = CASES[request.param]
    return symde.solve(text, tol=1e-6), exact


def test_a_march_has_derivatives_and_gradients(marched):
    sol, exact = marched
    point, step = {"x": 0.3, "y": 0.4, "t": 0.5}, 1e-5
    tensors = {
        k: torch.tensor(v, dtype=torch.float64, requires_grad=True) for k, v in point.items()
    }
    sol["u"](**tensors).backward()
    for name in point:
        above, below = (exact(**{**point, name: point[name] + h}) for h in (step, -step))
        slope = pytest.approx((above - below) / 2 / step, rel=1e-4)
        assert sol[f"u_{name}"](**point) == slope
        assert tensors[name].grad.item() == slope


def test_a_grid_of_a_march_has_the_values_of_its_points(marched):
    sol, exact = marched
    grid = sol.grid(x=np.linspace(0, 0.6, 15), y=np.linspace(0, 0.6, 12), t=5)
    assert grid["u"] == pytest.approx(exact(grid["x"], grid["y"], grid["t"]), abs=1e-4)


def test_a_march_is_saved_whole(marched, tmp_path):
    sol, points = marched[0], sampled(marched[0])
    sol.save(tmp_path / "march.symde")
    assert np.array_equal(symde.load(tmp_path / "march.symde")["u"](**points), sol["u"](**points))


@pytest.mark.parametrize("kind", ["auto", "patches"])
def test_a_march_is_drawn(marched, kind):
    assert marched[0].plot(kind, exact=False).axes[0].has_data()


def test_integrals_of_a_march_follow_the_time():
    sol = symde.solve(CASES["a drum"][0], tol=1e-6)
    total = 2 * pi * j1(K) / K
    assert sol["integral(u)"](t=[1, 2]) == pytest.approx(total * sin([K, 2 * K]) / K, rel=1e-6)
    assert sol["integral(u_t on t = 1)"] == pytest.approx(total * cos(K), rel=1e-5)
    assert sol["integral(u_n on boundary)"](t=1) == pytest.approx(-K * total * sin(K), rel=1e-4)


def test_a_march_that_is_interrupted_keeps_what_is_done():
    def source(t):
        if np.size(t) < 20 and np.min(t) > 3 and np.ptp(t) > 0:
            raise KeyboardInterrupt
        return np.cos(3 * t)

    with pytest.raises(symde.Interrupted) as caught:
        symde.solve(
            f"u_t = lap(u) + f(t); u = 0 at t = 0; {TORUS}; t in [0, 9]", given={"f": source}
        )
    assert caught.value.solution(x=1, y=1, t=2) == pytest.approx(sin(6) / 3)


def chain(count, term):
    names = ["0", *(f"q{i}" for i in range(1, count + 1)), "0"]
    triples = enumerate(zip(names, names[1:], names[2:], strict=False), 1)
    return "; ".join(term.format(i=i, left=a, q=b, right=c) for i, (a, b, c) in triples)


def test_hundreds_of_odes_with_factors_of_their_own():
    text = chain(300, "{q}' = {left} - {q}*({q} + {i}/100); {q}(0) = 1")
    sol = symde.solve(text, "t in [0, 1]")
    from scipy.integrate import solve_ivp

    def rates(_, q):
        return np.append(0, q[:-1]) - q * (q + np.arange(1, 301) / 100)

    right = solve_ivp(rates, (0, 1), np.ones(300), "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    assert [sol[f"q{i}"](t=1) for i in (1, 9, 10, 300)] == pytest.approx(
        right[[0, 8, 9, 299]], 1e-8
    )


def test_the_far_end_of_a_chain_is_measured_against_the_near_end():
    text = chain(40, "{q}' = {left} - 2*{q} + {right}; {q}(0) = where({i} < 2, 1, 0)")
    sol = symde.solve(text, "t in [0, 2]")
    right = expm(2 * (np.eye(40, k=1) + np.eye(40, k=-1) - 2 * np.eye(40)))[:, 0]
    assert [sol[f"q{i + 1}"](t=2) for i in range(40)] == pytest.approx(right, 1e-7, 1e-13)
    assert any("largest of its kind" in note for note in sol.notes)


def test_a_march_that_beats_its_tolerance_is_stored_to_its_estimate():
    sol = symde.solve(chain(12, "{q}' = cos(t)/{i}; {q}(0) = 0"), "t in [0, 1]", tol=1e-4)
    times = np.linspace(0, 1, 50)
    assert sol["q1"](t=times) == pytest.approx(sin(times), abs=3 * sol.error)


def test_many_odes_run_backward():
    sol = symde.solve(chain(12, "{q}'' = -{i}^2*{q}; {q}(1) = 1; {q}'(1) = 0"), "t in [0, 1]")
    assert sol["q7"](t=[0.1, 0.6]) == pytest.approx(cos(7 * np.array([0.9, 0.4])), abs=1e-8)


def test_a_long_table_drives_an_ode():
    times = np.arange(1500.0)
    readings = np.random.default_rng(0).uniform(size=len(times))
    sol = symde.solve("y' = f(t); y(0) = 0; t in [0, 1499]", given={"f": (times, readings)})
    from scipy.interpolate import PchipInterpolator

    assert sol(t=1400) == pytest.approx(
        PchipInterpolator(times, readings).integrate(0, 1400), 1e-10
    )


def test_terms_that_differ_only_in_a_shift_are_told_apart():
    sol = symde.solve(chain(10, "{q}' = f(t - {i}); {q}(0) = 0"), "t in [0, 1]", given={"f": cos})
    shifts = np.arange(1, 11)
    assert [sol[f"q{i}"](t=1) for i in shifts] == pytest.approx(sin(1 - shifts) + sin(shifts))


PADDING = "; ".join(f"q{i}' = -q{i}; q{i}(0) = 1" for i in range(10))
PULSE = "exp(-((c - 0.41)/0.002)^2)/0.002/sqrt(pi)"


@pytest.mark.parametrize(
    "text",
    [
        f"u_t = lap(u) + 300*(u - 1)*(2 - u); u = 1 + 1e-8 at t = 0; {TORUS}",
        f"u' = 1000*(u - 1)*(2 - u); u(0) = 1 + 1e-6; {PADDING}",
        f"u' = {PULSE}; c' = 1; u(0) = 1; c(0) = 0",
        f"u_t = lap(u) + {PULSE}; c_t = lap(c) + 1; (u, c) = (1, 0) at t = 0; {TORUS}",
        f"u_t = lap(u) + 1; v_t = lap(v); (u, v) = (1, 0) at t = 0; {TORUS}",
    ],
)
def test_nothing_faint_or_brief_is_stepped_over(text):
    sol = symde.solve(text, "t in [0, 1]", tol=1e-4)
    point = {own.name: 1.0 for own in sol.problem.variables}
    assert sol["u"](**point) == pytest.approx(2, 1e-3)


def test_a_turn_that_is_damped_counts_as_an_error():
    text = (
        f"u_tt = lap(u) - 1e8*(u - 1); u = 1.001 at t = 0; u_t = 0 at t = 0; {TORUS}; t in [0, 1]"
    )
    sol = symde.solve(text, tol=1e-2)
    assert true_error(sol, lambda x, y, t: 1 + cos(1e4 * t) / 1000) < 3 * sol.error


@pytest.mark.parametrize(
    "text",
    [
        f"u_xxt = 1 + cos(x); u(x, 0) = sin(x); {RING}",
        f"t*u' = 2*u; u(0) = 0; {PADDING}",
        f"u_t = u_xx + sqrt(u); u(x, 0) = 0; {RING}",
        f"u_t = lap(u) + sqrt(u); u = 0 at t = 0; u = 0 on boundary; {DISC}",
    ],
)
def test_an_evolution_without_one_solution_is_refused(text):
    with pytest.raises(symde.SymdeError):
        symde.solve(text, "t in [0, 1]", tol=1e-3)


def test_a_smooth_start_is_followed_however_long_the_range():
    sol = symde.solve(f"u_t = lap(u); u = 1 + sin(5*x) at t = 0; {TORUS}; t in [0, 1e5]")
    assert sol(x=0.3, y=0, t=0.05) == pytest.approx(1 + sin(1.5) * exp(-1.25), 1e-4)
    assert not sol.notes


def test_a_spot_that_moves_over_a_warm_plate_gives_off_all_its_heat():
    spot = "100*exp(-((x - 0.2 - 0.6*t)^2 + (y - 0.5)^2)/0.03^2)"
    text = f"T_t = lap(T)/100 + {spot}; T = 300 at t = 0; T_n = 0 on boundary; x, y, t in [0, 1]"
    sol = symde.solve(text, tol=1e-4)
    assert sol["integral(T - 300)"](t=1) == pytest.approx(100 * pi * 0.03**2, 1e-2)


@pytest.mark.parametrize("sides", ["periodic x, y", "u = 0 on boundary"])
def test_a_narrow_bump_is_read_and_integrated_in_full(sides):
    bump = "u = exp(-((x - 0.37)^2 + (y - 0.43)^2)/0.0004) at t = 0"
    sol = symde.solve("u_t = lap(u)/1e4; x, y, t in [0, 1]", bump, sides)
    assert sol["integral(u)"](t=0.5) == pytest.approx(pi * 0.0004, 1e-7)
    x, y = np.random.default_rng(0).uniform(0.3, 0.5, (2, 30_000))
    right = exp(-((x - 0.37) ** 2 + (y - 0.43) ** 2) / 0.0008) / 2
    assert sol(x=x, y=y, t=1) == pytest.approx(right, abs=1e-8)


def test_a_round_seed_keeps_its_mass():
    seed = "u = where((x - 3)^2 + (y - 3)^2 < 1, 1, 0) at t = 0"
    sol = symde.solve(f"u_t = lap(u + u^2/10); {seed}; {TORUS}; t in [0, 2]", tol=1e-2)
    assert sol["integral(u)"](t=1) == pytest.approx(pi, 1e-3)


def test_sound_of_first_order_is_reflected_by_walls():
    sol = symde.solve(
        "p_t + u_x + v_y = 0; u_t + p_x = 0; v_t + p_y = 0; u = 0 on x = 0 or x = pi",
        f"v = 0 on y = 0 or y = pi; (p, u, v) = (cos(x)*cos(y), 0, 0) at t = 0; {SQUARE}",
        "t in [0, 2]",
        tol=1e-6,
    )
    assert sol["p"](x=1, y=0.5, t=2) == pytest.approx(cos(1) * cos(0.5) * cos(sqrt(8)), 1e-5)
