"""The contents of an older file, as the present version would hold them."""

from collections.abc import Callable

from symde.files.container import VERSION, Contents


def _from_version_1(contents: Contents) -> Contents:
    problem = contents.header["problem"]
    problem = {**problem, "edition": 1, "tables": dict.fromkeys(problem["tables"], "spline")}
    return contents._replace(header={**contents.header, "problem": problem})


# From each version to the next.
MIGRATIONS: dict[int, Callable[[Contents], Contents]] = {1: _from_version_1}


def migrated(contents: Contents, version: int) -> Contents:
    for step in range(version, VERSION):
        contents = MIGRATIONS[step](contents)
    return contents
