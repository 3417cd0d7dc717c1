"""Where along its variables a picture reads the solution."""

import numpy as np
from numpy.typing import NDArray

from symde.networks.fitted import FittedNetwork
from symde.networks.marched import MarchedNetwork
from symde.networks.patches import PatchNetwork
from symde.results.pictures.scene import Scene, Ticks

CURVE_POINTS = 1001
# Patches are small where the solution is quick, so a curve takes some points in each.
PATCH_POINTS = 24
FEWEST_PATCH_POINTS = 8
MOST_PATCH_POINTS = 20_000
FIELD_POINTS = 201
# Fitted patches follow details of any size, so a field takes this many times more along each axis.
FITTED_GAIN = 1.5
# Along a long region, there are up to this many times more points, and as many times fewer across.
MOST_STRETCH = 2.0
# A point costs a product for each weight of its patch, and some for each variable's features.
# Past the most, a field gets coarser.
VARIABLE_PRODUCTS = 1000
MOST_PRODUCTS = 6e8
FEWEST_FIELD_POINTS = 41
# With an integral at each point, there are this many times fewer along each axis.
THINNING = 4
# A field takes this many points in a period, as long as its layers have no more values than this.
PERIOD_POINTS = 16
MOST_VALUES = 2.5e6
# Time is drawn logarithmically if something goes through most of its swing in this share of it.
EARLY = 3e-3
EARLY_SWING = 0.8
# The axis then starts where the first series has moved by this share of its swing.
STIRRED = 0.01
SHARES = np.geomspace(1e-14, 1, 141)


def even(scene: Scene, axis: int, count: int, fewest: int = 0) -> NDArray:
    count = count // THINNING | 1 if scene.is_costly else count
    return np.linspace(*scene.window[axis], max(count, fewest))


def along(scene: Scene, axis: int) -> NDArray:
    """For a curve."""
    ticks, edges = even(scene, axis, CURVE_POINTS), patch_edges(scene, axis)
    if scene.is_costly or len(edges) < 3:
        return ticks
    count = max(FEWEST_PATCH_POINTS, min(PATCH_POINTS, MOST_PATCH_POINTS // len(edges)))
    return np.union1d(ticks, np.linspace(edges[:-1], edges[1:], count, endpoint=False))


def scattered(scene: Scene, axis: int) -> NDArray:
    """As `along`, but at random between its ticks, so that no oscillation keeps time with them."""
    ticks = along(scene, axis)
    return ticks[:-1] + np.diff(ticks) * np.random.default_rng(0).random(len(ticks) - 1)


def period_count(scene: Scene, axis: int) -> float:
    """How often the shortest period goes into the range, if one was found."""
    return np.ptp(scene.window[axis]) / scene.periods.get(axis, np.inf)


def plane(scene: Scene, count: int = FIELD_POINTS, layers: float = 1) -> Ticks:
    """For a field over the first two free variables, of which `layers` are read."""
    network = scene.solved.fit.network
    weights = sum(one.numel() for one in network.parameters()) / (scene.solved.patches or 1)
    stretch = 1.0
    if isinstance(network, FittedNetwork):
        count, (width, height) = int(FITTED_GAIN * count), np.ptp(scene.window, axis=1)[scene.plane]
        stretch = np.clip(np.sqrt(width / height), 1 / MOST_STRETCH, MOST_STRETCH)
    cost = layers * (weights + VARIABLE_PRODUCTS * len(scene.roles.axes))
    count = min(count, max(int(np.sqrt(MOST_PRODUCTS / cost)) | 1, FEWEST_FIELD_POINTS))
    most = np.sqrt(MOST_VALUES / layers)
    needed = {a: int(min(PERIOD_POINTS * period_count(scene, a), most)) | 1 for a in scene.plane}
    counts = dict(zip(scene.plane, (count * stretch, count / stretch), strict=True))
    return {a: even(scene, a, int(counts[a]) | 1, fewest) for a, fewest in needed.items()}


def named(scene: Scene, axis: int, values: NDArray, aligned: bool = False) -> list[str]:
    """As in `t = 0.5`, with enough digits to tell the values apart."""
    gaps = np.diff(values)
    closeness = (np.abs(values[1:])[gaps > 0] / gaps[gaps > 0]).max(initial=1)
    digits = max(4, 3 + int(np.log10(closeness)))
    texts = [f"{value:.{digits}g}" for value in values]
    width = max(map(len, texts)) if aligned else 0
    return [f"{scene.name(axis)} = {text:<{width}}" for text in texts]


def patch_edges(scene: Scene, axis: int) -> NDArray:
    """Those within the window, and the window's ends."""
    network, ends = scene.solved.fit.network, scene.window[axis]
    if isinstance(network, MarchedNetwork):
        return np.unique(np.clip([*ends, *network.along(axis)], *ends))
    grids = network.grids if isinstance(network, PatchNetwork) else []
    return np.unique(np.clip(np.concatenate([ends, *(grid[axis] for grid in grids)]), *ends))


def logarithmic(scene: Scene, axis: int) -> NDArray | None:
    """Geometric ticks, if the axis is a time from zero in which things happen at many scales."""
    low, high = scene.window[axis]
    if axis != scene.roles.time or low != 0 or len(scene.roles.axes) > 1 or scene.is_costly:
        return None
    ticks = np.union1d(high * SHARES, even(scene, axis, CURVE_POINTS))
    curves = np.nan_to_num([*scene.solved.table(ticks[:, None]).values()])
    moved = np.abs(curves - curves[:, :1])
    swings = moved.max(axis=1, keepdims=True)
    moved = (moved / swings.clip(1e-300))[swings[:, 0] > 1e-6 * np.abs(curves).max(axis=1)]
    early, late = moved[:, ticks <= EARLY * high], np.abs(np.diff(moved[:, ticks > high / 2]))
    # What still swings to and fro at the end is an oscillation, however early it began.
    if not (early > EARLY_SWING).any() or late.sum(axis=1).max() > 1:
        return None
    start = ticks[np.argmax((moved > STIRRED).any(axis=0))]
    return np.geomspace(start, high, CURVE_POINTS)
