"""The one training loop, and the account that it keeps."""

from dataclasses import dataclass, field
from typing import Protocol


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


def minimise(optimiser: Optimiser, ledger: Ledger) -> None:
    while not optimiser.finished:
        ledger.history.append(optimiser.step())
