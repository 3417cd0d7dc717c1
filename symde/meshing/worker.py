"""A process of its own for the mesher, so that a crash or a hang never takes Python down."""

import atexit
import faulthandler
import os
import pickle
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

from symde.errors import SymdeError

# Long enough for a part with thousands of faces; a mesher that is stuck costs this much.
SECONDS = 120.0
# A worker that is stuck ends itself this long after its time, in case its parent is gone.
GRACE = 5.0
HEADER = 8

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from symde.meshing.worker import serve; serve()"
_lock = threading.RLock()
_process: "subprocess.Popen[bytes] | None" = None


def start() -> None:
    """Have a worker load the mesher, without waiting for it."""
    if _lock.acquire(blocking=False):
        try:
            _running()
        finally:
            _lock.release()


def call(function: Callable[..., Any] | str, *args: Any, seconds: float = SECONDS) -> Any:
    """The result of a module's function, run in the worker on plain data.

    A function that is named as `"module:function"` is imported only there. Its `SymdeError` is
    raised again here; any other failure is a `MeshingError`.
    """
    request = pickle.dumps((function, args, seconds), pickle.HIGHEST_PROTOCOL)
    with _lock:
        process, late = _running(), threading.Event()
        assert process.stdin and process.stdout

        def expire() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(seconds, expire)
        try:
            timer.start()
            _send(process.stdin, request)
            reply = _receive(process.stdout)
        except BaseException as error:
            stop()
            if not isinstance(error, EOFError | OSError):
                raise
            cause = f"did not finish in {seconds:g} s" if late.is_set() else "crashed"
            raise _failure(f"The mesher {cause}.") from None
        finally:
            timer.cancel()
        if late.is_set():
            stop()
    result, failure = pickle.loads(reply)
    if failure:
        raise failure if isinstance(failure, SymdeError) else _failure(failure)
    return result


@atexit.register
def stop() -> None:
    """End the worker. The next call starts another."""
    if process := _release():
        process.kill()
        process.wait()


def _running() -> "subprocess.Popen[bytes]":
    global _process
    if _process is None or _process.poll() is not None:
        stop()
        try:
            _process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                # Ctrl-C at a prompt is not meant for an idle worker.
                start_new_session=True,
            )
        except OSError as error:
            raise _failure(f"The mesher could not be started: {error}") from None
    return _process


def _release() -> "subprocess.Popen[bytes] | None":
    global _process
    process, _process = _process, None
    if process and process.stdin and process.stdout:
        process.stdin.close()
        process.stdout.close()
    return process


def _disown() -> None:
    """After a fork the worker is still the parent's, and the lock may be held by no thread."""
    global _lock
    _lock = threading.RLock()
    if process := _release():
        process.returncode = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def _failure(message: str) -> SymdeError:
    # Imported late, since it brings SciPy, which the worker does without.
    from symde.meshing.coarse import MeshingError

    return MeshingError(message)


def _send(pipe: IO[bytes], data: bytes) -> None:
    left = memoryview(len(data).to_bytes(HEADER) + data)
    while left:
        left = left[pipe.write(left) :]


def _receive(pipe: IO[bytes]) -> bytearray:
    return _read(pipe, int.from_bytes(_read(pipe, HEADER)))


def _read(pipe: IO[bytes], count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:
        if not (more := pipe.read(min(count - len(data), 1 << 20))):
            raise EOFError
        data += more
    return data


def serve() -> None:
    """The worker's life: answer requests until the parent's pipe closes."""
    with (
        open(os.dup(0), "rb", buffering=0) as requests,
        open(os.dup(1), "wb", buffering=0) as replies,
        open(os.devnull, "r+b") as nowhere,
        suppress(EOFError, BrokenPipeError),
    ):
        os.dup2(nowhere.fileno(), 0)
        os.dup2(nowhere.fileno(), 1)
        # The call that needs the mesher reports why it cannot be loaded.
        with suppress(Exception):
            import_module("numpy")
            import_module("netgen.occ")
        while True:
            _send(replies, _answer(_receive(requests)))


def _answer(request: bytearray) -> bytes:
    try:
        function, args, seconds = pickle.loads(request)
        # Unlike a thread, this needs no interpreter lock, which a stuck mesher may hold.
        faulthandler.dump_traceback_later(seconds + GRACE, exit=True)
        if isinstance(function, str):
            function = pkgutil.resolve_name(function)
        return pickle.dumps((function(*args), None), pickle.HIGHEST_PROTOCOL)
    except SymdeError as error:
        return pickle.dumps((None, error))
    except Exception as error:
        return pickle.dumps((None, f"The mesher failed: {str(error) or type(error).__name__}"))
    finally:
        faulthandler.cancel_dump_traceback_later()
