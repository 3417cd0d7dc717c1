import pytest

import symde

STOKES = """
    lap(u) = p_x - 1; lap(v) = p_y; u_x + v_y = 0
    u = y on boundary; v = x on boundary; x, y in [0, 1]
"""


@pytest.mark.parametrize("mean", ["", "; mean(p) = 0"])
def test_a_pressure_has_a_mean_of_zero(mean):
    sol = symde.solve(STOKES + mean)
    assert sol["p"](0.9, 0.2) == pytest.approx(0.4)
    for shown in (repr(sol), str(sol.problem), " ".join(sol.notes)):
        assert ("p has no condition" in shown) == (not mean)
    assert str(symde.parse(str(sol.problem))) == str(sol.problem)


@pytest.mark.parametrize(
    "text",
    [STOKES + "; p(0, 0) = 1", "lap(u) = cos(pi*x); u_n = 0 on boundary; x, y in [0, 1]"],
)
def test_an_unknown_with_a_condition_is_not_pinned(text):
    assert not any(field.mean_axes for field in symde.compile(text).program.fields)


@pytest.mark.parametrize("mean", ["mean(u) = 0", "mean(p) = 1"])
def test_any_other_mean_is_a_condition(mean):
    assert symde.parse(f"{STOKES}; {mean}").conditions[-1].over == ()
