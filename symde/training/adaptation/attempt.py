"""One pass over the domain at one local tolerance: what it is asked, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from symde.training.adaptation.checking import Slab
from symde.training.targets import (
    AIM,
    GOOD,
    NEAR_AIM,
    PASSABLE,
    SHORT_WORK,
    TRIFLING_WORK,
)


@dataclass(frozen=True)
class Order:
    """The user's `tol`, and the tolerance on each patch's tail, and the most work to spend."""

    tol: float | None
    tolerance: float
    most_work: float

    def pays(self, error: float, work: float) -> bool:
        """Whether bettering this error is worth bringing the total work up to `work`."""
        if work > self.most_work or self.tol:
            return work <= self.most_work
        if error <= NEAR_AIM:
            return work <= TRIFLING_WORK
        return work <= SHORT_WORK or error > min(
            GOOD * max(work / (2 * SHORT_WORK), 1) ** 4, PASSABLE
        )

    @property
    def target(self) -> float:
        return self.tol or AIM

    @property
    def residual(self) -> float:
        """How far Gauss-Newton goes: its own error must vanish beside the tolerance."""
        return max(3e-3 * self.tolerance, 1e-15)


@dataclass(frozen=True)
class Attempt:
    """The slabs that were solved.

    With a `failure`, they are not the solution, or not all of it. It is `final` if a tighter
    tolerance cannot help. `short` says that refining stopped paying before the tolerance was met,
    and `costly` that the pass was given up because a looser one would be far quicker.
    """

    slabs: list[Slab]
    failure: str | None = None
    final: bool = True
    short: bool = False
    costly: bool = False
    standard_errors: Mapping[str, float] = field(default_factory=dict)
