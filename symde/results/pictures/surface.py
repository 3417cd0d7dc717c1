"""The surface of a solid, in the colours of a series.

Matplotlib only sorts whole polygons, which fails where a solid hides a part of itself. So the
nearest triangle is found here for each pixel.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from matplotlib.axes import Axes

from symde.meshing.bisection import Mask, Mesh
from symde.meshing.simplex import Array, Indices
from symde.networks.fitted import FittedNetwork
from symde.results.pictures import shapes
from symde.results.pictures.colours import Scale, add_bar, field_scale
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Series
from symde.results.pictures.sheet import WIDTH, Panel, Rows, in_rows, shortened
from symde.results.sampling import grid

# Along the longer side. With an integral at each point, there are fewer of these and of triangles.
PIXELS, COSTLY_PIXELS = 640, 160
TRIANGLES, COSTLY_TRIANGLES = 60_000, 2000
FEWEST_PIECES, MOST_PIECES = 2, 16
# Toward the eye, from above and from below, with the third variable upright.
EYES = np.array([[0.55, -0.7, 0.45], [-0.55, 0.7, -0.45]])
# Toward the light, across, up and out of the page; and the brightness of what it does not reach.
LIGHT = np.array([-0.15, 0.55, 0.8])
SHADOW = 0.68
# A line is drawn where normals differ by this cosine, or the surface steps by so many pixels.
CREASE, STEP = 0.85, 2.5
INK = 0.15, 0.15, 0.15, 1.0
# Values are read this share of a patch below the surface, so that it is clear whose they are.
DEPTH = 1e-7
# A surface whose values differ by less than this share of those inside has one colour.
UNIFORM = 1e-2
MOST_WITNESSES = 500
# Pairs of a pixel and a triangle in one pass.
BLOCK = 1 << 19


def solid(scene: Scene) -> Scene | None:
    """The scene, if it has all three variables of a mesh of tetrahedra."""
    return scene if shapes.fitted(scene) and len(scene.free) == 3 else None


def surfaces(scene: Scene) -> Rows:
    """Each series from above; and from below as well, if there is only one.

    Where the surface has one value throughout, the solid is cut open instead.
    """
    network = shapes.fitted(scene)
    assert network
    eyes, panels = EYES[: 1 + (len(scene.series) == 1)], []
    seen: dict[bytes | None, list[View]] = {}
    for one in scene.series:
        part = shapes.part_of(scene, one)
        if (key := None if part is None else part.tobytes()) not in seen:
            seen[key] = [View(scene, network, part, eye) for eye in eyes]
        views, sides = seen[key], ["", " from below"]
        found, inner = [view.read(one) for view in views], _inner(scene, network.mesh, one)
        if _is_uniform(np.array(found), inner) and not scene.zoomed:
            low, high = views[0].extent[axis := scene.free[1]]
            half = scene.zooming(axis, (low + high) / 2, high)
            views, sides = [View(half, network, part, eyes[0])], [", cut open"]
            found = [views[0].read(one)]
        values = np.array(found)
        scale = field_scale(np.append(values, inner) if _is_uniform(values, inner) else values)
        for view, own, side in zip(views, found, sides, strict=False):
            title, has_bar = shortened(one.label) + side, view is views[-1]
            draw = partial(view.draw, own, scale, title, has_bar)
            panels.append(Panel(draw, WIDTH, WIDTH, has_bar, follows=True))
    return in_rows(panels)


def _inner(scene: Scene, mesh: Mesh, series: Series) -> Array:
    """Some of its values inside the solid."""
    count = len(mesh.coarse.cells)
    points = shapes.centres(mesh, np.arange(0, count, 1 + count // MOST_WITNESSES))
    (values,) = scene.showing([series]).within(points).values()
    return values[np.isfinite(values)]


def _is_uniform(values: Array, inner: Array) -> bool:
    values = values[np.isfinite(values)]
    return bool(len(inner) and len(values) and np.ptp(values) < UNIFORM * np.ptp(inner))


@dataclass(frozen=True)
class Hits:
    """For some pixels: the `nodes` of the triangle there, their `shares`, and its depth."""

    pixels: Indices
    nodes: Indices
    shares: Array
    depths: Array


class View:
    """A solid from one side, within the scene's window. A zoom cuts it open."""

    def __init__(self, scene: Scene, network: FittedNetwork, part: Mask | None, eye: Array) -> None:
        self._scene, self._box, mesh = scene, np.array(scene.window), network.mesh
        self._locator, self._part = network.locator, part
        across = np.cross([0, 0, 1], eye)
        frame = np.array([across, np.cross(eye, across), eye])
        # From a point to how far it lies across, up and out of the page.
        self._frame = (frame / np.linalg.norm(frame, axis=1)[:, None])[:, np.argsort(scene.free)].T
        marks = shapes.sides(mesh, part)
        most = COSTLY_TRIANGLES if scene.is_costly else TRIANGLES
        pieces = int(np.clip(np.sqrt(most / marks.sum()), FEWEST_PIECES, MOST_PIECES))
        points = shapes.divided(mesh, marks, pieces, DEPTH).points
        starts = points.shape[1] * np.arange(len(points))[:, None, None]
        self._triangles = (starts + shapes.triangles(pieces)).reshape(-1, 3)
        self._points = points.reshape(-1, 3)
        shown = self._points.clip(*self._box.T)
        self.extent = np.stack([shown.min(axis=0), shown.max(axis=0)], axis=1)
        seen = (grid(list(self.extent)) if scene.zoomed else shown) @ self._frame
        spans = np.ptp(seen[:, :2], axis=0)
        count = COSTLY_PIXELS if scene.is_costly else PIXELS
        self._pixel, self._size = (spans.max() or mesh.length) / count, count + 8
        self._corner = seen[:, :2].min(axis=0) - (self._size * self._pixel - spans) / 2

    def read(self, series: Series) -> Array:
        """Shape: (up, across)."""
        scene, hits = self._scene.showing([series]), self._hits
        used, rows = np.unique(hits.nodes, return_inverse=True)
        values = np.full(self._size**2, np.nan)
        (nodal,) = scene.within(self._points[used]).values()
        values[hits.pixels] = (nodal[rows.reshape(-1, 3)] * hits.shares).sum(axis=1)
        if self._scene.zoomed:
            pixels, points, _ = self._cap
            (inner,) = scene.within(points).values()
            values[pixels] = inner
        return values.reshape(self._size, self._size)

    def draw(self, values: Array, scale: Scale, title: str, has_bar: bool, axes: Axes) -> None:
        normals, depths = self._relief
        image = scale.to_rgba(np.ma.masked_invalid(values))
        lit = (normals @ LIGHT / np.linalg.norm(LIGHT)).clip(0)
        image[..., :3] *= (SHADOW + (1 - SHADOW) * lit)[..., None]
        image[~np.isfinite(values)] = 1, 1, 1, 0
        image[_lines(normals, depths)] = INK
        axes.imshow(image, origin="lower", interpolation="antialiased")
        axes.set_axis_off()
        axes.set_title(title)
        self._label(axes)
        if has_bar:
            add_bar(axes, scale)

    def _label(self, axes: Axes) -> None:
        scene, origin = self._scene, np.array([0.07, -0.04])
        for axis, way in enumerate(self._frame[:, :2]):
            line = np.array([origin, origin + 0.08 * way]).T
            axes.plot(*line, color="0.3", linewidth=0.8, transform=axes.transAxes, clip_on=False)
            x, y = origin + 0.08 * way + 0.03 * way / np.linalg.norm(way)
            name = scene.name(axis)
            axes.text(x, y, name, ha="center", va="center", size="small", transform=axes.transAxes)
        extent = self.extent.round(2 - int(np.floor(np.log10(self._pixel * self._size))))
        ends = {scene.name(axis): extent[axis] + 0.0 for axis in scene.free}
        ranges = ", ".join(f"{name} in [{a:g}, {b:g}]" for name, (a, b) in ends.items())
        axes.text(0.5, -0.14, ranges, ha="center", size="small", transform=axes.transAxes)

    @cached_property
    def _page(self) -> Array:
        """The nodes, in pixels."""
        return (self._points @ self._frame - (*self._corner, 0)) / self._pixel

    @cached_property
    def _hits(self) -> Hits:
        corners = self._page[self._triangles]
        low = np.ceil(corners[:, :, :2].min(axis=1)).clip(0, self._size).astype(np.int64)
        high = np.ceil(corners[:, :, :2].max(axis=1)).clip(0, self._size).astype(np.int64)
        # The sense of a triangle on the page turns with the order of the variables.
        areas = np.linalg.det(corners[:, 1:, :2] - corners[:, :1, :2]) * np.linalg.det(self._frame)
        counts = (high - low).prod(axis=1) * (areas > 1e-9)
        shown = np.flatnonzero(counts)
        runs = np.split(shown, np.flatnonzero(np.diff(counts[shown].cumsum() // BLOCK)) + 1)
        found = [self._covered(own, low[own], high[own] - low[own]) for own in runs]
        pixels, nodes, shares, depths = map(np.concatenate, zip(*found, strict=True))
        nearest = np.full(self._size**2, -np.inf)
        np.maximum.at(nearest, pixels, depths)
        front = depths == nearest[pixels]
        return Hits(pixels[front], nodes[front], shares[front], depths[front])

    def _covered(self, triangles: Indices, low: Indices, spans: Indices) -> tuple[np.ndarray, ...]:
        """As `Hits`, with those that are hidden. Each triangle spans some pixels from `low`."""
        corners, counts = self._page[self._triangles[triangles]], spans.prod(axis=1)
        own = np.arange(len(triangles)).repeat(counts)
        ranks = np.arange(len(own)) - (counts.cumsum() - counts)[own]
        places = low[own] + np.stack(np.divmod(ranks, spans[own, 1]), axis=1)
        inverses = np.linalg.inv(corners[:, 1:, :2] - corners[:, :1, :2])
        a, b = np.einsum("pa,pac->cp", places - corners[own, 0, :2], inverses[own])
        # The triangles of neighbouring patches are a little apart.
        inside = np.minimum(np.minimum(a, b), 1 - a - b) > -1e-3
        shares = np.stack([1 - a - b, a, b], axis=1)[inside]
        nodes, places = self._triangles[triangles[own[inside]]], places[inside]
        kept = np.ones(len(nodes), dtype=bool)
        for axis, (start, end) in self._scene.zoomed.items():
            at = (self._points[nodes, axis] * shares).sum(axis=1)
            kept &= np.abs(at - at.clip(start, end)) < 0.1 * self._pixel
        depths = (self._page[nodes, 2] * shares).sum(axis=1)
        return tuple(own[kept] for own in (places @ (1, self._size), nodes, shares, depths))

    @cached_property
    def _cap(self) -> tuple[Indices, Array, Indices]:
        """Where the window cuts the region: the pixels, their points, and the axes cut across."""
        pixels, eye = np.arange(self._size**2), self._frame[:, 2]
        page = np.stack(np.divmod(pixels, self._size)[::-1], axis=1) * self._pixel + self._corner
        feet = page @ self._frame[:, :2].T
        reaches = np.sort((self._box - feet[:, :, None]) / eye[:, None], axis=2)
        depths, across = reaches[:, :, 1].min(axis=1), reaches[:, :, 1].argmin(axis=1)
        meets = (reaches[:, :, 0].max(axis=1) < depths) & np.isin(across, [*self._scene.zoomed])
        points = (feet + depths[:, None] * eye)[meets].clip(*self._box.T)
        inside = self._scene.solved.inside(points)
        if self._part is not None:
            inside[inside] = ~self._locator.roots(points[inside], self._part).is_outside
        return pixels[meets][inside], points[inside], across[meets][inside]

    @cached_property
    def _relief(self) -> tuple[Array, Array]:
        """The normals (up, across, 3) on the page, zero off the solid; and the depths in pixels."""
        normals, depths, hits = np.zeros((self._size**2, 3)), np.zeros(self._size**2), self._hits
        first, second, third = self._page[hits.nodes.T]
        own = np.cross(second - first, third - first)
        normals[hits.pixels] = own / (np.linalg.norm(own, axis=1) * np.sign(own[:, 2]))[:, None]
        depths[hits.pixels] = hits.depths
        if self._scene.zoomed:
            pixels, points, across = self._cap
            normals[pixels] = (self._frame * np.sign(self._frame[:, 2:]))[across]
            depths[pixels] = points @ self._frame[:, 2] / self._pixel
        return normals.reshape(self._size, self._size, 3), depths.reshape(self._size, self._size)


def _lines(normals: Array, depths: Array) -> Mask:
    """The pixels on the rim, at creases, and where one surface passes before another."""
    lines, is_solid = np.zeros(depths.shape, dtype=bool), normals.any(axis=2)
    for along in (0, 1):
        beside = np.roll(normals, -1, axis=1 - along)
        rises = np.roll(depths, -1, axis=1 - along) - depths
        steps = [np.abs(own[..., along] + rises * own[..., 2]) for own in (normals, beside)]
        is_sharp = ((normals * beside).sum(axis=2) < CREASE) | (np.minimum(*steps) > STEP)
        lines |= is_sharp & (is_solid | beside.any(axis=2))
    return lines
