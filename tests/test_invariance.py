"""Names, the order of statements, the origin and the units do not change a solution."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symde

# The unknown {u} has the size {S}, and {x} runs from {a} to {b}, over a length {L}.
PROBLEMS = {
    "pendulum": "{L}^2*{u}'' + {S}*sin({u}/{S}) = 0; {u}({a}) = {S}; {u}'({a}) = {S}/{L}",
    "reaction": "{L}^2*{u}'' = {u}^3/{S}^2 - {S}*({x} - {a})/{L}; {u}({a}) = {S}; {u}'({b}) = 0",
    "memory": "{u} + integral({u}(s), s, {a}, {x})/{L} = {S}",
    "heat": "{u}_t = {L}^2*{u}_{x}{x}/10; {u} = 0 on boundary; t in [0, 1];"
    "{u} = {S}*sin(pi*({x} - {a})/{L}) at t = 0",
}


def values(kind, u="u", x="x", shift=0, length=0, size=0, arrange=list):
    a, b = f"({shift}e{length})", f"({shift + 1}e{length})"
    form = PROBLEMS[kind] + "; {x} in [{a}, {b}]"
    text = form.format(u=u, x=x, a=a, b=b, L=f"(1e{length})", S=f"(1e{size})")
    sol = symde.solve(";".join(arrange(text.split(";"))))
    points = {x: (shift + np.linspace(0.01, 0.99, 30)) * 10.0**length}
    return sol(**points, **({"t": 0.5} if kind == "heat" else {})) / 10.0**size


plain = cache(values)


@pytest.mark.parametrize("kind", PROBLEMS)
@settings(derandomize=True, database=None, deadline=None, max_examples=5)
@given(
    u=st.sampled_from(["w", "theta", "T"]),
    x=st.sampled_from(["z", "r", "y"]),
    shift=st.integers(-100, 100),
    length=st.integers(-12, 12),
    size=st.integers(-12, 12),
    data=st.data(),
)
def test_a_restated_problem_has_the_same_solution(kind, u, x, shift, length, size, data):
    found = values(kind, u, x, shift, length, size, lambda lines: data.draw(st.permutations(lines)))
    np.testing.assert_allclose(found, plain(kind), rtol=0, atol=1e-7)
