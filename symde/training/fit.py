"""What the trainer hands back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torch import nn

from symde.networks.cells import CellNetwork
from symde.training.targets import PASSABLE, ROUGH_PASSABLE


@dataclass(frozen=True)
class Fit:
    """A trained network, which maps points (point, axis) to values (point, field).

    `error` is the estimated relative L2 error of the worst unknown, and `history` the loss
    after each step. `bounds` is the box that the network covers: the whole domain, unless the
    trainer stopped on the way. `shortfall` says why the target was missed, if it was.
    """

    network: nn.Module
    error: float
    history: tuple[float, ...]
    bounds: tuple[tuple[float, float], ...]
    shortfall: str | None = None
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    # The standard error of each constant that was fitted to data.
    standard_errors: Mapping[str, float] = field(default_factory=dict)
    # For a program with a twin: the same function, from weights that have a graph.
    tracked: nn.Module | None = None
    # The times of the events, in the order of the march.
    events: tuple[float, ...] = ()

    @property
    def norm(self) -> int:
        """That of the `error`: L1 in place of L2 where the solution jumps."""
        return 1 if isinstance(self.network, CellNetwork) else 2

    @property
    def passable(self) -> float:
        """The worst error that is returned with no `tol`."""
        return ROUGH_PASSABLE if self.norm == 1 else PASSABLE


@dataclass(frozen=True)
class Fits(Fit):
    """The fits of several modes, with the error of the worst."""

    members: tuple[Fit, ...] = ()

    @classmethod
    def of(cls, members: Sequence[Fit], shortfall: str | None = None) -> "Fits":
        worst = max(members, key=lambda own: own.error)
        facts = worst.network, worst.error, worst.history, worst.bounds
        return cls(*facts, shortfall or worst.shortfall, members=tuple(members))
