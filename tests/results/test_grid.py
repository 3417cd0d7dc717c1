"""Values on a grid, as arrays and as a Dataset."""

import sys

import numpy as np
import pytest
import xarray

import symde

WAVE = "t in [0, 1]; z in [0, 2]; w_t + w_z = 0; w(z, 0) = z; w(0, t) = -t"


@pytest.fixture(scope="module")
def wave():
    return symde.solve(WAVE)


def test_variables_come_first_and_in_the_order_of_calls(wave):
    table = wave.grid("w_z", "square = w^2", "w", t=[0, 0.5, 1], z=5)
    assert list(table) == ["z", "t", "w", "w_z", "square"]
    assert {one.shape for one in table.values()} == {(5, 3)}
    assert table["z"][:, 0].tolist() == [0, 0.5, 1, 1.5, 2]
    assert table["square"] == pytest.approx((table["z"] - table["t"]) ** 2, abs=1e-7)


def test_a_float_holds_its_variable(wave):
    table = wave.grid(t=1.0)
    assert table["t"].tolist() == [1] * 201
    assert wave.grid(t=1.0, z=0.5)["w"] == pytest.approx(-0.5)


def test_values_outside_a_region_are_nan():
    disc = symde.solve("-lap(u) = 4; u = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1]")
    x, y, u, slope = disc.grid("u_x", x=8, y=8).values()
    assert slope == pytest.approx(np.where(x**2 + y**2 < 1, -2 * x, np.nan), abs=1e-6, nan_ok=True)
    assert (np.isnan(u) == np.isnan(slope)).all()
    assert np.isnan(disc.grid(x=1.0, y=1.0)["u"])


def test_an_infinite_range_is_covered_where_the_solution_moves():
    x, y = symde.solve("y'' = y; y(0) = 1; y(oo) = 0; x in [0, oo)").grid().values()
    assert 3 < x[-1] < 10 and y == pytest.approx(np.exp(-x), abs=1e-7)


def test_a_component_overrides_its_vector():
    sol = symde.solve("lap(u) = 0; u = x[1] + 2*x[2] on boundary; x in [0, 1]^2")
    assert sol.grid(**{"x[2]": 3}, x=0.5)["u"] == pytest.approx([0.5, 1.5, 2.5])
    assert sol.grid(x=[1.0, 0.5])["u"] == pytest.approx(2)
    assert sol.grid(x=4)["u"].shape == (4, 4)


@pytest.mark.parametrize(
    ("coordinates", "words"),
    [
        ({"t": 1}, r"write t=1\.0"),
        ({"t": 10**30}, "limit is 50,000,000"),
        ({"t": [0, 3]}, "outside its range"),
        ({"t": [[0, 1]]}, "row of values"),
        ({"t": []}, "row of values"),
        ({"t": "end"}, "real number"),
        ({"time": 5}, "not a variable"),
    ],
)
def test_a_bad_coordinate_is_named(wave, coordinates, words):
    with pytest.raises(symde.ProblemError, match=words):
        wave.grid(**coordinates)


def test_a_held_variable_is_a_scalar_coordinate(wave):
    dataset = wave.to_xarray("w_t", z=5, t=0.5)
    assert dataset.w.dims == ("z",) and dataset.t == 0.5
    assert dataset.w.sel(z=2).item() == pytest.approx(1.5)
    assert dataset.attrs == {"problem": WAVE, "error": wave.error}


def test_a_fit_survives_netcdf(tmp_path):
    t = np.linspace(0, 1, 8)
    sol = symde.solve("θ' = -k*θ; k ~ 1; t ∈ [0, 1]", data={"t": t, "theta": np.exp(-2 * t)})
    dataset = sol.to_xarray("rate = -θ'")
    dataset.to_netcdf(tmp_path / "fit.nc")
    assert xarray.load_dataset(tmp_path / "fit.nc").identical(dataset)
    assert dataset.k.item() == pytest.approx(2)
    assert dataset.k.standard_error == sol.standard_errors["k"]


def test_complex_values_survive_netcdf(tmp_path):
    sol = symde.solve("z' = c*z; z(0) = 1; z(1) = exp(I); c ~ 0.9*I; t in [0, 1]")
    sol.to_xarray("rate = z'", "re(z)").to_netcdf(tmp_path / "z.nc")
    dataset = xarray.load_dataset(tmp_path / "z.nc")
    assert dataset["im(z)"].values == pytest.approx(np.sin(dataset.t.values), abs=1e-7)
    assert dataset["re(rate)"].values == pytest.approx(-np.sin(dataset.t.values), abs=1e-6)
    assert dataset["im(c)"].item() == pytest.approx(1)


def test_without_xarray_the_error_says_how_to_get_it(wave, monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ImportError, match=r'pip install "symde\[xarray\]"'):
        wave.to_xarray()
    assert wave.grid(z=2, t=2)["w"].shape == (2, 2)
