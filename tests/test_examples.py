"""Every script in examples/ runs, draws its picture, and meets values known from elsewhere."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from PIL import Image
from pytest import approx

ROOT = Path(__file__).parents[1]
NAMES = sorted(script.stem for script in ROOT.glob("examples/*.py"))

# For each script: expressions in its own variables, and what they must come to.
KNOWN = {
    # The put that Longstaff and Schwartz use, with exercise at any time.
    "american_put": {"price": approx(4.48667, abs=1e-4)},
    "beam": {"moment": approx(-90), "prop": approx(35)},
    "bernoulli": {"sol.compare().error": approx(0, abs=1e-8)},
    # By the method of steps, with SciPy's DOP853.
    "blood_cells": {"sol(t=500)": approx(1.0634503)},
    # By SciPy's DOP853, with events.
    "bouncing_ball": {"arrival": approx(3.8402806), "len(bounces)": 5},
    # By NGSolve, at degree 4.
    "bracket": {"sag": approx(0.0999, rel=1e-2)},
    # By Nyström's method.
    "capacitor": {"capacitance": approx(1.820785)},
    # By Chebyshev collocation of the stream function.
    "cavity": {"vortex": approx(-0.083674, abs=1e-5)},
    "classic_recipe": {
        "default.compare().error": approx(0, abs=1e-8),
        "classic.error / classic.compare().error": approx(1, abs=0.3),
    },
    "control": {
        "cost": approx(1.25 * math.tanh(1) + math.log(math.cosh(1)), rel=1e-4),
        "push": approx(-0.5 * math.tanh(1), rel=1e-3),
    },
    # The published values of the benchmark.
    "cylinder": {"drag": approx(5.57953523, rel=1e-4), "lift": approx(0.01061895, abs=1e-4)},
    # By SciPy's curve_fit on the closed form.
    "drug_dose": {
        "sol.constants": approx({"ka": 1.45418, "CL": 3.05933, "V": 29.4423}, rel=1e-4),
        "sol.standard_errors": approx({"ka": 0.03970, "CL": 0.04669, "V": 0.3166}, rel=1e-2),
    },
    "drum": {"sol['f'] / bessel": approx(1)},
    "epidemic": {"attack_rate / final_size": approx(1, rel=1e-5)},
    # By superposing one solve for each heater.
    "heating": {"spread": approx(1.145, rel=1e-2), "cost().item()": approx(4.609, rel=3e-3)},
    "hydrogen": {"energy": approx(-1 / 18), "radius": approx(12.5)},
    # Neumann's similarity solution, which the thin first layer shifts a little.
    "melting": {"depth": approx(2 * 0.6200626333, rel=1e-4)},
    "missing_term": {"miss": approx(0, abs=0.05)},
    # By SciPy's DOP853, with events.
    "neuron": {"list(spikes)": approx([6.902, 21.824, 36.473], abs=2e-3)},
    "option": {"price": approx(10.450584, rel=1e-5), "vega": approx(37.52403, rel=1e-4)},
    "orbit": {"miss": approx(0, abs=1e-7), "jacobi(t=8) / jacobi(t=0)": approx(1)},
    # By SciPy's DOP853.
    "outbreaks": {"sols['S(300)'][7]": approx(0.4459694, rel=1e-4)},
    "reaction": {"A": approx(0.7158271), "B": approx(9.185535e-6)},
    # The exact solution of Riemann's problem.
    "shock_tube": {"pressure": approx(0.30313, rel=1e-3), "speed": approx(0.92745, rel=1e-3)},
    "soliton": {"peak": approx(16, rel=1e-4)},
    # By Exponax's ETDRK4.
    "spots": {"amount": approx(2497.9, rel=1e-3)},
    # By a cosine series in x, with SciPy's BDF.
    "turing": {"list(stripes)": approx([13.2, 26.7, 40.4, 54.5], abs=0.2)},
    "wall": {"loss / steady": approx(1, rel=1e-3)},
    "white_dwarf": {"sol['R']": approx(6.896849), "omega": approx(2.018236)},
}
TOLERANCES = {"bracket": 1e-2, "shock_tube": 2e-3, "spots": 1e-3}


@pytest.mark.parametrize("name", NAMES)
def test_example_draws_its_picture_and_meets_known_values(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")

    assert imread(f"{name}.png").std() > 0
    if name == "soliton":
        with Image.open("soliton.gif") as movie:
            assert movie.n_frames > 10
    # The script that sets two solves side by side calls the accurate one `default`.
    solved = next(variables[own] for own in ("default", "sol", "sols") if own in variables)
    assert np.max(solved.error) < TOLERANCES.get(name, 1e-4)
    for expression, value in KNOWN[name].items():
        assert eval(expression, variables) == value, expression


def test_gallery_shows_every_example():
    page = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert sorted(picture.stem for picture in ROOT.glob("docs/gallery/*.png")) == NAMES
    for name in NAMES:
        assert f"(gallery/{name}.png)" in page
        assert f"(../examples/{name}.py)" in page
