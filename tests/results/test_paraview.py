from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from pytest import approx

import symde

HEAT = "u_t = u_xx; u(x, 0) = sin(x); u = 0 on boundary; x in [0, pi]; t in [0, 1]"


@pytest.fixture(scope="module")
def disc():
    return symde.solve("-lap(u) = 4; u = 0 on boundary; x^2 + y^2 < 1")


@pytest.fixture(scope="module")
def ball():
    return symde.solve("-lap(u) = 6; u = 0 on boundary; x^2 + y^2 + z^2 < 1", tol=1e-4)


def volumes(mesh):
    corners = mesh.points[mesh.cells[0].data]
    size = corners.shape[1] - 1
    return np.linalg.det((corners[:, 1:] - corners[:, :1])[..., :size]) / [1, 2, 6][size - 1]


def test_a_disc_has_its_shape_its_values_and_its_vectors(disc, tmp_path):
    mesh = meshio.read(disc.to_vtk(tmp_path / "u.vtu", "grad(u)", "w = exp(I*x)"))
    assert volumes(mesh).min() > 0
    assert volumes(mesh).sum() == approx(np.pi, rel=1e-3)
    assert np.linalg.norm(mesh.points, axis=1).max() == approx(1, abs=1e-9)
    assert mesh.point_data["u"] == approx(1 - (mesh.points**2).sum(1), abs=1e-7)
    assert mesh.point_data["grad(u)"] == approx(-2 * mesh.points, abs=1e-6)
    assert mesh.point_data["im(w)"] == approx(np.sin(mesh.points[:, 0]))


def test_a_ball_and_a_cut_through_it(ball, tmp_path):
    whole = meshio.read(ball.to_vtk(tmp_path / "u.vtu"))
    assert volumes(whole).sum() == approx(4 * np.pi / 3, rel=1e-2)
    cut = meshio.read(ball.to_vtk(tmp_path / "u.vtu", z=0.6))
    assert volumes(cut).sum() == approx(0.64 * np.pi, rel=1e-3)
    assert cut.point_data["u"] == approx(0.64 - (cut.points**2).sum(1), abs=1e-3)
    assert ball.max("x + 2*y + 2*z").value == approx(3, abs=1e-9)


def test_a_name_stays_text(disc, tmp_path):
    name = 'where(x < 0, π, u) # "/><a b="&'
    assert name in meshio.read(disc.to_vtk(tmp_path / "u.vtu", name)).point_data


def test_time_gives_a_series(tmp_path):
    index = symde.solve(HEAT).to_vtk(tmp_path / "a&b.vtu", t=3)
    entries = [*ElementTree.parse(index).iter("DataSet")]
    assert [float(own.get("timestep")) for own in entries] == [0, 0.5, 1]
    last = meshio.read(tmp_path / entries[-1].get("file"))
    assert last.point_data["u"] == approx(np.sin(last.points[:, 0]) / np.e, abs=1e-8)


def test_a_series_that_fails_leaves_nothing(tmp_path):
    (tmp_path / "u_0002.vtu").mkdir()
    with pytest.raises(OSError, match="not a plain file"):
        symde.solve(HEAT).to_vtk(tmp_path / "u.pvd", t=3)
    assert [own.name for own in tmp_path.iterdir()] == ["u_0002.vtu"]


def test_what_has_no_picture_is_refused(disc, tmp_path):
    with pytest.raises(symde.ProblemError, match="variable of space"):
        symde.solve("y' = -y; y(0) = 1; t in [0, 1]").to_vtk(tmp_path / "y.vtu")
    with pytest.raises(symde.ProblemError, match=r"ends in \.vtu"):
        disc.to_vtk(tmp_path / "u.txt")
