"""The numbers, callables, tables and shapes passed beside the text."""

import cmath
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import pairwise
from math import prod
from numbers import Number, Rational
from os import PathLike
from typing import TYPE_CHECKING, Any

import sympy

from symde.errors import ProblemError, mention
from symde.language.functions import BUILT_IN, number
from symde.language.nodes import End, Parameter
from symde.problem.arrays import as_array
from symde.problem.model import Table
from symde.problem.tables import columns_of, grid_table, is_labelled

if TYPE_CHECKING:
    from symde.meshing.solids import Solid

GivenFunction = Callable[..., Any] | Table


@dataclass(frozen=True)
class Bindings:
    numbers: dict[str, sympy.Expr] = field(default_factory=dict)
    functions: dict[str, GivenFunction] = field(default_factory=dict)
    solids: dict[str, "Solid"] = field(default_factory=dict)
    arrays: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> set[str]:
        return {*self.numbers, *self.functions, *self.solids, *self.arrays}


def bind(
    given: Mapping[str, Any] | None,
    shapes: Collection[str] = (),
    indexed: Collection[str] = (),
    bare: Collection[str] = (),
) -> Bindings:
    """`shapes` holds the names that the text uses as shapes, and `bare` those it never calls."""
    if not isinstance(given, Mapping | None):
        raise ProblemError("given must map names to values, as in given={'k': 2.5}.")
    bindings = Bindings()
    for name, value in (given or {}).items():
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)):
            raise ProblemError(f"{name!r} in {mention('given')} is not a name.")
        if name in shapes and not callable(value) and not isinstance(value, Number):
            bindings.solids[name] = _solid(name, value)
        elif isinstance(value, sympy.Expr) and value.has(Parameter, End):
            bindings.numbers[name] = value
        elif (array := as_array(name, value, name in indexed, name in bare)) is not None:
            bindings.arrays[name] = array
        elif is_labelled(value):
            columns, names = columns_of(name, value), tuple(value.dims)
            own = grid_table(name, columns, names) if names[1:] else _table(name, columns)
            bindings.functions[name] = own
        elif isinstance(value, tuple | list) and len(value) > 2 and hasattr(value[0], "__len__"):
            bindings.functions[name] = grid_table(name, value)
        elif callable(value):
            bindings.functions[name] = value
        elif isinstance(value, Table):
            bindings.functions[name] = replace(
                _table(name, (value.xs, value.ys)), interpolant=value.interpolant
            )
        elif isinstance(value, tuple | list) or prod(getattr(value, "shape", ())) != 1:
            bindings.functions[name] = _table(name, value)
        else:
            bindings.numbers[name] = _number(name, value)
    return bindings


def check_mentioned(names: Collection[str], mentioned: Collection[str]) -> None:
    """Refuse a value for a name that the text does not hold."""
    for name in sorted({*names} - {*mentioned}):
        options = {each.lower(): each for each in sorted({*mentioned} - {*names} - BUILT_IN)}
        close = get_close_matches(name.lower(), options, n=1)
        hint = f" Did you mean {options[close[0]]}?" if close else ""
        raise ProblemError(f"There is no {name} in the problem to give a value to.{hint}")


def parameters(function: GivenFunction) -> tuple[str, ...] | None:
    """The names of the arguments that a function needs, where Python can tell."""
    if isinstance(function, Table):
        return ("",)
    if takes_rows(function):
        return None
    return _needed(function)


def takes_rows(function: Any) -> bool:
    """Whether it is a module that takes all its arguments as one tensor (point, argument)."""
    return hasattr(function, "forward") and len(_needed(function) or "?") == 1


def _needed(function: Any) -> tuple[str, ...] | None:
    try:
        listed = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(p.kind is p.VAR_POSITIONAL for p in listed):
        return None
    return tuple(p.name for p in listed if p.default is p.empty and p.kind < p.KEYWORD_ONLY)


def accepts(function: GivenFunction, count: int) -> bool:
    if isinstance(function, Table):
        return count == 1
    if takes_rows(function):
        return True
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):
        return True
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True


def _number(name: str, value: Any) -> sympy.Expr:
    if isinstance(value, Rational):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    try:
        parts = complex(None if isinstance(value, str) else _item(value))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ProblemError(
            f"given[{name!r}] must be a number, a function or a table (xs, ys), "
            f"not {type(value).__name__}. A formula belongs in the text:  {name} = ...\n"
            f"A file is for a shape, which the text uses as in:  (x, y, z) in {name}"
        ) from None
    if not cmath.isfinite(parts):
        entry = mention("given", f"given[{name!r}]", name)
        raise ProblemError(f"{entry} is {value}, and must be finite.")
    return number(repr(parts.real)) + sympy.I * number(repr(parts.imag))


def _item(value: Any) -> Any:
    """An array or a tensor would warn when it is taken for a number."""
    return value.item() if hasattr(value, "item") else value


def _solid(name: str, value: Any) -> "Solid":
    from symde.meshing.solids import Solid, polygon, read_solid

    if isinstance(value, Solid):
        return value
    if isinstance(value, str | PathLike):
        return read_solid(value)
    try:
        corners = [(_real(x), _real(y)) for x, y in value]
    except (TypeError, ValueError):
        raise ProblemError(
            f"The shape given[{name!r}] must be the path of a file, or the corners of a polygon "
            "as pairs of real numbers."
        ) from None
    return polygon(corners)


def _real(entry: Any) -> float:
    """NumPy would drop an imaginary part, with only a warning."""
    entry = _item(entry)
    if complex(entry).imag:
        raise ValueError(entry)
    return complex(entry).real if isinstance(entry, complex) else float(entry)


def _table(name: str, columns: Any) -> Table:
    fault = f"The table given[{name!r}]"
    try:
        xs, ys = (list(map(_real, column)) for column in columns)
    except (TypeError, ValueError):
        raise ProblemError(f"{fault} must be a pair (xs, ys) of rows of real numbers.") from None
    if len(xs) != len(ys):
        raise ProblemError(f"{fault} has {len(xs)} xs but {len(ys)} ys.")
    if len(xs) < 2:
        raise ProblemError(f"{fault} needs at least two points.")
    if not all(map(cmath.isfinite, xs + ys)):
        raise ProblemError(f"{fault} holds a value that is not finite.")
    sorted_xs, sorted_ys = zip(*sorted(zip(xs, ys, strict=True)), strict=True)
    for before, after in pairwise(sorted_xs):
        if before == after:
            raise ProblemError(f"{fault} lists the point {before:g} twice.")
    return Table(sorted_xs, sorted_ys)
