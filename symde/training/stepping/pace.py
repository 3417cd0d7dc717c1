"""How much work and memory the rest of a march will take, and the tolerance that this allows."""

from dataclasses import dataclass, field
from math import log

import numpy as np

from symde.training.targets import AIM, PASSABLE

# With no `tol`, a march takes this much work for the aim. Twice the work must buy eight times more
# than a looser tolerance would leave.
EASY_WORK, STEEPNESS = 4.0, 3
# A forecast is believed only up to so many times the work that it rests on.
FORESIGHT = 8.0
# A march that has no looser tolerance left may take this many times the limit of work.
PATIENCE = 6.0


def affordable(work: float) -> float:
    """The error that is worth this much work."""
    return min(AIM * max(work / EASY_WORK, 1) ** STEEPNESS, PASSABLE / 3)


@dataclass
class Pace:
    """After each slab: the part of the way that is done, the work so far, and the bytes kept."""

    marks: list[tuple[float, float, float]] = field(default_factory=list)

    def slabs_left(self) -> float:
        """At the way in which the slabs have grown lately."""
        count = len(self.marks)
        if count < 9:
            return 0.0
        # Means over several slabs, since one may be short by chance.
        a, b, c = (self.marks[i][0] for i in (count // 3 - 1, 2 * count // 3 - 1, -1))
        before, now = (b - a) / (2 * count // 3 - count // 3), (c - b) / (count - 2 * count // 3)
        power = float(np.clip(log(now / before) / log((b + c) / (a + b)), 0, 0.99))
        middle = (b + c) / 2
        return (1 - c ** (1 - power)) / (1 - power) * middle**power / now

    def left(self) -> tuple[float, float]:
        """The work and the bytes that are still to come."""
        if not (slabs := self.slabs_left()):
            return 0.0, 0.0
        count = min(len(self.marks) // 3, 30)
        (_, work, kept), (_, earlier, held) = self.marks[-1], self.marks[-1 - count]
        return slabs * (work - earlier) / count, slabs * (kept - held) / count
