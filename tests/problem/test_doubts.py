"""Text that a reader and the parser could take differently."""

import pytest

import symde

LINE = "; y(0) = 1; t in [0, 1]"
PLANE = "; u = [0, 0] on boundary; x, y in [0, 1]"
SPACE = "; a = [1, 0, 0]; b = [1, 1, 0]; X(0) = [1, 0, 0]; t in [0, 1]"
FAMILY = " for i in 1..N; q[i](0) = 0 for i in 1..N; t in [0, 1]; N = "


@pytest.mark.parametrize(
    "text",
    [
        *(f"y' = {own}{LINE}" for own in ("sin pi*t", "sin π/4", "cos 2 * t", "sin 1/(1 + t)")),
        "y' = cos omega*t; omega = 2" + LINE,
        *(f"lap(u) = {own}{PLANE}" for own in ("u·(∇u)", "dot(u, 2*grad(u))", "u·G; G = ∇u")),
        *(f"lap(u) = {own}{PLANE}" for own in ("u×(∇×u)", "w×u; w = 2")),
        "X' = a×b×X" + SPACE,
        "X' = A'*X; A = [[1, 2], [3, 4]]; X(0) = [1, 0]; t in [0, 1]",
    ],
)
def test_two_readings_are_refused(text):
    with pytest.raises(symde.ProblemError, match="two ways"):
        symde.parse(text)


def test_a_symmetric_matrix_has_one_product_with_a_vector():
    strain = "; S = grad(u) + grad(u)^T" + PLANE
    one, other = (symde.parse(f"lap(u) = {own}{strain}") for own in ("u·S", "S*u"))
    assert (one.equations[0].residual - other.equations[0].residual).expand() == 0


def test_a_large_family_is_not_rounded_across_a_jump():
    with pytest.raises(symde.ProblemError, match="whole numbers"):
        symde.parse("q[i]' = floor(i/49)" + FAMILY + "3000")
    problem = symde.parse("q[i]' = where(100*i <= 35*N, 1, 0) + mod(i, 2)" + FAMILY + "3000")
    assert len(problem.unknowns) == 3000


def test_a_large_family_does_not_divide_by_zero():
    with pytest.raises(symde.ProblemError, match="zero"):
        symde.parse("q[i]' = q[i]/(i - 2)" + FAMILY + "40")


def test_a_condition_that_holds_nowhere_is_refused():
    with pytest.raises(symde.ProblemError, match="nowhere"):
        symde.parse("y' = y, 0 < t < 1; y(0) = 1, t > 0.5")


def test_components_with_y_before_x_are_refused_where_they_matter():
    ranges = "u = 1 on boundary; y in [-1, 1]; x in [0, 4]"
    with pytest.raises(symde.ProblemError, match="order x, y"):
        symde.parse("lap(u) = dot([1, 0], grad(u))", ranges)
    problem = symde.parse("div(grad(u)) = dot(grad(u), grad(u))", ranges)
    with pytest.raises(symde.ProblemError, match="order x, y"):
        problem.quantity("grad(u)")


@pytest.mark.parametrize("side", ["sec x(sec x + tan x)", r"\cos x\left(1 + y\right)"])
def test_a_bracket_after_a_bare_argument_has_two_readings(side):
    with pytest.raises(symde.ProblemError, match="two ways"):
        symde.parse(f"y' = {side}, y(0) = 0, 0 < x < 1")
    assert "sin(pi*(x - 1))" in str(symde.parse("y' = sin π(x - 1), y(0) = 0, 0 < x < 1"))


def test_a_transposed_list_is_a_column():
    text = "X' = A*X, A = [[0, 1], [-1, 0]], X(0) = (0, 1){}, 0 < t < 1"
    assert str(symde.parse(text.format("^T"))) == str(symde.parse(text.format("")))
