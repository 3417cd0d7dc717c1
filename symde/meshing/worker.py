"""A process of its own for the mesher, so that a crash or a hang never takes Python down."""

import atexit
import faulthandler
import os
import pickle
import pkgutil
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from symde.errors import SymdeError

# Long enough for a part with thousands of faces; a mesher that is stuck costs this much.
SECONDS = 120.0
# A worker that is stuck ends itself this long after its time, in case its parent is gone.
GRACE = 5.0
HEADER = 8
# The worker's word that it has a request. What comes before it was printed as Python started.
RECEIPT = b"\0symde\0"

_PROGRAM = """import sys
sys.path[:] = sys.argv[2:]
from symde.meshing.worker import serve
serve(sys.argv[1])"""
_lock = threading.RLock()
_process: "subprocess.Popen[bytes] | None" = None
# The worker's own, for its temporary files: one that is killed cannot remove them.
_folder = ""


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
        process, late, has_started = _running(), threading.Event(), False
        assert process.stdin and process.stdout

        def expire() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(seconds, expire)
        try:
            timer.start()
            _send(process.stdin, request)
            _await_receipt(process.stdout)
            has_started = True
            reply = _receive(process.stdout)
        except BaseException as error:
            stop()
            if not isinstance(error, EOFError | OSError):
                raise
            if not (has_started or late.is_set()):
                raise _absence(f"{sys.executable} ended with code {process.returncode}.") from None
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
        shutil.rmtree(_folder, ignore_errors=True)


def _running() -> "subprocess.Popen[bytes]":
    global _process, _folder
    # Old temporary files may be cleared away while a notebook is open.
    if _process is None or _process.poll() is not None or (_folder and not os.path.isdir(_folder)):
        stop()
        # The executable of a frozen application would run that application again.
        if getattr(sys, "frozen", False) or not sys.executable:
            raise _absence("it needs a Python interpreter, and this program has none.")
        _folder = ""
        with suppress(OSError):  # Only CAD parts need files.
            _folder = tempfile.mkdtemp(prefix="symde-")
        try:
            _process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, _folder, *_search_path()],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                # Ctrl-C at a prompt is not meant for an idle worker.
                start_new_session=True,
            )
        except OSError as error:
            shutil.rmtree(_folder, ignore_errors=True)
            raise _absence(str(error)) from None
    return _process


def _search_path() -> list[str]:
    """With the home of this package, which may have been found in an earlier working directory."""
    paths = []
    for path in sys.path:
        with suppress(OSError):  # The working directory may be gone.
            paths.append(os.path.abspath(str(path)))
    home = str(Path(__file__).parents[2])
    return paths if home in paths else [home, *paths]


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


def _absence(cause: str) -> SymdeError:
    from symde.meshing.coarse import NoMesherError

    return NoMesherError(f"The mesher could not be started: {cause}")


def _await_receipt(pipe: IO[bytes]) -> None:
    seen = _read(pipe, len(RECEIPT))
    while seen != RECEIPT:
        seen = seen[1:] + _read(pipe, 1)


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


def serve(folder: str) -> None:
    """The worker's life. It keeps out of the user's directory, which Windows would lock."""
    if folder:
        tempfile.tempdir = folder
        os.chdir(folder)
    try:
        _answer_all()
    finally:
        if folder:
            os.chdir(os.path.dirname(folder))
            shutil.rmtree(folder, ignore_errors=True)


def _answer_all() -> None:
    """Until the parent's pipe closes."""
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
            request = _receive(requests)
            replies.write(RECEIPT)
            _send(replies, _answer(request))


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
    except ImportError as error:
        return pickle.dumps((None, _absence(str(error))))
    except Exception as error:
        return pickle.dumps((None, f"The mesher failed: {str(error) or type(error).__name__}"))
    finally:
        faulthandler.cancel_dump_traceback_later()
