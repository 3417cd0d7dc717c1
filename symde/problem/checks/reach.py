"""Where the unknowns are read: in the domain, or where an exterior says what they are."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import sympy

from symde.language.limits import Refusal
from symde.language.nodes import Over, Value, find
from symde.language.printing import TextPrinter
from symde.problem.expressions import places
from symde.problem.expressions.reader import Reader
from symde.problem.geometry import numeric
from symde.problem.geometry.domain import Fixed
from symde.problem.geometry.moving import clock_of
from symde.problem.geometry.numeric import Points, evaluate
from symde.problem.geometry.samples import SLACK, Piece
from symde.problem.geometry.shape import Shape
from symde.problem.model import Exterior

# This far outside, as a share of the coordinate's size, is rounding.
TOLERANCE = 1e-10

# The variable and the limits of each integral around a value, outermost first.
Limits = tuple[sympy.Tuple, ...]


def check_reach(
    expression: sympy.Basic,
    place: Piece,
    exteriors: Sequence[Exterior],
    reader: Reader,
    checked_later: Collection[Value] = (),
) -> None:
    """Refuse values that an expression, taken all over a place, reads where there are none."""
    domain, shape = reader.domain, reader.shape
    everywhere = places.local_values(expression) if reader.parts else ()
    for value, limits in dict.fromkeys(readings(expression, ())):
        coordinates = dict(reader.coordinates(value))
        moved = {x: at for x, at in coordinates.items() if at is not x and at != x}
        has_history = any(own.name == value.name for own in exteriors)
        if has_history and len(domain.variables) == 1 and not limits and is_set_by_state(value):
            continue  # Only the march can tell where it is read.
        _check_known(value, sympy.Tuple(*moved.values(), *limits), reader)
        for x, at in moved.items():
            if at.is_number:
                domain.locate(x, at)
        if value.name in reader.parts and value in everywhere:
            _check_part(value, moved, place, reader)
        shifted = any(at.free_symbols for at in moved.values())
        pinned = moved and not shape.is_box and domain.cut <= moved.keys()
        if (shifted or pinned) and not (shifted and value in checked_later):
            points = sample_points(place, limits, shape)
            read = {**points, **{x: evaluate(at, points) for x, at in coordinates.items()}}
            missing = np.ones(numeric.size(read), dtype=bool)
            for exterior in exteriors:
                if exterior.name == value.name:
                    missing &= ~evaluate(exterior.where, read, TOLERANCE)
            _check_inside(value, numeric.select(read, missing), reader)


def is_set_by_state(value: Value) -> bool:
    """Whether an unknown function says where it is read."""
    return any(own.point for at in value.point for own in find(at, Value))


def _check_part(value: Value, moved: Fixed, place: Piece, reader: Reader) -> None:
    """Refuse a value that is read, whatever the variables are, where its unknown does not live."""
    part = reader.parts[value.name]
    if not moved or not part.where.free_symbols <= moved.keys():
        return
    points = sample_points(place, (), reader.shape)
    read = {**points, **{x: evaluate(at, points) for x, at in moved.items()}}
    if numeric.size(read) and not evaluate(part.where, read, TOLERANCE).any():
        shown = TextPrinter({}, ()).doprint(value.of(value.name, value.point))
        raise Refusal(f"{shown} is read outside its part: {places.lives_on(value.name, part)}.")


def always_read(expression: sympy.Basic) -> set[Value]:
    """The values that count at every point: those under no integral, and in no `where`."""
    holders = find(expression, sympy.Integral, Over, sympy.Piecewise)
    return find(expression, Value).difference(*(find(holder, Value) for holder in holders))


def readings(node: sympy.Basic, limits: Limits) -> Iterator[tuple[Value, Limits]]:
    if isinstance(node, Value) and node.point:
        yield node, limits
    elif isinstance(node, sympy.Integral):
        yield from readings(node.function, (*limits, *node.limits))
        yield from readings(sympy.Tuple(*node.limits), limits)
    else:
        for part in node.args:
            yield from readings(part, limits)


def _check_known(value: Value, position: sympy.Basic, reader: Reader) -> None:
    unknowns = (each for each in find(position, Value) if each.name not in reader.names.ends)
    for unknown in sympy.ordered(unknowns):
        product = f" For a product, write {value.name}*(...)." if len(value.point) == 1 else ""
        raise Refusal(
            f"Where {value.name} is read depends on the unknown {unknown.name}, which is not "
            "supported, except at an unknown end of a range, and for a delay in an ODE that has a "
            f"history, such as:  {value.name} = 1 on t <= 0.{product}"
        )


def sample_points(place: Piece, limits: Limits, shape: Shape) -> Points:
    """Points of a place and of the integrals at it, with many on the ends of each range."""
    count = len(shape.domain.variables)
    if place.level is None:
        points = shape.samples.closed_box
        points = {**points, **{x: evaluate(at, points) for x, at in place.fixed.items()}}
        inside = evaluate(shape.domain.region, points, SLACK if place.fixed else 0.0)
        points = numeric.select(points, inside & evaluate(place.where, points))
    else:
        points = shape.samples.points(place)
    for axis, (dummy, low, high) in enumerate(limits, count):
        share = numeric.closed_shares(axis)[: numeric.size(points)]
        ends = evaluate(low, points), evaluate(high, points)
        points = {**points, dummy: numeric.spread(share, np.minimum(*ends), np.maximum(*ends))}
    return points


def _check_inside(value: Value, read: Points, reader: Reader) -> None:
    domain, name = reader.domain, value.name
    show = TextPrinter(dict.fromkeys(reader.names.constants, ()), ()).doprint
    shown = show(value.of(name, value.point))
    for x, _ in reader.coordinates(value):
        variable, (low, high) = domain.variables[x], domain.ends(x)
        if clock_of(variable):  # It is checked as a share of the range, or on the solution.
            continue
        slack = TOLERANCE * max((abs(end) for end in (low, high) if np.isfinite(end)), default=0)
        if variable.periodic:
            read = {**read, x: low + (read[x] - low) % (high - low)}
            continue
        for beyond, mark, end in (
            (read[x] < low - slack, "<=", variable.low),
            (read[x] > high + slack, ">=", variable.high),
        ):
            if beyond.any():
                is_past = mark == "<=" and (x.name == reader.names.time or len(value.point) == 1)
                need = "a history" if is_past else "values there"
                product = f"\nFor a product, write {name}*(...)." if len(value.point) == 1 else ""
                raise Refusal(
                    f"{shown} is read outside the range of {x}, so {name} needs {need}. "
                    f"For example, add:  {name} = 0 on {x} {mark} {show(end)}{product}"
                )
    known = ~np.isnan(sum(read.values()))
    if not evaluate(domain.region, read, TOLERANCE)[known].all():
        raise Refusal(f"{shown} is read outside the region, {show(domain.region)}.")
