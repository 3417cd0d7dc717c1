"""On infinite ranges: the core, outside which the shape looks the same at every distance."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product

import numpy as np
import sympy
import torch

from symde.compiler.codegen.source import Source
from symde.compiler.edges.known import Known
from symde.compiler.edges.scanning import FAR, window
from symde.compiler.form import UnfitError
from symde.compiler.tested.peaks import PEAKED
from symde.compiler.tested.places import Places, breaks
from symde.compiler.tested.poles import through_poles
from symde.compiler.tested.present import at_present
from symde.errors import ProblemError
from symde.language.nodes import Given, RealPower, Value, find
from symde.meshing.bisection import Mask
from symde.meshing.simplex import Array
from symde.networks.far import Stretch
from symde.problem.geometry.bounds import find_bounds, place_bounds
from symde.problem.geometry.inequalities import level_of, plane_of
from symde.problem.geometry.numeric import evaluate, shares
from symde.problem.model import Problem, Relation

# The core's radius over the distance of the farthest mark. Less would leave slivers at its rim,
# and more would cost patches.
MARGIN = 1.25
# Wider cores that are tried in turn, for a side that straightens out only gradually.
WIDENINGS = (1, 2, 4, 8)
# A side may move by this part of the core's radius when the shell is stretched.
SHIFT = 1e-11
BISECTIONS = 45
# A given function is sampled in so many rings. A bump rises so many times over those to both sides.
RINGS, RING_SAMPLES, RISE = 40, 5000, 3.0


def find_core(problem: Problem) -> Stretch:
    """It holds all that the text marks, and the stretch leaves each side and jump in its place."""
    places = Places(problem)
    symbols, box = problem.spatial, np.array(places.layout.bounds)
    widths = np.diff(box)[:, 0]
    axes = np.flatnonzero(np.isinf(widths)).tolist()
    relations = problem.equations + problem.conditions
    whole = sympy.Tuple(problem.region, *(part for r in relations for part in _written(r)))
    levels = [*dict.fromkeys(_levels(whole, problem))]
    marks = np.hstack([box, *_marks(whole, levels, problem, box), *_bumps(whole, problem, box)])[
        axes
    ]
    known = [own[np.isfinite(own)] if np.isfinite(own).any() else np.zeros(1) for own in marks]
    planes = [plane for own in levels if (plane := plane_of(own)) and plane[1].is_number]
    centres = [
        _centres(box[axis], own, {float(at) for x, at in planes if x == symbols[axis]})
        for axis, own in zip(axes, known, strict=True)
    ]
    shapes = [*dict.fromkeys(_shapes(problem, places, box))]
    for widening, centre in product(WIDENINGS, product(*centres)):
        reach = np.linalg.norm([abs(own - at).max() for own, at in zip(known, centre, strict=True)])
        # Along a channel, a disturbance fades over a few of its widths.
        radius = MARGIN * reach + widths[np.isfinite(widths)].max(initial=0) or 1.0
        stretch = Stretch(tuple(axes), centre, float(f"{widening * radius:.2g}"))
        if all(_is_kept(shape, stretch, symbols, box) for shape in shapes):
            return stretch
    raise UnfitError(
        "Sides and jumps that reach infinity must run along the one infinite range, or straight "
        "out from one point. End the ranges at numbers."
    )


def drawn_box(stretch: Stretch, box: Array) -> Array:
    """The box (axis, end), with each infinite end where the shell ends."""
    box = box.copy()
    for axis, at in zip(stretch.axes, stretch.centre, strict=True):
        box[axis] = box[axis].clip(at - 2 * stretch.radius, at + 2 * stretch.radius)
    return box


def _written(relation: Relation) -> tuple[sympy.Basic, ...]:
    level = () if relation.level is None else (relation.level < 0,)
    return relation.left, relation.right, relation.where, *level


def _levels(whole: sympy.Tuple, problem: Problem) -> Iterator[sympy.Expr]:
    """The surfaces that the text names."""
    yield from map(level_of, sympy.ordered(find(whole, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)))
    yield from (own for part in whole for own in breaks(part))
    yield from (own.args[0] for own in sympy.ordered(find(whole, sympy.DiracDelta)))
    yield from through_poles(whole, problem.spatial, problem.region)
    for value in sympy.ordered(find(whole, Value)):
        pairs = zip(problem.spatial, value.point, strict=False)
        yield from (x - at for x, at in pairs if at.is_number and at.is_finite)


def _marks(
    whole: sympy.Tuple, levels: Sequence[sympy.Expr], problem: Problem, box: Array
) -> Iterator[Array]:
    """Coordinates (axis, mark) of the ends of surfaces, of peaks, and of measurements."""
    arguments = [own.args[0] for own in find(whole, *PEAKED) if isinstance(own, sympy.Function)]
    arguments += [own.args[0] - 1 for own in find(whole, sympy.Pow, RealPower) if _divides(own)]
    for level in (*levels, *(at_present(own) + sign for own in arguments for sign in (1, -1))):
        for side in (level < 0, level > 0) if _is_known(level) else ():
            found = find_bounds(side, problem.spatial, box.copy())
            if (found[:, 0] < found[:, 1]).all():
                yield found
    yield from (np.array(own.points).T for own in problem.measurements if own.points[0])


def _bumps(whole: sympy.Tuple, problem: Problem, box: Array) -> Iterator[Array]:
    """Where a given function rises again, far out. Its text cannot be read, so it is sampled."""
    nodes = [own for own in sympy.ordered(find(whole, Given)) if _is_known(own)]
    if not nodes or len(problem.variables) > len(problem.spatial):
        return
    random, is_open = np.random.default_rng(0), np.isinf(np.diff(box))
    rings = np.repeat(np.arange(RINGS), RING_SAMPLES)
    rays = random.standard_normal((len(box), len(rings))) * is_open
    radii = FAR ** ((rings + random.random(len(rings))) / RINGS)
    low, high = np.array([window(a, b, 0.0) for a, b in box]).T[..., None]
    points = low + (high - low) * random.random(rays.shape) + radii * rays / np.hypot.reduce(rays)
    is_in = ((box[:, :1] <= points) & (points <= box[:, 1:])).all(axis=0)
    is_in &= evaluate(problem.region, dict(zip(problem.spatial, points, strict=True))) > 0
    for node in nodes:
        sizes = np.zeros(len(rings))
        with suppress(ProblemError):
            sizes[is_in] = np.nan_to_num(np.abs(Known(Source(problem), node)([*points[:, is_in]])))
        tops = sizes.reshape(RINGS, -1).max(axis=1)
        inward, outward = np.minimum.accumulate(tops), np.minimum.accumulate(tops[::-1])[::-1]
        is_bump = (tops > RISE * np.maximum(inward, outward)) & (tops > 1e-12 * tops.max())
        for ring in np.flatnonzero(is_bump):
            yield points[:, [(sizes * (rings == ring)).argmax()]]


def _is_known(level: sympy.Expr) -> bool:
    return bool(level.free_symbols) and not level.has(Value, sympy.I)


def _divides(power: sympy.Expr) -> bool:
    return bool(power.args[1].is_negative)


def _centres(ends: Array, marks: Array, planes: set[float]) -> list[float]:
    """The coordinates that are tried for the centre along one axis, the likeliest first."""
    if np.isfinite(ends).any():
        return ends[np.isfinite(ends)].tolist()
    middle = float(marks.min() + marks.max()) / 2
    return [*dict.fromkeys([*(planes if len(planes) == 1 else ()), middle, 0.0])]


def _shapes(problem: Problem, places: Places, box: Array) -> Iterator[sympy.Basic]:
    """The sets whose sides the patches must follow all the way out."""
    yield problem.region
    for equation in problem.equations:
        written = equation.left - equation.right
        choices = find(written, sympy.Piecewise)
        yield equation.where
        yield from (condition for own in choices for _, condition in own.args)
        plain = written.xreplace(dict.fromkeys(choices, sympy.Dummy(real=True)))
        for part in (plain, *(value for own in choices for value, _ in own.args)):
            yield from (level < 0 for level in breaks(part))
        for term in sympy.Add.make_args(sympy.expand_mul(plain)):
            if len(deltas := find(term, sympy.DiracDelta)) == 1:
                yield deltas.pop().args[0] < 0
    for condition in problem.conditions:
        with suppress(UnfitError):  # Such a condition holds at a point.
            level = places.level(condition)
            is_inner = not places.is_side(level) and plane_of(level)
            if (
                is_inner
                and np.isinf(place_bounds(condition.where, level, problem.spatial, box)).any()
            ):
                yield level < 0


def _is_kept(
    shape: sympy.Basic, stretch: Stretch, symbols: Sequence[sympy.Symbol], box: Array
) -> bool:
    """Whether points of the shell, and those just beside the shape's sides, keep to their side."""

    def holds(points: Array) -> Mask:
        return evaluate(shape, dict(zip(symbols, points, strict=True))) > 0

    def in_shell(points: Array) -> Mask:
        gaps = stretch.gaps(torch.from_numpy(points).unbind()).numpy()
        return (gaps > SHIFT) & (gaps < 1)

    if shape in (sympy.true, sympy.false):
        return True
    low, high = drawn_box(stretch, box).T[..., None]
    points = low + (high - low) * np.array([shares(axis) for axis in range(len(box))])
    points = points[:, in_shell(points)]
    is_in = holds(points)
    if count := min(is_in.sum(), (~is_in).sum()):
        inside, outside = points[:, is_in][:, :count], points[:, ~is_in][:, :count]
        steps = SHIFT * stretch.radius * (inside - outside) / np.hypot.reduce(inside - outside)
        for _ in range(BISECTIONS):
            middle = (inside + outside) / 2
            inside, outside = np.where(holds(middle), [middle, outside], [inside, middle])
        points = np.hstack([points, inside + steps, outside - steps])
        points = points[:, in_shell(points)]
    true = torch.stack(stretch.true(torch.from_numpy(points).unbind())).numpy()
    return bool((holds(true) == holds(points)).all())
