"""The command, as a user types it."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import symde
from symde.cli.arguments import parser
from symde.results.pictures.kinds import KINDS

WAVE = "y'' = -y; y(0) = 0; y'(0) = 1; x in [0, 10]"
DISC = "-lap(u)=4;u=0 on boundary;x^2+y^2<1;x,y in [-1,1]"
BLOW_UP = "y' = y^2; y(0) = 1; t in [0, 2]"


def test_it_prints_what_it_understood_the_formula_and_values(run):
    code, out, err = run(WAVE, "--exact --at x=pi/6")
    assert (code, err) == (0, "")
    assert "  y'' = -y\n" in out and "y = sin(x)" in out and "Estimated error" in out
    assert out.split()[-4:] == ["x", "y", "0.5235987756", "0.5"]


def test_json_holds_the_same(ask):
    answer = ask(WAVE, """--exact --at 1 --at x=2:3:2 --show "y'" --show "y(pi/2)" """)
    assert answer["status"] == "ok" and answer["estimated_error"] < 1e-8
    assert answer["comparison"]["exact"] == {"y": "sin(x)"}
    assert answer["constants"] == {"y(pi/2)": pytest.approx(1)}
    assert answer["values"]["x"] == [1, 2, 3]
    assert answer["values"]["y'"] == pytest.approx(np.cos([1, 2, 3]))


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_file_and_standard_input_read_alike(ask, folder, pipe, encoding, end):
    raw = (folder / "heat.txt").read_text(encoding="utf-8").replace("\n", end).encode(encoding)
    (folder / "my problem").write_bytes(raw)
    pipe(raw)
    for source in ("my problem", "-"):
        values = ask(source, "--at x=pi/2,t=1")["values"]
        assert values["u"] == pytest.approx([np.exp(-1)])


def test_a_problem_may_start_with_a_minus(ask):
    assert ask(DISC, "--at x=-0.5,y=0 --show -u_x")["values"]["-u_x"] == pytest.approx([-1])


def test_set_replaces_a_definition_in_text_and_in_a_saved_solution(ask):
    point = " --at x=pi/2,t=1"
    assert ask("heat.txt", "--set k=1/2 --save u" + point)["values"]["u"] == pytest.approx(
        [np.exp(-0.5)]
    )
    assert ask("u", point)["values"]["u"] == pytest.approx([np.exp(-0.5)])
    assert ask("u", "--set k=2 --save u" + point)["values"]["u"] == pytest.approx([np.exp(-2)])
    assert symde.load("u")["k"] == 2


def test_a_saved_solution_is_refined_on_request(ask):
    rough = ask(WAVE, "--tol 1e-2 --save y.symde")["estimated_error"]
    assert ask("y.symde")["estimated_error"] == rough > 1e-11
    assert ask("y.symde", "--tol 1e-11")["estimated_error"] <= 1e-11


def test_constants_are_fitted_to_a_file(ask, folder):
    rows = "".join(f"{t},{3 * np.exp(-0.7 * t)}\n" for t in np.linspace(0, 2, 9))
    (folder / "decay.csv").write_text("t,y\n" + rows)
    answer = ask("y' = -k*y; k ~ 1; t in [0, 2]", "--data decay.csv")
    assert answer["constants"] == {"k": pytest.approx(0.7)}
    assert answer["standard_errors"]["k"] < 1e-8


def test_a_table_covers_the_region_and_holds_no_formula(run, folder):
    assert run(DISC, "--csv u.csv --show -u_x")[0] == 0
    headings, *rows = csv.reader((folder / "u.csv").read_text().splitlines())
    x, y, u, slope = np.array(rows, dtype=float).T
    assert headings == ["x", "y", "u", "(-u_x)"]
    assert len(u) > 1000 and u.min() > -1e-8
    assert u == pytest.approx(1 - x**2 - y**2, abs=1e-8)
    assert slope == pytest.approx(2 * x, abs=1e-6)


def test_a_table_on_standard_output_stands_alone(run):
    _, out, err = run("z' = I*z; z(0) = 1; t in [0, 4]", "--csv - --at t=(0,pi)")
    assert out.splitlines()[0] == "t,re(z),im(z)" and "Understood" in err
    table = np.loadtxt(io.StringIO(out), delimiter=",", skiprows=1)
    assert table == pytest.approx(np.array([[0, 1, 0], [np.pi, -1, 0]]), abs=1e-9)


def test_a_vector_takes_a_list_or_one_value_for_all(ask):
    text = "lap(u) = 6; u = dot(x, x) on boundary; x in [0, 1]^3"
    values = ask(text, "--at x=(1,0.5,0) --at x=0.5 --at x=0,x[2]=1")["values"]
    assert values["u"] == pytest.approx([1.25, 0.75, 1])


@pytest.mark.parametrize("points", ["0,0.5,1", "x=0,1/2,1", "(0,0.5,1)", "0,0.5:1:2"])
def test_a_lone_variable_takes_a_list(ask, points):
    assert ask(WAVE, f"--at {points}")["values"]["x"] == [0, 0.5, 1]


@pytest.mark.parametrize("end", ["T = 2", "T ~ 1; y(T) = 2"])
def test_a_point_may_use_known_and_unknown_constants(ask, end):
    values = ask(f"y' = 1; y(0) = 0; t in [0, T]; {end}", "--at t=T/2 --at 0:T:2")["values"]
    assert values["t"] == pytest.approx([1, 0, 2])


def test_an_expression_may_be_named(ask):
    answer = ask("heat.txt", "--at x=0,t=1 --show flux=-k*u_x --show 'peak = u(pi/2, 0)'")
    assert answer["values"]["flux"] == pytest.approx([-np.exp(-1)])
    assert answer["constants"] == {"peak": pytest.approx(1)}


def test_a_table_of_three_variables_stays_small(run):
    _, out, _ = run("lap(u) = 6; u = dot(x, x) on boundary; x in [0, 1]^3", "--csv -")
    assert len(out.splitlines()) == 1 + 21**3


def test_set_fixes_an_unknown_constant(ask):
    values = ask("y' = -k*y; y(0) = 1; k ~ 1; t in [0, 1]", "--set k=2 --at 1")["values"]
    assert values["y"] == pytest.approx([np.exp(-2)])


def test_advice_on_a_formula_names_the_option(run):
    assert "--compare" in run("y' = -y(t - 1); y = cos(t) on t <= 0; t in [0, 1]", "--exact")[1]


def test_pictures_and_animations_are_written(run):
    assert run("heat.txt", "--plot u.png --hold t=0.5 --draw u_x")[0] == 0
    assert run("heat.txt", "--plot u.gif")[0] == 0
    with Image.open("u.png") as picture, Image.open("u.gif") as animation:
        assert np.ptp(np.asarray(picture)) > 200
        assert animation.n_frames > 10


def test_the_help_lists_every_kind_of_picture():
    assert all(kind in parser().format_help() for kind in KINDS)


@pytest.mark.parametrize(
    ("problem", "options", "code", "cause"),
    [
        ("y' = (y; y(0) = 1", "", 2, "never closed"),
        (WAVE, "--plto y.png", 2, "--plto"),
        (WAVE, "--at t=1", 2, "t is not a variable"),
        (WAVE, "--at x=1,x=2", 2, "twice"),
        (WAVE, "--at x=0:1", 2, "from:to:count"),
        (WAVE, "--at x=11", 2, "outside its range"),
        (WAVE, "--set k=2", 2, "no k"),
        (WAVE, "--show w", 2, "w"),
        (WAVE, "--tol -1", 2, "--tol must be a positive"),
        (WAVE, "--plot y.doc", 2, "must end in"),
        (WAVE, "--kind phase", 2, "go with --plot"),
        (WAVE, "--csv y --save y", 2, "also the file of --save"),
        (DISC, "--at x=1,y=1", 2, "outside the region x^2 + y^2 < 1.\n"),
        ("heat.txt", "--csv heat.txt", 2, "an input"),
        (WAVE, "--at x=oo", 2, "must be finite. In place of oo"),
        (WAVE, "--at x=0:∞:3", 2, "must be finite. In place of ∞"),
        (WAVE, "--at 0,,1", 2, "missing"),
        (WAVE, "--at x=L", 2, "In --at x=L"),
        (WAVE, "--show y=2*y", 2, "name y is taken"),
        (WAVE, "--plot y.png --kind feild", 2, "field"),
        (WAVE, "--plot y.png --kind residual --draw y", 2, "--hold does not hold, and no --draw"),
        (WAVE, "--plot y.png --kind history --draw y", 2, "neither --draw nor --hold"),
        (DISC, "--plot u.gif", 2, "With --hold, hold all but one"),
        (DISC, "--at x=0:1:9999,y=0:1:9999", 2, "as in --at x="),
        (WAVE, "--max-time 0", 2, "--max-time must"),
        (WAVE, "--device abacus", 2, "Use --device cpu"),
        (WAVE, "--tol 1e-20", 3, "a larger --tol"),
        (WAVE, "--set x=1", 2, "in --set too"),
        ("heat.txt", "k=2", 2, "--set k=2"),
        ("-", "--data -", 2, "both"),
        ("lap(u) = 1; u = 0 on boundary; x in [0, 1]^9", "--csv u.csv", 2, "--at x=0"),
        (WAVE, "--data nope.csv", 4, "nope.csv: No such file"),
        (WAVE, "--csv results/", 4, "not the name of a file"),
        ("run_k=3.txt", "", 4, "no file run_k=3.txt"),
        (BLOW_UP, "", 3, "blows up"),
        ("absent.txt", "", 4, "no file absent.txt"),
        (WAVE, "--start heat.txt", 4, "not a saved solution"),
        (WAVE, "--save nowhere/y", 4, "no such folder"),
    ],
)
def test_a_failure_has_its_status_and_names_its_cause(run, folder, problem, options, code, cause):
    before = (folder / "heat.txt").read_bytes()
    status, out, err = run(problem, options + " --json")
    assert status == code and cause in err
    assert json.loads(out)["message"] == err.rstrip("\n")
    assert [path.name for path in folder.iterdir()] == ["heat.txt"]
    assert (folder / "heat.txt").read_bytes() == before


def test_a_best_try_replaces_no_good_solution(ask):
    ask(WAVE, "--save y.symde")
    assert ask(BLOW_UP, "--save y.symde", code=3)["files"] == ["y.unfinished.symde"]
    assert ask("y.symde", "--at 1")["values"]["y"] == pytest.approx([np.sin(1)])
    assert ask("y.unfinished.symde", "--at 0.5", code=3)["values"]["y"] == pytest.approx([2])


@pytest.mark.parametrize(
    ("words", "code", "unused"),
    [
        (["--help"], 0, "sympy"),
        (["y' = (y"], 2, "torch"),
        ([WAVE, "--check"], 0, "torch"),
        ([WAVE, "--at", "z=1"], 2, "torch"),
        ([WAVE, "--at", "x=1"], 0, "matplotlib"),
    ],
)
def test_a_process_imports_only_what_it_needs(words, code, unused):
    command = [sys.executable, "-X", "importtime", "-m", "symde", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == code
    assert "symde.cli.main" in imported and unused not in imported
    assert code or done.stdout.endswith("\n")
