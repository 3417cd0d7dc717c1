import tomllib
from importlib.metadata import version
from pathlib import Path

import symde

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed_for_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "symde").rglob("*.py")}
    listed = set(settings["tool"]["setuptools"]["packages"])
    assert listed == {".".join(folder.parts) for folder in folders} | {"symde_grammar"}


def test_the_version_is_that_of_the_installed_package():
    assert symde.__version__ == version("symde")
