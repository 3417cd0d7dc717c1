"""What holds for any text: it prints as text that reads back, or it is refused."""

import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Derivative, Integral

from symde import SymdeError, parse
from symde.language.nodes import Applied

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

FORMS = [
    "u'' + u = {}; u(0) = 1; u'(0) = 0; x in [0, 2]",
    "u_t = c*u_xx; c = 0.2; u = {} at t = 0; periodic x; x, t in [0, 1]",
    "lap(u) = {}; u_n = 1 on x = 0; u = 0 on rest; x, y in [0, 1]",
    "lap(u) = 1; u = {} on boundary; x^2 + y^2 < 1; x, y in [-1, 1]",
    "u + integral(exp(s - x)*u(s), s, 0, x) = {}; x in [0, 1]",
    "u' + u(x - 1) = {}; u = 1 on x <= 0; x in [0, 3]",
    "u'' + lam*u = {}; u(0) = u(1) = 0; u'(0) = 1; lam ~ 10; x in [0, 1]",
    "u'' - u = {}; u(0) = 1; x in [0, oo)",
]
OPERATIONS = [
    "({} + {})",
    "({} - {})",
    "{}*{}",
    "{}/(1 + ({})^2)",
    "sin({})*exp(-{})",
    "max({}, {})",
    "where(x < 0.5, {}, {})",
]
expressions = st.recursive(
    st.sampled_from(["x", "x^2", "2", "0.3", "pi", "1e-3", "sqrt(2)"]),
    lambda inner: st.builds(str.format, st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=4,
)
problems = st.builds(str.format, st.sampled_from(FORMS), expressions)


def residuals(problem, x):
    """With a number in place of each variable, and of each term in the unknown."""
    found = []
    for relation in problem.equations + problem.conditions:
        residual = relation.residual
        terms = residual.atoms(Applied, Derivative, Integral)
        numbers = dict.fromkeys(terms, 0.7) | dict.fromkeys(residual.free_symbols, x)
        found.append(float(residual.xreplace(numbers)))
    return found


@seeded
@given(problems)
def test_a_printed_problem_parses_back(text):
    problem = parse(text)
    again = parse(str(problem))
    # Reading may multiply a number into a bracket, so 5*(x + 1) comes back as 5*x + 5.
    assert str(parse(str(again))) == str(again)
    assert again.variables == problem.variables
    assert again.region == problem.region
    for x in 0.37, 0.81:
        assert residuals(again, x) == pytest.approx(residuals(problem, x))
    assert again.unknowns == problem.unknowns


@settings(seeded, max_examples=200)
@given(problems, st.data())
def test_mutated_text_is_read_or_refused(text, data):
    tokens = re.findall(r"[A-Za-z]+|[\d.]+|.", text)
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(tokens) - 1))
        new = data.draw(st.lists(st.sampled_from([*tokens, *"'_^|~[]"]), max_size=1))
        tokens[start : start + data.draw(st.integers(0, 1))] = new
    with contextlib.suppress(SymdeError):
        parse("".join(tokens))
