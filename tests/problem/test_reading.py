import numpy as np
import pytest
import sympy

from symde.errors import ProblemError
from symde.language.nodes import Given, RealValue, Value
from symde.problem.build import parse
from symde.problem.model import Table

SQUARE = "lap(u) = 1; x, y in [0, 2]"


def conditions(*statements):
    problem = parse(*statements)
    return {f"{problem.show(c.left)} = {problem.show(c.right)}" for c in problem.conditions}


def unknowns(text):
    return [unknown.name for unknown in parse(text).unknowns]


def test_a_boundary_condition_holds_on_each_face_with_the_outward_normal():
    assert conditions(SQUARE, "u_n = x + normal[2] on boundary") == {
        "-u_x(0, y) = 0",
        "u_x(2, y) = 2",
        "-u_y(x, 0) = x - 1",
        "u_y(x, 2) = x + 1",
    }


def test_the_rest_is_what_no_other_condition_covers():
    problem = parse(SQUARE, "u = 0 on rest", "u = 1 on x = 0 or y = 2 and x < 1")
    x = problem.variables[0].symbol
    rest = {problem.show(c.left): c.where for c in problem.conditions if c.right == 0}
    assert rest == {"u(2, y)": True, "u(x, 0)": True, "u(x, 2)": x >= 1}


def test_a_periodic_variable_has_no_boundary():
    assert conditions(SQUARE, "periodic x; u = 3 on boundary") == {"u(x, 0) = 3", "u(x, 2) = 3"}


def test_a_removable_singularity_on_a_face_takes_its_limit():
    assert "u(0, y) = y" in conditions(SQUARE, "u = sin(x*y)/x on boundary")


def test_the_order_of_arguments_is_read_from_the_calls():
    text = "w_t + w_z = 0; w(0, z) = z; w(t, 0) = -t; z, t in [0, 1]"
    assert conditions(text) == {"w(z, 0) = z", "w(0, t) = -t"}


def test_a_defined_flux_can_be_given_at_a_point():
    text = "q = -(1 + x)*T'; q' = 1; T(0) = 0; q(L) = 5; L = 3; x in [0, L]"
    assert conditions(text) == {"T(0) = 0", "-4*T'(3) = 5"}


def test_the_derivative_of_a_flux_is_kept_whole():
    (equation,) = parse("((1 + x)*u')' = 0; u = x on boundary; x in [0, 1]").equations
    assert isinstance(equation.left, sympy.Derivative)
    assert not equation.residual.has(sympy.Derivative)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a' = -r; r = a^2; a(0) = 1", ["a"]),
        ("v = a'; v' = -a; a(0) = 1; v(0) = 0", ["a"]),
        ("a' = b; c' = a; c = a*b; a(0) = c(0) = 1", ["a", "c", "b"]),
        ("a' = b; b = c + a; c = 3*b - t; a(0) = 1", ["a", "b", "c"]),
        ("a' = b; sin(b) = a; a(0) = 0", ["a", "b"]),
        ("a' = -k_t*a; k_t = 2; a(0) = 1", ["a"]),
        ("a_t = -a/da; da = 2; a(0) = 1", ["a"]),
        ("a' = -gamma(t)*a; gamma(s) = 1 + s; a(0) = 1", ["a"]),
        ("e' = -e; e(0) = 1", ["e"]),
        ("U' = -I; 3*I = U; U(0) = 1", ["U", "I"]),
    ],
)
def test_which_names_are_unknowns(text, names):
    assert unknowns(text + "; t in [0, 1]") == names


def test_only_the_built_in_i_makes_unknowns_complex():
    spin = parse("z' = I*z; z(0) = 1; t in [0, 1]")
    assert spin.unknowns[0].is_complex
    assert type(spin.expression("z")) is Value
    assert type(parse("I' = -I; I(0) = 1; t in [0, 1]").expression("I")) is RealValue


def test_an_unknown_may_depend_on_fewer_variables():
    problem = parse(
        "u_t = u_xx; m'(t) = -u_x(1, t); u(1, t) = m(t)",
        "u(0, t) = u(x, 0) = m(0) = 1; x, t in [0, 1]",
    )
    assert problem.unknowns[1].variables == (problem.time,)
    assert [len(equation.over) for equation in problem.equations] == [2, 1]


def test_given_numbers_functions_and_tables():
    given = {"a": np.float64(0.1), "f": np.cos, "g": ([2, 0, 1], [5, 3, 4])}
    problem = parse("y' = a*y + f + g(2x); y(0) = 1; x in [0, 1]", given=given)
    x = problem.variables[0].symbol
    expected = problem.expression("y/10") + Given.of("f", [x]) + Given.of("g", [2 * x])
    assert problem.equations[0].right == expected
    assert problem.functions["g"] == Table((0, 1, 2), (3, 4, 5))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("sin(x)", "must be a number"),
        (float("nan"), "finite"),
        (([0, 1], [1]), "2 xs but 1 ys"),
        (([0, 0, 1], [1, 2, 3]), "twice"),
        (([0, 0.5], [1, 2]), "covers"),
        (lambda a, b: a, "cannot be called"),
    ],
)
def test_a_bad_given_value_is_refused(value, words):
    with pytest.raises(ProblemError, match=words):
        parse("y' = k; y(0) = 1; x in [0, 1]", given={"k": value})


@pytest.mark.parametrize(
    "text",
    [
        "y'' = -0.123*y^(1/3) + |y'|/x + max(y, 1e-9); y(1) = y(2) + e; y'(1) = 0; 1 <= x <= 2",
        "y' = where(x < 1 and (y > 0 or x < 0.2), heaviside(y), 2); y(0) = 0; x in [0, pi]; y ~ x",
        "div((1 + u^2)*grad(u)) = 1; u = 1 on x = 0 and y < 0.3; u_n = 0 on rest; x, y in [0, 1]",
        "I*w_s = w_xx + conj(w); time s; periodic x; w = 1 at s = 0; x, s in [0, 1]",
        "a' = b; c' = a; c = a*b; a(0) = c(0) = 1; t in [0, 1]",
    ],
)
def test_a_printed_problem_parses_back(text):
    def content(problem):
        relations = [(r.residual, r.over, r.where) for r in problem.equations + problem.conditions]
        return problem.variables, problem.time, problem.unknowns, relations

    assert content(parse(str(parse(text)))) == content(parse(text))


def test_latex_sets_greek_names_and_subscripts():
    latex = parse("phi_t + phi_x = 0; phi(x, 0) = x; periodic x; x, t in [0, 1]").latex()
    assert r"\phi_{x}" in latex
    assert r"\phi\left(x, 0\right) &= x" in latex


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("S' = -S*I; E' = S*I - E; I' = E - I; R' = I; S(0) = E(0) = I(0) = R(0) = 1", "S E I R"),
        ("a + b + c = 1; a' = -c; b' = a; a(0) = b(0) = 0; unknown c", "c a b"),
        ("z^3 + y = 1; y' + k*z = 0; y(0) = 0; y(1) = 1; k ~ 1; z(t) ~ 1", "y z k"),
        ("p_x = lap(u); p_y = lap(v); u_x + v_y = 0; u = v = 0 on boundary", "u v p"),
    ],
)
def test_unknowns_stand_in_the_order_of_their_equations(text, order):
    problem = parse(text, "x, y in [0, 1]" if "lap" in text else "t in [0, 1]")
    assert [unknown.name for unknown in problem.unknowns] == order.split()


def test_two_vectors_are_equal_by_component():
    together = parse("(u', v') = (v, -u); (u, v) = (0, 1) on t = 0; t in [0, 1]")
    assert str(together) == str(parse("u' = v; v' = -u; u(0) = 0; v(0) = 1; t in [0, 1]"))
