"""What a picture is of: some series, with some variables held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.results.exact.numeric import values
from symde.results.pictures.roles import Roles
from symde.results.pictures.series import Of, Series, series_of
from symde.results.pictures.view import view
from symde.results.sampling import Bounds, grid, random_points
from symde.results.solved import Reading, Solved
from symde.results.vectors import show_point

# Where a further variable may be held, as a share of its range. The middle comes first.
CUTS = (0.5, 0.25, 0.75, 0.125)
# Time may also be held at these, for what has died away by then.
EARLY_CUTS = (1e-2, 1e-3, 1e-4, 1e-5)
# Random points that tell whether a cut shows anything.
GLANCE_POINTS = 200
# A cut shows something if the values on it reach this part of those on the best cut.
VISIBLE = 0.01
MOST_FIELDS = 9

# The values of some variables, by axis. An array on them has one dimension for each, in order.
Ticks = Mapping[int, NDArray]
Arrays = dict[str, NDArray]


@dataclass(frozen=True)
class Scene:
    """`is_chosen` says that the user named the series. `exact_label` names their formulas.

    `zoomed` has the ranges that are shown in place of the whole. `periods` has the shortest period
    along each axis that was examined for one, and `notes` what the heading must say about that.
    """

    solved: Solved
    roles: Roles
    series: tuple[Series, ...]
    held: Mapping[int, float]
    zoomed: Mapping[int, tuple[float, float]]
    is_chosen: bool
    exact_label: str = "exact"
    periods: Mapping[int, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, solved: Solved, of: Of, at: Mapping[str, Any] | None) -> Self:
        held, zoomed = ({}, {}) if at is None else view(solved, at)
        roles = Roles(solved.problem)
        return cls(solved, roles, series_of(solved, of), held, zoomed, of is not None)

    @property
    def window(self) -> Bounds:
        return [self.zoomed.get(axis, ends) for axis, ends in enumerate(self.solved.window)]

    @property
    def free(self) -> list[int]:
        """The axes that are left to draw along: space, then time, then swept parameters."""
        used = set().union(*(one.axes for one in self.series)) or {*self.roles.axes}
        used = self.solved.domain.spanned(used)
        return [axis for axis in self.roles.axes if axis in used and axis not in self.held]

    @property
    def plane(self) -> list[int]:
        """The first two free axes, as they go across and up the page."""
        return self.roles.on_page(self.free[:2])

    @property
    def is_costly(self) -> bool:
        """Whether each point takes a quadrature."""
        readings = (one.source for one in self.series if isinstance(one.source, Reading))
        return any(reading.expression.has(sympy.Integral) for reading in readings)

    def name(self, axis: int) -> str:
        return self.solved.names[axis]

    def titled(self, title: str = "") -> str:
        """As in `u at z = 0.5`."""
        point = show_point({self.name(axis): self.held[axis] for axis in sorted(self.held)}, 4)
        return f"{title} at {point}".strip() if point else title

    def showing(self, series: Sequence[Series]) -> Self:
        return replace(self, series=tuple(series))

    def holding(self, point: Mapping[int, float]) -> Self:
        return replace(self, held={**self.held, **point})

    def zooming(self, axis: int, low: float, high: float) -> Self:
        return replace(self, zoomed={**self.zoomed, axis: (low, high)})

    def cheapened(self) -> Self:
        """For a survey: the unknowns stand in for series that take a quadrature."""
        return self.showing(series_of(self.solved, None)) if self.is_costly else self

    def keeping(self, axes: Sequence[int]) -> Self:
        """With every other variable held, where there is something to see."""
        if not (others := [axis for axis in self.free if axis not in axes]):
            return self
        # The middle of a symmetric problem is often a plane of zeros, and may miss a region.
        window, anchor = self.window, np.array(self.solved.domain.anchor)
        low, high = np.array(window).T
        is_time = np.array([axis == self.roles.time for axis in range(len(window))])
        early = [np.where(is_time, cut, CUTS[0]) for cut in EARLY_CUTS if self.roles.time in others]
        cuts = [*(low + cut * (high - low) for cut in (*CUTS, *early)), anchor.clip(low, high)]
        scenes = [self.holding({axis: float(cut[axis]) for axis in others}) for cut in cuts]
        spread = random_points(window, GLANCE_POINTS)
        points = np.vstack([scene.placed({a: spread[:, a] for a in axes}) for scene in scenes])
        found = np.abs([*self._found(points).values()]).reshape(-1, len(cuts), GLANCE_POINTS)
        sizes = np.where(np.isfinite(found), found, -1).max(axis=(0, 2))
        return scenes[np.argmax(sizes >= VISIBLE * sizes.max()) if sizes.max() >= 0 else -1]

    def abridged(self, dimensions: int) -> tuple[Self, list[str]]:
        """With no more series than fit on a page as fields, and a note if any were left out."""
        if dimensions < 2 or len(self.series) <= MOST_FIELDS:
            return self, []
        note = f"Only the first {MOST_FIELDS} of {len(self.series)} are shown."
        return self.showing(self.series[:MOST_FIELDS]), [note]

    def parts(self) -> list[Self]:
        """The series, grouped by the free variables that they depend on."""
        free, groups = frozenset(self.free), dict[frozenset[int], list[Series]]()
        for one in self.series:
            groups.setdefault(one.axes & free or free, []).append(one)
        return [self.showing(group) for group in groups.values()]

    def points(self, ticks: Ticks) -> NDArray:
        """Shape: (point, variable). The last of the ticks varies fastest."""
        return self.placed(dict(zip(ticks, grid([*ticks.values()]).T, strict=True)))

    def read(self, ticks: Ticks) -> Arrays:
        """Each series on the ticks, by label, with NaN where it has no finite value."""
        found = self._found(self.points(ticks))
        return {label: _shaped(column, ticks) for label, column in found.items()}

    def within(self, points: NDArray) -> Arrays:
        """Each series at points (point, variable) that are known to lie in the domain."""
        return {
            one.label: one.part(self.solved.unchecked(one.source, points)) for one in self.series
        }

    def read_lines(self, axis: int, ticks: NDArray, count: int) -> NDArray:
        """Along an axis, through random points of the picture. Shape: (series, line, tick)."""
        others = [other for other in self.free if other != axis]
        starts = random_points(self.window, count if others else 1)
        columns = {other: starts[:, other].repeat(len(ticks)) for other in others}
        found = self._found(self.placed({**columns, axis: np.tile(ticks, len(starts))}))
        lines = np.reshape([*found.values()], (len(found), len(starts), len(ticks)))
        return np.where(np.isfinite(lines), lines, np.nan)

    def read_exact(self, ticks: Ticks) -> Arrays:
        """As `read`, from the formulas of those series that have one."""
        known = [one for one in self.series if one.exact is not None]
        if not known:
            return {}
        points, symbols = self.points(ticks), [v.symbol for v in self.solved.problem.variables]
        inside, columns = self.solved.domain.mask(points), {}
        for formula in {one.exact for one in known}:
            columns[formula] = np.full(len(points), complex(np.nan, np.nan))
            columns[formula][inside] = values(formula, symbols, points[inside])
        return {one.label: _shaped(one.part(columns[one.exact]), ticks) for one in known}

    def data(self, series: Series, axes: Sequence[int]) -> list[NDArray]:
        """The readings that lie in the picture: their places along the axes, then their values."""
        problem = self.solved.problem
        for one in problem.measurements:
            if one.name == series.source and {*axes} <= series.axes <= {*axes, *self.held}:
                places = dict(zip(sorted(series.axes), np.array(one.points).T, strict=True))
                here = np.ones(len(one.values), bool)
                for axis in series.axes - {*axes}:
                    here &= np.isclose(places[axis], self.held[axis], atol=0)
                for axis in self.zoomed.keys() & {*axes}:
                    here &= places[axis] == places[axis].clip(*self.zoomed[axis])
                columns = (*(places[axis] for axis in axes), series.part(np.array(one.values)))
                return [column[here] for column in columns] if here.any() else []
        return []

    def placed(self, columns: Mapping[int, NDArray]) -> NDArray:
        count = max(map(len, columns.values()), default=1)
        points = np.tile(self.solved.domain.anchor, (count, 1))
        for axis, column in {**self.held, **columns}.items():
            points[:, axis] = column
        return points

    def _found(self, points: NDArray) -> Arrays:
        sources = {id(one.source): one.source for one in self.series}
        has_unknowns = any(isinstance(source, str) for source in sources.values())
        table = self.solved.table(points) if has_unknowns else {}
        columns = {
            key: table[source] if isinstance(source, str) else self.solved.column(source, points)
            for key, source in sources.items()
        }
        found = {one.label: one.part(columns[id(one.source)]) for one in self.series}
        for one in self.series:
            if one.where is not None:
                holds = self.solved.column(one.where, points) > 0
                found[one.label] = np.where(holds, found[one.label], np.nan)
        return found


def _shaped(column: NDArray, ticks: Ticks) -> NDArray:
    return np.where(np.isfinite(column), column, np.nan).reshape([*map(len, ticks.values())])
