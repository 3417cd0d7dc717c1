"""A mesher that fails, crashes or hangs costs one error, and the next call works."""

import multiprocessing
import operator
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from symde.meshing import worker
from symde.meshing.coarse import MeshingError, NoMesherError


@pytest.mark.parametrize(
    ("function", "args", "seconds", "cause"),
    [
        (os._exit, (1,), 60, "crashed"),
        (time.sleep, (60,), 0.2, "did not finish"),
        (operator.truediv, (1, 0), 60, "division by zero"),
    ],
)
def test_a_failure_is_an_error_and_the_next_call_works(function, args, seconds, cause):
    with pytest.raises(MeshingError, match=cause):
        worker.call(function, *args, seconds=seconds)
    assert worker.call("operator:add", 1, 2) == 3


def test_what_the_worker_prints_is_dropped(capfd):
    assert worker.call(os.write, 1, b"noise") == 5
    assert capfd.readouterr() == ("", "")


def test_each_thread_gets_its_own_answer():
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: len(worker.call(bytes, n)), range(0, 10**6, 10**5))
    assert list(found) == list(range(0, 10**6, 10**5))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_daemon_has_a_worker_of_its_own():
    own = worker.call(os.getpid)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(worker.call, (os.getpid,)) != own
    assert worker.call(os.getpid) == own


def test_an_interrupt_ends_the_worker_and_the_next_call_works(monkeypatch):
    def interrupt(pipe):
        raise KeyboardInterrupt

    before = worker.call(os.getpid)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(worker, "_receive", interrupt)
        worker.call(time.sleep, 60)
    assert worker.call(os.getpid) != before


@pytest.fixture
def fresh():
    worker.stop()
    yield
    worker.stop()


def test_what_python_prints_as_it_starts_is_skipped(fresh, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert worker.call("operator:add", 1, 2) == 3


def test_a_crash_leaves_no_files():
    folder = Path(worker.call(tempfile.mkdtemp))
    assert folder.parent.samefile(worker.call(os.getcwd))
    with pytest.raises(MeshingError):
        worker.call(os._exit, 1)
    assert not folder.parent.exists()


def test_a_worker_whose_parent_ends_abruptly_leaves_no_files(fresh):
    folder, process = Path(worker.call(tempfile.gettempdir)), worker._release()
    assert process.wait() == 0
    assert not folder.exists()


@pytest.mark.skipif(os.name == "nt", reason="a working directory cannot be removed")
def test_a_worker_whose_folder_was_cleared_away_is_replaced(fresh):
    os.rmdir(worker.call(tempfile.gettempdir))
    assert os.path.isdir(worker.call(tempfile.mkdtemp))


@pytest.mark.parametrize(("name", "value"), [("frozen", True), ("executable", None)])
def test_a_program_without_an_interpreter_is_not_run_again(fresh, monkeypatch, name, value):
    monkeypatch.setattr(sys, name, value, raising=False)
    monkeypatch.setattr(subprocess, "Popen", None)
    with pytest.raises(NoMesherError, match="interpreter"):
        worker.call(os.getpid)


def test_a_worker_that_cannot_start_has_not_crashed(fresh, monkeypatch):
    monkeypatch.setattr(worker, "_PROGRAM", "raise SystemExit(3)")
    with pytest.raises(NoMesherError, match="could not be started"):
        worker.call(os.getpid)


def test_the_package_is_found_after_a_change_of_directory(fresh, tmp_path, monkeypatch):
    home = Path(worker.__file__).parents[2]
    (tmp_path / "symde.py").write_text("raise ImportError")
    monkeypatch.setattr(sys, "path", ["", *(own for own in sys.path if Path(own) != home)])
    monkeypatch.chdir(tmp_path)
    assert worker.call("operator:add", 1, 2) == 3
