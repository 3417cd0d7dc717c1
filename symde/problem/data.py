"""Measurements, from a mapping of arrays, a DataFrame, a CSV file or a workbook."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.language.nodes import Value, find
from symde.language.pasted.characters import GREEK_RULES, SIGN_RULES
from symde.language.source import Source
from symde.language.tree import Node
from symde.problem.decoding import NOT_UTF8, UNREAD, decode
from symde.problem.expressions.reader import Reader
from symde.problem.model import Measurements, Problem, Unknown, Variable, carry_out
from symde.problem.sheets import Cells, DataFile, fetched, read_sheet

GAPS = {"", "-", "na", "<na>", "n/a", "#n/a", "nan", "none", "null"}
# A point may miss an end by this part of the end's size, as pi does when written to 7 digits.
SLACK = 1e-6
UNIT = re.compile(r"(\(.*\)|\[.*\])$")


@dataclass(frozen=True)
class Columns:
    """Finds the columns of a problem's names among the headings of a table."""

    variables: Sequence[Variable]
    functions: Sequence[Unknown]

    def find(self, headings: Sequence[Any]) -> dict[str, int]:
        """The column of each name that has one. A heading that is spelt exactly comes first."""
        names = [v.name for v in self.variables] + [u.name for u in self.functions]
        plain = [plain_heading(heading) for heading in headings]
        plain = [text if text in names else UNIT.sub("", text) for text in plain]
        found: dict[str, int] = {}
        for name in names:
            alike = [
                index
                for index, text in enumerate(plain)
                if text == name
                or (name not in plain and text not in names and text.lower() == name.lower())
            ]
            if len(alike) > 1:
                raise ProblemError(
                    f"In the data, columns {alike[0] + 1} and {alike[1] + 1} could both be "
                    f"{name}. Rename one of them."
                )
            if alike and alike[0] in found.values():
                raise ProblemError(
                    f"In the data, the column {headings[alike[0]]} could be {name} or another "
                    "name. Spell it as the problem does."
                )
            if alike:
                found[name] = alike[0]
        return found

    def is_header(self, cells: Sequence[str]) -> bool:
        if sum(map(bool, cells)) < 2:
            return False
        words = {UNIT.sub("", plain_heading(cell)).lower() for cell in cells}
        return any(u.name.lower() in words for u in self.functions)

    def wanted(self) -> str:
        unknowns = " or ".join(unknown.name for unknown in self.functions)
        variables = ", ".join(variable.name for variable in self.variables)
        return f"They need a column named {unknowns}, and one for each variable: {variables}."


def with_measurements(problem: Problem, data: Any, reader: Reader) -> Problem:
    """A column may be named after an unknown, or after a definition that reads one."""
    defined = dict(_observables(reader))
    if not (isinstance(data, tuple) and {type(each) for each in data} == {Measurements}):
        others = (Unknown(name, problem.variables_in(own)) for name, own in defined.items())
        data = read_measurements(data, problem.variables, [*problem.unknowns, *others])
    measurements = (replace(own, expression=defined.get(own.name)) for own in data)
    return replace(problem, measurements=tuple(measurements))


def _observables(reader: Reader) -> Iterator[tuple[str, sympy.Expr]]:
    for name, definition in reader.names.definitions.items():
        with suppress(ProblemError), reader.demands.apart():
            expression = carry_out(reader.scalar(Node("name", definition.span, text=name)))
            is_plain = expression.free_symbols <= {*reader.names.variables.values()}
            if is_plain and any(own.point for own in find(expression, Value)):
                yield name, expression


def read_measurements(
    data: Any, variables: Sequence[Variable], unknowns: Sequence[Unknown]
) -> tuple[Measurements, ...]:
    """The readings of each unknown function that has any. Gaps and other columns are left out."""
    columns = Columns(variables, [unknown for unknown in unknowns if unknown.variables])
    if isinstance(data := fetched(data), DataFile):
        cells = _from_file(data, columns)
    elif hasattr(data, "keys") and getattr(data, "ndim", 2) == 2:
        cells = _from_arrays(data, columns)
    elif isinstance(data, list | tuple):
        raise ProblemError("A list of experiments goes to solve. Here, pass one of them.")
    else:
        raise ProblemError(
            "data must be a mapping of arrays, a DataFrame or the path of a CSV or .xlsx file, "
            f"not {type(data).__name__}."
        )
    measurements = []
    for unknown in columns.functions:
        if unknown.name not in cells.columns:
            continue
        own = [variable for variable in variables if variable.symbol in unknown.variables]
        if missing := [v.name for v in own if v.name not in cells.columns]:
            raise ProblemError(f"The data give {unknown.name}, but have no column {missing[0]}.")
        if (readings := _readings(cells, unknown.name, own)).values:
            measurements.append(readings)
    if not measurements:
        raise ProblemError(f"The data hold no reading of an unknown. {columns.wanted()}")
    return tuple(measurements)


def plain_heading(heading: Any) -> str:
    """With Greek letters by their names, as the problem has them."""
    text = str(heading)
    text = text if text.isascii() else Source.of(text).rewrite(SIGN_RULES + GREEK_RULES)
    return "".join(text.split()).lstrip("#")


def _from_file(file: DataFile, columns: Columns) -> Cells:
    """Bytes that are not UTF-8 may stand where they cannot matter: in titles, units and notes."""
    sheet = read_sheet(file, columns.is_header)
    if sheet is None:
        is_doubtful = not file.is_workbook and UNREAD in decode(file.raw)
        doubt = f" If they have, the file {NOT_UTF8}" * is_doubtful
        raise ProblemError(f"The data in {file.name} have no header. {columns.wanted()}{doubt}")
    found = columns.find(sheet.header)
    if len(found) < len(columns.variables) + len(columns.functions):
        for heading in (each for each in sheet.header if UNREAD in UNIT.sub("", each)):
            raise ProblemError(f"The heading {heading} cannot be read: {file.name} {NOT_UTF8}")
    return sheet.cells(found)


def _from_arrays(data: Any, columns: Columns) -> Cells:
    if any(getattr(getattr(data, "index", None), "names", ())):
        data = data.reset_index(drop=set(data.index.names) <= set(data.keys()))
    headings = list(data.keys())
    arrays = {}
    for name, index in columns.find(headings).items():
        column = data[headings[index]]
        arrays[name] = np.array(column.tolist() if hasattr(column, "tolist") else column, object)
    try:
        cells = [array.ravel().tolist() for array in np.broadcast_arrays(*arrays.values())]
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ProblemError(f"The columns of the data differ in length: {shapes}.") from None
    return Cells(dict(zip(arrays, cells, strict=True)), "Row {} of the data (from 0)".format)


def _readings(cells: Cells, name: str, variables: Sequence[Variable]) -> Measurements:
    values = _numbers(cells, name, range(len(cells.columns[name])))
    rows = np.flatnonzero(~np.isnan(values)).tolist()
    coordinates = (_coordinates(cells, variable, rows).tolist() for variable in variables)
    return Measurements(name, tuple(zip(*coordinates, strict=True)), tuple(values[rows].tolist()))


def _ends(variable: Variable) -> tuple[float, float]:
    """An end that is still to be found bounds nothing."""
    low, high = variable.low, variable.high
    return float(low) if low.is_number else -math.inf, float(high) if high.is_number else math.inf


def _coordinates(cells: Cells, variable: Variable, rows: Sequence[int]) -> NDArray[np.float64]:
    name, (low, high) = variable.name, _ends(variable)
    values = _numbers(cells, name, rows)
    for index in np.flatnonzero(np.isnan(values)).tolist():
        raise ProblemError(f"{cells.place(rows[index])} has a reading, but no value of {name}.")
    slack = SLACK * min(high - low, max(abs(end) for end in (0, low, high) if math.isfinite(end)))
    for index in np.flatnonzero((values < low - slack) | (values > high + slack)).tolist():
        raise ProblemError(
            f"{cells.place(rows[index])}: {name} = {values[index]:.15g} is outside its range "
            f"[{low:.15g}, {high:.15g}]. Widen the range, or leave the row out."
        )
    return values.clip(low, high)


def _numbers(cells: Cells, name: str, rows: Sequence[int]) -> NDArray[np.float64]:
    """Some rows of a column, with NaN for a gap."""
    column = cells.columns[name]
    values = np.array([read_number(column[row]) for row in rows], dtype=float)
    for index in np.flatnonzero(np.isinf(values)).tolist():
        place, text = cells.place(rows[index]), str(column[rows[index]]).strip()
        advice = "Leave a cell empty where there is no reading."
        if UNREAD in text:
            advice = f"The file {NOT_UTF8}"
        elif text.startswith("="):
            advice = "To compute its formulas, open the file in a spreadsheet and save it."
        raise ProblemError(
            f'{place}: {name} is "{text}", which is not a finite real number. {advice}'
        )
    return values


def read_number(cell: object) -> float:
    """NaN for a gap, and infinite for anything else that is no finite real number."""
    if isinstance(cell, float):
        return cell
    text = str(cell)
    try:
        # Python alone would read 1_5 as 15.
        return math.inf if "_" in text else float(text.replace("−", "-"))
    except ValueError:
        return math.nan if text.strip().lower() in GAPS else math.inf
