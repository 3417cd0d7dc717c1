import inspect
from dataclasses import fields

import pytest

import symde
from symde.training.settings import Recipe, Settings


def test_solve_shows_every_setting_with_its_type():
    parameters = inspect.signature(symde.solve).parameters
    settings = {field.name for kind in (Settings, Recipe) for field in fields(kind)} - {"recipe"}
    assert settings <= parameters.keys()
    assert all(each.annotation is not each.empty for each in parameters.values())


def test_a_misspelt_keyword_is_named_before_what_follows_from_it():
    with pytest.raises(symde.ProblemError, match="Did you mean given"):
        symde.solve("y' = -k*y; y(0) = 1; t in [0, 1]", givn={"k": 2})
