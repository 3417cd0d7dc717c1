"""Panels that change from frame to frame, on scales that do not."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from symde.results.pictures import moments, ticks
from symde.results.pictures.colours import Scale, add_bar, distinct, field_scale
from symde.results.pictures.curves import Curves, add_legend, draw_lines, frame, groups, listed
from symde.results.pictures.fields import Plane
from symde.results.pictures.flow import flow_scene, is_flow, speed_scale, speed_title
from symde.results.pictures.gif import Show
from symde.results.pictures.periods import resolved
from symde.results.pictures.phase import is_dynamical, phase_scene, portrait
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Series
from symde.results.pictures.sheet import Panel, shortened

FRAMES = 50
# A dot on a trajectory is cheap to draw, and jumps unless it takes small steps.
DOT_FRAMES = 125
# An oscillation gets this many frames in a period. With under the fewest, it seems to slow down.
PERIOD_FRAMES = 12
FEWEST_PERIOD_FRAMES = 4
# Unless the user gives the frames or the range, no more periods than these are shown.
MOST_PERIODS = 20
MOST_DOT_PERIODS = 50
MOST_FRAMES = 600
FIELD_POINTS = 97
# An animation may take this many times as long to read as a picture.
PATIENCE = 5
ARROWS_ACROSS = 16
# The trail of a dot, as a share of the whole run.
TRAIL = 0.05


class Motions:
    """The `panels` of an animation over an axis. Drawing them fills `moves`."""

    def __init__(self, scene: Scene, over: int, frames: int | None) -> None:
        others = [axis for axis in scene.free if axis != over]
        shown = [axis for axis in others if axis not in scene.roles.swept][:2] or others[:1]
        scene, count = _timed(scene.keeping([*shown, over]), over, frames, is_dot=not shown)
        if len(shown) == 2:
            for axis in shown:
                scene = resolved(scene, axis, MOST_PERIODS)
        self._over, self._scene = over, scene
        self.moves: list[Show] = []
        self.notes = [*scene.notes]
        self.steps = np.linspace(*scene.window[over], count)
        if shown and (paced := moments.paced(scene, over, self.steps)) is not None:
            self.steps = paced
            self.notes.append(f"The steps in {scene.name(over)} are shorter where much changes.")
        # With the axis out of the way. What is read along it stands in for the held value.
        self._still = scene.holding({over: self.steps[0]})
        self.panels = (self._dots, self._curves, self._fields)[len(shown)]()

    def _dots(self) -> list[Panel]:
        scene, curves = self._scene, Curves(self._scene)
        spaced = np.geomspace if curves.is_logarithmic else np.linspace
        self.steps = spaced(curves.xs[0], curves.xs[-1], len(self.steps))
        found = scene.read({self._over: self.steps})

        def draw(group: Sequence[Series], axes: Axes) -> None:
            curves.draw(group, axes)
            colours = [curves.colours[one.label] for one in group]
            heights = np.array([found[one.label] for one in group])
            dots = axes.scatter(self.steps[[0] * len(group)], heights[:, 0], c=colours, zorder=4)

            def move(index: int) -> list[Artist]:
                dots.set_offsets([(self.steps[index], y) for y in heights[:, index]])
                return [dots]

            self.moves.append(move)

        panels = [Panel(partial(draw, group)) for group in groups(scene, curves.found)]
        phase = phase_scene(scene) if scene.is_chosen or is_dynamical(scene) else None
        return [*panels, self._trajectory(phase)] if phase else panels

    def _trajectory(self, scene: Scene) -> Panel:
        still, xs = portrait(scene), np.union1d(ticks.along(scene, self._over), self.steps)
        path, ends = np.array([*scene.read({self._over: xs}).values()]), xs.searchsorted(self.steps)

        def draw(axes: Axes) -> None:
            still.draw(axes)
            axes.lines[0].set_alpha(0.35)
            (trail,) = axes.plot(*path[:, :1], color="C3", marker="o", markevery=[-1], zorder=4)

            def move(index: int) -> list[Artist]:
                start = ends[max(0, index - int(TRAIL * len(ends)))]
                getattr(trail, "set_data_3d", trail.set_data)(*path[:, start : ends[index] + 1])
                return [trail]

            self.moves.append(move)

        return replace(still, draw=draw)

    def _curves(self) -> list[Panel]:
        scene, (axis,) = self._scene, self._still.free
        xs = ticks.along(scene, axis)
        found = scene.read({self._over: self.steps, axis: xs})
        colours = dict(zip(found, distinct(len(found)), strict=True))

        def draw(group: Sequence[Series], axes: Axes) -> None:
            films = {one.label: found[one.label] for one in group}
            lines = draw_lines(axes, xs, {label: one[0] for label, one in films.items()}, colours)
            if (values := np.array([*films.values()]))[np.isfinite(values)].size:
                axes.update_datalim([(xs[0], np.nanmin(values)), (xs[-1], np.nanmax(values))])
            frame(axes, scene.name(axis), listed(group), scene.titled())
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
            add_legend(axes, lines, place="upper right")

            def move(index: int) -> Sequence[Artist]:
                for line, film in zip(lines, films.values(), strict=True):
                    line.set_ydata(film[index])
                return lines

            self.moves.append(move)

        return [Panel(partial(draw, group)) for group in groups(scene, found)]

    def _fields(self) -> list[Panel]:
        scene, layers = self._scene, len(self.steps) / PATIENCE
        where = ticks.plane(self._still, FIELD_POINTS, layers)
        found = scene.read({self._over: self.steps, **where})
        plane, panels = Plane(self._still), []
        if is_flow(self._still) and (velocity := flow_scene(self._still)):
            u, v = (found.pop(one.label) for one in velocity.series)
            title = speed_title(scene.showing(velocity.series))
            panels.append(plane.panel(partial(self._flow, plane, [*where.values()], u, v, title)))
        for one in (one for one in scene.series if one.label in found):
            own, film, title = plane.of(one), found[one.label], scene.titled(shortened(one.label))
            panels.append(own.panel(partial(self._film, own, film, field_scale(film), title)))
        return panels

    def _film(self, plane: Plane, film: NDArray, scale: Scale, title: str, axes: Axes) -> None:
        image, edges = plane.paint(axes, film[0], scale, title), [*axes.patches]
        add_bar(axes, scale)
        region_moves = self._over in self._scene.solved.domain.axes or plane.part is not None

        def move(index: int) -> list[Artist]:
            image.set_data(plane.image(film[index]))
            if edges and region_moves:
                now = Plane(self._still.holding({self._over: self.steps[index]}), plane.part)
                for edge, path in zip(edges, now.outlines, strict=True):
                    edge.set_path(path)  # type: ignore[attr-defined]
                    image.set_clip_path(edge)
            return [image, *edges]

        self.moves.append(move)

    def _flow(
        self, plane: Plane, where: list[NDArray], u: NDArray, v: NDArray, title: str, axes: Axes
    ) -> None:
        """With arrows: streamlines would jump from frame to frame."""
        speed = np.hypot(u, v)
        scale = speed_scale(speed)
        self._film(plane, speed, scale, title, axes)
        strides = (max(1, len(values) // ARROWS_ACROSS) for values in where)
        across, up = (slice(stride // 2, None, stride) for stride in strides)
        u, v = (film[:, across, up].transpose(0, 2, 1) for film in (u, v))
        length = ARROWS_ACROSS * (scale.norm.vmax or 1)
        xs, ys = where[0][across], where[1][up]
        arrows = axes.quiver(
            xs, ys, u[0], v[0], color="white", pivot="mid", scale=length, angles="xy"
        )

        def move(index: int) -> list[Artist]:
            arrows.set_UVC(u[index], v[index])
            return [arrows]

        self.moves.append(move)


def _timed(scene: Scene, over: int, frames: int | None, is_dot: bool) -> tuple[Scene, int]:
    """The part of the scene that the frames can follow, and how many they are."""
    if frames or over in scene.zoomed:
        most = (frames or MOST_FRAMES) / FEWEST_PERIOD_FRAMES
    else:
        most = MOST_DOT_PERIODS if is_dot else MOST_PERIODS
    scene = resolved(scene, over, most)
    needed = min(round(PERIOD_FRAMES * ticks.period_count(scene, over)), MOST_FRAMES)
    return scene, frames or max(DOT_FRAMES if is_dot else FRAMES, needed)
