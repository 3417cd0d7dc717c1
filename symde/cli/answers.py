"""What --roots, --max, --min and --vtk ask of a solution."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from symde.errors import ProblemError
from symde.problem.model import Problem
from symde.results.answers.vtk_plan import space_of
from symde.results.vectors import component_labels, show_point

if TYPE_CHECKING:
    from symde.results.solution import Solution

# So many zeros are printed. JSON has all.
MOST_PRINTED = 50


def questions(options: Namespace) -> Iterator[tuple[str, str]]:
    """Each option's name, with its expression."""
    return ((kind, text) for kind in ("roots", "max", "min") for text in getattr(options, kind))


def check_vtk(problem: Problem, held: Mapping[str, Any]) -> None:
    space_of(problem, [axis for axis, own in enumerate(problem.variables) if own.name in held])


def check_question(problem: Problem, kind: str, text: str, held: Mapping[str, Any]) -> None:
    """What can be told before the solve."""
    symbols = problem.expression(text).free_symbols
    free = [own.name for own in problem.variables if own.symbol in symbols and own.name not in held]
    if kind == "roots" and len(free) > 1:
        raise ProblemError(
            f"Zeros are found along one variable, and {text} has {', '.join(free)}. "
            f"Hold all but one, as in:  --hold {free[-1]}=0"
        )


def answer(solution: "Solution", kind: str, text: str, held: Mapping[str, Any]) -> tuple[Any, str]:
    """For JSON, and in words."""
    if kind == "roots":
        zeros = solution.roots(text, **held).tolist()
        listed = ", ".join(f"{own:.10g}" for own in zeros[:MOST_PRINTED]) or "none"
        if len(zeros) > MOST_PRINTED:
            listed += f", and {len(zeros) - MOST_PRINTED:,} more, which --json lists"
        return zeros, f"Zeros of {text}: {listed}"
    value, at = getattr(solution, kind)(text, **held)
    place = show_point(components(at), 10)
    words = f"{'Largest' if kind == 'max' else 'Smallest'} {text}: {value:.10g}"
    return {"value": value, "at": at}, words + f" at {place}" * bool(place)


def components(values: Mapping[str, Any], skipped: int = 0) -> dict[str, Any]:
    """With an entry for each component of a vector, whose axes follow the `skipped` ones."""
    found: dict[str, Any] = {}
    for label, value in values.items():
        shape = np.shape(value)[skipped:]
        parts = [value[..., *index][()] for index in np.ndindex(shape)] if shape else [value]
        found |= dict(zip(component_labels(label, shape), parts, strict=True))
    return found
