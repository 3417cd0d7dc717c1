"""A vector, a matrix or a family, read as one."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy
from torch import Tensor

from symde.language.nodes import Value
from symde.results.solved import Reading, Solved
from symde.results.vectors import flattened, joined


def plain_names(solved: Solved, parts: Sequence[sympy.Expr]) -> list[str] | None:
    """The names, if each of the expressions is just an unknown function."""
    variables = solved.variables_of
    is_plain = all(
        isinstance(own, Value) and own.point == variables.get(own.name) and not any(own.orders)
        for own in parts
    )
    return [own.name for own in parts] if is_plain else None


def whole_reading(
    solved: Solved, quantity: Any, each: Callable[[sympy.Expr], Reading] | None = None
) -> Reading:
    """As `solved.reading`, or as `each`, but also for nested tuples of expressions."""
    parts, shape = flattened(quantity)
    each = each or solved.reading
    if not shape:
        return each(parts[0])
    names = plain_names(solved, parts)
    # Unknowns are read in one pass, so one stands for all that have its variables.
    kinds = {(own.point, type(own)): own for own in parts}.values() if names else parts
    readings = [*map(each, kinds)]

    def function(points: Tensor) -> Tensor:
        if names:
            columns = solved.fit.network(points).reshape(len(points), -1)
            return solved.picked(names, columns).unflatten(1, shape)
        return joined([own.function(points) for own in readings], shape)

    return Reading(
        sympy.Tuple(*parts),
        function,
        tuple(a for a in solved.problem.call_order if any(a in own.axes for own in readings)),
        tuple(place for own in readings for place in own.places),
        any(own.is_complex for own in readings),
        shape=shape,
    )
