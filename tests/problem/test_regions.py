import pytest

import symde
from symde.problem.build import parse

SQUARE = "; x, y in [-1, 1]"


def conditions(text):
    lines = str(parse("lap(u) = 1", text + SQUARE)).splitlines()
    return set(lines[2 : lines.index("x in [-1, 1]")])


@pytest.mark.parametrize("power", [2, 8])
def test_a_face_that_the_region_only_touches_is_no_side(power):
    curve = f"x^{power} + y^{power}"
    assert conditions(f"u = 0 on boundary; {curve} < 1") == {f"u = 0 on {curve} = 1"}


@pytest.mark.parametrize("curve", ["2*x^2 = 2 - 2*y^2", "sqrt(x^2 + y^2) = 1"])
def test_a_side_is_known_in_any_form(curve):
    assert conditions(f"u = 0 on {curve}; x^2 + y^2 < 1") == {"u = 0 on x^2 + y^2 = 1"}


def test_a_tiny_hole_is_a_side():
    found = conditions("u = 0 on boundary; x^2 + y^2 > 1e-6")
    assert len(found) == 5


def test_the_walls_of_a_notch_have_outward_normals():
    found = conditions("u_n = 1 on x = 0 or y = 0; u = 0 on rest; x > 0 or y < 0")
    assert {"-u_x(0, y) = 1 on y >= 0", "u_y(x, 0) = 1 on x <= 0"} < found
    assert len(found) == 6


def test_the_normal_of_a_hole_points_into_it():
    problem = parse(
        "lap(u) = 0; u = normal[1] on x^2 + y^2 = 1/4; u = 0 on rest; x^2 + y^2 > 1/4" + SQUARE
    )
    x, y = (variable.symbol for variable in problem.variables)
    assert problem.conditions[0].right.subs({x: 0.3, y: 0.4}) == pytest.approx(-0.6)


def test_the_rest_of_a_curve_is_what_is_left_of_it():
    found = conditions("u = 1 on boundary and y > 0; u = 0 on rest; x^2 + y^2 < 1")
    assert "u = 0 on y <= 0 and x^2 + y^2 = 1" in found


def test_a_diamond_has_four_straight_sides():
    assert len(parse("lap(u) = 1; u = 0 on boundary; |x| + |y| < 1" + SQUARE).levels) == 4


def test_infinity_is_no_part_of_the_boundary():
    problem = parse("u'' = u; u = 1 on boundary; x in [0, oo)")
    assert [problem.show(each.left) for each in problem.conditions] == ["u(0)"]


def test_a_thin_gap_between_parts_is_found_and_a_thin_part_is_solved():
    text = "y' = 1 on t < 0.5; y' = 1 on t > 0.50001; y(0) = 0; t in [0, 1]"
    with pytest.raises(symde.ProblemError, match="cover the domain"):
        symde.parse(text)
    assert symde.solve(text, "y' = 1001 on 0.5 < t < 0.50001")(1) == pytest.approx(1.01)
