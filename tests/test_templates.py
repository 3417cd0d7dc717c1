"""A text that is solved again with new numbers."""

import numpy as np
import pytest

import symde
from symde import api
from symde.compiler.codegen.source import Source


def test_new_numbers_are_neither_read_nor_compiled(monkeypatch):
    text = "y' = r*y*(1 - y/K); y(0) = a; t in [0, 4]"
    first = symde.solve(text, given={"r": 1, "K": 2, "a": 0.1})
    for owner, name in ((api, "parse"), (api, "revised"), (Source, "define")):
        monkeypatch.setattr(owner, name, None)
    again = symde.solve(text, given={"r": 0.5, "K": 3, "a": 1})
    assert again(2) == pytest.approx(3 / (1 + 2 / np.e))
    assert symde.solve(start=first, given={"r": 2})(1) == pytest.approx(2 / (1 + 19 / np.e**2))
    assert first(1) == pytest.approx(2 / (1 + 19 / np.e))


def test_each_solution_keeps_its_own_numbers(tmp_path):
    first, second = (
        symde.solve("y' = -k*y; y(0) = 1; t in [0, 1]", given={"k": k}) for k in (2, 3)
    )
    assert (first["k*y"](0), second["k*y"](0)) == pytest.approx((2, 3))
    assert second.compare().error < 1e-8
    second.save(tmp_path / "y.symde")
    assert symde.load(tmp_path / "y.symde")["y' + k*y"](0.5) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        "y' = where(k > 1, y, -y); y(0) = 1",
        "y' = abs(k - 1)*y; y(0) = 1",
        "y' = max(k, 1)*y; y(0) = 1",
        "y' = (k - 3)^(1/3)*y; y(0) = 1",
        "y' = (k - 1)*y + exp(-1e6*(t - k/9)^2); y(0) = k - 2",
        "y' = heaviside(t - k/9); y(0) = 0",
        "y' = -y^k; y(0) = 1",
        "(k - 2)^2*y'' + y' = 1; y(0) = 0; y(1) = 3",
        "diff(where(t < 0.5, k, 1)*y', t) = 0; y(0) = 0; y(1) = 1",
        "(where(t < 0.5, k, 4)*y')' = 0; y(0) = 0; y(1) = 1",
        "k*y'' - y'' + y' = -y; y(0) = 1; y'(0) = 0",
        "-y'' = lam*k*y; y(0) = y(1) = 0; lam ~ 10/k",
    ],
)
def test_a_number_in_given_means_what_it_does_in_the_text(text):
    def outcome(*statements, **options):
        try:
            return symde.solve(text, "t in [0, 1]", *statements, **options)(0.7)
        except symde.SymdeError:
            return np.inf

    for k in (4, 0.5, 2, 1, 2.001, 5):
        assert outcome(given={"k": k}) == pytest.approx(outcome(f"k = {k}"), 1e-7, 1e-10)
