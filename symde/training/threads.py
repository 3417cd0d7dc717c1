"""Torch has the cores to itself: NumPy's and SciPy's idle threads would spin on them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  (Its library must be loaded to be found.)
from threadpoolctl import ThreadpoolController

# Solves in several threads share one limit, which the last of them lifts.
_lock, _limit, _solves = Lock(), ExitStack(), 0


@cache
def _pools() -> ThreadpoolController:
    """Those that came with the two packages, which torch therefore does not use."""
    found = ThreadpoolController().select(user_api="blas")
    paths = [own["filepath"] for own in found.info()]
    return found.select(filepath=[own for own in paths if "numpy" in own or "scipy" in own])


@contextmanager
def quiet_blas() -> Iterator[None]:
    global _solves
    with _lock:
        if not _solves:
            _limit.enter_context(_pools().limit(limits=1))
        _solves += 1
    try:
        yield
    finally:
        with _lock:
            _solves -= 1
            if not _solves:
                _limit.close()
