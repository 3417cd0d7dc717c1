"""Each leaf of a region as shapes that Open CASCADE can build, and the levels of their sides."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symde.meshing.levels import Level, Quadric, plane
from symde.meshing.regions import EVERYWHERE, NOWHERE, Recipe, Region, Side, join
from symde.meshing.simplex import Array

# Numbers that differ by this part are taken to be equal, and were so before rounding.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Figure:
    """A leaf with its sides on the `levels`. A side that lies on none is left straight."""

    recipe: Recipe
    levels: tuple[Level, ...]


def figure(name: str, arguments: tuple[Any, ...], *levels: Level) -> Side:
    return Side(Figure(Recipe(f"symde.meshing.cascade:{name}", arguments), levels))


def polygon(corners: Array) -> Region:
    x, y = (corners - corners[0]).T
    if x @ np.roll(y, -1) < y @ np.roll(x, -1):
        corners = corners[::-1]
    sides = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
    lines = [plane(a, (b - a)[::-1] * [1, -1]) for a, b in sides]
    return figure("outlines", ([[list(sides)]],), *lines)


def half_space(level: Quadric, inside: bool, box: Array) -> Region:
    """Either side of a plane is the inside of a shape, which spares a subtraction."""
    length = np.linalg.norm(level.slope) * (1 if inside else -1)
    normal, height = level.slope / length, float(level(np.zeros(len(box)))) / length
    ends = height + np.sort(normal[:, None] * box).sum(axis=0)
    if ends[1] < ROUNDING or ends[0] > -ROUNDING:
        return EVERYWHERE if ends[1] < ROUNDING else NOWHERE
    return figure("half_space", (-height * normal, normal), level)


def round_figure(level: Quadric) -> Region | None:
    """Where a quadric is negative, if it is an ellipse, an ellipsoid, a cylinder or a cone."""
    if abs(level.slope).max() > ROUNDING * abs(level.matrix).max():
        return None
    values, vectors = np.linalg.eigh(level.matrix)
    sign = 1 if np.sign(values.round(12)).sum() > 0 else -1
    order = np.argsort(sign * values, kind="stable")
    values, axes, constant = sign * values[order], vectors.T[order], sign * level.constant
    for index in range(1, len(values)):
        if values[index] - values[index - 1] < ROUNDING * values[-1]:
            values[index] = values[index - 1]
    centre, small = level.origin, ROUNDING * values[-1]
    found: Region
    if values[0] > -small and constant >= 0:
        found = NOWHERE
    elif values[0] > small:
        name = "ellipse" if len(centre) == 2 else "ellipsoid"
        found = figure(name, (centre, axes, np.sqrt(-constant / values)), level)
    elif len(centre) == 3 and values[0] > -small and values[1] > small:
        radii = np.sqrt(-constant / values[1:])
        found = figure("cylinder", (centre, axes[[1, 2, 0]], radii), level)
    elif len(centre) == 3 and values[1] == values[2] > small and abs(constant) < small**2:
        slope = np.sqrt(-values[0] / values[1])
        found = join(False, (figure("cone", (centre, s * axes[0], slope), level) for s in (1, -1)))
    else:
        return None
    return found if sign > 0 else ~found


def factored(level: Quadric) -> Region:
    """Where a quadric is negative: between two planes, if it is their product."""
    values, vectors = np.linalg.eigh(level.matrix)
    small = ROUNDING * abs(values).max()
    rising, falling = values > small, values < -small
    if level.flat or abs(level.slope).max() > small or max(rising.sum(), falling.sum()) > 1:
        return Side(level)
    # The quadric is `(up @ d)^2 - (down @ d)^2 + constant`.
    up, down = (vectors @ (own * np.sqrt(abs(values))) for own in (rising, falling))
    if rising.any() and falling.any():
        if abs(level.constant) > small**2:
            return Side(level)
        a, b = (Side(plane(level.origin, up + sign * down)) for sign in (1, -1))
        return join(False, [join(True, [a, ~b]), join(True, [~a, b])])
    normal, square = (up, -level.constant) if rising.any() else (down, level.constant)
    reach = normal / (normal @ normal) * np.sqrt(max(square, 0))
    sides = (Side(plane(level.origin + sign * reach, sign * normal)) for sign in (1, -1))
    between = join(True, sides) if square > small**2 else NOWHERE
    return between if rising.any() else ~between
