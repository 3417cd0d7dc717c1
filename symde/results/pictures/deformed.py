"""A displacement in a plane: the deformed shape, over the outline of the body at rest."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.tri import Triangulation
from numpy.typing import NDArray

from symde.results.answers import cells
from symde.results.pictures.colours import add_bar
from symde.results.pictures.fields import Plane
from symde.results.pictures.flow import speed_scale
from symde.results.pictures.scene import Scene
from symde.results.pictures.sheet import Panel, shortened

POINTS = 101
# The largest displacement is drawn at about this share of the body, unless it lies in the range.
SHOWN, TRUE_TO_SIZE = 0.12, (0.04, 0.5)


def deformed(scene: Scene) -> Panel:
    """For what `flow_scene` gives."""
    scene = scene.keeping(plane := scene.free[:2])

    def placed(at: NDArray) -> NDArray:
        return scene.placed(dict(zip(plane, at.T, strict=True)))

    lines = [np.linspace(*scene.window[axis], POINTS) for axis in plane]
    points, corners = cells.of_box(lines, lambda at: scene.solved.inside(placed(at)))
    moves = np.column_stack([*scene.within(placed(points)).values()])
    corners = corners[np.isfinite(moves).all(axis=1)[corners].all(axis=1)]
    sizes = np.hypot(*(moves := np.nan_to_num(moves)).T)
    factor = _factor(sizes.max() / np.ptp(points, axis=0).max())
    moved, rim = points + factor * moves, _rim(corners)
    name = scene.series[0].whole or f"({', '.join(one.label for one in scene.series)})"
    title = f"displacement {shortened(name, 20)}" + f" × {factor:g}" * (factor != 1)

    def draw(axes: Axes) -> None:
        scale = speed_scale(sizes)
        shape = Triangulation(moved[:, 0], moved[:, 1], corners)
        axes.tripcolor(
            shape, sizes, shading="gouraud", cmap=scale.cmap, norm=scale.norm, rasterized=True
        )
        axes.add_collection(LineCollection([*points[rim]], colors="0.6", linewidths=0.9))
        axes.add_collection(LineCollection([*moved[rim]], colors="0.1", linewidths=0.7))
        axes.set(
            xlabel=scene.name(plane[0]), ylabel=scene.name(plane[1]), title=scene.titled(title)
        )
        axes.set_aspect("equal", adjustable="datalim")
        axes.grid(False)
        add_bar(axes, scale)

    both = np.vstack([points, moved])
    for axis, column in zip(plane, both.T, strict=True):
        scene = scene.zooming(axis, column.min(), column.max())
    return Plane(scene).panel(draw)


def _factor(share: float) -> float:
    """A round number."""
    if not share or TRUE_TO_SIZE[0] <= share <= TRUE_TO_SIZE[1]:
        return 1.0
    return float(f"{SHOWN / share:.0e}")


def _rim(corners: NDArray) -> NDArray:
    """The edges (edge, end) that only one triangle has."""
    edges = np.sort(corners[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
    edges, counts = np.unique(edges, axis=0, return_counts=True)
    return edges[counts == 1]
