"""Pictures of solutions on fitted patches follow the mesh."""

import pathlib

import numpy as np
import pytest
from matplotlib.path import Path

import symde


@pytest.fixture(scope="module")
def parts():
    return symde.solve(
        """
        r = sqrt(x^2 + y^2);  x, y in [-2, 2];  r < 2
        -5*lap(A) = 4 + delta(x)*delta(y) on r < 1;  lap(B) = 0 on r > 1
        -5*A_n = 4*(A - B) on r = 1;  -B_n = 4*(B - A) on r = 1;  B = 0 on r = 2
        """,
        tol=1e-3,
    )


@pytest.fixture(scope="module")
def hollow():
    text = "lap(u) = 0; u = z on boundary; x, y, z in [-1, 1]; x^2 + y^2 + z^2 > 0.25"
    return symde.solve(text, tol=1e-2)


def clip(axes):
    return axes.patches[-1].get_path()


def area(path):
    loops = (np.stack([own[:-1], own[1:]], axis=1) for own in path.to_polygons())
    return abs(sum(np.linalg.det(own).sum() for own in loops)) / 2


def test_a_polygon_keeps_its_corners():
    corners = [[0, 0], [3, 0.1], [0.2, 0.3], [0, 2]]
    text = f"-lap(u) = 1; u = 0 on boundary; (x, y) in polygon({str(corners)[1:-1]})"
    path = clip(symde.solve(text, tol=1e-2).plot("field").axes[0])
    assert np.abs(path.vertices[:, None] - corners).max(axis=2).min(axis=0).max() < 1e-12
    assert area(path) == pytest.approx(area(Path([*corners, corners[0]], closed=True)))


@pytest.mark.parametrize("kind", ["field", "patches", "residual"])
def test_each_unknown_is_drawn_on_its_part(parts, kind):
    inner, outer = parts.plot(kind).axes
    assert area(clip(inner)) == pytest.approx(np.pi, rel=1e-3)
    assert area(clip(outer)) == pytest.approx(3 * np.pi, rel=1e-3)


def test_an_expression_may_live_on_both_parts(parts):
    (axes,) = parts.plot("field", of="where(r < 1, A, B)").axes
    assert area(clip(axes)) == pytest.approx(4 * np.pi, rel=1e-3)


def test_patches_are_counted_and_their_edges_bend(parts):
    figure, count = parts.plot("patches"), len(parts.model.weights)
    assert sum(int(axes.get_title().split()[1]) for axes in figure.axes) == count
    assert f"{count} fitted patches of degree" in parts._repr_markdown_()
    radii = [np.hypot(*line.T) for line in figure.axes[1].collections[0].get_segments()]
    assert sum(np.allclose(own, 2) for own in radii) >= 4
    assert "patches" in parts.plot("patches", at={"y": 0.3}).axes[0].get_title()


def test_an_unknown_is_compared_on_its_own_part(parts):
    outer = "(2 + 1/(2*pi))*log(2/r)"
    inner = "(2 + 1/(2*pi))*(log(2) + 1/4) + (1 - r^2)/5 - log(r)/(10*pi)"
    assert parts.compare(f"A = {inner}; B = {outer}").error < 1e-3


def test_the_loss_is_drawn_only_on_request(parts):
    assert "Training" not in [axes.get_title() for axes in parts.plot().axes]
    assert parts.plot("history").axes[0].get_title() == "Training"


@pytest.mark.parametrize(("z", "hole"), [(0.3, 0.16 * np.pi), (0, 0.25 * np.pi), (1, 0), (-1, 0)])
def test_a_solid_is_cut_where_it_is_held(hollow, z, hole):
    (axes,) = hollow.plot("patches", at={"z": z}).axes
    assert area(clip(axes)) == pytest.approx(4 - hole, rel=2e-3)
    assert (
        np.hypot(*np.vstack(axes.collections[0].get_segments()).T).min() ** 2 > 0.98 * hole / np.pi
    )


def test_a_solid_shows_its_surface_and_then_slices(hollow):
    above, below, *slices = hollow.plot().axes
    assert (above.get_title(), below.get_title(), len(slices)) == ("u", "u from below", 5)
    # The top of the cube is red and the bottom blue, and each hides what is behind it.
    for axes, row, redness in ((above, 0.8, 1), (below, 0.2, -1)):
        image = axes.images[0].get_array()
        red, _, blue, alpha = image[int(row * len(image)), len(image) // 2]
        assert alpha == 1
        assert (red - blue) * redness > 0.15


def test_a_zoom_cuts_a_solid_open(hollow):
    def least(**at):
        figure = hollow.plot("surface", of="x^2 + y^2 + z^2", at=at)
        return figure.axes[1].child_axes[0].get_ylim()[0]

    assert least() == pytest.approx(1, abs=0.02)
    assert least(z=(-1, 0)) == pytest.approx(0.25, abs=0.02)


def test_a_solid_with_one_value_on_its_surface_is_cut_open():
    text = "-lap(u) = 6; u = 0 on boundary; x^2 + y^2 + z^2 < 1; x, y, z in [-1, 1]"
    (axes,) = symde.solve(text, tol=1e-2).plot("surface").axes
    assert axes.get_title() == "u, cut open"
    assert axes.child_axes[0].get_ylim() == pytest.approx((0, 1), abs=0.01)


def test_a_grid_in_a_part_from_a_file_has_values_just_where_the_part_is():
    text = "lap(u) = 0; (x, y, z) in part; u = x + 2*z on boundary"
    bracket = pathlib.Path(__file__).parents[2] / "examples" / "bracket.step"
    sol = symde.solve(text, given={"part": bracket}, tol=1e-2)
    table = sol.grid("u_z", x=16, y=7, z=11)
    inside = sol.inside(table["x"], table["y"], table["z"])
    assert (np.isfinite(table["u"]) == inside).all()
    assert table["u_z"][inside] == pytest.approx(2, rel=0.05)


def test_a_surface_needs_a_whole_solid(parts, hollow):
    for sol, at in ((parts, None), (hollow, {"z": 0})):
        with pytest.raises(symde.ProblemError, match="needs a solid"):
            sol.plot("surface", at=at)
