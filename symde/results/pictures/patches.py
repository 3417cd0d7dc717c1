"""The edges of the network's patches, over the solution."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from symde.meshing.bisection import Mask
from symde.networks.fitted import FittedBasis, FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.networks.patches import PatchNetwork
from symde.results.moving import Moving
from symde.results.pictures import shapes, ticks
from symde.results.pictures.curves import Curves
from symde.results.pictures.fields import Plane
from symde.results.pictures.periods import resolved_plane
from symde.results.pictures.scene import Scene
from symde.results.pictures.sheet import Panel, Rows, in_rows

# Lines thin out beyond this many patches, or they would hide the solution.
FEW = 60
# A line is searched at this many points for the fitted patches that it passes through.
LINE_POINTS = 20_001


def patches(scene: Scene) -> Rows:
    """Where an end moves, they are drawn as they were trained: on shares of the range."""
    if isinstance(solved := scene.solved, Moving):
        return patches(Scene.of(solved.still, None, None))
    scene = scene.keeping(scene.free[:2])
    if len(scene.free) == 1:
        panels = Curves(scene).panels()
        return in_rows([replace(one, draw=partial(_on_curve, scene, one)) for one in panels])
    scene = resolved_plane(scene)
    whole, found, panels = Plane(scene), scene.read(ticks.plane(scene)), []
    for one in scene.series:
        plane = whole.of(one)
        panel = plane.field(one, found[one.label])
        panels.append(replace(panel, draw=partial(_on_field, scene, plane.part, panel)))
    return in_rows(panels)


def _on_curve(scene: Scene, panel: Panel, axes: Axes) -> None:
    panel.draw(axes)
    network = shapes.fitted(scene)
    ends = _crossings(scene, network) if network else _boxes(scene)
    lines = [[(edge, 0), (edge, 1)] for edge in np.unique(ends)]
    upright = axes.get_xaxis_transform()
    _add(axes, LineCollection(lines, colors="0.5", transform=upright, zorder=1), len(ends))
    axes.grid(False)


def _on_field(scene: Scene, part: Mask | None, panel: Panel, axes: Axes) -> None:
    panel.draw(axes)
    if network := shapes.fitted(scene):
        lines, count = shapes.edges(scene, network.mesh, part)
    elif (now := _meshed_now(scene)) is not None:
        lines, count = now
    else:
        rings = [[(a, c), (b, c), (b, d), (a, d), (a, c)] for (a, b), (c, d) in _boxes(scene)]
        lines, count = np.array(rings), len(rings)
    is_pale = axes.images[0].get_cmap().name != "viridis"
    edges = LineCollection(list(lines), colors="0.1" if is_pale else "white")
    edges.set_clip_path(axes.images[0].get_clip_path())
    _add(axes, edges, count)


def _meshed_now(scene: Scene) -> tuple[NDArray, int] | None:
    """The edges of a march's fitted patches in a plane, at the time that is held."""
    network = scene.solved.fit.network
    if not isinstance(network, MarchedNetwork) or network.time in scene.plane:
        return None
    basis = network.at(scene.placed({})[0, network.time])[0]
    if not isinstance(basis, FittedBasis) or (mesh := basis.mesh).dimension > 2:
        return None
    is_first = mesh.twins < np.arange(mesh.cells.size).reshape(mesh.cells.shape)
    axes = [axis - (axis > network.time) for axis in scene.plane]
    return shapes.divided(mesh, is_first, shapes.PIECES[2][0]).points[:, :, axes], len(mesh.cells)


def _add(axes: Axes, edges: LineCollection, count: int) -> None:
    edges.set_linewidth(max(0.2, 0.8 * (FEW / max(count, FEW)) ** 0.5))
    axes.add_collection(edges, autolim=False)
    patches = f"{count:,} {'patch' if count == 1 else 'patches'}"
    axes.set_title(f"{axes.get_title()}: {patches}".removeprefix(": "))


def _crossings(scene: Scene, network: FittedNetwork) -> NDArray:
    """Where the picture's line enters and leaves each fitted patch. Shape: (patch, end)."""
    (axis,), locator = scene.free, network.locator
    places = np.linspace(*scene.window[axis], LINE_POINTS)
    found = locator.roots(scene.placed({axis: places}), np.ones(len(network.present), dtype=bool))
    cells = np.where(found.is_outside, -1, locator.leaves(found.roots, found.places))
    # Along an edge, rounding decides between the patches that share it.
    firsts = np.unique(cells, return_index=True)[1]
    starts = np.union1d(firsts, np.flatnonzero(np.diff(found.is_outside)) + 1)
    ends = places[np.stack([starts, np.append(starts[1:], len(places) - 1)], axis=1)]
    return ends[cells[starts] >= 0]


def _boxes(scene: Scene) -> NDArray:
    """Of the patches that the picture cuts, within its window. Shape: (patch, free axis, end)."""
    network = scene.solved.fit.network
    if isinstance(network, MarchedNetwork):
        lows, highs = np.array([scene.solved.fit.bounds] * len(network.bases)).transpose(2, 0, 1)
        edges = np.sort(network.edges)
        lows[:, network.time], highs[:, network.time] = edges[:-1], edges[1:]
    else:
        assert isinstance(network, PatchNetwork)
        lows, highs = network.corners()
    point = scene.placed({})[0].clip(lows.min(axis=0), np.nextafter(highs.max(axis=0), -np.inf))
    cut = np.delete((lows <= point) & (point < highs), scene.free, axis=1).all(axis=1)
    window = np.array(scene.window)
    boxes = np.stack([lows, highs], axis=-1).clip(window[:, :1], window[:, 1:])[cut][:, scene.plane]
    return boxes[np.ptp(boxes, axis=-1).all(axis=1)]
