"""How far each equation is from holding."""

from dataclasses import replace
from functools import partial

import numpy as np
import sympy

from symde.problem.model import Relation
from symde.results.pictures import ticks
from symde.results.pictures.colours import miss_scale
from symde.results.pictures.curves import Curves
from symde.results.pictures.fields import Plane, slices
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Series
from symde.results.pictures.sheet import Panel, Rows, in_rows, shortened

LABEL = "|left − right|"
TITLE_LETTERS = 32


def equations(scene: Scene) -> Scene:
    """With the size of each equation's residual as its series."""
    relations = scene.solved.problem.equations
    labels = [shortened(str(one.span), TITLE_LETTERS) for one in relations]
    if len({*labels}) < len(labels):
        labels = [f"{number}: {label}" for number, label in enumerate(labels, 1)]
    return scene.showing([_series(scene, *pair) for pair in zip(labels, relations, strict=True)])


def residuals(scene: Scene) -> Rows:
    """For what `equations` gives."""
    if len(scene.free) == 1:
        curves = Curves(scene)
        title = "Residual" + (f" of {scene.series[0].label}" if len(scene.series) == 1 else "")
        return [[Panel(partial(curves.draw_misses, curves.found, title, LABEL))]]
    if len(scene.free) > 2:
        # A residual is ripples throughout, and where it is large matters more than their pattern.
        return slices(replace(scene, periods=dict.fromkeys(scene.free, np.inf)), miss_scale)
    plane, found = Plane(scene), scene.read(ticks.plane(scene))
    each = ((one, found[one.label]) for one in scene.series)
    return in_rows([plane.of(one).field(one, own, miss_scale(own), LABEL) for one, own in each])


def _series(scene: Scene, label: str, equation: Relation) -> Series:
    solved = scene.solved
    # Away from its point, a load is zero.
    residual = equation.residual.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
    # The parser has seen to it that an equation reads only where it may.
    reading = replace(solved.reading(residual), places=())
    where = None
    if equation.where != sympy.true:
        where = solved.reading(sympy.Piecewise((1, equation.where), (0, True)))
    return Series(label, reading, frozenset(scene.roles.axes), np.abs, where)
