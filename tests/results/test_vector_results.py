import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from pytest import approx

import symde

TURN = "X' = [[0, -k], [k, 0]]*X; X(0) = [1, 0]; s' = X[1]; s(0) = 0; t in [0, 2]"
DECAYS = "q[i]' = -i*q[i]/10 for i in 0..19; q[i](0) = 1 for i in 0..19; t in [0, 1]"
SHEAR = """
strain = (grad(u) + transpose(grad(u)))/2; stress = trace(strain)*eye(2) + 2*strain
div(stress) = 0; u = [y/100, 0] on boundary; x in [0, 2]; y in [0, 1]
"""
TS = np.linspace(0, 1, 5)


@pytest.fixture(scope="module")
def turn():
    return symde.solve(TURN, given={"k": 1})


@pytest.fixture(scope="module")
def decays():
    return symde.solve(DECAYS)


@pytest.fixture(scope="module")
def shear():
    return symde.solve(SHEAR)


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def circle(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def test_components_lie_along_the_last_axis(turn, tmp_path):
    turn.save(tmp_path / "turn.symde")
    for sol in (turn, symde.load(tmp_path / "turn.symde")):
        assert approx(circle(TS), abs=1e-8) == sol(TS).X
        assert approx(circle(0.5)) == sol(0.5).X
        assert sol["X'"](TS) == approx(circle(TS + np.pi / 2), abs=1e-7)
        assert sol["X(1)"] == approx(circle(1.0))
    assert "X[1..2](t)" in repr(turn)


def test_a_matrix_has_two_last_axes(shear):
    assert shear["stress"](TS, 0.5) == approx(np.tile([[0, 0.01], [0.01, 0]], (5, 1, 1)), abs=1e-9)


def test_a_vector_has_a_gradient():
    k = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    sol = symde.solve(TURN, given={"k": k})
    (sol(1.0).X[1] + sol["2*X"](1.0)[1] + sol["X"](1.0)[1]).backward()
    assert k.grad.item() == approx(4 * np.cos(1))


def test_members_stack_in_front():
    sols = symde.solve(TURN, each={"k": [1.0, 2.0, 3.0]})
    right = circle(np.outer([1, 2, 3], TS))
    assert approx(right, abs=1e-7) == sols(TS).X
    assert sols["2*X"](TS) == approx(2 * right, abs=1e-7)


def test_grids_and_datasets(turn, decays):
    grid = turn.grid("V = X'", t=TS)
    assert grid["X"] == approx(circle(TS), abs=1e-8)
    assert grid["V[2]"] == approx(grid["X[1]"], abs=1e-7)
    pytest.importorskip("xarray")
    assert decays.to_xarray(t=TS).q.sel(q_index=10).values == approx(np.exp(-TS))


def test_a_formula_may_be_a_vector(turn):
    comparison = turn.compare("X = [cos(t), sin(t)]; s = sin(t)")
    assert comparison.satisfies
    assert comparison.error < 1e-7
    with pytest.raises(symde.ProblemError, match="vector of 2, and its formula is a scalar"):
        turn.compare("X = cos(t)")


def test_a_family_is_one_array_and_one_picture(decays):
    assert decays(1.0) == approx(np.exp(-np.arange(20) / 10))
    assert decays["q"](TS).shape == (5, 20)
    (image,) = decays.plot().axes[0].images
    assert image.get_extent() == approx([0, 1, -0.5, 19.5])
    assert np.asarray(image.get_array())[:, -1] == approx(decays(1.0))


def test_a_displacement_is_drawn_as_the_deformed_shape(shear):
    assert shear.plot(exact=False).axes[0].get_title() == "displacement u × 20"
    assert shear.plot(of="grad(x*y)", exact=False).axes[0].get_title() == "|grad(x*y)|"
