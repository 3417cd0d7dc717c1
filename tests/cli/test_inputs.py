"""What the command reads, and what it says of a file that is not what it should be."""

import io

import meshio
import numpy as np
import pandas as pd
import pytest

DECAY = "y' = -k*y; k ~ 1; t in [0, 2]"
TABLE = "t,y\n" + "".join(f"{t},{3 * np.exp(-0.7 * t)}\n" for t in np.linspace(0, 2, 9))


def test_data_may_be_piped(ask, pipe):
    pipe(TABLE.encode())
    assert ask(DECAY, "--data -")["constants"] == {"k": pytest.approx(0.7)}
    pipe(b"t,y\n0,1\n1,much\n")
    assert "Row 3 of standard input" in ask(DECAY, "--data -", code=2)["message"]


def test_a_start_without_a_problem_brings_its_own(ask, pipe):
    ask("heat.txt", "--save u.symde")
    pipe(b"")
    values = ask("", "--start u.symde --set k=2 --at x=pi/2,t=1")["values"]
    assert values["u"] == pytest.approx([np.exp(-2)])
    assert "no problem" in ask("", code=2)["message"]


def test_a_value_after_a_saved_solution_is_pointed_to_set(ask):
    ask("heat.txt", "--save u.symde")
    assert ask("u.symde", "k=2", code=2)["message"].endswith("--set k=2")


def test_a_table_or_a_binary_file_is_no_problem(ask, folder):
    (folder / "decay.csv").write_text(TABLE)
    np.save(folder / "decay.npy", np.arange(50.0))
    assert "--data decay.csv" in ask("decay.csv", code=2)["message"]
    assert "decay.npy is not text" in ask("decay.npy", code=4)["message"]


def test_a_mistake_is_shown_in_its_own_file(run, folder):
    (folder / "more.txt").write_text("a = 1\nb = (2\n")
    line, carets, _ = run("heat.txt", "more.txt")[2].splitlines()
    assert line == "more.txt, line 2: b = (2" and carets.index("^") == line.index("(")
    (folder / "empty.txt").touch()
    assert "empty.txt" in run("empty.txt")[2]


def test_a_workbook_is_data_from_a_file_or_a_pipe(ask, folder, pipe):
    pd.read_csv(io.StringIO(TABLE)).to_excel("decay.xlsx")
    pipe((folder / "decay.xlsx").read_bytes())
    for source in ("decay.xlsx", "-"):
        assert ask(DECAY, f"--data {source}")["constants"] == {"k": pytest.approx(0.7)}
    assert "--data decay.xlsx" in ask("decay.xlsx", code=2)["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("typed", "plain"), [("π", "pi"), ("x²", "x^2"), ("−x", "-x")])
def test_one_special_character_reads_right(ask, pipe, encoding, typed, plain):
    text = "y' = {}; y(0) = 0; x in [0, 1]"
    pipe(text.format(typed).encode(encoding))
    assert ask("-", "--check") == ask(text.format(plain), "--check")


def test_another_encoding_is_refused_unless_only_comments_show_it(run, folder):
    (folder / "p.txt").write_bytes("# Température\ny' = x²; y(0) = 0; x in [0, 1]".encode("cp1252"))
    code, _, err = run("p.txt")
    assert code == 4 and err.startswith("p.txt, line 2: ") and "Save it as UTF-8" in err
    (folder / "p.txt").write_bytes("y' = x  # not x²\ny(0) = 0; x in [0, 1]".encode("cp1252"))
    assert "  y' = x\n" in run("p.txt", "--check")[1]


def test_a_quoted_line_is_not_reworded(run):
    line = "y' = (y  # Pass a larger tol, as in given['k']"
    assert line in run(line)[2]


def test_a_shape_takes_its_file_from_set(run, folder):

    corners = [[0, 0, 0], [2, 0, 0], [0, 1, 0], [0, 0, 1]]
    faces = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
    meshio.write_points_cells(
        folder / "tip, (1).stl", np.array(corners, float), {"triangle": faces}
    )
    text = "lap(u) = k; (x, y, z) in part; u = 0 on x = 0; u_n = 0 on rest"
    code, out, _ = run(text, "--check --set 'part=tip, (1).stl' --set k=np.pi")
    assert code == 0
    assert "x in [0, 2]" in out
    code, _, err = run(text, "--check --set part=gone.step --set k=1")
    assert code == 4 and "does not exist" in err
