"""What a file for ParaView will span and be called. This is known before the solve."""

import os
from collections.abc import Collection
from pathlib import Path

from symde.errors import ProblemError
from symde.problem.model import Problem


def space_of(problem: Problem, held: Collection[int]) -> list[int]:
    """The axes that become ParaView's x, y and z."""
    variables = problem.variables
    space = [a for a in problem.call_order if a not in held and variables[a].symbol != problem.time]
    names = [variables[axis].name for axis in space]
    if not space:
        raise ProblemError(
            "A file for ParaView needs a variable of space, and none is free here. "
            "Draw a picture, or write a table."
        )
    if len(space) > 3:
        point = f"{names[-1]}=0.5"
        raise ProblemError(
            f"ParaView shows three variables of space, and there are {len(space)}. "
            f"Hold the others, as in {point}."
        )
    if {*names} <= {*"xyz"}:
        return sorted(space, key=lambda axis: variables[axis].name)
    return space


def target_of(path: str | os.PathLike[str], is_series: bool) -> Path:
    """The file to open: that of a series ends in .pvd."""
    target = Path(path)
    if target.suffix.lower() not in (".vtu", ".pvd"):
        raise ProblemError(f"The name of a file for ParaView ends in .vtu or .pvd, unlike {path}.")
    return target.with_suffix(".pvd") if is_series else target
