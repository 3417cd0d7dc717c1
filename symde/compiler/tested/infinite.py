"""A problem on infinite ranges, as one on a core and on a shell whose far side is infinity."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import sympy

from symde.compiler.form import Form, UnfitError
from symde.compiler.layout import Layout
from symde.compiler.program import Program
from symde.compiler.tested.core import drawn_box, find_core
from symde.compiler.tested.places import Places
from symde.compiler.tested.stretched import stretched
from symde.language.nodes import Value, find
from symde.networks.far import Stretch
from symde.problem.geometry.bounds import place_bounds
from symde.problem.model import Problem, Relation

# The box of a round shell is wider by this part of the core's radius, so that the two never touch.
CLEARANCE = 0.1

# From a problem on finite ranges, and further surfaces that its patches must follow.
Compiler = Callable[[Problem, Sequence[sympy.Expr]], Program]


def is_endless(problem: Problem) -> bool:
    return any((own.high - own.low).is_infinite for own in problem.variables)


def compile_endless(problem: Problem, compile_finite: Compiler) -> Program:
    far = [own for own in problem.conditions if reads_infinity(own)]
    near = replace(problem, conditions=tuple(own for own in problem.conditions if own not in far))
    if any(map(reads_infinity, problem.equations)):
        raise UnfitError("Fitted patches read values at infinity only in conditions.")
    stretch = find_core(near)
    symbols, radius = problem.spatial, _exact(stretch.radius)
    pairs = zip(stretch.axes, stretch.centre, strict=True)
    offsets = [symbols[axis] - _exact(at) for axis, at in pairs]
    box = drawn_box(stretch, np.array(Layout(problem).bounds))
    spare = CLEARANCE * stretch.radius * (len(offsets) > 1)
    variables = tuple(
        replace(
            own,
            low=_exact(low - spare) if own.low.is_infinite else own.low,
            high=_exact(high + spare) if own.high.is_infinite else own.high,
        )
        for own, (low, high) in zip(problem.variables, box.tolist(), strict=True)
    )
    finite, far = replace(near, variables=variables), [own for own in far if _gives_value(own)]
    if len(offsets) == 1:
        rims = [offsets[0] - radius, offsets[0] + radius]
        moved = [_on_end(own, finite, stretch.axes[0]) for own in far]
    else:
        square = sympy.Add(*(own**2 for own in offsets))
        rims, infinity = [square - radius**2], square - 4 * radius**2
        region, levels = problem.region & (infinity < 0), (*problem.levels, infinity)
        finite = replace(finite, region=region, levels=levels)
        moved = [*_all_round(far, finite, stretch, infinity)]
    program = compile_finite(replace(finite, conditions=(*near.conditions, *moved)), rims)
    assert program.form
    held = {value.name for own in far for value in find(own.residual, Value)}
    free = [own.name for own in problem.unknowns if own.variables and own.name not in held]
    form = stretched(program.form, stretch, _is_walled(near, program.form, stretch))
    form = replace(form, notes=tuple(_notes(free, problem, stretch)))
    return replace(program, form=form)


def _is_walled(problem: Problem, form: Form, stretch: Stretch) -> bool:
    """Whether the walls of a channel or a slab hold the value of each unknown, all the way out."""
    places, held = Places(problem), set()
    box = np.array(places.layout.bounds)
    if len(stretch.axes) == len(box) or problem.eigenvalue:
        return False
    for condition in problem.conditions:
        with suppress(UnfitError):  # Such a condition holds at a point.
            found = place_bounds(condition.where, places.level(condition), problem.spatial, box)
            if np.isinf(found[np.isinf(box)]).all():
                values = (own for own in find(condition.residual, Value) if not any(own.orders))
                held |= {field for own in values for field in places.layout.fields_of[own.name]}
    return form.diffusing <= held


def _exact(number: float) -> sympy.Rational:
    return sympy.Rational(repr(number))


def reads_infinity(relation: Relation) -> bool:
    return any(at.is_infinite for own in find(relation.residual, Value) for at in own.point)


def _gives_value(condition: Relation) -> bool:
    """Or else it says that a slope vanishes at infinity, as that of any bounded solution does."""
    residual = condition.residual
    values = [own for own in find(residual, Value) if own.point]
    if len({own.point for own in values}) > 1 or sum(at.is_number for at in values[0].point) > 1:
        raise UnfitError("Fitted patches take a condition at infinity on one side.", condition.span)
    if not any(any(own.orders) for own in values):
        return True
    axis = [bool(at.is_infinite) for at in values[0].point].index(True)
    slopes = {own: sympy.S.Zero for own in values if own.orders[axis]}
    if residual.xreplace(slopes) != 0:
        raise UnfitError(
            "With this slope at infinity the solution is not bounded. Solve for what is left "
            "after its growth is taken away, or end the range at a number.",
            condition.span,
        )
    return False


def _moved(condition: Relation, place: Callable[[int, sympy.Expr], sympy.Expr]) -> Relation:
    """With each infinite coordinate replaced, by its axis and its sign."""
    table = {
        own: own.of(
            own.name, [place(i, x) if x.is_infinite else x for i, x in enumerate(own.point)]
        )
        for own in find(condition.residual, Value)
    }
    return replace(condition, left=condition.residual.xreplace(table), right=sympy.S.Zero)


def _on_end(condition: Relation, finite: Problem, axis: int) -> Relation:
    variable = finite.variables[axis]
    return _moved(condition, lambda _, end: variable.high if end > 0 else variable.low)


def _all_round(
    conditions: Sequence[Relation], finite: Problem, stretch: Stretch, infinity: sympy.Expr
) -> Iterator[Relation]:
    """With several infinite ranges, infinity is one place: what holds there holds all round."""
    symbols, seen = finite.spatial, dict[frozenset[Value], sympy.Expr]()
    for condition in conditions:
        moved = _moved(condition, lambda axis, _: symbols[axis])
        values = frozenset(own for own in find(moved.left, Value) if own.point)
        data = moved.left.xreplace(dict.fromkeys(values, sympy.Dummy()))
        is_even = not data.has(*(symbols[axis] for axis in stretch.axes))
        known = seen.get(values, moved.left)
        if not is_even or condition.where != sympy.true or known not in (moved.left, -moved.left):
            raise UnfitError(
                "With several infinite ranges, the value at infinity must be the same all round.",
                condition.span,
            )
        if values not in seen:
            seen[values] = moved.left
            yield replace(moved, over=symbols, level=infinity)


def _notes(free: Sequence[str], problem: Problem, stretch: Stretch) -> Iterator[str]:
    """In space, a bounded solution may tend to any level."""
    others = ", ".join(problem.variables[axis].name for axis in problem.call_order[1:])
    end = "oo" if problem.variables[problem.call_order[0]].high.is_infinite else "-oo"
    for name in free if len(stretch.axes) == 3 else ():
        yield (
            f"No condition gives {name} at infinity, so no net flux leaves there. "
            f"For a solution that fades to zero, add:  {name}({end}, {others}) = 0"
        )
