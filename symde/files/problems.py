"""A problem in a file: its text, and all that was passed beside the text except code."""

import inspect
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import torch

from symde.errors import FileError, ProblemError
from symde.files.container import Contents, floats
from symde.meshing.solids import Solid
from symde.problem.arrays import as_array
from symde.problem.build import read
from symde.problem.model import Measurements, Problem, Table
from symde.problem.tables import GridTable, grid_table


class AbsentFunction:
    """Has the signature of a given function, which is all that reading the text needs."""

    def __init__(self, name: str, parameters: list[tuple[str, str, bool]]) -> None:
        self.name, empty = name, inspect.Parameter.empty
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(
                    own, getattr(inspect.Parameter, kind), default=None if optional else empty
                )
                for own, kind, optional in parameters
            ]
        )

    def __call__(self, *_: Any) -> Any:
        raise LookupError(
            "a saved solution holds no code. Pass the function again, in Python:  "
            f"symde.load(path, given={{{self.name!r}: ...}})"
        )


def pack_problem(problem: Problem, varied: Collection[str] = ()) -> Contents:
    tables = {name: f for name, f in problem.functions.items() if isinstance(f, Table)}
    grids = {name: f for name, f in problem.functions.items() if isinstance(f, GridTable)}
    header: dict[str, Any] = {
        "text": problem.text,
        "edition": problem.edition,
        "names": names_of(problem),
        "numbers": {
            name: [str(part) for part in value.as_real_imag()]
            for name, value in problem.numbers.items()
            if name not in varied
        },
        "tables": {name: table.interpolant for name, table in tables.items()},
        "functions": {
            name: _parameters(f)
            for name, f in problem.functions.items()
            if name not in {*tables, *grids}
        },
        "grids": {name: own.names for name, own in grids.items()},
        "measured": [each.name for each in problem.measurements],
    }
    tensors = {f"table/{name}": floats([table.xs, table.ys]) for name, table in tables.items()}
    for name, grid in grids.items():
        columns = enumerate((grid.values, *grid.axes))
        tensors |= {f"grid/{name}/{index}": floats(own) for index, own in columns}
    if problem.arrays:
        header["arrays"] = [*problem.arrays]
    for name, array in problem.arrays.items():
        tensors[f"array/{name}"] = floats(np.stack([array.real, array.imag]))
    packed = {name: solid.packed() for name, solid in problem.given_solids.items()}
    header["solids"] = {name: facts for name, (facts, _) in packed.items()}
    for name, (_, arrays) in packed.items():
        tensors |= {f"solid/{name}/{key}": torch.from_numpy(own) for key, own in arrays.items()}
    for each in problem.measurements:
        tensors[f"data/{each.name}"] = torch.column_stack(
            [floats(each.points), floats(each.values)]
        )
    return Contents(header, tensors)


def unpack_problem(
    contents: Contents, functions: Mapping[str, Callable[..., Any]], varied: Mapping[str, Any]
) -> Problem:
    header, tensors = contents
    for name, function in functions.items():
        if name not in header["functions"] or not callable(function):
            listed = ", ".join(header["functions"]) or "it has none"
            raise ProblemError(
                f"load takes in given only the Python functions that the problem was solved with "
                f"({listed}), not this {name}. To change a value, solve again:  "
                "symde.solve(start=sol, given=...)"
            )
    given: dict[str, Any] = {name: _number(*parts) for name, parts in header["numbers"].items()}
    for name, interpolant in header["tables"].items():
        xs, ys = tensors[f"table/{name}"].tolist()
        given[name] = Table(tuple(xs), tuple(ys), interpolant)
    for name, names in header.get("grids", {}).items():
        values = tensors[f"grid/{name}/0"]
        axes = (tensors[f"grid/{name}/{axis + 1}"] for axis in range(values.ndim))
        given[name] = grid_table(name, [*axes, values], tuple(names))
    for name in header.get("arrays", ()):
        real, imaginary = tensors[f"array/{name}"].numpy()
        given[name] = as_array(name, real + 1j * imaginary, True, True)
    given |= {name: AbsentFunction(name, own) for name, own in header["functions"].items()}
    for name, facts in header.get("solids", {}).items():
        prefix = f"solid/{name}/"
        own = (key for key in tensors if key.startswith(prefix))
        arrays = {key.removeprefix(prefix): tensors[key].numpy() for key in own}
        try:
            given[name] = Solid.unpacked(facts, arrays)
        except (KeyError, TypeError, ValueError):
            raise FileError(f"The file is damaged: the shape {name} cannot be read.") from None
    data = tuple(
        Measurements(name, tuple(map(tuple, rows[:, :-1].tolist())), tuple(rows[:, -1].tolist()))
        for name in header["measured"]
        for rows in [tensors[f"data/{name}"]]
    )
    return read(header["text"], {**given, **functions, **varied}, data or None, header["edition"])


def names_of(problem: Problem) -> dict[str, list[str]]:
    """What the network's columns mean. The text must still give these when it is read again."""
    return dict(zip(("variables", "outputs"), problem.columns, strict=True))


def _number(real: str, imaginary: str) -> Fraction | complex:
    parts = Fraction(real), Fraction(imaginary)
    return complex(*map(float, parts)) if parts[1] else parts[0]


def _parameters(function: Any) -> list[tuple[str, str, bool]]:
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return [("arguments", "VAR_POSITIONAL", False)]
    return [(p.name, p.kind.name, p.default is not p.empty) for p in listed]
