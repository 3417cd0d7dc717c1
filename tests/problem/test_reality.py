"""What is written must have a real value wherever it is used, even if SymPy cancels it."""

import numpy as np
import pytest

import symde

LINE = "y(-1) = 0; x in [-1, 1]"
SQUARE = "lap(u) = 0; x, y in [-1, 1]"


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        (f"y' = exp(log(x)); {LINE}", "log(x)"),
        (f"y' = sqrt(x)^2; {LINE}", "sqrt(x)"),
        (f"y' = x^0.25*x^0.75; {LINE}", "x^0.25"),
        (f"y' = 1 + 0*ln(x); {LINE}", "ln(x)"),
        (f"y' = log(x) - log(x); {LINE}", "log(x)"),
        (f"y' = sin(arcsin(2*x)); {LINE}", "arcsin(2*x)"),
        (f"y' = cosh(acosh(x + 1)); {LINE}", "acosh(x + 1)"),
        (f"y' = sqrt(x + 0.999999)^2; {LINE}", "sqrt(x + 0.999999)"),
        (f"y' = diff(log(x - 2), x); {LINE}", "log(x - 2)"),
        (f"y' = r^2; r = sqrt(x); {LINE}", "sqrt(x)"),
        (f"y' = where(x > 0, r, 0) + r^2; r = sqrt(x); {LINE}", "sqrt(x)"),
        (f"y' = f(-2); f(s) = sqrt(s)^2; {LINE}", "sqrt(s)"),
        (f"y' = f(x - 1); f(x) = sqrt(x + 1)^2; {LINE}", "sqrt(x + 1)"),
        (f"y' = where(x < 0.5, sqrt(x)^2, 0); {LINE}", "sqrt(x)"),
        (f"y' = where(log(x) > -1, 1, 0); {LINE}", "log(x)"),
        (f"y' = integral(sqrt(s)^2, s, 0, x); {LINE}", "sqrt(s)"),
        ("y' = 1; y = exp(log(x)) at x = -1; x in [-1, 1]", "log(x)"),
        (f"{SQUARE}; u = sqrt(x)^2 on boundary", "sqrt(x)"),
        (f"{SQUARE}; u = 1 on boundary; sqrt(x)^2 + y < 0.5", "sqrt(x)"),
        ("y' = y(t - 1); y = sqrt(t + 0.5)^2 on t <= 0; t in [0, 1]", "sqrt(t + 0.5)"),
    ],
)
def test_what_has_no_value_is_refused_at_its_place(text, culprit):
    with pytest.raises(symde.ProblemError, match="no real value") as refusal:
        symde.parse(text)
    line, carets = str(refusal.value).splitlines()[:2]
    assert line[carets.index("^") : len(carets)] == culprit


@pytest.mark.parametrize(
    "text",
    [
        f"y' = where(x > 0 and log(x) > -1, 1, 0); {LINE}",
        f"y' = where(x < 0 or log(x) > -1, 1, 0); {LINE}",
        f"y' = a; a = where(x < 0, 0, r^2); r = sqrt(x); {LINE}",
        f"y' = f(x - 1); f(s) = where(s > 0, sqrt(s)^2, 0); {LINE}",
        f"y' = f(x + 1); f(x) = sqrt(x)^2; {LINE}",
        f"y' = sqrt(x)^2 on x > 0; y' = 0 on x < 0; {LINE}",
        f"y' = x/x + cbrt(x)^3 + x^(2/3) + (-1)^floor(x) + exp(log(x^2)); {LINE}",
        f"y' = integral(sqrt(x - s)^2, s, -1, x); {LINE}",
        f"y' = I*exp(log(x)); {LINE}",
        f"y' = 1; unused = log(x); {LINE}",
        "y' = 1; y(1) = sqrt(x)^2; x in [-1, 1]",
        f"{SQUARE}; u = sqrt(x)^2 on x = 1; u = 0 on rest",
        f"{SQUARE}; u = sqrt(1 - x^2 - y^2)^2 + 1 on boundary; x^2 + y^2 < 1",
        "lap(u) = sqrt(x + y)^2; u = 0 on boundary; x + y > 0; x, y in [-1, 1]",
        "y' = y(t - 1); y = sqrt(t + 1)^2 on t <= 0; t in [0, 1]",
    ],
)
def test_what_has_a_value_wherever_it_is_used_is_accepted(text):
    symde.parse(text)


def test_a_guarded_logarithm_is_solved():
    assert symde.solve(f"y' = where(x > 0, exp(log(x)), 0); {LINE}")(1) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "text",
    [
        "y' = -sqrt(y)^2; y(0) = -1; t in [0, 1]",
        "y' = -1 + 0*log(y); y(0) = 1; t in [0, 2]",
        "y' = sqrt(k)^2; y(0) = 0; y(1) = -1; k ~ 1; t in [0, 1]",
        "y' = sqrt(1 - t)^2; y(0) = 0; y(T) = -1; T ~ 3; t in [0, T]",
        "y' = integral(exp(log(y(s))), s, 0, t); y(0) = -1; t in [0, 1]",
    ],
)
def test_a_solution_on_which_the_text_has_no_value_is_refused(text):
    with pytest.raises(symde.ProblemError, match="On the solution, this has no real value"):
        symde.solve(text)


def test_a_given_function_must_meet_the_demands_too():
    with pytest.raises(symde.ProblemError, match="no real value"):
        symde.solve("y' = sqrt(f(t))^2; y(0) = 0; t in [0, 3]", given={"f": np.cos})


def test_a_solution_that_decays_to_rounding_still_has_a_root():
    assert symde.solve("y' = -sqrt(y)^2; y(0) = 1; t in [0, 60]")(1) == pytest.approx(1 / np.e)


def test_an_expression_has_no_value_where_its_written_form_has_none():
    sol = symde.solve("y' = 1; y(0) = 0; x in [-1, 1]")
    for text in ("sqrt(x)^2", "exp(log(y))"):
        assert sol[text]([-0.5, 0.5]) == pytest.approx([np.nan, 0.5], nan_ok=True)
    assert sol["sqrt(y + I)^2"](-0.5) == pytest.approx(-0.5 + 1j)


@pytest.mark.parametrize(
    "text",
    [
        "-lap(u) = 1; u = 0 on boundary; x^2 + y^2 > 1",
        "u_xx + u_yy = 1; x^2 + y^2 > 1",
        "-lap(u) = 1; u = 0 on boundary; x^2 + y^2 > 1; x in [-1, 1]",
        "u_t = lap(u); u = 0 on boundary; u = 1 at t = 0; x^2 + y^2 > 1; t in [0, 1]",
        "-lap(u) = 1; u = 0 on boundary; y in [-x, x]; x in [0, 2]",
    ],
)
def test_a_hint_makes_up_no_range_that_could_cut_a_region(text):
    with pytest.raises(symde.ProblemError, match="whole region") as refusal:
        symde.parse(text)
    assert "[0, 1]" not in str(refusal.value).split("\n", 2)[2]


def test_a_gap_that_is_narrower_than_the_samples_is_found():
    with pytest.raises(symde.ProblemError, match="no real value"):
        symde.parse(f"y' = sqrt((x - 0.5)^2 - 1e-9)^2; {LINE}")


def test_an_integral_across_a_gap_has_no_value():
    area = symde.solve(f"y' = 1; {LINE}")["integral(exp(log(s)), s, x, 1)"]
    assert np.isnan(area(-0.5))
    assert area(0.5) == pytest.approx(0.375)
