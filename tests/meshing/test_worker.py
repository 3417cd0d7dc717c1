"""A mesher that fails, crashes or hangs costs one error, and the next call works."""

import multiprocessing
import operator
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from symde.meshing import worker
from symde.meshing.coarse import MeshingError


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
