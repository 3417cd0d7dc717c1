"""The edge of a region in a plane, far finer than the grid on which a field is read."""

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import NDArray

from symde.results.pictures import shapes
from symde.results.pictures.scene import Scene
from symde.results.sampling import random_points

# Cells of this grid cut the corners, by less than a pixel.
POINTS = 321
BISECTIONS = 8
TRIES = 500


def is_cut(scene: Scene) -> bool:
    """Whether the region has a say in the plane of the first two free variables."""
    return bool({*scene.free[:2]} & {*scene.solved.domain.axes})


def outline(scene: Scene) -> Path:
    """Around the part of the plane that is in the region."""
    if network := shapes.fitted(scene):
        return shapes.boundary(scene, network.mesh, None)
    shown, domain = scene.plane, scene.solved.domain
    low, high = np.array([scene.window[axis] for axis in shown]).T
    step = (high - low) / (POINTS - 1)

    # Allowing for rounding is slow, and only matters if a held variable lies on the region's side.
    tries = random_points(scene.window, TRIES)
    cuts_through = domain.holds(scene.placed({axis: tries[:, axis] for axis in shown})).any()
    test = domain.holds if cuts_through else domain.mask

    def holds(cells: NDArray) -> NDArray:
        places = (low + cells * step).clip(low, high)
        return test(scene.placed(dict(zip(shown, places.T, strict=True))))

    cells = np.indices((POINTS, POINTS)).reshape(2, -1).T
    inside = holds(cells).reshape(POINTS, POINTS)
    if not inside.any():
        return Path(np.array([low, low]))
    tracer = contour_generator(z=inside.T.astype(float), fill_type="OuterCode")
    path = Path.make_compound_path(*map(Path, *tracer.filled(0.5, 1.5)))
    # Each vertex lies halfway along the side of a cell, between a point inside and one outside.
    near, far = np.floor(path.vertices), np.ceil(path.vertices)
    side = holds(near)
    for _ in range(BISECTIONS):
        middle = (near + far) / 2
        same = (holds(middle) == side)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    return Path(low + (near + far) / 2 * step, path.codes)


def draw_outline(axes: Axes, path: Path) -> PathPatch:
    edge = PathPatch(path, fill=False, edgecolor="0.15", linewidth=0.8, zorder=2.4)
    axes.add_artist(edge)
    return edge
