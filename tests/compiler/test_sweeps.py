"""Fitted patches interpolate along a swept parameter, so they take only a smooth one."""

import pytest

import symde
from symde.compiler.form import UnfitError
from symde.compiler.tested.lower import compile_tested


def compiled(source):
    disc = "u = 0 on boundary; a in [0, 1]; x, y in [-1, 1]; x^2 + y^2 < 1"
    return compile_tested(symde.parse(f"-u_xx - u_yy = {source}; {disc}"))


@pytest.mark.parametrize("source", ["where(abs(a - 0.3) < 0.01, 1, 0)", "max(a, 0.9)"])
def test_a_break_in_a_parameter_is_refused(source):
    with pytest.raises(UnfitError, match="smooth"):
        compiled(source)


@pytest.mark.parametrize("source", ["where(x < a/2, 1, 0)", "where(a < 2, a, 0)", "abs(a)"])
def test_a_break_in_space_or_beyond_the_range_is_taken(source):
    assert compiled(source).sweep
