"""Vector and matrix unknowns, and families."""

import numpy as np
import pytest
import sympy

import symde

RING = (
    "q[i]' = w[i]*(q[mod(i, N) + 1] - q[i]) + sum(q[j], j, 1, N)/N for i in 1..N;"
    "q[i](0) = cos(i) for i in 1..N; t in [0, 1]"
)


def residuals(problem):
    return [sympy.expand(own.residual) for own in problem.equations + problem.conditions]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        (
            "v' = cross(v, [0, 0, 2]); v(0) = [1, 0, 3]",
            "v[1]' = 2*v[2]; v[2]' = -2*v[1]; v[3]' = 0; v[1](0) = 1; v[2](0) = 0; v[3](0) = 3",
        ),
        (
            "X' = inv([[1, 1], [0, 1]])^T*X; X(0) = 0",
            "X[1]' = X[1]; X[2]' = X[2] - X[1]; X[i](0) = 0 for i in 1..2",
        ),
    ],
)
def test_a_vector_equation_is_one_for_each_component(short, long):
    problem = symde.parse(short, "t in [0, 1]")
    assert residuals(problem) == residuals(symde.parse(long, "t in [0, 1]"))
    assert residuals(problem) == residuals(symde.parse(str(problem)))


def test_a_stress_is_substituted_and_its_divergence_taken_by_rows():
    problem = symde.parse(
        "s = -p*eye(2) + grad(u) + grad(u)^T; div(s) = [0, 1]; div(u) = 0;"
        "u = 0 on rest; s*normal = 0 on y = 1; x, y in [0, 1]"
    )
    assert [own.name for own in problem.unknowns] == ["u[1]", "u[2]", "p"]
    assert problem.quantity("(u·∇)u")[0] == problem.expression("u[1]*u_x[1] + u[2]*u_y[1]")


def test_a_mismatch_names_both_shapes():
    with pytest.raises(symde.ProblemError, match="3 by 3 matrix and a vector of 2"):
        symde.parse("X' = A*X; X(0) = [1, 0]; t in [0, 1]", given={"A": np.eye(3)})


def test_a_large_family_follows_its_matrix_exponential():
    from scipy.linalg import expm

    w, one = np.linspace(1, 2, 40), np.eye(40)
    matrix = w[:, None] * (np.roll(one, 1, axis=1) - one) + 1 / 40
    solution = symde.solve(RING, given={"N": 40, "w": w})
    expected = expm(matrix) @ np.cos(np.arange(1, 41))
    assert solution["q[40]"](1.0) == pytest.approx(expected[-1], abs=1e-7)
    assert len(str(solution.problem).splitlines()) < 20


def test_a_family_past_the_limit_is_refused():
    with pytest.raises(symde.ProblemError, match="limit"):
        symde.parse("q[i]' = -q[i] for i in 1..10^9; t in [0, 1]")
