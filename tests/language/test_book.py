"""Sentences, qualifiers, bare functions and the other forms of a book."""

import builtins
import contextlib
import runpy
from pathlib import Path

import pytest

import symde
from symde.errors import ProblemError
from symde.problem.revision import revised

WORDS = ["when", "with", "to", "from", "for", "if", "else", "dx", "round", "legendre", "xy"]
LINE = "; y(0) = 1; x in [0, 1]"
ROD = "u_t = u_xx; x, t in [0, 1]; u(x, 0) = 0\n"
SQUARE = "lap(u) = 1; x, y in [0, 1]; u = 0 on rest\n"


def same(book, plain, **given):
    assert str(symde.parse(book, given=given)) == str(symde.parse(plain, given=given))


@pytest.mark.parametrize(
    ("book", "plain"),
    [
        ("sin x cos x", "sin(x)*cos(x)"),
        ("sin x^2 + sin^2(x) y", "sin(x^2) + sin(x)^2*y"),
        ("sin x/2 + sin x*y", "sin(x)/2 + sin(x)*y"),
        ("sin cos x + ln|1 + y|", "sin(cos(x)) + log(abs(1 + y))"),
        (r"\sin 2\pi x \cos^2 3x", "sin(2*pi*x)*cos(3*x)^2"),
        ("2xy^2 + xe^x", "2*x*y^2 + x*exp(x)"),
        ("1 if x < 0.2 else y if x < 0.5 else 0", "where(x < 0.2, 1, where(x < 0.5, y, 0))"),
        ("y*(1 if x > 0.2 and x < 0.5 else 2)", "y*where(x > 0.2 and x < 0.5, 1, 2)"),
        ("legendre(2, x) + factorial(4) + round(2.5)", "3*x^2/2 - 1/2 + 26"),
    ],
)
def test_a_form_reads_as_its_plain_twin(book, plain):
    same(f"y' = {book}{LINE}", f"y' = {plain}{LINE}")


@pytest.mark.parametrize(
    ("book", "plain"),
    [
        (ROD + "u = 0 for x = 0, t > 0\nu_x = 1, x = 1", ROD + "u = 0 on x = 0; u_x = 1 on x = 1"),
        (ROD + "u|_{x=0} = u|_{x=1} = t", ROD + "u = t on x = 0; u = t on x = 1"),
        (ROD + "u = 0 on x = 0 and u(1, t) = t", ROD + "u = 0 on x = 0; u(1, t) = t"),
        (SQUARE + "u(x, 0) = 1, 0 < x < 0.5", SQUARE + "u(x, 0) = 1 on 0 < x < 0.5"),
        (SQUARE + "u = 1 on y = 0, x > 0.5", SQUARE + "u = 1 on y = 0 and x > 0.5"),
        (
            "u'' = 1, 0 < x < 1\nu'' = 2, 1 < x < 3\nu(0) = u(3) = 0",
            "u'' = 1 on 0 < x < 1; u'' = 2 on 1 < x < 3; u(0) = u(3) = 0; x in [0, 3]",
        ),
        (
            "y = 1 for -1 <= t <= 0\ny' = -y(t - 1) for 0 < t < 3",
            "y = 1 on -1 <= t <= 0; y' = -y(t - 1); t in [0, 3]",
        ),
        (
            "lap(u) = 1, 0 < x, y < 1, u = 0 on boundary",
            "lap(u) = 1; x, y in [0, 1]; u = 0 on boundary",
        ),
        (r"y' = y \quad y(0) = 1, \quad 0 < x < 1", "y' = y" + LINE),
        ("y' = y,\n  y(0) = 1\nfor x from 0 to 1.", "y' = y" + LINE),
        ("y dx - x dy = 0, x(1) = 2, y = 1..2", "y*x' - x = 0; x(1) = 2; y in [1, 2]"),
    ],
)
def test_a_sentence_reads_as_its_plain_twin(book, plain):
    same(book, plain)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y' = sin x y" + LINE, r"sin\(x\*y\) or as sin\(x\)\*y"),
        ("y' = sin^-1 x" + LINE, r"asin\(x\) or as 1/sin\(x\)"),
        ("y' = sin πx/2" + LINE, r"sin\(pi.?x/2\) or as"),
        ("y' = sinc(x)" + LINE, r"sin\(x\)/x or as sin\(pi\*x\)/\(pi\*x\)"),
        ("y' = 1/xy" + LINE, "two ways"),
        ("y' = 0,5" + LINE, r"0\.5"),
        ("y' = y, x < 0.5" + LINE, "cover"),
        ("y' = y|_{x=0}" + LINE, "same bar"),
        ("y' = lambertw(x - 1)" + LINE, "-1/e"),
        ("y' = legendre(10^9, x)" + LINE, "whole number"),
        (r"y' = \begin{cases} 1 & x < 0.2 \\ 2 & x > 0.6 \end{cases}" + LINE, "none of the cases"),
        (SQUARE + "u(x, 0) = 1, u(x, 1) = 2, x < 0.5", "two ways"),
        (ROD + "u|_{x=0} = u|_{x=1}", "same bar"),
        ("u_t = uxx, u(x, 0) = 0, u(0, t) = u(1, t) = 0, x, t in [0, 1]", "u_xx"),
    ],
)
def test_what_is_in_doubt_is_refused(text, words):
    with pytest.raises(ProblemError, match=words):
        symde.parse(text)


@pytest.mark.parametrize("name", WORDS)
def test_a_word_of_the_book_may_be_a_name(name):
    for text in (
        "y' = 2 NAME - y; NAME = 3" + LINE,
        "y' = 2 NAME - y, NAME = 3" + LINE,
        "y' = x NAME; NAME^3 + NAME = y" + LINE,
        "y' = NAME(x); NAME(s) = 1" + LINE,
    ):
        problem = symde.parse(text.replace("NAME", name))
        assert str(problem).replace(name, "w") == str(symde.parse(text.replace("NAME", "w")))


def test_an_error_points_at_what_was_typed():
    with pytest.raises(ProblemError) as caught:
        symde.parse("y′ = 2xy + sin πx + oops with y(0) = 1 for x from 0 to 1")
    line, carets = str(caught.value).splitlines()[:2]
    assert line[carets.index("^") : len(carets)] == "oops"


def test_an_expression_may_be_written_as_in_a_book():
    problem = symde.parse("y' = y" + LINE)
    plain = "where(x < 1, sin(x) + 2*x*y, 0)"
    assert problem.expression("sin x + 2xy if x < 1 else 0") == problem.expression(plain)


def test_a_definition_in_a_sentence_can_be_replaced():
    problem = symde.parse("y' = -ky with y(0) = 1, where k = 1 and x = 0..1")
    assert str(revised(problem, {"k": 2}, None)) == str(symde.parse("y' = -2y" + LINE))


def test_mutated_books_are_read_or_refused_and_never_run(monkeypatch):
    seeded = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/mutation/texts.py"))
    texts, mutated = seeded["TEXTS"], seeded["mutated"]
    for text in texts:
        symde.parse(text)
    imported, load = [], builtins.__import__
    monkeypatch.setattr(builtins, "__import__", lambda *a, **k: imported.append(a) or load(*a, **k))
    for seed in range(200):
        with contextlib.suppress(symde.SymdeError):
            symde.parse(mutated(seed))
    for text in texts:
        with pytest.raises(ProblemError):
            symde.parse(text.replace("= ", "= __import__('os') + ", 1))
    # An import statement passes more than the name.
    assert ("os",) not in imported
