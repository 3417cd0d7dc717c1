"""What is drawn is the solution, under the user's names."""

import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

import symde
from symde.results.comparison import Comparer
from symde.results.pictures.kinds import KINDS

DECAY = "T_air' = -T_air; T_air(0) = 1; s in [0, 1]"


@pytest.fixture(scope="module")
def circle():
    return symde.solve("x' = -y; y' = x; x(0) = 1; y(0) = 0; t in [0, 6]")


@pytest.fixture(scope="module")
def wave():
    return symde.solve("t in [0, 1]; z in [0, 2]; w_t + w_z = 0; w = z at t = 0; w = -t at z = 0")


@pytest.fixture(scope="module")
def cube():
    return symde.solve("lap(u) = 0; u = x*y*z on boundary; x, y, z in [-1, 1]")


@pytest.fixture(scope="module")
def swept():
    return symde.solve("y' = -k*y; y(0) = 1; t in [0, 1]; k in [1, 2]")


@pytest.fixture(scope="module")
def stokes():
    return symde.solve("""
        lap(v) = p_y; lap(u) = p_x; u_x + v_y = 0
        u = y^2 on boundary; v = 0 on boundary; x, y in [0, 1]
    """)


def labels(figure):
    figure.savefig(io.BytesIO(), dpi=20)
    return [(axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes]


def pixels(axes):
    """The coordinates of the centres of an image's pixels, and its values."""
    values = axes.images[0].get_array().filled(np.nan)
    left, right, bottom, top = axes.images[0].get_extent()
    xs = np.linspace(left, right, 2 * values.shape[1] + 1)[1::2]
    ys = np.linspace(bottom, top, 2 * values.shape[0] + 1)[1::2]
    return *np.meshgrid(xs, ys), values


def test_a_curve_has_its_error_and_changes_no_setting():
    sol = symde.solve(DECAY)
    settings = dict(matplotlib.rcParams)
    assert labels(sol.plot(exact=False)) == [("s", "T_air")]
    assert sol.compare()
    assert labels(sol.plot()) == [("s", "T_air"), ("s", "|network − exact|")]
    s, miss = sol.plot(exact="1 - s").axes[1].lines[0].get_data()
    assert miss == pytest.approx(np.exp(-s) - 1 + s, abs=1e-7)
    assert labels(plt.gcf())[1] == ("s", "|network − formula|")
    assert dict(matplotlib.rcParams) == settings


def test_no_search_is_made_for_a_nonlinear_system(monkeypatch):
    monkeypatch.setattr(Comparer, "with_search", lambda *_: pytest.fail("It searched."))
    sol = symde.solve("x' = x - x*y; y' = x*y - y; x(0) = 2; y(0) = 1; t in [0, 1]")
    assert labels(sol.plot()) == [("t", "x, y"), ("x", "y")]


def test_a_phase_portrait_has_the_coordinates_that_were_named(circle):
    x, y = circle.plot("phase").axes[0].lines[0].get_data()
    assert x**2 + y**2 == pytest.approx(1)
    axes = circle.plot("phase", of=["x", "x'", "height = 2*y"]).axes[0]
    _, slope, height = axes.lines[0].get_data_3d()
    assert height == pytest.approx(-2 * slope, abs=1e-6)
    assert (axes.get_ylabel(), axes.get_zlabel()) == ("x'", "height")


def test_an_oscillator_is_drawn_against_its_velocity_and_a_string_is_not():
    swing = symde.solve("y'' = -y; y(0) = 1; y'(0) = 0; t in [0, 1]")
    assert labels(swing.plot(exact=False)) == [("t", "y"), ("y", "y'")]
    string = symde.solve("y'' = -y; y(0) = 1; y(1) = 0; x in [0, 1]")
    assert labels(string.plot(exact=False)) == [("x", "y")]


def test_several_time_scales_and_sizes_are_each_given_room():
    sol = symde.solve("a' = -a; b' = 1 - 1e4*b; a(0) = 1; b(0) = 0; t in [0, 5]")
    figure = sol.plot("curves", exact=False)
    assert labels(figure) == [("t", "a"), ("t", "b")]
    assert figure.axes[1].get_xscale() == "log"
    assert figure.axes[1].lines[0].get_ydata()[0] < 2e-6


def test_a_field_is_the_solution_with_time_upward(wave):
    figure = wave.plot(exact="z - t")
    assert labels(figure) == [("z", "t"), ("z", "w"), ("z", "t")]
    z, t, w = pixels(figure.axes[0])
    assert w == pytest.approx(z - t, abs=1e-7)
    assert figure.axes[2].get_title() == "|w − exact|"


def test_only_a_signed_field_is_centred_on_zero(wave):
    signed, positive = wave.plot("field", of=["w", "w + 2"], exact=False).axes
    assert signed.images[0].get_clim() == pytest.approx((-2, 2))
    assert positive.images[0].get_clim() == pytest.approx((1, 4))


def test_a_held_field_is_a_curve_of_any_expression_with_its_error(wave):
    curve, error = wave.plot(of="w*w_t", at={"t": 0.5}, exact="z - t").axes
    z, drawn = curve.lines[0].get_data()
    assert drawn == pytest.approx(0.5 - z, abs=1e-6)
    assert (curve.get_ylabel(), curve.get_title()) == ("w*w_t", "at t = 0.5")
    assert error.lines[0].get_ydata().max() < 1e-6


def test_a_swept_parameter_makes_a_family(swept):
    (axes,) = swept.plot(exact=False).axes
    assert len(axes.lines) == 5
    for line in axes.lines:
        k = float(line.get_label().removeprefix("k = "))
        assert line.get_ydata() == pytest.approx(np.exp(-k * line.get_xdata()))


def test_slices_share_one_scale(cube):
    row = cube.plot(exact=False).axes
    assert len(row) == 5 and len({axes.images[0].get_clim() for axes in row}) == 1
    for axes in row:
        x, y, u = pixels(axes)
        assert u == pytest.approx(x * y * float(axes.get_title().removeprefix("z = ")), abs=1e-7)
        assert axes.get_aspect() == 1


def test_three_variables_are_cut_where_there_is_something_to_see(cube):
    assert cube.plot("field", exact=False).axes[0].get_title() == "u at z = -0.5"


def test_a_flow_is_known_by_its_divergence(stokes):
    flow, pressure = stokes.plot(exact=False).axes
    assert (flow.get_title(), pressure.get_title()) == ("speed |(u, v)|", "p")
    _, y, speed = pixels(flow)
    assert speed == pytest.approx(y**2, abs=1e-6)
    assert max(np.ptp(line[:, 1]) for line in flow.collections[0].get_segments()[5:]) < 0.02


def test_the_components_of_a_flow_follow_the_axes_whatever_their_order_in_the_text():
    sol = symde.solve("""
        lap(b) = p_y; lap(a) = p_x; a_x + b_y = 0; unknown b, p, a
        a = -y on boundary; b = x on boundary; x^2 + y^2 < 1; x, y in [-1, 1]
    """)
    lines = sol.plot("flow").axes[0].collections[0].get_segments()
    radii = [np.hypot(*line.T) for line in lines]
    assert max(map(np.ptp, radii)) < 0.05 and max(map(max, radii)) <= 1


def test_a_series_is_not_called_exact():
    sol = symde.solve(
        "u_t = u_xx; u(x, 0) = x*(1 - x); u = 0 on boundary; x, t in [0, 1]", tol=1e-3
    )
    assert sol.compare()
    assert sol.plot("field").axes[1].get_title() == "|u − series|"


def test_two_species_are_not_taken_for_a_flow():
    sol = symde.solve("lap(u) = v; lap(v) = u; u = v = exp(x) on boundary; x, y in [0, 1]")
    assert [axes.get_title() for axes in sol.plot(exact=False).axes] == ["u", "", "v", ""]


def test_a_complex_unknown_shows_its_size_and_parts():
    sol = symde.solve("y' = I*y; y(0) = 1; t in [0, 3]")
    lines = {line.get_label(): line.get_data() for line in sol.plot(exact=False).axes[0].lines}
    assert lines["|y|"][1] == pytest.approx(1)
    assert lines["im(y)"][1] == pytest.approx(np.sin(lines["im(y)"][0]), abs=1e-7)


def test_patch_edges_are_those_of_the_network(circle, wave):
    edges = [line[0, 0] for line in circle.plot("patches").axes[0].collections[0].get_segments()]
    assert edges == np.unique(circle.model.corners()).tolist()
    rings = wave.plot("patches").axes[0].collections[0].get_segments()
    assert sum(np.ptp(ring, axis=0).prod() for ring in rings) == pytest.approx(2)


def test_a_classic_network_has_a_loss_and_a_residual_but_no_patches():
    sol = symde.solve(DECAY, network="mlp", widths=(4,), epochs=3, tol=100)
    assert tuple(sol.plot(exact=False).axes[1].lines[0].get_ydata()) == sol.history
    (axes,) = sol.plot("residual").axes
    s, residual = axes.lines[0].get_data()
    assert residual == pytest.approx(abs(sol["T_air' + T_air"](s)))
    assert axes.get_yscale() == "log"
    with pytest.raises(symde.ProblemError, match="default network"):
        sol.plot("patches")


@pytest.mark.parametrize(
    "text",
    [
        "y' + y = integral(exp(s - t)*y(s), s, 0, t); y(0) = 1; t in [0, 1]",
        "y' = -y(t - 1); y = 1 on t <= 0; t in [0, 2]",
        "y'' = -g; g ~ 2; y(0) = 0; y'(0) = 3; y(T) = 0; y(T/2) = 2; T ~ 2.5; t in [0, T]",
        "y'' = y; y(0) = 1; y(oo) = 0; x in [0, oo)",
        "-u'' = delta(x - 0.5); u(0) = u(1) = 0; x in [0, 1]",
        "-u'' = 2 on x < 0; u'' = 0 on x > 0; u(-1) = u(1) = 0; x in [-1, 1]",
    ],
)
def test_the_residual_of_a_solved_problem_is_small(text):
    lines = symde.solve(text).plot("residual").axes[0].lines
    worst = np.fmax.reduce([line.get_ydata() for line in lines])
    assert np.isfinite(worst).mean() > 0.95 and np.nanmax(worst) < 1e-5


def test_an_unfinished_solution_says_so_and_shows_its_way_up():
    with pytest.raises(symde.ConvergenceError) as caught:
        symde.solve("y' = y^2; y(0) = 1; t in [0, 2]")
    figure = caught.value.solution.plot(exact=False)
    assert "Unfinished" in figure.get_suptitle()
    assert figure.axes[0].get_ylim()[1] < 200


def test_names_are_never_typeset(wave):
    with matplotlib.rc_context({"text.usetex": True}):
        axes = wave.plot(of="$w_t$", exact=False).axes[0]
    assert axes.get_title() == "$w_t$"
    assert not any(t.get_usetex() or t.get_parse_math() for t in (axes.title, axes.xaxis.label))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_drawn_or_names_those_that_suit(kind, circle):
    if kind in ("field", "slices", "surface", "flow", "deformed"):
        suit = '"auto", "curves", "phase", "patches", "residual", "history"'
        with pytest.raises(symde.ProblemError, match=f"needs .* suit: {suit}"):
            circle.plot(kind)
    else:
        assert circle.plot(kind, exact=False).axes[0].lines


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"kind": "feild"}, 'Did you mean "field"'),
        ({"kind": "z - t"}, "exact="),
        ({"of": "w_q"}, "w_q"),
        ({"of": []}, "list"),
        ({"of": "w = w_t"}, "taken"),
        ({"at": 0.5}, "mapping"),
        ({"at": {"tt": 0.5}}, "Did you mean t"),
        ({"at": {"t": 2}}, "outside its range"),
        ({"at": {"t": [0, 0.5, 1]}}, "one number to hold t, or a pair"),
        ({"at": {"t": (1, 0)}}, "lower to a higher"),
        ({"at": {"t": (0.5, 0.5)}}, "To hold t"),
        ({"at": {"t": (0, 2)}}, "outside its range"),
        ({"at": {"t": (0, np.nan)}}, "finite"),
        ({"kind": "history", "at": {"t": (0, 1)}}, "neither"),
        ({"at": {"t": 0, "z": 0}}, "does not hold"),
        ({"of": "w(z + 1, t)", "exact": False}, "outside"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_figure(wave, arguments, words):
    with pytest.raises(symde.ProblemError, match=words):
        wave.plot(**arguments)
    assert not plt.get_fignums()


def test_a_moving_curve_ends_at_the_end_on_a_fixed_scale(wave, tmp_path, caplog):
    movie = wave.animate()
    (axes,) = movie.figure.axes
    limits = axes.get_ylim()
    movie.save(tmp_path / "w.gif", dpi=30)
    z, w = axes.lines[0].get_data()
    assert w == pytest.approx(z - 1, abs=1e-7)
    assert axes.get_ylim() == limits and limits[0] < -1 and limits[1] > 2
    with Image.open(tmp_path / "w.gif") as gif:
        assert gif.n_frames == 50
        assert gif.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    assert not caplog.records


def test_the_quick_gif_is_what_matplotlib_draws(cube, tmp_path):
    movie = cube.animate(over="z")
    movie.save(tmp_path / "u.gif", dpi=40)
    x, y, u = pixels(movie.figure.axes[0])
    assert u == pytest.approx(x * y, abs=1e-7)
    movie.figure.savefig(tmp_path / "last.png", dpi=40)
    with Image.open(tmp_path / "u.gif") as gif, Image.open(tmp_path / "last.png") as still:
        gif.seek(gif.n_frames - 1)
        found, right = (np.asarray(image.convert("RGB"), float) for image in (gif, still))
    assert np.abs(found - right).mean() < 1.5


def test_a_dot_follows_its_trajectory(circle, tmp_path):
    movie = circle.animate()
    movie.save(tmp_path / "dot.gif", dpi=20)
    curves, phase = movie.figure.axes
    assert phase.lines[-1].get_xydata()[-1] == pytest.approx(circle(6))
    assert curves.collections[0].get_offsets()[:, 1].tolist() == pytest.approx(circle(6))


def test_an_animation_runs_over_a_swept_parameter(swept):
    t, y = swept.animate(over="k").figure.axes[0].lines[0].get_data()
    assert y == pytest.approx(np.exp(-t))


def test_an_animation_needs_a_free_variable_to_run_over(cube, wave):
    with pytest.raises(symde.ProblemError, match=r'no time.*"x", "y", "z"'):
        cube.animate()
    with pytest.raises(symde.ProblemError, match="t cannot be animated"):
        wave.animate(over="t", at={"t": 0})


def test_a_video_without_ffmpeg_names_the_other_formats(wave, tmp_path):
    with (
        matplotlib.rc_context({"animation.ffmpeg_path": str(tmp_path / "ffmpeg")}),
        pytest.raises(symde.ProblemError, match=r"needs ffmpeg.*\.gif"),
    ):
        wave.animate().save(tmp_path / "w.mp4")
