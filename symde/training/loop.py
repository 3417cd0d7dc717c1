"""The one training loop, and the account that it keeps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import Protocol

from symde.errors import Message, mention
from symde.training.limits import Limits
from symde.training.progress import Progress


class OutOfTimeError(Exception):
    """The user's `max_time` has passed."""


class Optimiser(Protocol):
    """Holds a network's weights and what it needs to improve them."""

    finished: bool

    def step(self) -> float:
        """Move the weights once, and return the loss."""
        ...


@dataclass
class Ledger:
    """The losses so far, and the work spent.

    Work is counted, in about the seconds of two cores, and never timed, so that the same text
    gives the same result on a busy machine.
    """

    history: list[float] = field(default_factory=list)
    work: float = 0.0
    deadline: float = inf
    limits: Limits = field(default_factory=Limits)
    progress: Progress = field(default_factory=Progress)
    # Why training was cut short, if it was.
    stop: BaseException | None = None

    def tick(self) -> None:
        """Before each step: stop if the time is up, and show the progress."""
        if monotonic() > self.deadline:
            raise OutOfTimeError
        self.progress.tick()

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Leave the block when time is up or at Ctrl-C, so that what is done can be kept."""
        try:
            yield
        except (OutOfTimeError, KeyboardInterrupt) as stop:
            self.stop = self.stop or stop

    @property
    def reason(self) -> str:
        is_interrupted = isinstance(self.stop, KeyboardInterrupt)
        cause = "by Ctrl-C" if is_interrupted else f"at {mention('max_time')}"
        return Message(f"Training was stopped {cause}, before it had converged.")


def minimise(optimiser: Optimiser, ledger: Ledger, epochs: int = 0) -> None:
    """If the training is a known number of `epochs`, they are what its progress counts."""
    while not optimiser.finished:
        ledger.tick()
        ledger.history.append(loss := optimiser.step())
        if epochs:
            done = len(ledger.history)
            ledger.progress.report(f"epoch {done}, loss {loss:.1e}", done / epochs)
