"""Panels on a figure, under a heading.

The margins are fixed: Matplotlib's layout engines draw everything twice to measure it.
"""

import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator, FuncFormatter, LogLocator, NullLocator, ScalarFormatter

from symde.problem.display import abridged
from symde.results.solved import Solved
from symde.results.summary import show_constants

# In inches, for letters of 10 points.
WIDTH, HEIGHT = 3.3, 2.5
LEFT, RIGHT, BELOW, ABOVE = 0.85, 0.2, 0.55, 0.4
BAR_ROOM = 0.7
TIGHT_LEFT = 0.1
LINE = 0.2
# A panel that has the figure to itself is this much larger.
ALONE = 1.45
LETTERS_PER_INCH = 13
MOST_ACROSS = 3
# Panels that are all this many times as wide as they are high stand one above the other.
STRIP = 3
UNBROKEN = "\N{NO-BREAK SPACE}"
# Numbers outside these powers of ten get a common factor, which bounds the width of their labels.
PLAIN_POWERS = (-3, 4)


@dataclass(frozen=True)
class Panel:
    """The size is in inches. A panel that `follows` shares its neighbour's upright axis.

    Its `notes` go into the heading.
    """

    draw: Callable[[Axes], Any]
    width: float = WIDTH
    height: float = HEIGHT
    has_bar: bool = False
    follows: bool = False
    projection: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def margins(self) -> tuple[float, float]:
        return TIGHT_LEFT if self.follows else LEFT, RIGHT + BAR_ROOM * self.has_bar

    @property
    def breadth(self) -> float:
        return self.width + sum(self.margins)


Rows = list[list[Panel]]


def in_rows(panels: Sequence[Panel]) -> Rows:
    across = 2 if len(panels) == 4 else MOST_ACROSS
    across = 1 if all(panel.width > STRIP * panel.height for panel in panels) else across
    return [list(panels[start : start + across]) for start in range(0, len(panels), across)]


def lay_out(
    solved: Solved,
    rows: Rows,
    notes: Sequence[str],
    spare_lines: int = 0,
    facts: Sequence[str] = (),
) -> Figure:
    """A new figure with the panels drawn. `figure.axes` lists them row by row.

    `facts` head it in place of the solution's own.
    """
    if len(rows) == len(rows[0]) == 1:
        (only,) = rows[0]
        rows = [[replace(only, width=ALONE * only.width, height=ALONE * only.height)]]
    breadths = [sum(panel.breadth for panel in row) for row in rows]
    heights = [max(panel.height for panel in row) for row in rows]
    width = max(*breadths, LEFT + WIDTH + RIGHT)
    notes = [*dict.fromkeys([*notes, *(n for row in rows for panel in row for n in panel.notes)])]
    heading = _heading(solved, facts, notes, int(LETTERS_PER_INCH * width))
    height = sum(heights) + len(rows) * (ABOVE + BELOW) + LINE * (len(heading) + spare_lines + 0.25)
    scale = mpl.rcParams["font.size"] / 10
    figure = plt.figure(figsize=(scale * width, scale * height), layout="none")
    try:
        figure.suptitle("\n".join(heading), y=1 - 0.08 / height, fontsize="medium", color="0.4")
        bottom = sum(heights) + len(rows) * (ABOVE + BELOW)
        for row, tallest in zip(rows, heights, strict=True):
            left, bottom = 0.0, bottom - ABOVE - tallest
            for panel in row:
                corner = (
                    (left + panel.margins[0]) / width,
                    (bottom + tallest - panel.height) / height,
                )
                box = (*corner, panel.width / width, panel.height / height)
                panel.draw(figure.add_axes(box, projection=panel.projection))
                left += panel.breadth
            bottom -= BELOW
        _finish(figure)
    except BaseException:
        plt.close(figure)
        raise
    return figure


def decades(axis: Axis) -> None:
    """Label a logarithmic axis as 1e-8: the usual labels load a typesetter for mathematics."""
    axis.set_major_locator(LogLocator(numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: _decade(value)))


def shortened(label: str, letters: int = 36) -> str:
    label = " ".join(label.split())
    return label if len(label) <= letters else label[: letters - 1] + "…"


def is_inline() -> bool:
    """Whether a notebook shows each open figure at the end of a cell."""
    return "matplotlib_inline" in sys.modules and "inline" in plt.get_backend()


def show_once(figure: Figure) -> None:
    """Keep a notebook from showing the figure twice: as the cell's value, and at its end."""

    def display() -> None:
        del figure._ipython_display_  # type: ignore[attr-defined]
        sys.modules["IPython.display"].display(figure)
        plt.close(figure)

    figure._ipython_display_ = display  # type: ignore[attr-defined]


def _decade(value: float) -> str:
    mantissa, exponent = f"{value:.0e}".split("e")
    return f"{value:g}" if abs(int(exponent)) <= 2 else f"{mantissa}e{int(exponent)}"


def _heading(solved: Solved, facts: Sequence[str], notes: Sequence[str], letters: int) -> list[str]:
    fit = solved.fit
    facts = facts or [*abridged(show_constants(solved, 6), "…"), f"estimated error {fit.error:.0e}"]
    # No line breaks within a fact.
    texts = [",  ".join(fact.replace(" ", UNBROKEN) for fact in facts), *notes]
    texts += [f"Unfinished: {fit.shortfall}"] if fit.shortfall else []
    lines = (
        line
        for text in texts
        for line in textwrap.wrap(text, letters, max_lines=3, break_on_hyphens=False)
    )
    return [line.replace(UNBROKEN, " ") for line in lines]


def _finish(figure: Figure) -> None:
    texts: list[Text] = [*figure.texts]
    for axes in (one for panel in figure.axes for one in (panel, *panel.child_axes)):
        legend = axes.get_legend()
        axes.title.set_fontsize("medium")
        texts += [axes.title, *axes.texts, *(legend.get_texts() if legend else [])]
        for axis in filter(None, (getattr(axes, f"{name}axis", None) for name in "xyz")):
            texts.append(axis.label)
            axis.set_tick_params(labelsize="small")
            axis.get_offset_text().set_fontsize("small")
            if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                formatter.set_powerlimits(PLAIN_POWERS)
            if isinstance(locator := axis.get_major_locator(), AutoLocator):
                locator.set_params(nbins=4 if axes.name == "3d" else "auto", steps=[1, 2, 5, 10])
    # Names such as k_1 are the user's plain text, whatever the settings say about TeX.
    for text in texts:
        text.set(usetex=False, parse_math=False)
