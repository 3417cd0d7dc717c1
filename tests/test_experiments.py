"""Fits to several experiments and to measured expressions, and tables in several variables."""

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from scipy.optimize import curve_fit

import symde

T = np.linspace(0, 2, 15)
DECAY = "y' = -k*y; k ~ 1; t in [0, 2]"


def test_experiments_share_constants_and_keep_their_own_starts(tmp_path):
    data = [{"t": T, "y": a * np.exp(-0.7 * T)} for a in (1, 300, -0.02)]
    sols = symde.solve(DECAY, data=data)
    sols.save(tmp_path / "fit.symde")
    for own in (sols, symde.load(tmp_path / "fit.symde")):
        assert own["k"] == own.constants["k"] == pytest.approx(0.7, 1e-8)
        assert own(t=0) == pytest.approx([1, 300, -0.02], 1e-8)
        assert own[1].problem.measurements[0].values[0] == 300


def test_noisy_experiments_agree_with_least_squares():
    noisy = 2 * np.exp(-0.7 * T) + 0.02 * np.random.default_rng(0).normal(size=(2, 15))
    sols = symde.solve(DECAY, data=[{"t": T, "y": own} for own in noisy])
    best, spread = curve_fit(
        lambda t, k, a, b: np.outer([a, b], np.exp(-k * t)).ravel(), T, noisy.ravel()
    )
    assert sols["k"] == pytest.approx(best[0], 1e-3)
    assert sols.standard_errors["k"] == pytest.approx(spread[0, 0] ** 0.5, 0.05)


def test_experiments_at_other_temperatures_settle_what_one_cannot():
    heats = np.array([1.0, 1.5, 2.0])
    data = [{"t": T, "y": np.exp(-3 * np.exp(-2 / own) * T)} for own in heats]
    text = "y' = -A*exp(-Ea/T)*y; y(0) = 1; A ~ 1; Ea ~ 1; t in [0, 2]"
    sols = symde.solve(text, data=data, each={"T": heats})
    assert (sols[0]["A"], sols[2]["Ea"]) == pytest.approx((3, 2), 1e-7)


def test_experiments_share_a_function_that_has_no_equation():
    x = np.linspace(0, 1, 40)
    data = [{"x": x, "u": np.sin(2 * x) + a * x} for a in (0, 1)]
    sols = symde.solve("-u'' = q; q(x) ~ 0; u(0) = 0; x in [0, 1]", data=data)
    assert sols["q"](0.5) == pytest.approx(4 * np.sin(1), 1e-4)
    assert sols["u"](1) - np.sin(2) == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"data": []}, "from one to"),
        ({"data": [{"t": T, "y": T}, {"t": T, "z": T}]}, r"In data\[1\]"),
        ({"data": [{"t": T, "y": T}] * 2, "each": {"k": [1, 2, 3]}}, "2 experiments"),
    ],
)
def test_bad_experiments_are_refused(settings, words):
    with pytest.raises(symde.ProblemError, match=words):
        symde.solve(DECAY, **settings)


def test_a_measured_sum_is_fitted_and_is_no_unknown(tmp_path):
    text = "a' = -p*a; b' = p*a - q*b; a(0) = 1; b(0) = 0; p ~ 2; q ~ 1; signal = a + 3*b"
    signal = np.exp(-3 * T) + 3 * 3 / 2.5 * (np.exp(-0.5 * T) - np.exp(-3 * T))
    sol = symde.solve(text, "t in [0, 2]", data={"t": T, "signal": signal})
    sol.save(tmp_path / "fit.symde")
    for own in (sol, symde.solve(start=symde.load(tmp_path / "fit.symde"))):
        assert own.constants == pytest.approx({"p": 3, "q": 0.5}, 1e-7)
        assert own(1)._fields == ("a", "b")


def test_a_measured_flux_at_a_wall_is_fitted():
    text = """u_t = k*u_xx; u(x, 0) = sin(x); u = 0 on boundary; x in [0, pi]; t in [0, 2]
              k ~ 1; flux = k*u_x(0, t)"""
    sol = symde.solve(text, data={"t": T, "flux": 0.4 * np.exp(-0.4 * T)})
    assert sol["k"] == pytest.approx(0.4, 1e-6)


def test_experiments_and_expressions_are_fitted_in_a_region():
    x, y = np.random.default_rng(0).uniform(-0.6, 0.6, (2, 12))
    u = (1 - x * x - y * y) / 2
    text = "-k*lap(u) = 4; u = c on boundary; x^2 + y^2 < 1; k ~ 1; w = 3*u + x"
    data = [{"x": x, "y": y, "u": u}, {"x": x, "y": y, "w": 3 * (u + 1) + x}]
    sols = symde.solve(text, data=data, each={"c": [0, 1]})
    assert sols["k"] == pytest.approx(2, 1e-6)
    assert sols(0, 0) == pytest.approx([0.5, 1.5], 1e-6)


XS, YS = np.array([0, 0.2, 0.5, 0.6, 1]), np.array([1, 0.7, 0.3, 0])
PLATE = "lap(u) = f(x, y); u = x^3*(1 + 2*y)/6 on boundary; x, y in [0, 1]"


def test_a_bilinear_table_is_exact_and_is_saved(tmp_path):
    sol = symde.solve(PLATE, given={"f": (XS, YS, np.outer(XS, 1 + 2 * YS))})
    sol.save(tmp_path / "plate.symde")
    for own in (sol, symde.load(tmp_path / "plate.symde")):
        assert own(0.4, 0.5) == pytest.approx(0.4**3 / 3, 1e-8)
        assert own["diff(f(x, y), y)"](0.4, 0.5) == pytest.approx(0.8)


def test_a_data_array_is_read_by_the_names_of_its_axes():
    xarray = pytest.importorskip("xarray")
    f = xarray.DataArray(np.outer(1 + 2 * YS, XS), {"y": YS, "x": XS})
    for text in (PLATE, PLATE.replace("f(x, y)", "f")):
        assert symde.solve(text, given={"f": f})(0.4, 0.5) == pytest.approx(0.4**3 / 3, 1e-8)
    with pytest.raises(symde.ProblemError, match="axes of f are y, x"):
        symde.parse(PLATE.replace("f(x, y)", "f(x/2, y/2)"), given={"f": f})


def test_a_table_stays_within_each_cell_and_is_the_usual_cubic_along_one_axis():
    def table(values):
        return symde.parse(PLATE, given={"f": (XS, YS, values)}).functions["f"]

    x, y = np.meshgrid(*[np.linspace(0, 1, 101)] * 2)
    steps = np.random.default_rng(0).integers(0, 2, (5, 4))
    assert table(steps)(XS[:, None], YS) == pytest.approx(steps)
    assert np.abs(table(steps)(x, y) - 0.5).max() < 0.5 + 1e-12
    row = np.array([0, 1, 5, 5.5, 2])
    assert table(np.outer(row, np.ones(4)))(x, y) == pytest.approx(PchipInterpolator(XS, row)(x))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ((XS, YS, np.ones((4, 5))), "Transpose"),
        ((XS, YS, np.full((5, 4), np.nan)), "not finite"),
        ((XS, YS, np.ones((5, 4)) * 1j), "real numbers"),
        ((XS / 2, YS, np.ones((5, 4))), "covers"),
        ((XS, [0, 1, 1, 2], np.ones((5, 4))), "twice"),
    ],
)
def test_a_bad_table_is_refused(table, words):
    with pytest.raises(symde.ProblemError, match=words):
        symde.parse(PLATE, given={"f": table})


def test_the_real_part_of_a_complex_unknown_can_be_measured():
    data = [{"t": T, "p": np.exp(-0.7 * T) * np.cos(T)}] * 2
    sols = symde.solve("z' = (I - k)*z; z(0) = 1; p = re(z); k ~ 1; t in [0, 2]", data=data)
    assert sols.constants["k"] == pytest.approx(0.7)
