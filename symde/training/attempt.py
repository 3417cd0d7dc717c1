"""One pass over the domain at one local tolerance: what it is asked, and what it gives."""

from dataclasses import dataclass

from symde.training.checking import Slab


@dataclass(frozen=True)
class Order:
    """The tolerance on each patch's tail, and the total work at which to stop refining."""

    tolerance: float
    budget: float

    @property
    def residual(self) -> float:
        """How far Gauss-Newton goes: its own error must vanish beside the tolerance."""
        return max(1e-3 * self.tolerance, 1e-15)


@dataclass(frozen=True)
class Attempt:
    """The slabs that were solved.

    With a `failure`, they are not the solution, or not all of it. It is `final` if a tighter
    tolerance cannot help.
    """

    slabs: list[Slab]
    failure: str | None = None
    final: bool = True
