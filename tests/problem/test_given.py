"""The names and tables that are passed beside the text."""

import numpy as np
import pytest

import symde

DECAY = "y' = -k*rate*y; k = 2; rate = 1; y(0) = 1; t in [0, 1]"
RAIN = (range(7), [0, 0, 0, 10, 0, 0, 0])


@pytest.mark.parametrize(
    ("given", "ending"),
    [
        ({"K": 5}, "Did you mean k?"),
        ({"rates": np.cos}, "Did you mean rate?"),
        ({"rain": RAIN}, "no rain in the problem to give a value to."),
    ],
)
def test_a_name_that_the_text_does_not_use_is_refused(given, ending):
    first = symde.solve(DECAY)
    for statements, start in (([DECAY], None), ([], first)):
        with pytest.raises(symde.ProblemError) as refusal:
            symde.solve(*statements, start=start, given=given)
        assert str(refusal.value).endswith(ending)


@pytest.mark.parametrize("use", ["f_x", "df/dx", "f'(x)"])
def test_a_name_is_used_under_a_derivative_and_in_a_limit(use):
    text = f"y' = {use} + sum(i, i, 1, n); y = 0 at x = a; x in [0, 1]"
    symde.parse(text, given={"f": np.sin, "n": 2, "a": 0})


def test_a_value_that_served_a_replaced_definition_may_stay():
    first = symde.solve("y' = -k*y; k = 2*a; y(0) = 1; t in [0, 1]", given={"a": 1})
    assert symde.solve(start=first, given={"k": 1})(1) == pytest.approx(1 / np.e)


def test_a_table_never_overshoots_its_readings():
    sol = symde.solve("y' = rain(t); y(0) = 0; t in [0, 6]", given={"rain": RAIN})
    rain = sol["rain(t)"](np.linspace(0, 6, 601))
    assert (rain.min(), rain.max()) == pytest.approx((0, 10), abs=1e-13)
    assert sol([2, 6]) == pytest.approx([0, 10], abs=1e-12)


def test_a_complex_table_is_refused_not_cut_to_its_real_part():
    table = (np.array([0.0, 1.0]), np.array([1j, 2 + 1j]))
    with pytest.raises(symde.ProblemError, match="real numbers"):
        symde.parse("y' = r(t); y(0) = 0; t in [0, 1]", given={"r": table})
