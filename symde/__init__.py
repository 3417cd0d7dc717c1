"""Type a differential equation, get a neural-network solution with a known error."""

from symde.api import compile, solve
from symde.errors import ConvergenceError, ProblemError, SymdeError
from symde.problem.build import parse

__all__ = ["ConvergenceError", "ProblemError", "SymdeError", "compile", "parse", "solve"]
