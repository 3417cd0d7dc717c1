"""A large family as one picture: its index against the free variable."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from symde.results.pictures import ticks
from symde.results.pictures.colours import add_bar, field_scale
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Series
from symde.results.pictures.sheet import Panel, shortened
from symde.results.vectors import indices

# With more members than this, curves hide each other.
MOST_CURVES = 12
POINTS = 801
# Members times points that are read.
MOST_VALUES = 4_000_000


def parted(scene: Scene) -> tuple[list[Scene], Scene]:
    """Each large family, and what is left. A complex family is shown by its size."""
    groups: dict[str | None, list[Series]] = {}
    for one in scene.series:
        groups.setdefault(one.whole, []).append(one)
    families, others = [], []
    for whole, group in groups.items():
        shown = [one for one in group if one.part is np.abs] or group
        if whole is not None and len(shown) > MOST_CURVES:
            families.append(scene.showing(shown))
        else:
            others += group
    return families, scene.showing(others) if families else scene


def by_index(scene: Scene) -> Panel:
    """For a family of `parted`, with one free variable."""
    (axis,), first, count = scene.free, scene.series[0], len(scene.series)
    places = ticks.even(scene, axis, min(POINTS, MOST_VALUES // count))
    values = np.array([*scene.read({axis: places}).values()])
    axes_of = indices([one.label.strip("|") for one in scene.series])
    is_run = len(axes_of) == 1 and axes_of[0][-1:] != [str(axes_of[0][-1])]
    low, high = (axes_of[0][0], axes_of[0][-1]) if is_run else (1, count)
    half = (high - low) / (count - 1) / 2

    def draw(axes: Axes) -> None:
        scale, title = field_scale(values), str(first.whole)
        extent = (places[0], places[-1], low - half, high + half)
        axes.imshow(values, scale.cmap, scale.norm, aspect="auto", origin="lower", extent=extent)
        axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        axes.set(xlabel=scene.name(axis), ylabel="index" if is_run else "member")
        axes.set_title(scene.titled(shortened(f"|{title}|" if first.part is np.abs else title)))
        axes.grid(False)
        add_bar(axes, scale)

    return Panel(draw, has_bar=True)
