"""Which mesh to try next: the first, a finer, a coarser, and the wider one that checks it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symde.compiler.program import Program
from symde.networks.features import Array
from symde.training.adaptation.grading import GRADING, deepened, graded_edges, splittable
from symde.training.adaptation.layers import toward_layers
from symde.training.adaptation.reading import Reading, next_pair, spectrum
from symde.training.newton.solver import is_small
from symde.training.spaces.mesh import Mesh
from symde.training.spaces.space import Space
from symde.training.spaces.transfer import State, transfer

# Features per axis, by the number of axes: to start with, at most, and along the marching axis.
FIRST_WIDTH = {1: 20, 2: 16, 3: 10}
LAST_WIDTH = {1: 20, 2: 24, 3: 18}
MARCHING_WIDTH = {1: 20, 2: 10, 3: 8}
# The same, once the mesh is graded toward a corner.
CORNER_WIDTH = {2: 12, 3: 8}
# Intervals are split if their tails come within this factor of the worst: on one axis, on more.
MARKED = {1: 1e-3, 2: 3e-2}
# Two intervals are merged if the merged one would use less than this part of the tolerance.
MERGED = 0.03


def first_mesh(program: Program, marching: int | None = None, tolerance: float = 0.0) -> Mesh:
    # Swept axes split off as separate problems, so they do not make the others dearer.
    swept = [a for a in range(len(program.axes)) if not any(f.orders[a] for f in program.fields)]
    dimension = min(len(program.axes) - len(swept) * (len(program.axes) > 2), 3) or 3
    edges, widths, linear = [], [], program.is_linear
    for index, axis in enumerate(program.axes):
        # A periodic axis needs two intervals, so that no patch is its own neighbour.
        inner = axis.edges or [(axis.low + axis.high) / 2] * axis.periodic
        edges.append(np.array([axis.low, *inner, axis.high]))
        order = max(field.orders[index] for field in program.fields)
        width = (MARCHING_WIDTH if index == marching else FIRST_WIDTH)[dimension]
        if dimension == 2 and marching is not None:
            # Few digits need few features; high derivatives need more, as they share more.
            # Long slabs pay where no Newton iteration has to cross them.
            width += 2 * (tolerance < 1e-11) - 2 * (tolerance > 1e-6)
            width += 4 * linear if index == marching else 4 * (order > 2) - 2 * (tolerance > 1e-5)
        if len(program.axes) == 1 and not is_small(program):
            # The work grows with the cube of all the fields' features together.
            width = 10
        if index in swept and len(program.axes) > 2 and index != marching:
            width = FIRST_WIDTH[3]
        widths.append(max(width, 2 * order + 4))
    return Mesh(tuple(edges), tuple(widths), tuple(axis.focus for axis in program.axes))


def extra_widths(program: Program, marching: int | None) -> list[int]:
    """Per axis, the features that the check adds: fewer where they are dear."""
    dimension = len(program.axes)
    if dimension == 1:
        return [4 if is_small(program) else 2]
    return [2 if dimension > 2 or axis == marching else 4 for axis in range(dimension)]


def widened(space: Space, marching: int | None) -> Mesh:
    """The mesh that checks a solve: more features, and smaller patches at singular corners."""
    mesh = deepened(space, 1, GRADING) if marching is None else space.mesh
    extra = extra_widths(space.program, marching)
    for axis, about in enumerate(space.program.axes):
        low, high = (about.is_far(end) and axis != marching for end in (about.low, about.high))
        mesh = mesh.with_edges(axis, mesh.edges[axis][low : -1 if high else None])
    return replace(mesh, widths=tuple(w + more for w, more in zip(mesh.widths, extra, strict=True)))


def by_interval(values: Array, axis: int) -> Array:
    """The worst value among the patches of each interval along an axis."""
    return np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1).max(axis=1)


def refined(reading: Reading, excess: dict[int, Array], may_widen: bool) -> Mesh | None:
    """A mesh that resolves more where `excess` (by axis and patch) is over one, if there is one."""
    if layered := toward_layers(reading):
        return layered
    mesh = old = reading.space.mesh
    worst = {
        axis: by_interval(values, axis) * splittable(old, axis) for axis, values in excess.items()
    }
    marked_part = MARKED[min(len(excess), 2)]
    first, may_widen = may_widen, may_widen and not reading.space.tip_patches.any()
    bar = max([1.0, *(marked_part * values.max() for values in worst.values())])
    for axis, values in worst.items():
        marked = values > bar
        if not marked.any():
            continue
        width = _sufficient_width(reading, axis, excess[axis]) if may_widen else None
        if width and 2 * marked.sum() > len(marked):
            mesh = mesh.with_width(axis, width)
        else:
            mesh = mesh.with_edges(axis, graded_edges(reading, axis, values, marked))
    if (
        mesh is not old
        and not reading.space.tip_patches.any()
        and reading.space.on(mesh).tip_patches.any()
    ):
        # A corner needs many small patches, and few features on each are then enough.
        for axis in reading.space.across * first:
            least = 2 * max(reading.space.orders[axis]) + 6
            mesh = mesh.with_width(axis, max(CORNER_WIDTH[min(len(mesh.widths), 3)], least))
    return None if mesh is old else mesh


def split(mesh: Mesh, axis: int, marked: np.ndarray) -> Mesh:
    return mesh.with_edges(axis, np.union1d(mesh.edges[axis], mesh.centres[axis][marked]))


def _sufficient_width(reading: Reading, axis: int, excess: Array) -> int | None:
    """The width at which the worst patch's tail would pass, if that is within reach."""
    widths = reading.space.mesh.widths
    pairs = reading.spectra[axis][excess.argmax()]
    pairs = pairs[(pairs[:, -1] / np.maximum(reading.reach, 1e-300)).argmax()]
    decay = pairs[-2] / max(pairs[-1], 1e-300)
    rest = float(excess.max()) if decay > 4 else np.inf
    for width in range(widths[axis] + 2, LAST_WIDTH[min(len(widths), 3)] + 1, 2):
        # The weights of a smooth function fall ever faster.
        decay *= 1.3
        rest /= decay
        if rest < 1:
            return width
    return None


def coarsened(state: State, allowed: Array, axes: Sequence[int], parity: int) -> Mesh:
    """Merge the pairs of intervals on which a function's tails stay under `allowed` (by field).

    `parity` chooses which neighbours are paired; edges that the text asks for stay.
    """
    mesh = state.space.mesh
    # Outside a region the weights mean nothing, so their tails cannot vouch for a merge.
    for axis in () if state.space.program.region else axes:
        edges, about = mesh.edges[axis], state.space.program.axes[axis]
        loose = (np.arange(len(edges)) % 2 == parity) & ~np.isin(edges, about.edges)
        loose[[0, -1]] = False
        if not loose.any() or (about.periodic and (~loose).sum() < 3):
            continue
        trial = transfer(state, state.space.on(mesh.with_edges(axis, edges[~loose])))
        tails = next_pair(spectrum(trial.coefficients, axis))
        shares = trial.space.mesh.shares
        excess = (tails / allowed).max(axis=1).reshape(shares.shape) * np.sqrt(shares)
        smooth = by_interval(excess, axis) < MERGED
        merged = loose & smooth[trial.space.mesh.locate(axis, edges)[0]]
        mesh = mesh.with_edges(axis, edges[~merged])
    return mesh
