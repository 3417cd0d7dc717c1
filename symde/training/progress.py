"""Telling the user how a solve is going: a bar if it is long and someone watches, and a log."""

import logging
import os
import sys
from math import log10
from time import monotonic
from typing import Any, TextIO

log = logging.getLogger("symde")

# A solve that ends sooner than this shows no bar.
QUIET_SECONDS = 1.5
LAYOUT = "symde {percentage:3.0f}%|{bar:20}| {elapsed} {desc}"


class Progress:
    """Counts the share of the way that is done. It draws on `stream`, if there is one."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream, self._begun = stream, monotonic()
        self._bar: Any = None
        self._share, self._text = 0.0, "starting"

    def report(self, text: str, share: float | None = None) -> None:
        log.debug(text)
        self._text, self._share = text, self._share if share is None else min(max(share, 0), 1)

    def report_error(self, text: str, error: float, target: float) -> None:
        """The share is that of the digits that are aimed at."""
        digits = -log10(error) if 0 < error < 1 else 0.0
        self.report(f"{text}, error about {error:.0e}", digits / max(-log10(target), 1))

    def report_march(self, text: str, share: float, ahead: float) -> None:
        """The work `ahead` is given as a multiple of that done, or as zero if it is not known."""
        if self._bar and ahead:
            text += f", about {self._bar.format_interval(ahead * (monotonic() - self._begun))} left"
        self.report(text, share)

    def tick(self) -> None:
        if self._stream and not self._bar and monotonic() - self._begun > QUIET_SECONDS:
            self._bar = _open_bar(self._stream, monotonic() - self._begun)
            log.addFilter(self._make_room)
        if self._bar:
            self._bar.n = self._share
            self._bar.set_description_str(self._text, refresh=False)
            self._bar.update(0)

    def close(self) -> None:
        if self._bar:
            log.removeFilter(self._make_room)
            self._bar.close()

    def _make_room(self, _: logging.LogRecord) -> bool:
        """Wipe the bar before a line is logged. A later tick draws it again."""
        self._bar.clear()
        return True


def watched_stream() -> TextIO | None:
    """Where a person is looking: a notebook's output, or a terminal. One process speaks for all."""
    if os.environ.get("RANK", "0") != "0":
        return None
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return sys.stdout  # A notebook paints the error stream red.
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None


def _open_bar(stream: TextIO, elapsed: float) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # Otherwise a thread outlives the solve.

    bar = Bar(total=1, file=stream, leave=False, miniters=0, bar_format=LAYOUT, dynamic_ncols=True)
    if not bar.disable:
        bar.start_t -= elapsed
    return bar
