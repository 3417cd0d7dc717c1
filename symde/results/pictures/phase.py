"""Trajectories in a plane or in space."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from symde.results.pictures import moments, ticks
from symde.results.pictures.colours import ordered
from symde.results.pictures.curves import add_legend, frame
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import coordinates, series_of
from symde.results.pictures.sheet import Panel, shortened

# An arrow shows the direction at each of these shares of a trajectory's length.
ARROWS = (0.04, 0.37, 0.7)
# Coordinates that swing alike within this factor are drawn to one scale, so a circle is round.
ALIKE = 1.5


def phase_scene(scene: Scene) -> Scene | None:
    """With the two or three coordinates of the phase space as its series, if there is one."""
    free, series = scene.free, coordinates(scene.series)
    if not free or not {*free[1:]} <= {*scene.roles.swept}:
        return None
    if len(series) == 1 and not scene.is_chosen:
        name, by = series[0].label, scene.name(free[0])
        count = 3 if scene.roles.order(name) == 3 else 2
        texts = [name, *(f"diff({name}, {by}, {order})" for order in range(1, count))]
        problem = scene.solved.problem
        series = series_of(scene.solved, [problem.show(problem.expression(t)) for t in texts])
    return scene.showing(series) if len(series) in (2, 3) else None


def is_dynamical(scene: Scene) -> bool:
    """Whether a phase portrait is worth showing unasked: for a small system or an oscillator."""
    if scene.is_chosen or scene.free != [scene.roles.time] or scene.roles.space:
        return False
    if len(coordinates(scene.series)) > 3:
        return False
    orders = [scene.roles.order(str(one.source)) for one in coordinates(scene.series)]
    return orders == [2] or (len(orders) in (2, 3) and sum(map(bool, orders)) >= 2)


def portrait(scene: Scene) -> Panel:
    """For what `phase_scene` gives. A swept parameter makes a family of trajectories."""
    scene = scene.keeping(scene.free[:2])
    if len(scene.series) == 2:
        return Panel(partial(_draw, scene))
    return Panel(partial(_draw, scene), projection="3d")


def _draw(scene: Scene, axes: Axes) -> None:
    axis, *swept = scene.free
    levels = {over: moments.levels(scene, over) for over in swept}
    where = ticks.along(scene, axis)
    found = scene.read({**levels, axis: where})
    paths = np.stack([one.reshape(-1, len(where)) for one in found.values()], axis=1)
    labels = [name for over, values in levels.items() for name in ticks.named(scene, over, values)]
    lines = []
    for path, label, colour in zip(
        paths, labels or [""], ordered(len(paths)) if swept else ["C0"], strict=True
    ):
        lines += axes.plot(
            *path, color=colour, linewidth=1.3 if len(path) == 2 else 0.8, label=label
        )
        if len(path) == 2:
            _point_the_way(axes, path, colour)
    start = ticks.named(scene, axis, where[[0, -1]])[0]
    ink = axes.title.get_color()
    marks = axes.plot(*paths[:, :, 0].T, "o", color=ink, markersize=4, label=start)
    names = [shortened(label) for label in found]
    frame(axes, names[0], names[1], scene.titled("Phase portrait"))
    axes.margins(0.05)
    if len(names) == 3:
        axes.set(zlabel=names[2])
        axes.set_box_aspect(None, zoom=1.12)  # type: ignore[call-arg]
        axes.tick_params(pad=-1)
        for name in "xyz":
            getattr(axes, f"{name}axis").labelpad = -2
    else:
        swings = np.ptp(np.nan_to_num(paths), axis=(0, 2))
        if 0 < swings.max() < ALIKE * swings.min():
            axes.set_aspect("equal", adjustable="datalim")
    add_legend(axes, lines if swept else [], marks, fewest=1)


def _point_the_way(axes: Axes, path: NDArray, colour: object) -> None:
    """Shape of the path: (coordinate, point)."""
    path = path[:, np.isfinite(path).all(axis=0)]
    if path.shape[1] < 2 or not np.ptp(path, axis=1).all():
        return
    lengths = np.hypot(*np.diff(path / np.ptp(path, axis=1, keepdims=True))).cumsum()
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 0}
    for index in np.searchsorted(lengths, np.array(ARROWS) * lengths[-1]):
        tail, head = map(tuple, path[:, index : index + 2].T)
        axes.annotate("", head, tail, arrowprops={**style, "mutation_scale": 14})
