import datetime
import os
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy

import symde
from symde import ProblemError
from symde.problem.data import read_measurements
from symde.problem.model import Measurements, Unknown, Variable

t = sympy.Symbol("t", real=True)
READINGS = (Measurements("B", ((0.5,), (2.0,)), (1.25, -3.0)),)


def read(data, names="AB"):
    unknowns = [*(Unknown(name, (t,)) for name in names), Unknown("k", ())]
    return read_measurements(data, [Variable(t, sympy.S.Zero, sympy.pi)], unknowns)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "run.csv").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "data",
    [
        {"t": [0.5, 1, 2], "B": [1.25, None, -3], "who": "Ann"},
        {"t": np.array([0.5, 1, 2]), "B": np.array([1.25, np.nan, -3]), "A": np.nan},
        {"t": [0.5, 1, 2], "B": np.ma.masked_greater([1.25, 99, -3], 9)},
        pd.DataFrame({" T": [0.5, 1, 2], "b": pd.array([1.25, pd.NA, -3])}),
        pd.DataFrame({"t": [0.5, 2], "B": [1.25, -3]}).set_index("t"),
    ],
)
def test_arrays_and_frames_may_have_gaps(data):
    assert read(data) == READINGS


@pytest.mark.parametrize(
    "text",
    [
        "t,B\n0.5,1.25\n2,-3",
        "t;B\r\n0,5;1,25\r\n2;-3\r\n",
        "t\tB\r0.5\t1.25\r2\t−3\r",
        't,B\n"0,5","1,25"\n2,-3e0\n',
        "\ufefft,B\n0.5,1.25\n2,-3\n",
        "Decay of A, B\n\nt,B\n0.5,1.25\n2,-3\n",
        "sep=;\nRun 7;;\nt;B;\n\n0.5;1.25;\n;;\n2;-3;\n",
        'note,B,t,A\n"cold, wet",1.25,0.5,\nlost,,1,n/a\n,-3,2\n',
        " T (s) , b [mg] \n0.5 , 1.25\n2, -3\n",
        "# t,B\n0.5,1.25\n# moved the probe\n2,-3\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, text):
    assert read(saved(text)) == READINGS


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_the_encodings_of_windows_are_read(saved, encoding):
    assert read(str(saved("Température\nt (µs),B\n0.5,1.25\n2,-3\n", encoding))) == READINGS


def test_letter_case_tells_time_from_temperature(saved):
    assert read(saved("T,t\n20,1\n"), "T") == (Measurements("T", ((1.0,),), (20.0,)),)


def test_a_rounded_end_is_the_end():
    assert read({"t": [3.141593], "A": [1]})[0].points == ((np.pi,),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,B\n1,2\n\n2,high\n", 'Row 4 of run.csv: B is "high"'),
        ("t,B\n1,inf\n", "Row 2 .* not a finite"),
        ("t,B\n1,2\n4,2\n", "Row 3 .* t = 4 is outside"),
        ("t,B\n,2\n", "Row 2 .* no value of t"),
        ("t,B\n0,5,1,25\n", "Row 2 .* 4 cells.*decimal commas"),
        ("t;B\n1;1,250\n", "Row 2 .* 1,250 is ambiguous"),
        ("t;B\n0,5;1,5\n1;1.250\n", "Row 3 .* one decimal mark"),
        ("t,B,B\n1,2,3\n", "columns 2 and 3"),
        ("time,B\n1,2\n", "no column t"),
        ("1,2\n2,3\n", "no header.*A or B"),
        ("t,B\n", "no reading"),
        ("", "no header"),
    ],
)
def test_a_doubtful_file_is_refused_with_row_and_cause(saved, text, message):
    with pytest.raises(ProblemError, match=message):
        read(saved(text))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"t": [1, 2], "B": [1, 2, 3]}, "differ in length"),
        ({"t": [1, 2], "B": [1, 2j]}, "Row 1 .* real"),
        ({"t": [1], "k": [1]}, "no reading"),
        ([1, 2], "list of experiments"),
        ("no-such-file.csv", "cannot be read"),
    ],
)
def test_other_faulty_data_are_refused(data, message):
    with pytest.raises(ProblemError, match=message):
        read(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_greek_heading_and_a_typeset_minus_are_read(saved, encoding):
    text = "\ufeff" * (encoding == "utf-16-be") + "t,θ (°C),A\n1,−2,\n"
    expected = (Measurements("theta", ((1.0,),), (-2.0,)),)
    assert read(saved(text, encoding), ["A", "theta"]) == expected


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("t,A,θ\n1,2,3\n", "cp1253"),
        ("t,θ\n1,2\n", "cp1253"),
        ("t,A\n1,–2\n", "cp1252"),
        ("t,A\n1,2\n", "utf-16-le"),
    ],
)
def test_no_encoding_is_guessed_where_it_matters(saved, text, encoding):
    with pytest.raises(ProblemError, match="Save it as UTF-8"):
        read(saved(text, encoding), ["A", "theta"])


@pytest.fixture
def workbook(tmp_path):
    def save(hidden=(), **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "run.xlsx")
        return path

    return save


PLAIN = [["t", "B"], [0.5, 1.25], [2, -3]]


@pytest.mark.parametrize(
    "rows",
    [
        PLAIN,
        [
            ["Decay of A", "B"],
            [],
            [None, "T (s)", "b [mg]"],
            [None, 0.5, 1.25],
            [None, 2, -3, "ok"],
        ],
        [["t", "B"], ["0,5", " 1,25"], [1, "#N/A"], [3], ["# moved", "it"], ["2", "−3"]],
    ],
)
def test_a_workbook_reads_as_a_csv_file_does(workbook, rows):
    assert read(workbook(["old"], notes=[["By Ann"]], old=PLAIN[:2], new=rows)) == READINGS


def test_a_formula_gives_its_stored_value_whatever_size_the_sheet_claims(workbook, tmp_path):
    path = workbook(run=[["t", "B"], [0.5, "=5/4"], [1, '=""'], [2, -3]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "computed", "w") as new:
        for name in old.namelist():
            xml = old.read(name).replace(b"5/4</f><v />", b"5/4</f><v>1.25</v>")
            xml = xml.replace(b'r="B3"', b'r="B3" t="str"').replace(b'"A1:B4"', b'"A1:B2"')
            new.writestr(name, xml)
    assert read(tmp_path / "computed") == READINGS


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#DIV/0!", 'Row 5 of run.xlsx, sheet "run": B is "#DIV/0!"'),
        (datetime.date(2024, 5, 1), "2024-05-01"),
        (True, "not a finite"),
        ("=B2*2", "compute its formulas"),
        ("1,250", "one decimal mark"),
    ],
)
def test_a_doubtful_cell_of_a_workbook_is_refused(workbook, cell, message):
    with pytest.raises(ProblemError, match=message):
        read(workbook(run=[*PLAIN, [], [3, cell]]))


def test_a_doubtful_workbook_is_refused(workbook):
    with pytest.raises(ProblemError, match='several sheets: "one", "two"'):
        read(path := workbook(one=PLAIN, two=PLAIN))
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ProblemError, match=r"cannot be read as an \.xlsx"):
        read(path)


def test_a_pipe_serves_a_text_that_is_read_twice():
    reader, writer = os.pipe()
    os.write(writer, b"t,u\n1,2\n")
    os.close(writer)
    with open(reader):
        compiled = symde.compile(
            "u' = -k*u; k ~ 1; mean(u) = 0; t in [0, 1]", data=f"/dev/fd/{reader}"
        )
    assert compiled.problem.measurements[0].values == (2,)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('0,3,"dry\n1,1.5,wet\n2,0.7,wet\n', "Row 2 .* quotation mark"),
        ('0,3,dry\n0.5,2,"\n1,1.5,"\n2,0.7,wet\n', "Row 3 .* quotation mark"),
        ("0,3,dry\n1,1_5,wet\n", 'Row 3 .* "1_5"'),
    ],
)
def test_a_slip_of_the_hand_loses_or_changes_no_reading(tmp_path, rows, message):
    (path := tmp_path / "decay.csv").write_text("t,y,note\n" + rows)
    with pytest.raises(ProblemError, match=message):
        symde.parse("y' = -k*y; k ~ 1; t in [0, 2]", data=path)


def test_a_quoted_note_may_have_several_lines(tmp_path):
    (path := tmp_path / "decay.csv").write_text('t,y,note\n0,3,"dry,\nthen 2, wet"\n1,1.5,\n')
    problem = symde.parse("y' = -k*y; k ~ 1; t in [0, 2]", data=path)
    assert problem.measurements[0].values == (3, 1.5)


def test_the_zero_that_stands_in_for_a_formula_is_no_reading(workbook, tmp_path):
    path = workbook(run=[["t", "B"], [0.5, "=5/4"], [2, -3]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "stale", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"5/4</f><v />", b"5/4</f><v>0</v>"))
    with pytest.raises(ProblemError, match="=5/4"):
        read(tmp_path / "stale")
