"""Where given values jump or disagree, a network overshoots them. That is no extreme."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.compiler.codegen.layouts import layout_of
from symde.language.nodes import Over, Value, find
from symde.results.answers.section import Section
from symde.training.findings import THIN_LAYERS

# The share of a range around a jump in which values are not trusted.
REACH = 1 / 200
# Given values that are missed by so many errors, and by this share of the solution, jump.
ERRORS, FAINT = 30.0, 1e-4
SAMPLES = 400
# A point within this share of the reach from a curved side counts as on it.
ON_SIDE = 0.02


class Face(NamedTuple):
    """The `given` values of an unknown where some variables are `fixed`, or a `level` is zero."""

    name: str
    fixed: dict[int, float]
    given: sympy.Expr
    miss: sympy.Expr
    level: sympy.Expr | None


def faces(section: Section) -> Iterator[Face]:
    """Those that the section meets, of the unknowns that it reads."""
    problem = section.solved.problem
    read = {own.name for own in find(section.reading.expression, Value)}
    is_still = not any(find(own.high - own.low, Value) for own in problem.variables)
    is_still &= not any((own.high - own.low).free_symbols for own in problem.variables)
    for own in problem.conditions if len(problem.variables) > 1 and is_still else ():
        value, *others = find(own.residual, Value)
        if others or own.sides or find(own.residual, Over, sympy.Integral):
            continue
        rest, term = own.residual.as_independent(value, as_Add=True)
        factor, bare = term.as_independent(value, as_Add=False)
        point = layout_of(problem).arguments(value)
        fixed = {axis: float(at) for axis, at in point.items() if at.is_number}
        is_met = all(section.held.get(axis, at) == at for axis, at in fixed.items())
        is_plain = bare == value and value.is_real and not any(value.orders)
        if value.name in read and is_plain and is_met and np.isfinite([*fixed.values()]).all():
            given = sympy.Piecewise((-rest / factor, own.where), (sympy.nan, True))
            yield Face(value.name, fixed, given, value - given, own.level)


def rings(section: Section, coordinates: NDArray) -> bool:
    """Whether the network misses given values near a point."""
    solved, point = section.solved, section.placed(coordinates[None])[0]
    spans, random = np.ptp(np.array(solved.window), axis=1), np.random.default_rng(0)
    shape, free = (SAMPLES, len(section.free)), [*section.free]
    near = np.tile(point, (SAMPLES, 1))
    steps = random.choice([-1, 0, 1], shape) * 10 ** random.uniform(-6, 0, shape)
    near[:, free] += steps * REACH * spans[free]
    near = near.clip(*np.array(solved.domain.bounds).T)
    time = layout_of(solved.problem).axis.get(solved.problem.time)
    has_opening = any(own.startswith(THIN_LAYERS) for own in solved.fit.notes)
    for face in faces(section):
        if has_opening and time in face.fixed and time in free and not section.is_shunned:
            if abs(point[time] - face.fixed[time]) < REACH * spans[time]:
                return True
        elif all(abs(point[axis] - at) < REACH * spans[axis] for axis, at in face.fixed.items()):
            points = near.copy() if face.level is None else _if_on(section, face.level, point, near)
            points[:, [*face.fixed]] = [*face.fixed.values()]
            values = solved.unchecked(face.name, near[solved.inside(near)])
            misses = np.abs(section.read(solved.reading(face.miss), points))
            height = max(np.nanmax(np.abs(values), initial=0), size(section, face.name))
            if np.nanmax(misses, initial=0) > max(ERRORS * solved.fit.error, FAINT) * height:
                return True
    return False


def _if_on(section: Section, level: sympy.Expr, point: NDArray, near: NDArray) -> NDArray:
    """The point, if it lies on a curved side, and else no points."""
    solved = section.solved
    levels = np.abs(solved.unchecked(solved.reading(level), np.vstack([point, near])))
    return point[None][levels[:1] <= ON_SIDE * levels.max()]


def size(section: Section, name: str) -> float:
    """About the largest value of an unknown."""
    low, high = np.array(section.solved.window).T
    points = np.random.default_rng(0).uniform(low, high, (SAMPLES, len(low)))
    return float(np.nanmax(np.abs(section.solved.table(points)[name]), initial=0))


def on_face(section: Section, face: Face) -> Section:
    """The given values themselves."""
    free = tuple(axis for axis in section.free if axis not in face.fixed)
    reading = section.solved.reading(face.given)
    held, region = {**section.held, **face.fixed}, {*section.solved.domain.axes}
    is_masked = bool(region) and region <= {*held, *free}
    return replace(section, reading=reading, held=held, free=free, is_masked=is_masked)


def without(section: Section, points: list[NDArray], reaches: float) -> Section:
    """Less what lies around some points: all space at their times, if time is free."""
    solved = section.solved
    time = layout_of(solved.problem).axis.get(solved.problem.time)
    axes = [time] if time in section.free else [*section.free]
    widths = reaches * REACH * np.ptp(np.array(solved.window), axis=1)[axes]
    centres = section.placed(np.array(points))[:, axes]

    def is_shunned(at: NDArray) -> NDArray:
        return np.asarray((np.abs(at[:, None, axes] - centres) < widths).all(axis=2).any(axis=1))

    return replace(section, is_shunned=is_shunned)
