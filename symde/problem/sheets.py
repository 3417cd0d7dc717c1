"""CSV files as spreadsheets and people save them."""

import csv
import io
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from symde.errors import ProblemError

DELIMITERS = ";\t,|"
MARKED = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """Cells by name, and the words that tell the user which row this is."""

    place: str
    cells: Mapping[str, str]


@dataclass(frozen=True)
class Sheet:
    """A header, and the cells of the lines below it by their number."""

    name: str
    delimiter: str
    header: Sequence[str]
    lines: Mapping[int, Sequence[str]]

    def rows(self, columns: Mapping[str, int]) -> list[Row]:
        rows = []
        for number, cells in self.lines.items():
            place = f"Row {number} of {self.name}"
            if any(cells[len(self.header) :]):
                raise ProblemError(
                    f"{place} has {len(cells)} cells, and the header has {len(self.header)}. "
                    'If numbers have decimal commas, separate the cells with ";".'
                )
            padded = [*cells, *[""] * len(self.header)]
            rows.append(Row(place, {name: padded[index] for name, index in columns.items()}))
        return rows


def read_sheet(
    path: str | os.PathLike[str], is_header: Callable[[Sequence[str]], bool]
) -> Sheet | None:
    """The table under the header, split by the delimiter that the header uses."""
    import chardet

    try:
        raw = Path(path).expanduser().read_bytes()
        text = raw.decode(chardet.detect(raw)["encoding"] or "utf-8", errors="replace")
        tables = {delimiter: _lines(text, delimiter) for delimiter in DELIMITERS}
    except (OSError, csv.Error) as error:
        raise ProblemError(f"The data cannot be read: {error}") from None
    sheets = []
    for delimiter, lines in tables.items():
        for number in (number for number, cells in lines.items() if is_header(cells)):
            below = {n: c for n, c in lines.items() if n > number and not c[0].startswith("# ")}
            # A title may name the unknowns too, but then the header follows it, not a reading.
            if not is_header(next(iter(below.values()), ())):
                sheets.append(Sheet(Path(path).name, delimiter, lines[number], below))
                break
    return min(sheets, key=lambda sheet: len(sheet.lines), default=None)


def with_decimal_points(rows: Sequence[Row], delimiter: str) -> list[Row]:
    """The rows with points for their decimal commas, if the file leaves no doubt about them."""
    marked: dict[str, list[tuple[Row, str]]] = {".": [], ",": []}
    for row in rows:
        for cell in row.cells.values():
            if match := MARKED.fullmatch(cell):
                marked[match[1]].append((row, cell))
    if all(marked.values()):
        (row, cell), (_, other) = (found[0] for found in sorted(marked.values(), key=len))
        raise ProblemError(
            f"{row.place} has {cell}, and another cell has {other}. "
            "Use one decimal mark throughout, and no thousands separator."
        )
    # Semicolons come from the countries in which a point groups thousands.
    doubtful = marked[","] or (marked["."] if delimiter == ";" else [])
    if doubtful and all(THOUSANDS.fullmatch(cell) for _, cell in doubtful):
        row, cell = doubtful[0]
        raise ProblemError(
            f"{row.place}: {cell} is ambiguous. Write {cell[:-4]}{cell[-3:]} if the mark groups "
            f"thousands, or {cell}0 if it is the decimal mark."
        )
    return [Row(row.place, {n: _pointed(c) for n, c in row.cells.items()}) for row in rows]


def _pointed(cell: str) -> str:
    return cell.replace(",", ".") if MARKED.fullmatch(cell) else cell


def _lines(text: str, delimiter: str) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return {number: cells for number, cells in lines if any(cells)}
