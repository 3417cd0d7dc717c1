"""Files are written whatever becomes of the terminal, destroy nothing, and are truly reported."""

import errno
import io
import itertools
import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from safetensors.numpy import save_file

import symde
from symde.cli import outputs
from symde.cli.report import WORDS
from symde.errors import Topic
from symde.training import progress

DECAY = "y' = -k*y; k = 1; y(0) = 1; t in [0, 1]"


def test_files_are_written_after_the_reader_has_left(folder):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "symde", DECAY, "--csv", "-", "--save", "y", "--plot", "y.png"]
    with open(writer, "wb") as gone:
        assert subprocess.run(command, stdout=gone, stderr=gone).returncode == 141
    assert (folder / "y").exists() and (folder / "y.png").exists()


@pytest.mark.parametrize("form", ["", "--json"])
def test_files_are_written_when_standard_output_is_full(run, folder, monkeypatch, form):
    class Full(io.StringIO):
        def flush(self):
            raise OSError(errno.ENOSPC, "No space left")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Full())
        code, _, err = run(DECAY, f"--csv y.csv {form}")
    assert code == 4 and "No space left" in err and (folder / "y.csv").exists()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("p", "--save p"),
        ("p", "--csv ./p"),
        ("p.svg", "--plot p.svg"),
        ("p.unfinished", "--save p"),
    ],
)
def test_the_file_on_standard_input_is_not_overwritten(ask, monkeypatch, name, options):
    Path(name).write_text(DECAY)
    with open(name) as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is an input" in ask("", options, code=2)["message"]
    assert Path(name).read_text() == DECAY


@pytest.mark.parametrize(("problem", "options"), [("y", "--tol 1e-9"), (DECAY, "--start y")])
def test_a_classic_network_is_not_replaced_by_another_kind(ask, problem, options):
    symde.solve(DECAY, network="mlp", epochs=5, tol=100).save("y")
    before = Path("y").read_bytes()
    assert "classic network" in ask(problem, f"{options} --save y", code=2)["message"]
    assert "trains the default" in ask(problem, f"{options} --save z")["notes"][0]
    assert Path("y").read_bytes() == before


def test_a_late_failure_says_which_files_were_written(run, ask, folder, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(outputs, "write_csv", fail)
    options = "--save y --csv y.csv --plot y.png"
    code, out, err = run(DECAY, options)
    assert code == 4 and out.count("Wrote") == 1 and "Wrote y\n" in out
    assert err == "y.csv cannot be written: No space left.\nWritten: y\nNot written: y.csv, y.png\n"
    answer = ask(DECAY, options, code=4)
    assert (answer["files"], answer["unwritten"]) == (["y"], ["y.csv", "y.png"])
    assert sorted(path.name for path in folder.iterdir()) == ["heat.txt", "y"]


def test_a_check_says_that_it_writes_nothing(run, folder):
    code, out, _ = run(DECAY, "--check --save y --csv y.csv")
    assert code == 0 and "does not write y, y.csv" in out and not (folder / "y").exists()


def test_the_log_does_not_run_on_from_the_bar(monkeypatch, caplog):
    ticks, screen = itertools.count(step=10), io.StringIO()
    monkeypatch.setattr(progress, "monotonic", lambda: next(ticks))
    monkeypatch.setattr(progress.log, "handlers", [logging.StreamHandler(screen)])
    bar = progress.Progress(screen)
    with caplog.at_level(logging.INFO, "symde"):
        bar.tick()
        progress.log.info("A pass")
        bar.close()
    assert "%|" in screen.getvalue() and "\rA pass\n" in screen.getvalue()
    assert not progress.log.filters


@pytest.mark.parametrize(
    ("name", "options", "ending"),
    [
        ("p.txt", "--save p.txt", ""),
        ("p.txt", "--save p.txt", "  # edited on the way"),
        ("p.symde", "--save p.symde", "  # edited on the way"),
        ("p.unfinished.symde", "--save p.symde", "  # edited on the way"),
        ("p.txt", "--csv p.txt", "  # edited on the way"),
        ("p.svg", "--plot p.svg", ""),
    ],
)
def test_a_piped_problem_is_not_overwritten(ask, pipe, name, options, ending):
    Path(name).write_text(DECAY)
    pipe((DECAY + ending).encode())
    answer = ask("", options, code=2)
    assert f"would overwrite {name}" in answer["message"] and "estimated_error" not in answer
    assert Path(name).read_text() == DECAY


def test_piped_data_are_not_overwritten(ask, pipe):
    Path("y.csv").write_bytes(table := b"t,y\n0,1\n1,0.5\n")
    pipe(table)
    ask("y' = -k*y; k ~ 1; t in [0, 1]", "--data - --csv y.csv", code=2)
    assert Path("y.csv").read_bytes() == table


def test_an_output_replaces_only_its_own_kind(ask):
    Path("y").touch()
    for _ in range(2):
        ask(DECAY, "--save y --csv y.txt")
    save_file({"weight": np.ones(2)}, "model")
    assert "not a saved solution" in ask(DECAY, "--save model", code=2)["message"]
    assert "not a table" in ask(DECAY, "--csv y", code=2)["message"]


def test_a_best_try_is_explained_in_the_commands_words(ask):
    ask(DECAY, "--tol 1e-20 --save y", code=3)
    assert "a larger --tol" in ask("y.unfinished", code=3)["message"]
    assert set(WORDS) == set(get_args(Topic))
