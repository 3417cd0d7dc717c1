import pytest

from symde.errors import ProblemError
from symde.language.syntax import read_statements


def test_comments_blank_lines_and_separators_make_no_statements():
    assert len(read_statements("# title\r\n\r\na = 1;;  b = 2  # note; c = 3\r\n")) == 2


@pytest.mark.parametrize("text", ["a = 1 +\n 2", "a = (1\n + 2)", "a =  # why\n\n 2"])
def test_a_line_goes_on_after_an_operator_or_within_a_bracket(text):
    assert len(read_statements(text)) == 1


def test_an_error_shows_the_line_a_caret_and_what_was_expected():
    with pytest.raises(ProblemError) as caught:
        read_statements("a = 1\nb = 2 * / 3")
    line, caret, message = str(caught.value).splitlines()
    assert line == "line 2: b = 2 * / 3"
    assert caret.index("^") == line.index("/")
    assert "Expected a name, a number or an opening bracket" in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a = cos(1; b = 2", "never closed"),
        ("a = |b", "never closed"),
        ("a = b)", "Unexpected"),
        ("a = 2 -", "end of the statement"),
        ("a = 10 000", "operator"),
        ("a = b @ c", "Unexpected character"),
        ("x in 0, 1", "opening bracket"),
        ("a = " + "(" * 3000 + "1" + ")" * 3000, "nested too deeply"),
    ],
)
def test_malformed_text_is_refused(text, words):
    with pytest.raises(ProblemError, match=words):
        read_statements(text)


def test_time_is_a_keyword_only_in_a_declaration():
    kinds = [node.kind for node in read_statements("time s; time in [0, 1]; y' = time y")]
    assert kinds == ["time", "range", "claim"]
