import random
import re
from contextlib import suppress

import pytest

from symde.errors import ProblemError
from symde.problem.build import parse

BOX = "; x, t in [0, 1]"
SQUARE = "; x, y in [0, 1]"
LINE = "; t in [0, 1]"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("c' = -decay*c; c(0) = 1" + LINE, "decay is not defined"),
        ("c' = -rte*c; rate = 2; c(0) = 1" + LINE, "Did you mean rate?"),
        ("E*c'' = 1; c(0) = c(1) = 0" + LINE, "E is not defined"),
        ("c'' = c; c(0) = 1; c(1) = E" + LINE, "E is not defined"),
        ("E*I*c'' = 1; E = 2; c(0) = c(1) = 0" + LINE, "I is not defined"),
        ("c^(4) = 1; c(0) = c'(0) = c(1) = c'(1) = 0" + LINE, "diff(c, t, 4)"),
        ("d2c/dt2 = c; c(0) = c(1) = 1" + LINE, "d^2c/dt^2"),
        ("c' = 0,5*c; c(0) = 1" + LINE, "0.5"),
        ('c" = c; c(0) = c(1) = 1' + LINE, "c''"),
        ("c' = x; c(0) = 1" + LINE, "Did you mean t"),
        ("c' = -c; C(0) = 1" + LINE, "Did you mean c?"),
        ("c'' = 0; c(0) = 1; c(L) = 2" + LINE, "L is not defined"),
        ("c' = cos*t; c(0) = 1" + LINE, "needs brackets"),
        ("c' = a; a = b; b = 2*a; c(0) = 1" + LINE, "circular"),
        ("c' = a; a = 1; a = 3; c(0) = 1" + LINE, "defined twice"),
        ("c' = 1; c'' = t; c(0) = 1" + LINE, "two equations for one unknown"),
        ("c' = sqrt(-4); c(0) = 1" + LINE, "not real"),
        ("c' = 1; c(2) = 1" + LINE, "outside the range"),
        ("c' = 1; c(0) = 1; c(1) = 5" + LINE, "one too many"),
        ("c'' = 1; c(0) = 1; c(0) = 5" + LINE, "contradicts"),
        ("c''' = c; c(0) = 1; c'(0) = 0" + LINE, "c''(0) = 0"),
        ("a' = b; b' = a; a(0) = 1" + LINE, "b(0) = 0"),
        ("c' = 1; c(0) = 1; t in [2, 2]", "empty"),
        ("c'' + c = 0", "c(0) = 0.5; c'(0) = 0; t in [0, 1]"),
        ("w_tt = w_xx; w(x, 0) = x; w = 0 on boundary" + BOX, "w_t(x, 0) = 0"),
        ("w_t = w_xx; w(x, 0) = x; w(0, t) = 0" + BOX, "w(1, t) = 0"),
        ("w_t = w_xx; w(x, 0) = x; w = 1/x on boundary" + BOX, "no finite value at x = 0"),
        ("w_t = w_xx; w(x, 0) = x; w(0, x) = 0" + BOX, "order of the arguments"),
        ("w_t = w_xx; w(x, 0) = x; w_n = 0" + BOX, "normal"),
        ("lap(w) = 1; w = 0 on x + y = 1" + SQUARE, "no side of the domain"),
        ("lap(w) = 1; w = 0 on boundary; x + y > 3" + SQUARE, "empty"),
        ("lap(w) = 1; w = 0 on x + y = 1; x + y < 1" + SQUARE, "x = 0 has none"),
        ("lap(w) = 1; w_n = 1 on boundary; w(1, 1) = 0; x + y < 1" + SQUARE, "outside the region"),
        ("c' = 1 on t < 0.3; c' = 2 on t > 0.6; c(0) = 0" + LINE, "no equations"),
        ("c' = c(t - 1e-6); c(0) = 1" + LINE, "c = 0 on t <= 0"),
        ("c' = c(t - 2); c = 1 on -1 <= t <= 0" + LINE, "history"),
        ("c' = c(t - 2); c' = 1 on t <= 0" + LINE, "only the values"),
        ("c' = integral(c, s, 0, t); c(0) = 1" + LINE, "arguments of c"),
        ("caputo(c, t, 1.5) = c; c(0) = 1" + LINE, "c'(0) = 0"),
        ("c' = k*c; k ~ 1; c(0) = 1" + LINE, "one more condition"),
        ("c' = q(t); q(t) ~ 1; c(0) = 1" + LINE, "equation for q, or data"),
        ("c' = c; periodic t; t in [0, oo)", "must be finite"),
    ],
)
def test_a_faulty_problem_is_refused_with_its_cause(text, words):
    with pytest.raises(ProblemError, match=re.escape(words)):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "t*y'' + y' + y = 0; y(0) = 1" + LINE,
        "y'' + y'/t = 1; y(1) = 0" + LINE,
        "(2*t - 1)*y' + y = 1" + LINE,
        "y'' = cos(pi*t); y'(0) = y'(1) = 0; y(0) = 1" + LINE,
        "y'' + pi^2*y = 0; y(0) = y(1) = 0; y'(0) = 1" + LINE,
        "a' = b; b' = a; a(0) = 1; a(1) = 2" + LINE,
        "a'' = -f*a; b'' = -f*b - 1; a^2 + b^2 = 1; b(0) = b'(0) = 0" + LINE,
        "y' = 1/(1 + exp(-((t - 0.6123)/1e-06))); y(0) = 0" + LINE,
        "y' = y**(2) + y^(1/2) + t^(2); y(0) = 1" + LINE,
        "y' + y = sin(2*pi*t); periodic t" + LINE,
        "w_t - w_x = 0; w(x, 0) = x; w(1, t) = 1 + t" + BOX,
        "w_t = x*(1 - x)*w_xx; w(x, 0) = x" + BOX,
        "-lap(a) + p_x = 1; -lap(b) + p_y = 0; a_x + b_y = 0; a = b = 0 on boundary; x, y in [0,1]",
    ],
)
def test_a_well_posed_problem_with_an_unusual_count_is_let_through(text):
    assert parse(text).equations


@pytest.mark.parametrize(
    "text",
    [
        "y' = y(t - y); y(0) = 1" + LINE,
        "y' = 1; y(0) = 0; y(T) = 0.5; T ~ 1" + LINE,
    ],
)
def test_what_cannot_be_solved_is_not_misread(text):
    with pytest.raises(ProblemError, match="not supported"):
        parse(text)


def test_definitions_that_double_at_every_step_are_refused():
    steps = [f"a{i + 1} = sin(a{i}) + cos(a{i})" for i in range(50)]
    with pytest.raises(ProblemError, match="too large"):
        parse("y' = a50; a0 = t; y(0) = 0" + LINE, *steps)


def test_mutated_text_gives_a_problem_or_a_problem_error():
    text = (
        "u_t = div(k(u)*grad(u)) + where(x < 1, |u|, du/dx); k(s) = 1 + s^2; u(x, 0) = f; "
        "f = sin(x)/x; u_n = 0 on x = 0; u = 1 on rest; u ~ 1; x in [0, 2]; 0 < t < 1"
    )
    tokens = re.findall(r"\w+|\W", text)
    generator = random.Random(0)
    for _ in range(300):
        mutant = list(tokens)
        mutant[generator.randrange(len(mutant))] = generator.choice(tokens)
        with suppress(ProblemError):
            parse("".join(mutant))


def test_the_imaginary_unit_is_noted():
    assert "imaginary unit" in parse("I*y' = y; y(0) = 1" + LINE).notes[0]
    assert not parse("I*y' = y; I = 2; y(0) = 1" + LINE).notes


@pytest.mark.parametrize(
    "text",
    [
        "y' = sqrt(-4)*sqrt(-1); y(0) = 1; t in [0, 1]",
        "y' = abs(log(-1)); y(0) = 1; t in [0, 1]",
        "y' = mod(acos(pi), 3)^2; y(0) = 1; t in [0, 1]",
        "lap(u) = 1; u = 0 on boundary; x^2 + y^0.3 < 1; x, y in [-1, 1]",
    ],
)
def test_a_complex_number_in_a_real_problem_cannot_cancel_unseen(text):
    with pytest.raises(ProblemError, match="not real"):
        parse(text)
