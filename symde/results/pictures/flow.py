"""A velocity in a plane: streamlines over the speed."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from numpy.typing import NDArray

from symde.results.pictures import ticks
from symde.results.pictures.colours import Scale, add_bar, field_scale
from symde.results.pictures.fields import Plane
from symde.results.pictures.periods import resolved_plane
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Series, coordinates
from symde.results.pictures.sheet import STRIP, Panel, shortened

# Below this share of the top speed, streamlines would follow noise or curl up into blots.
STILL = 3e-4
STREAM_STYLE: dict[str, Any] = {
    "color": "white",
    "linewidth": 0.7,
    "arrowsize": 0.8,
}


def flow_scene(scene: Scene) -> Scene | None:
    """With the two components of a velocity in the plane as its series, if there is one."""
    shown, series = scene.free[:2], coordinates(scene.series)
    if len(shown) < 2 or not {*shown} <= {*scene.roles.space}:
        return None
    components = _components(scene, series)
    if not {*shown} <= components.keys():
        return None
    pair = scene.showing([components[axis] for axis in shown])
    return pair if pair.free[:2] == shown else None


def _components(scene: Scene, series: Sequence[Series]) -> dict[int, Series]:
    """By the axis along which each points. Where nothing tells, they follow the axes in order."""
    if vector := _vector(scene):
        return vector
    unknowns = {one.source: one for one in series if isinstance(one.source, str)}
    directions = scene.roles.directions([*unknowns])
    if len(directions) == len(series) or is_flow(scene):
        return {axis: unknowns[name] for axis, name in directions.items()}
    axes = scene.free[:2] if len(series) == 2 else scene.roles.space
    return dict(zip(axes, series, strict=True)) if len(axes) == len(series) else {}


def _vector(scene: Scene) -> dict[int, Series]:
    """The first real vector that has a component along each variable of space."""
    problem = scene.solved.problem
    symbols = [variable.symbol for variable in problem.variables]
    space = [symbols.index(own) for own in problem.spatial]
    for whole, group in groupby(scene.series, lambda one: one.whole):
        series = [*group]
        if whole and len(series) == len(space) > 1 and all(s.part is np.real for s in series):
            return dict(zip(space, series, strict=True))
    return {}


def is_flow(scene: Scene) -> bool:
    """Whether the text itself says that the plane has a velocity, or another vector."""
    if vector := _vector(scene):
        return len(scene.free) > 1 and {*scene.free[:2]} <= vector.keys()
    labels, velocity = {one.label for one in scene.series}, scene.roles.velocity
    shown = [velocity.get(axis) for axis in scene.free[:2]]
    return not scene.is_chosen and len(shown) == 2 and {*shown} <= labels


def speed_title(scene: Scene) -> str:
    if whole := scene.series[0].whole:
        return scene.titled(f"|{shortened(whole)}|")
    return scene.titled(f"speed |({', '.join(shortened(one.label, 16) for one in scene.series)})|")


def speed_scale(speed: NDArray) -> Scale:
    """From rest, and dark enough throughout for white lines."""
    scale = field_scale(speed)
    extend = "max" if scale.extend in ("max", "both") else "neither"
    return Scale(Normalize(0, scale.norm.vmax), "viridis", extend)


def streamlines(scene: Scene) -> Panel:
    """For what `flow_scene` gives."""
    scene = resolved_plane(scene.keeping(scene.free[:2]))
    plane, where = Plane(scene).of(scene.series[0]), ticks.plane(scene)
    (xs, ys), (u, v) = where.values(), scene.read(where).values()
    speed = np.hypot(u, v)

    def draw(axes: Axes) -> None:
        scale = speed_scale(speed)
        plane.paint(axes, speed, scale, speed_title(scene))
        moving = np.where(speed > STILL * scale.norm.vmax, 1, np.nan)
        density = (1, 0.5 if panel.width > STRIP * panel.height else 1)
        axes.streamplot(xs, ys, (moving * u).T, (moving * v).T, density, **STREAM_STYLE)
        add_bar(axes, scale)

    panel = plane.panel(draw)
    return panel
