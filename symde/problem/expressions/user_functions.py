"""Calls of the functions that the text defines, or that `given` supplies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import sympy

from symde.language.functions import substitute
from symde.language.limits import MAX_CALLS, Refusal, check_size
from symde.language.nodes import Given, Value
from symde.language.tree import PRIME, Node
from symde.problem import given
from symde.problem.demands import rewritten
from symde.problem.expressions import algebra, calculus
from symde.problem.expressions.algebra import Quantity
from symde.problem.model import Table, carry_out
from symde.problem.tables import GridTable

if TYPE_CHECKING:
    from symde.problem.expressions.reader import Reader

# A table from `arange` or from a file may end this share of its length short of the range.
TABLE_SLACK = 1e-9


def is_function(name: str, reader: Reader) -> bool:
    """Whether `name` is a defined or given function."""
    definition = reader.names.definitions.get(name)
    return bool(definition and definition.parameters) or name in reader.names.given.functions


def call_without_arguments(node: Node, reader: Reader) -> Quantity:
    """A function by its bare name, where it is plain what its arguments are."""
    name, names = node.text, reader.names
    definition = names.definitions.get(name)
    listed = definition.parameters if definition else given.parameters(names.given.functions[name])
    if isinstance(names.given.functions.get(name), GridTable):
        written = _arguments_elsewhere(name, reader)
        listed = next((own for own in written if sorted(own) == sorted(listed or ())), listed)
    if listed and all(each in names.variables or each in names.certain for each in listed):
        arguments = listed
    elif len(names.variables) == 1:
        arguments = tuple(names.variables)
    elif len(used := _arguments_elsewhere(name, reader)) == 1:
        arguments = used.pop()
    else:
        example = next(iter(names.variables))
        raise Refusal(f"{name} is a function. Write its arguments, as in {name}({example}).")
    values = [reader.within({}).read(node._replace(text=argument)) for argument in arguments]
    return evaluate(name, (), values, reader)


def _arguments_elsewhere(name: str, reader: Reader) -> set[tuple[str, ...]]:
    calls = reader.names.usage.calls.get(name, ())
    lists = {tuple(part.text for part in call.children[1:]) for call in calls}
    return {each for each in lists if all(part in reader.names.variables for part in each)}


def evaluate(
    name: str, marks: Sequence[str], arguments: Sequence[Quantity], reader: Reader
) -> Quantity:
    """A function, differentiated by `marks`, at its arguments."""

    def call() -> Quantity:
        if len(reader.memo) > MAX_CALLS:
            raise Refusal(f"Defined functions are called too often: the limit is {MAX_CALLS}.")
        read = _defined if name in reader.names.definitions else _given
        value = read(name, marks, arguments, reader)
        algebra.each(check_size, value)
        return value

    return reader.remember((name, tuple(marks), tuple(arguments)), call)


def _defined(
    name: str, marks: Sequence[str], arguments: Sequence[Quantity], reader: Reader
) -> Quantity:
    _, parameters, body, _ = reader.names.definitions[name]
    if len(arguments) != len(parameters):
        raise Refusal(f"{name} takes the arguments ({', '.join(parameters)}).")
    variables = reader.names.variables
    if not marks and variables.keys().isdisjoint(parameters):
        return reader.within(dict(zip(parameters, arguments, strict=True))).read(body)

    # A parameter that is a variable stays one, for the body may reach it through other names.
    real = not reader.names.is_complex or None
    symbols = [variables.get(each) or sympy.Dummy(each, real=real) for each in parameters]
    with reader.demands.apart() as demands:
        value = reader.within(dict(zip(parameters, symbols, strict=True))).read(body)
    by = [symbols[_position(mark, parameters, arguments, reader)] for mark in marks]
    pairs = zip(symbols, map(algebra.scalar, arguments), strict=True)
    point = {symbol: argument for symbol, argument in pairs if symbol != argument}
    reader.demands.add(rewritten(demands, lambda part: carry_out(substitute(part, point))))

    def at_point(part: sympy.Expr) -> sympy.Expr:
        part = calculus.differentiate(part, by)
        if all(at.is_Symbol for at in point.values()) and not part.has(Value, *point.values()):
            return part.xreplace(point)
        moving = {symbol for symbol, at in point.items() if not at.is_number}
        if calculus.may_lose_jump(part, moving):
            raise Refusal(f"{name} may jump. Write its derivative as diff({name}(...), x).")
        return reader.domain.restrict(carry_out(part), point) if point else part

    return algebra.each(at_point, value)


def _given(
    name: str, marks: Sequence[str], arguments: Sequence[Quantity], reader: Reader
) -> sympy.Expr:
    function = reader.names.given.functions[name]
    if not given.accepts(function, len(arguments)):
        raise Refusal(f"given[{name!r}] cannot be called with {len(arguments)} argument(s).")
    point = [carry_out(algebra.scalar(argument)) for argument in arguments]
    listed = () if isinstance(function, GridTable) else given.parameters(function) or ()
    by = [_position(mark, listed, point, reader) for mark in marks]
    orders = [by.count(index) for index in range(len(point))]
    if isinstance(function, Table):
        _check_cover(name, function.xs, point[0], reader)
    elif isinstance(function, GridTable):
        places = _places(name, function, point, reader)
        point, orders = ([own[index] for index in places] for own in (point, orders))
        is_box = reader.domain.region == sympy.true
        for xs, argument in zip(function.axes, point, strict=True) if is_box else ():
            _check_cover(name, xs.tolist(), argument, reader)
    return Given.of(name, point, orders)


def _places(name: str, table: GridTable, point: Sequence[sympy.Expr], reader: Reader) -> list[int]:
    """Which argument goes with each axis. A DataArray's are matched by name, as in `f(x, y)`."""
    names = table.names
    written = {own for own in _arguments_elsewhere(name, reader) if sorted(own) == sorted(names)}
    if len(written) == 1:
        return [*map(written.pop().index, names)]
    free = {str(x) for argument in point for x in argument.free_symbols}
    if not free.intersection(names) and tuple(own[:3].lower() for own in names) == ("lat", "lon"):
        raise Refusal(
            f"The axes of {name} are {', '.join(names)}, which could stand for x, y or for y, x. "
            "Rename them after the variables."
        )
    for index, argument in enumerate(point if names else ()):
        if (read := {*map(str, argument.free_symbols)} & {*names}) and names[index] not in read:
            raise Refusal(
                f"The axes of {name} are {', '.join(names)}, and it is read in another order. "
                "Reorder its arguments, or transpose it."
            )
    return [*range(len(point))]


def _position(
    mark: str, parameters: Sequence[str], arguments: Sequence[Quantity], reader: Reader
) -> int:
    """Which argument the mark in `f'(u)` or `f_x(x, 0)` differentiates by."""
    if mark == PRIME and len(arguments) == 1:
        return 0
    name = reader.names.time if mark == PRIME else mark
    if name in parameters[: len(arguments)]:
        return parameters.index(name)
    symbol = reader.names.variables.get(name or "")
    if arguments.count(symbol) == 1:
        return arguments.index(symbol)
    raise Refusal("It is not plain which argument this differentiates by. Write diff(f(...), x).")


def _check_cover(name: str, xs: Sequence[float], argument: sympy.Expr, reader: Reader) -> None:
    is_variable = argument in reader.domain.variables
    ends = reader.domain.ends(argument) if is_variable else (argument,) * argument.is_Number
    first, last = xs[0], xs[-1]
    slack = TABLE_SLACK * (last - first)
    for end in map(float, ends):
        if not first - slack <= end <= last + slack:
            raise Refusal(f"The table {name} covers [{first:g}, {last:g}], but is read at {end:g}.")
