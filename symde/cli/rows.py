"""The table of --each: a column for each name, and a row for each member."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.problem.data import UNIT, plain_heading, read_number
from symde.problem.decoding import NOT_UTF8, UNREAD
from symde.problem.sheets import Cells, DataFile, read_sheet


def read_each(file: DataFile, text: str) -> dict[str, NDArray]:
    """Columns of words are notes. Any column of numbers must be a name in the `text`."""
    words = {plain_heading(word) for word in re.findall(r"[^\W\d]\w*", text)}

    def is_header(cells: Sequence[str]) -> bool:
        return any(_name(cell) in words for cell in cells)

    if not (sheet := read_sheet(file, is_header)) or not sheet.lines:
        raise ProblemError(
            f"{file.name} needs a header that spells names as the problem does, and a row of "
            "numbers for each member."
        )
    columns: dict[str, int] = {}
    for index, heading in enumerate(sheet.header):
        cells = [line[index].replace(",", ".") for line in sheet.lines.values() if line[index:]]
        if (name := _name(heading)) in columns:
            raise ProblemError(f"{file.name} has two columns named {name}.")
        if name in words:
            columns[name] = index
        elif name and any(np.isfinite(read_number(cell)) for cell in cells):
            fault = (
                f"the file {NOT_UTF8}" if UNREAD in name else "correct it, or delete the column."
            )
            raise ProblemError(f"{heading} in {file.name} is no name in the problem: {fault}")
    found = sheet.cells(columns)
    return {name: _numbers(found, name) for name in columns}


def _name(heading: str) -> str:
    return UNIT.sub("", plain_heading(heading))


def _numbers(cells: Cells, name: str) -> NDArray:
    """Whole numbers stay whole, since they may count something."""
    values = np.array([*map(read_number, cells.columns[name])])
    for index in np.flatnonzero(~np.isfinite(values)).tolist():
        text = str(cells.columns[name][index]).strip()
        raise ProblemError(f'{cells.place(index)}: {name} is "{text}", and must be a real number.')
    return (
        values.astype(int)
        if (values == values.round()).all() and abs(values).max() < 2**53
        else values
    )
