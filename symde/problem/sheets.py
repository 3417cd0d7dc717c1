"""CSV files and workbooks, as spreadsheets and people save them."""

import csv
import io
import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from symde.errors import ProblemError
from symde.problem.decoding import NOT_UTF8, decode

DELIMITERS = ";\t,|"
MARKED = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?")
NUMBER = re.compile(r"\s*[-+−]?(\d*[.,])?\d+([eE][-+]?\d+)?\s*")
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
# How a workbook begins: an .xlsx as a zip archive, and an .xls as a compound file.
WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")

# The cells of the lines that hold any, by their number.
Lines = Mapping[int, Sequence[str]]
IsHeader = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class DataFile:
    """What a file holds. A text may be read in several ways, and a pipe gives its bytes once."""

    name: str
    raw: bytes

    @property
    def is_workbook(self) -> bool:
        return self.raw.startswith(WORKBOOKS)


def fetched(data: Any) -> Any:
    """The `DataFile` of a path. Other data stay as they are."""
    if not isinstance(data, str | os.PathLike):
        return data
    try:
        return DataFile(Path(data).name, Path(data).expanduser().read_bytes())
    except OSError as error:
        raise ProblemError(f"The data cannot be read: {error}") from None


@dataclass(frozen=True)
class Cells:
    """Columns of one length by name, and the words that tell the user which row an index is."""

    columns: Mapping[str, Sequence[object]]
    place: Callable[[int], str]


@dataclass(frozen=True)
class Sheet:
    """A header, and the lines below it. A workbook has no delimiter."""

    name: str
    delimiter: str
    header: Sequence[str]
    lines: Lines

    def cells(self, columns: Mapping[str, int]) -> Cells:
        """Those of some columns, with points for decimal commas."""
        numbers, width = list(self.lines), len(self.header)

        def place(index: int) -> str:
            return f"Row {numbers[index]} of {self.name}"

        for index, cells in enumerate(self.lines.values()):
            if self.delimiter and any(cells[width:]):
                raise ProblemError(
                    f"{place(index)} has {len(cells)} cells, and the header has {width}. "
                    'If numbers have decimal commas, separate the cells with ";".'
                )
        texts = {
            name: [cells[index] if index < len(cells) else "" for cells in self.lines.values()]
            for name, index in columns.items()
        }
        if self.delimiter != ";" and not any("," in "".join(each) for each in texts.values()):
            return Cells(texts, place)
        _check_decimal_marks(texts.values(), self.delimiter, place)
        return Cells({name: list(map(_pointed, each)) for name, each in texts.items()}, place)


def read_sheet(file: DataFile, is_header: IsHeader) -> Sheet | None:
    """The table under the header, or None if there is no header."""
    return (_from_workbook if file.is_workbook else _from_text)(file, is_header)


def _from_text(file: DataFile, is_header: IsHeader) -> Sheet | None:
    """The cells are split by the delimiter that the header uses."""
    if "\0" in (text := decode(file.raw)):
        raise ProblemError(f"{file.name} is no text or workbook, or it {NOT_UTF8}")
    try:
        tables = {mark: _lines(text, mark) for mark in DELIMITERS if mark in text + ","}
    except csv.Error as error:
        raise ProblemError(f"The data cannot be read: {error}") from None
    sheets = (_headed(file.name, mark, lines, is_header) for mark, lines in tables.items())
    sheet = min(filter(None, sheets), key=lambda sheet: len(sheet.lines), default=None)
    if sheet:
        _check_quotes(text, sheet)
    return sheet


def _check_quotes(text: str, sheet: Sheet) -> None:
    """A stray quotation mark, such as a ditto, would make one cell of the rows that follow it."""
    reader, number = _reader(text, sheet.delimiter), 1
    for cells in reader:
        for line in (line for cell in cells if "\n" in cell for line in cell.split("\n")):
            if sum(bool(NUMBER.fullmatch(part)) for part in line.split(sheet.delimiter)) > 1:
                raise ProblemError(
                    f'Row {number} of {sheet.name} has a quotation mark (") that takes in the '
                    "readings below it. Remove the mark, or close it on its own line."
                )
        number = reader.line_num + 1


def _from_workbook(file: DataFile, is_header: IsHeader) -> Sheet | None:
    try:
        tables = _worksheets(file.raw)
    except Exception as error:  # Each layer of a damaged workbook raises a kind of its own.
        raise ProblemError(
            f"{file.name} cannot be read as an .xlsx workbook ({error}). "
            "Save it as .xlsx, with no password, or as CSV."
        ) from None
    sheets = {
        title: sheet
        for title, lines in tables.items()
        if (sheet := _headed(f'{file.name}, sheet "{title}"', "", lines, is_header))
    }
    if len(sheets) > 1:
        titles = ", ".join(f'"{title}"' for title in sheets)
        raise ProblemError(
            f"{file.name} has data on several sheets: {titles}. "
            "Hide all but one, or put the readings on one sheet."
        )
    return next(iter(sheets.values()), None)


def _worksheets(raw: bytes) -> dict[str, Lines]:
    """The visible ones, by title."""
    from openpyxl import load_workbook

    tables: dict[str, Lines] = {}
    # Its warnings are of styles and extensions that would be lost if the workbook were saved.
    with warnings.catch_warnings(action="ignore"):
        books = [load_workbook(io.BytesIO(raw), True, data_only=each) for each in (True, False)]
        # Writers that cannot compute store zero for each formula, and ask Excel to compute it.
        is_stale = b'fullCalcOnLoad="1"' in ZipFile(io.BytesIO(raw)).read("xl/workbook.xml")
        for computed, typed in zip(*(book.worksheets for book in books), strict=True):
            if computed.sheet_state == "visible":
                # Some programs record a wrong size, which would cut the table short.
                computed.reset_dimensions()
                typed.reset_dimensions()
                rows = (
                    list(map(partial(_shown, is_stale), *pair))
                    for pair in zip(computed, typed, strict=True)
                )
                tables[computed.title] = {n: row for n, row in enumerate(rows, 1) if any(row)}
    return tables


def _shown(is_stale: bool, computed: Any, typed: Any) -> str:
    """A cell as text. A formula that was never computed shows itself, so that it is no gap."""
    is_pending = computed.value is None and computed.data_type == "n"
    is_pending |= is_stale and typed.data_type == "f" and computed.value == 0
    value = typed.value if is_pending else computed.value
    return "" if value is None else str(value).strip()


def _headed(name: str, delimiter: str, lines: Lines, is_header: IsHeader) -> Sheet | None:
    for number in (number for number, cells in lines.items() if is_header(cells)):
        below = {n: c for n, c in lines.items() if n > number and not c[0].startswith("# ")}
        # A title may name the unknowns too, but then the header follows it, not a reading.
        if not is_header(next(iter(below.values()), ())):
            return Sheet(name, delimiter, lines[number], below)
    return None


def _check_decimal_marks(
    columns: Iterable[Sequence[str]], delimiter: str, place: Callable[[int], str]
) -> None:
    """Refuse a file that leaves any doubt whether a mark is decimal or groups thousands."""
    marked: dict[str, list[tuple[int, str]]] = {".": [], ",": []}
    for row, cells in enumerate(zip(*columns, strict=True)):
        for cell in cells:
            if match := MARKED.fullmatch(cell):
                marked[match[1]].append((row, cell))
    if all(marked.values()):
        (row, cell), (_, other) = (found[0] for found in sorted(marked.values(), key=len))
        raise ProblemError(
            f"{place(row)} has {cell}, and another cell has {other}. "
            "Use one decimal mark throughout, and no thousands separator."
        )
    # Semicolons come from the countries in which a point groups thousands.
    doubtful = marked[","] or (marked["."] if delimiter == ";" else [])
    if doubtful and all(THOUSANDS.fullmatch(cell) for _, cell in doubtful):
        row, cell = doubtful[0]
        raise ProblemError(
            f"{place(row)}: {cell} is ambiguous. Write {cell[:-4]}{cell[-3:]} if the mark groups "
            f"thousands, or {cell}0 if it is the decimal mark."
        )


def _pointed(cell: str) -> str:
    return cell.replace(",", ".") if "," in cell and MARKED.fullmatch(cell) else cell


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _lines(text: str, delimiter: str) -> Lines:
    reader = _reader(text, delimiter)
    lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return {number: cells for number, cells in lines if any(cells)}
