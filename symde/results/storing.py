"""Saving one solution or many, and opening them again."""

import json
import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from symde.compiler.binding import Binding
from symde.files.container import Contents, floats, read, write
from symde.files.ensemble import pack_ensemble, unpack_ensemble
from symde.files.members import pack_members, unpack_member
from symde.files.migrations import migrated
from symde.files.problems import pack_problem
from symde.files.saving import Reader, joined, pack, part
from symde.networks.mlp import Activation
from symde.problem import parameters
from symde.problem.model import Problem
from symde.problem.rows import MOST_ROWS
from symde.results.ensemble import Batched, BatchedSolutions
from symde.results.solution import Solution
from symde.results.solutions import Lazy, Solutions
from symde.training.settings import usable_device

# So many members of a file are kept once they have been made.
KEPT = 1024


def save(solutions: Solutions, path: str | os.PathLike[str]) -> None:
    """A batch's members are written as its one network, and the others each by itself."""
    each, rows = solutions.each, torch.tensor(solutions.rows, device="cpu")
    is_alone, parts = np.ones(len(rows), dtype=bool), {}
    if isinstance(solutions, BatchedSolutions) and not solutions._is_single.all():
        batch, is_alone = solutions._batch, solutions._is_single
        together = solutions.rows[~is_alone]
        parts["problem"] = pack_problem(batch.problem(int(together[0])), each)
        parts["batch"] = pack_ensemble(batch.network, torch.from_numpy(together))
        parts["batch"].tensors["errors"] = floats(batch.errors[together])
    alone = map(solutions.__getitem__, np.flatnonzero(is_alone).tolist())
    members = pack_members(pack(own.problem, own.fit, each) for own in alone)
    table = {"rows": rows, "is_alone": torch.from_numpy(is_alone)}
    for index, column in enumerate(torch.tensor(own, device="cpu") for own in each.values()):
        table[f"each/{index}"] = torch.view_as_real(column) if column.is_complex() else column
    write(path, joined(table=Contents({"each": [*each]}, table), members=members, **parts))


def load(
    path: str | os.PathLike[str],
    functions: Mapping[str, Callable[..., Any]],
    module: nn.Module | None,
    activation: Activation | None,
    device: str | torch.device,
) -> Solution | Solutions:
    reader = Reader(os.fspath(path), functions, module, activation, usable_device(device))
    with torch.inference_mode(False):
        contents = migrated(*read(path))
    with reader.reading():
        if "members" in contents.header:
            return _solutions(reader, contents)
        problem, fit = reader.problem(contents, {}), reader.fit(contents)
    with torch.inference_mode(False):
        return Solution(problem, fit)


def _solutions(reader: Reader, contents: Contents) -> Solutions:
    (header, table), members = part(contents, "table"), part(contents, "members")
    rows, is_alone = table["rows"].numpy(), table["is_alone"].numpy()
    columns = (table[f"each/{index}"] for index in range(len(header["each"])))
    columns = (torch.view_as_complex(own) if own.ndim == 2 else own for own in columns)
    each = {name: own.numpy() for name, own in zip(header["each"], columns, strict=True)}
    places = np.flatnonzero(is_alone)
    if {own.shape for own in (is_alone, *each.values())} != {rows.shape}:
        raise ValueError("The columns differ in length.")
    if len(places) != len(members.tensors["kinds"]):
        raise ValueError("Members are missing.")
    problems: dict[str, Problem] = {}

    @lru_cache(maxsize=KEPT)
    def member(index: int) -> Solution:
        with reader.reading():
            own = unpack_member(members, index)
            # Modes share their problem, which is then read once.
            is_shared = not (each or part(own, "problem").tensors)
            if (key := json.dumps(own.header["problem"])) not in problems or not is_shared:
                problems[key] = reader.problem(own, _values(each, places[index]))
            return Solution(problems[key], reader.fit(own))

    alone = Lazy(len(places), member)
    if len(places):  # A wrong argument should show at once.
        member(0)
    if is_alone.all():
        return Solutions(alone, rows, each)
    singles = dict(zip(rows[places].tolist(), alone, strict=True))
    together = {name: own[~is_alone] for name, own in each.items()}
    return BatchedSolutions(
        _batch(reader, contents, rows[~is_alone], together), singles, rows, each
    )


def _batch(reader: Reader, contents: Contents, rows: NDArray, each: dict[str, NDArray]) -> Batched:
    if not 0 <= rows.min() <= rows.max() < MOST_ROWS:
        raise ValueError("A row is out of range.")

    def by_row(column: NDArray, absent: float = 0) -> NDArray:
        whole = np.full(rows.max() + 1, absent, dtype=column.dtype)
        whole[rows] = column
        return whole

    columns, first = (
        {k: by_row(own) for k, own in each.items()},
        reader.problem(contents, _values(each, 0)),
    )
    complex_ = [name for name, own in each.items() if own.dtype == complex]
    open_ = parameters.opened(first, each)
    numbers = {
        key: torch.tensor(half, dtype=torch.float64, device=reader.device)
        for name, own in columns.items()
        for key, half in zip(
            parameters.parts(name, name in complex_), (own.real, own.imag), strict=False
        )
    }

    @lru_cache(maxsize=KEPT)
    def problem(row: int) -> Problem:
        if complex_:
            return reader.problem(contents, _values(columns, row))
        return parameters.closed(open_, parameters.numbers_of(_values(columns, row)))

    own, fields = part(contents, "batch"), len(first.columns[1])
    network = unpack_ensemble(own, torch.from_numpy(rows), fields, reader.device)
    errors = by_row(own.tensors["errors"].numpy(), np.inf)
    return Batched(network, errors, open_, Binding(numbers), False, problem)


def _values(columns: Mapping[str, NDArray], index: int) -> dict[str, Any]:
    return {name: own[index].item() for name, own in columns.items()}
