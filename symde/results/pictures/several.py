"""Pictures of several solutions: a sheet with a panel for each, or their curves together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from symde.errors import ProblemError, mention
from symde.language.labels import split_label
from symde.results.pictures import ticks
from symde.results.pictures.colours import add_bar, distinct, field_scale, ordered
from symde.results.pictures.curves import MOST_IN_LEGEND, add_legend, draw_lines, frame, listed
from symde.results.pictures.fields import Plane
from symde.results.pictures.scene import MOST_FIELDS, Scene
from symde.results.pictures.series import Of, Series, coordinates
from symde.results.pictures.sheet import (
    WIDTH,
    Panel,
    in_rows,
    is_inline,
    lay_out,
    shortened,
    show_once,
)
from symde.results.solutions import Solutions

if TYPE_CHECKING:
    from symde.results.solution import Solution

# A sheet shows so many members at most, in panels of this size.
MOST_ON_SHEET, SMALL = 36, 0.6
# Past so many members, curves become bands with a few among them.
MOST_CURVES, AMONG_BANDS = 30, 6
# The bands are those of so many members at most, on so many points.
MOST_IN_BANDS, BAND_POINTS = 10_000, 201
# Members that are read one by one take far longer.
MOST_READ_ALONE = 200
BANDS = {"90%": (0.05, 0.95), "50%": (0.25, 0.75)}


def plot_several(solutions: Solutions, of: Of, at: Mapping[str, Any] | None) -> Figure:
    if not solutions:
        raise ProblemError("These solutions have no members to draw.")
    first = Scene.of(solutions[0]._solved, of, at)
    if not first.free:
        raise ProblemError(f"A picture needs a variable that {mention('at', 'at=')} does not hold.")
    is_together = len(first.free) == 1 and bool(solutions.each)
    most = MOST_ON_SHEET
    if is_together:
        most = MOST_CURVES if len(solutions) <= MOST_CURVES else AMONG_BANDS
    # The first modes are the ones to see, and a table is sampled throughout.
    shown = _sample(solutions, most) if solutions.each else solutions[:most]
    scenes = [Scene.of(member._solved, of, at) for member in shown]
    labels = [_label(shown, place, member) for place, member in enumerate(shown)]
    notes = [f"{len(shown)} of {len(solutions):,} are drawn."] * (len(shown) < len(solutions))
    if is_together:
        texts = dict(split_label(own) for own in ([of] if isinstance(of, str) else of or ()))
        many = _sample(solutions, _most_read(solutions)) if notes else None
        panels = [
            Panel(partial(_together, scenes, labels, index, many, texts))
            for index in range(min(len(first.series), MOST_FIELDS))
        ]
        notes += [f"The bands are of {len(many):,}."] if many and len(many) < len(solutions) else []
        rows = in_rows(panels)
    else:
        panels = [_small(*own) for own in zip(scenes, labels, strict=True)]
        across = min(ceil(sqrt(len(panels))), 6)
        rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    kind = "members" if solutions.each else "modes"
    facts = [f"{len(solutions):,} {kind}", f"largest estimated error {solutions.error.max():.0e}"]
    figure = lay_out(first.solved, rows, notes, facts=facts)
    if is_inline():
        show_once(figure)
    return figure


def _sample(solutions: Solutions, count: int) -> Solutions:
    return solutions[np.linspace(0, len(solutions) - 1, min(count, len(solutions))).astype(int)]


def _most_read(solutions: Solutions) -> int:
    return MOST_READ_ALONE if type(solutions) is Solutions else MOST_IN_BANDS


def _label(solutions: Solutions, place: int, member: "Solution") -> str:
    values = {name: own[place] for name, own in solutions.each.items()} or member._solved.constants
    digits = 3 if solutions.each or any(np.iscomplexobj(own) for own in values.values()) else 6
    return ", ".join(f"{name} = {own:.{digits}g}" for name, own in values.items())


def _small(scene: Scene, label: str) -> Panel:
    """All its curves, or its first field on a plane that shows something."""
    if len(scene.free) == 1:
        (axis,), scene = scene.free, scene.showing(coordinates(scene.series))
        xs = ticks.along(scene, axis)
        found = scene.read({axis: xs})

        def draw(axes: Axes) -> None:
            lines = draw_lines(axes, xs, found, dict(zip(found, distinct(len(found)), strict=True)))
            frame(axes, scene.name(axis), listed(scene.series), label)
            add_legend(axes, lines)

        return Panel(draw, SMALL * WIDTH, SMALL**2 * WIDTH)
    scene = scene.showing(scene.series[:1]).keeping(scene.free[:2])
    (series,), where = scene.series, ticks.plane(scene, 81)
    plane, values = Plane(scene).of(series), scene.read(where)[series.label]
    size = np.nanmax(np.abs(values), initial=0)
    # Modes are all drawn about zero, so that a first one has the colours of the others.
    is_mode = scene.solved.problem.eigenvalue and series.part is not np.abs
    scale = field_scale(np.array([-size, size]) if is_mode else values)

    def paint(axes: Axes) -> None:
        plane.paint(axes, values, scale, label)
        if scene.held:
            axes.set_xlabel(f"{axes.get_xlabel()}  ({scene.titled()})")
        if not is_mode:
            add_bar(axes, scale)

    panel = plane.panel(paint, SMALL, has_bar=not is_mode)
    return replace(panel, notes=(f"The colours show {series.label}.",))


def _together(
    scenes: Sequence[Scene],
    labels: Sequence[str],
    index: int,
    many: Solutions | None,
    texts: Mapping[str, str],
    axes: Axes,
) -> None:
    """One series of each scene, over the bands of `many`."""
    first, lines = scenes[0], []
    (axis,), series = first.free, first.series[index]
    bands = _bands(axes, scenes, series, many, texts) if many else []
    width = 0.6 if many else 1.8 if len(scenes) <= MOST_IN_LEGEND else 0.9
    for scene, label, colour in zip(scenes, labels, ordered(len(scenes)), strict=True):
        # A member's complex unknown may be real in another.
        own = next((one for one in scene.series if one.label == series.label), None)
        if own:
            xs = ticks.along(scene, axis)
            curve = scene.showing([own]).read({axis: xs})[own.label]
            style: dict[str, Any] = {"color": "0.25" if many else colour, "label": shortened(label)}
            lines += axes.plot(xs, curve, linewidth=width, **style)
    frame(axes, first.name(axis), listed([series]), first.titled())
    add_legend(axes, bands or lines, fewest=1)


def _bands(
    axes: Axes, scenes: Sequence[Scene], series: Series, many: Solutions, texts: Mapping[str, str]
) -> list[Any]:
    """Where all members live on one range."""
    first, (axis,) = scenes[0], scenes[0].free
    if any(own.solved.domain.bounds != first.solved.domain.bounds for own in scenes):
        return []
    xs = np.linspace(*first.window[axis], BAND_POINTS)
    point = dict(zip(first.solved.names, first.points({axis: xs}).T, strict=True))
    label = next((own for own in texts if series.label in _labels(own)), series.source)
    with torch.no_grad():
        found = many[texts.get(str(label), str(label))](**point)
    values: NDArray = series.part(np.asarray(found))
    shades = [
        axes.fill_between(
            xs, *np.quantile(values, ends, axis=0), alpha=alpha, color="C0", lw=0, label=name
        )
        for (name, ends), alpha in zip(BANDS.items(), (0.2, 0.4), strict=True)
    ]
    return [*axes.plot(xs, np.median(values, axis=0), color="C0", label="median"), *shades[::-1]]


def _labels(name: str) -> tuple[str, ...]:
    return name, f"|{name}|", f"re({name})", f"im({name})"
