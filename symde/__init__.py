"""Type a differential equation, get a neural-network solution with a known error."""

from symde.api import compile, solve
from symde.errors import ConvergenceError, Interrupted, ProblemError, SymdeError
from symde.problem.build import parse

__all__ = [
    "ConvergenceError",
    "Interrupted",
    "ProblemError",
    "SymdeError",
    "compile",
    "parse",
    "solve",
]
