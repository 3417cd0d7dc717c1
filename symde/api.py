"""The front doors."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Never

from symde.errors import ProblemError
from symde.language.pasted.objects import as_statement
from symde.problem.build import parse
from symde.problem.given import bind
from symde.problem.model import EDITION, Measurements, Problem
from symde.problem.revision import revised
from symde.problem.rows import read_rows

if TYPE_CHECKING:
    import sympy
    import torch

    from symde.calls.templates import Prepared
    from symde.compiler.compiled import Compiled
    from symde.results.solution import Solution

# The patches hold all experiments' unknowns, so the work grows with the cube of their number.
MOST_EXPERIMENTS = 100


def solve(
    *statements: "str | sympy.Rel",
    given: Mapping[str, Any] | None = None,
    data: Any = None,
    start: "Solution | None" = None,
    each: Any = None,
    modes: int | None = None,
    tol: float | None = None,
    max_time: float | None = None,
    device: "str | torch.device" = "auto",
    network: "Literal['auto', 'mlp'] | torch.nn.Module" = "auto",
    optimizer: Literal["adam", "lbfgs", "gauss-newton"] | None = None,
    widths: Sequence[int] | None = None,
    activation: "str | Callable[[torch.Tensor], torch.Tensor] | None" = None,
    epochs: int | None = None,
    points: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    condition_weight: float | None = None,
    **misspelt: Never,
) -> "Solution | Any":
    """Solve the problem that the statements describe.

    `given` binds names to numbers, arrays, callables or tables. `data` holds measurements to
    fit: a mapping of arrays, a DataFrame, or the path of a CSV or .xlsx file. `tol` is the relative
    L2 error to reach; without it, the aim is 1e-8 and anything up to 1e-3 is returned. For a
    solution that jumps, the error is in L1, and those figures are 1e-4 and 1e-2. `max_time`
    limits the seconds of training, and `device` says where to train.

    A tensor or a module in `given` that needs a gradient makes the values tensors, which have one.
    `each` maps names to rows of numbers, and gives `Solutions`: one for each row. So does `modes`,
    the number of eigenpairs to find.

    `start` is an earlier solution to begin from. Without statements, its problem is solved again,
    with `given` and `data` in place of the values that it had.

    `network="mlp"`, or a module, chooses the classic recipe, with `optimizer`, `widths`,
    `activation`, `epochs`, `points`, `batch_size`, `learning_rate` and `condition_weight`.
    None stands for the recipe's default.

    Raises `ProblemError` if the text is at fault, and `ConvergenceError` if training falls short.
    """
    for name in sorted(misspelt):
        keywords = inspect.signature(solve).parameters.keys() - {"statements", "misspelt"}
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name, keywords, 1))
        raise ProblemError(f"solve has no setting named {name}.{hint}")
    if isinstance(start, Sequence) and hasattr(start, "problem"):
        # Members and modes are found anew.
        if not statements:
            raise ProblemError("start holds several solutions. Pass one, or the statements too.")
        start = None
    if start is not None and not isinstance(getattr(start, "problem", None), Problem):
        raise ProblemError(
            f"start must be a solution from solve or load, not {type(start).__name__}."
        )
    recipe = {
        "optimizer": optimizer,
        "widths": widths,
        "activation": activation,
        "epochs": epochs,
        "points": points,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "condition_weight": condition_weight,
    }
    chosen = {name: value for name, value in recipe.items() if value is not None}
    options = {"tol": tol, "max_time": max_time, "device": device, "network": network, **chosen}
    if start and not statements and isinstance(given, Mapping | None):
        # What needed a gradient still does, and a function may turn out to.
        kept = {**start.problem.functions, **getattr(start, "tracked", {})}
        names = start.problem.mentioned - {*(each if each is not None else ())}
        given = {name: own for name, own in kept.items() if name in names} | {**(given or {})}
    if isinstance(data, list | tuple) and not any(isinstance(own, Measurements) for own in data):
        return _solve_experiments(statements, given or {}, data, start, each, modes, options)
    if each is None:
        return _solve(statements, given, data, start, modes, options)
    if modes is not None:
        raise ProblemError("each and modes do not go together. Solve for the modes row by row.")
    shared = given if isinstance(given, Mapping) else bind(given).numbers
    columns = read_rows(each, shared)
    read = partial(_read, statements, data=data, start=start)
    problem = _any_member(read, shared, columns)

    from symde.calls.each import Members

    def alone(values: Mapping[str, Any], **own: Any) -> "Solution":
        return _solve(statements, values, data, start, None, options | own)

    return Members(each, columns, shared, read, alone).solutions(problem, options)


def _solve_experiments(
    statements: Sequence[Any],
    given: Mapping[str, Any],
    data: Sequence[Any],
    start: "Solution | None",
    each: Any,
    modes: int | None,
    options: dict[str, Any],
) -> Any:
    """Each row of `each` gives one experiment its own numbers."""
    if modes is not None:
        raise ProblemError("modes and data do not go together.")
    if not 0 < len(data) <= MOST_EXPERIMENTS:
        raise ProblemError(f"A list in data holds from one to {MOST_EXPERIMENTS} experiments.")
    columns = {} if each is None else read_rows(each, given)
    if counts := {*map(len, columns.values())} - {len(data)}:
        raise ProblemError(f"There are {len(data)} experiments, but each has {min(counts)} rows.")
    problems = []
    for index, own in enumerate(data):
        values = {**given, **{name: column[index].item() for name, column in columns.items()}}
        try:
            problems.append(_read(statements, values, own, start))
        except ProblemError as error:
            if error.span:
                raise
            raise ProblemError(f"In data[{index}]: {error.args[0]}") from None

    from symde.calls.fits import solve_together
    from symde.calls.gradients import refusal, watching
    from symde.results.solutions import Solutions

    def solve(names: list[str]) -> Solutions:
        if names:
            raise refusal(names[0], "a fit to data gives none")
        return Solutions(solve_together(problems, start, options), each=columns)

    return watching(solve, {**given, **{name: each[name] for name in columns}})


def _read(
    statements: Sequence[Any], given: Mapping[str, Any] | None, data: Any, start: "Solution | None"
) -> Problem:
    if start is None or statements:
        return parse(*statements, given=given, data=data)
    return revised(start.problem, given, data)


def _any_member(
    read: Callable[[Mapping[str, Any]], Problem],
    shared: Mapping[str, Any],
    columns: Mapping[str, Any],
) -> Problem:
    """The text is at fault if it cannot be read for the first, a middle or the last row."""
    count, errors = len(next(iter(columns.values()))), []
    for row in (0, count // 2, count - 1):
        try:
            return read({**shared, **{name: own[row].item() for name, own in columns.items()}})
        except ProblemError as error:
            errors.append(error)
    raise errors[0]


def _solve(
    statements: Sequence[Any],
    given: Mapping[str, Any] | None,
    data: Any,
    start: "Solution | None",
    modes: int | None,
    options: dict[str, Any],
) -> Any:
    is_plain = data is None and modes is None and options["network"] == "auto"
    known = _known(statements, given, start) if is_plain else None
    problem = known.problem if known else _read(statements, given, data, start)

    # Torch takes a second to import, which a mistake in the text should not wait for.
    from symde.calls.gradients import solve_given

    return solve_given(problem, known, given or {}, start, modes, options)


def _known(
    statements: Sequence[Any], given: Mapping[str, Any] | None, start: "Solution | None"
) -> "Prepared | None":
    """The problem and its program, if only the numbers are new."""
    templates = sys.modules.get("symde.calls.templates")
    if not templates or not isinstance(given, Mapping | None):
        return None
    if statements or not start:
        return templates.known("\n".join(map(as_statement, statements)), given, EDITION)
    old = start.problem
    merged = {**old.given, **(given or {})}
    return None if old.measurements else templates.known(old.text, merged, old.edition)


def compile(
    *statements: "str | sympy.Rel", given: Mapping[str, Any] | None = None, data: Any = None
) -> "Compiled":
    """Generate the problem's torch residuals, for use with any module in any training loop."""
    problem = parse(*statements, given=given, data=data)

    from symde.compiler.compiled import Compiled

    return Compiled(problem)


def load(
    path: str | os.PathLike[str],
    *,
    device: "str | torch.device" = "cpu",
    given: Mapping[str, Callable[..., Any]] | None = None,
    network: "torch.nn.Module | None" = None,
    activation: "Callable[[torch.Tensor], torch.Tensor] | None" = None,
) -> Any:
    """Open a saved `Solution` or `Solutions`. Nothing in it is run.

    A file holds no code, so Python functions in `given`, and a `network` or an `activation` of
    your own, are passed again. Raises `FileError` if it is damaged or from a newer symde.
    """
    from symde.results import storing

    return storing.load(path, given or {}, network, activation, device)
