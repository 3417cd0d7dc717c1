"""Series in colour, over a plane."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.path import Path
from numpy.typing import NDArray

from symde.meshing.bisection import Mask
from symde.results.pictures import moments, shapes, ticks
from symde.results.pictures.colours import Scale, add_bar, field_scale, miss_scale
from symde.results.pictures.curves import DATA_STYLE
from symde.results.pictures.outline import draw_outline, is_cut, outline
from symde.results.pictures.periods import resolved_plane
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Series
from symde.results.pictures.sheet import HEIGHT, WIDTH, Panel, Rows, shortened

# A plane in space is drawn to scale unless one side is this many times the other.
LONGEST_SHAPE = 5
# A region's own shape is lost when it is stretched, so it may be longer.
LONGEST_REGION = 12
WIDEST = 1.5 * WIDTH
# A region that would be lower than this is drawn wider, up to twice the widest.
LOWEST = 0.55 * HEIGHT
SLICE_POINTS = 101
SLICE_SIZE = 0.7
# Colours are carried this many cells past a region's edge, so that the edge cuts them cleanly.
BLEED = 3


class Plane:
    """The first two free variables of a scene, which paints arrays (across, up) on them.

    With a `part`, it paints only on those coarse patches of a fitted network.
    """

    def __init__(self, scene: Scene, part: Mask | None = None) -> None:
        self.scene, self.shown, self.part = scene, scene.plane, part
        self._is_cut = is_cut(scene) or part is not None
        self.box = [scene.window[axis] for axis in self.shown]
        width, height = np.ptp(self.box, axis=1)
        is_space = {*self.shown} <= {*scene.roles.space}
        self._shape = width / height
        longest = LONGEST_REGION if is_cut(scene) else LONGEST_SHAPE
        self._to_scale = is_space and 1 / longest <= self._shape <= longest

    def of(self, series: Series) -> "Plane":
        """For the part on which a series lives."""
        part = shapes.part_of(self.scene, series)
        return self if part is None else Plane(self.scene, part)

    def panel(
        self,
        draw: Callable[[Axes], object],
        size: float = 1.0,
        has_bar: bool = True,
        follows: bool = False,
    ) -> Panel:
        width = min(self._shape * HEIGHT, WIDEST) if self._to_scale else WIDTH
        if self._to_scale and self._is_cut:
            width = max(width, min(self._shape * LOWEST, 2 * WIDEST))
        height = width / self._shape if self._to_scale else HEIGHT
        return Panel(draw, size * width, size * height, has_bar, follows, notes=self.scene.notes)

    @cached_property
    def outlines(self) -> list[Path]:
        """Around the region and around the part, where there are such. The last clips the field."""
        paths = [outline(self.scene)] if is_cut(self.scene) else []
        if self.part is not None and (network := shapes.fitted(self.scene)):
            paths.append(shapes.boundary(self.scene, network.mesh, self.part))
        return paths

    def image(self, values: NDArray) -> NDArray:
        return (_bled(values) if self._is_cut else values).T

    def paint(self, axes: Axes, values: NDArray, scale: Scale, title: str) -> AxesImage:
        (left, right), (bottom, top) = self.box
        # Each value lies at the centre of its pixel.
        dx, dy = np.ptp(self.box, axis=1) / (np.array(values.shape) - 1) / 2
        image = axes.imshow(
            self.image(values),
            cmap=scale.cmap,
            norm=scale.norm,
            origin="lower",
            extent=(left - dx, right + dx, bottom - dy, top + dy),
            aspect="equal" if self._to_scale else "auto",
            interpolation="bilinear",
            interpolation_stage="rgba",
        )
        for path in self.outlines:
            image.set_clip_path(draw_outline(axes, path))
        across, up = map(self.scene.name, self.shown)
        axes.set(xlim=self.box[0], ylim=self.box[1], xlabel=across, ylabel=up)
        axes.set_title(shortened(title, 48))
        axes.grid(False)
        return image

    def field(
        self, series: Series, values: NDArray, scale: Scale | None = None, unit: str = ""
    ) -> Panel:
        """With its colour bar, and the readings that were fitted as dots in the same colours."""
        scale = scale or field_scale(values)

        def draw(axes: Axes) -> None:
            self.paint(axes, values, scale, self.scene.titled(shortened(series.label)))
            if data := self.scene.data(series, self.shown):
                axes.scatter(data[0], data[1], c=scale.to_rgba(data[2]), **DATA_STYLE)
            add_bar(axes, scale, unit)

        return self.panel(draw)


def fields(scene: Scene) -> Rows:
    """For each series, its field and then its error if there is one."""
    scene = moments.until_settled(resolved_plane(scene.keeping(scene.free[:2])))
    plane, where = Plane(scene), ticks.plane(scene)
    found = scene.read(where)
    planes = {one.label: plane.of(one) for one in scene.series}
    rows = [[planes[one.label].field(one, found[one.label])] for one in scene.series]
    # A formula costs more than the network, and its error has less to show.
    where = {axis: values[::2] for axis, values in where.items()}
    right = scene.read_exact(where)
    for row, one in zip(rows, scene.series, strict=True):
        if one.label in right:
            miss = np.abs(found[one.label][::2, ::2] - right[one.label])
            row.append(planes[one.label].field(_error_of(scene, one), miss, miss_scale(miss)))
    return rows


def slices(scene: Scene, scale_of: Callable[[NDArray], Scale] = field_scale) -> Rows:
    """For each series, a row of planes on one colour scale; and one of their errors."""
    across, up, *others = scene.free
    over = next((axis for axis in others if axis not in scene.roles.space), others[0])
    scene = resolved_plane(scene.keeping([across, up, over]))
    levels = moments.levels(scene, over)
    where = {over: levels, **ticks.plane(scene, SLICE_POINTS, len(levels))}
    found, right = scene.read(where), scene.read_exact(where)
    # The planes differ only in their outline, which is found once unless the region moves.
    moves = over in scene.solved.domain.axes or shapes.fitted(scene)
    planes = [Plane(scene.holding({over: level})) for level in levels]
    planes = planes if moves else planes[:1] * len(levels)
    titles = ticks.named(scene, over, levels)

    def draw(plane: Plane, label: str, values: NDArray, scale: Scale, i: int, axes: Axes) -> None:
        plane.paint(axes, values[i], scale, titles[i])
        if i:
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
        if i == len(levels) - 1:
            add_bar(axes, scale, shortened(scene.titled(label), 32))

    def row(own: list[Plane], label: str, values: NDArray, scale: Scale) -> list[Panel]:
        last = len(levels) - 1
        return [
            plane.panel(partial(draw, plane, label, values, scale, i), SLICE_SIZE, i == last, i > 0)
            for i, plane in enumerate(own)
        ]

    rows = []
    for one in scene.series:
        part = shapes.part_of(scene, one)
        own = planes if part is None else [Plane(scene.holding({over: at}), part) for at in levels]
        rows.append(row(own, one.label, found[one.label], scale_of(found[one.label])))
        if one.label in right:
            miss = np.abs(found[one.label] - right[one.label])
            rows.append(row(own, _error_of(scene, one).label, miss, miss_scale(miss)))
    return rows


def _error_of(scene: Scene, series: Series) -> Series:
    return Series(f"|{shortened(series.label, 24)} − {scene.exact_label}|", "", series.axes)


def _bled(values: NDArray) -> NDArray:
    """With blanks near the values filled by the mean of their neighbours."""
    for _ in range(BLEED):
        padded = np.pad(values, 1, constant_values=np.nan)
        around = np.stack(
            [padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]]
        )
        counts = np.isfinite(around).sum(axis=0)
        means = np.nansum(around, axis=0) / np.where(counts, counts, np.nan)
        values = np.where(np.isnan(values), means, values)
    return values
