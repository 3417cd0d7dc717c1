"""Files of each released format version, which every later symde must open. Never rewrite them."""

from pathlib import Path

import numpy as np
import pytest

import symde

FIRST = Path(__file__).parent / "version-1"
SECOND = Path(__file__).parent / "version-2"


def test_version_1_march():
    sol = symde.load(FIRST / "march.symde")
    x, t = np.meshgrid(np.linspace(0, 6, 7), np.linspace(0, 8, 9))
    assert sol.problem.text.startswith("u_t + c*u_x = 0")
    assert sol(x, t) == pytest.approx(np.exp(1j * (x - 1.5 * t)), abs=1e-6)
    assert sol["c"] == 1.5
    assert len(sol.model.grids) > 1


def test_version_1_fit_with_a_table_and_a_function():
    sol = symde.load(FIRST / "fit.symde", given={"f": np.cos})
    assert sol.constants == {"k": pytest.approx(1.9142855598669444, rel=1e-13)}
    assert sol.standard_errors == {"k": pytest.approx(0.042246942601160145, rel=1e-13)}
    assert sol["y' + k*y - f(t) - g(t)"](0.4) == pytest.approx(0, abs=1e-9)
    assert sol["g(t)"](0.5) == pytest.approx(0.25)
    assert len(sol.problem.measurements[0].values) == 9
    assert (len(sol.history), sol.error) == (24, 9.831176467588004e-11)


def test_version_1_region_with_a_note():
    sol = symde.load(FIRST / "region.symde")
    assert sol["lam"] == pytest.approx(2.404825557695773**2, rel=1e-5)
    assert not sol.inside(0.9, 0.9)
    assert "normalised" in sol.notes[0]


def test_version_1_chain():
    point = np.linspace(0.1, 0.9, 5)
    assert symde.load(FIRST / "chain.symde")(point) == pytest.approx(np.exp(2.5 / 2), rel=1e-5)


def test_version_1_unfinished_mlp():
    sol = symde.load(FIRST / "mlp.symde")
    assert sol(0.5) == pytest.approx(-0.6163941150335498, rel=1e-13)
    assert "did not converge" in repr(sol)


@pytest.fixture(params=["as released", "saved again"])
def first(request, tmp_path):
    """Opens a sample of version 1, or the file of the present version that is made from it."""

    def load(name):
        sol = symde.load(FIRST / f"{name}.symde")
        if request.param == "saved again":
            sol.save(tmp_path / "again.symde")
            return symde.load(tmp_path / "again.symde")
        return sol

    return load


def test_version_1_table_stays_a_spline(first):
    sol = first("spline")
    assert sol["rain(t)"](1.5) == pytest.approx(-1.6071428571428572, rel=1e-13)
    assert sol["rain'(t)"](2.5) == pytest.approx(12.85714285714286, rel=1e-13)
    assert sol(6) == pytest.approx(11.428571428571429, rel=1e-13)
    assert symde.solve(start=sol)(6) == pytest.approx(11.428571428571429)
    rain = (range(7), [0, 0, 0, 10, 0, 0, 0])
    assert symde.solve(start=sol, given={"rain": rain})(6) == pytest.approx(10)


def test_version_1_given_names_that_the_text_does_not_use(first):
    sol = first("unused")
    assert sol["K*y"](1) == pytest.approx(0.6766764161830627, rel=1e-13)
    assert sol["g(t)"](0.25) == pytest.approx(0.25)
    assert symde.solve(start=sol, given={"k": 1})(1) == pytest.approx(1 / np.e)


def test_version_1_text_that_has_no_value_as_written(first):
    sol = first("cancelled")
    assert sol(0) == pytest.approx(-1.0000000000000016, rel=1e-13)
    assert sol["r^2"](-0.5) == sol["exp(log(x))"](-0.5) == -0.5
    assert symde.solve(start=sol)(0) == pytest.approx(-1)
    sol = first("cancelled-unknown")
    assert sol(1) == pytest.approx(-0.3678794411714422, rel=1e-13)
    assert symde.solve(start=sol)(1) == pytest.approx(-1 / np.e)


def test_a_table_that_is_saved_now_keeps_its_shape(tmp_path):
    given = {"rain": (range(7), [0, 0, 0, 10, 0, 0, 0])}
    symde.solve("y' = rain(t); y(0) = 0; t in [0, 6]", given=given).save(tmp_path / "rain.symde")
    assert symde.load(tmp_path / "rain.symde")["rain(t)"](1.5) == 0


def test_version_2_table_stays_a_pchip():
    sol = symde.load(SECOND / "table.symde")
    assert sol["rain(t)"](1.5) == 0
    assert sol["rain(t)"](2.25) == pytest.approx(1.5625, rel=1e-13)
    assert sol(6) == pytest.approx(10)


def test_version_2_march_in_a_box():
    sol = symde.load(SECOND / "box.symde")
    assert sol(x=1, y=0.2, t=0.1) == pytest.approx(0.2295809666865358, rel=1e-12)


def test_version_2_march_in_a_region():
    sol = symde.load(SECOND / "march.symde")
    assert sol(x=0.1, y=0.2, t=0.1) == pytest.approx(0.5729723214562705, rel=1e-12)
    assert sol["integral(u)"](t=0.05) == pytest.approx(1.1375381421728528, rel=1e-6)


def test_version_2_infinite_region():
    assert symde.load(SECOND / "far.symde")(x=3, y=4) == pytest.approx(0.12000210042296487, 1e-12)


def test_version_2_fitted_patches_with_two_parts_and_a_point_load():
    sol = symde.load(SECOND / "fitted.symde")
    inner, outer = sol([0.3, 0, 2.9], [0.4, 1.5, 0.05])
    assert inner == pytest.approx([2.370177824814528, np.nan, np.nan], rel=1e-12, nan_ok=True)
    assert outer[1:] == pytest.approx([0.7476165431222982, 0.753320687923922], rel=1e-12)
    assert sol["A_x"](0.7, 0.7) == pytest.approx(-0.21589459449343723, rel=1e-10)
    flux = sol["integral(B_n on x = -2 or x = 4 or y = -2 or y = 2)"]
    assert flux == pytest.approx(-4 * np.pi - 1, rel=1e-10)
    assert sol.model.mesh.splits


@pytest.mark.parametrize(
    ("name", "expression", "value"),
    [
        ("cells", "u(-0.5, 0.005)", 1),
        ("events", "y(1.5)", 0.25),
        ("moving", "u(1.5, 1)", 4.25),
        ("book", "X[1](1)", 1 / 12),
        ("family", "q[40](1)", np.exp(-1)),
        ("members", "y(1)", np.exp([-1, -2])),
    ],
)
def test_version_2_keeps_its_values(name, expression, value):
    assert symde.load(SECOND / f"{name}.symde")[expression] == pytest.approx(value, 1e-6)
