"""Integrals over places, unknowns on parts, polygons, and regions without ranges."""

import numpy as np
import pytest
import sympy
import torch

import symde
from symde.compiler.codegen.source import Source
from symde.files.problems import pack_problem, unpack_problem
from symde.language.nodes import Marks, Over
from symde.problem.build import parse
from symde.problem.revision import revised

DISC = "lap(u) = 1; u = 0 on boundary; x^2 + y^2 < 1; x, y in [-1, 1]"
SQUARE = "lap(u) = 1; u = 0 on boundary; x, y in [-1, 1]"
HALVES = "lap(A) = 1 on x < 0; lap(B) = 0 on x > 0; x, y in [-1, 1]"
JOINED = f"{HALVES}; A = B on x = 0; A_n = -2*B_n on x = 0; A = 0 on rest; B = 1 on rest"
CORE = """r = sqrt(x^2 + y^2); r < 2; lap(A) = 4 on r < 1; lap(B) = 0 on r > 1
A_n = 3 on r = 1; B_n = 3 on r = 1; B = 0 on rest"""
ELL = "polygon([0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2])"
TRIANGLE = [(0, 0), (3, 0), (0, 3)]


def lines(problem):
    return set(str(problem).splitlines())


def box(region):
    problem = parse("lap(u) = 1; u = 0 on boundary", region)
    return {v.name: (float(v.low), float(v.high)) for v in problem.variables}


def at(problem, expression, *points):
    kernel = Source(problem).kernel("known", expression)
    return kernel(torch.tensor(points, dtype=torch.float64).unbind(1), ())[0].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "lap(u) = mean(u) + 1; u = 0 on boundary; x^2 + y^2 < 1",
        "lap(u) = 0; 1 < x^2 + y^2 < 4; u = c on x^2 + y^2 = 1; u = 0 on rest; c ~ 0\n"
        "integral(u_n on x^2 + y^2 = 1 and y > 0) = 1",
        JOINED,
        CORE,
        f"lap(u) = 1; (x, y) in {ELL}; u = 0 on x = 0; u(1, y) = 1; u_n = 0 on rest",
        f"div(where((x, y) in {ELL}, 2, 1)*grad(u)) = 1; u = 0 on boundary; x, y in [-1, 3]",
        f"P = {ELL}; lap(A) = 1 on (x, y) in P; lap(B) = 0 on (x, y) not in P; x, y in [0, 3]\n"
        "A = B on P; A_n = -B_n on P; A = 0 on rest; B = 0 on rest",
        f"{SQUARE}; u = 0 on y = 0 and x > 0",
        f"{DISC}; u_y = 0 on y = 0 and x > 0",
    ],
)
def test_what_is_printed_is_the_same_problem(text):
    def meaning(problem):
        stated = problem.equations + problem.conditions
        relations = [(r.residual, r.over, r.where, r.level) for r in stated]
        return relations, problem.region, problem.levels, problem.variables, problem.unknowns

    problem = parse(text)
    assert meaning(parse(str(problem))) == meaning(problem)
    assert problem.latex()


def test_an_integral_binds_space_and_leaves_time_free():
    problem = parse(DISC.replace("= 1;", "= u_t;", 1), "t in [0, 3]; u = 1 at t = 0")
    x, _, t = (variable.symbol for variable in problem.variables)
    total = problem.expression("integral(x*u)")
    assert total.free_symbols == {t}
    assert total.subs(x, 0) == total.xreplace({x: t}) == total
    assert total.subs(t, 2) == problem.expression("integral(x*u on t = 2)")
    assert total.diff(t) == problem.expression("integral(x*u_t)")


def test_an_integral_over_whole_faces_of_a_box_is_nested():
    problem = parse(SQUARE)
    assert not problem.expression("integral(u) + mean(u_n on boundary)").has(Over)
    assert problem.expression("integral(1 on boundary or x = 1)") == 8


def test_a_mean_is_linear():
    problem = parse("-lap(u) + mean(u) = k*u; u = 0 on boundary; k ~ 5; x^2 + y^2 < 1")
    assert problem.eigenvalue == "k"


def test_each_normal_points_out_of_its_own_part():
    assert "A_x(0, y) = 2*B_x(0, y)" in lines(parse(JOINED))
    problem = parse(CORE)
    x, y = problem.spatial
    for condition, derivative in zip(problem.conditions, ("A_x", "-B_x"), strict=False):
        assert condition.level in problem.levels
        assert condition.left.subs({x: 1, y: 0}) == problem.expression(f"{derivative}(1, 0)")


def test_the_rest_of_a_part_leaves_out_a_side_that_is_coupled():
    found = {line for line in lines(parse(JOINED)) if line.startswith("B(")}
    assert found == {"B(1, y) = 1", "B(x, -1) = 1 on x > 0", "B(x, 1) = 1 on x > 0"}


def test_the_boundary_of_a_part_takes_in_the_shared_side():
    problem = parse(HALVES, "A = 0 on boundary; B = 1 on boundary")
    assert {"A(0, y) = 0", "B(0, y) = 1"} <= lines(problem)
    assert problem.show(problem.expression("integral(B)")) == "integral(B on x > 0)"


def test_one_unknown_with_two_equations_lives_everywhere():
    problem = parse("u'' = 1 on x < 0; u'' = 2 on x > 0; u(-1) = u(1) = 0; x in [-1, 1]")
    assert problem.unknowns[0].part == sympy.true


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{JOINED}; (A_y - B_y)*normal[1] = 0 on x = 0", "A_n .* B_n"),
        (f"{HALVES}; A = 0 on boundary; B = 0 on x = -1", "B lives only where x > 0"),
        (f"{HALVES}; A = B(-0.5, 0) on boundary; B = 0 on boundary", "outside its part"),
        (f"{HALVES}; A = 0 on boundary; B = 0 on x = 1", "side of the part of B"),
        (f"{JOINED}; integral(A on x < 0.5) = 1", "reaches beyond"),
        (f"{DISC}; integral(u_n) = 1", "normal exists only"),
        (f"{DISC}; integral(u on rest) = 1", "Name the sides"),
        (f"{SQUARE}; integral(u on x = 1 or x < 0) = 1", "different dimensions"),
        (f"{SQUARE}; sin(u on x = 1) = 1", "A place follows"),
        (f"{SQUARE}; (x, y) in part", "part is no shape"),
        (f"{SQUARE}; (x, y, x) in {ELL}", "2 dimensions"),
        (f"{SQUARE}; (x, y) in polygon([0, 0], [1, x], [0, 1])", "known real numbers"),
        (f"{SQUARE}; (x, y) in polygon([0, 0], [1, 1], [1, 0], [0, 1])", "in order"),
        (f"{SQUARE}; P = {ELL}; (x, y) in P; u = 1 on P.inlet", "no side inlet"),
        ("lap(u) = 1; u = 0 on boundary; y > x^2", "whole region"),
        ("lap(u) = 1; u = 0 on boundary; x^2 + y^2 < 1; x > 2", "empty"),
    ],
)
def test_a_faulty_shape_is_refused_with_its_cause(text, cause):
    with pytest.raises(symde.ProblemError, match=cause):
        parse(text)


def test_a_polygon_is_the_same_from_any_corner_and_in_either_direction():
    problem = parse(
        "lap(u) = 1; (x, y) in polygon([0, 0], [1, 0], [0, 1])",
        "u = 0 on polygon([1, 0], [0, 0], [0, 1])",
    )
    assert len(problem.solids) == 1
    assert [each.level for each in problem.conditions] == [*problem.levels]


def test_a_plane_marks_the_faces_of_a_polygon_that_it_holds():
    problem = parse(f"lap(u) = 1; (x, y) in {ELL}; u = 0 on x = 0; u_n = 0 on rest")
    held, rest = problem.conditions
    assert held.level == rest.level
    assert held.where.has(Marks)
    assert at(problem, held.where, (0, 1), (1, 0)) == [True, False]
    assert at(problem, rest.where, (0, 1), (1, 0)) == [False, True]


def test_a_face_of_the_box_ends_where_that_of_a_polygon_begins():
    problem = parse(
        "P = polygon([0, 0], [1, 0], [0, 1]); (x, y) in P or (-1 < x < 0 and 0 < y < 2)",
        "lap(u) = 0; u = 1 on P; u = 0 on rest",
    )
    assert sum(each.right == 1 for each in problem.conditions) == 1
    assert "u(x, 0) = 0 on x < 0 and x + 1 > 0" in lines(problem)


def test_the_normal_of_a_hole_points_into_it():
    problem = parse(f"lap(u) = 1; x, y in [-1, 3]; (x, y) not in {ELL}; u = 0 on boundary")
    flux = problem.expression(f"integral(normal[1] on {ELL})")
    assert at(problem, flux.integrand, (2, 0.5), (0, 1)) == [-1, 1]


def test_two_problems_may_give_one_name_to_different_shapes():
    text = "lap(u) = 1; (x, y) in part; u = 0 on part"
    for size in (1, 2):
        problem = parse(text, given={"part": size * np.array(TRIANGLE)})
        assert at(problem, problem.region, (2, 2)) == [size == 2]


def test_a_given_shape_is_kept_and_can_be_replaced():
    problem = parse("lap(u) = k; (x, y) in part; u = 0 on part", given={"part": TRIANGLE, "k": 1})
    assert unpack_problem(pack_problem(problem), {}, {}).region == problem.region
    assert revised(problem, {"k": 2}, None).region == problem.region
    assert revised(problem, {"part": [(0, 0), (5, 0), (0, 1)]}, None).variables[0].high == 5


def test_not_and_polygon_may_be_names():
    problem = parse(
        "not = 2; polygon(a, b) = dot(a, b); y' = not*polygon([1, 2], [3, 4])",
        "y(0) = 0; t in [0, 1]",
    )
    assert "y' = 22" in lines(problem)


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ("x^2 + y^2 < 1", {"x": (-1, 1), "y": (-1, 1)}),
        ("|x| + |y| < 1; y > 0", {"x": (-1, 1), "y": (0, 1)}),
        ("0 < x < 1; 0 < y < x", {"x": (0, 1), "y": (0, 1)}),
        ("z in [0, 5]; 1 < sqrt(x^2 + y^2) < 2", {"x": (-2, 2), "y": (-2, 2), "z": (0, 5)}),
        ("(x - 1000)^2 + y^2 < 1e-6", {"x": (999.999, 1000.001), "y": (-0.001, 0.001)}),
        ("(b, a) in polygon([0, 0], [2, 0], [0, 1])", {"b": (0, 2), "a": (0, 1)}),
    ],
)
def test_a_bounded_region_gives_its_variables_their_ranges(region, expected):
    assert list(box(region).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("region", "reach"),
    [
        ("x^4 + y^4 < 1", 1),
        ("x^2 + x*y + y^2 < 3", 2),
        ("y > x^2; y < 4", 2),
        ("(x^2 + y^2 + z^2 + 3.51)^2 < 16*(x^2 + y^2)", 2.7),
        ("sqrt(x^2 + y^2) < 1 + 0.3*cos(4*atan2(y, x))", 1.3),
        ("exp(-x^2 - y^2) > exp(-9)", 3),
    ],
)
def test_the_box_holds_the_region_and_little_more(region, reach):
    low, high = box(region)["x"]
    assert -1.3 * reach <= low <= -reach
    assert reach <= high <= 1.3 * reach


@pytest.mark.parametrize(
    ("hole", "sides"),
    [
        ("(x - 0.3)^2 + (y - 0.4)^2 + (z - 0.5)^2 > 2.5e-7", 1),
        ("max(|x - 0.3|, |y - 0.4|, |z - 0.5|) > 5e-4", 6),
        ("|x - 0.3| + |y - 0.4| + |z - 0.5| > 5e-4", 8),
        ("exp(-1e6*((x - 0.3)^2 + (y - 0.4)^2 + (z - 0.5)^2)) < 0.5", 1),
    ],
)
def test_a_cavity_of_a_thousandth_of_the_range_has_all_its_sides(hole, sides):
    problem = parse("lap(u) = 1; u = 0 on boundary; x, y, z in [0, 1]", hole)
    assert len(problem.conditions) == 6 + sides


def test_each_of_many_holes_is_a_side_and_can_be_named():
    holes = [f"(x - {i})^2 + (y - {j})^2 > 0.1" for i in range(1, 6) for j in range(1, 6)]
    named = "u = 1 on (x - 2)^2 + (y - 3)^2 = 0.1"
    problem = parse("lap(u) = 0; x, y in [0, 6]; u = 0 on rest", named, *holes)
    assert sorted(each.right for each in problem.conditions) == [0] * 28 + [1]
