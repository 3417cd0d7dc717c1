"""Values as they are typed after an option: `k=2`, `x=pi/2,t=0:1:11`, `x=(1, 0, 2)`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from symde.errors import ProblemError
from symde.language.pasted.normalise import normalise
from symde.language.pasted.scripts import PREFIX
from symde.language.tree import component, vector_of
from symde.problem.build import parse
from symde.problem.model import Problem

MOST_STEPS = 10_000_000
INFINITY = re.compile(r"[-+\s]*(oo|inf|infinity)\s*", re.IGNORECASE)
# A constant of a script, such as np.pi, which is no file.
SCRIPTED = re.compile(PREFIX + r"(pi|inf)\s*$")

# The value of text that only the solution can tell, such as T/2 for an unknown constant T.
Found = Callable[[str], complex]


def read_settings(settings: Sequence[str]) -> dict[str, Any]:
    """The numbers and the files of `--set`, by the names that the language gives them."""
    values: dict[str, Any] = {}
    for setting in settings:
        # A file's name may hold commas and brackets.
        pairs = [setting.partition("=")[::2]] if setting.count("=") == 1 else []
        for name, text in pairs if pairs and _is_file(pairs[0][1]) else _pairs(setting, "k=2"):
            values[_plain_name(name)] = (
                Path(text.strip()) if _is_file(text) else _number(name, text)
            )
    return values


def _is_file(text: str) -> bool:
    """Whether it ends in a suffix, as no formula does."""
    return bool(re.search(r"[^\s.]\.(?![eE]\d*\s*$)[A-Za-z]\w+\s*$", text)) and not SCRIPTED.search(
        text
    )


def _number(name: str, text: str) -> Any:
    if not (value := _plain_problem().expression(text)).is_number:
        raise ProblemError(f"--set gives {name} a number, and {text} is none.")
    return value


def read_point(text: str, problem: Problem, found: Found) -> dict[str, Any]:
    """For each variable that is named, a float or a row of them. A lone one needs no name."""
    names = [problem.variables[axis].name for axis in problem.call_order]
    if len(names) == 1 and text.count("=") < 2:
        name, _, values = text.rpartition("=")
        is_list = len(list(_split(values))) > 1
        text = f"{name or names[0]}={f'({values})' if is_list else values}"
    real = partial(_real, problem, found)
    point: dict[str, Any] = {}
    seen = set()
    for name, value in _pairs(text, ",".join(f"{vector_of(n) or n}=0" for n in names[:2])):
        name = _plain_name(name)
        parts = [own for own in names if name in (own, vector_of(own))]
        if not parts:
            known = ", ".join(dict.fromkeys(vector_of(own) or own for own in names))
            raise ProblemError(f"{name} is not a variable. The variables are {known}.")
        if name in seen:
            raise ProblemError(f"{name} is given twice in {text}. Use one --at for each point.")
        seen.add(name)
        listed = list(_split(value[1:-1])) if value[0] + value[-1] in ("()", "[]") else []
        if len(listed) > 1 and parts != [name]:
            if len(listed) != len(parts):
                raise ProblemError(f"{name} has {len(parts)} components, not {len(listed)}.")
            point |= {component(name, i): real(v) for i, v in enumerate(listed, 1)}
        elif len(listed) > 1:
            point[name] = np.hstack([_steps(each, real) for each in listed])
        else:
            point |= dict.fromkeys(parts, _steps(value, real))
    return point


def _steps(text: str, real: Callable[[str], float]) -> Any:
    if ":" not in text:
        return real(text)
    *ends, count = text.split(":")
    if len(ends) != 2 or not count.strip().isdecimal() or not 2 <= float(count) <= MOST_STEPS:
        raise ProblemError(
            f"Write a row of points as from:to:count, with a count from 2 to {MOST_STEPS:,}, "
            f"as in 0:1:11, not as {text}."
        )
    return np.linspace(real(ends[0]), real(ends[1]), int(count))


def _real(problem: Problem, found: Found, text: str) -> float:
    if INFINITY.fullmatch(normalise(text)):
        raise ProblemError(
            f"A coordinate must be finite. In place of {text.strip()}, give a number so far out "
            "that the solution has settled."
        )
    if not text.strip():
        raise ProblemError("A coordinate is missing.")
    if not (value := problem.expression(text)).free_symbols:
        number = complex(value if value.is_number else found(text))
        if not number.imag:
            return number.real
    raise ProblemError(f"A coordinate is a real number, and {text} is none.")


def _pairs(text: str, example: str) -> Iterator[tuple[str, str]]:
    for part in _split(text):
        name, _, value = (side.strip() for side in part.partition("="))
        if not (name and value):
            raise ProblemError(f"Expected name=value, as in {example}, and found '{part}'.")
        yield name, value


def _split(text: str) -> Iterator[str]:
    """At the commas and semicolons that are outside brackets."""
    depth, start = 0, 0
    for mark in re.finditer(r"[][(),;]", text):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0] in ",;" and not depth:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]


def _plain_name(name: str) -> str:
    return str(normalise(name)).strip()


@cache
def _plain_problem() -> Problem:
    """A problem that defines nothing, to read numbers such as 2*pi before the real one is read."""
    return parse("y' = 0; y(0) = 0; t in [0, 1]")
