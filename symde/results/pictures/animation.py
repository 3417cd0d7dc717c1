"""From the arguments of `sol.animate` to an animation that saves and shows itself."""

import base64
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib.animation import FuncAnimation, writers
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from symde.errors import ProblemError, mention
from symde.problem.display import abridged
from symde.results.pictures import ticks
from symde.results.pictures.gif import Show, as_gif
from symde.results.pictures.motions import Motions
from symde.results.pictures.scene import Scene
from symde.results.pictures.series import Of
from symde.results.pictures.sheet import in_rows, is_inline, lay_out
from symde.results.solved import Solved

# The length of one run. A GIF counts in hundredths of a second per frame.
SECONDS = 4
FEWEST_MILLISECONDS = 40
# What Matplotlib can write without ffmpeg.
WRITERS = {
    ".gif": "pillow",
    ".webp": "pillow",
    ".apng": "pillow",
    ".png": "pillow",
    ".html": "html",
}


class Movie(FuncAnimation):
    """An animation that plays in a notebook, and that needs no ffmpeg to be saved."""

    def __init__(self, figure: Figure, show: Show, frames: int) -> None:
        self.figure, self._show, self._count = figure, show, frames
        self._milliseconds = max(FEWEST_MILLISECONDS, 1000 * SECONDS // frames)
        super().__init__(figure, show, frames, interval=self._milliseconds)
        # The figure keeps it alive, so Matplotlib need not warn of a lost animation.
        figure.canvas.mpl_connect("close_event", lambda _: self)
        self._draw_was_started = True

    def save(self, filename: str | Path, writer: Any = None, *more: Any, **options: Any) -> None:
        """As Matplotlib's, but it finds a writer that needs no ffmpeg if the format has one."""
        suffix = Path(filename).suffix.lower()
        if writer is None and suffix == ".gif" and not more and {*options} <= {"fps", "dpi"}:
            Path(filename).write_bytes(self._gif(**options))
            return
        writer = writer or WRITERS.get(suffix)
        if writer is None and not writers.is_available(mpl.rcParams["animation.writer"]):
            raise ProblemError(
                f"Writing {Path(filename).name} needs {mpl.rcParams['animation.writer']}, which "
                f"is not installed. These formats need nothing more: {', '.join(WRITERS)}."
            )
        super().save(filename, writer, *more, **options)

    def _repr_html_(self) -> str:
        if mpl.rcParams["animation.html"] != "none":
            return super()._repr_html_()
        data = base64.b64encode(self._gif()).decode()
        return f'<img src="data:image/gif;base64,{data}" alt="An animation of the solution">'

    def _gif(self, fps: float | None = None, dpi: Any = None) -> bytes:
        dpi, before = dpi or mpl.rcParams["savefig.dpi"], self.figure.dpi
        self.figure.set_dpi(before if dpi == "figure" else dpi)
        try:
            milliseconds = 1000 / fps if fps else self._milliseconds
            return as_gif(self.figure, self._show, self._count, milliseconds)
        finally:
            self.figure.set_dpi(before)


def animate(
    solved: Solved, of: Of, at: Mapping[str, Any] | None, over: str | None, frames: int | None
) -> Movie:
    if frames is not None and not (isinstance(frames, Integral) and frames >= 2):
        raise ProblemError(f"frames= takes a whole number of at least 2, not {frames!r}.")
    scene = Scene.of(solved, of, at)
    axis = _axis(scene, over)
    scene, notes = scene.abridged(len(scene.free) - 1)
    motions = Motions(scene, axis, frames)
    figure = lay_out(solved, in_rows(motions.panels), [*notes, *motions.notes], spare_lines=1)
    labels = ticks.named(scene, axis, motions.steps, aligned=True)
    top = figure.axes[0].get_position(original=True).y1 + 0.36 / figure.get_figheight()
    clock = figure.text(
        0.5, top, "", ha="center", family="monospace", usetex=False, parse_math=False
    )

    def show(index: int) -> list[Artist]:
        clock.set_text(labels[index])
        return [clock, *(artist for move in motions.moves for artist in move(index))]

    show(0)
    movie = Movie(figure, show, len(labels))
    if is_inline():  # or the notebook would add a still picture
        plt.close(figure)
    return movie


def _axis(scene: Scene, over: str | None) -> int:
    free = scene.free
    if over is None:
        natural = [axis for axis in (scene.roles.time, *scene.roles.swept) if axis in free]
        axes = natural[:1] or free
    else:
        axes = scene.solved.evaluate.arguments.axes(over)
    if len(axes) == 1 and axes[0] in free:
        return axes[0]
    if not free:
        raise ProblemError(
            f"An animation needs a variable that {mention('at', 'at=')} does not hold."
        )
    choices = ", ".join(abridged([f'"{scene.name(axis)}"' for axis in free], "…"))
    cause = (
        "There is no time to animate over" if over is None else f"{over} cannot be animated over"
    )
    choose = mention("over", "For over=, choose one free variable:")
    raise ProblemError(f"{cause}. {choose} {choices}.")
