"""Pictures of a solution."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from numpy.typing import NDArray

from symde.problem.model import Problem
from symde.results.exact.numeric import values
from symde.results.sampling import Bounds, grid
from symde.results.vectors import show_point
from symde.results.window import Table
from symde.training.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import QuadMesh
    from matplotlib.figure import Figure

CURVE_POINTS = 1001
FIELD_POINTS = 121
# The edge of a region is drawn in steps of the grid, so it gets a finer one.
REGION_POINTS = 301
# As shares of the range. Even steps would catch a standing wave only at its nodes.
TIME_SLICES = (0, 0.15, 0.4, 0.7, 1)
SPACE_SLICES = (0.1, 0.25, 0.5, 0.65, 0.8)
PANEL_INCHES = (4.4, 3.3)
# Curves share a panel while they are this few, and their sizes are within this factor.
SHARED_CURVES = 10
SHARED_SIZES = 30
MOST_PANELS_ACROSS = 3
# Where a further variable may be held, as a share of its range. The middle comes first.
CUTS = (0.5, 0.25, 0.75, 0.125)
# From this many variables on, time is one of the two that are shown.
MANY_VARIABLES = 4
EXACT_STYLE: dict[str, Any] = {"color": "black", "linestyle": (0, (3, 4)), "linewidth": 1}
DATA_STYLE: dict[str, Any] = {"s": 14, "edgecolors": "black", "linewidths": 0.5, "zorder": 3}


@dataclass(frozen=True)
class Picture:
    """Draws the network's values, and the exact ones of the unknowns that have a formula."""

    problem: Problem
    fit: Fit
    window: Bounds
    anchor: Sequence[float]
    network: Table
    exact: Mapping[str, sympy.Expr] = field(default_factory=dict)
    exact_label: str = "exact"

    def draw(self) -> "Figure":
        import matplotlib.pyplot as plt
        from matplotlib.text import Text

        figure = plt.figure(layout="constrained")
        (self._curves if len(self.problem.variables) == 1 else self._fields)(figure)
        # Names such as k_1 are the user's plain text, whatever the settings say about TeX.
        for axes in figure.axes:
            legend = axes.get_legend()
            texts: list[Text] = [axes.title, axes.xaxis.label, axes.yaxis.label]
            for text in texts + (legend.get_texts() if legend else []):
                text.set(usetex=False, parse_math=False)
        if "matplotlib_inline" in sys.modules and "inline" in plt.get_backend():
            _show_once(figure)
        return figure

    def _curves(self, figure: "Figure") -> None:
        name = self.problem.variables[0].name
        xs = np.linspace(*self.window[0], CURVE_POINTS)
        found, right = self._read(xs[:, None])
        sizes = [_size(curve) for curve in found.values()]
        share = max(sizes) <= SHARED_SIZES * min(sizes) or len(found) > SHARED_CURVES
        groups = [list(found)] if share else [[label] for label in found]
        count = len(groups) + bool(right) + 1
        panels = iter(_panels(figure, count, min(count, MOST_PANELS_ACROSS)))
        colours = {label: f"C{index}" for index, label in enumerate(found)}
        for group, axes in zip(groups, panels, strict=False):
            for label in group:
                axes.plot(xs, found[label], color=colours[label], linewidth=2, label=label)
                if data := self._data(label, [0]):
                    axes.scatter(data[0], data[1], c=colours[label], label="data", **DATA_STYLE)
            self._overlay(axes, xs, [right[label] for label in group if label in right])
            axes.set(xlabel=name, ylabel=", ".join(group) if len(group) <= 4 else "")
            if len(axes.lines) + len(axes.collections) > 1 and len(group) <= SHARED_CURVES:
                axes.legend(fontsize="small")
        if right:
            axes = next(panels)
            misses = {label: np.abs(found[label] - curve) for label, curve in right.items()}
            for label, miss in misses.items():
                axes.plot(xs, miss, color=colours[label], linewidth=0.8, label=label)
            if any((miss > 0).any() for miss in misses.values()):
                axes.set_yscale("log", nonpositive="mask")
            axes.set(xlabel=name, ylabel=f"|network − {self.exact_label}|", title="Error")
            if 1 < len(right) <= SHARED_CURVES:
                axes.legend(fontsize="small")
        self._history(next(panels))

    def _fields(self, figure: "Figure") -> None:
        """One row for each unknown: the field, slices of it, and its error."""
        names = [variable.name for variable in self.problem.variables]
        across, up, ticks = self._plane()
        rest = {names[i]: tick[0] for i, tick in enumerate(ticks) if i not in (across, up)}
        held = show_point(rest, 3)
        found, right = self._read(grid(ticks))
        low, high = self.window[up]
        levels = low + (high - low) * np.array(SPACE_SLICES if self._is_space(up) else TIME_SLICES)
        xs = np.linspace(*self.window[across], CURVE_POINTS // 2)
        cuts = [
            self._read(grid([{across: xs, up: level[None]}.get(i, t) for i, t in enumerate(ticks)]))
            for level in levels
        ]
        columns = 3 if right else 2
        if len(found) == 1:
            panels = _panels(figure, columns + 1, 2 if right else 3)
        else:
            panels = _panels(figure, columns * len(found) + 1, columns)

        def paint(axes: "Axes", table: NDArray, title: str, colours: str) -> "QuadMesh":
            image = table.reshape(len(ticks[across]), -1).T
            mesh = axes.pcolormesh(
                ticks[across],
                ticks[up],
                image if across < up else image.T,
                cmap=colours,
                shading="gouraud",
                rasterized=True,
            )
            figure.colorbar(mesh, ax=axes)
            axes.set(xlabel=names[across], ylabel=names[up], title=title + (held and f" at {held}"))
            if self._is_cut(across) and self._is_cut(up):
                axes.set_aspect("equal")
            return mesh

        for row, label in enumerate(found):
            whole, sliced, *error = panels[row * columns : (row + 1) * columns]
            mesh = paint(whole, found[label], label, "viridis")
            if data := self._data(label, [across, up]):
                whole.scatter(data[0], data[1], c=mesh.to_rgba(data[2]), **DATA_STYLE)
            for level, (curves, _) in zip(levels, cuts, strict=True):
                sliced.plot(xs, curves[label], linewidth=2, label=f"{names[up]} = {level:.3g}")
            self._overlay(sliced, xs, [curves[label] for _, curves in cuts if label in curves])
            sliced.set(
                xlabel=names[across], ylabel=label, title="Slices" + (held and f" at {held}")
            )
            sliced.legend(fontsize="x-small")
            if label in right:
                miss = np.abs(found[label] - right[label])
                paint(error[0], miss, f"|{label} − {self.exact_label}|", "magma")
            elif error:
                error[0].remove()
        self._history(panels[-1])

    def _is_space(self, axis: int) -> bool:
        return self.problem.variables[axis].symbol != self.problem.time

    def _is_cut(self, axis: int) -> bool:
        return self.problem.variables[axis].symbol in self.problem.region.free_symbols

    def _data(self, name: str, shown: Sequence[int]) -> list[NDArray]:
        """The readings' places on the shown axes, then their values, if they have just those."""
        symbols = [self.problem.variables[axis].symbol for axis in shown]
        variables = {unknown.name: unknown.variables for unknown in self.problem.unknowns}
        for one in self.problem.measurements:
            if one.name == name and set(variables[name]) == set(symbols):
                places = dict(zip(variables[name], np.array(one.points).T, strict=True))
                return [*(places[symbol] for symbol in symbols), np.array(one.values)]
        return []

    def _plane(self) -> tuple[int, int, list[NDArray]]:
        """The two axes to show, and the ticks of every axis: one tick on those that are held."""
        across, up, *others = sorted(range(len(self.window)), key=lambda i: not self._is_space(i))
        is_many = len(self.window) >= MANY_VARIABLES
        if is_many and not self._is_space(others[-1]):
            up = others[-1]

        def ticks(point: NDArray, count: int) -> list[NDArray]:
            return [
                np.linspace(*ends, count) if i in (across, up) else point[i : i + 1]
                for i, ends in enumerate(self.window)
            ]

        # The middle of a symmetric problem is often a plane of zeros, and may miss a region.
        low, high = np.array(self.window).T
        cuts = [*(low + cut * (high - low) for cut in CUTS), np.array(self.anchor)]
        sizes = np.array([max(map(_size, self.network(grid(ticks(c, 16))).values())) for c in cuts])
        cut = cuts[np.argmax(sizes >= 0.01 * sizes.max())]
        is_fine = self._is_cut(across) and not is_many
        return across, up, ticks(cut, REGION_POINTS if is_fine else FIELD_POINTS)

    def _read(self, points: NDArray) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """The network's and the exact real values by label; a complex unknown has two."""
        symbols = [variable.symbol for variable in self.problem.variables]
        found, right = self.network(points), {}
        for name, formula in self.exact.items():
            inside = ~np.isnan(found[name])
            right[name] = np.full(len(points), complex(np.nan, np.nan))
            right[name][inside] = values(formula, symbols, points[inside])
        return self._real(found), self._real(right)

    def _real(self, columns: Mapping[str, NDArray]) -> dict[str, NDArray]:
        parts: dict[str, NDArray] = {}
        for unknown in self.problem.unknowns:
            if (column := columns.get(unknown.name)) is None:
                continue
            if unknown.is_complex:
                parts |= {f"re({unknown.name})": column.real, f"im({unknown.name})": column.imag}
            else:
                parts[unknown.name] = column.real
        return parts

    def _overlay(self, axes: "Axes", xs: NDArray, curves: Sequence[NDArray]) -> None:
        for index, curve in enumerate(curves):
            axes.plot(xs, curve, label=None if index else self.exact_label, **EXACT_STYLE)

    def _history(self, axes: "Axes") -> None:
        from matplotlib.ticker import MaxNLocator

        losses = np.array(self.fit.history)
        axes.plot(np.arange(1, len(losses) + 1), losses, marker="." if len(losses) < 60 else "")
        if (losses > 0).any():
            axes.set_yscale("log", nonpositive="mask")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.set(xlabel="step", ylabel="loss", title=f"Training (error ≈ {self.fit.error:.0e})")


def _size(values: NDArray) -> float:
    return float(np.abs(np.nan_to_num(values)).max())


def _panels(figure: "Figure", count: int, columns: int) -> list["Axes"]:
    rows = -(-count // columns)
    figure.set_size_inches(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _show_once(figure: "Figure") -> None:
    """Keep a notebook from showing the figure twice: as the cell's value, and at its end."""
    import matplotlib.pyplot as plt

    def display() -> None:
        from IPython.display import display_png  # type: ignore[import-not-found]

        display_png(figure)
        plt.close(figure)

    figure._ipython_display_ = display  # type: ignore[attr-defined]
