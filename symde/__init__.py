"""Type a differential equation, get a neural-network solution with a known error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symde.errors import ConvergenceError, FileError, Interrupted, ProblemError, SymdeError

if TYPE_CHECKING:
    from symde.api import compile, load, solve
    from symde.problem.build import parse
    from symde.problem.model import Problem
    from symde.results.solution import Solution
    from symde.results.solutions import Solutions

__version__ = "0.3.0"
__all__ = [
    "ConvergenceError",
    "FileError",
    "Interrupted",
    "Problem",
    "ProblemError",
    "Solution",
    "Solutions",
    "SymdeError",
    "compile",
    "load",
    "parse",
    "solve",
]

# SymPy and torch take seconds to import, so each name is fetched when it is first used.
_HOMES = {
    "Problem": "symde.problem.model",
    "Solution": "symde.results.solution",
    "Solutions": "symde.results.solutions",
    "compile": "symde.api",
    "load": "symde.api",
    "parse": "symde.problem.build",
    "solve": "symde.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'symde' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
