"""The largest and the smallest value of an expression, and where it is taken."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.errors import ProblemError
from symde.language.nodes import Value
from symde.problem.geometry.inequalities import level_of
from symde.results.answers import climb, ringing
from symde.results.answers.layout import endless, knots, mesh_of, spread
from symde.results.answers.line import bisected, trace
from symde.results.answers.noise import WITNESSES, Noise
from symde.results.answers.section import Section
from symde.results.sampling import Sample, grid, random_points
from symde.results.solved import Solved
from symde.results.vectors import gathered, wholes
from symde.training.fitted.space import node_points

# Points of the first look, on a grid and again on a mesh. More see narrower peaks.
SAMPLES, COSTLY_SAMPLES = 50_000, 1500
# A grid takes more, up to this, to have so many points along each patch.
MOST_SAMPLES, PER_PATCH = 400_000, 6
# With more variables than this, a grid is too coarse and a cloud too slow.
FEW = 4
SLOPE_STARTS = 8
# So many places at which given values jump are passed over.
MOST_JUMPS = 8
# A value that halves within this share of the window, all round, is that of a pole.
POLE = 1e-9
# Far out, an extreme whose noise is above this share of the expression's size is not told.
DOUBT = 1e-3
# Far out, the noise of a value above the square of this overflows. One above this has no bound.
HUGE = 1e75


class Extreme(NamedTuple):
    """The value, and the place `at` which it is taken, by variable."""

    value: Any
    at: dict[str, Any]


@np.errstate(all="ignore")
def extreme(solved: Solved, text: str, held: Mapping[str, Any], sign: int) -> Extreme:
    """The largest value for a `sign` of 1, and the smallest for -1."""
    section = Section.of(solved, text, held)
    if section.reading.is_complex:
        raise ProblemError(
            f"{text} is complex, and has no order. Ask for abs({text}) or re({text})."
        )
    point, value = _searched(section, sign)
    if math.isnan(value):
        raise section.nowhere()
    if 0 < len(section.free) <= FEW and ringing.rings(section, point):
        section, point, value = _past_jumps(section, sign, point)
    elif section.free:
        _check_bounded(section, sign, point, value)
        point = _with_infinity(section, sign, point, value)
    place = {solved.names[axis]: at for axis, at in section.place(point).items()}
    at: dict[str, Any] = {}
    for names in wholes(solved.names[axis] for axis in solved.problem.call_order).values():
        own = {name: place[name] for name in names if name in place}
        at |= gathered(own) if len(own) == len(names) else own
    return Extreme(value, at)


def _searched(section: Section, sign: int) -> tuple[NDArray, float]:
    if len(section.free) == 1:
        line = trace(section)
        heights, far = sign * line.values, _is_beyond(section, line.places[:, None])
        heights[far] = _certain(heights[far], line.noise[far])
        point = line.places[[np.nanargmax(heights)]]
    else:
        search = _among_few if len(section.free) <= FEW else _among_many
        point = search(section, sign) if section.free else np.zeros(0)
    return point, float(section(point[None])[0])


def _past_jumps(section: Section, sign: int, first: NDArray) -> tuple[Section, NDArray, float]:
    """The extreme of an unknown among its given values, and away from where those jump."""
    doubt = ProblemError(
        f"The given values jump or disagree near {section.shown(section.place(first))}, and the "
        f"extreme of {section.text} there cannot be told. Hold a variable away from that place."
    )
    unknown, jumps = section.reading.expression, [first]
    if not (isinstance(unknown, Value) and not any(unknown.orders)):
        raise doubt
    while True:
        found = _searched(rest := ringing.without(section, jumps, 1), sign)
        if not ringing.rings(rest, found[0]):
            break
        if len(jumps := [*jumps, found[0]]) > MOST_JUMPS:
            raise doubt
    size = max(abs(found[1]), ringing.size(section, unknown.name))
    best, slack = (section, *found), ringing.ERRORS * section.solved.fit.error * size
    is_rising = sign * (found[1] - _searched(ringing.without(section, jumps, 2), sign)[1]) > slack
    for face in (own for own in ringing.faces(section) if own.level is None):
        with suppress(ProblemError):
            point, value = _searched(given := ringing.on_face(section, face), sign)
            if sign * (value - best[2]) >= -slack:
                best, is_rising, slack = (given, point, value), False, 0.0
    if is_rising:
        raise doubt
    return best


def _is_beyond(section: Section, coordinates: NDArray) -> NDArray:
    """Past the window, an expression may magnify the solution's error without limit."""
    low, high = np.array(section.solved.window)[[*section.free]].T
    return ((coordinates < low) | (coordinates > high)).any(axis=1)


def _certain(heights: NDArray, noise: NDArray) -> NDArray:
    return np.where(np.abs(heights) < HUGE**2, heights - np.nan_to_num(noise), -np.inf)


def _heights(section: Section, sign: int, coordinates: NDArray) -> NDArray:
    values = sign * section(coordinates)
    return np.where(np.isnan(values), -np.inf, values)


def _among_few(section: Section, sign: int) -> NDArray:
    solved, size = section.solved, len(section.free)
    edges = [knots(solved, axis, 16) for axis in section.free]

    def placed(shares: NDArray) -> NDArray:
        return np.column_stack([*map(spread, edges, shares.T)])

    def function(shares: NDArray) -> NDArray:
        heights = _heights(section, sign, points := placed(shares))
        if (far := _is_beyond(section, points) & (heights > -np.inf)).any():
            heights[far] = _certain(heights[far], noise()(points[far], sign * heights[far]))
        return heights

    noise = cache(lambda: Noise(section, placed(random_points([(0, 1)] * size, WITNESSES))))

    wanted = PER_PATCH * np.array([len(own) for own in edges], float)
    mesh = mesh_of(solved.fit.network, len(solved.names))
    total = SAMPLES if mesh else np.clip(wanted.prod(), SAMPLES, MOST_SAMPLES)
    total = COSTLY_SAMPLES if section.is_costly else total
    counts = np.fmax(wanted * (total / wanted.prod()) ** (1 / size), 5).astype(int)
    shares = grid([np.linspace(0, 1, count) for count in counts])
    if mesh and {*mesh[1]} <= {*section.free} and not section.is_costly:
        # A grid misses thin parts of a region, and the tips of its corners.
        nodes = np.unique(node_points(mesh[0], 3).reshape(-1, len(mesh[1])), axis=0)
        more = np.random.default_rng(0).random((len(nodes), size))
        more[::3], more[1::3] = 0, 1
        for axis, column in zip(mesh[1], nodes.T, strict=True):
            own = edges[index := section.free.index(axis)]
            more[:, index] = np.interp(column, own, np.linspace(0, 1, len(own)))
        shares = np.vstack([shares, more[:: 1 + len(more) // SAMPLES]])
    values = function(shares)
    if not (values > -np.inf).any():
        raise section.nowhere()
    if values.max() == np.inf:
        return placed(shares)[values.argmax()]
    rows = climb.starts(shares * counts, values, 3 if section.is_costly else climb.MOST_STARTS)
    return placed(climb.by_clouds(function, shares[rows], values[rows], 1 / counts.min())[None])[0]


def _among_many(section: Section, sign: int) -> NDArray:
    solved, free = section.solved, [*section.free]
    box = np.array(solved.window)[free]
    low, span = box[:, 0], np.ptp(box, axis=1)
    anchor = np.array(solved.domain.anchor)[free]
    sample = Sample.of(box.tolist(), lambda at: solved.domain.holds(section.placed(at)), [*anchor])
    corners = low + span * random_points([(0, 1)] * len(free), len(sample.points)).round()
    points = np.vstack([sample.points, corners, anchor, *box.T])
    order = np.argsort(-(values := _heights(section, sign, points)))[:SLOPE_STARTS]
    if not len(points := points[order[values[order] > -np.inf]]):
        raise section.nowhere()

    def reader(reading: Any, factor: int) -> climb.Function:
        return lambda at: factor * solved.unchecked(reading, section.placed(low + span * at))

    region = solved.problem.region.to_nnf(simplify=False)
    margins = reader(solved.reading(_level(region)), -1) if solved.domain.axes else None
    function = reader(section.reading, sign)
    tops = low + span * [climb.by_slopes(function, margins, own) for own in (points - low) / span]
    if (out := np.isnan(section(tops))).any():
        tops[out] = bisected(lambda at: ~np.isnan(section(at)), points[out], tops[out])[0]
    tops = np.vstack([tops, points])
    return tops[_heights(section, sign, tops).argmax()]


def _level(region: sympy.Basic) -> sympy.Expr:
    """Negative inside."""
    if isinstance(region, sympy.And | sympy.Or):
        join = sympy.Max if isinstance(region, sympy.And) else sympy.Min
        return join(*map(_level, region.args), evaluate=False)
    return level_of(region)


def _unbounded(section: Section, sign: int, where: str) -> ProblemError:
    return ProblemError(
        f"{section.text} has no {'largest' if sign > 0 else 'smallest'} value: "
        f"it {'grows' if sign > 0 else 'falls'} without bound {where}."
    )


def _check_bounded(section: Section, sign: int, point: NDArray, value: float) -> None:
    spans = np.ptp(np.array(section.solved.window)[[*section.free]], axis=1)
    steps = np.vstack([np.diag(spans), -np.diag(spans)]) * POLE
    bounds = np.array(section.solved.domain.bounds)[[*section.free]].T
    near, far = (point + own * steps for own in (1, 1e3))
    kept = (far == far.clip(*bounds)).all(axis=1)
    near, far = (sign * section(own[kept]) for own in (near, far))
    # Toward a cusp the rises shrink with the steps, and toward a pole they do not.
    is_steep = (sign * value - near > 0.5 * (near - far)) & (near - far > 1e-2 * np.abs(far))
    if math.isinf(value) or (is_steep & (sign * value > 1.1 * np.abs(near))).any():
        raise _unbounded(section, sign, f"near {section.shown(section.place(point))}")


def _with_infinity(section: Section, sign: int, point: NDArray, value: float) -> NDArray:
    """With infinity for each coordinate along which the value is only approached."""
    solved, shown = section.solved, point.copy()
    for index, axis in enumerate(section.free):
        for end in np.flatnonzero(endless(solved, axis)):
            edges, window = knots(solved, axis, 16), solved.window[axis]
            if window[0] <= point[index] <= window[1] or (point[index] > window[1]) != end:
                continue
            if sign * value > HUGE:
                raise _unbounded(section, sign, f"with {solved.names[axis]}")
            line = np.tile(point, (len(edges), 1))
            line[:, index] = edges if end else edges[::-1]
            values = section(line)
            noise, own = Noise(section, line)(
                np.vstack([line[-1], point]), np.array([values[-1], value])
            )
            near = section(random_points(solved.window, WITNESSES)[:, [*section.free]])
            if own > DOUBT * np.fmax.reduce(np.abs([value, *near])) > 0:
                raise ProblemError(
                    f"Far out along {solved.names[axis]}, {section.text} magnifies the solution's "
                    "error too much for its extreme to be told. Solve on a finite range."
                )
            noise += 1e-13 * abs(value)
            if sign * (value - values[-1]) > noise or math.isnan(values[-1]):
                continue
            before = values[np.abs(line[:, index] - line[-1, index] / 100).argmin()]
            if abs(values[-1] - before) > max(noise, 1e-2 * np.ptp(values[~np.isnan(values)])):
                raise _unbounded(section, sign, f"with {solved.names[axis]}")
            shown[index] = math.inf if end else -math.inf
    return shown
